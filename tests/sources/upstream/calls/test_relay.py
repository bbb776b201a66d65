"""Resources and prompts."""

import json

import pytest
from mcp.shared.exceptions import MCPError
from mcp_types import PromptReference

from tests.sources.upstream.rough import Rough, serve, untagged
from tests.support import ERAS, eventually

pytestmark = pytest.mark.anyio

BOTH = {"resources": True, "prompts": True}


async def all_uris(client):
    page = await client.list_resources()
    uris = [resource.uri for resource in page.resources]
    while page.next_cursor:
        page = await client.list_resources(cursor=page.next_cursor)
        uris += [resource.uri for resource in page.resources]
    return sorted(uris)


@pytest.mark.parametrize("era", ERAS)
async def test_they_pass_through_as_redacted_and_recorded_reads(daemon, rough, tmp_path, era):
    two = Rough(tmp_path / "two")
    serve(daemon, up=rough.config(**BOTH), other=two.config(**BOTH))
    async with daemon.client(era=era) as client:
        note = (await client.read_resource("note://two/1")).contents[0].text
        assert untagged(note) == "From two. password=[REDACTED]"
        assert await all_uris(client) == [f"note://{name}/{number}" for name in ("one", "two") for number in range(3)]
        await client.read_resource("note://two/2")
        assert len(rough.received("resources/read")) == 1  # once it is listed, only its owner is asked
        assert [prompt.name for prompt in (await client.list_prompts()).prompts] == ["up__greet", "other__greet"]
        assert (await client.list_resource_templates()).resource_templates == []
        completion = await client.complete(PromptReference(name="up__greet"), {"name": "who", "value": "a"})
        assert completion.completion.values == []
        with pytest.raises(MCPError, match="No such note") as missing:
            await client.read_resource("note://nobody")
        prompt = await client.get_prompt("other__greet", {"who": "Ann"})
    assert (missing.value.code, missing.value.data) == (-32002 if era == "legacy" else -32602, {"uri": "note://nobody"})
    assert prompt.messages[0].content.text == 'two: {"name": "greet", "arguments": {"who": "Ann"}}'
    (row,) = daemon.api.history({"limit": 1})
    assert (row["operation"], row["tier"], row["target"], row["outcome"]) == (
        "other__prompts/get",
        "read",
        "greet",
        "ok",
    )


async def test_they_need_the_setting_trust_and_scope(daemon, tmp_path):
    off, untrusted, foreign = (Rough(tmp_path / name) for name in ("off", "untrusted", "foreign"))
    upstreams = {"off": off.config(), "untrusted": untrusted.config(**BOTH), "foreign": foreign.config(**BOTH)}
    serve(daemon, ["off", "foreign"], clients={"ai": {"sources": ["off", "untrusted"]}}, **upstreams)
    async with daemon.client() as client:
        assert (await all_uris(client), (await client.list_prompts()).prompts) == ([], [])
        for name in upstreams:
            with pytest.raises(MCPError, match="No upstream"):
                await client.read_resource(f"note://{name}/0")
            with pytest.raises(MCPError, match="No upstream"):
                await client.get_prompt(f"{name}__greet")


async def test_a_rule_can_deny_a_resource(daemon, rough):
    rule = {"tool": "up__resources/read", "when": {"uri": {"glob": "*/1"}}, "then": "deny"}
    serve(daemon, up=rough.config(**BOTH), rules=[rule])
    async with daemon.client() as client:
        with pytest.raises(MCPError, match="rule 1 forbids"):
            await client.read_resource("note://one/1")
    assert rough.received("resources/read") == []


async def test_a_resource_with_a_masked_uri_can_be_read(daemon, rough):
    rule = {"tool": "up__resources/read", "when": {"uri": {"glob": "file:///srv/2/*"}}, "then": "deny"}
    serve(daemon, up=rough.config("files", **BOTH), rules=[rule])
    link = {"type": "resource_link", "uri": "file:///srv/0/one/notes/a.md", "name": "0"}
    async with daemon.client() as client:
        linked = await client.call_tool("up__look", {"do": "reply", "value": json.dumps({"content": [link]})})
        await client.read_resource(linked.content[0].uri)
        first = await client.list_resources()
        for resource in first.resources:
            assert "srv" not in resource.uri
            assert (await client.read_resource(resource.uri)).contents[0].uri == resource.uri
        (denied,) = (await client.list_resources(cursor=first.next_cursor)).resources
        with pytest.raises(MCPError, match="rule 1 forbids"):
            await client.read_resource(denied.uri)
    read = [message["params"]["uri"] for message in rough.received("resources/read")]
    assert read == [f"file:///srv/{number}/one/notes/a.md" for number in (0, 0, 1)]


async def test_a_changed_list_is_announced(daemon, rough):
    serve(daemon, up=rough.config(**BOTH))
    heard = []

    async def hear(message):
        heard.append(message.method)

    async with daemon.client(era="legacy", message_handler=hear) as client:
        await client.call_tool("up__look", {"do": "announce", "value": "prompts"})
        assert await eventually(lambda: heard) == ["notifications/prompts/list_changed"]


async def test_an_upstream_with_no_chosen_tool_can_be_trusted_for_its_resources(daemon, rough):
    serve(daemon, [], up={**rough.launch(), "resources": True})
    assert daemon.cli("upstream", "trust", "up", "--yes").returncode == 0
    async with daemon.client() as client:
        assert len(await all_uris(client)) == 3
