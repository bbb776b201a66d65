"""`doorward history` and `doorward audit`."""

from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar, cast, get_args

import click

from doorward.api.client import OperatorApi
from doorward.api.messages import TIERS, HistoryDetail, HistoryQuery, HistoryRow, HistoryStep, Kind, Outcome
from doorward.errors import DaemonUnavailable, InvalidInput, RecordError
from doorward.words import _, translate
from doorward_tui.cli.connection import any_daemon, running_daemon
from doorward_tui.cli.options import Subcommand, SubcommandGroup, shared_options
from doorward_tui.cli.output import (
    TextTable,
    harmless_json,
    labelled,
    print_json,
    remark,
    report,
    save_file,
    say,
    say_quoted,
    to_json,
    warn,
)
from doorward_tui.cli.parameters import PAST_MOMENT, ParsedValue, configured
from doorward_tui.cli.positions import ResumePoint, check_restores, parse_resume_point
from doorward_tui.cli.questions import confirm
from doorward_tui.text.operators import decision_place
from doorward_tui.text.rows import fingerprint_of, read_facts
from doorward_tui.text.terms import term
from doorward_tui.text.wording import date_and_time, listed, sentences

F = TypeVar("F", bound=Callable[..., None])

_USUAL_LIMIT = 50  # the help of --limit names it too
_PAGE = 1000
_KINDS_IN_TABLE: list[Kind] = ["call", "moderation", "request"]


