"""Dialogs in general, a page to read, and a question that opens on Cancel."""

import asyncio
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Generic, TypeVar

from textual.content import Content

from doorward_tui.desk import Desk, Dismissed
from doorward_tui.text.sanitiser import one_line
from doorward_tui.widgets.keys import Key, movement
from doorward_tui.widgets.lines import BLANK, Line, Span, paragraphs
from doorward_tui.widgets.scrolling import Reader
from doorward_tui.widgets.view import View

T = TypeVar("T")
Body = Callable[[int], Sequence[Line]]  # the lines at a given width


class Dialog(View, Generic[T]):
    FITS_CONTENT = True
    IS_INLINE = False  # drawn by the footer, leaving the panel readable

    def __init__(self, desk: Desk, title: str) -> None:
        super().__init__(desk)
        self.border_title = Content(one_line(title[:200]))
        self.answer: asyncio.Future[T] = asyncio.get_running_loop().create_future()

    def finish(self, answer: T) -> None:
        self.desk.close(self)
        if not self.answer.done():
            self.answer.set_result(answer)

    def dismiss(self) -> None:
        self.desk.close(self)
        if not self.answer.done():
            self.answer.set_exception(Dismissed())

    def leave_key(self, hint: str = "cancel") -> Key:
        return Key("escape ctrl+c" if self.TAKES_TEXT else "escape q ctrl+c", hint, "", self.dismiss)


class Page(Dialog[None]):
    def __init__(self, desk: Desk, title: str, body: Body, more_keys: Sequence[Key] = ()) -> None:
        super().__init__(desk, title)
        self.body = lru_cache(maxsize=1)(body)
        self.reader = Reader()
        self._more_keys = more_keys

    def draw(self, width: int, height: int) -> list[Line]:
        return self.reader.window(self.body(width), width, height)

    def key_map(self) -> list[Key]:
        return [
            *self._more_keys,
            *self.reading_keys(),
            Key("escape enter q ctrl+c", "close", "", partial(self.finish, None)),
        ]

    def reading_keys(self) -> list[Key]:
        turning = [Key(name, "", "", partial(self.reader.turn, pages)) for name, pages in (("space", 1), ("b", -1))]
        return [*turning, *movement(self.reader.move, self.page)]


class WidePage(Page):
    DEFAULT_CLASSES = "roomy"


class Confirm(Page):
    def __init__(self, desk: Desk, title: str, body: Body | str, verb: str, *, risky: bool = False) -> None:
        super().__init__(desk, title, partial(paragraphs, body) if isinstance(body, str) else body)
        self.set_class(risky, "risky")
        self._verb = verb
        self._tone = "bad" if risky else "accent"
        self._is_on_verb = False

    def draw(self, width: int, height: int) -> list[Line]:
        buttons = [self._button("Cancel", "accent", not self._is_on_verb, "escape"), Span("  ")]
        buttons.append(self._button(self._verb, self._tone, self._is_on_verb, "y"))
        return [*super().draw(width, height - 2), BLANK, buttons]

    def key_map(self) -> list[Key]:
        agree = partial(self.finish, None)
        return [
            Key("y", self._verb.lower(), "", agree, decides=True),
            Key("escape n q ctrl+c", "cancel", "", self.dismiss),
            Key("tab left right h l shift+tab", "choose", "", self._switch),
            Key("enter", "", "", agree if self._is_on_verb else self.dismiss, decides=self._is_on_verb),
            *self.reading_keys(),
        ]

    def _button(self, label: str, tone: str, is_chosen: bool, key: str) -> Span:
        text, look = (f"› {label} ‹", f"{tone} badge") if is_chosen else (f"  {label}  ", "bar")
        return Span(text, look, partial(self.desk.press, key))

    def _switch(self) -> None:
        self._is_on_verb = not self._is_on_verb
