"""Undo, through a daemon, the official client and the simulated bots."""

import asyncio
import json
import time
from contextlib import contextmanager

import pytest

from doorward.audit import UNFINISHED
from doorward.simulator import Simulator
from tests.support.daemon import OPEN, bot_config
from tests.support.scene import body, send
from tests.support.waiting import eventually

pytestmark = pytest.mark.anyio

GROUP, ALICE = 30001, 20002
MEMBER = {"group_id": GROUP, "user_id": ALICE}
SECRET = "ghp_" + "aB3dE5fG7h" * 3 + "J9kL1m"


@pytest.fixture
def group(scene):
    group = scene.bot.world.groups[GROUP]
    group.name, group.all_muted = "Old name", False
    member = group.members[ALICE]
    member.role, member.card, member.muted_until = "member", "old card", 0
    return group


async def ran(scene, tool, arguments):
    """The id of a client's call, approved and ended."""
    async with scene.client() as client:
        call_id = (await body(client, tool, arguments))["callId"]
    scene.api.approve((await scene.daemon.card(call_id=call_id))["id"])
    await eventually(lambda: scene.api.history_detail(call_id)["row"]["outcome"] in ("ok", "unknown"))
    return call_id


def refusal(scene, call_id):
    (plan,) = scene.api.plan_undo([call_id])
    result = scene.api.undo(call_id)
    assert (plan["undo"], result["outcome"], result["message"]) == (None, "refused", plan["refusal"])
    return plan["refusal"]


@contextmanager
def holding(bot, action):
    held = bot.hold(action)
    try:
        yield
    finally:
        held.release()


def state(group):
    member = group.members[ALICE]
    return group.name, group.all_muted, member.role, member.card, member.muted_until


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("mute_group_member", {**MEMBER, "duration": 600}),
        ("mute_group_all", {"group_id": GROUP, "enable": True}),
        ("set_group_card", {**MEMBER, "card": "新名片"}),
        ("set_group_name", {"group_id": GROUP, "group_name": "New name"}),
        ("set_group_admin", {**MEMBER, "enable": True}),
        ("call_action", {"action": "set_group_card", "params": {**MEMBER, "card": SECRET}}),
    ],
)
async def test_it_restores_the_earlier_value_once_during_a_lockdown(scene, group, tool, arguments):
    before = state(group)
    call_id = await ran(scene, tool, arguments)
    assert state(group) != before
    scene.api.lock_down()
    results = await asyncio.gather(*(asyncio.to_thread(scene.api.undo, call_id) for _ in range(3)))
    assert sorted(result["outcome"] for result in results) == ["ok", "refused", "refused"]
    assert state(group) == before
    undo = scene.last_call()
    assert (undo["client"], undo["decided_by"], undo["facts"]["undoes"]) == ("operator", "operator", call_id)
    assert scene.api.history_detail(call_id)["row"]["facts"]["undone_by"] == undo["id"]
    assert "undone already" in refusal(scene, call_id)
    assert "an undo itself" in refusal(scene, undo["id"])
    assert SECRET not in json.dumps(scene.api.history({"limit": 20}))


async def test_a_shortened_mute_gets_its_old_end_back(scene, group):
    group.members[ALICE].muted_until = end = int(time.time()) + 7200
    call_id = await ran(scene, "mute_group_member", {**MEMBER, "duration": 0})
    assert scene.api.undo(call_id)["outcome"] == "ok"
    assert abs(group.members[ALICE].muted_until - end) < 30


async def test_a_send_is_recalled_and_is_on_record_before_the_bot_answers(scene):
    call_id = await ran(scene, "send_message", send())
    recalls = len(scene.bot.calls("delete_msg"))
    with holding(scene.bot, "delete_msg"):
        undoing = asyncio.create_task(asyncio.to_thread(scene.api.undo, call_id))
        await eventually(lambda: len(scene.bot.calls("delete_msg")) > recalls)
        assert (scene.last_call()["outcome"], scene.last_call()["facts"]["undoes"]) == ("running", call_id)
    assert (await undoing)["outcome"] == "ok"
    sent = scene.api.history_detail(call_id)["steps"][-2]["result"]["data"]["message_id"]
    assert scene.bot.calls("delete_msg")[recalls:] == [{"message_id": int(sent)}]


async def test_an_undo_with_an_unknown_outcome_is_never_sent_again(scene, group):
    call_id = await ran(scene, "set_group_card", {**MEMBER, "card": "unknown"})
    sent = len(scene.bot.calls("set_group_card"))
    with holding(scene.bot, "set_group_card"):
        undoing = asyncio.create_task(asyncio.to_thread(scene.api.undo, call_id))
        await eventually(lambda: len(scene.bot.calls("set_group_card")) > sent)
        await asyncio.to_thread(scene.daemon.kill)
        await asyncio.wait([undoing])
    assert undoing.exception()
    scene.daemon.start().wait_for_sources()
    group.members[ALICE].card = "unknown"
    assert "may have undone it" in refusal(scene, call_id)
    assert len(scene.bot.calls("set_group_card")) == sent + 1


