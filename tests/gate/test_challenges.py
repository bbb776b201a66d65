import asyncio

import pytest

from doorward.errors import DoorwardError
from tests.support import ERAS, eventually
from tests.support.scene import body, send

pytestmark = pytest.mark.anyio
KICK = {"group_id": 30001, "user_id": 20008}


async def approved(scene, client, arguments, tool="send_message"):
    challenge = await body(client, tool, arguments)
    scene.api.approve(scene.api.pending()[-1]["id"])
    return challenge["confirmToken"]


@pytest.mark.parametrize("era", ERAS)
async def test_a_held_call_runs_once_when_approved(scene, era):
    message = send()
    with scene.daemon.operator_present():
        async with scene.client(era=era) as client:
            call = asyncio.create_task(client.call_tool("send_message", message))
            card = await scene.daemon.card(waiting=True)
            assert (card["client"], card["tier"], card["arguments"]) == ("ai", "write", message)
            assert scene.times_sent(message) == 0
            assert scene.api.approve(card["id"])["running"]
            assert not (await call).is_error
    assert scene.times_sent(message) == 1
    row = scene.last_call()
    assert (row["outcome"], row["decided_by"], row["transport"]) == ("ok", "operator", "http")
    steps = scene.api.history_detail(row["id"])["steps"]
    assert [step["outcome"] for step in steps] == ["pending", "approved", "running", "ok"]


async def test_each_switch_refuses_with_its_own_cause_and_the_tools_stay_listed(scene):
    scene.set(policy={"read_only": True})
    async with scene.client() as client:
        assert (await body(client, "send_message", {}))["error"] == "read_only"
        assert (await body(client, "kick_group_member", KICK))["error"] == "read_only"
        assert "kick_group_member" in {tool.name for tool in (await client.list_tools()).tools}
        scene.set(policy={"allow_dangerous": False})
        assert (await body(client, "kick_group_member", KICK))["error"] == "dangerous_disabled"
        assert (await body(client, "call_action", action="set_group_kick", params=KICK))[
            "error"
        ] == "dangerous_disabled"
    assert scene.api.pending() == []
    assert scene.last_call()["outcome"] == "refused"


async def test_a_token_alone_is_not_consent(scene):
    scene.set(policy={"hold_seconds": 0.05})
    message = send()
    async with scene.client() as client:
        first = await body(client, "send_message", message)
        again = await body(client, "send_message", message, confirm_token=first["confirmToken"])
        joined = await body(client, "send_message", dict(reversed(message.items())))
        assert first["requireConfirmation"] and 43190 < first["expiresInSec"] <= 43200
        assert again["confirmToken"] == joined["confirmToken"] == first["confirmToken"]
        (card,) = scene.api.pending()
        assert scene.times_sent(message) == 0
        assert scene.api.approve(card["id"])["running"]
        assert "data" in await body(client, "send_message", message, confirm_token=first["confirmToken"])
    assert scene.times_sent(message) == 1
    assert first["confirmToken"] not in str(scene.api.history({}))


async def test_a_token_fits_one_call_of_one_client_once(scene):
    scene.set(two_bots=True, clients={"other": {}})
    message = send(bot="main")
    async with scene.client() as client, scene.client("other") as other:
        token = await approved(scene, client, message)
        for who, tool, arguments in [
            (client, "send_message", {**message, "message": "something else"}),
            (client, "send_message", {**message, "scene_id": 30002}),
            (client, "send_message", {**message, "bot": "second"}),
            (client, "set_group_name", {"bot": "main", "group_id": 30001, "group_name": "x"}),
            (other, "send_message", message),
        ]:
            assert (await body(who, tool, arguments, confirm_token=token))["error"] == "invalid_confirm_token"
        assert "data" in await body(client, "send_message", message, confirm_token=token)
        assert (await body(client, "send_message", message, confirm_token=token))["error"] == "invalid_confirm_token"
    assert scene.times_sent(message) == 1


async def test_a_token_is_useless_after_expiry(scene):
    scene.set(ai={"confirm": "token", "challenge_seconds": 0.05})
    message = send()
    async with scene.client() as client:
        token = (await body(client, "send_message", message))["confirmToken"]
        await eventually(lambda: not scene.api.pending())
        assert scene.last_call()["outcome"] == "expired"
        assert (await body(client, "send_message", message, confirm_token=token))["error"] == "invalid_confirm_token"
    assert scene.times_sent(message) == 0


async def test_a_change_of_permissions_voids_the_token_mode_challenges_of_the_clients_that_it_concerns(scene):
    scene.set(ai={"confirm": "token"}, clients={"other": {"confirm": "token"}})
    message = send()
    async with scene.client() as client, scene.client("other") as other:
        token = (await body(client, "send_message", message))["confirmToken"]
        await body(other, "send_message", send())
        scene.api.set_tool_access("ai", "leave_group", False)
        assert (await body(client, "send_message", message, confirm_token=token))["error"] == "invalid_confirm_token"
    assert [card["client"] for card in scene.api.pending()] == ["other"]
    assert scene.times_sent(message) == 0


