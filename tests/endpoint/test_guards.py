"""What the port lets in, and what it says to the rest."""

import json

import pytest

from tests.endpoint.wire import HANDSHAKE, MODERN, VERSIONS, Http, call, initialize, request
from tests.support import wait_until
from tests.support.scene import send

PATHS = ["/mcp", "/sse", "/message", "/qq/main/mcp/v1/sse", "/qq/main/mcp/v1/message", "/elsewhere"]


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


def test_every_path_needs_the_token_and_our_own_address(scene):
    with Http(scene.daemon) as http:
        token = scene.daemon.token("ai")
        for headers, status, cause in [
            ({"Authorization": None}, 401, "No bearer token"),
            ({"Authorization": "Bearer"}, 401, "No bearer token"),
            ({"Authorization": f"Basic {token}"}, 401, "No bearer token"),
            ({"Authorization": f"Bearer {token[:-1]}é"}, 401, "token is wrong"),
            ({"Host": f"rebound.example:{http.port}"}, 403, "Host must be"),
            ({"Host": "127.0.0.1"}, 403, "Host must be"),
            ({"Host": f"[::1]:{http.port}"}, 403, "Host must be"),
            ({"Origin": "null"}, 403, "Origin"),
            ({"Origin": f"https://localhost:{http.port}"}, 403, "Origin"),
            ({"Origin": f"http://localhost:{http.port + 1}"}, 403, "Origin"),
        ]:
            for path in PATHS:
                sent = http.send("GET", path, headers=headers)
                assert sent.status == status, (headers, path)
                assert cause in sent.json()["error"]["message"]
                assert (sent.response.headers["WWW-Authenticate"] == "Bearer") == (status == 401)
        assert http.send("GET", f"/sse?access_token={token}", headers={"Authorization": None}).status == 401
        allowed = {"Host": f"LocalHost:{http.port}", "Origin": f"http://127.0.0.1:{http.port}"}
        assert http.call("get_status", headers=allowed).status == 200
    assert scene.api.history({"kinds": ["auth"]})
    assert token not in scene.daemon.paths.daemon_log.read_text()


@pytest.mark.parametrize("version", VERSIONS)
def test_bad_input_is_refused_by_its_cause_and_nothing_runs(scene, version):
    good = call("get_status", version=version)
    before = scene.api.history({"kinds": ["call"], "limit": 1})
    with Http(scene.daemon, version) as http:
        for body, status, cause in [
            (b'{"jsonrpc": "2.0", "id": 1,', 400, "not valid JSON"),
            (b"", 400, "not valid JSON"),
            (json.dumps(good).encode("utf-16"), 400, "UTF-8"),
            (b'{"jsonrpc": "2.0", "id": 1, "method": "ping", "params": {"n": NaN}}', 400, "not valid JSON"),
            (b'{"jsonrpc": "2.0", "id": 1, "method": "ping", "params": {"n": 1e999}}', 400, "too large"),
            (b"[" * 100_000, 400, "not valid JSON"),
            (b"null", 400, "JSON-RPC object"),
            ([good, good], 400, "batches"),
            ({key: value for key, value in good.items() if key != "id"}, 400, "string or integer id"),
            *(({**good, "id": id}, 400, "string or integer id") for id in (None, True, 1.5, [1])),
            ({**good, "jsonrpc": "1.0"}, 400, '"2.0"'),
            ({**good, "params": [1]}, 400, "params must be an object"),
            (call("get_status", {"deep": nested(30)}, version=version), 400, "32 deep"),
            (call("get_status", {"long": "x" * 2**21}, version=version), 413, "1 MiB"),
            (iter([b" " * 2**19] * 4), 413, "1 MiB"),
        ]:
            sent = http.send("POST", body=json.dumps(body).encode() if isinstance(body, dict | list) else body)
            assert sent.status == status, cause
            assert cause in sent.json()["error"]["message"]
        assert http.post(good, headers={"Content-Type": "text/plain"}).status == 415
        assert http.send("PUT").status == 405
        assert http.send("GET", "/elsewhere").status == 404
        assert scene.api.history({"kinds": ["call"], "limit": 1}) == before
        deepest = http.call("get_status", {"deep": nested(29)}).json()["result"]
        assert deepest["structuredContent"]["error"] == "invalid_arguments"
        assert not http.post(good).json()["result"]["isError"]


