"""Grants, rules, batches and budgets."""

import asyncio

import pytest

from doorward.errors import DoorwardError
from tests.support import eventually
from tests.support.scene import body, send

pytestmark = pytest.mark.anyio
ALLOW_SENDS = {"tool": "send_message", "then": "allow"}


def batch(*calls):
    return {"calls": [{"tool": tool, "arguments": arguments} for tool, arguments in calls]}


async def grant(scene, client, **terms):
    first = send()
    token = (await body(client, "send_message", first))["confirmToken"]
    approval = scene.api.approve(scene.api.pending()[-1]["id"], grant=terms)
    assert "data" in await body(client, "send_message", first, confirm_token=token)
    return approval


async def test_a_grant_covers_one_client_tool_and_target_on_both_surfaces(scene):
    scene.set(clients={"other": {}})
    async with scene.client() as client, scene.client("other") as other:
        given = (await grant(scene, client))["grant"]
        params = {"group_id": 30001, "message": "through the action"}
        assert "data" in await body(client, "call_action", action="send_group_msg", params=params)
        assert scene.last_call()["decided_by"] == f"grant:{given['id']}"
        assert (await body(client, "send_message", send(30002)))["requireConfirmation"]
        assert (await body(client, "set_group_name", group_id=30001, group_name="x"))["requireConfirmation"]
        assert (await body(other, "send_message", send()))["requireConfirmation"]
        scene.api.revoke_grant(given["id"])
        assert (await body(client, "send_message", send()))["requireConfirmation"]


async def test_a_grant_settles_waiting_cards_within_its_cap(scene):
    async with scene.client() as client:
        waiting = [send(), send(30002), send()]
        tokens = [(await body(client, "send_message", message))["confirmToken"] for message in waiting]
        approval = await grant(scene, client, uses=2)
        assert approval["settled"] == 1
        assert [card["arguments"] for card in scene.api.pending()] == waiting[1:]
        assert "data" in await body(client, "send_message", waiting[0], confirm_token=tokens[0])
    assert scene.api.permissions()["grants"] == []


async def test_a_grant_ends_with_its_time_and_with_a_tightening(scene):
    async with scene.client() as client:
        await grant(scene, client, seconds=0.05)
        await eventually(lambda: not scene.api.permissions()["grants"])
        await grant(scene, client, any_target=True)
        assert "data" in await body(client, "send_message", send(30002))
        scene.api.set_switch("allow_dangerous", False)
        assert (await body(client, "send_message", send()))["requireConfirmation"]


async def test_a_dangerous_call_gets_no_grant(scene):
    async with scene.client() as client:
        await body(client, "mute_group_member", group_id=30001, user_id=20002, duration=60)
    (card,) = scene.api.pending()
    with pytest.raises(DoorwardError, match="no grant for a dangerous call"):
        scene.api.approve(card["id"], grant={})
    assert not card["grantable"] and len(scene.api.pending()) == 1


async def test_deny_beats_ask_beats_allow(scene):
    rules = [
        ALLOW_SENDS,
        {"tool": "send_message", "when": {"message": {"glob": "*http*"}}, "then": "ask"},
        {"when": {"scene_id": [30003]}, "then": "deny"},
        {"tool": "get_friend_list", "then": "ask"},
        {"tool": "mute_group_member", "when": {"duration": {"min": 3601}}, "then": "deny"},
    ]
    scene.set(rules=rules)
    async with scene.client() as client:
        assert "data" in await body(client, "send_message", send())
        assert scene.last_call()["decided_by"] == "rule:1"
        assert (await body(client, "send_message", send(message="see http://example.com")))["requireConfirmation"]
        assert (await body(client, "send_message", send("30003", message="http")))["error"] == "denied_by_rule"
        assert (await body(client, "get_group_info", group_id=30003))["error"] == "denied_by_rule"
        mute = {"group_id": 30001, "user_id": 20002}
        assert (await body(client, "mute_group_member", mute, duration="7200"))["error"] == "denied_by_rule"
        assert (await body(client, "mute_group_member", mute, duration=60))["requireConfirmation"]
        token = (await body(client, "get_friend_list"))["confirmToken"]
        scene.api.approve(scene.api.pending()[-1]["id"])
        assert "data" in await body(client, "get_friend_list", confirm_token=token)


async def test_explain_names_the_deciding_line(scene):
    scene.set(ai={"tools_blacklist": ["leave_group"]}, rules=[{**ALLOW_SENDS, "when": {"scene_id": 30001}}])
    lines = scene.daemon.paths.config.read_text().splitlines()
    allowed = scene.api.explain("ai", "send_message", send())
    assert (allowed["verdict"], allowed["key"], lines[allowed["line"] - 1]) == (
        "run",
        "rules[1]",
        'tool = "send_message"',
    )
    barred = scene.api.explain("ai", "leave_group", {"group_id": 30001})
    assert (barred["error"], lines[barred["line"] - 1]) == ("out_of_scope", 'tools_blacklist = ["leave_group"]')
    assert scene.api.explain("ai", "send_message", send(30002))["verdict"] == "ask"
    assert scene.api.pending() == []


