"""The record, newest first. Only the rows near the cursor are held, so its size makes no difference."""

import asyncio
from functools import partial

from doorward.api.messages import HistoryQuery, HistoryRow, Topic
from doorward.errors import DoorwardError
from doorward_tui.console.toolkit.keys import FAR, Key, movement
from doorward_tui.console.toolkit.lines import Line, Span, cell, column_width, muted, spread, wrap
from doorward_tui.console.toolkit.panel import Panel
from doorward_tui.console.toolkit.scrolling import RowList
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text import wording

_PAUSE_SECONDS = 0.3  # between live updates, each of which redraws the page
_ADVICE = "Every call appears here, redacted, with its outcome and who decided."


class HistoryPanel(Panel):
    def __init__(self, console: Console) -> None:
        super().__init__(console)
        self._criteria: dict[str, str] = {}  # as typed
        self._narrowing: HistoryQuery = {}
        self._rows: RowList[HistoryRow] = RowList(lambda row: row["id"])
        self._terms = ""  # the filter that the rows in hand were read with
        self._is_following = True
        self._wants_oldest = self._has_newer = self._has_older = self._is_stale = self._is_reading = False
        self._problem: str | None = None  # None until the first page is in

    def refill(self) -> None:
        self._read_now()

    def set_filter(self, text: str) -> None:
        self._follow()
        super().set_filter(text)

    def daemon_changed(self, topic: Topic) -> None:
        if topic == "history":
            self._is_stale = True
            if not self._is_reading:
                self._read_now()

    def on_resize(self) -> None:
        if self._has_older and len(self._rows.items) < self.size.height:
            self._read_now()

    def draw(self, width: int, height: int) -> list[Line]:
        terms = self._terms
        top: list[Line] = [[muted("Filter "), Span(terms, "warn bold")]] if terms else []
        if self._problem and self.daemon.is_lost:  # the banner says so
            return top
        if self._problem:
            return [*top, *wrap([Span(self._problem, "bad")], width, [Span("✕ ", "bad")], [Span("  ")])]
        if not (rows := self._rows.items):
            words = ("Nothing matches the filter.", "Esc clears it.") if terms else ("No calls yet.", _ADVICE)
            return [] if self._problem is None else [*top, *self.empty(*words, width)]
        self._is_following &= self._rows.at == 0
        widths = {
            "TIME": column_width((wording.clock(row["time"], seconds=True) for row in (rows[0], rows[-1])), 16),
            "OUTCOME": 11,
            "CLIENT": column_width((row["client"] or "" for row in rows), 12, least=6) + 1,
            "SOURCE": column_width((row["source"] or "" for row in rows), 12, least=6) + 1 if width >= 90 else 0,
            "TOOL": column_width((row["tool"] or "" for row in rows), 24, least=4) + 1 if width >= 110 else 0,
        }
        titles = [
            Span("  "),
            *(span for title, size in widths.items() for span in cell(title, size, "muted")),
            muted("WHAT"),
        ]
        state = Span("● following", "good") if self._is_following else Span("‖ paused, g follows", "warn")
        top.append(spread(titles, [state], width))
        render = partial(_history_row, widths=list(widths.values()))
        return [*top, *self._rows.window(render, width, height - len(top), active=self.is_current, scroll_bar=False)]

    def key_map(self) -> list[Key]:
        row = self._rows.selected
        return [
            Key(
                "escape",
                "clear filter",
                "Clear the search and the filters",
                self._clear,
                bool(self.filter or self._criteria),
            ),
            Key("enter", "details", "Show this call's details and timeline", self._show_details, row is not None),
            Key("/", "search", "Search the text of all calls", self.type_filter),
            Key("f", "filter", "Filter by client, source, tool, target, tier, outcome, time", self._edit_criteria),
            Key("e", "export", "Export what matches, as JSON Lines or CSV", self._export),
            Key("v", "verify", "Verify the record's hash chain", self._verify),
            *movement(self._move, self.page),
        ]

    @property
    def _whole_query(self) -> HistoryQuery:
        return {**self._narrowing, "search": self.filter} if self.filter else self._narrowing

    def _move(self, step: int) -> None:
        self._rows.move(step)
        self._wants_oldest = step == FAR
        self._is_following = step == -FAR or (step < 0 and self._rows.at == 0 and not self._has_newer)
        below = len(self._rows.items) - self._rows.at
        if (
            (self._has_newer and self._rows.at <= self.page)
            or (self._has_older and below <= self.page)
            or self._is_following
        ):
            self._is_stale = True
            if abs(step) == FAR or not self._is_reading:
                self._read_now()

    def _follow(self) -> None:
        self._rows.move(-FAR)
        self._is_following, self._wants_oldest = True, False

    def _read_now(self) -> None:
        self._is_stale = self._is_reading = self.display
        if self.display:
            self.restart(self._keep_reading)

    async def _keep_reading(self) -> None:
        while self._is_stale and self.display:
            self._is_stale = False
            try:
                await self._read()
                self._problem = ""
            except DoorwardError as error:
                self._problem = error.message
            self.redraw()
            await asyncio.sleep(_PAUSE_SECONDS)
        self._is_reading = False

    async def _read(self) -> None:
        """A row's outcome changes after it first appears, so all that is held is read again."""
        cursor, was_following, to_oldest = self._rows.selected, self._is_following, self._wants_oldest
        query: HistoryQuery = {
            **self._whole_query,
            "limit": (1 if was_following else 3) * max(self.size.height, 24) + 10,
        }
        terms = [f"“{self.filter}”" if self.filter else "", *(" ".join(pair) for pair in self._criteria.items())]
        asked = self._whole_query
        newer: list[HistoryRow] = []
        older: list[HistoryRow] = []
        if was_following or cursor is None:
            older = await self.console.call(self.api.history, query)
        else:
            newer = await self.console.call(self.api.history, {**query, "after": 0 if to_oldest else cursor["id"]})
            if not to_oldest:
                older = await self.console.call(self.api.history, {**query, "before": cursor["id"] + 1})
        if asked != self._whole_query:  # the filter has changed meanwhile
            return
        self._terms = " · ".join(filter(None, terms))
        self._has_newer, self._has_older = len(newer) == query["limit"], len(older) == query["limit"]
        line = self._rows.at - self._rows.top
        self._rows.fill([{**row, "arguments": {}} for row in [*reversed(newer), *older]])
        self._rows.top = max(0, self._rows.at - line)  # the page holds still while newer rows come in above it
        if to_oldest or self._is_following:
            self._rows.move(FAR if to_oldest else -FAR)
            self._wants_oldest = False

    def _clear(self) -> None:
        self._criteria, self._narrowing = {}, {}
        self.set_filter("")

    async def _show_details(self) -> None:
        from doorward_tui.console.dialogs.history import show_details

        await show_details(self.console, self._rows.items[self._rows.at]["id"])

    async def _edit_criteria(self) -> None:
        from doorward_tui.console.dialogs.history import ask_criteria

        await ask_criteria(self.console, self._criteria, self._narrow)

    async def _narrow(self, criteria: dict[str, str], query: HistoryQuery) -> None:
        """Reads before the form closes, so that the screen is painted once."""
        self._criteria, self._narrowing = criteria, query
        self._follow()
        await self._read()

    async def _export(self) -> None:
        from doorward_tui.console.dialogs.history import export

        await export(self.console, self._whole_query)

    async def _verify(self) -> None:
        self.console.say("Verifying the record…", "busy")
        found = await self.console.call(self.api.verify)
        if found["fault"]:
            self.console.say(found["fault"], "error")
        else:
            self.console.say(
                f"The record is intact through entry {found['entries']:,}. Its head is {found['head']}", "news"
            )


def _history_row(row: HistoryRow, widths: list[int]) -> Line:
    outcome = wording.outcome(row["outcome"]) if row["outcome"] else muted(row["kind"])
    columns = [
        muted(wording.clock(row["time"], seconds=True)),
        outcome,
        Span(row["client"] or ""),
        muted(row["source"] or ""),
        muted(row["tool"] or ""),
    ]
    cells = [
        span for column, size in zip(columns, widths, strict=True) for span in cell(column.text, size, column.tone)
    ]
    cause = [muted(f" · {row['error']}")] if row["error"] and row["error"] != row["outcome"] else []
    return [*cells, Span(row["summary"] or row["tool"] or "", "" if row["kind"] == "call" else "muted"), *cause]
