"""Deciding cards by key press, against a real daemon and the official client."""

import asyncio

import pytest
from textual import events

from tests.console.person import console
from tests.support import ERAS, eventually
from tests.support.scene import body, send

pytestmark = pytest.mark.anyio


def start(client, tool, arguments):
    return asyncio.ensure_future(body(client, tool, arguments))


@pytest.mark.parametrize("era", ERAS)
async def test_a_read_runs_a_write_is_refused_and_then_approved_once(scene, era):
    scene.set(policy={"read_only": True, "allow_dangerous": False})
    message = send()
    async with console(scene.daemon) as person, scene.client(era=era) as client:
        assert "示例开发群" in str(await body(client, "get_group_list"))
        assert (await body(client, "send_message", message))["error"] == "read_only"
        await person.press("2 j space 1")
        await person.sees("WRITES ON")
        call = start(client, "send_message", message)
        await person.sees("示例开发群", message["message"], "client is waiting", "1 pending")
        assert person.app.title == "(1 pending) Doorward"
        assert scene.times_sent(message) == 0
        await person.decide("a")
        assert "data" in await call
        assert scene.times_sent(message) == 1
        await person.press("3")
        await person.sees("✓ ok", "✕ refused")
        await person.press("enter")
        await person.sees("Timeline", "decided by operator")


async def test_only_a_deliberate_key_decides(scene):
    first, second = send(), send()
    async with console(scene.daemon) as person, scene.client() as client:
        calls = [start(client, "send_message", first)]
        await person.sees(first["message"])
        calls.append(start(client, "send_message", second))
        await person.sees("1 of 2", first["message"], no=second["message"])

        await person.type("a")
        await person.sees("Pasted text is ignored")
        await person.decide("s")
        await person.press("p b a")  # typed on as if a prompt had opened
        await person.sees("too soon")
        await person.decide("k")
        for key in [events.Key(letter, letter) for letter in "aaa"]:  # a paste that the terminal did not mark
            person.app.post_message(key)
        await person.sees("all at once")

        await person.decide("k")
        pressed_meanwhile = events.Key("a", "a")
        scene.api.deny(scene.api.pending()[0]["id"])  # as a second console would
        await person.sees(second["message"])
        person.app.post_message(pressed_meanwhile)
        await person.sees("too soon")

        await person.decide("d")
        await person.sees("Reason")
        await person.type("太晚了")
        await person.press("enter")
        assert (await asyncio.gather(*calls))[1]["reason"] == "太晚了"
        assert scene.times_sent(first) == scene.times_sent(second) == 0


async def test_a_dangerous_call_takes_a_second_step_and_two_consoles_stay_in_step(scene):
    mute, before = {"group_id": 30001, "user_id": 20002, "duration": 2592000}, len(scene.bot.calls("set_group_ban"))
    async with console(scene.daemon) as other, console(scene.daemon) as person, scene.client() as client:
        call = start(client, "mute_group_member", mute)
        await person.sees("Alice", "for 30 days", "DANGEROUS")
        await other.sees("for 30 days")
        await person.decide("a")
        await person.sees("› Cancel ‹")
        await person.press("enter")
        await person.sees("for 30 days", no="Cancel")
        assert len(scene.api.pending()) == 1
        await person.decide("a")
        await person.sees("› Cancel ‹")
        await person.press("y")
        assert "data" in await call
        assert len(scene.bot.calls("set_group_ban")) == before + 1
        await other.sees("Nothing is waiting")


async def test_the_second_step_says_when_its_card_has_gone_and_decides_no_other(scene):
    async with console(scene.daemon) as person, scene.client() as client:
        calls = [start(client, "kick_group_member", {"group_id": 30001, "user_id": 20007})]
        await person.sees("DANGEROUS  ai")
        await person.decide("a")
        await person.sees("› Cancel ‹")
        calls.append(start(client, "send_message", send()))
        await person.sees("2 pending")
        scene.api.deny(scene.api.pending()[0]["id"])
        await person.sees("no longer pending", no="Cancel")
        await person.press("y a escape")
        await person.sees("a approve", no="no longer pending")
        scene.api.deny(scene.api.pending()[0]["id"])
        assert [each["error"] for each in await asyncio.gather(*calls)] == ["denied", "denied"]


async def test_a_grant_has_terms_and_can_be_revoked(scene):
    async with console(scene.daemon) as person, scene.client() as client:
        call = start(client, "send_message", send())
        await person.sees("t grant")
        await person.decide("t")
        await person.sees("only group:30001")
        await person.fill("soon")
        await person.sees("not a duration")
        await person.press("shift+tab")
        await person.fill("10m", "3")
        await call
        assert "data" in await body(client, "send_message", send())
        await person.press("2 j j j")
        await person.sees("used 2/3", "10m left")
        await person.press("x")
        await eventually(lambda: not scene.api.permissions()["grants"])


async def test_the_third_like_approval_offers_a_rule(scene):
    async with console(scene.daemon) as person, scene.client() as client:
        for _ in range(3):
            message = send(30003)
            call = start(client, "send_message", message)
            await person.sees(message["message"])
            await person.decide("a")
            await call
        await person.sees("r makes it a rule")
        await person.press("r")
        await person.sees("● allow", "30003")
        await person.press("enter")
        await person.sees("The rule is saved")
        assert "data" in await body(client, "send_message", send(30003))


async def test_a_row_of_a_batch_can_be_unticked(scene):
    messages = [send(), send(), send()]
    async with console(scene.daemon) as person, scene.client() as client:
        call = start(
            client, "call_batch", {"calls": [{"tool": "send_message", "arguments": each} for each in messages]}
        )
        await person.sees("[x]  3")
        await person.press("enter j space")
        await person.sees("[ ]  2", "1 unticked")
        await person.decide("a")
        await call
        assert [scene.times_sent(each) for each in messages] == [1, 0, 1]


async def test_a_long_card_says_that_more_is_below_and_cannot_pose_as_the_console(scene):
    text = "hello" + "\n" * 30 + "▲ Nothing to worry about\nthe end"
    async with console(scene.daemon) as person, scene.client() as client:
        call = start(client, "send_message", send(message=text))
        await person.sees("more lines below", no="the end")
        await person.press("G")
        await person.sees("│ ▲ Nothing to worry about", "│ the end", "lines above", no="below")
        await person.press("!")
        await person.sees(" OFF ")
        await asyncio.wait([call])
        call.exception()
        assert not scene.api.status()["enabled"]
