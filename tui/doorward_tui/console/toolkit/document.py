"""Text of any length, laid out only where it is looked at.

Wrapping a megabyte takes seconds, in which no key would work. So a `Document` is a tree: its leaves are short lists
of lines, and its `Sections` make a child only when a walk reaches it. A line has no number, since counting would
lay out all before it. It has a `Place`.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

from doorward_tui.console.toolkit.lines import Line, Span, muted, wrap

T = TypeVar("T")

# The index of a child at each level, then of the line in its leaf. Places compare in reading order.
Place = tuple[int, ...]

_PIECE_CHARACTERS = 512  # small enough that a piece of nothing but newlines is laid out in a few milliseconds
_KEPT_CHILDREN = 512  # more than a screen and the lines that are counted above and below it
_KEPT_PIECES = 100  # likewise, since a piece has several lines


class Sections:
    def __init__(self, count: int, make: Callable[[int], "Document"], kept: int = _KEPT_CHILDREN) -> None:
        self._count = count
        self._kept = kept
        self._make = make
        self._made: dict[int, Document] = {}

    def __len__(self) -> int:
        return self._count

    def child(self, index: int) -> "Document":
        if index not in self._made:
            if len(self._made) >= self._kept:
                del self._made[next(iter(self._made))]
            self._made[index] = self._make(index)
        return self._made[index]


Document = Sections | Sequence[Line]


def stack(*parts: Document) -> Sections:
    """One under the other."""
    return Sections(len(parts), parts.__getitem__)


def for_each(items: Sequence[T], make: Callable[[T], Document]) -> Sections:
    return Sections(len(items), lambda index: make(items[index]))


def indented(document: Document, gutter: Line) -> Document:
    if isinstance(document, Sections):
        return Sections(len(document), lambda index: indented(document.child(index), gutter))
    return [[*gutter, *line] for line in document]


def walk(document: Document, start: Place = (), *, backwards: bool = False) -> Iterator[tuple[Place, Line]]:
    """The lines from `start` on. A place that names a whole section starts at its first line, or backwards its last."""
    last = len(document) - 1
    if last < 0:
        return
    first = last if backwards else 0
    if start:
        first = min(start[0], last)  # the place may be from another width
    for index in range(first, -1, -1) if backwards else range(first, last + 1):
        if isinstance(document, Sections):
            inner_start = start[1:] if index == first else ()
            for place, line in walk(document.child(index), inner_start, backwards=backwards):
                yield (index, *place), line
        else:
            yield (index,), document[index]


def take(document: Document, count: int, start: Place = (), *, backwards: bool = False) -> list[tuple[Place, Line]]:
    return list(islice(walk(document, start, backwards=backwards), max(0, count)))


def first_lines(document: Document, count: int) -> list[Line]:
    return [line for _place, line in take(document, count)]


def brief(document: Document, most: int, ending: str = "…") -> list[Line]:
    """At most so many lines, of which the last is `ending` if there were more."""
    lines = first_lines(document, max(1, most) + 1)
    if len(lines) <= max(1, most):
        return lines
    return [*lines[: max(1, most - 1)], [muted(ending)]]


def in_pieces(text: str, lay_out: Callable[[int, int], Sequence[Line]]) -> Sections:
    """`lay_out(start, end)` gets a short piece of the text at a time. Each piece starts on a new row.

    A piece ends with a newline where there is one. That newline ends its last row: see `text_lines`.
    """
    count = max(1, len(text) // _PIECE_CHARACTERS)

    def boundary(index: int) -> int:
        if index == count:
            return len(text)
        limit = index * _PIECE_CHARACTERS
        for separator in "\n ":
            found = text.rfind(separator, max(0, limit - _PIECE_CHARACTERS), limit)
            if found >= 0:
                return found + 1
        return limit

    return Sections(count, lambda index: lay_out(boundary(index), boundary(index + 1)), _KEPT_PIECES)


def text_lines(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Where each line of a piece starts and ends, without its newline."""
    while True:
        newline = text.find("\n", start, end)
        if newline < 0:
            break
        yield start, newline
        start = newline + 1
    if start < end or end == len(text):  # otherwise this line is the next piece's first
        yield start, end


def paragraphs(text: str, width: int, tone: str = "", gutter: Line = ()) -> Sections:
    """Wrapped, with a new row at each newline."""

    def lay_out(start: int, end: int) -> list[Line]:
        lines: list[Line] = []
        for line_start, line_end in text_lines(text, start, end):
            lines += wrap([Span(text[line_start:line_end], tone)], width, gutter)
        return lines

    return in_pieces(text, lay_out)


def wrapped(text: str, width: int, tone: str, gutter: Line, later: Line | None = None) -> Sections:
    """Wrapped, with a newline shown as an escape. `later` is the gutter from the second row on."""
    rest = gutter if later is None else later

    def lay_out(start: int, end: int) -> list[Line]:
        return wrap([Span(text[start:end], tone)], width, rest if start else gutter, rest)

    return in_pieces(text, lay_out)
