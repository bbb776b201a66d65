import asyncio

import pytest

from doorward import words
from tests.console.person import console
from tests.support.scene import body, send

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def back_to_english():
    yield
    words.use_language(words.ENGLISH)


async def test_a_key_switches_the_language_of_all_that_is_shown_and_the_card_still_decides(scene):
    async with console(scene.daemon) as person, scene.client() as client:
        await body(client, "get_group_list")
        call = asyncio.ensure_future(body(client, "send_message", send(message="good morning")))
        await person.sees("Send a message to", "a approve")
        await person.press("3")
        await person.sees("List the bot's groups")
        await person.press("L")
        await person.sees("历史", "查看机器人的群列表", no="List the bot's groups")
        await person.press("1")
        await person.sees("发送消息", "good morning", "a 批准", no="Send a message to")
        await person.press("L")
        await person.sees("Send a message to", "a approve", no="发送消息")
        await person.decide("d")
        await person.sees("Reason:")
        await person.press("enter")
        assert (await call)["message"] == "The operator denied this call."
