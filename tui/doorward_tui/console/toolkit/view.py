"""`View`, the base of all that is on screen, and `Console`, which is all that a view knows of the rest."""

import time
from collections.abc import Awaitable, Callable, Sequence
from itertools import zip_longest
from typing import Any, Literal, NamedTuple, ParamSpec, Protocol, TypeVar, cast

from rich.segment import Segment
from textual import events
from textual.app import App
from textual.geometry import Offset, Region, Size
from textual.strip import Strip
from textual.timer import Timer
from textual.widget import Widget

from doorward.api.client import OperatorApi
from doorward.api.messages import Topic
from doorward.words import _
from doorward_tui.console.daemon_link import DaemonLink
from doorward_tui.console.toolkit.keys import Key
from doorward_tui.console.toolkit.lines import Line, Span, fit, width_of
from doorward_tui.console.toolkit.theme import style_of
from doorward_tui.text.wording import time_left

P = ParamSpec("P")
T = TypeVar("T")

# "done" and "warn" fade after a few seconds. The others stay until the next key.
NoticeKind = Literal["done", "warn", "news", "busy", "error", "alert"]

_PHONE_COLUMNS = 60  # a terminal narrower than this is taken for a phone's


class PanelEntry(NamedTuple):
    name: str  # for `show_panel`
    title: str  # for the operator
    build: Callable[["Console"], "View"]


class Console(Protocol):
    """What a panel, dialog or bar may ask of the screen that it is on."""

    daemon: DaemonLink
    api: OperatorApi

    @property
    def app(self) -> App[Any]: ...

    @property
    def dialogs(self) -> Sequence["View"]:
        """Those that are open, the topmost last."""

    @property
    def active(self) -> "View":
        """The view that gets the keys: the topmost dialog, or else the current panel."""

    @property
    def current_panel(self) -> str: ...

    @property
    def panel_height(self) -> int: ...

    def panel_entries(self) -> list[PanelEntry]: ...

    def show_panel(self, name: str) -> None: ...

    def say(self, text: str, kind: NoticeKind = "done") -> None:
        """Shows a notice in the footer."""

    def clear_notice(self) -> None: ...

    def redraw(self) -> None: ...

    def redraw_footer(self) -> None: ...

    def key_map(self) -> list[Key]:
        """The keys that work now. Of two with one name, the first wins."""

    def press(self, name: str, view: "View | None" = None) -> None:
        """Acts as if that key had been pressed, in `view` or else in the active one."""

    def perform(self, action: Callable[[], object]) -> None:
        """Runs what a key or click asks for. If that gives a coroutine, its `DoorwardError` becomes a notice."""

    async def call(self, operation: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Makes one request to the daemon, in a thread. The passphrase is asked for when it is first needed."""

    def open_dialog(self, dialog: "View") -> None: ...

    def close_dialog(self, dialog: "View") -> None:
        """Hides it and gives the keys back. Work that it has started goes on."""

    def discard_dialog(self, dialog: "View") -> None:
        """Closes it, and frees its widget."""


class View(Widget):
    """A widget that draws itself as lines, and sends the terminal only what changed.

    A subclass gives `draw` and `key_map`. `draw` runs after every key and piece of news, so it must lay out no more
    than fits: outside text of any length goes through `document.py`.
    """

    ALLOW_SELECT = False
    FITS_CONTENT = False  # as tall as its lines, rather than as the room that it is given
    TAKES_TEXT = False  # letters are typing here, not commands
    IS_INLINE = False  # a dialog that the footer draws, leaving the panel readable
    TONE = ""  # added to every span's
    MARGIN = 1

    def __init__(self, console: Console) -> None:
        super().__init__()
        self.console = console
        self.daemon = console.daemon
        self.api = console.api
        self.steady_at = 0.0  # keys that decide are ignored until then
        self._lines: list[Line] = []
        self._strips: list[Strip] = []
        self._blank = Strip([])
        self._painted: dict[object, Strip] = {}  # the last frame's lines, most of which the next has too
        self._tick: Timer | None = None
        self._counting = False  # the last frame showed a countdown
        self._drawn_size = Size()

    def draw(self, width: int, height: int) -> list[Line]:
        """The lines to show, inside the margin."""
        raise NotImplementedError

    def key_map(self) -> list[Key]:
        return []

    def typed(self, name: str) -> None:
        """A key that `key_map` does not name."""

    def pasted(self, text: str) -> None:
        self.console.say(_("Pasted text is ignored here."), "warn")

    def daemon_changed(self, topic: Topic) -> None:
        """The daemon has sent news on this topic, and `self.daemon` holds it already."""
        if topic in ("status", "permissions"):
            self.redraw()

    def wheel(self, step: int) -> None:
        self.console.press("down" if step > 0 else "up", self)

    @property
    def page(self) -> int:
        return max(1, self.size.height - 3)

    @property
    def is_on_phone(self) -> bool:
        """Then room is short, and the keyboard may have no Esc, Tab, Ctrl or arrows."""
        return self.app.size.width < _PHONE_COLUMNS

    @property
    def is_dimmed(self) -> bool:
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
                same = _same_cells(old, new)
                self.refresh(Region(same, y, self.size.width - same, 1))
        if self is self.console.active:
            self.console.redraw_footer()  # which keys work depends on what was drawn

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
                    self.console.perform(span.click)
                return

    def on_mouse_scroll_down(self) -> None:
        self._wheeled(1)

    def on_mouse_scroll_up(self) -> None:
        self._wheeled(-1)

    def _wheeled(self, step: int) -> None:
        if not self.is_dimmed:
            self.wheel(step)
            self.redraw()

    def _draw_strips(self) -> None:
        # Also before the first layout: keys typed ahead act on what would have been drawn.
        self._drawn_size = self.size
        self._counting = False
        width = self.size.width or self.app.size.width
        self._lines = self._drawn(width)
        known = self._painted
        setting = width, self.app.theme, self.is_dimmed
        keys = [(setting, *[span[:2] for span in row]) for row in self._lines]
        self._strips = [known.get(key) or self._paint(row, width) for key, row in zip(keys, self._lines, strict=True)]
        self._painted = dict(zip(keys, self._strips, strict=True))
        self._blank = self._paint([], width)
        self._place_cursor()
        if self._counting and self._tick is None:
            self._tick = self.app.set_timer(1.01 - time.time() % 1, self._count_down)

    def _drawn(self, width: int) -> list[Line]:
        height = self.size.height or self.app.size.height
        if self.FITS_CONTENT:
            height = self.console.panel_height - 2  # a dialog's border takes two rows
        return self.draw(max(width - 2 * self.MARGIN, 10), max(height, 4))

    def _paint(self, spans: Line, width: int) -> Strip:
        look = self.app.theme
        dimming = "dimmed" if self.is_dimmed else ""
        margin = Span(" " * self.MARGIN)
        spans = [margin, *fit(spans, width - 2 * self.MARGIN), margin]
        segments = [Segment(span.text, style_of(look, f"{self.TONE} {span.tone} {dimming}")) for span in spans]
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


def _same_cells(old: Strip, new: Strip) -> int:
    """How many cells at the start of a line need not be sent again."""
    cells = 0
    for before, after in zip(old, new, strict=False):
        if before != after:
            break
        cells += before.cell_length
    return cells
