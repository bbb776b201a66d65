"""Rules with a limit, exact rules for exec calls, and conditions on a regex or a target."""

import asyncio
import itertools

import pytest

from doorward.errors import DoorwardError
from doorward.simulator import Simulator
from tests.gate.test_queue import ask, batch
from tests.sources.upstream.rough import Rough, serve, tool
from tests.support import OPEN, Daemon, wait_until
from tests.support.daemon import bot_config
from tests.support.scene import Scene, body, send

_numbers = itertools.count()
TEXT = {"type": "string"}
SHELL = {
    "type": "object",
    "properties": {
        "command": TEXT,
        "cwd": TEXT,
        "argv": {"anyOf": [TEXT, {"type": "array", "items": TEXT}]},
        "env": {"type": "object"},
    },
}


def capped(limit):
    """A rule for sends to one group. Counts outlive a test, so each such rule differs from all before it."""
    return {
        "tool": "send_message",
        "when": {"scene_id": [30001, 40000 + next(_numbers)]},
        "then": "allow",
        "limit": limit,
    }


def verdict(scene, name, arguments):
    reply = ask_natively(scene, name, arguments)
    return "asked" if reply.get("requireConfirmation") else reply.get("error", "ran")


def ask_natively(scene, name, arguments):
    try:
        return ask(scene, name, arguments)
    except KeyError:  # an upstream's own result has no structured content
        return {}


def sends(scene, count):
    return [verdict(scene, "send_message", send()) for _ in range(count)]


def last_warnings(scene):
    return " ".join(scene.api.pending()[-1]["warnings"])


def used(scene):
    return [use["used"] for use in scene.api.permissions()["limits"]]


@pytest.mark.anyio
async def test_a_burst_gets_exactly_the_limit_and_the_card_says_why(scene):
    scene.set(rules=[capped("5/1h")])
    messages = [send() for _ in range(12)]
    async with scene.client() as client:
        replies = await asyncio.gather(*(body(client, "send_message", message) for message in messages))
    assert sum("data" in reply for reply in replies) == sum(map(scene.times_sent, messages)) == 5
    assert len(scene.api.pending()) == 7 and used(scene) == [5]
    assert "Rule 1 has reached its limit of 5 in 1 hour." in last_warnings(scene)
    assert "reached its limit" in scene.api.explain("ai", "send_message", send())["reason"]


def test_each_row_of_a_batch_counts(scene):
    scene.set(rules=[capped("3/1h")])
    assert ask(scene, "call_batch", batch(send(), send()))["data"]["ran"] == 2
    assert ask(scene, "call_batch", batch(send(), send()))["requireConfirmation"]
    assert "with room for 1 now" in last_warnings(scene)
    assert sends(scene, 2) == ["ran", "asked"]


def test_a_use_comes_free_after_the_period(scene):
    scene.set(rules=[capped("1/1s")])
    assert sends(scene, 1) == ["ran"]
    wait_until(lambda: used(scene) == [0])
    assert sends(scene, 1) == ["ran"]


def test_limits_of_one_rule_all_hold_and_another_rule_takes_over(scene):
    hourly, spare = capped("5/1h"), capped("1/1h")
    scene.set(rules=[hourly, {**hourly, "limit": "2/1d"}, spare])
    assert sends(scene, 4) == ["ran", "ran", "ran", "asked"]
    assert used(scene) == [2, 2, 1]


def test_what_is_never_sent_does_not_count(scene):
    scene.set(rules=[capped("5/1h")])
    twice = send()
    assert ask(scene, "call_batch", batch(twice, twice))["data"]["ran"] == 1
    assert used(scene) == [1]


def test_counts_outlive_other_edits_and_a_kill(tmp_path):
    rule, other = capped("3/1h"), {"tool": "leave_group", "then": "deny"}
    with (
        Simulator() as bot,
        Daemon(tmp_path, bots={"main": bot_config(bot)}, clients={"ai": {}}, policy=OPEN) as daemon,
    ):
        scene = Scene(daemon, bot, bot)
        scene.set(rules=[rule])
        assert sends(scene, 1) == ["ran"]
        scene.set(rules=[other, dict(reversed(rule.items())) | {"limit": "2/1h"}])
        assert sends(scene, 1) == ["ran"]
        daemon.kill()
        daemon.start().wait_for_sources()
        assert sends(scene, 1) == ["asked"] and used(scene) == [2]


def test_an_exact_rule_covers_one_command_and_nothing_more(scene, tmp_path):
    rough = Rough(tmp_path / "up", tool("run", inputSchema=SHELL))
    whens = [{"command": ["git status", "ls"]}, {"argv": ["rm", "-i"], "env.A": "1"}, {"argv": []}]
    rules = [{"tool": "up__run", "when": when, "then": "allow"} for when in whens]
    rules += [{"source": "up", "when": {"command": "ls"}, "then": "deny"}, {"client": "ai", "then": "allow"}]
    serve(scene.daemon, up=rough.config(tiers={"run": "exec"}), rules=rules)
    for arguments in {"command": "git status"}, {"argv": ["rm", "-i"], "env": {"A": "1"}}, {"argv": []}:
        assert verdict(scene, "up__run", arguments) == "ran"
    assert verdict(scene, "up__run", {"command": "ls"}) == "denied_by_rule"
    for arguments in (
        {},
        {"command": "git status", "cwd": "/"},
        {"command": "Git status"},
        {"command": "git status; id"},
        {"argv": "rm", "env": {"A": "1"}},
        {"argv": ["-i", "rm"], "env": {"A": "1"}},
        {"argv": ["rm", "-i"], "env": {"A": "1", "B": "2"}},
    ):
        assert verdict(scene, "up__run", arguments) == "asked", arguments
    assert len(rough.calls) == 3
    for when in {}, {"command": {"glob": "git *"}}, {"command": {"regex": "ls"}}:
        with pytest.raises(DoorwardError, match="exact value"):
            scene.api.add_rule({"tool": "up__run", "when": when, "then": "allow"})


