"""The console's one screen: it routes keys and the daemon's news to the views, and runs what they start."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from inspect import isawaitable
from typing import ParamSpec, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.screen import Screen

from doorward.api.messages import Topic
from doorward.errors import DoorwardError, PassphraseRequired
from doorward.words import _
from doorward_tui.console.bars import FooterBar, HeaderBar, ProblemBar, TabBar
from doorward_tui.console.commands import ALL_OFF, general_keys
from doorward_tui.console.daemon_link import UNSAVED, DaemonLink, in_thread
from doorward_tui.console.notifier import OperatorNotifier
from doorward_tui.console.panel_area import PanelArea
from doorward_tui.console.toolkit.dialog import DialogDismissed
from doorward_tui.console.toolkit.keys import Key
from doorward_tui.console.toolkit.view import NoticeKind, PanelEntry, View

P = ParamSpec("P")
T = TypeVar("T")

_BURST_SECONDS = 0.004  # no hand types two keys this close together
_STRAY_SECONDS = 0.6  # longer than the gap between the letters of a word, or the repeats of a key held down


class ConsoleScreen(Screen[None], inherit_bindings=False):
    """Implements the `Console` protocol, where its public methods are described."""

    AUTO_FOCUS = ""

    def __init__(self, daemon: DaemonLink, panel_entries: Callable[[], list[PanelEntry]]) -> None:
        super().__init__()
        self.daemon = daemon
        self.api = daemon.api
        self.dialogs: list[View] = []
        self._panel_entries = panel_entries
        self.notifier = OperatorNotifier(self)
        self._panels = PanelArea(self)
        self._top_bars = [HeaderBar(self), TabBar(self), ProblemBar(self)]
        self._footer = FooterBar(self)
        self._mounting: dict[View, Awaitable[object]] = {}
        self._last_key_at = 0.0
        self._last_burst_at = 0.0  # when a key last came hard on the heels of another
        self._last_stray_at = 0.0  # when a letter was last typed that is no key of the view

    def compose(self) -> ComposeResult:
        yield from [*self._top_bars, self._panels, self._footer]

    def on_mount(self) -> None:
        self.run_worker(self.daemon.stay_attached(self._daemon_changed))

    # What is on screen

    @property
    def active(self) -> View:
        return self.dialogs[-1] if self.dialogs else self._panels.current

    @property
    def current_panel(self) -> str:
        return self._panels.current_name

    @property
    def panel_height(self) -> int:
        return self._panels.size.height

    def panel_entries(self) -> list[PanelEntry]:
        return self._panel_entries()

    def show_panel(self, name: str) -> None:
        self._panels.show(name)

    def say(self, text: str, kind: NoticeKind = "done") -> None:
        self._footer.say(text, kind)

    def clear_notice(self) -> None:
        self._footer.clear_notice()

    def redraw(self) -> None:
        for view in self._views():
            view.redraw()

    def redraw_footer(self) -> None:
        self._footer.redraw()

    def _daemon_changed(self, topic: Topic) -> None:
        self.notifier.daemon_changed(topic)
        for view in self._views():
            view.daemon_changed(topic)

    def _views(self) -> list[View]:
        return [*self._panels.loaded.values(), *self.dialogs, *self._top_bars, self._footer]

    # From a key to its action

    def key_map(self) -> list[Key]:
        keys = [*self.active.key_map(), *general_keys(self, self._panels)]
        if not self.active.TAKES_TEXT:  # a phone has no Esc, so Backspace goes back too
            keys = [key._replace(names=f"{key.names} backspace") if "escape" in key.names else key for key in keys]
        return [key for key in keys if key.when]

    async def take_input(self, event: events.Key | events.Paste) -> None:
        self.notifier.operator_acted()
        self.clear_notice()
        if isinstance(event, events.Paste):
            self.perform(partial(self.active.pasted, event.text))
            return
        if event.time - self._last_key_at < _BURST_SECONDS:
            self._last_burst_at = event.time
        self._last_key_at = event.time
        name = event.key
        if event.is_printable and event.character and event.character != " ":
            name = event.character  # "!" rather than Textual's "exclamation_mark"
        self.press(name, at=event.time)
        await asyncio.sleep(0)  # a dialog that this key opens gets the next one

    def press(self, name: str, view: View | None = None, *, at: float | None = None) -> None:
        keys = view.key_map() if view else self.key_map()
        view = view or self.active
        key = next((key for key in keys if key.when and name in key.names.split()), None)
        at = at or time.monotonic()
        is_stray_letter = key is None and len(name) == 1
        is_typing_on = at - self._last_stray_at < _STRAY_SECONDS
        if not view.TAKES_TEXT and (is_stray_letter or is_typing_on):
            self._note_stray(view, at)
        if key is None:
            self.perform(partial(view.typed, name))
        elif key.decides:
            self.perform(partial(self._run_if_deliberate, key, view, at))
        else:
            self.perform(key.run)

    async def _run_if_deliberate(self, key: Key, view: View, at: float) -> None:
        await asyncio.sleep(_BURST_SECONDS)  # if it was the first key of a paste, the second has come by then
        if self._last_burst_at >= at:
            self.say(_("Ignored: those keys came all at once, like pasted text."), "warn")
        elif at < view.steady_at and key.names != ALL_OFF:
            self._note_stray(view, at)
            self.say(_("Ignored: that came too soon after a change. Pause, then press again."), "warn")
        elif view is self.active or key.names == ALL_OFF:
            result = key.run()
            if isawaitable(result):
                await result

    def _note_stray(self, view: View, at: float) -> None:
        """Someone who types on, say a reason after an ignored `d`, must not approve with the next `a`."""
        self._last_stray_at = at
        view.steady_at = max(view.steady_at, at + _STRAY_SECONDS)

    def perform(self, action: Callable[[], object]) -> None:
        result = action()
        if isawaitable(result):
            self.run_worker(self._await_action(result))
        self.active.redraw()

    async def _await_action(self, action: Awaitable[object]) -> None:
        try:
            await action
        except DialogDismissed:
            pass
        except DoorwardError as error:
            if error.code == UNSAVED:  # the problem bar shows the cause for as long as it lasts
                self.say(_("That is in force, but not saved."), "error")
            else:
                self.say(error.message, "error")
        self.active.redraw()

    async def call(self, operation: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        request = partial(operation, *args, **kwargs)
        try:
            return await in_thread(request)
        except PassphraseRequired:
            from doorward_tui.console.dialogs.passphrase import unlock  # on first use, to keep the first frame quick

            await unlock(self)
            return await in_thread(request)

    # Dialogs

    def open_dialog(self, dialog: View) -> None:
        self.dialogs.append(dialog)
        self._show_top_dialog()
        if not dialog.IS_INLINE:
            self._mounting[dialog] = self._panels.mount(dialog)

    def close_dialog(self, dialog: View) -> None:
        if dialog not in self.dialogs:
            return
        self.dialogs.remove(dialog)
        dialog.display = False
        self._show_top_dialog()

    def discard_dialog(self, dialog: View) -> None:
        self.close_dialog(dialog)
        if dialog in self._mounting:
            self.run_worker(self._unmount(dialog))

    async def _unmount(self, dialog: View) -> None:
        await self._mounting.pop(dialog)  # keys typed ahead can end a dialog before Textual has mounted it
        await dialog.remove()

    def _show_top_dialog(self) -> None:
        covering = [dialog for dialog in self.dialogs if not dialog.IS_INLINE]
        for dialog in covering:
            dialog.display = dialog is covering[-1]
        if not self.dialogs:
            self._panels.current.activated()
        self.redraw()
