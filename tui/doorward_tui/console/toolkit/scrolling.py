"""Windows on what is too long for the screen: lines to read, and rows to choose from."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from itertools import chain
from typing import Generic, TypeVar

from doorward.words import _, ngettext
from doorward_tui.console.toolkit.document import Document, Place, take
from doorward_tui.console.toolkit.keys import FAR
from doorward_tui.console.toolkit.lines import BLANK, Line, Span, fit, muted, spread, toned

T = TypeVar("T")


_MOST_COUNTED = 100  # lines out of sight are laid out to be counted, so the count stops here


class Pager:
    """A window on a document. It says so whenever lines are out of sight."""

    def __init__(self) -> None:
        self.top: Place = ()
        self._document: Document = ()  # the one last drawn
        self._is_at_end = False  # after G, until the next move: a card can grow while it is read
        self._rows = 1  # how many of its lines were shown

    def rewind(self) -> None:
        self.top = ()
        self._is_at_end = False

    def move(self, step: int) -> None:
        self._is_at_end = step == FAR
        if step == -FAR:
            self.rewind()
        elif step == FAR:
            self._go(take(self._document, self._rows, backwards=True))
        elif step > 0 or self.top:
            self._go(take(self._document, abs(step) + 1, self.top, backwards=step < 0))

    def turn(self, pages: int) -> None:
        self.move(pages * max(1, self._rows - 1))

    def reveal(self, document: Document, section: Place) -> None:
        """Scrolls as little as it takes to show a whole section, or its start if it does not fit."""
        self._is_at_end = False
        ending_there = take(document, self._rows, section, backwards=True)
        if ending_there:
            self.top = min(max(self.top, ending_there[-1][0]), section)

    def window(self, document: Document, width: int, height: int, key: str = "space") -> list[Line]:
        self._document = document
        self._rows = max(1, height - 1)  # the last row says what is out of sight
        opening = take(document, height + 1)
        if len(opening) <= height:
            self.rewind()
            return [line for _place, line in opening]
        wanted = self._rows + _MOST_COUNTED + 1
        onward = take(document, wanted, self.top)
        if self._is_at_end or len(onward) < self._rows:  # scrolled past the last full page
            onward = take(document, self._rows, backwards=True)[::-1]
        self.top = onward[0][0]
        above = len(take(document, _MOST_COUNTED + 2, self.top, backwards=True)) - 1
        lines = [line for _place, line in onward[: self._rows]]
        return [*lines, spread(_below(len(onward) - len(lines), key), _above(above), width)]

    def _go(self, walked: list[tuple[Place, Line]]) -> None:
        if walked:
            self.top = walked[-1][0]


def _below(count: int, key: str) -> Line:
    if not count:
        return [muted(_("End"))]
    if count > _MOST_COUNTED:
        text = _("over {count} more lines below").format(count=_MOST_COUNTED)
    else:
        text = ngettext("{count} more line below", "{count} more lines below", count).format(count=count)
    return [Span(f" ▼ {text} ", "warn badge"), Span(" "), muted(_("{key} scrolls").format(key=key))]


def _above(count: int) -> Line:
    if not count:
        return []
    if count > _MOST_COUNTED:
        text = _("over {count} lines above").format(count=_MOST_COUNTED)
    else:
        text = ngettext("{count} line above", "{count} lines above", count).format(count=count)
    return [Span(f"▲ {text}", "warn")]


class RowList(Generic[T]):
    """A cursor that stays with its item as others come and go. An item whose identity is None is a heading."""

    def __init__(self, identify: Callable[[T], Hashable]) -> None:
        self.items: Sequence[T] = ()
        self.at = 0
        self.top = 0
        self._identify = identify

    @property
    def selected(self) -> T | None:
        if self.items and not self._is_heading(self.at):
            return self.items[self.at]
        return None

    def fill(self, items: Sequence[T]) -> None:
        before = self.selected
        was_at = self.at
        self.items = items
        if before is not None and self.select(self._identify(before)):
            if self.top:  # the cursor keeps its place on screen
                self.top = max(0, self.top + self.at - was_at)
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
        onward = range(wanted, len(self.items))
        back = range(min(wanted, len(self.items) - 1), -1, -1)
        # A heading is passed over, in the direction of the step if anything lies beyond it.
        nearest = chain(back, onward) if step < 0 else chain(onward, back)
        self.at = next((at for at in nearest if not self._is_heading(at)), 0)

    def window(
        self, render: Callable[[T], Line], width: int, height: int, *, active: bool = True, scroll_bar: bool = True
    ) -> list[Line]:
        """`render` has three cells less than `width`: the cursor and the scroll bar take them."""
        self._scroll_to_cursor(height)
        bar = self._scroll_bar(height) if scroll_bar else []
        lines: list[Line] = []
        for y, item in enumerate(self.items[self.top : self.top + height]):
            edge = bar[y : y + 1]
            row = self._row(item, render(item), width - len(edge), self.top + y == self.at, active)
            lines.append([*row, *edge])
        return lines

    def _is_heading(self, at: int) -> bool:
        return self._identify(self.items[at]) is None

    def _scroll_to_cursor(self, height: int) -> None:
        first_wanted = self.at
        if self.at > 0 and height > 1 and self._is_heading(self.at - 1):
            first_wanted -= 1
        self.top = min(self.top, first_wanted, len(self.items) - height)
        self.top = max(self.top, self.at - height + 1, 0)

    def _scroll_bar(self, height: int) -> list[Span]:
        """A span for each row; none if all the items fit."""
        total = len(self.items)
        if total <= height:
            return []
        size = max(1, height * height // total)
        start = round(self.top * (height - size) / (total - height))
        return [muted("┃") if start <= y < start + size else Span("│", "faint") for y in range(height)]

    def _row(self, item: T, spans: Line, width: int, is_selected: bool, active: bool) -> Line:
        identity = self._identify(item)
        if identity is None:
            return fit(spans, width)
        cursor = Span("› " if is_selected else "  ", "accent bold" if active else "muted")
        tone = "selected" if is_selected and active else ""
        return toned(fit([cursor, *spans], width), tone, partial(self.select, identity))


def padded(lines: Sequence[Line], height: int) -> list[Line]:
    return [*lines, *[BLANK] * (height - len(lines))]
