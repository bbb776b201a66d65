"""A form that stays open, with all that was typed, until what it asks for has worked."""

from collections.abc import Awaitable, Callable, Sequence
from functools import lru_cache, partial
from typing import TypeVar

from doorward.errors import DoorwardError
from doorward.words import _, translate
from doorward_tui.console.daemon_link import UNSAVED
from doorward_tui.console.toolkit.dialog import Dialog, DialogDismissed
from doorward_tui.console.toolkit.document import Place, Sections, brief, paragraphs, take, wrapped
from doorward_tui.console.toolkit.fields import FormField
from doorward_tui.console.toolkit.keys import Key
from doorward_tui.console.toolkit.lines import BLANK, Line, Span, cell, column_width, toned
from doorward_tui.console.toolkit.scrolling import padded
from doorward_tui.console.toolkit.view import Console

T = TypeVar("T")
Submit = Callable[[], Awaitable[T]]

_MEASURED_HINTS = 30  # a form made from an upstream's schema may have thousands of fields


class FormDialog(Dialog[T]):
    """`submit` does the work and gives the answer. Its `DoorwardError` is shown in the form, which stays open."""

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
        self._fields = fields
        self._intro = intro
        self._busy_text = busy
        self._ways = [("enter", verb, submit), *([other] if other else [])]
        self._at = 0  # the field with the cursor
        self._top: Place = ()
        self._error = ""
        self._is_busy = False

    def draw(self, width: int, height: int) -> list[Line]:
        intro = [*brief(paragraphs(self._intro, width), 5), BLANK] if self._intro else []
        below = self._below(width)
        label_width = column_width((field.label for field in self._fields), 22)
        room = max(1, height - len(intro) - len(below) - 1)
        fields = Sections(len(self._fields), partial(self._field_lines, label_width=label_width, width=width))
        # Scroll as little as it takes to show the field with the cursor.
        ending_there = take(fields, room, (self._at,), backwards=True)
        if ending_there:
            self._top = min(max(self._top, ending_there[-1][0]), (self._at,))
        rows = [line for _place, line in take(fields, room + 1, self._top)]
        if len(rows) > room:
            return [*intro, *rows[:room], [Span("  ▼ " + _("more fields below"), "warn")], *below]
        if below:
            rows += [BLANK, *below]
        return [*intro, *rows]

    def _field_lines(self, at: int, label_width: int, width: int) -> list[Line]:
        field = self._fields[at]
        is_active = at == self._at
        if is_active:
            label = [Span("› ", "accent bold"), *cell(field.label, label_width + 1, "bold")]
        else:
            label = [Span("  "), *cell(field.label, label_width + 1, "muted")]
        lines: list[Line] = []
        for row in field.draw(width - label_width - 4, is_active):
            lines.append(toned([*label, *row], "", partial(self._go, at)))
            label = [Span(" " * (label_width + 4))]
        return lines

    def key_map(self) -> list[Key]:
        hint = self._fields[self._at].key_hint if self._fields else ""
        return [
            *(Key(name, verb.lower(), "", partial(self._submit, submit)) for name, verb, submit in self._ways),
            Key("tab down", _("next"), "", partial(self._go, self._at + 1), when=len(self._fields) > 1),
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
        hints = [field.hint for field in self._fields[:_MEASURED_HINTS] if field.hint]
        tallest = max((len(_hint_lines(hint, width)) for hint in hints), default=0)
        if self._is_busy and self._busy_text:
            lines: list[Line] = [[Span(self._busy_text, "accent")]]
        elif self._error:
            lines = brief(wrapped(self._error, width, "bad", [Span("✕ ", "bad bold")], [Span("  ")]), 6)
        elif self._fields and self._fields[self._at].hint:
            lines = list(_hint_lines(self._fields[self._at].hint, width))
        else:
            lines = []
        return padded(lines, tallest)

    def _go(self, at: int) -> None:
        self._at = at % len(self._fields)
        self._error = ""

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
                # Enter on an earlier field just moves on to this one.
                self._error = _("{label} is needed.").format(label=field.label) if at == self._at else ""
                self._at = at
                return
        self._is_busy = True
        self._error = ""
        self.redraw()
        try:
            self.finish(await submit())
        except DialogDismissed:
            # The operator backed out of a dialog that `submit` opened, and is in this form again.
            if self not in self.console.dialogs:
                self.dismiss()
        except DoorwardError as error:
            if error.code == UNSAVED or self not in self.console.dialogs:  # in force already, or the form was left
                self.dismiss()
                raise
            self._error = translate(error.message)
        finally:
            self._is_busy = False


@lru_cache(maxsize=2 * _MEASURED_HINTS)
def _hint_lines(hint: str, width: int) -> Sequence[Line]:
    return brief(paragraphs(hint[: 4 * width], width, "muted"), 3)
