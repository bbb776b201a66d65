"""The fields of a form."""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from doorward.errors import InvalidInput
from doorward.words import _
from doorward_tui.console.toolkit.editor import LineEditor
from doorward_tui.console.toolkit.lines import Line, Span, toned, width_of

Options = Sequence[str] | Mapping[str, str]


class FormField:
    def __init__(self, label: str, hint: str) -> None:
        self.label = label
        self.hint = hint

    @property
    def key_hint(self) -> str:
        """For the footer: what the arrow keys do here."""
        return ""

    @property
    def is_missing(self) -> bool:
        return False

    def draw(self, width: int, active: bool) -> list[Line]:
        raise NotImplementedError

    def typed(self, name: str) -> None:
        raise NotImplementedError

    def pasted(self, text: str) -> None:
        """Only text fields take a paste."""


class TextField(FormField):
    def __init__(
        self,
        label: str,
        value: str = "",
        *,
        hint: str = "",
        example: str = "",
        required: bool = False,
        secret: bool = False,
    ) -> None:
        super().__init__(label, hint)
        self.editor = LineEditor(value)
        self._example = example
        self._required = required
        self._secret = secret

    @property
    def value(self) -> str:
        return self.editor.text.strip()

    @property
    def is_missing(self) -> bool:
        return self._required and not self.editor.text

    def json(self) -> Any:
        try:
            return json.loads(self.value, parse_constant=str)
        except (ValueError, RecursionError) as error:
            raise InvalidInput(_("{label} is not JSON: {error}.").format(label=self.label, error=error)) from None

    def draw(self, width: int, active: bool) -> list[Line]:
        entry = self.editor.draw(width, active=active, secret=self._secret, example=self._example)
        return [toned(entry, "entry")]

    def typed(self, name: str) -> None:
        self.editor.typed(name)

    def pasted(self, text: str) -> None:
        self.editor.paste(text)


class ChoiceField(FormField):
    """One of several. `options` maps each value to what the operator reads, or lists values that are read as such."""

    def __init__(self, label: str, options: Options, value: str | None = None, *, hint: str = "") -> None:
        super().__init__(label, hint)
        self.options = list(options)
        self._labels = list(options.values()) if isinstance(options, Mapping) else self.options
        self.at = self.options.index(value) if value in self.options else 0

    @property
    def key_hint(self) -> str:
        return _("choose")

    @property
    def value(self) -> str:
        return self.options[self.at]

    def draw(self, width: int, active: bool) -> list[Line]:
        lines: list[list[Span]] = [[]]
        for at, option in enumerate(self._labels):
            mark, is_on = self.mark(at)
            tone = "" if is_on else "muted"
            if active and at == self.at:
                tone = "accent bold selected"
            span = Span(f"{mark} {option}", tone, partial(self.pick, at))
            if lines[-1] and width_of([*lines[-1], span]) > width:
                lines.append([])
            lines[-1] += [span, Span("  " if width_of([*lines[-1], span]) + 2 <= width else "")]
        return list(lines)

    def typed(self, name: str) -> None:
        step = {"left": -1, "h": -1, "right": 1, "l": 1, "space": 1}.get(name, 0)
        self.at = (self.at + step) % len(self.options)

    def mark(self, at: int) -> tuple[str, bool]:
        return ("●", True) if at == self.at else ("○", False)

    def pick(self, at: int) -> None:
        self.at = at


class CheckboxField(ChoiceField):
    """Any of several."""

    def __init__(self, label: str, options: Options, ticked: Iterable[str], *, hint: str = "") -> None:
        super().__init__(label, options, hint=hint)
        self._ticked = set(ticked)

    @property
    def key_hint(self) -> str:
        return _("move, space ticks")

    @property
    def values(self) -> list[str]:
        return [option for option in self.options if option in self._ticked]

    def typed(self, name: str) -> None:
        if name == "space":
            self.pick(self.at)
        else:
            super().typed(name)

    def mark(self, at: int) -> tuple[str, bool]:
        return ("[x]", True) if self.options[at] in self._ticked else ("[ ]", False)

    def pick(self, at: int) -> None:
        self.at = at
        self._ticked ^= {self.value}
