"""The rows above and below the panels."""

from collections.abc import Callable
from functools import partial

from textual.timer import Timer

from doorward.api.messages import SourceStatus, Status, Topic
from doorward_tui.console.toolkit.keys import Key
from doorward_tui.console.toolkit.lines import Line, Span, brief, joined, muted, spread, toned, width_of, wrap
from doorward_tui.console.toolkit.view import Console, NoticeKind, View
from doorward_tui.text import wording

_NOTICES = {"done": ("✓", "good"), "news": ("✓", "good"), "busy": ("…", "accent"), "error": ("✕", "bad")}
_NOTICE_SECONDS = 4
_MOST_ROWS = 5


class Bar(View):
    FITS_CONTENT = True

    def daemon_changed(self, topic: Topic) -> None:
        if topic != "history":
            self.redraw()

    def going_to(self, panel: str) -> Callable[[], object]:
        """What a click does. An open dialog keeps the keys."""

        def go() -> None:
            if not self.console.dialogs:
                self.console.show_panel(panel)

        return go

    def wheel(self, step: int) -> None:
        """A bar has nothing to scroll."""


class HeaderBar(Bar):
    TONE = "bar"

    def draw(self, width: int, height: int) -> list[Line]:
        name = [Span("Doorward ", "bold")] if width >= 100 else []
        if (status := self.daemon.status) is None:
            return [[*name, Span(" NO DAEMON ", "bad badge") if self.daemon.is_lost else muted("Attaching…")]]
        mode, count = wording.mode(status), len(self.daemon.cards)
        left = [*name, Span(f" {mode.text} ", f"{mode.tone} badge", self.going_to("permissions"))]
        if status["unlocks"]:
            left.append(Span(f" {self.countdown(min(status['unlocks'].values()))} left", f"{mode.tone} bold"))
        pending = Span(f" ◆ {count} pending ", "warn badge") if count else muted("0 pending")
        url = status["url"] or "no endpoint"
        room = width - width_of([*left, pending]) - 5
        choices = [(url, True), (url.removeprefix("http://").removesuffix("/mcp"), True)]
        for address, by_name in [*choices, (choices[1][0], False)]:
            sources = toned(self._sources(status, by_name), "", self.going_to("sources"))
            if len(address) + width_of(sources) <= room:
                break
        return [
            spread([*left, muted(f"  {address}  "), *sources], toned([pending], "", self.going_to("pending")), width)
        ]

    def _sources(self, status: Status, by_name: bool) -> Line:
        sources = status["sources"]
        if by_name:
            return joined(([wording.source_sign(source), Span(f" {_health(source)}")] for source in sources), "  ")
        online = sum(source["state"] == "online" for source in sources)
        return [
            Span("● ", "good") if online == len(sources) else Span("✕ ", "bad"),
            Span(f"{online}/{len(sources)} up"),
        ]


def _health(source: SourceStatus) -> str:
    if source["state"] != "online":
        return f"{source['name']} {wording.source_state(source)}"
    return f"{source['name']} ▲{source['withheld']}" if source["withheld"] else source["name"]


class TabBar(Bar):
    TONE = "bar"
    MARGIN = 0

    def draw(self, width: int, height: int) -> list[Line]:
        entries = self.console.panel_entries()
        is_roomy = width >= sum(width_of([Span(entry.title)]) + 4 for entry in entries)
        tabs = []
        for number, entry in enumerate(entries, 1):
            is_current = entry.name == self.console.current_panel
            tab = [Span(f" {number} ", "accent")]
            if is_roomy or is_current:
                tab.append(muted(f"{entry.title} "))
            tabs += toned(tab, "here" if is_current else "", self.going_to(entry.name))
        return [tabs]


class ProblemBar(Bar):
    """What needs the operator now. It has no rows when all is well."""

    def draw(self, width: int, height: int) -> list[Line]:
        problems = self.daemon.status["problems"] if self.daemon.status else []
        if self.daemon.is_lost:
            problems = ["The daemon is not answering. Reconnecting by itself; S starts it again."]
        return brief([row for text in problems for row in _notice(text, "error", width)], _MOST_ROWS)


class FooterBar(Bar):
    """The keys that work now, or what the last one did. An error, alert or news stays until the next key."""

    TONE = "bar"

    def __init__(self, console: Console) -> None:
        super().__init__(console)
        self._notice: tuple[str, str] | None = None
        self._fading: Timer | None = None

    def say(self, text: str, kind: NoticeKind) -> None:
        self.clear_notice()
        self._notice = text, kind
        if kind in ("done", "warn"):
            self._fading = self.set_timer(_NOTICE_SECONDS, self.clear_notice)
        self.redraw()

    def clear_notice(self) -> None:
        if self._fading:
            self._fading.stop()
        if self._notice:
            self._notice = None
            self.redraw()

    def draw(self, width: int, height: int) -> list[Line]:
        if self.console.dialogs and self.console.dialogs[-1].IS_INLINE:
            return self.console.active.draw(width, 1)
        if self._notice:
            return brief(_notice(*self._notice, width), _MOST_ROWS)
        hints, taken = [], set[str]()
        for key in self.console.key_map():
            if key.hint and key.shown[0] not in taken:
                hints.append(self._hint("←→" if key.shown[0] == "→" else key.shown[0], key.hint, key))
            taken.update(key.shown)
        always = [] if self.console.dialogs else [("!", "all off"), (":", "commands"), ("?", "help"), ("q", "quit")]
        ends = [self._hint(name, hint) for name, hint in always]
        for spare in (1, 2, 0):  # the panel's own keys matter more than any of these but help
            if ends and width_of(joined([*hints, *ends], "  ")) > width:
                del ends[spare]
        while hints and width_of(joined([*hints, *ends], "  ")) > width:
            hints.pop()
        return [spread(joined(hints, "  "), joined(ends, "  "), width)]

    def _hint(self, shown: str, hint: str, key: Key | None = None) -> Line:
        name = key.names.split()[0] if key else shown
        return toned(
            [Span(shown, "accent bold"), Span(f" {hint}", "" if key else "muted")],
            "",
            partial(self.console.press, name),
        )


def _notice(text: str, kind: str, width: int) -> list[Line]:
    sign, tone = _NOTICES.get(kind, ("▲", "warn"))
    return wrap([Span(text[: width * _MOST_ROWS + 1])], width, [Span(f"{sign} ", f"{tone} bold")], [Span("  ")])