async def test_a_later_change_stops_it(scene, group):
    card = await ran(scene, "set_group_card", {**MEMBER, "card": "first"})
    group.members[ALICE].card = "her own"
    assert refusal(scene, card) == "The bot shows a later change."
    again = await ran(scene, "set_group_card", {**MEMBER, "card": "second"})
    group.members[ALICE].card = "first"
    assert refusal(scene, card) == f"The record shows a later change: row {again}."

    mute = await ran(scene, "mute_group_member", {**MEMBER, "duration": 900})
    notice = {"notice_type": "group_ban", "sub_type": "ban", "duration": 900, "operator_id": 20001}
    scene.bot.emit({"post_type": "notice", **notice, **MEMBER})
    await eventually(lambda: scene.api.plan_undo([mute])[0]["refusal"])
    assert "The record shows a later change" in refusal(scene, mute)

    sent = await ran(scene, "send_message", send())
    await ran(scene, "delete_message", scene.api.history_detail(sent)["steps"][-1]["result"]["data"])
    assert "The record shows a later change" in refusal(scene, sent)


async def test_a_change_between_the_first_check_and_sending_stops_it(scene, group):
    call_id = await ran(scene, "set_group_admin", {**MEMBER, "enable": True})
    looks = len(scene.bot.calls("get_group_member_info"))
    with holding(scene.bot, "get_group_member_info"):  # its answer is made at once, and sent when the hold ends
        undoing = asyncio.create_task(asyncio.to_thread(scene.api.undo, call_id))
        await eventually(lambda: len(scene.bot.calls("get_group_member_info")) > looks)
        group.members[ALICE].role = "member"
    result = await undoing
    assert (result["outcome"], result["message"]) == ("refused", "The bot shows it as it was before the call.")
    assert scene.bot.calls("set_group_admin")[-1]["enable"] is True


async def test_what_cannot_be_undone_says_so(scene, group):
    group.members[ALICE].card = SECRET
    masked = await ran(scene, "set_group_card", {**MEMBER, "card": "plain"})
    assert "masked on the record" in refusal(scene, masked)
    assert SECRET not in json.dumps(scene.api.history_detail(masked))
    assert "changed nothing" in refusal(scene, await ran(scene, "set_group_admin", {**MEMBER, "enable": False}))
    like = await ran(scene, "call_action", {"action": "send_like", "params": {"user_id": ALICE}})
    assert refusal(scene, like) == "send_like cannot be undone."
    async with scene.client() as client:
        await body(client, "get_group_list")
        assert "A read" in refusal(scene, scene.last_call()["id"])
        assert "not ended" in refusal(scene, (await body(client, "send_message", send()))["callId"])
        assert not any("undo" in tool.name for tool in (await client.list_tools()).tools)
        assert "old card" not in json.dumps(await body(client, "list_call_history"))
    assert "an event" in refusal(scene, scene.api.history({"kinds": ["daemon"]})[0]["id"])


async def test_a_batch_that_ended_early_stands_for_the_rows_that_ran(scene):
    sent = len(scene.bot.calls("send_group_msg"))
    calls = [{"tool": "send_message", "arguments": send()} for _ in range(2)]
    calls.insert(1, {"tool": "set_group_card", "arguments": {**MEMBER, "card": "cut short"}})
    async with scene.client() as client:
        batch = (await body(client, "call_batch", calls=calls))["callId"]
    cards = len(scene.bot.calls("set_group_card"))
    with holding(scene.bot, "set_group_card"):
        scene.api.approve((await scene.daemon.card(call_id=batch))["id"])
        await eventually(lambda: len(scene.bot.calls("set_group_card")) > cards)
        scene.api.lock_down()
        await eventually(lambda: scene.api.history_detail(batch)["row"]["outcome"] not in UNFINISHED)
    assert len(scene.bot.calls("send_group_msg")) == sent + 1
    card, message = scene.api.plan_undo([batch])
    assert "card" in card["summary"] and message["undo"].startswith("Recall")


async def test_the_command_undoes_several_from_the_last_back(scene, group):
    calls = [{"tool": "set_group_name", "arguments": {"group_id": GROUP, "group_name": name}} for name in "AB"]
    batch = await ran(scene, "call_batch", {"calls": calls})
    last = await ran(scene, "set_group_name", {"group_id": GROUP, "group_name": "C"})
    unasked = scene.daemon.cli("undo", batch, last)
    assert unasked.returncode == 1
    assert unasked.stdout.count("To undo it: Rename") == 3
    assert group.name == "C"
    done = scene.daemon.cli("undo", batch, last, "--yes", "--json")
    assert [result["outcome"] for result in json.loads(done.stdout)] == ["ok"] * 3
    assert (done.returncode, group.name) == (0, "Old name")


@pytest.mark.parametrize("profile", ["llonebot", "snowluma", "lagrange", "gocqhttp"])
async def test_other_bots(scene, profile):
    with Simulator(profile) as bot:
        scene.daemon.configure(bots={"other": bot_config(bot)}, clients={"ai": {}}, policy=OPEN)
        scene.daemon.wait_for_sources()
        mute = await ran(scene, "mute_group_member", {**MEMBER, "duration": 600})
        sent = await ran(scene, "send_message", send())
        plans = scene.api.plan_undo([mute, sent])
        assert [bool(plan["warnings"]) for plan in plans] == [False, profile == "lagrange"]
        assert [scene.api.undo(plan["id"])["outcome"] for plan in plans] == ["ok", "ok"]
        assert bot.world.groups[GROUP].members[ALICE].muted_until == 0
        assert len(bot.calls("delete_msg")) == 1
