"""Dialogs in general, a page to read, and a question that opens on Cancel."""

import asyncio
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Generic, TypeVar

from textual.content import Content

from doorward.words import _
from doorward_tui.console.toolkit.document import Document, paragraphs
from doorward_tui.console.toolkit.keys import Key, movement
from doorward_tui.console.toolkit.lines import BLANK, Line, Span
from doorward_tui.console.toolkit.scrolling import Pager
from doorward_tui.console.toolkit.view import Console, View
from doorward_tui.text.sanitiser import one_line

T = TypeVar("T")
Body = Callable[[int], Document]  # the lines at a given width


class DialogDismissed(Exception):
    """The operator backed out of a dialog, which ends whatever had opened it."""


class Dialog(View, Generic[T]):
    FITS_CONTENT = True

    def __init__(self, console: Console, title: str) -> None:
        super().__init__(console)
        self.border_title = Content(one_line(title[:200]))
        self._answer: asyncio.Future[T] = asyncio.get_running_loop().create_future()

    async def ask(self) -> T:
        """Opens the dialog and waits for its answer. Raises `DialogDismissed` if the operator backs out."""
        self.console.open_dialog(self)
        try:
            return await self._answer
        finally:
            self.console.discard_dialog(self)

    def finish(self, answer: T) -> None:
        self.console.close_dialog(self)
        if not self._answer.done():
            self._answer.set_result(answer)

    def dismiss(self) -> None:
        self.console.close_dialog(self)
        if not self._answer.done():
            self._answer.set_exception(DialogDismissed())

    def leave_key(self, hint: str | None = None) -> Key:
        names = "escape ctrl+c" if self.TAKES_TEXT else "escape q ctrl+c"
        return Key(names, _("cancel") if hint is None else hint, "", self.dismiss)


class PageDialog(Dialog[None]):
    def __init__(self, console: Console, title: str, body: Body, more_keys: Sequence[Key] = ()) -> None:
        super().__init__(console, title)
        self.body = lru_cache(maxsize=1)(body)
        self.pager = Pager()
        self._more_keys = more_keys

    def draw(self, width: int, height: int) -> list[Line]:
        return self.pager.window(self.body(width), width, height)

    def key_map(self) -> list[Key]:
        return [
            *self._more_keys,
            *self.reading_keys(),
            Key("escape enter q ctrl+c", _("close"), "", partial(self.finish, None)),
        ]

    def reading_keys(self) -> list[Key]:
        turning = [Key(name, "", "", partial(self.pager.turn, pages)) for name, pages in (("space", 1), ("b", -1))]
        return [*turning, *movement(self.pager.move, self.page)]


class WidePageDialog(PageDialog):
    DEFAULT_CLASSES = "roomy"


class ConfirmDialog(PageDialog):
    def __init__(self, console: Console, title: str, body: Body | str, verb: str, *, risky: bool = False) -> None:
        super().__init__(console, title, partial(paragraphs, body) if isinstance(body, str) else body)
        self.set_class(risky, "risky")
        self._verb = verb
        self._tone = "bad" if risky else "accent"
        self._is_on_verb = False

    def draw(self, width: int, height: int) -> list[Line]:
        buttons = [self._button(_("Cancel"), "accent", not self._is_on_verb, "escape"), Span("  ")]
        buttons.append(self._button(self._verb, self._tone, self._is_on_verb, "y"))
        return [*super().draw(width, height - 2), BLANK, buttons]

    def key_map(self) -> list[Key]:
        agree = partial(self.finish, None)
        return [
            Key("y", self._verb.lower(), "", agree, decides=True),
            Key("escape n q ctrl+c", _("cancel"), "", self.dismiss),
            Key("tab left right h l shift+tab", _("choose"), "", self._switch),
            Key("enter", "", "", agree if self._is_on_verb else self.dismiss, decides=self._is_on_verb),
            *self.reading_keys(),
        ]

    def _button(self, label: str, tone: str, is_chosen: bool, key: str) -> Span:
        press = partial(self.console.press, key)
        if is_chosen:
            return Span(f"› {label} ‹", f"{tone} badge", press)
        return Span(f"  {label}  ", "bar", press)

    def _switch(self) -> None:
        self._is_on_verb = not self._is_on_verb
