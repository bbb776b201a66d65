import pytest

from tests.console.person import console
from tests.support.phone import OperatorPhone, ask
from tests.support.scene import send

pytestmark = pytest.mark.anyio


async def test_an_operator_is_added_tested_and_removed(scene):
    phone = OperatorPhone(scene.bot)
    async with console(scene.daemon) as person:
        await person.press("O")
        await person.sees("Nobody can decide from a phone")
        await person.press("n")
        await person.fill("lin", "20001")
        await person.sees("A test message was sent")
        await person.press("escape")
        await person.sees("20001 on main")
        await person.press("t")
        await person.sees("A test message was sent")
        assert len(phone.messages) == 2
        await person.press("escape x")
        await person.sees("Remove lin?")
        await person.decide("y")
        await person.sees("Nobody can decide from a phone")
    assert scene.api.operators() == []


async def test_what_ran_unattended_is_shown_on_attach(scene):
    scene.set(rules=[{"tool": "send_message", "then": "allow"}])
    scene.api.attach()
    ask(scene.daemon, "send_message", send())
    async with console(scene.daemon) as person:
        await person.sees("While you were away", "ai, unattended (rule:1): Send a message to")
