"""The tail of the daemon's log, or of a source's."""

import re
from functools import partial

from doorward.api.messages import LogTail, Topic
from doorward.errors import DoorwardError
from doorward_tui.console.daemon_link import follow
from doorward_tui.console.toolkit.keys import Key, movement
from doorward_tui.console.toolkit.lines import Line, Span, joined, muted, spread, width_of, wrap
from doorward_tui.console.toolkit.panel import Panel
from doorward_tui.console.toolkit.view import Console

_LEVELS = ("", "info", "warning", "error")
_MARKS = {"warning": ("▲ ", "warn"), "error": ("✕ ", "bad"), "debug": ("  ", "muted")}
_STAMP = re.compile(r"\[?\d[-\d:/T., ]{7,}Z?\]? *")
_CUT = "cut at 200 lines or 64 KiB"


class LogsPanel(Panel):
    def __init__(self, console: Console) -> None:
        super().__init__(console)
        self._source: str | None = None
        self._level = 0
        self._latest: LogTail | None = None
        self._frozen: LogTail | None = None  # what is shown while paused
        self._back = 0  # lines scrolled up from the end
        self._is_streaming = False
        self._wrapped: dict[tuple[str, str, int], list[Line]] = {}

    def refill(self) -> None:
        self.workers.cancel_node(self)
        self._is_streaming = self.display
        if self.display:
            self.restart(self._stream)

    def set_filter(self, text: str) -> None:
        self._frozen, self._back = None, 0
        super().set_filter(text)

    def daemon_changed(self, topic: Topic) -> None:
        if topic != "status" or self.daemon.status is None:
            return
        if self._source not in self._sources:
            self._choose(None)
        elif not self._is_streaming:
            self.refill()
        self.redraw()

    def draw(self, width: int, height: int) -> list[Line]:
        tail = self._frozen or self._latest
        top = [self._heading(tail, width), *self.filter_rows()]
        if tail is None or (tail["problem"] and self.daemon.is_lost):  # the banner says so
            return top
        if not tail["lines"]:
            title = (
                "Nothing to read." if tail["problem"] else "No lines at this level." if self._level else "No lines yet."
            )
            return [*top, *self.empty(title, tail["problem"] or "New ones appear here as they are written.", width)]
        lines, room = self._wrap(tail, width), height - len(top)
        self._back = max(0, min(self._back, len(lines) - room))
        end = len(lines) - self._back
        return [*top, *lines[max(0, end - room) : end]]

    def key_map(self) -> list[Key]:
        return [
            Key("right l", "source", "Next source's log", partial(self._shift, 1)),
            Key("left h", "", "Previous source's log", partial(self._shift, -1)),
            Key("space", "follow" if self._frozen else "pause", "Pause, or follow again", self._pause),
            Key("f", "level", "Raise the lowest level shown", self._raise_level),
            *self.filter_keys(),
            *movement(self._move, self.page),
        ]

    @property
    def _sources(self) -> list[str | None]:
        return [None, *self.daemon.source_names]

    def _heading(self, tail: LogTail | None, width: int) -> Line:
        state = [[Span(f"{_LEVELS[self._level]} and up", "warn")] if self._level else []]
        state.append([muted("cut")] if tail and tail["truncated"] else [])
        if self._frozen or self._is_streaming:
            state.append([Span("‖ paused", "warn bold") if self._frozen else Span("● following", "good")])
        tabs = joined(([self._tab(name)] for name in self._sources), " ")
        if width_of([*tabs, *joined(state)]) >= width:
            tabs = [muted("‹"), self._tab(self._source), muted("›")]
        if tail and tail["truncated"] and width_of([*tabs, *joined(state)]) + len(_CUT) < width:
            state[1] = [muted(_CUT)]
        return spread(tabs, joined(state), width)

    def _tab(self, name: str | None) -> Span:
        return Span(
            f" {name or 'daemon'} ", "accent badge" if name == self._source else "muted", partial(self._choose, name)
        )

    def _wrap(self, tail: LogTail, width: int) -> list[Line]:
        keys = [(line["text"], line["level"], width) for line in tail["lines"]]
        self._wrapped = {key: self._wrapped.get(key) or _wrap_line(*key) for key in keys}
        start: list[Line] = [[muted(f"… {_CUT}")]] if tail["truncated"] else []
        return [*start, *(row for key in keys for row in self._wrapped[key])]

    def _move(self, step: int) -> None:
        self._back = max(0, self._back - step)
        self._frozen = (self._frozen or self._latest) if self._back else None

    def _pause(self) -> None:
        self._frozen, self._back = None if self._frozen else self._latest, 0

    def _shift(self, step: int) -> None:
        sources = self._sources
        self._choose(sources[(sources.index(self._source) + step) % len(sources)] if self._source in sources else None)

    def _choose(self, source: str | None) -> None:
        self._source, self._latest = source, None
        self.set_filter(self.filter)

    def _raise_level(self) -> None:
        self._level = (self._level + 1) % len(_LEVELS)
        self.set_filter(self.filter)

    async def _stream(self) -> None:
        try:
            await follow(
                self.api.follow_logs(self._source, contains=self.filter, level=_LEVELS[self._level]), self._take
            )
        except DoorwardError as error:
            self._latest = {"lines": [], "truncated": False, "problem": error.message}
        self._is_streaming = False
        self.redraw()

    def _take(self, tail: LogTail) -> None:
        self._latest = tail
        self.redraw()


def _wrap_line(text: str, level: str, width: int) -> list[Line]:
    mark, tone = _MARKS.get(level, ("  ", ""))
    stamp = found[0] if (found := _STAMP.match(text)) else ""
    return wrap([muted(stamp), Span(text[len(stamp) :], tone)], width, [Span(mark, tone)], [Span("↳ ", "faint")])
