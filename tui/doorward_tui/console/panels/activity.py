"""Activity: calls over time, who and what was busiest, the sources' health, and limits in use.

It asks the daemon again only after news, and only while it is on screen, so an idle console sends nothing.
"""

import asyncio
import time
from contextlib import suppress
from functools import partial
from itertools import islice, zip_longest
from math import ceil
from typing import cast

from doorward.api.messages import Activity, HistoryQuery, LimitUse, Outcome, SourceStatus, Timeline
from doorward.errors import DoorwardError
from doorward.words import _
from doorward_tui.console.toolkit.keys import Key, movement
from doorward_tui.console.toolkit.lines import (
    Line,
    Span,
    cell,
    column_width,
    fit,
    joined,
    muted,
    rule,
    spread,
    toned,
    width_of,
    with_aside,
)
from doorward_tui.console.toolkit.panel import Panel
from doorward_tui.text import wording
from doorward_tui.text.figures import seconds_text
from doorward_tui.text.terms import term

_PERIODS = (86400, 7 * 86400, 30 * 86400, 3600)
_LEAST_PAUSE_SECONDS = 1.0
_PAUSE_FACTOR = 20  # times as long as the daemon took, so that watching costs it little
_EIGHTHS = " ▁▂▃▄▅▆▇█"
_METER_CELLS = 8
_NOTABLE: tuple[Outcome, ...] = ("refused", "denied", "expired", "voided", "failed", "unknown")


