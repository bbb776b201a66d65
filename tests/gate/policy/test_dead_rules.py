"""A rule that can never match is refused. One that is already in force suspends the allow rules that it guards."""

import pytest

from doorward.errors import DoorwardError
from tests.sources.upstream.rough import Rough, serve, tool, trust
from tests.support import OPEN, Daemon
from tests.support.daemon import bot_config
from tests.support.scene import body, send

pytestmark = pytest.mark.anyio

ALLOW_DOCS = {"tool": "up__change", "when": {"path": {"glob": "docs/*"}}, "then": "allow"}


def deny_env(argument, **more):
    return {"tool": "up__change", "when": {argument: {"glob": "*.env"}}, "then": "deny", **more}


def change_taking(**properties):
    return tool("change", inputSchema={"type": "object", "properties": {"path": {"type": "string"}, **properties}})


async def verdict(client, **arguments):
    reply = (await client.call_tool("up__change", arguments)).structured_content or {}
    return "asked" if reply.get("requireConfirmation") else reply.get("error", "ran")


async def test_a_rule_on_an_argument_that_an_upstream_tool_lacks_is_refused(scene, tmp_path):
    rough = Rough(tmp_path / "up", tool("look"), change_taking(recursive={"type": "boolean", "default": True}))
    serve(scene.daemon, up=rough.config())
    with pytest.raises(DoorwardError, match=r"rules\[2\] can never match: up__change has no argument file_path"):
        serve(scene.daemon, up=rough.config(), rules=[ALLOW_DOCS, deny_env("file_path")])
    serve(scene.daemon, up=rough.config(), rules=[ALLOW_DOCS, deny_env("path")])
    for when in {"file_path": "a"}, {"path.name": "a"}, {"recursive": "yes"}:
        with pytest.raises(DoorwardError, match="can never match"):
            scene.api.add_rule({"source": "up", "when": when, "then": "deny"})
    async with scene.client() as client:
        assert await verdict(client, path="docs/.ENV") == "denied_by_rule"
        assert await verdict(client, path="docs/a") == "ran"
        scene.api.add_rule({"source": "up", "when": {"recursive": True}, "then": "deny"})
        assert await verdict(client, path="docs/b") == "denied_by_rule"
        assert await verdict(client, path="docs/b", recursive=False) == "ran"


async def test_a_deny_that_a_new_definition_makes_dead_suspends_the_allow(scene, tmp_path):
    rough = Rough(tmp_path / "up", tool("look"), change_taking(copy_to={"type": "string"}))
    serve(scene.daemon, up=rough.config(), rules=[ALLOW_DOCS, deny_env("copy_to")])
    async with scene.client() as client:
        assert await verdict(client, path="docs/a") == "ran"
        assert scene.api.status()["problems"] == []
        rough.define(tool("look"), change_taking(target={"type": "string"}))
        scene.api.reload()
        trust(scene.daemon, "up")
        assert await verdict(client, path="docs/b", target=".env") == "asked"
        (problem,) = scene.api.status()["problems"]
        assert "no argument copy_to" in problem and "allow rules for up__change are suspended" in problem
        scene.api.add_rule(deny_env("target"), replacing=deny_env("copy_to"))
        assert await verdict(client, path="docs/c") == "ran"
        assert scene.api.status()["problems"] == []


@pytest.mark.parametrize("written", ["030003", [30001, "+30003"], {"glob": "0*"}, {"glob": "group:*"}, "QQ30003"])
def test_an_id_in_a_spelling_that_no_call_has_is_refused(scene, written):
    with pytest.raises(DoorwardError, match="plain digits"):
        scene.api.add_rule({"when": {"scene_id": written}, "then": "deny"})


async def test_a_stored_dead_rule_suspends_and_stops_neither_a_start_nor_a_tightening(scene, tmp_path):
    rules = [
        {"tool": "send_message", "then": "allow"},
        {"tool": "send_message", "when": {"scene_id": "030003"}, "then": "deny"},
    ]
    bots = {"main": bot_config(scene.second_bot)}
    with Daemon(tmp_path, bots=bots, clients={"ai": {}}, policy=OPEN, rules=rules) as daemon:
        assert "rules[2] can never match" in daemon.wait_for_sources().api.status()["problems"][0]
        async with daemon.client() as client:
            assert (await body(client, "send_message", send(30003)))["requireConfirmation"]
        daemon.api.add_rule({"tool": "leave_group", "then": "deny"})
        daemon.api.reload()
        assert len(daemon.api.permissions()["rules"]) == 3
