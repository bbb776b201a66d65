"""The rows above and below the panels."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from textual.timer import Timer

from doorward.api.messages import SourceStatus, Status, Topic
from doorward_tui.text import wording
from doorward_tui.widgets.deck import PANELS
from doorward_tui.widgets.keys import Key
from doorward_tui.widgets.lines import Line, Span, brief, joined, muted, spread, toned, width_of, wrap
from doorward_tui.widgets.view import View

if TYPE_CHECKING:
    from doorward_tui.desk import Desk

_NOTICES = {"done": ("✓", "good"), "news": ("✓", "good"), "busy": ("…", "accent"), "error": ("✕", "bad")}
_NOTICE_SECONDS = 4
_MOST_ROWS = 5


class Bar(View):
    FITS_CONTENT = True

    def heard(self, topic: Topic) -> None:
        if topic != "history":
            self.redraw()

    def going_to(self, panel: str) -> Callable[[], object]:
        return lambda: self.desk.dialogs or self.desk.deck.show(panel)

    def wheel(self, step: int) -> None:
        """A bar has nothing to scroll."""


class Header(Bar):
    TONE = "bar"

    def draw(self, width: int, height: int) -> list[Line]:
        name = [Span("Doorward ", "bold")] if width >= 100 else []
        if (status := self.link.status) is None:
            return [[*name, Span(" NO DAEMON ", "bad badge") if self.link.is_lost else muted("Attaching…")]]
        mode, count = wording.mode(status), len(self.link.cards)
        left = [*name, Span(f" {mode.text} ", f"{mode.tone} badge", self.going_to("Permissions"))]
        if status["unlocks"]:
            left.append(Span(f" {self.countdown(min(status['unlocks'].values()))} left", f"{mode.tone} bold"))
        pending = Span(f" ◆ {count} pending ", "warn badge") if count else muted("0 pending")
        url = status["url"] or "no endpoint"
        room = width - width_of([*left, pending]) - 5
        choices = [(url, True), (url.removeprefix("http://").removesuffix("/mcp"), True)]
        for address, by_name in [*choices, (choices[1][0], False)]:
            sources = toned(self._sources(status, by_name), "", self.going_to("Sources"))
            if len(address) + width_of(sources) <= room:
                break
        return [
            spread([*left, muted(f"  {address}  "), *sources], toned([pending], "", self.going_to("Pending")), width)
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


class Tabs(Bar):
    TONE = "bar"
    MARGIN = 0

    def draw(self, width: int, height: int) -> list[Line]:
        current, tabs = self.desk.deck.current_name, []
        is_roomy = width >= sum(len(name) + 4 for name in PANELS)
        for number, name in enumerate(PANELS, 1):
            label = f"{name} " if is_roomy or name == current else ""
            tab = [Span(f" {number} ", "accent"), muted(label)]
            tabs += toned(tab, "here" if name == current else "", self.going_to(name))
        return [tabs]


class Banner(Bar):
    """What needs the operator now. It has no rows when all is well."""

    def draw(self, width: int, height: int) -> list[Line]:
        problems = self.link.status["problems"] if self.link.status else []
        if self.link.is_lost:
            problems = ["The daemon is not answering. Reconnecting by itself; S starts it again."]
        return brief([row for text in problems for row in _notice(text, "error", width)], _MOST_ROWS)


class Footer(Bar):
    """The keys that work now, or what the last one did. An error, alert or news stays until the next key."""

    TONE = "bar"

    def __init__(self, desk: "Desk") -> None:
        super().__init__(desk)
        self._notice: tuple[str, str] | None = None
        self._fading: Timer | None = None

    def say(self, text: str, kind: str) -> None:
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
        if self.desk.dialogs and self.desk.dialogs[-1].IS_INLINE:
            return self.desk.active.draw(width, 1)
        if self._notice:
            return brief(_notice(*self._notice, width), _MOST_ROWS)
        hints, taken = [], set[str]()
        for key in self.desk.key_map():
            if key.hint and key.shown[0] not in taken:
                hints.append(self._hint("←→" if key.shown[0] == "→" else key.shown[0], key.hint, key))
            taken.update(key.shown)
        always = [] if self.desk.dialogs else [("!", "all off"), (":", "commands"), ("?", "help"), ("q", "quit")]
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
            [Span(shown, "accent bold"), Span(f" {hint}", "" if key else "muted")], "", partial(self.desk.press, name)
        )


def _notice(text: str, kind: str, width: int) -> list[Line]:
    sign, tone = _NOTICES.get(kind, ("▲", "warn"))
    return wrap([Span(text[: width * _MOST_ROWS + 1])], width, [Span(f"{sign} ", f"{tone} bold")], [Span("  ")])
