"""Recorded calls, run through a draft config or rule."""

import json
import time

import pytest
import tomlkit

from tests.console.person import console
from tests.gate.approval.test_allow_rules import verdict
from tests.gate.test_queue import approve_last, ask, batch
from tests.sources.upstream.rough import Rough, serve
from tests.support.scene import send

ALLOW = {"tool": "send_message", "when": {"scene_id": 30001}, "then": "allow"}


@pytest.fixture
def replay(scene):
    """Gives the changes that some tables would have made to the calls since the test began."""
    since = time.time()

    def changes(**tables):
        draft = tomlkit.parse(scene.daemon.paths.config.read_text()).unwrap() | tables
        *_, report = scene.api.replay(tomlkit.dumps(draft), since)
        assert report["finished"] and report["changed"] + report["unjudged"] == len(report["differences"])
        return [(each["tool"], each["was"], each["would"]) for each in report["differences"]]

    return changes


def test_it_lists_what_would_have_gone_differently_and_sends_nothing(scene, replay):
    scene.set(rules=[ALLOW, {"tool": "get_friend_list", "then": "deny"}])
    for name, arguments in ("get_group_list", {}), ("get_friend_list", {}), ("send_message", {"oops": 1}):
        ask(scene, name, arguments)
    ask(scene, "call_batch", batch(send(), send()))
    approve_last(scene, ask(scene, "send_message", send(30002)))
    reads_and_writes = [{"tool": "get_group_list"}, *batch(send(30002))["calls"]]
    approve_last(scene, ask(scene, "call_batch", calls=reads_and_writes))
    sent = len(scene.bot.calls())
    assert replay() == []
    assert replay(rules=[{"tool": "send_message", "then": "allow", "limit": "1/1h"}]) == [
        ("get_friend_list", "refuse", "run"),
        ("send_message", "run", "ask"),
    ]
    assert replay(clients={"ai": {"chats": ["group:30001"]}}) == [("send_message", "ask", "refuse")] * 2
    assert [would for _, _, would in replay(policy={"read_only": True})] == ["refuse"] * 4
    assert len(scene.bot.calls()) == sent and len(scene.api.permissions()["rules"]) == 2


def test_the_record_stands_in_for_a_look_up_or_the_call_cannot_be_judged(scene, replay):
    spam = scene.bot.say(20004, "spam", 30001)
    ask(scene, "get_message_history", scene_type="group", scene_id=30001)
    approve_last(scene, ask(scene, "delete_message", message_id=spam))
    ask(scene, "delete_message", message_id=987654)
    ask(scene, "send_message", send(message="password=sample-Pa55word-123"))
    recalls = {"client": "ai", "tool": "delete_message", "when": {"group_id": 30001}, "then": "allow", "limit": "9/1h"}
    assert replay(rules=[recalls, {"when": {"message": {"glob": "*Pa55*"}}, "then": "deny"}]) == [
        ("delete_message", "ask", "run"),
        ("delete_message", "ask", "unknown"),
        ("send_message", "ask", "unknown"),
    ]


def test_no_rule_is_said_to_cover_a_secret_or_an_undo(scene, replay):
    approve_last(scene, ask(scene, "set_group_card", group_id=30001, user_id=20002, card="to be undone"))
    assert scene.api.undo(scene.last_call()["id"])["outcome"] == "ok"
    ask(scene, "send_message", send(message="password=sample-Pa55word-456"))
    assert replay(rules=[ALLOW]) == [("send_message", "ask", "unknown")]
    assert [tool for tool, _, _ in replay(policy={"read_only": True})] == ["set_group_card", "send_message"]


def test_a_draft_can_change_an_upstream_tier(scene, replay, tmp_path):
    rough = Rough(tmp_path / "up")
    serve(scene.daemon, up=rough.config())
    assert [verdict(scene, name, {"path": "a"}) for name in ("up__look", "up__change")] == ["ran", "asked"]
    assert replay(upstreams={"up": rough.config(tiers={"look": "write"})}) == [
        ("up__look", "run", "ask"),
        ("up__change", "ask", "refuse"),
    ]
    assert len(rough.calls) == 1


def test_the_command_takes_rules_alone_and_names_faults(scene, tmp_path):
    ask(scene, "set_group_name", group_id=30002, group_name="Replayed")
    draft = tmp_path / "draft.toml"
    draft.write_bytes(b'\xef\xbb\xbf[[rules]]\r\ntool = "set_group_name"\r\nthen = "allow"\r\n')
    found = json.loads(scene.daemon.cli("policy", "replay", draft, "--json").stdout)
    (renaming,) = [each for each in found["differences"] if each["tool"] == "set_group_name"]
    assert (renaming["was"], renaming["would"], renaming["key"]) == ("ask", "run", "rules[1]")
    assert "1  asked → runs: Rule 1 allows it." in scene.daemon.cli("policy", "replay", draft).stdout
    for text, fault in ("[[rules]", "The draft is not valid TOML"), ('[[rules]]\ntool="x"\nthen="deny"', "never match"):
        draft.write_text(text)
        failed = scene.daemon.cli("policy", "replay", draft)
        assert failed.returncode and fault in failed.stderr


@pytest.mark.anyio
async def test_the_rule_editor_counts_before_saving(scene, tmp_path):
    for _ in range(2):
        ask(scene, "get_group_info", group_id=30003)
    scene.api.set_switch("enabled", False)  # the count is of the rule, whatever the switches are now
    async with console(scene.daemon) as person:
        await person.press("2 n tab")
        await person.type("get_group_info")
        await person.sees("Last 7 days: 2 of")
        await person.press("ctrl+r")
        await person.sees("2 × ran → asks")
        await person.press("escape escape p")
        (tmp_path / "draft.toml").write_text("[server]\nenabled = false")
        await person.fill(str(tmp_path / "draft.toml"))
        await person.sees("ran → is refused")
    assert scene.api.permissions()["rules"] == []


@pytest.mark.parametrize(
    ("about", "changed"),
    [
        ({"tool": "send_message"}, ["send_message"]),
        ({"tool": "get_stranger_info"}, ["get_user_info", "call_action"]),
        ({"tool": "call_action"}, ["call_action"]),
        ({"when": {"user_id": 20002}}, ["get_user_info", "call_action"]),
    ],
)
def test_a_rule_is_tried_on_every_call_that_it_can_concern(scene, about, changed):
    since = time.time()
    ask(scene, "get_group_list")
    ask(scene, "get_user_info", user_id=20002)
    ask(scene, "call_action", action="get_stranger_info", params={"user_id": 20002})
    ask(scene, "send_message", send())
    *_, report = scene.api.replay_rule({**about, "then": "deny"}, since)
    assert (report["calls"], [each["tool"] for each in report["differences"]]) == (4, changed)
    scene.set(rules=[{**about, "then": "deny"}])
    *_, report = scene.api.replay_rule(
        {"tool": "get_version", "then": "deny"}, since, replacing={**about, "then": "deny"}
    )
    assert [each["tool"] for each in report["differences"]] == changed
