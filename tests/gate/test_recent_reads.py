"""What a card says of what its client read before it asked."""

import pytest

from doorward_tui.text.recent_reads import other_chats_read
from tests.support.scene import body, send
from tests.support.waiting import eventually

pytestmark = pytest.mark.anyio


async def test_a_read_in_a_batch_or_one_that_was_asked_about_counts_too(scene):
    scene.set(clients={"batcher": {}}, rules=[{"tool": "get_message_history", "then": "ask"}])
    async with scene.client("batcher") as client:
        await body(client, "call_batch", calls=[{"tool": "get_group_info", "arguments": {"group_id": 30002}}])
        await body(client, "get_message_history", scene_type="private", scene_id=20002)
        scene.api.approve((await scene.daemon.card())["id"])
        await eventually(lambda: scene.last_call()["outcome"] == "ok")
        await body(client, "send_message", send())
    reads = await eventually(lambda: scene.api.pending()[0]["recent_reads"])
    assert reads["other_chats"] == ["private:20002", "group:30002"]


async def test_a_card_names_the_other_chats_that_its_client_read(scene):
    scene.set(clients={"reader": {}, "other": {}})
    scene.bot.say(20002, "my address is private")
    async with scene.client("other") as other:
        await body(other, "get_group_info", group_id=30002)
    async with scene.client("reader") as reader:
        quiet = (await body(reader, "send_message", send()))["callId"]
        await body(reader, "get_message_history", scene_type="private", scene_id=20002)
        for _ in range(3):
            await body(reader, "get_group_info", group_id=30001)
        asked = (await body(reader, "send_message", send()))["callId"]

    async def reads_on_card():
        await eventually(lambda: any(each["recent_reads"] for each in scene.api.pending()))
        assert (await scene.daemon.card(call_id=quiet))["recent_reads"] is None
        return await scene.daemon.card(call_id=asked)

    card = await reads_on_card()
    assert (card["recent_reads"]["other_chats"], card["recent_reads"]["own_chat"]) == (["private:20002"], True)
    assert 'it read a private chat: private:20002 "' in other_chats_read(card)
    assert "it read a private chat: private:20002" in scene.daemon.cli("approve", card["id"]).stdout

    scene.daemon.stop()
    scene.daemon.start()
    assert (await reads_on_card())["recent_reads"]["other_chats"] == ["private:20002"]