def _filters(command: F) -> F:
    options = [
        click.option("--search", help="Words that the row holds."),
        click.option("--since", type=PAST_MOMENT, help="From then on: 2h (ago), 2027-01-31 or 2027-01-31T14:30."),
        click.option("--until", type=PAST_MOMENT, help="Up to then. A date alone means its first moment."),
        click.option("--target", help="A chat or member, like group:30001, 20002 or 'private:*'."),
        click.option("--token", type=ParsedValue("fingerprint", fingerprint_of), help="Made or tried with this token."),
        click.option("--client", metavar="NAME", shell_complete=configured("clients")),
        click.option("--source", metavar="NAME", shell_complete=configured("bots", "upstreams")),
        click.option("--tool", metavar="NAME"),
        click.option("--tier", type=click.Choice(TIERS)),
        click.option("--outcome", type=click.Choice(get_args(Outcome))),
        click.option("--error", metavar="CODE", help="Like read_only or out_of_scope."),
        click.option("--decided-by", metavar="WHO", help="operator, token, grant, rule, or one like rule:2."),
        click.option("--changes", is_flag=True, help="Only what ran, other than reads."),
        click.option(
            "--unattended", is_flag=True, help="Only changes that ran on a grant, a rule or `confirm = token`."
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.command(cls=Subcommand)
@click.argument("id", type=click.IntRange(1, 2**62), required=False)
@click.option("--limit", type=click.IntRange(min=1), help="The latest so many.  [default: 50; --json: all]")
@click.option("--all", "everything", is_flag=True, help="Also changes of permissions, outages and every other event.")
@click.option("--follow", "-f", is_flag=True, help="Go on printing rows as they appear or change.")
@click.option(
    "--after",
    metavar="POSITION",
    type=ParsedValue("position", parse_resume_point),
    help="Rows that appeared or changed since that one.",
)
@_filters
def history(
    id: int | None, limit: int | None, everything: bool, follow: bool, after: ResumePoint | None, **filters: Any
) -> None:
    """Show the record of calls, oldest first; or with ID, one in full.

    The table also has the bots' moderation and request events. --json gives a line for each call.
    """
    query = _query(filters)
    if after is not None and limit is not None:
        raise click.UsageError(_("--after leaves no row out, so it takes no --limit."))
    if not everything and "token" not in query:
        query["kinds"] = ["call"] if shared_options().json else _KINDS_IN_TABLE
    table = TextTable([_("ID"), _("TIME"), _("CLIENT"), _("OUTCOME"), _("WHAT")], wraps=True)
    if id is not None:
        with any_daemon(with_sources=False) as api:
            detail = api.history_detail(id)
        _print_detail(detail)
    elif follow:
        with running_daemon() as api, suppress(KeyboardInterrupt):
            restore = check_restores(api, after) if after else None
            for rows in _follow(api, query, limit or _USUAL_LIMIT, after.position if after else None):
                _print_rows(rows, table, restore)
    elif after is not None:
        with any_daemon(with_sources=False) as api:
            restore = check_restores(api, after)
            _check_position(api, after.position)
            for rows in _changed_after(api, query, after.position):
                _print_rows(rows, table, restore)
    elif shared_options().json and limit is None:
        with any_daemon(with_sources=False) as api:
            for piece in api.export(query, "jsonl"):
                click.echo(harmless_json(piece).encode(), nl=False)
    else:
        count = limit or _USUAL_LIMIT
        with any_daemon(with_sources=False) as api:
            rows = _latest(api, query, count + 1)  # one more shows whether there are more
        _print_rows(rows[-count:], table)
        if not rows:
            remark(_("Nothing on the record matches.") if _query(filters) else _("No call is on the record yet."))
        elif len(rows) > count and limit is None:
            remark(_("These are the latest {count}. For more, add --limit.").format(count=count))


@click.group(cls=SubcommandGroup)
def audit() -> None:
    """Check the record's hash chain, or export the record."""


@audit.command()
@click.option("--against", metavar="HEAD", help="A head that an earlier check printed.")
def verify(against: str | None) -> None:
    """Check that no entry was edited, removed or reordered.

    Keep the head that it prints somewhere else. Only checking against it shows a cut tail or a rebuilt chain.
    """
    with any_daemon(with_sources=False) as api:
        found = api.verify(against)
    if not found["ok"]:
        report(found)
        raise RecordError(found["fault"] or _("The record is damaged."))
    verdict = _("The record is intact.")
    if against:
        verdict = _("The record is intact, and it holds the earlier head.")
    entries = _("Entries: {count:,}.").format(count=found["entries"])
    report(found, sentences(verdict, entries), _("Head: {head}").format(head=found["head"]))


@audit.command()
@click.option("--format", "form", type=click.Choice(["jsonl", "csv"]), help="By default jsonl, or csv for FILE.csv.")
@click.option("--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="A 0600 file, instead of stdout.")
@_filters
def export(form: str | None, output: Path | None, **filters: Any) -> None:
    """Write out every call and event that matches, oldest first."""
    if form is None:
        form = "csv" if output and output.suffix.lower() == ".csv" else "jsonl"
    if output and output.is_file():
        confirm(_("Replace {path}?").format(path=output))
    with any_daemon(with_sources=False) as api:
        pieces = (piece.encode() for piece in api.export(_query(filters), form))
        if output and str(output) != "-":
            save_file(output, pieces)
            report({"path": str(output), "format": form}, _("Wrote {path}.").format(path=output))
        else:
            for piece in pieces:
                click.echo(piece, nl=False)


def _query(filters: dict[str, Any]) -> HistoryQuery:
    return cast(
        HistoryQuery, {key: value for key, value in filters.items() if value is not None and value is not False}
    )


def _latest(api: OperatorApi, query: HistoryQuery, count: int) -> list[HistoryRow]:
    rows: list[HistoryRow] = []
    while len(rows) < count:
        page = api.history({**query, "limit": min(count - len(rows), _PAGE)})
        if not page:
            break
        rows += page
        query = {**query, "before": page[-1]["id"]}
    return rows[::-1]


def _follow(api: OperatorApi, query: HistoryQuery, count: int, after: int | None) -> Iterator[list[HistoryRow]]:
    """The latest rows or those after a position, then each row that appears or changes."""
    with closing(api.watch()) as news:
        heads = (head for topic, head in news if topic == "history")
        seen = first_head = next(heads, 0)
        shown: set[int] = set()
        if after is None:
            rows = _latest(api, query, count)
            yield rows
            shown = {row["position"] for row in rows}  # these may be newer than `seen`
        else:
            seen = after
        for head in chain([first_head], heads):
            _check_position(api, seen)
            for page in _changed_after(api, query, seen):
                yield [row for row in page if row["position"] not in shown]
                seen = page[-1]["position"]
            seen = max(seen, head)
    raise DaemonUnavailable(_("The daemon has stopped."))


def _changed_after(api: OperatorApi, query: HistoryQuery, position: int) -> Iterator[list[HistoryRow]]:
    """In the order of their positions. A row's position says where the record stood at its latest change."""
    while True:
        page = api.history({**query, "changed_after": position, "limit": _PAGE})
        if not page:
            return
        yield page
        position = page[-1]["position"]


def _check_position(api: OperatorApi, position: int) -> None:
    """A reader must never take a gap for a quiet time."""
    pruned, newest = api.record_extent()
    if position > newest:
        message = _(
            "The record ends at position {newest}, before {position}: it was replaced or lost its end. "
            "Start again with --after 0."
        )
        raise InvalidInput(message.format(newest=newest, position=position))
    if 0 < position < pruned:
        warn(
            _("Positions {first} to {last} were pruned before they were read.").format(first=position + 1, last=pruned)
        )


def _print_rows(rows: list[HistoryRow], table: TextTable, restore: str | None = None) -> None:
    if shared_options().json:
        for row in rows:
            print_json({**row, "resume": f"{row['position']}@{restore}"} if restore else row)
    elif rows:
        table.print([_table_row(row) for row in rows])


def _table_row(row: HistoryRow) -> list[str]:
    return [str(row["id"]), date_and_time(row["time"]), row["client"] or "-", _outcome(row), _what(row)]


def _outcome(row: HistoryRow) -> str:
    """An event has no outcome, so its kind stands there."""
    if row["kind"] == "call" and row["outcome"]:
        return term(row["outcome"])
    return f"({term(row['kind'])})"


def _what(row: HistoryRow) -> str:
    summary = translate(row["summary"])
    if "undone_by" in row.get("facts", {}):
        return _("{summary} [undone by call {id}]").format(summary=summary, id=row["facts"]["undone_by"])
    if row["decided_by"] and row["outcome"] in ("ok", "denied"):
        return _("{summary} [by {decider}]").format(summary=summary, decider=row["decided_by"])
    if row.get("facts", {}).get("gave"):
        return f"{summary} [{listed(row['facts']['gave'])}]"
    if row["error"]:
        return f"{summary} [{row['error']}]"
    return summary


def _print_detail(detail: HistoryDetail) -> None:
    if shared_options().json:
        print_json(detail)
        return
    row = detail["row"]
    say(row["summary"], bold=True)
    facts = {
        _("Kind"): term(row["kind"]),
        _("Client"): row["client"],
        _("Transport"): row["transport"],
        _("Fingerprint"): row["fingerprint"],
        _("Source"): row["source"],
        _("Tool"): row["tool"],
        _("Tier"): term(row["tier"] or ""),
        _("Target"): row["target"],
        **read_facts(row),
        _("Time"): date_and_time(row["time"]),
    }
    for line in labelled(facts, "  ").values():
        say(line)
    say_quoted(to_json(row["arguments"], indent=2), "  ")
    for step in detail["steps"]:
        say(f"{date_and_time(step['time'])}  {_describe_step(step)}")
        if step["result"] is not None:
            say_quoted(to_json(step["result"], indent=2), "  ")


def _describe_step(step: HistoryStep) -> str:
    text = term(step["outcome"] or "")
    if step["decided_by"]:
        text = _("{outcome} by {decider}").format(outcome=text, decider=step["decided_by"])
    place = decision_place(step)
    if place:
        text = f"{text} ({place})"
    if step["error"]:
        text = f"{text} ({step['error']})"
    if step["note"]:
        text = _("{outcome}. {note}").format(outcome=text, note=translate(step["note"]))
    return text
