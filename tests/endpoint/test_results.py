import json

import pytest
from mcp.server.connection import Connection
from mcp.server.lowlevel import Server
from mcp.server.runner import ServerRunner
from mcp_types.methods import validate_server_result
from mcp_types.version import KNOWN_PROTOCOL_VERSIONS

from doorward.endpoint.handlers.results import upstream_result
from doorward.mcp_compat.runner import RequestRunner
from tests.endpoint.wire import MODERN, VERSIONS, Http

AUDIO = {"type": "audio", "data": "AAAA", "mimeType": "audio/wav"}
LINK = {"type": "resource_link", "uri": "file:///notes.txt", "name": "notes"}


@pytest.mark.parametrize("version", VERSIONS)
def test_the_text_is_the_same_json_unescaped(scene, version):
    with Http(scene.daemon, version) as http:
        result = http.call("get_group_list").json()["result"]
    assert json.loads(result["content"][0]["text"]) == result["structuredContent"]
    assert "示例开发群" in result["content"][0]["text"]
    assert ("resultType" in result) == (version == MODERN)


@pytest.mark.parametrize("version", KNOWN_PROTOCOL_VERSIONS)
def test_an_upstreams_result_is_valid_in_every_version(version):
    result = upstream_result({"structuredContent": [1, None], "_meta": {"trace": 1}}, version)
    validate_server_result("tools/call", version, result)
    assert result["structuredContent"] == ([1, None] if version == MODERN else {"result": [1, None]})
    assert result["content"] == [{"type": "text", "text": "[1,null]"}]
    assert result["_meta"] == {"trace": 1}


@pytest.mark.parametrize(
    ("version", "kinds"),
    [("2024-11-05", ["text", "text"]), ("2025-03-26", ["audio", "text"]), ("2025-06-18", ["audio", "resource_link"])],
)
def test_content_that_a_version_lacks_becomes_text(version, kinds):
    result = upstream_result({"content": [AUDIO, LINK], "isError": True}, version)
    assert [block["type"] for block in result["content"]] == kinds
    assert result["isError"]


@pytest.mark.parametrize("version", KNOWN_PROTOCOL_VERSIONS)
@pytest.mark.parametrize(
    "more",
    [{}, {"isError": True}, {"structuredContent": {"a": None}}, {"structuredContent": [1]}, {"unknown": 1}],
    ids=str,
)
def test_a_result_of_one_text_is_shaped_as_the_sdk_would(version, more):
    result = upstream_result({"content": [{"type": "text", "text": "你好"}], **more}, version)
    parts = Server("sample"), Connection.from_envelope(version, None, None), None
    ours, theirs = (kind(*parts)._serialize("tools/call", version, result) for kind in (RequestRunner, ServerRunner))
    assert ours == theirs