class ActivityPage:
    """The cursor moves over a grid of figures, which each frame lays out anew. Enter opens a figure's rows."""

    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        self._console = panel.console
        self._activity: Activity | None = None
        self._period = _PERIODS[0]
        self._is_stale = True
        self._is_reading = False
        self._grid: list[list[HistoryQuery]] = []
        self._row = self._column = 0

    def mark_stale(self, *, is_shown: bool) -> None:
        self._is_stale = True
        if is_shown and not self._is_reading:
            self._panel.redraw()

    def draw(self, width: int, height: int) -> list[Line]:
        if self._is_stale and not self._is_reading:
            self._is_reading = True
            self._panel.restart(self._read)
        self._grid = []
        activity = self._activity
        if activity is None or height < 2:
            return []
        lines = self._layout(activity, width, height)
        if not (self._row < len(self._grid) and self._column < len(self._grid[self._row])):
            self._move(0, 0)  # the figure under the cursor has gone
            self._grid = []
            lines = self._layout(activity, width, height)
        return lines[:height]

    def key_map(self) -> list[Key]:
        if not self._grid:
            return []
        return [
            Key("enter", _("show rows"), _("Show the rows behind this figure"), self._open_rows),
            Key("s", _("report"), _("Sum up what each client changed, read and was refused"), self._show_report),
            Key("p", _("period"), _("Show an hour, a day, a week or a month"), self._next_period),
            Key("h left", "", "", partial(self._move, 0, -1)),
            Key("l right", "", "", partial(self._move, 0, 1)),
            *movement(lambda rows: self._move(rows, 0), self._panel.page),
        ]

    async def _read(self) -> None:
        self._is_stale = False
        started = time.monotonic()
        with suppress(DoorwardError):  # the bars say what is wrong with the daemon or its record
            self._activity = await self._console.call(self._console.api.activity, self._period)
        self._panel.redraw()
        await asyncio.sleep(max(_LEAST_PAUSE_SECONDS, _PAUSE_FACTOR * (time.monotonic() - started)))
        self._is_reading = False
        if self._is_stale:
            self._panel.redraw()
            return
        windows = [limit["seconds"] for limit in self._activity["limits"] if limit["used"]] if self._activity else []
        if windows:  # a limit frees up with no news
            await asyncio.sleep(min(windows) / 4)
            self.mark_stale(is_shown=True)

    def _move(self, rows: int, columns: int) -> None:
        self._row = max(0, min(self._row + rows, len(self._grid) - 1))
        self._column = max(0, min(self._column + columns, len(self._grid[self._row]) - 1))

    def _open_rows(self) -> None:
        self._open_history(self._grid[self._row][self._column])

    def _open_history(self, query: HistoryQuery) -> None:
        from doorward_tui.console.panels.history import open_history  # on first use, to keep the first frame quick

        open_history(self._console, query)

    async def _show_report(self) -> None:
        from doorward_tui.console.dialogs.reports import ReportDialog

        report = await self._console.call(self._console.api.report, time.time() - self._period)
        self._open_history(await ReportDialog(self._console, report).ask())

    def _next_period(self) -> None:
        self._period = _PERIODS[(_PERIODS.index(self._period) + 1) % len(_PERIODS)]
        self._is_stale, self._is_reading = True, False

    # Laying out

    def _layout(self, activity: Activity, width: int, height: int) -> list[Line]:
        """The sources and the limits come last, but get their room first."""
        status = self._panel.daemon.status
        sources = sorted(status["sources"] if status else [], key=lambda source: source["state"] == "online")
        limits = sorted(activity["limits"], key=lambda limit: -limit["used"] / max(limit["most"], 1))
        most = max(1, height // 5)
        lines = self._summary(activity, width)
        room = height - len(lines) - len(sources[:most]) - len(limits[:most]) - bool(sources)
        if activity["outcomes"] and room >= 6:
            chart_rows = min(room // 3, 8)
            lines += self._chart(activity["timeline"], width, chart_rows)
            room -= chart_rows + 1
        if activity["outcomes"] and room >= 2:
            lines += self._busiest(activity, width, room - 1)
        if sources:
            title = _("Sources")
            if len(sources) > most:
                title = _("Sources, {shown} of {count}").format(shown=most, count=len(sources))
            lines.append(rule([Span(title, "bold")], width))
        name_width = column_width((source["name"] for source in sources), 16, least=8)
        lines += [self._source(source, activity, name_width) for source in sources[:most]]
        return [*lines, *(self._limit(limit, name_width) for limit in limits[:most])]

    def _figure(self, spans: Line, query: HistoryQuery, *, starts_row: bool = False) -> Line:
        """Puts it on the grid, and marks it if the cursor is there."""
        assert self._activity is not None
        if starts_row:
            self._grid.append([])
        place = len(self._grid) - 1, len(self._grid[-1])
        self._grid[-1].append({"kinds": ["call"], "since": self._activity["since_at"], **query})
        is_selected = place == (self._row, self._column) and self._panel.is_current
        return toned(spans, "selected" if is_selected else "", partial(self._select, *place))

    def _select(self, row: int, column: int) -> None:
        self._row, self._column = row, column

    def _summary(self, activity: Activity, width: int) -> list[Line]:
        outcomes = activity["outcomes"]
        figures: list[tuple[Span, HistoryQuery]] = [
            (Span(_("calls {count:,}").format(count=sum(outcomes.values())), "bold"), {}),
            (Span(_("changes {count:,}").format(count=activity["changes"]), "accent"), {"changes": True}),
            (Span(_("unattended {count:,}").format(count=activity["unattended"]), "accent"), {"unattended": True}),
        ]
        for name in _NOTABLE:
            if outcomes.get(name):
                figures.append(
                    (Span(f"{term(name)} {outcomes[name]:,}", wording.outcome(name).tone), {"outcome": name})
                )
        rows: list[list[Line]] = []
        for span, query in figures:
            starts_row = not rows or width_of(joined([*rows[-1], [span]])) > width
            if starts_row:
                rows.append([])
            rows[-1].append(self._figure([span], query, starts_row=starts_row))
        title = _("Activity over {period}").format(period=wording.duration_text(self._period))
        return [rule([Span(title, "bold")], width), *map(joined, rows)]

    def _chart(self, timeline: Timeline, width: int, rows: int) -> list[Line]:
        merged = ceil(len(timeline["calls"]) / width)  # bars to a column, in a narrow panel
        seconds = timeline["bar_seconds"] * merged
        calls, not_run = _in_sums(timeline["calls"], merged), _in_sums(timeline["not_run"], merged)
        cells, peak = width // len(calls), max(*calls, 1)
        lines: list[list[Span]] = [[] for _row in range(rows)]
        self._grid.append([])
        caption = _("peak {count:,} in {period}").format(count=peak, period=wording.duration_text(seconds))
        for at, count in enumerate(calls):
            start = timeline["start_at"] + at * seconds
            tone = "warn" if not_run[at] * 2 > count else "good"
            eighths = ceil(count * rows * 8 / peak)
            bar: Line = [Span(_EIGHTHS[max(0, min(eighths - 8 * row, 8))] * cells, tone) for row in range(rows)]
            if count:
                if (self._row, self._column) == (len(self._grid) - 1, len(self._grid[-1])):
                    caption = _("{count:,} from {time}").format(count=count, time=wording.clock(start))
                    bar = toned(bar, "accent")  # a full block hides the cursor's background
                query = cast(
                    HistoryQuery, {"since": start, "until": start + seconds} if at else {"until": start + seconds}
                )
                bar = self._figure(bar, query)
            else:
                bar = [Span("▁" * cells, "faint"), *bar[1:]]
            for line, span in zip(lines, bar, strict=True):
                line.append(span)
        if not self._grid[-1]:
            self._grid.pop()
        start_and_caption = [muted(wording.clock(timeline["start_at"])), Span("  "), muted(caption)]
        axis = with_aside(start_and_caption, [muted(_("now"))], cells * len(calls))
        return [*reversed(lines), axis]

    def _busiest(self, activity: Activity, width: int, rows: int) -> list[Line]:
        columns = {"client": activity["clients"], "tool": activity["tools"], "target": activity["chats"]}
        widths = [width * 25 // 100, width * 36 // 100]
        widths.append(width - sum(widths) - 4)
        if self._panel.is_on_phone:
            del columns["target"]
            widths = [width // 3, width - width // 3 - 2]
        names = {"client": _("Clients"), "tool": _("Tools"), "target": _("Chats")}
        titles = [rule([Span(names[key], "bold")], its) for key, its in zip(columns, widths, strict=True)]
        lines: list[Line] = [joined(titles, "  ")]
        for items in islice(zip_longest(*(ranking["top"].items() for ranking in columns.values())), rows):
            self._grid.append([])
            cells: list[Line] = []
            for key, item, its_width in zip(columns, items, widths, strict=True):
                if item is None:
                    cells.append(fit([], its_width))
                    continue
                name, count = item
                label = activity["names"].get(name, name) if key == "target" else name
                spans = spread([Span(label)], [muted(f"{count:,}")], its_width)
                cells.append(self._figure(spans, cast(HistoryQuery, {key: name})))
            lines.append(joined(cells, "  "))
        return lines

    def _source(self, source: SourceStatus, activity: Activity, name_width: int) -> Line:
        sign = wording.source_sign(source)
        name = [sign, Span(" "), *cell(source["name"], name_width), *cell(term(source["state"]), 10, sign.tone)]
        used = activity["sources"].get(source["name"])
        if source["state"] != "online":
            return [*name, muted(source["detail"])]
        if used is None:
            return name
        calls = Span(_("calls {count:,}").format(count=used["calls"]))
        parts = [self._figure([calls], {"source": source["name"]}, starts_row=True)]
        if used["failed"]:
            failed = Span(f"{term('failed')} {used['failed']:,}", "bad")
            parts.append(self._figure([failed], {"source": source["name"], "outcome": "failed"}))
        if used["latency"] and not self._panel.is_on_phone:
            median, p95 = seconds_text(used["latency"]["median"]), seconds_text(used["latency"]["p95"])
            parts.append([muted(_("median {median}, p95 {p95}").format(median=median, p95=p95))])
        return [*name, *joined(parts)]

    def _limit(self, limit: LimitUse, name_width: int) -> Line:
        query: HistoryQuery = {"since": time.time() - limit["seconds"], "changes": True}
        if limit["kind"] == "budget":
            name, kind = limit["name"], _("budget")
            query["source"] = limit["name"]
        else:
            name, kind = _("rule {number}").format(number=limit["name"]), _("limit")
            query["decided_by"] = f"rule:{limit['name']}"
        filled = min(ceil(_METER_CELLS * limit["used"] / max(limit["most"], 1)), _METER_CELLS)
        tone = "warn" if limit["used"] >= limit["most"] else "good"
        text = _("{used:,} of {most:,} in {period}").format(
            used=limit["used"], most=limit["most"], period=wording.duration_text(limit["seconds"])
        )
        meter = [Span("■" * filled, tone), Span("·" * (_METER_CELLS - filled), "faint"), Span(f" {text}")]
        return [
            Span("  "),
            *cell(name, name_width),
            *cell(kind, 0 if self._panel.is_on_phone else 10, "muted"),
            *self._figure(meter, query, starts_row=True),
        ]


def _in_sums(counts: list[int], size: int) -> list[int]:
    return [sum(counts[start : start + size]) for start in range(0, len(counts), size)]
