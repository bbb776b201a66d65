"""A form that stays open, with all that was typed, until what it asks for has worked."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar

from doorward.errors import DoorwardError
from doorward_tui.console.daemon_link import UNSAVED
from doorward_tui.console.toolkit.dialog import Dialog, DialogDismissed
from doorward_tui.console.toolkit.fields import FormField
from doorward_tui.console.toolkit.keys import Key
from doorward_tui.console.toolkit.lines import BLANK, Line, Span, brief, cell, column_width, paragraphs, toned, wrap
from doorward_tui.console.toolkit.scrolling import padded
from doorward_tui.console.toolkit.view import Console

T = TypeVar("T")
Submit = Callable[[], Awaitable[T]]

_LONGEST_TEXT = 600  # of an introduction, hint or error, which may come from an upstream


class FormDialog(Dialog[T]):
    TAKES_TEXT = True

    def __init__(
        self,
        console: Console,
        title: str,
        fields: Sequence[FormField],
        verb: str,
        submit: Submit[T],
        *,
        intro: str = "",
        busy: str = "",
        other: tuple[str, str, Submit[T]] | None = None,  # key, verb and action of a second way to submit
    ) -> None:
        super().__init__(console, title)
        self._fields, self._intro, self._busy = fields, intro, busy
        self._ways = [("enter", verb, submit), *([other] if other else [])]
        self._at = self._top = 0
        self._error = ""
        self._is_busy = False

    def draw(self, width: int, height: int) -> list[Line]:
        intro = [*brief(paragraphs(self._intro[:_LONGEST_TEXT], width), 5), BLANK] if self._intro else []
        below = self._below(width)
        label_width = column_width((field.label for field in self._fields), 22)
        rows: list[Line] = []
        first = last = 0
        for at, field in enumerate(self._fields):
            is_active = at == self._at
            label = [Span("› " if is_active else "  ", "accent bold")]
            label += cell(field.label, label_width + 1, "bold" if is_active else "muted")
            first = len(rows) if is_active else first
            for row in field.draw(width - label_width - 4, is_active):
                rows.append(toned([*label, *row], "", partial(self._go, at)))
                label = [Span(" " * (label_width + 4))]
            last = len(rows) if is_active else last
        room = max(1, height - len(intro) - len(below) - 1)
        self._top = min(max(self._top, last - room), first)
        gap = [Span("  ▼ more fields below", "warn")] if self._top + room < len(rows) else BLANK
        return [*intro, *rows[self._top : self._top + room], *([gap, *below] if below or gap else [])]

    def key_map(self) -> list[Key]:
        hint = self._fields[self._at].KEY_HINT if self._fields else ""
        return [
            *(Key(name, verb.lower(), "", partial(self._submit, submit)) for name, verb, submit in self._ways),
            Key("tab down", "next", "", partial(self._go, self._at + 1), when=len(self._fields) > 1),
            Key("shift+tab up", "", "", partial(self._go, self._at - 1), when=len(self._fields) > 1),
            Key("right", hint, "", partial(self.typed, "right")),
            self.leave_key()._replace(run=self._leave),
        ]

    def typed(self, name: str) -> None:
        if self._fields:
            self._fields[self._at].typed(name)

    def pasted(self, text: str) -> None:
        if self._fields:
            self._fields[self._at].pasted(text)

    def _below(self, width: int) -> list[Line]:
        """As tall for every field, so that the form does not jump."""
        hints = [brief(paragraphs(field.hint[:_LONGEST_TEXT], width, "muted"), 3) for field in self._fields]
        tallest = max((len(hint) for hint, field in zip(hints, self._fields, strict=True) if field.hint), default=0)
        if self._is_busy and self._busy:
            return padded([[Span(self._busy, "accent")]], tallest)
        if self._error:
            error = wrap([Span(self._error[:_LONGEST_TEXT], "bad")], width, [Span("✕ ", "bad bold")], [Span("  ")])
            return padded(brief(error, 6), tallest)
        return padded(hints[self._at], tallest) if tallest else []

    def _go(self, at: int) -> None:
        self._at, self._error = at % len(self._fields), ""

    def _leave(self) -> None:
        """What has been asked for cannot be called back, so its answer, such as a new token, is still delivered."""
        if self._is_busy:
            self.console.close_dialog(self)
        else:
            self.dismiss()

    async def _submit(self, submit: Submit[T]) -> None:
        if self._is_busy:
            return
        for at, field in enumerate(self._fields):
            if field.is_missing:
                self._at, self._error = at, f"{field.label} is needed." if at == self._at else ""
                return
        self._is_busy, self._error = True, ""
        self.redraw()
        try:
            self.finish(await submit())
        except DialogDismissed:
            if self not in self.console.dialogs:
                self.dismiss()
        except DoorwardError as error:
            if error.code == UNSAVED or self not in self.console.dialogs:  # in force already, or the form was left
                self.dismiss()
                raise
            self._error = error.message
        finally:
            self._is_busy = False
