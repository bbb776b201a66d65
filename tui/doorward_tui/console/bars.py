"""The rows above and below the panels."""

from collections.abc import Callable
from functools import partial

from textual.timer import Timer

from doorward.api.messages import SourceStatus, Status, Topic
from doorward.words import _, translate
from doorward_tui.console.toolkit.document import Document, brief, for_each, wrapped
from doorward_tui.console.toolkit.keys import shown_name
from doorward_tui.console.toolkit.lines import Line, Span, joined, muted, spread, toned, width_of
from doorward_tui.console.toolkit.scrolling import padded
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
        left = [Span("Doorward ", "bold")] if width >= 100 else []
        status = self.daemon.status
        if self.daemon.is_lost:
            return [[*left, Span(f" {_('NO DAEMON')} ", "bad badge")]]
        if status is None:
            return [[*left, muted(_("Attaching…"))]]
        mode = wording.mode(status)
        left.append(Span(f" {mode.text} ", f"{mode.tone} badge", self.going_to("permissions")))
        mode_ends_at = _end_of_mode(status)
        if mode_ends_at:
            time_left = self.countdown(mode_ends_at)
            if not self.is_on_phone:
                time_left = _("{time} left").format(time=time_left)
            left.append(Span(f" {time_left}", f"{mode.tone} bold"))
        right = toned([self._pending_count()], "", self.going_to("pending"))
        left += self._address_and_sources(status, width - width_of([*left, *right]) - 2)
        return [spread(left, right, width)]

    def _pending_count(self) -> Span:
        text = _("{count} pending").format(count=len(self.daemon.undecided_cards))
        if self.daemon.undecided_cards:
            return Span(f" ◆ {text} ", "warn badge")
        return muted(text)

    def _address_and_sources(self, status: Status, room: int) -> Line:
        """The fullest form that fits. The address goes first, since the sources' health matters more."""
        sources = status["sources"]
        url = status["url"] or _("no endpoint")
        short_url = url.removeprefix("http://").removesuffix("/mcp")
        by_name = joined(([wording.source_sign(each), Span(f" {_health(each)}")] for each in sources), "  ")
        forms = [
            (f"  {url}  ", by_name),
            (f"  {short_url}  ", by_name),
            ("  ", by_name),
            ("  ", _sources_up(sources, _("{online}/{total} up"))),
            (" ", _sources_up(sources, "{online}/{total}")),
        ]
        for address, health in forms:
            spans = [muted(address), *toned(health, "", self.going_to("sources"))]
            if width_of(spans) <= room:
                break
        return spans


def _end_of_mode(status: Status) -> float | None:
    """When a timed unlock will change the mode. "READ-ONLY 5m left" must not stand for an unlock that has no effect."""
    if not status["enabled"]:
        return None
    if status["read_only"]:
        return status["unlocks"].get("enabled")
    return min(status["unlocks"].values(), default=None)


def _sources_up(sources: list[SourceStatus], template: str) -> Line:
    online = sum(source["state"] == "online" for source in sources)
    sign = Span("● ", "good") if online == len(sources) else Span("✕ ", "bad")
    return [sign, Span(template.format(online=online, total=len(sources)))]


def _health(source: SourceStatus) -> str:
    if source["state"] != "online":
        return f"{source['name']} {wording.source_state(source)}"
    if source["withheld"]:
        return f"{source['name']} ▲{source['withheld']}"
    return source["name"]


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
            problems = [_("The daemon is not answering. Reconnecting by itself; S starts it again.")]
        return brief(for_each(problems, lambda text: _notice(text, "error", width)), _MOST_ROWS)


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
            return padded(brief(_notice(*self._notice, width), _MOST_ROWS), 2 if self.is_on_phone else 1)
        if self.is_on_phone:
            return self._two_rows_of_hints(width)
        return [self._key_hints(self._own_hints(), width)]

    def _two_rows_of_hints(self, width: int) -> list[Line]:
        hints = self._own_hints()
        first: list[Line] = []
        while hints and width_of(joined([*first, hints[0]], "  ")) <= width:
            first.append(hints.pop(0))
        return [joined(first, "  "), self._key_hints(hints, width)]

    def _key_hints(self, hints: list[Line], width: int) -> Line:
        general = {}
        if not self.console.dialogs:
            labels = {"!": _("all off"), ":": _("commands"), "?": _("help"), "q": _("quit")}
            general = {name: self._hint(name, name, muted(label)) for name, label in labels.items()}

        def is_too_wide() -> bool:
            return width_of(joined([*hints, *general.values()], "  ")) > width

        for name in (":", "q", "!"):  # the panel's own keys matter more than any of these but help
            if is_too_wide():
                general.pop(name, None)
        while hints and is_too_wide():
            hints.pop()
        return spread(joined(hints, "  "), joined(general.values(), "  "), width)

    def _own_hints(self) -> list[Line]:
        hints = []
        taken: set[str] = set()  # of two keys with one name, only the first works
        for key in self.console.key_map():
            if key.hint and key.shown[0] not in taken:
                name = key.phone_name if self.is_on_phone else key.names.split()[0]
                shown = {"right": "←→", "h": "h l", "l": "h l"}.get(name, shown_name(name))
                if name:
                    hints.append(self._hint(name, shown, Span(key.hint)))
            taken.update(key.shown)
        return hints

    def _hint(self, name: str, shown: str, label: Span) -> Line:
        return toned([Span(shown, "accent bold"), Span(" "), label], "", partial(self.console.press, name))


def _notice(text: str, kind: str, width: int) -> Document:
    sign, tone = _NOTICES.get(kind, ("▲", "warn"))
    return wrapped(translate(text), width, "", [Span(f"{sign} ", f"{tone} bold")], [Span("  ")])
