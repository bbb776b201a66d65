"""What happened since a console was last attached."""

from functools import partial

from doorward.api.messages import Absence, HistoryRow
from doorward_tui.desk import Desk
from doorward_tui.dialogs.dialog import WidePage
from doorward_tui.text import wording
from doorward_tui.widgets.lines import BLANK, Line, Span, joined, muted, wrap


def absence_lines(absence: Absence, width: int, *, cut: bool = False) -> list[Line]:
    if absence["since_at"] is None or not wording.tally(absence):
        return []

    def entry(row: HistoryRow) -> list[Line]:
        about = wording.outcome(row["outcome"]) if row["outcome"] else muted(row["kind"])
        start = [muted(f"{wording.clock(row['time'])} "), about, Span(" ")]
        text = [Span(f"{row['client']}: " if row["kind"] == "call" else ""), Span(row["summary"])]
        return [[*start, *text]] if cut else wrap([*start, *text], width, [], [Span("    │ ", "faint")])

    title = [Span("While you were away", "bold"), muted(f", since {wording.clock(absence['since_at'])}")]
    counts = joined(
        [Span(f"{wording.outcome(name).text} {count:,}", wording.outcome(name).tone)]
        for name, count in absence["calls"].items()
    )
    entries = [line for row in [*absence["expired"], *absence["events"]] for line in entry(row)]
    return [title, *wrap(counts or [muted("No calls.")], width), *([BLANK, *entries] if entries else [])]


async def open_absence(desk: Desk) -> None:
    absence = desk.link.absence
    if absence is None or not wording.tally(absence):
        desk.say("Nothing happened while you were away.")
    else:
        await desk.ask(WidePage(desk, "Since the last visit", partial(absence_lines, absence)))