async def test_a_batch_has_one_card_and_an_outcome_for_each_row(scene):
    kept, unticked = send(), send()
    calls = batch(
        ("send_message", kept),
        ("send_message", {"scene_type": "group"}),
        ("send_message", unticked),
        ("get_login_info", {}),
        ("call_batch", batch(("get_login_info", {}))),
    )
    async with scene.client() as client:
        token = (await body(client, "call_batch", calls))["confirmToken"]
        (card,) = scene.api.pending()
        assert (card["tier"], len(card["rows"])) == ("write", 3)
        assert card["summary"] == "Run a batch: 2 × send_message, 1 × get_login_info"
        scene.api.approve(card["id"], skip_rows=[1])
        outcomes = (await body(client, "call_batch", calls, confirm_token=token))["data"]["outcomes"]
    errors = [outcome["result"].get("error") for outcome in outcomes]
    assert errors == [None, "invalid_arguments", "denied", None, "invalid_arguments"]
    assert (scene.times_sent(kept), scene.times_sent(unticked)) == (1, 0)
    recorded = [scene.api.history_detail(outcome["callId"])["row"]["outcome"] for outcome in outcomes]
    assert recorded == ["ok", "refused", "denied", "ok", "refused"]


async def test_a_batch_outlives_its_caller_and_a_repeat_gets_its_outcomes(scene):
    messages = [send(), send()]
    calls, held = batch(*(("send_message", message) for message in messages)), scene.bot.hold("send_group_msg")
    async with scene.client() as client:
        queued = await body(client, "call_batch", calls)
        scene.api.approve(scene.api.pending()[0]["id"])
        call = asyncio.create_task(body(client, "call_batch", calls))
        await eventually(lambda: "joined" in str(scene.api.history_detail(queued["callId"])))
        call.cancel()
        await body(client, "get_login_info")
        held.release()
        await eventually(lambda: scene.api.history({"tool": "call_batch", "limit": 1})[0]["outcome"] == "ok")
        assert (await body(client, "call_batch", calls))["data"]["ran"] == 2
    assert [scene.times_sent(message) for message in messages] == [1, 1]


async def test_tightening_stops_the_rest_of_a_batch(scene):
    scene.set(rules=[ALLOW_SENDS])
    first, second = send(), send()
    held = scene.bot.hold("send_group_msg")
    async with scene.client() as client:
        call = asyncio.create_task(body(client, "call_batch", batch(("send_message", first), ("send_message", second))))
        await eventually(lambda: scene.times_sent(first))
        scene.api.set_switch("read_only", True)
        outcomes = (await call)["data"]["outcomes"]
    held.release()
    assert outcomes[1]["result"]["error"] == "permissions_changed"
    assert scene.times_sent(second) == 0


async def test_past_the_budget_a_write_is_refused_with_the_time_to_wait(scene):
    scene.set(main={"budget": {"per_minute": 3, "per_chat": 2}}, rules=[ALLOW_SENDS])
    async with scene.client() as client:
        replies = await asyncio.gather(*(body(client, "send_message", send()) for _ in range(5)))
        assert sorted(reply.get("error", "") for reply in replies) == ["", "", *["over_budget"] * 3]
        assert "data" in await body(client, "send_message", send(30002))
        refusal = await body(client, "send_message", send(30003))
    assert 0 < refusal["retryAfterSec"] <= 60 and f"{refusal['retryAfterSec']} s" in refusal["message"]


async def test_an_hour_of_moderation_asks_little_and_every_dangerous_call_asks(scene):
    asked = {"write": 0, "dangerous": 0}

    async def call(client, tool, arguments):
        reply = await body(client, tool, arguments)
        if reply.get("requireConfirmation"):
            (card,) = scene.api.pending()
            asked[card["tier"]] += 1
            if rule := scene.api.approve(card["id"])["offered_rule"]:
                scene.api.add_rule(rule)
            reply = await body(client, tool, arguments, confirm_token=reply["confirmToken"])
        assert "data" in reply

    scene.set(clients={"moderator": {}})
    async with scene.client("moderator") as client:
        for number in range(50):
            await call(client, "send_message", send())
            if number % 10 == 0:
                await call(client, "mute_group_member", {"group_id": 30001, "user_id": 20003, "duration": 60 + number})
    assert asked == {"write": 3, "dangerous": 5}


async def test_a_spam_wave_takes_two_cards_and_is_paced(scene):
    scene.set(main={"budget": {"moderation_gap_seconds": 0.005}})
    scene.bot.add_members(30002, 30)
    spammers = list(scene.bot.world.groups[30002].members)[-30:]
    recalls = [("delete_message", {"message_id": scene.bot.say(user, "spam", group_id=30002)}) for user in spammers]
    kicks = [("kick_group_member", {"group_id": 30002, "user_id": user}) for user in spammers]
    async with scene.client() as client:
        for calls in batch(*recalls), batch(*kicks):
            token = (await body(client, "call_batch", calls))["confirmToken"]
            (card,) = scene.api.pending()
            assert card["tier"] == "dangerous"
            scene.api.approve(card["id"])
            assert (await body(client, "call_batch", calls, confirm_token=token))["data"]["ran"] == 30
    assert not set(spammers) & set(scene.bot.world.groups[30002].members)
