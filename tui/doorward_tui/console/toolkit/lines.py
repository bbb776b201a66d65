"""Lines of toned text. All that the console shows is cut or wrapped here, and so passes through the sanitiser."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from rich.cells import cell_len, get_character_cell_size

from doorward_tui.text.sanitiser import HIDDEN, one_line
from doorward_tui.text.spans import Span as Span

Line = Sequence[Span]
BLANK: Line = ()


def line(*pieces: str | Span) -> list[Span]:
    return [Span(piece) if isinstance(piece, str) else piece for piece in pieces]


def muted(text: str) -> Span:
    return Span(text, "muted")


def joined(parts: Iterable[Line], separator: str = " · ") -> list[Span]:
    return [span for part in parts if part for span in (Span(separator, "faint"), *part)][1:]


def width_of(spans: Line) -> int:
    return sum(cell_len(one_line(span.text)) for span in spans)


def toned(spans: Line, tone: str, click: Callable[[], object] | None = None) -> list[Span]:
    return [Span(span.text, f"{span.tone} {tone}", span.click or click) for span in spans]


def fit(spans: Line, width: int) -> list[Span]:
    """Exactly `width` cells: padded, or cut with an ellipsis."""
    longest = 4 * width + 8  # more than can fit, even with combining marks
    clean, text = spans, "".join([span.text[:longest] for span in spans])
    if HIDDEN.search(text):
        clean = _clean(Span(span.text[:longest], span.tone, span.click) for span in spans)
        text = "".join([span.text for span in clean])
    if (used := cell_len(text)) <= width and len(text) < longest:
        return [*clean, Span(" " * (width - used))]
    if width < 1:
        return []
    end = _fitting(text, 0, width - 1)
    return [*next(_slices(clean, [end])), muted("…".ljust(width - cell_len(text[:end])))]


def cell(text: str, width: int, tone: str = "") -> list[Span]:
    """A column of a table, with the gap that follows it."""
    return [*fit([Span(text, tone)], width), Span(" ")] if width else []


def column_width(texts: Iterable[str], most: int, least: int = 0) -> int:
    return min(most, max([least, *(width_of([Span(text[: most + 1])]) for text in texts)]))


def spread(left: Line, right: Line, width: int) -> list[Span]:
    """`right` is kept whole."""
    return [*fit(left, width - width_of(right) - 1), Span(" "), *right] if right else list(left)


def rule(title: Line, width: int) -> list[Span]:
    start = [*title, Span(" ")] if title else []
    return [*start, Span("─" * (width - width_of(start)), "faint")]


def wrap(spans: Line, width: int, gutter: Line = (), later: Line | None = None) -> list[Line]:
    """Every character, over as many lines as it takes. `later` is the gutter from the second line on."""
    clean, rest = _clean(spans), gutter if later is None else later
    text, room = "".join(span.text for span in clean), max(2, width - width_of(gutter))
    later_room = room if rest is gutter else max(2, width - width_of(rest))
    ends, start = [], 0
    while (end := _fitting(text, start, room)) < len(text):
        start = text.rfind(" ", (start + end) // 2, end) + 1 or end
        ends.append(start)
        room = later_room
    return [[*(rest if at else gutter), *part] for at, part in enumerate(_slices(clean, [*ends, len(text)]))]


def paragraphs(text: str, width: int, tone: str = "", gutter: Line = ()) -> list[Line]:
    return [row for part in text.split("\n") for row in wrap([Span(part, tone)], width, gutter)]


def brief(lines: list[Line], most: int, ending: str = "…") -> list[Line]:
    return lines if len(lines) <= most else [*lines[: max(1, most - 1)], [muted(ending)]]


def _clean(spans: Iterable[Span]) -> list[Span]:
    """An escape gets a tone of its own, which tells it from the same letters typed out."""
    return [
        Span(one_line(piece), f"{span.tone} escape", span.click) if at % 2 else Span(piece, span.tone, span.click)
        for span in spans
        for at, piece in enumerate(HIDDEN.split(span.text))
        if piece
    ]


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
                index, offset = index + 1, 0
        yield part
