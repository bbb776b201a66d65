"""Windows on what is too long for the screen: lines to read, and rows to choose from."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Generic, TypeVar

from doorward_tui.console.toolkit.lines import BLANK, Line, Span, fit, muted, spread, toned
from doorward_tui.text.wording import counted

T = TypeVar("T")


class Pager:
    """Says so whenever lines are out of sight."""

    def __init__(self) -> None:
        self.top = 0
        self.shown = 1

    def move(self, step: int) -> None:
        self.top = max(0, self.top + step)

    def turn(self, pages: int) -> None:
        self.move(pages * max(1, self.shown - 1))

    def window(self, lines: Sequence[Line], width: int, height: int, key: str = "space") -> list[Line]:
        if len(lines) <= height:
            self.top, self.shown = 0, height
            return list(lines)
        self.shown = max(1, height - 1)
        self.top = min(self.top, len(lines) - self.shown)
        left = len(lines) - self.top - self.shown
        below = [Span(f" ▼ {counted(left, 'more line')} below ", "warn badge"), muted(f" {key} scrolls")]
        above = [Span(f"▲ {counted(self.top, 'line')} above", "warn")] if self.top else []
        return [*lines[self.top : self.top + self.shown], spread(below if left else [muted("End")], above, width)]


class RowList(Generic[T]):
    """A cursor that stays with its item as others come and go. An item whose identity is None is a heading."""

    def __init__(self, identify: Callable[[T], Hashable]) -> None:
        self.items: Sequence[T] = ()
        self.at = 0
        self.top = 0
        self._identify = identify

    @property
    def selected(self) -> T | None:
        return self.items[self.at] if self.items and self._identify(self.items[self.at]) is not None else None

    def fill(self, items: Sequence[T]) -> None:
        before, was_at = self.selected, self.at
        self.items = items
        if before is not None and self.select(self._identify(before)):
            self.top = max(0, self.top + self.at - was_at) if self.top else 0
        else:
            self.move(0)

    def select(self, identity: Hashable) -> bool:
        for at, item in enumerate(self.items):
            if self._identify(item) == identity:
                self.at = at
                return True
        return False

    def move(self, step: int) -> None:
        wanted = max(0, min(self.at + step, len(self.items) - 1))
        onward, back = range(wanted, len(self.items)), range(min(wanted, len(self.items) - 1), -1, -1)
        nearest = [*back, *onward] if step < 0 else [*onward, *back]
        self.at = next((at for at in nearest if self._identify(self.items[at]) is not None), 0)

    def window(
        self, render: Callable[[T], Line], width: int, height: int, *, active: bool = True, scroll_bar: bool = True
    ) -> list[Line]:
        """`render` has three cells less than `width`: the cursor and the scroll bar take them."""
        total = len(self.items)
        heading = int(self.at > 0 and height > 1 and self._identify(self.items[self.at - 1]) is None)
        self.top = max(0, min(self.top, self.at - heading, total - height), self.at - height + 1)
        size = max(1, height * height // max(1, total))
        thumb = round(self.top * (height - size) / (total - height)) if total > height else 0
        lines: list[Line] = []
        for y, item in enumerate(self.items[self.top : self.top + height]):
            bar = "" if total <= height or not scroll_bar else "┃" if thumb <= y < thumb + size else "│"
            row = self._row(item, render(item), width - len(bar), self.top + y == self.at, active)
            lines.append([*row, Span(bar, "muted" if bar == "┃" else "faint")])
        return lines

    def _row(self, item: T, spans: Line, width: int, is_selected: bool, active: bool) -> Line:
        if (identity := self._identify(item)) is None:
            return fit(spans, width)
        cursor = Span("› " if is_selected else "  ", "accent bold" if active else "muted")
        tone = "selected" if is_selected and active else ""
        return toned(fit([cursor, *spans], width), tone, partial(self.select, identity))


def padded(lines: Sequence[Line], height: int) -> list[Line]:
    return [*lines, *[BLANK] * (height - len(lines))]
