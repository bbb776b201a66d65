"""A person at the console: presses keys, and reads the screen as text."""

import time
from contextlib import asynccontextmanager

from textual import events

from doorward_tui.console.app import ConsoleApp
from tests.support import eventually


class Person:
    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

    @property
    def lines(self):
        return [strip.text for strip in self.app.screen._compositor.render_strips()]

    @property
    def screen(self):
        return "\n".join(self.lines)

    async def sees(self, *texts, no=None):
        try:
            await eventually(lambda: all(text in self.screen for text in texts) and not (no and no in self.screen), 20)
        except TimeoutError:
            raise AssertionError(f"wanted {texts} and no {no!r} on:\n{self.screen}") from None

    async def press(self, keys):
        await self.pilot.press(*keys.split())

    async def type(self, text):
        self.app.post_message(events.Paste(text))
        await self.pilot.pause()

    async def fill(self, *texts):
        """The first fields of a form, then Enter."""
        for text in texts:
            await self.press("ctrl+u")
            await self.type(text)
            await self.press("tab")
        await self.press("enter")

    async def decide(self, key):
        """Presses a key once the card has stood still."""
        await eventually(lambda: time.monotonic() > self.app.main_screen.active.steady_at)
        await self.press(key)


@asynccontextmanager
async def console(daemon, size=(80, 24)):
    app = ConsoleApp(daemon.paths)
    async with app.run_test(size=size) as pilot:
        await eventually(lambda: app.daemon.status)
        await _announced(app)
        yield Person(app, pilot)


async def _announced(app):
    """Calls are held only once the daemon has heard that somebody is there."""
    await eventually(lambda: not any("_tell_daemon" in worker.description for worker in app.workers))
