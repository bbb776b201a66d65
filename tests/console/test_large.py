"""However large the text, a key lays out about a screen of it, and all of it can still be reached."""

import pytest

from doorward_tui.console.toolkit import lines
from tests.console import large
from tests.console.person import console
from tests.support import eventually
from tests.support.scene import body, send

pytestmark = pytest.mark.anyio

MOST_CHARACTERS = 60_000  # for one key; the smallest case here has 65,000, and most have a million
MOST_LINES = 3_000


class Meter:
    """Counts what goes through the two functions that every wrapped line passes."""

    def __init__(self, monkeypatch):
        self.characters = self.lines = 0
        clean, wrap = lines._clean, lines.wrap

        def counted_clean(spans):
            spans = list(spans)
            self.characters += sum(len(span.text) for span in spans)
            return clean(spans)

        def counted_wrap(*arguments):
            rows = wrap(*arguments)
            self.lines += len(rows)
            return rows

        monkeypatch.setattr(lines, "_clean", counted_clean)
        for module in ("cards", "toolkit.document", "panels.logs"):
            monkeypatch.setattr(f"doorward_tui.console.{module}.wrap", counted_wrap)

    def check(self, what):
        assert self.characters < MOST_CHARACTERS, what
        assert self.lines < MOST_LINES, what
        self.characters = self.lines = 0


@pytest.fixture
def meter(monkeypatch):
    return Meter(monkeypatch)


async def read(person, meter, what, keys):
    """Without the pilot's pauses, so that nothing but these keys is counted."""
    meter.check(what)
    for key in keys.split():
        person.app.main_screen.press(key)
        meter.check(f"{what}, {key}")


async def test_a_large_card_is_laid_out_only_where_it_is_read(scene, meter):
    async with console(scene.daemon) as person:
        await person.sees("Nothing is waiting")
        for name, cards in large.queues().items():
            large.show_cards(person.app, [])
            large.show_cards(person.app, cards)
            assert meter.lines > 0
            if cards[0]["rows"]:
                await read(person, meter, name, "u")
            await read(person, meter, name, "space b enter G" if len(cards) > 1 else "space b G")
            await person.sees(large.END, "End", "over 100 lines above")
            meter.characters = meter.lines = 0
            await read(person, meter, name, "b k g")
            await person.sees("over 100 more lines below", no="above")
            meter.characters = meter.lines = 0
        await person.press("!")
        await person.sees("Everything is off")


async def test_the_cursor_reaches_every_row_of_a_large_batch(scene, meter):
    async with console(scene.daemon) as person:
        await person.sees("Nothing is waiting")
        large.show_cards(person.app, large.queues()["a batch of 50 large rows"])
        await read(person, meter, "batch", "enter j space")
        await person.sees("› [ ]  2", "1 unticked", "10,012 characters in 10,001 lines")
        await read(person, meter, "batch", "G")
        await person.sees("› [x] 50")


async def test_a_large_history_row(scene, meter):
    async with console(scene.daemon) as person:
        row = scene.api.history({"limit": 1})[0]
        await person.press("3")
        await person.sees("OUTCOME")
        for name, arguments in large.history_arguments().items():
            detail = large.history_detail(row, arguments)
            person.app.daemon.api.history_detail = lambda id, detail=detail: detail
            await person.press("enter")
            await person.sees("more lines below")
            await read(person, meter, name, "space G")
            await person.sees(large.END)
            await person.press("escape")


async def test_a_log_of_control_characters_scrolls_and_follows_again(scene, meter):
    async with console(scene.daemon) as person:
        await person.press("4")
        panel = person.app.main_screen.active
        await eventually(lambda: panel._latest)
        panel.workers.cancel_node(panel)
        panel._take(large.log_tail())
        await read(person, meter, "log", "k pageup g")
        await person.sees(large.END, "paused")
        await read(person, meter, "log", "j")
        await person.sees("paused", no=large.END)
        await read(person, meter, "log", "G k j")
        await person.sees("following")


async def test_large_cards_come_from_the_daemon_in_several_messages(scene):
    async with scene.client() as client:
        for number in range(3):
            await body(
                client,
                "call_batch",
                calls=[
                    {"tool": "send_message", "arguments": send(message=f"{number}{'x' * 4000}")} for _row in range(40)
                ],
            )
    news = (state for topic, state in scene.api.watch() if topic == "pending")
    assert [len(next(news)["cards"]) for _message in range(2)] == [2, 1]
    async with console(scene.daemon) as person:
        await person.sees("1 of 3", "3 pending")
