"""The Textual app. It names the panels, and gives them to its one screen."""

import gc
import os
import threading
import traceback

from rich.text import Text
from textual import events
from textual.app import App
from textual.worker import WorkerFailed

from doorward.paths import Paths
from doorward.words import _
from doorward_tui.console.daemon_link import DaemonLink
from doorward_tui.console.screen import ConsoleScreen
from doorward_tui.console.terminal import TerminalDriver, handle_signals
from doorward_tui.console.toolkit.theme import PLAIN, THEMES
from doorward_tui.console.toolkit.view import Console, PanelEntry, View
from doorward_tui.text.sanitiser import block


def panel_entries() -> list[PanelEntry]:
    """In the order of their number keys. Each is imported when first shown, so the first frame waits for no other."""
    return [
        PanelEntry("pending", _("Pending"), _pending),
        PanelEntry("permissions", _("Permissions"), _permissions),
        PanelEntry("history", _("History"), _history),
        PanelEntry("logs", _("Logs"), _logs),
        PanelEntry("clients", _("Clients"), _clients),
        PanelEntry("sources", _("Sources"), _sources),
        PanelEntry("workbench", _("Workbench"), _workbench),
    ]


def _pending(console: Console) -> View:
    from doorward_tui.console.panels.pending import PendingPanel

    return PendingPanel(console)


def _permissions(console: Console) -> View:
    from doorward_tui.console.panels.permissions import PermissionsPanel

    return PermissionsPanel(console)


def _history(console: Console) -> View:
    from doorward_tui.console.panels.history import HistoryPanel

    return HistoryPanel(console)


def _logs(console: Console) -> View:
    from doorward_tui.console.panels.logs import LogsPanel

    return LogsPanel(console)


def _clients(console: Console) -> View:
    from doorward_tui.console.panels.clients import ClientsPanel

    return ClientsPanel(console)


def _sources(console: Console) -> View:
    from doorward_tui.console.panels.sources import SourcesPanel

    return SourcesPanel(console)


def _workbench(console: Console) -> View:
    from doorward_tui.console.panels.workbench import WorkbenchPanel

    return WorkbenchPanel(console)


class ConsoleApp(App[None], inherit_bindings=False):
    CSS_PATH = "console.tcss"
    ENABLE_COMMAND_PALETTE = False  # the console has its own, made from the keys
    ALLOW_SELECT = False

    def __init__(self, paths: Paths) -> None:
        is_plain = bool(os.environ.get("NO_COLOR"))
        super().__init__(driver_class=TerminalDriver, ansi_color=is_plain or None)
        for theme in THEMES:
            self.register_theme(theme)
        if is_plain:
            self.theme = PLAIN
        elif os.environ.get("DOORWARD_THEME") == "light":
            self.theme = "light"
        else:
            self.theme = "dark"
        self.animation_level = "none"
        self.daemon = DaemonLink(paths)

    def get_default_screen(self) -> ConsoleScreen:
        self.main_screen = ConsoleScreen(self.daemon, panel_entries)
        return self.main_screen

    def on_mount(self) -> None:
        if not self.is_headless and threading.current_thread() is threading.main_thread():
            handle_signals(self)
            # All that is loaded by now lasts as long as the console. A full collection over it would hold up a key.
            gc.freeze()

    def on_unmount(self) -> None:
        self.daemon.api.close()

    async def on_event(self, event: events.Event) -> None:
        """Keys are handled here, one after the other, so that what is typed ahead on a slow link lands right."""
        if isinstance(event, events.Key | events.Paste):
            await self.main_screen.take_input(event)
            return
        if isinstance(event, events.MouseDown | events.MouseScrollDown | events.MouseScrollUp):
            self.main_screen.notifier.operator_acted()
        await super().on_event(event)

    def _fatal_error(self) -> None:
        """Says where, and nothing else: Textual's report shows local variables, and a message may hold a token."""
        error = self._exception.error if isinstance(self._exception, WorkerFailed) else self._exception
        assert error is not None
        frames = "".join(traceback.format_tb(error.__traceback__))
        notice = _("{error}: the console crashed. The daemon and its pending calls are unharmed.")
        report = frames + notice.format(error=type(error).__name__)
        self.panic(Text(block(report)))


def run_console(paths: Paths) -> int:
    # Python prefers these to the terminal's real size, and they do not follow a resize.
    os.environ.pop("COLUMNS", None)
    os.environ.pop("LINES", None)
    app = ConsoleApp(paths)
    app.run()
    return app.return_code or 0