@pytest.mark.anyio
async def test_three_identical_commands_bring_the_offer_of_an_exact_rule(scene, tmp_path):
    serve(scene.daemon, up=Rough(tmp_path / "up", tool("run", inputSchema=SHELL)).config(tiers={"run": "exec"}))
    offers = []
    async with scene.client() as client:
        with scene.daemon.operator_present():
            for command in "pytest", "pytest -x", "pytest", "pytest":
                call = asyncio.create_task(client.call_tool("up__run", {"command": command, "cwd": "/srv/site"}))
                offers.append(scene.api.approve((await scene.daemon.card(approved_by=None))["id"])["offered_rule"])
                await call
    assert offers[:3] == [None] * 3 and offers[3]["when"] == {"command": "pytest", "cwd": "/srv/site"}
    scene.api.add_rule(offers[3])
    assert verdict(scene, "up__run", offers[3]["when"]) == "ran"


def test_a_target_condition_covers_every_path_of_every_tool(scene, tmp_path):
    def taking(name, **properties):
        return tool(name, inputSchema={"type": "object", "properties": properties})

    tools = taking("put", path=TEXT), taking("zip", paths={"type": "array"}), taking("say", text=TEXT)
    rough = Rough(tmp_path / "up", *tools, taking("mv", source=TEXT, destination=TEXT), taking("rm", path=TEXT))
    in_docs = {"source": "up", "when": {"target": {"glob": "docs/*"}}, "then": "allow"}
    rules = [in_docs, {"when": {"target": {"regex": r"\.env$"}}, "then": "deny"}]
    rules.append(in_docs | {"client": "ai", "tool": "up__rm", "limit": "1/1h"})
    tiers = dict.fromkeys(["put", "zip", "say", "mv"], "write") | {"rm": "dangerous"}
    serve(scene.daemon, up=rough.config(tiers=tiers), rules=rules)
    for name, arguments, expected in [
        ("put", {"path": "docs/a"}, "ran"),
        ("put", {"path": "docs/../a"}, "asked"),
        ("zip", {"paths": ["docs/a", "docs/b"]}, "ran"),
        ("zip", {"paths": ["docs/a", "b"]}, "asked"),
        ("zip", {"paths": ["docs/a", "docs/.ENV"]}, "denied_by_rule"),
        ("mv", {"source": "docs/a", "destination": "b"}, "asked"),
        ("say", {"text": "docs/a"}, "asked"),
        ("rm", {"path": "docs/a"}, "ran"),
        ("rm", {"path": "docs/b"}, "asked"),
    ]:
        assert verdict(scene, f"up__{name}", arguments) == expected, arguments
    with pytest.raises(DoorwardError, match="up__say has no target"):
        scene.api.add_rule({"tool": "up__say", "when": {"target": "a"}, "then": "deny"})


def test_a_target_condition_sees_paths_under_other_names_encoded_ones_and_defaults(scene, tmp_path):
    properties = dict.fromkeys(["path", "url", "destination", "output", "content"], TEXT)
    copy = tool("copy", inputSchema={"type": "object", "properties": properties})
    reset = tool("reset", inputSchema={"type": "object", "properties": {"path": TEXT | {"default": "/site/.env"}}})
    rules = [
        {"source": "up", "when": {"target": {"regex": "(https://example.org)?/site/.*"}}, "then": "allow"},
        {"when": {"target": {"glob": "*.env"}}, "then": "deny"},
    ]
    rough = Rough(tmp_path / "up", copy, reset)
    serve(scene.daemon, up=rough.config(tiers={"copy": "write", "reset": "write"}), rules=rules)
    cases = [
        ("copy", {"path": "/site/a", "output": "/site/b", "content": "/etc/.env"}, "ran"),
        ("copy", {"path": "/site/a", "destination": "b"}, "asked"),
        ("copy", {"path": "/site/a", "output": "/etc/b"}, "asked"),
        ("copy", {"output": "/site/b"}, "asked"),
        ("copy", {"path": "/site/a", "output": "/site/.env"}, "denied_by_rule"),
        ("copy", {"output": ".env"}, "denied_by_rule"),
        ("copy", {"url": "https://example.org/site/%2E%2e/admin"}, "asked"),
        ("copy", {"url": "https://example.org/site/%2Eenv"}, "denied_by_rule"),
        ("reset", {}, "denied_by_rule"),
        ("reset", {"path": "/site/a"}, "ran"),
    ]
    assert [(name, given, verdict(scene, f"up__{name}", given)) for name, given, _ in cases] == cases


def test_a_regex_and_a_target_on_a_bot(scene):
    rules = [
        {"tool": "send_message", "when": {"message": {"regex": "早安.*"}}, "then": "allow"},
        {"tool": "send_message", "when": {"message": {"regex": "https?://"}}, "then": "ask"},
        {"when": {"target": "group:30003"}, "then": "deny"},
    ]
    scene.set(rules=rules)
    for text, expected in ("早安！", "ran"), ("说早安", "asked"), ("早安\nmore", "asked"), ("早安 HTTP://a", "asked"):
        assert verdict(scene, "send_message", send(message=text)) == expected, text
    assert "30003" not in str(ask(scene, "get_group_list"))
    with pytest.raises(DoorwardError, match="not a regex that RE2 takes"):
        scene.api.add_rule({"when": {"message": {"regex": "(?=a)"}}, "then": "deny"})