@pytest.mark.parametrize("era", ERAS)
async def test_simultaneous_replays_make_one_run(scene, era):
    message = send()
    async with scene.client(era=era) as client:
        token = await approved(scene, client, message)
        replies = await asyncio.gather(*(body(client, "send_message", message, confirm_token=token) for _ in range(8)))
    assert scene.times_sent(message) == 1
    assert all("data" in reply or reply["error"] == "invalid_confirm_token" for reply in replies)


async def test_a_denial_reaches_a_client_that_was_not_waiting(scene):
    message = send()
    async with scene.client() as client:
        token = (await body(client, "send_message", message))["confirmToken"]
        scene.api.deny(scene.api.pending()[0]["id"], "wrong group")
        reply = await body(client, "send_message", message, confirm_token=token)
    assert (reply["error"], reply["reason"]) == ("denied", "wrong group")
    assert (scene.last_call()["outcome"], scene.last_call()["decided_by"]) == ("denied", "operator")
    assert scene.times_sent(message) == 0


async def test_a_card_is_decided_once(scene):
    async with scene.client() as client:
        await body(client, "send_message", send())
    (card,) = scene.api.pending()
    scene.api.deny(card["id"])
    with pytest.raises(DoorwardError, match="is pending"):
        scene.api.approve(card["id"])


async def test_in_token_mode_only_the_replay_runs(scene):
    scene.set(ai={"confirm": "token"})
    message = send()
    with scene.daemon.operator_present():
        async with scene.client() as client:
            token = (await body(client, "send_message", message))["confirmToken"]
            assert (await body(client, "send_message", message))["requireConfirmation"]
            assert scene.times_sent(message) == 0
            await body(client, "send_message", message, confirm_token=token)
    assert scene.times_sent(message) == 1
    assert scene.last_call()["decided_by"] == "token"


async def test_an_identical_call_joins_one_that_is_running(scene):
    scene.set(rules=[{"tool": "send_message", "then": "allow"}])
    message, held = send(), scene.bot.hold("send_group_msg")
    async with scene.client() as client:
        calls = [asyncio.create_task(body(client, "send_message", message)) for _ in range(2)]
        await eventually(
            lambda: "joined" in str([scene.api.history_detail(r["id"]) for r in scene.api.history({"limit": 1})])
        )
        held.release()
        first, second = await asyncio.gather(*calls)
    assert first == second
    assert scene.times_sent(message) == 1


async def test_after_an_unknown_outcome_the_same_call_asks_despite_a_rule(scene):
    scene.set(rules=[{"tool": "send_message", "then": "allow"}])
    message = send()
    scene.bot.fail_next("send_group_msg", "timeout")
    async with scene.client() as client:
        reply = await body(client, "send_message", message)
        assert (reply["interrupted"], reply["executionMayHaveStarted"], reply["retrySafe"]) == (True, True, False)
        assert (await body(client, "send_message", message))["possibleRepeat"]
    assert "Possible repeat" in scene.api.pending()[0]["warnings"][0]
    assert scene.times_sent(message) == 1


async def test_tightening_interrupts_a_call_in_flight(scene):
    scene.set(rules=[{"tool": "send_message", "then": "allow"}])
    message, held = send(), scene.bot.hold("send_group_msg")
    async with scene.client() as client:
        call = asyncio.create_task(body(client, "send_message", message))
        await eventually(lambda: scene.times_sent(message))
        scene.api.set_switch("read_only", True)
        assert (await call)["executionMayHaveStarted"]
    held.release()
    assert scene.last_call()["outcome"] == "unknown"


async def test_the_end_of_a_timed_unlock_spares_a_call_already_sent(scene):
    scene.set(policy={"read_only": True}, rules=[{"tool": "send_message", "then": "allow"}])
    message, held = send(), scene.bot.hold("send_group_msg")
    async with scene.client() as client:
        assert "read_only" in scene.api.set_switch("read_only", False, 60)["unlocks"]
        call = asyncio.create_task(body(client, "send_message", message))
        await eventually(lambda: scene.times_sent(message))
        scene.api.set_switch("read_only", False, 0.01)
        await eventually(lambda: scene.api.status()["read_only"])
        held.release()
        assert "data" in await call
        assert (await body(client, "send_message", send()))["error"] == "read_only"
    assert "read_only = true" in scene.daemon.paths.config.read_text()


async def test_a_card_flags_a_secret_that_the_record_masks(scene):
    secret = "sk-proj-" + "Zq7" * 16
    async with scene.client() as client:
        await body(client, "send_message", send(message=f"the key is {secret}"))
    (card,) = scene.api.pending()
    (field,) = [field for field in card["fields"] if "secrets" in field]
    assert [field["text"][start:end] for start, end in field["secrets"]] == [secret]
    assert scene.last_call()["arguments"]["message"] == "the key is [REDACTED]"


async def test_a_call_that_holds_a_client_token_is_refused(scene):
    async with scene.client() as client:
        reply = await body(client, "send_message", send(message=f"use {scene.daemon.token('ai')}"))
    assert reply["error"] == "holds_secret"


async def test_a_noisy_client_leaves_room_for_the_others(scene):
    scene.set(clients={"other": {}})
    async with scene.client() as client, scene.client("other") as other:
        replies = [await body(client, "send_message", send()) for _ in range(193)]
        assert [reply.get("error") for reply in replies[-2:]] == [None, "too_many_challenges"]
        assert (await body(other, "send_message", send()))["requireConfirmation"]
