"""A bot's requests and extras, by key presses."""

import pytest

from tests.console.person import console

pytestmark = pytest.mark.anyio


async def test_requests_are_accepted_and_refused_with_keys(scene):
    scene.bot.request_join(20021, 30002, "I know 小明\x1b[2J")
    scene.bot.request_join(20023, 30002, "buy now")
    async with console(scene.daemon) as person:
        await person.press("6")
        await person.sees("online")
        await person.press("enter")
        await person.sees("20021 Sample", "to join 30002", "I know 小明", "buy now")
        await person.decide("a")
        await person.sees('Accept the request of "Sample 20021"')
        await person.decide("y")
        await person.sees("buy now", "Accepted.", no="20021 Sample")
        await person.decide("d")
        await person.sees("Reason shown")
        await person.type("no ads")
        await person.press("enter")
        await person.sees('Turn down the request of "Sample 20023"')
        await person.decide("y")
        await person.sees("No friend or join request is open.")
    answers = [(params["approve"], params["reason"]) for params in scene.bot.calls("set_group_add_request")]
    assert answers[-2:] == [(True, ""), (False, "no ads")]


async def test_extras_are_turned_on(scene, tmp_path):
    async with console(scene.daemon) as person:
        await person.press("6")
        await person.sees("online")
        await person.press("e")
        await person.sees("Extras of main", "post one")
        await person.press("right tab tab tab tab right tab")
        await person.type(str(tmp_path / "missing"))
        await person.press("enter")
        await person.sees("✕", "folder.")
        await person.fill(str(tmp_path))
        await person.sees("Saved.")
    saved = scene.api.bot_extras("main")
    assert (saved["extras"], saved["image_folder"]) == (["notices", "images"], str(tmp_path))
