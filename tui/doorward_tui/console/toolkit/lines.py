"""Lines of toned text. All that the console shows is cut or wrapped here, and so passes through the sanitiser."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from rich.cells import cell_len, get_character_cell_size

from doorward_tui.text.sanitiser import HIDDEN, one_line
from doorward_tui.text.spans import Span as Span

Line = Sequence[Span]
BLANK: Line = ()

_LONGEST_MEASURED = 1024  # characters; a longer span is wider than any screen
_NEVER_FIRST = ' ，。、；：？！）”"'  # on a line
_NEVER_LAST = '（“"'


def muted(text: str) -> Span:
    return Span(text, "muted")


def joined(parts: Iterable[Line], separator: str = " · ") -> list[Span]:
    spans: list[Span] = []
    for part in parts:
        if part and spans:
            spans.append(Span(separator, "faint"))
        spans += part
    return spans


def width_of(spans: Line) -> int:
    return sum(cell_len(one_line(span.text[:_LONGEST_MEASURED])) for span in spans)


def toned(spans: Line, tone: str, click: Callable[[], object] | None = None) -> list[Span]:
    return [Span(span.text, f"{span.tone} {tone}", span.click or click) for span in spans]


def fit(spans: Line, width: int) -> list[Span]:
    """Exactly `width` cells: padded, or cut with an ellipsis."""
    longest = 4 * width + 8  # more than can fit, even with combining marks
    clean = spans
    text = "".join([span.text[:longest] for span in spans])
    if HIDDEN.search(text):
        clean = _clean(Span(span.text[:longest], span.tone, span.click) for span in spans)
        text = "".join([span.text for span in clean])
    used = cell_len(text)
    if used <= width and len(text) < longest:
        return [*clean, Span(" " * (width - used))]
    if width < 1:
        return []
    end = _fitting(text, 0, width - 1)
    return [*next(_slices(clean, [end])), muted("…".ljust(width - cell_len(text[:end])))]


def cell(text: str, width: int, tone: str = "") -> list[Span]:
    """A column of a table, with the gap that follows it."""
    return [*fit([Span(text, tone)], width), Span(" ")] if width else []


def column_width(texts: Iterable[str], most: int, least: int = 0) -> int:
    widest = least
    for text in texts:
        is_plain = text[:most].isascii() and text[:most].isprintable()  # much quicker, for a list of thousands
        widest = max(widest, len(text) if is_plain else width_of([Span(text[:most])]))
        if widest >= most:
            return most
    return min(most, widest)


def spread(left: Line, right: Line, width: int) -> list[Span]:
    """`right` is kept whole."""
    return [*fit(left, width - width_of(right) - 1), Span(" "), *right] if right else list(left)


def with_aside(left: Line, right: Line, width: int) -> list[Span]:
    """As `spread`, but `left` matters more: `right` is left out unless both fit."""
    return spread(left, right if width_of([*left, *right]) + 2 <= width else [], width)


def rule(title: Line, width: int) -> list[Span]:
    start = [*title, Span(" ")] if title else []
    return [*start, Span("─" * (width - width_of(start)), "faint")]


def wrap(spans: Line, width: int, gutter: Line = (), later: Line | None = None) -> list[Line]:
    """Every character, over as many lines as it takes. `later` is the gutter from the second line on.

    This lays out all of it at once, so it is for text that is known to be short. `document.py` takes any length.
    """
    later = gutter if later is None else later
    if not any(span.text for span in spans):
        return [gutter]
    clean = _clean(spans)
    text = "".join(span.text for span in clean)
    later_room = max(2, width - width_of(later))
    ends = []
    start = 0
    end = _fitting(text, start, max(2, width - width_of(gutter)))
    while end < len(text):
        start = _break_before(text, (start + end) // 2, end)
        ends.append(start)
        end = _fitting(text, start, later_room)
    first, *others = _slices(clean, [*ends, len(text)])
    return [[*gutter, *first], *([*later, *part] for part in others)]


def _break_before(text: str, earliest: int, end: int) -> int:
    """The last place to break a line: after a space, or beside a Chinese character. `end` if there is none."""
    after_space = text.rfind(" ", earliest, end) + 1
    if not text[earliest : end + 1].isascii():
        for at in range(end, max(earliest, after_space), -1):
            is_beside_wide = 2 in (get_character_cell_size(text[at - 1]), get_character_cell_size(text[at]))
            if is_beside_wide and text[at] not in _NEVER_FIRST and text[at - 1] not in _NEVER_LAST:
                return at
    return after_space or end


def _clean(spans: Iterable[Span]) -> list[Span]:
    """An escape gets a tone of its own, which tells it from the same letters typed out."""
    clean = []
    for span in spans:
        for at, piece in enumerate(HIDDEN.split(span.text)):
            is_hidden = at % 2 == 1  # the split gives visible and hidden runs in turn
            if is_hidden:
                clean.append(Span(one_line(piece), f"{span.tone} escape", span.click))
            elif piece:
                clean.append(Span(piece, span.tone, span.click))
    return clean


def _fitting(text: str, start: int, width: int) -> int:
    """Where the text from `start` must end to stay within `width` cells."""
    window = text[start : start + width]
    if window.isascii():
        return start + len(window)
    for at, character in enumerate(window):
        # Terminals give up to two cells to skin tones and marks that measure none, which would push text off screen.
        width -= get_character_cell_size(character) or 2
        if width < 0:
            return start + at
    return start + len(window)


def _slices(spans: Line, ends: Iterable[int]) -> Iterator[list[Span]]:
    """The spans, cut at these positions of their joined text."""
    index = offset = position = 0
    for end in ends:
        part = []
        while position < end:
            span = spans[index]
            text = span.text[offset : offset + end - position]
            part.append(Span(text, span.tone, span.click))
            position += len(text)
            offset += len(text)
            if offset == len(span.text):
                index = index + 1
                offset = 0
        yield part
