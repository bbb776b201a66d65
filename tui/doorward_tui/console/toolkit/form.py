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
from doorward_tui.console.toolkit.lines import BLANK, Line, Span, cell, column_width, toned, width_of, wrap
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
        self._button: int | None = None  # the button with the cursor
        self._top: Place = ()
        self._error = ""
        self._is_busy = False

    def draw(self, width: int, height: int) -> list[Line]:
        intro = [*brief(paragraphs(self._intro, width), 6), BLANK] if self._intro else []
        below = self._below(width)
        buttons = self._button_lines(width)
        label_width = column_width((field.label for field in self._fields), 22)
        room = max(1, height - len(intro) - len(below) - len(buttons) - 1)
        fields = Sections(len(self._fields), partial(self._field_lines, label_width=label_width, width=width))
        # Scroll as little as it takes to show the field with the cursor.
        ending_there = take(fields, room, (self._at,), backwards=True)
        if ending_there:
            self._top = min(max(self._top, ending_there[-1][0]), (self._at,))
        rows = [line for _place, line in take(fields, room + 1, self._top)]
        if len(rows) > room:
            return [*intro, *rows[:room], [Span("  ▼ " + _("more fields below"), "warn")], *below, *buttons]
        if below or buttons:
            rows += [BLANK, *below]
        return [*intro, *rows, *buttons]

    def _field_lines(self, at: int, label_width: int, width: int) -> list[Line]:
        field = self._fields[at]
        is_active = at == self._at and not self._is_on_buttons
        cursor = Span("› " if is_active else "  ", "accent bold")
        tone = "bold" if is_active else "muted"
        label = [cursor, *cell(field.label, label_width + 1, tone)]
        lines: list[Line] = []
        if label_width > width // 3:  # the value would have too little room beside its label
            lines.append([cursor, Span(field.label, tone)])
            label = [Span("    ")]
        for row in field.draw(width - width_of(label), is_active):
            lines.append([*label, *row])
            label = [Span(" " * width_of(label))]
        return [toned(line, "", partial(self._go, at)) for line in lines]

    def key_map(self) -> list[Key]:
        if self._is_on_buttons:
            return self._button_keys()
        hint = self._fields[self._at].key_hint if self._fields else ""
        return [
            Key("enter", _("next"), "", self._step_on, when=self.is_on_phone),
            *self.actions(),
            Key("tab down", _("next"), "", partial(self._go, self._at + 1), when=len(self._fields) > 1),
            Key("shift+tab up", "", "", partial(self._go, self._at - 1), when=len(self._fields) > 1),
            Key("right l", hint, "", partial(self.typed, "right"), when=bool(hint)),
            self._leaving_key(),
        ]

    def actions(self) -> list[Key]:
        """What can be done with the whole form."""
        return [Key(name, verb.lower(), "", partial(self._submit, submit)) for name, verb, submit in self._ways]

    def typed(self, name: str) -> None:
        if self._fields and not self._is_on_buttons:
            self._fields[self._at].typed(name)

    def pasted(self, text: str) -> None:
        if self._fields and not self._is_on_buttons:
            self._fields[self._at].pasted(text)

    # A phone has no Tab, Esc or Ctrl. There, Enter steps through the fields and then to a row of buttons.

    @property
    def _is_on_buttons(self) -> bool:
        return self.is_on_phone and (self._button is not None or not self._fields)

    def _buttons(self) -> list[Key]:
        return [key for key in (*self.actions(), self._leaving_key()) if key.when]

    def _button_lines(self, width: int) -> list[Line]:
        if not self.is_on_phone:
            return []
        spans = []
        for at, key in enumerate(self._buttons()):
            label = key.hint.capitalize()
            if self._is_on_buttons and at == (self._button or 0):
                spans += [Span(f"› {label} ‹", "accent badge", key.run), Span(" ")]
            else:
                spans += [Span(f"  {label}  ", "bar", key.run), Span(" ")]
        return wrap(spans[:-1], width)

    def _button_keys(self) -> list[Key]:
        buttons = self._buttons()
        at = (self._button or 0) % len(buttons)
        return [
            buttons[at]._replace(names="enter"),
            Key("l right space tab", _("choose"), "", partial(self._choose_button, (at + 1) % len(buttons))),
            Key("h left", "", "", partial(self._choose_button, (at - 1) % len(buttons))),
            Key("g j down", _("first field"), "", partial(self._go, 0), when=bool(self._fields)),
            Key("k up shift+tab", "", "", partial(self._go, -1), when=bool(self._fields)),
            self._leaving_key()._replace(names="escape q ctrl+c"),
        ]

    def _choose_button(self, at: int) -> None:
        self._button = at

    def _step_on(self) -> None:
        if self._at + 1 < len(self._fields):
            self._go(self._at + 1)
        else:
            self._button = 0

    def _leaving_key(self) -> Key:
        return self.leave_key()._replace(run=self._leave)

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
        self._button = None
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
                self._button = None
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
    return brief(paragraphs(hint[: 5 * width], width, "muted"), 3 if width > 60 else 4)
