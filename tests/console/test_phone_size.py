"""At 45x20, with only the keys of a phone's keyboard."""

import asyncio

import pytest

from tests.console.person import console
from tests.support import eventually
from tests.support.scene import body, send

pytestmark = pytest.mark.anyio

PHONE = (45, 20)

# The keys that lead to each screen from the one before, and what it must show.
SCREENS = [
    ("1", "Nothing is waiting.", "Activity", "s report"),
    ("s", "Report since", "q close"),
    ("q 2", "[x] Let clients connect", "[x] Allow writes", "space toggle"),
    ("t", "for a time", "15m", "Turn on"),
    ("enter q n", "New rule", "● ask", "Save", "Cancel"),
    ("enter " * 8 + "q c", "What would happen", "Arguments", "Explain"),
    ("enter " * 3 + "q p", "Draft file", "Replay"),
    ("enter enter q j j j enter", "Tools of all clients", "delete_friend", "dangerous", "q close"),
    ("q 3", "✓ List the bot's groups", "✓ ok ai", "following"),
    ("enter", "List the bot's groups", "Timeline", "enter close"),
    ("backspace f", "Filter the history", "more fields below", "Apply"),
    ("enter " * 12 + "q e", "JSON Lines", "Export"),
    ("enter enter q B", "Back up", "File"),
    ("enter q 4", "daemon", "following", "h l source"),
    ("5", "ai", "● active", "LAST USED", "Token"),
    ("y", "Connect ai", "Claude Code", "y copy", "q close"),
    ("q r", "Overlap", "Rotate"),
    ("enter q x", "Revoke ai?", "y revoke", "n cancel"),
    ("n n", "Add a client", "Name", "Cancel"),
    ("enter " * 8 + "q 6", "main", "● online", "TOOLS"),
    ("enter", "Requests to main", "q close"),
    ("q e", "Extras of main", "Image folder", "Save"),
    ("enter " * 6 + "q n", "Add a bot", "ws://127.0.0.1:3001", "Test and add"),
    ("enter " * 6 + "q u", "Command or URL", "Add"),
    ("enter " * 4 + "q i", "Path", "Import"),
    ("enter enter q 7", "get_login_info", "read", "enter fill in"),
    ("enter", "Run", "Save", "Cancel"),
    ("q ?", "Help", "Everywhere"),
    ("q :", "Type to find a command", "⌫ cancel"),
    ("backspace O", "Deciding from a phone", "n new"),
    ("n", "Account or ntfy", "Test and add"),
    ("enter " * 5 + "q q P", "New passphrase", "Once more", "Save"),
]


def keys_that_a_phone_lacks(screen):
    keys = screen.key_map()
    if screen.active.TAKES_TEXT:
        return []  # a form has its buttons, by which the walk leaves it
    return [key.names for key in keys if (key.hint or key.help) and key.names not in ("", "tab") and not key.phone_name]


async def test_every_screen_fits_and_keeps_what_matters(scene):
    async with console(scene.daemon, PHONE) as person, scene.client() as client:
        await body(client, "get_group_list")
        screen = person.app.main_screen
        for keys, *essentials in SCREENS:
            for key in keys.split():
                screen.press(key)
                await asyncio.sleep(0)
            await person.sees(*essentials, "●", "0 pending")
            assert keys_that_a_phone_lacks(screen) == [], keys
            assert screen.region.contains_region(screen.active.region), keys
            assert len(screen.active._lines) <= screen.active.size.height, keys


async def test_a_batch_of_twelve_has_a_line_for_each_row_which_opens(scene):
    messages = [send(message=f"{'words ' * 10}end of {number}.") for number in range(12)]
    calls = [{"tool": "send_message", "arguments": each} for each in messages]
    async with console(scene.daemon, PHONE) as person, scene.client() as client:
        call = asyncio.ensure_future(body(client, "call_batch", {"calls": calls}))
        await person.sees("WRITE  ai → main", "[x]  9", "Rows are shortened", no="end of")
        await person.press("enter G")
        await person.sees("› [x] 12", "end of 11.", "[x]  6", no="end of 10.")
        await person.press("u")
        await person.sees("end of 0.", no="Rows are shortened")
        await person.decide("d")
        await person.sees("Reason:")
        await person.press("backspace")
        await person.sees("a approve")
        await person.decide("d")
        await person.sees("Reason:")
        await person.press("enter")
        assert (await call)["error"] == "denied"


async def test_the_header_keeps_the_health_and_counts_down_only_what_is_in_effect(scene):
    scene.api.set_switch("allow_dangerous", False)
    scene.api.set_switch("allow_dangerous", True, 3000)
    async with console(scene.daemon, PHONE) as person:
        await person.sees("DANGEROUS ON  50m  ● main", no="127.0.0.1")
        scene.api.set_switch("read_only", True)
        await person.sees("READ-ONLY", "● main", no="50m")
    scene.api.set_switch("allow_dangerous", False)


async def test_the_second_step_keeps_the_warnings(scene):
    async with console(scene.daemon, PHONE) as person, scene.client() as client:
        call = asyncio.ensure_future(body(client, "leave_group", {"group_id": 30001}))
        await person.sees("DANGEROUS  ai → main")
        (card,) = person.app.daemon.cards
        await person.decide("a")
        await person.sees("Approve this dangerous call?", "▲ If the bot owns this group", "› Cancel ‹")
        scene.api.deny(card["id"])
        await call


async def test_a_form_is_filled_in_and_saved_with_enter_alone(scene):
    async with console(scene.daemon, PHONE) as person:
        await person.press("2 n h enter")
        await person.type("send_message")
        await person.press("enter " * 7)
        await person.sees("› Save ‹")
        assert not scene.api.permissions()["rules"]
        await person.press("enter")
        await eventually(lambda: scene.api.permissions()["rules"])
        await person.press("3")
        await person.sees("Set by the operator: rule")
        await person.press("enter")
        await person.sees("tool = send_message", "deny)", "Changes", no="{")
