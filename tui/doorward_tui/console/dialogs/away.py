"""What happened since a console was last attached."""

from functools import partial

from doorward.api.messages import Absence, HistoryRow
from doorward_tui.console.toolkit.dialog import WidePageDialog
from doorward_tui.console.toolkit.lines import BLANK, Line, Span, joined, muted, wrap
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text import wording


def away_summary(while_away: Absence, width: int, *, cut: bool = False) -> list[Line]:
    if while_away["since_at"] is None or not wording.tally(while_away):
        return []

    def entry(row: HistoryRow) -> list[Line]:
        about = wording.outcome(row["outcome"]) if row["outcome"] else muted(row["kind"])
        start = [muted(f"{wording.clock(row['time'])} "), about, Span(" ")]
        text = [Span(f"{row['client']}: " if row["kind"] == "call" else ""), Span(row["summary"])]
        return [[*start, *text]] if cut else wrap([*start, *text], width, [], [Span("    │ ", "faint")])

    title = [Span("While you were away", "bold"), muted(f", since {wording.clock(while_away['since_at'])}")]
    counts = joined(
        [Span(f"{wording.outcome(name).text} {count:,}", wording.outcome(name).tone)]
        for name, count in while_away["calls"].items()
    )
    entries = [line for row in [*while_away["expired"], *while_away["events"]] for line in entry(row)]
    return [title, *wrap(counts or [muted("No calls.")], width), *([BLANK, *entries] if entries else [])]


async def show_away_summary(console: Console) -> None:
    while_away = console.daemon.while_away
    if while_away is None or not wording.tally(while_away):
        console.say("Nothing happened while you were away.")
    else:
        await WidePageDialog(console, "Since the last visit", partial(away_summary, while_away)).ask()
