"""Undo and backup from the history panel, and a card's context."""

from zipfile import ZipFile

import pytest

from tests.console.person import console
from tests.support.scene import body, send

pytestmark = pytest.mark.anyio


async def test_ticked_rows_are_undone_together(scene):
    scene.set(rules=[{"tool": "send_message", "then": "allow"}])
    async with scene.client() as client:
        for _ in range(2):
            await body(client, "send_message", send())
    recalls = len(scene.bot.calls("delete_msg"))
    async with console(scene.daemon) as person:
        await person.press("3")
        await person.sees("Send a message")
        await person.press("space space")
        await person.sees("2 ticked")
        await person.press("u")
        await person.sees("Undo 2 calls?", "To undo it: Recall")
        assert len(scene.bot.calls("delete_msg")) == recalls
        await person.decide("y")
        await person.sees("Undid 2 calls.", "(undone)", no="ticked")
    assert len(scene.bot.calls("delete_msg")) == recalls + 2


async def test_a_backup(scene, tmp_path):
    async with console(scene.daemon) as person:
        await person.press("3 B")
        await person.sees("On this host.")
        await person.fill(str(tmp_path / "backup.zip"))
        await person.sees("Head: ")
    with ZipFile(tmp_path / "backup.zip") as archive:
        assert "record.db" in archive.namelist()


async def test_a_card_warns_of_a_private_chat_that_was_read(scene):
    scene.set(clients={"reader": {}})
    scene.bot.say(20002, "between us")
    async with scene.client("reader") as client:
        await body(client, "get_message_history", scene_type="private", scene_id=20002)
        await body(client, "send_message", send())
    async with console(scene.daemon) as person:
        await person.press("1")
        await person.sees("it read a private chat")


async def test_a_read_is_not_offered_for_undoing(scene):
    scene.set(rules=[{"tool": "send_message", "then": "allow"}])
    async with scene.client() as client:
        await body(client, "call_batch", calls=[{"tool": "send_message", "arguments": send()}])
        await body(client, "get_group_list")
    async with console(scene.daemon, (120, 24)) as person:
        await person.press("3")
        await person.sees("List the bot's groups", "enter details", no="u undo")
        await person.press("j")
        await person.sees("u undo")
        await person.press("j u")
        await person.sees("Undo 1 call?")
