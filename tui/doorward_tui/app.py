"""The console: a Textual app with one screen."""

import os
import threading
import traceback

from rich.text import Text
from textual import events
from textual.app import App
from textual.worker import WorkerFailed

from doorward.paths import Paths
from doorward_tui.desk import Desk
from doorward_tui.link import Link
from doorward_tui.terminal import Driver, handle_signals
from doorward_tui.text.sanitiser import block
from doorward_tui.theme import PLAIN, THEMES


class Console(App[None], inherit_bindings=False):
    CSS_PATH = "console.tcss"
    ENABLE_COMMAND_PALETTE = False  # the desk has its own, made from the keys
    ALLOW_SELECT = False

    def __init__(self, paths: Paths) -> None:
        is_plain = bool(os.environ.get("NO_COLOR"))
        super().__init__(driver_class=Driver, ansi_color=is_plain or None)
        for theme in THEMES:
            self.register_theme(theme)
        self.theme = PLAIN if is_plain else "light" if os.environ.get("DOORWARD_THEME") == "light" else "dark"
        self.animation_level = "none"
        self.link = Link(paths)

    def get_default_screen(self) -> Desk:
        self.desk = Desk(self.link)
        return self.desk

    def on_mount(self) -> None:
        if not self.is_headless and threading.current_thread() is threading.main_thread():
            handle_signals(self)

    def on_unmount(self) -> None:
        self.link.api.close()

    async def on_event(self, event: events.Event) -> None:
        """Keys are handled here, one after the other, so that what is typed ahead on a slow link lands right."""
        if isinstance(event, events.Key | events.Paste):
            await self.desk.take(event)
            return
        if isinstance(event, events.MouseDown | events.MouseScrollDown | events.MouseScrollUp):
            self.desk.attention.touch()
        await super().on_event(event)

    def _fatal_error(self) -> None:
        """Says where, and nothing else: Textual's report shows local variables, and a message may hold a token."""
        error = self._exception.error if isinstance(self._exception, WorkerFailed) else self._exception
        assert error is not None
        frames = "".join(traceback.format_tb(error.__traceback__))
        report = f"{frames}{type(error).__name__}: the console crashed. The daemon and its pending calls are unharmed."
        self.panic(Text(block(report)))


def run_console(paths: Paths) -> int:
    console = Console(paths)
    console.run()
    return console.return_code or 0
