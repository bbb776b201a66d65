"""What happened since a console was last attached."""

from functools import partial

from doorward.api.messages import Absence, HistoryRow
from doorward.words import _
from doorward_tui.console.toolkit.dialog import WidePageDialog
from doorward_tui.console.toolkit.document import (
    Document,
    for_each,
    stack,
    wrapped,
)
from doorward_tui.console.toolkit.lines import BLANK, Span, joined, muted, wrap
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text import wording
from doorward_tui.text.terms import term


def away_summary(while_away: Absence, width: int, *, cut: bool = False) -> Document:
    """With `cut`, each entry has one row. It is empty if nothing happened."""
    if while_away["since_at"] is None or not wording.tally(while_away):
        return []
    title = _("While you were away, since {time}").format(time=wording.clock(while_away["since_at"]))
    counts = []
    for name, count in while_away["calls"].items():
        outcome = wording.outcome(name)
        counts.append([Span(f"{outcome.text} {count:,}", outcome.tone)])
    opening = [[Span(title, "bold")], *wrap(joined(counts) or [muted(_("No calls."))], width)]
    rows = [*while_away["expired"], *while_away["unattended"], *while_away["events"]]
    if not rows:
        return opening
    return stack(opening, [BLANK], for_each(rows, partial(_entry, width=width, cut=cut)))


def _entry(row: HistoryRow, width: int, cut: bool) -> Document:
    about = wording.outcome(row["outcome"]) if row["outcome"] else muted(term(row["kind"]))
    start = [muted(f"{wording.clock(row['time'])} "), about, Span(" ")]
    text = row["summary"]
    if row["kind"] == "call" and row["decided_by"] and row["outcome"] != "expired":
        text = _("{client}, unattended ({decider}): {call}").format(
            client=row["client"], decider=row["decided_by"], call=text
        )
    elif row["kind"] == "call":
        text = f"{row['client']}: {text}"
    if cut:
        return [[*start, Span(text)]]
    return wrapped(text, width, "", start, [Span("    │ ", "faint")])


async def show_away_summary(console: Console) -> None:
    while_away = console.daemon.while_away
    if while_away is None or not wording.tally(while_away):
        console.say(_("Nothing happened while you were away."))
    else:
        await WidePageDialog(console, _("Since the last visit"), partial(away_summary, while_away)).ask()
