"""The record, newest first. Only the rows near the cursor are held, so its size makes no difference."""

import asyncio
from collections.abc import Collection, Sequence
from functools import partial

from doorward.api.messages import HistoryQuery, HistoryRow, Topic
from doorward.errors import DoorwardError
from doorward.words import _, translate
from doorward_tui.console.toolkit.document import brief, wrapped
from doorward_tui.console.toolkit.keys import FAR, Key, movement
from doorward_tui.console.toolkit.lines import Line, Span, cell, column_width, muted, spread
from doorward_tui.console.toolkit.panel import Panel, column_titles, filter_heading
from doorward_tui.console.toolkit.scrolling import RowList
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text import wording
from doorward_tui.text.terms import term

_PAUSE_SECONDS = 0.3  # between live updates, each of which redraws the page


class HistoryPanel(Panel):
    def __init__(self, console: Console) -> None:
        super().__init__(console)
        self._criteria: dict[str, str] = {}  # as typed
        self._narrowing: HistoryQuery = {}
        self._rows: RowList[HistoryRow] = RowList(lambda row: row["id"])
        self._ticked: set[int] = set()  # rows to undo together
        self._terms = ""  # the filter that the rows in hand were read with
        self._is_following = True  # the cursor stays on the newest row
        self._wants_oldest = False  # G was pressed, and the oldest rows are not in hand yet
        self._has_newer = False  # the record goes on above the rows in hand
        self._has_older = False  # and below them
        self._is_stale = False  # the rows in hand must be read again
        self._is_reading = False
        self._problem: str | None = None  # None until the first page is in

    def refill(self) -> None:
        self._read_now()

    def set_filter(self, text: str) -> None:
        self._follow()
        super().set_filter(text)

    def show_only(self, query: HistoryQuery) -> None:
        from doorward_tui.console.dialogs.history import criteria_of

        self._criteria = criteria_of(query)
        self._narrowing = query
        self._rows.fill([])
        self._problem = None
        self.set_filter("")

    def daemon_changed(self, topic: Topic) -> None:
        if topic == "history":
            self._is_stale = True
            if not self._is_reading:
                self._read_now()

    def on_resize(self) -> None:
        if self._has_older and len(self._rows.items) < self.size.height:
            self._read_now()

    def draw(self, width: int, height: int) -> list[Line]:
        top = filter_heading(self._terms)
        if self._problem and self.daemon.is_lost:  # the banner says so
            return top
        if self._problem:
            return [*top, *brief(wrapped(self._problem, width, "bad", [Span("✕ ", "bad")], [Span("  ")]), height)]
        if self._problem is None and not self._rows.items:
            return []
        if not self._rows.items and self._terms:
            return [*top, *self.empty(_("Nothing matches the filter."), _("Esc or Backspace clears it."), width)]
        if not self._rows.items:
            advice = _("Every call appears here, redacted, with its outcome and who decided.")
            return self.empty(_("No calls yet."), advice, width)
        self._is_following &= self._rows.at == 0
        widths = _column_widths(self._rows.items, width)
        titles = column_titles(widths, _("WHAT"))
        render = partial(_history_row, widths=list(widths.values()), ticked=self._ticked)
        if self.is_on_phone:  # a row has room only for a sign, so the heading spells out the cursor's
            row = self._rows.items[self._rows.at]
            titles = [_outcome(row), Span(f" {row['client'] or ''}")]
            render = partial(_narrow_row, ticked=self._ticked)
        state = (
            Span("● " + _("following"), "good") if self._is_following else Span("‖ " + _("paused, g follows"), "warn")
        )
        if self._ticked:
            state = Span(_("{count} ticked, u undoes").format(count=len(self._ticked)), "accent")
        top.append(spread(titles, [state], width))
        return [*top, *self._rows.window(render, width, height - len(top), active=self.is_current, scroll_bar=False)]

    def key_map(self) -> list[Key]:
        row = self._rows.selected
        is_change = row is not None and _may_have_changed_something(row)
        return [
            Key("escape", _("untick"), _("Untick all rows"), self._ticked.clear, bool(self._ticked)),
            Key(
                "escape",
                _("clear filter"),
                _("Clear the search and the filters"),
                self._clear,
                bool(self.filter or self._criteria) and not self._ticked,
            ),
            Key("enter", _("details"), _("Show this call's details and timeline"), self._show_details, row is not None),
            Key("/", _("search"), _("Search the text of all calls"), self.type_filter),
            Key(
                "f", _("filter"), _("Filter by client, source, tool, target, token, outcome, time"), self._edit_criteria
            ),
            Key("e", _("export"), _("Export what matches, as JSON Lines or CSV"), self._export),
            Key("v", _("verify"), _("Verify the record's hash chain"), self._verify),
            Key("u", _("undo"), _("Undo this call, or the ticked ones"), self._undo, is_change or bool(self._ticked)),
            Key("space", "", _("Tick this row, to undo several together"), self._tick_row, is_change),
            Key("B", "", _("Back up the config, the record and the secrets"), self._back_up),
            *movement(self._move, self.page),
        ]

    @property
    def _whole_query(self) -> HistoryQuery:
        return {**self._narrowing, "search": self.filter} if self.filter else self._narrowing

    def _move(self, step: int) -> None:
        self._rows.move(step)
        self._wants_oldest = step == FAR
        self._is_following = step == -FAR or (step < 0 and self._rows.at == 0 and not self._has_newer)
        is_near_top = self._has_newer and self._rows.at <= self.page
        is_near_bottom = self._has_older and len(self._rows.items) - self._rows.at <= self.page
        if is_near_top or is_near_bottom or self._is_following:
            self._is_stale = True
            if abs(step) == FAR or not self._is_reading:
                self._read_now()

    def _follow(self) -> None:
        self._rows.move(-FAR)
        self._is_following = True
        self._wants_oldest = False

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
                self._problem = translate(error.message)
            self.redraw()
            await asyncio.sleep(_PAUSE_SECONDS)
        self._is_reading = False

    async def _read(self) -> None:
        """A row's outcome changes after it first appears, so all that is held is read again."""
        cursor = self._rows.selected
        was_following = self._is_following
        to_oldest = self._wants_oldest
        pages = 1 if was_following else 3  # someone who scrolls needs rows in reserve
        query: HistoryQuery = {**self._whole_query, "limit": pages * max(self.size.height, 24) + 10, "brief": True}
        terms = self._describe_filter()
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
        self._terms = terms
        self._has_newer = len(newer) == query["limit"]
        self._has_older = len(older) == query["limit"]
        line = self._rows.at - self._rows.top
        self._rows.fill([*reversed(newer), *older])
        self._rows.top = max(0, self._rows.at - line)  # the page holds still while newer rows come in above it
        if to_oldest or self._is_following:
            self._rows.move(FAR if to_oldest else -FAR)
            self._wants_oldest = False

    def _describe_filter(self) -> str:
        terms = [f"“{self.filter}”"] if self.filter else []
        if self._criteria:
            from doorward_tui.console.dialogs.history import criteria_labels

            labels = criteria_labels()
            terms += [f"{labels[key].lower()} {value}" for key, value in self._criteria.items()]
        return " · ".join(terms)

    def _clear(self) -> None:
        self._criteria = {}
        self._narrowing = {}
        self.set_filter("")

    async def _show_details(self) -> None:
        from doorward_tui.console.dialogs.history import show_details

        await show_details(self.console, self._rows.items[self._rows.at]["id"])

    async def _edit_criteria(self) -> None:
        from doorward_tui.console.dialogs.history import ask_criteria

        await ask_criteria(self.console, self._criteria, self._narrow)

    async def _narrow(self, criteria: dict[str, str], query: HistoryQuery) -> None:
        """Reads before the form closes, so that the screen is painted once."""
        self._criteria = criteria
        self._narrowing = query
        self._follow()
        await self._read()

    async def _export(self) -> None:
        from doorward_tui.console.dialogs.history import export

        await export(self.console, self._whole_query)

    def _tick_row(self) -> None:
        self._ticked ^= {self._rows.items[self._rows.at]["id"]}
        self._move(1)

    async def _undo(self) -> None:
        ids = sorted(self._ticked) or [self._rows.items[self._rows.at]["id"]]
        from doorward_tui.console.dialogs.recovery import undo

        await undo(self.console, ids)
        self._ticked.clear()

    async def _back_up(self) -> None:
        from doorward_tui.console.dialogs.recovery import back_up

        await back_up(self.console)

    async def _verify(self) -> None:
        self.console.say(_("Verifying the record…"), "busy")
        found = await self.console.call(self.api.verify)
        if found["fault"]:
            self.console.say(found["fault"], "error")
        else:
            self.console.say(
                _("The record is intact through entry {entries:,}. Its head is {head}").format(
                    entries=found["entries"], head=found["head"]
                ),
                "news",
            )


