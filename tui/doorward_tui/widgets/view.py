"""The base of all that is on screen: a widget that draws itself as lines, and sends only what changed."""

import time
from collections.abc import Awaitable, Callable
from itertools import takewhile, zip_longest
from operator import eq
from typing import TYPE_CHECKING, Any, cast

from rich.segment import Segment
from textual import events
from textual.geometry import Offset, Region, Size
from textual.strip import Strip
from textual.timer import Timer
from textual.widget import Widget

from doorward.api.messages import Topic
from doorward_tui.text.wording import time_left
from doorward_tui.theme import style_of
from doorward_tui.widgets.keys import Key
from doorward_tui.widgets.lines import Line, Span, fit, width_of

if TYPE_CHECKING:
    from doorward_tui.desk import Desk


class View(Widget):
    ALLOW_SELECT = False
    FITS_CONTENT = False
    TAKES_TEXT = False
    TONE = ""
    MARGIN = 1

    def __init__(self, desk: "Desk") -> None:
        super().__init__()
        self.desk = desk
        self.link = desk.link
        self.api = desk.link.api
        self.steady_at = 0.0  # keys that decide are ignored until then
        self._lines: list[Line] = []
        self._strips: list[Strip] = []
        self._blank = Strip([])
        self._painted: dict[object, Strip] = {}  # the last frame's lines, most of which the next has too
        self._tick: Timer | None = None
        self._counting = False
        self._drawn_size = Size()

    def draw(self, width: int, height: int) -> list[Line]:
        """The lines to show, inside the margin."""
        raise NotImplementedError

    def key_map(self) -> list[Key]:
        return []

    def typed(self, name: str) -> None:
        """A key that `key_map` does not name."""

    def pasted(self, text: str) -> None:
        self.desk.say("Pasted text is ignored here.", "warn")

    def heard(self, topic: Topic) -> None:
        if topic in ("status", "permissions"):
            self.redraw()

    def wheel(self, step: int) -> None:
        self.desk.press("down" if step > 0 else "up", self)

    @property
    def page(self) -> int:
        return max(1, self.size.height - 3)

    @property
    def is_veiled(self) -> bool:
        return False

    @property
    def takes_clicks(self) -> bool:
        return True

    def countdown(self, end: float) -> str:
        """Drawing with this keeps the view ticking. Without it, nothing is redrawn until something happens."""
        self._counting = True
        return time_left(end - time.time())

    def restart(self, work: Callable[[], Awaitable[None]]) -> None:
        """Runs `work` in the background, in place of whatever this view had running."""
        self.run_worker(cast(Any, work), exclusive=True)

    def redraw(self) -> None:
        if not self.display:
            return
        before = self._strips
        self._draw_strips()
        if self.FITS_CONTENT and len(self._lines) != self.size.height:
            self.clear_cached_dimensions()
            self.refresh(layout=True)
        for y, (old, new) in enumerate(zip_longest(before, self._strips, fillvalue=Strip([]))):
            if old is not new and old != new:
                same = sum(
                    kept.cell_length for kept, _ in takewhile(lambda pair: eq(*pair), zip(old, new, strict=False))
                )
                self.refresh(Region(same, y, self.size.width - same, 1))
        if self is self.desk.active:
            self.desk.footer.redraw()  # which keys work depends on what was drawn

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._drawn_size != self.size:
            self._draw_strips()
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        return self._strips[y] if y < len(self._strips) else self._blank

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._drawn(width))

    def on_click(self, event: events.Click) -> None:
        at = event.get_content_offset(self)
        if at is None or at.y >= len(self._lines) or not self.takes_clicks:
            return
        x = at.x - self.MARGIN
        for span in self._lines[at.y]:
            x -= width_of([span])
            if x < 0:
                if span.click:
                    self.desk.perform(span.click)
                return

    def on_mouse_scroll_down(self) -> None:
        self._wheeled(1)

    def on_mouse_scroll_up(self) -> None:
        self._wheeled(-1)

    def _wheeled(self, step: int) -> None:
        if not self.is_veiled:
            self.wheel(step)
            self.redraw()

    def _draw_strips(self) -> None:
        # Also before the first layout: keys typed ahead act on what would have been drawn.
        self._drawn_size, self._counting = self.size, False
        width = self.size.width or self.app.size.width
        self._lines, known = self._drawn(width), self._painted
        setting = width, self.app.theme, self.is_veiled
        keys = [(setting, *[span[:2] for span in row]) for row in self._lines]
        self._strips = [known.get(key) or self._paint(row, width) for key, row in zip(keys, self._lines, strict=True)]
        self._painted = dict(zip(keys, self._strips, strict=True))
        self._blank = self._paint([], width)
        self._place_cursor()
        if self._counting and self._tick is None:
            self._tick = self.desk.set_timer(1.01 - time.time() % 1, self._count_down)

    def _drawn(self, width: int) -> list[Line]:
        height = self.desk.deck.size.height - 2 if self.FITS_CONTENT else self.size.height or self.app.size.height
        return self.draw(max(width - 2 * self.MARGIN, 10), max(height, 4))

    def _paint(self, spans: Line, width: int) -> Strip:
        look, veil = self.app.theme, "veiled" if self.is_veiled else ""
        margin = Span(" " * self.MARGIN)
        spans = [margin, *fit(spans, width - 2 * self.MARGIN), margin]
        segments = [Segment(span.text, style_of(look, f"{self.TONE} {span.tone} {veil}")) for span in spans]
        return Strip(segments, width).simplify()

    def _place_cursor(self) -> None:
        """An input method shows its candidates at the terminal's own cursor."""
        for y, row in enumerate(self._lines):
            for at, span in enumerate(row):
                if "caret" in span.tone:
                    self.app.cursor_position = self.content_region.offset + Offset(self.MARGIN + width_of(row[:at]), y)

    def _count_down(self) -> None:
        self._tick = None
        self.redraw()
