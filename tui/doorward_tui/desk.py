"""The console's one screen: it routes keys and news to the views, and runs what they start."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from inspect import isawaitable
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.screen import Screen

from doorward.api.messages import Topic
from doorward.errors import DoorwardError, PassphraseRequired
from doorward_tui.attention import Attention
from doorward_tui.commands import ALL_OFF, general_keys
from doorward_tui.link import Link, in_thread
from doorward_tui.widgets.bars import Banner, Footer, Header, Tabs
from doorward_tui.widgets.deck import Deck
from doorward_tui.widgets.keys import Key
from doorward_tui.widgets.view import View

if TYPE_CHECKING:
    from doorward_tui.dialogs.dialog import Dialog

P = ParamSpec("P")
T = TypeVar("T")

UNSAVED = "unsaved"  # the code of a tightening that is in force, though config.toml could not be written

_BURST_SECONDS = 0.004  # no hand types two keys this close together
_STRAY_SECONDS = 0.6  # longer than the gap between the letters of a word, or the repeats of a key held down


class Dismissed(Exception):
    """The operator backed out of a dialog, which ends whatever had opened it."""


class Desk(Screen[None], inherit_bindings=False):
    AUTO_FOCUS = ""

    def __init__(self, link: Link) -> None:
        super().__init__()
        self.link = link
        self.attention = Attention(self)
        self.dialogs: list[Dialog[Any]] = []
        self.deck = Deck(self)
        self.footer = Footer(self)
        self._bars = [Header(self), Tabs(self), Banner(self), self.footer]
        self._key_at = self._burst_at = self._stray_at = 0.0

    def compose(self) -> ComposeResult:
        yield from [*self._bars[:-1], self.deck, self.footer]

    def on_mount(self) -> None:
        self.run_worker(self.link.keep(self._heard))

    @property
    def active(self) -> View:
        return self.dialogs[-1] if self.dialogs else self.deck.current

    def key_map(self) -> list[Key]:
        """The keys that work now. Of two with one name, the first wins."""
        return [key for key in [*self.active.key_map(), *general_keys(self)] if key.when]

    def say(self, text: str, kind: str = "done") -> None:
        self.footer.say(text, kind)

    def redraw(self) -> None:
        for view in self._views():
            view.redraw()

    async def take(self, event: events.Key | events.Paste) -> None:
        self.attention.touch()
        self.footer.clear_notice()
        if isinstance(event, events.Paste):
            self.perform(partial(self.active.pasted, event.text))
            return
        if event.time - self._key_at < _BURST_SECONDS:
            self._burst_at = event.time
        self._key_at = event.time
        is_character = event.is_printable and event.character != " "
        self.press(event.character if is_character and event.character else event.key, at=event.time)
        await asyncio.sleep(0)  # a dialog that this key opens gets the next one

    def press(self, name: str, view: View | None = None, *, at: float | None = None) -> None:
        keys = view.key_map() if view else self.key_map()
        view = view or self.active
        key = next((key for key in keys if key.when and name in key.names.split()), None)
        at = at or time.monotonic()
        if not view.TAKES_TEXT and (at - self._stray_at < _STRAY_SECONDS or (key is None and len(name) == 1)):
            self._note_stray(view, at)
        if key is None:
            self.perform(partial(view.typed, name))
        elif key.decides:
            self.perform(partial(self._decide, key, view, at))
        else:
            self.perform(key.run)

    def perform(self, action: Callable[[], object]) -> None:
        """Runs what a key or click asks for, and shows what goes wrong."""
        if isawaitable(rest := action()):
            self.run_worker(self._finish(rest))
        self.active.redraw()

    async def call(self, operation: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """One request to the daemon. The passphrase is asked for when it is first needed."""
        request = partial(operation, *args, **kwargs)
        try:
            return await in_thread(request)
        except PassphraseRequired:
            from doorward_tui.dialogs.passphrase import unlock

            await unlock(self)
            return await in_thread(request)

    async def ask(self, dialog: "Dialog[T]") -> T:
        self.dialogs.append(dialog)
        self._show_top_dialog()
        mounted = None if dialog.IS_INLINE else self.deck.mount(dialog)
        try:
            return await dialog.answer
        finally:
            self.close(dialog)
            if mounted:
                self.run_worker(self._remove(dialog, mounted))

    def close(self, dialog: "Dialog[Any]") -> None:
        if dialog in self.dialogs:
            self.dialogs.remove(dialog)
            dialog.display = False
            self._show_top_dialog()

    async def _remove(self, dialog: View, mounted: Awaitable[object]) -> None:
        await mounted
        await dialog.remove()

    def _show_top_dialog(self) -> None:
        covering = [dialog for dialog in self.dialogs if not dialog.IS_INLINE]
        for dialog in covering:
            dialog.display = dialog is covering[-1]
        if not self.dialogs:
            self.deck.current.entered()
        self.redraw()

    async def _decide(self, key: Key, view: View, at: float) -> None:
        await asyncio.sleep(_BURST_SECONDS)  # if it was the first key of a paste, the second has come by then
        if self._burst_at >= at:
            self.say("Ignored: those keys came all at once, like pasted text.", "warn")
        elif at < view.steady_at and key.names != ALL_OFF:
            self._note_stray(view, at)
            self.say("Ignored: that came too soon after a change. Pause, then press again.", "warn")
        elif view is self.active and isawaitable(rest := key.run()):
            await rest

    def _note_stray(self, view: View, at: float) -> None:
        """Someone who types on, say a reason after an ignored `d`, must not approve with the next `a`."""
        self._stray_at = at
        view.steady_at = max(view.steady_at, at + _STRAY_SECONDS)

    async def _finish(self, rest: Awaitable[object]) -> None:
        try:
            await rest
        except Dismissed:
            pass
        except DoorwardError as error:
            # The banner has the cause of an unsaved change for as long as it lasts.
            self.say("That is in force, but not saved." if error.code == UNSAVED else error.message, "error")
        self.active.redraw()

    def _heard(self, topic: Topic) -> None:
        self.attention.heard(topic)
        for view in self._views():
            view.heard(topic)

    def _views(self) -> list[View]:
        return [*self.deck.panels.values(), *self.dialogs, *self._bars]