def open_history(console: Console, query: HistoryQuery) -> None:
    console.show_panel("history")
    panel = console.active
    assert isinstance(panel, HistoryPanel)
    panel.show_only(query)


def _outcome(row: HistoryRow) -> Span:
    return wording.outcome(row["outcome"]) if row["outcome"] else muted(f"· {term(row['kind'])}")


def _narrow_row(row: HistoryRow, ticked: Collection[int]) -> Line:
    outcome = _outcome(row)
    when = wording.clock(row["time"]).split()[0]  # the time today, and otherwise the day
    return [muted(f"{when} "), Span(outcome.text[:2], outcome.tone), *_what_happened(row, ticked)]


def _history_row(row: HistoryRow, widths: list[int], ticked: Collection[int]) -> Line:
    columns = [
        muted(wording.clock(row["time"], seconds=True)),
        _outcome(row),
        Span(row["client"] or ""),
        muted(row["source"] or ""),
        muted(row["tool"] or ""),
    ]
    spans = []
    for column, width in zip(columns, widths, strict=True):
        spans += cell(column.text, width, column.tone)
    return [*spans, *_what_happened(row, ticked)]


def _what_happened(row: HistoryRow, ticked: Collection[int]) -> Line:
    spans = []
    if row["id"] in ticked:
        spans.append(Span("[x] ", "accent bold"))
    if "undone_by" in row.get("facts", {}):
        spans.append(Span(_("(undone)") + " ", "warn"))
    spans.append(Span(row["summary"] or row["tool"] or "", "" if row["kind"] == "call" else "muted"))
    if row.get("facts", {}).get("gave"):
        spans.append(muted(f" · {wording.listed(row['facts']['gave'])}"))
    if row["error"] and row["error"] != row["outcome"]:
        spans.append(muted(f" · {row['error']}"))
    return spans


def _column_widths(rows: Sequence[HistoryRow], width: int) -> dict[str, int]:
    """By title. A narrow panel gives no width to the source and the tool."""
    times = [wording.clock(row["time"], seconds=True) for row in (rows[0], rows[-1])]
    client = column_width((row["client"] or "" for row in rows), 12, least=6) + 1
    source = column_width((row["source"] or "" for row in rows), 12, least=6) + 1
    tool = column_width((row["tool"] or "" for row in rows), 24, least=4) + 1
    return {
        _("TIME"): column_width(times, 16),
        _("OUTCOME"): 12,
        _("CLIENT"): client,
        _("SOURCE"): source if width >= 90 else 0,
        _("TOOL"): tool if width >= 110 else 0,
    }


def _may_have_changed_something(row: HistoryRow) -> bool:
    if row["kind"] != "call" or row["outcome"] not in ("ok", "unknown"):
        return False
    return row["tier"] != "read" or row["tool"] == "call_batch"  # a batch's own tier says nothing of its rows
