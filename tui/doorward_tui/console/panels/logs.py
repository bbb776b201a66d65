"""The tail of the daemon's log, or of a source's."""

import re
from functools import partial

from doorward.api.messages import LogTail, Topic
from doorward.errors import DoorwardError
from doorward.words import _
from doorward_tui.console.daemon_link import follow
from doorward_tui.console.toolkit.document import Document, Place, for_each, in_pieces, stack, take
from doorward_tui.console.toolkit.keys import FAR, Key, movement
from doorward_tui.console.toolkit.lines import Line, Span, joined, muted, spread, width_of, wrap
from doorward_tui.console.toolkit.panel import Panel
from doorward_tui.console.toolkit.view import Console

_LEVELS = ("", "info", "warning", "error")
_MARKS = {"warning": ("▲ ", "warn"), "error": ("✕ ", "bad"), "debug": ("  ", "muted")}
_STAMP = re.compile(r"\[?\d[-\d:/T., ]{7,}Z?\]? *")


class LogsPanel(Panel):
    def __init__(self, console: Console) -> None:
        super().__init__(console)
        self._source: str | None = None
        self._level = 0
        self._latest: LogTail | None = None
        self._frozen: LogTail | None = None  # what is shown while paused
        self._bottom: Place = ()  # the last line in sight; empty for the end of the log
        self._is_streaming = False
        self._document: Document = []
        self._document_of: tuple[LogTail, int] | None = None  # the tail and width that it was made from
        self._room = 1

    def refill(self) -> None:
        self.workers.cancel_node(self)
        self._is_streaming = self.display
        if self.display:
            self.restart(self._stream)

    def set_filter(self, text: str) -> None:
        self._follow()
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
            return [*top, *self._nothing_to_show(tail, width)]
        document = self._lay_out(tail, width)
        self._room = height - len(top)
        shown = take(document, self._room, self._bottom, backwards=True)[::-1]
        if len(shown) < self._room:  # scrolled past the first full page
            shown = take(document, self._room)
            self._bottom = shown[-1][0] if self._bottom else ()
        return [*top, *(line for _place, line in shown)]

    def key_map(self) -> list[Key]:
        return [
            Key("right l", _("source"), _("Next source's log"), partial(self._shift, 1)),
            Key("left h", "", _("Previous source's log"), partial(self._shift, -1)),
            Key("space", _("follow") if self._frozen else _("pause"), _("Pause, or follow again"), self._pause),
            Key("f", _("level"), _("Raise the lowest level shown"), self._raise_level),
            *self.filter_keys(),
            *movement(self._move, self.page),
        ]

    @property
    def _sources(self) -> list[str | None]:
        return [None, *self.daemon.source_names]

    def _nothing_to_show(self, tail: LogTail, width: int) -> list[Line]:
        if tail["problem"]:
            return self.empty(_("Nothing to read."), tail["problem"], width)
        title = _("No lines at this level.") if self._level else _("No lines yet.")
        return self.empty(title, _("New ones appear here as they are written."), width)

    def _heading(self, tail: LogTail | None, width: int) -> Line:
        is_cut = bool(tail and tail["truncated"])
        state = self._state(_("cut") if is_cut else "")
        tabs = joined(([self._tab(name)] for name in self._sources), " ")
        if width_of([*tabs, *state]) >= width:
            tabs = [muted("‹"), self._tab(self._source), muted("›")]
        if is_cut and width_of([*tabs, *self._state(_cut_notice())]) < width:
            state = self._state(_cut_notice())
        return spread(tabs, state, width)

    def _state(self, cut_notice: str) -> Line:
        parts = []
        if self._level:
            levels = {"info": _("info and up"), "warning": _("warning and up"), "error": _("error and up")}
            parts.append(Span(levels[_LEVELS[self._level]], "warn"))
        if cut_notice:
            parts.append(muted(cut_notice))
        if self._frozen:
            parts.append(Span("‖ " + _("paused"), "warn bold"))
        elif self._is_streaming:
            parts.append(Span("● " + _("following"), "good"))
        return joined([part] for part in parts)

    def _tab(self, name: str | None) -> Span:
        tone = "accent badge" if name == self._source else "muted"
        return Span(f" {name or _('daemon')} ", tone, partial(self._choose, name))

    def _lay_out(self, tail: LogTail, width: int) -> Document:
        if self._document_of != (tail, width):
            start = [[muted(f"… {_cut_notice()}")]] if tail["truncated"] else []
            lines = for_each(tail["lines"], lambda line: _log_line(line["text"], line["level"], width))
            self._document = stack(start, lines)
            self._document_of = tail, width
        return self._document

    def _follow(self) -> None:
        self._frozen = None
        self._bottom = ()

    def _move(self, step: int) -> None:
        """Scrolling up pauses, and coming back to the end follows again."""
        if step == FAR or (step > 0 and not self._bottom):
            self._follow()
            return
        if step == -FAR:
            walked = take(self._document, self._room)
        else:
            walked = take(self._document, abs(step) + 1, self._bottom, backwards=step < 0)
        is_all_in_sight = len(take(self._document, self._room + 1)) <= self._room
        if is_all_in_sight or len(take(self._document, 2, walked[-1][0])) < 2:
            self._follow()
        else:
            self._frozen = self._frozen or self._latest
            self._bottom = walked[-1][0]

    def _pause(self) -> None:
        if self._frozen:
            self._follow()
        else:
            self._frozen = self._latest

    def _shift(self, step: int) -> None:
        sources = self._sources
        if self._source in sources:
            self._choose(sources[(sources.index(self._source) + step) % len(sources)])
        else:
            self._choose(None)

    def _choose(self, source: str | None) -> None:
        self._source = source
        self._latest = None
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


def _cut_notice() -> str:
    return _("cut at 200 lines or 64 KiB")


def _log_line(text: str, level: str, width: int) -> Document:
    mark, tone = _MARKS.get(level, ("  ", ""))
    continued = [Span("↳ ", "faint")]

    def lay_out(start: int, end: int) -> list[Line]:
        if start:
            return wrap([Span(text[start:end], tone)], width, continued)
        stamp = _STAMP.match(text, 0, end)
        stamp_end = stamp.end() if stamp else 0
        return wrap([muted(text[:stamp_end]), Span(text[stamp_end:end], tone)], width, [Span(mark, tone)], continued)

    return in_pieces(text, lay_out)
