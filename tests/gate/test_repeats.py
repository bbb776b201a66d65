"""Orders of events in which a write could run twice, or on the wrong terms."""

import asyncio

import pytest

from doorward.errors import DoorwardError
from doorward.gate.caller import Caller, CallOrder, LiveRequest
from tests.support import OPEN, eventually
from tests.support.bare_gate import bare_gate
from tests.support.scene import body, send

pytestmark = pytest.mark.anyio
ALLOW_SENDS = [{"tool": "send_message", "then": "allow"}]
BARE = {"server": {"enabled": True}, "policy": OPEN, "clients": {"ai": {}}}
AI = Caller("ai", "stdio")


def sends(*messages):
    return {"calls": [{"tool": "send_message", "arguments": message} for message in messages]}


async def abandon(scene, client, calls):
    """The batch finishes after its caller has gone."""
    held, before = scene.bot.hold("send_group_msg"), len(scene.bot.calls("send_group_msg"))
    call = asyncio.create_task(body(client, "call_batch", calls))
    await eventually(lambda: len(scene.bot.calls("send_group_msg")) > before)
    call.cancel()
    await body(client, "get_login_info")
    held.release()
    await eventually(lambda: scene.api.history({"tool": "send_message", "limit": 1})[0]["error"] == "undelivered")


async def test_a_row_of_an_undelivered_batch_asks_when_it_comes_alone(scene):
    scene.set(rules=ALLOW_SENDS)
    message = send()
    async with scene.client() as client:
        await abandon(scene, client, sends(message))
        assert (await body(client, "send_message", message))["possibleRepeat"]
    assert scene.times_sent(message) == 1


async def test_kept_outcomes_do_not_outlive_a_tightening(scene):
    scene.set(rules=ALLOW_SENDS)
    calls = sends(send())
    calls["calls"].append({"tool": "get_group_info", "arguments": {"group_id": 30002}})
    async with scene.client() as client:
        await abandon(scene, client, calls)
        scene.api.set_scope("ai", {"chats": ["group:30001"]})
        assert (await body(client, "call_batch", calls))["possibleRepeat"]


async def test_a_batch_with_an_unknown_row_says_so_and_does_not_send_its_twin(scene):
    scene.set(rules=ALLOW_SENDS)
    message = send()
    scene.bot.fail_next("send_group_msg", "timeout")
    async with scene.client() as client:
        reply = await body(client, "call_batch", sends(message, message))
    assert (reply["retrySafe"], reply["data"]["outcomes"][1]["result"]["error"]) == (False, "repeat")
    assert scene.api.history({"tool": "call_batch", "limit": 1})[0]["outcome"] == "unknown"
    assert scene.times_sent(message) == 1


async def test_an_undelivered_write_is_still_in_doubt_after_a_clean_restart(tmp_path):
    config = {**BARE, "rules": [{"tool": "post", "then": "allow"}]}
    with bare_gate(tmp_path, config) as (gate, _, arrivals):
        line = LiveRequest(lost=asyncio.get_running_loop().create_future())
        gate.changes.listen(lambda _: arrivals and not line.is_lost and line.lost.set_result(None))
        await gate.call(AI, "post", {"chat": 1}, line)
        await gate.stop()
        assert (await gate.call(AI, "post", {"chat": 2}, LiveRequest())).body["error"] == "stopping"
    with bare_gate(tmp_path, config) as (gate, _, arrivals):
        assert (await gate.call(AI, "post", {"chat": 1}, LiveRequest())).body["possibleRepeat"]
        await gate.stop()


async def test_identical_calls_on_one_connection_do_not_wait_for_each_other(tmp_path):
    with bare_gate(tmp_path, BARE) as (gate, _, arrivals):
        gate.presence.consoles = 1
        gate.presence.touch()
        order, release = CallOrder(), asyncio.Event()

        async def slow_report(*_):
            await release.wait()

        first = asyncio.create_task(gate.call(AI, "post", {"chat": 1}, LiveRequest(progress=slow_report, order=order)))
        second = asyncio.create_task(gate.call(AI, "post", {"chat": 1}, LiveRequest(order=order)))
        (challenge,) = await eventually(lambda: [each for each in gate.challenges.pending() if each.waiters == 2])
        await gate.decisions.approve(challenge.id)
        assert not (await asyncio.wait_for(second, 30)).is_error
        release.set()
        assert not (await first).is_error
        assert len(arrivals) == 1


async def test_a_held_call_does_not_run_once_its_timed_unlock_has_ended(tmp_path):
    with bare_gate(tmp_path, {**BARE, "policy": {}}) as (gate, settings, arrivals):
        gate.presence.consoles = 1
        gate.presence.touch()
        settings.unlock("read_only", 60, lambda: None)
        call = asyncio.create_task(gate.call(AI, "post", {"chat": 1}, LiveRequest()))
        (challenge,) = await eventually(gate.challenges.pending)
        settings.unlock("read_only", 0.001, lambda: None)
        await eventually(lambda: settings.unlocks["read_only"].passed)
        await gate.decisions.approve(challenge.id)
        assert ((await call).body["error"], arrivals) == ("permissions_changed", [])


async def test_a_card_whose_call_was_sent_in_a_batch_gains_the_warning_and_no_grant_settles_it(scene):
    message, other = send(), send()
    async with scene.client() as client:
        token = (await body(client, "send_message", message))["confirmToken"]
        batch = await body(client, "call_batch", sends(message))
        scene.bot.fail_next("send_group_msg", "timeout")
        scene.api.approve(scene.api.pending()[1]["id"])
        assert (await body(client, "call_batch", sends(message), confirm_token=batch["confirmToken"]))["interrupted"]
        await body(client, "send_message", other)
        first, last = scene.api.pending()
        assert "Possible repeat" in first["warnings"][0]
        assert scene.api.approve(last["id"], grant={})["settled"] == 0
        scene.set(policy={"hold_seconds": 0})
        assert (await body(client, "send_message", message, confirm_token=token))["possibleRepeat"]
    assert scene.times_sent(message) == 1


async def test_an_approval_of_a_card_that_has_since_gained_the_warning_is_refused(scene):
    message = send()
    async with scene.client() as client:
        token = (await body(client, "send_message", message))["confirmToken"]
        batch = await body(client, "call_batch", sends(message))
        single, whole = scene.api.pending()
        scene.api.approve(whole["id"])
        await body(client, "call_batch", sends(message), confirm_token=batch["confirmToken"])
        with pytest.raises(DoorwardError, match="Possible repeat"):
            scene.api.approve(single["id"])
        assert scene.times_sent(message) == 1
        scene.api.approve(single["id"])  # now the operator has been told
        assert "data" in await body(client, "send_message", message, confirm_token=token)
    assert scene.times_sent(message) == 2


async def test_a_token_does_not_confirm_a_call_that_was_sent_since_it_was_issued(scene):
    scene.set(ai={"confirm": "token"})
    message = send()
    async with scene.client() as client:
        token = (await body(client, "send_message", message))["confirmToken"]
        batch = await body(client, "call_batch", sends(message))
        await body(client, "call_batch", sends(message), confirm_token=batch["confirmToken"])
        assert (await body(client, "send_message", message, confirm_token=token))["error"] == "invalid_confirm_token"
    assert scene.times_sent(message) == 1