@pytest.mark.parametrize("version", VERSIONS)
def test_protocol_errors(scene, version):
    with Http(scene.daemon, version) as http:
        unknown = http.call("no_such_tool")
        assert (unknown.status, unknown.json()["error"]["code"]) == (200, -32602)
        malformed = http.post(request("tools/call", {"name": "get_status", "arguments": 5}, version=version))
        assert "arguments" in malformed.json()["error"]["message"]
        missing = http.post(request("no/such/method", version=version))
        assert (missing.status, missing.json()["error"]["code"]) == (404 if version == MODERN else 200, -32601)


def test_modern_headers_must_agree_with_the_body(scene):
    with Http(scene.daemon) as http:
        for headers in {"Mcp-Name": "get_version"}, {"Mcp-Method": None}, {"MCP-Protocol-Version": None}:
            sent = http.call("get_status", headers=headers)
            assert (sent.status, sent.json()["error"]["code"]) == (400, -32020)
        twice = http.call("get_status", headers={"mcp-name": "get_status"})
        assert (twice.status, twice.json()["error"]["code"]) == (400, -32020)
        future = request("tools/list", {"_meta": {"io.modelcontextprotocol/protocolVersion": "2099"}}, version=MODERN)
        error = http.post(future, headers={"MCP-Protocol-Version": "2099"}).json()["error"]
        assert (error["code"], error["data"]["supported"]) == (-32022, [MODERN])


def test_a_session_belongs_to_the_token_that_opened_it(scene):
    scene.set(clients={"other": {}})
    with Http(scene.daemon, HANDSHAKE) as http:
        newer = scene.api.rotate("ai", overlap_seconds=60)["token"]
        for token in scene.daemon.token("other"), newer:
            assert http.call("get_status", headers={"Authorization": f"Bearer {token}"}).status == 404
        assert http.call("get_status", headers={"Mcp-Session-Id": None}).status == 400
        assert http.call("get_status").status == 200
        assert http.send("DELETE").status == 200
        assert http.call("get_status").status == 404


def test_a_session_that_had_to_make_room_still_works(scene):
    scene.set(clients={"other": {}})
    with (
        Http(scene.daemon, HANDSHAKE, "other") as other,
        Http(scene.daemon, HANDSHAKE) as idle,
        Http(scene.daemon, HANDSHAKE) as listening,
    ):
        listening.listen()
        for _ in range(128):
            sent = idle.post(initialize())
            assert sent.status == 200
            sent.close()
        assert [each.call("get_status").status for each in (other, idle, listening)] == [200, 200, 200]


@pytest.mark.parametrize("version", VERSIONS)
def test_too_many_calls_at_work_get_429(scene, version):
    hold = scene.bot.hold("get_group_info")
    before = len(scene.bot.calls("get_group_info"))
    with Http(scene.daemon, version) as http:
        at_work = [http.call("get_group_info", {"group_id": 30001}) for _ in range(12)]
        wait_until(lambda: len(scene.bot.calls("get_group_info")) == before + 12)
        refused = http.call("get_group_info", {"group_id": 30001}, id="late")
        assert (refused.status, refused.response.headers["Retry-After"]) == (429, "1")
        assert refused.json()["id"] == "late"
        hold.release()
        assert not any(sent.json()["result"]["isError"] for sent in at_work)


@pytest.mark.parametrize("version", VERSIONS)
def test_two_simultaneous_requests_with_one_id_never_swap_replies(scene, version):
    arguments = send()
    with scene.daemon.operator_present(), Http(scene.daemon, version) as http:
        first = http.call("send_message", arguments, id=1)
        [card] = wait_until(scene.api.pending)
        second = http.call("get_login_info", id=1).json()
        if version == MODERN:
            assert "10001" in second["result"]["content"][0]["text"]
        else:
            assert "still open" in second["error"]["message"]
        scene.api.approve(card["id"])
        assert "message_id" in first.json()["result"]["structuredContent"]["data"]
        assert "result" in http.call("get_login_info", id=1).json()
