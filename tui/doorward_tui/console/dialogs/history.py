"""One row of the record in full; filtering the record; exporting it."""

import os
import time
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, cast, get_args

from doorward.api.client import Stream
from doorward.api.messages import TIERS, CardField, HistoryDetail, HistoryQuery, HistoryRow, HistoryStep, Kind, Outcome
from doorward.errors import InvalidInput, StorageError, cause_of
from doorward.times import parse_moment
from doorward.words import _, translate
from doorward_tui.console.cards import field_lines, text_field, value_fields
from doorward_tui.console.daemon_link import in_thread
from doorward_tui.console.dialogs.sources import full_path
from doorward_tui.console.toolkit.dialog import WidePageDialog
from doorward_tui.console.toolkit.document import Document, Sections, stack, wrapped
from doorward_tui.console.toolkit.fields import ChoiceField, TextField
from doorward_tui.console.toolkit.form import FormDialog
from doorward_tui.console.toolkit.lines import BLANK, Span, cell, muted, rule
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text import wording
from doorward_tui.text.events import event_details
from doorward_tui.text.operators import decision_place
from doorward_tui.text.rows import fingerprint_of, read_facts
from doorward_tui.text.terms import term
from doorward_tui.text.wording import listed

_FORMS = {"jsonl": "JSON Lines", "csv": "CSV"}
_SHOWN: dict[str, HistoryQuery] = {
    "unattended": {"unattended": True},
    "changes": {"changes": True},
    "calls": {"kinds": ["call"]},
    "events": {"kinds": [kind for kind in get_args(Kind) if kind != "call"]},
}


async def show_details(console: Console, id: int) -> None:
    detail = await console.call(console.api.history_detail, id)
    # In a thread, since indenting a large value is slow.
    if detail["row"]["kind"] == "call":
        arguments = await in_thread(partial(_as_fields, [detail["row"]["arguments"]]))
    else:
        described = await in_thread(partial(event_details, detail["row"]["arguments"] or {}))
        arguments = [text_field(label, text) for label, text in described]
    results = await in_thread(partial(_as_fields, [_unwrapped(step["result"]) for step in detail["steps"]]))
    title = _("Call {id}") if detail["row"]["kind"] == "call" else _("Event {id}")
    await WidePageDialog(console, title.format(id=id), partial(_details, detail, arguments, results)).ask()


def _details(detail: HistoryDetail, arguments: list[CardField], results: list[CardField], width: int) -> Document:
    row = detail["row"]
    sections = {
        _("Timeline"): _timeline(detail["steps"], width),
        _("Arguments") if row["kind"] == "call" else _("Details"): field_lines(arguments, width),
        _("Result"): field_lines(results, width),
    }
    parts: list[Document] = [
        wrapped(row["summary"], width, "bold", [Span("┃ ", "accent")]),
        field_lines(_facts(row), width),
    ]
    for title, section in sections.items():
        if len(section):
            parts += [[BLANK, rule([Span(title, "bold")], width)], section]
    return stack(*parts)


def _facts(row: HistoryRow) -> list[CardField]:
    who = [
        row["client"],
        row["transport"] and _("over {transport}").format(transport=row["transport"]),
        row["fingerprint"] and _("token {fingerprint}").format(fingerprint=row["fingerprint"]),
    ]
    what = [
        row["tool"] or term(row["kind"]),
        row["tier"] and term(row["tier"]),
        row["source"] and _("on {source}").format(source=row["source"]),
        row["target"],
    ]
    fields = [text_field(_("Time"), time.strftime("%Y-%m-%d %H:%M:%S %Z", wording.local_time(row["time"])))]
    if any(who):
        fields.append(text_field(_("Client"), _dotted(who)))
    fields.append(text_field(_("Call") if row["tool"] else _("Kind"), _dotted(what)))
    return fields + [text_field(label, text) for label, text in read_facts(row).items()]


def _timeline(steps: list[HistoryStep], width: int) -> Document:
    # Later steps repeat who decided, and only the first of them says so.
    decisions = []
    decider = None
    for step in steps:
        is_new = step["decided_by"] not in (None, decider)
        decider = step["decided_by"] or decider
        decisions.append(decider if is_new else None)
    return Sections(len(steps), lambda at: _step_lines(steps[at], decisions[at], width))


def _step_lines(step: HistoryStep, decider: str | None, width: int) -> Document:
    parts = [decider and _("decided by {who}").format(who=decider), decision_place(step)]
    if step["error"] != step["outcome"]:
        parts.append(step["error"])
    parts.append(step["note"])
    when = muted(time.strftime("%H:%M:%S ", wording.local_time(step["time"])))
    outcome = wording.outcome(step["outcome"])
    bar = Span("│ ", "faint")
    return wrapped(_dotted(parts), width, "", [when, *cell(outcome.text, 11, outcome.tone), bar], [*cell("", 20), bar])


def _dotted(parts: Iterable[str | None]) -> str:
    return " · ".join(part for part in parts if part)


def _as_fields(values: list[Any]) -> list[CardField]:
    fields = []
    for value in values:
        if isinstance(value, dict):
            fields += value_fields(value)
        elif value is not None:
            fields += value_fields({"": value})
    return fields


def _unwrapped(result: Any) -> Any:
    """An upstream's result is usually one block of text, which reads better without the JSON around it."""
    match result:
        case {"content": [{"type": "text", "text": str(text), **rest}]} if not rest:
            return {**result, "content": text}
    return result


def criteria_labels() -> dict[str, str]:
    return {
        "client": _("Client"), "source": _("Source"), "tool": _("Tool"), "target": _("Target"), "since": _("Since"),
        "until": _("Until"), "token": _("Token"), "error": _("Error"), "decided_by": _("Decided by"),
        "tier": _("Tier"), "outcome": _("Outcome"), "show": _("Show"),
    }  # fmt: skip


def criteria_of(query: HistoryQuery) -> dict[str, str]:
    """As the operator would have typed them."""
    criteria = {key: str(query.get(key)) for key in criteria_labels() if key in query}
    shown = next((name for name, part in _SHOWN.items() if part.keys() <= query.keys()), None)
    if shown == "calls" and query["kinds"] != ["call"]:
        shown = "events"
    if shown:
        criteria["show"] = shown
    for key in "since", "until":
        if key in criteria:  # to the end, where a narrow heading is cut
            criteria[key] = wording.date_and_time(float(criteria.pop(key)))
    return criteria


async def ask_criteria(
    console: Console, before: dict[str, str], apply: Callable[[dict[str, str], HistoryQuery], Awaitable[None]]
) -> None:
    """`apply` gets the criteria as typed, and as a query."""
    moment = _("Like 2h for two hours ago, 2027-01-31 or 2027-01-31T14:30.")
    labels = criteria_labels()
    hints = {
        "client": listed(console.daemon.client_names)[:70],
        "source": listed(console.daemon.source_names)[:70],
        "tool": _("Its exact name, like send_message."),
        "target": _("A chat, member or file, like group:30001, 30001 or private:*."),
        "since": moment,
        "until": moment,
        "token": _("Its fingerprint, as 5 Clients shows it."),
        "error": _("Like read_only or out_of_scope."),
        "decided_by": _("operator, token, grant, rule, or one like rule:2."),
    }
    choices = {
        "tier": {tier: term(tier) for tier in TIERS},
        "outcome": {outcome: term(outcome) for outcome in get_args(Outcome)},
        "show": {"calls": _("calls"), "events": _("events"), "changes": _("changes"), "unattended": _("unattended")},
    }
    fields: dict[str, TextField | ChoiceField] = {}
    for key, hint in hints.items():
        fields[key] = TextField(labels[key], before.get(key, ""), example=_("any"), hint=hint)
    for key, options in choices.items():
        fields[key] = ChoiceField(labels[key], {"": _("any"), **options}, before.get(key))

    async def submit() -> None:
        typed = {key: field.value for key, field in fields.items() if field.value}
        query: dict[str, Any] = {}
        for key, text in typed.items():
            if key in ("since", "until"):
                query[key] = parse_moment(text)
            elif key == "show":
                query |= _SHOWN[text]
            elif key == "token":
                query[key] = typed[key] = fingerprint_of(text)
            else:
                query[key] = text
        await apply(typed, cast(HistoryQuery, query))

    await FormDialog(console, _("Filter the history"), list(fields.values()), _("Apply"), submit).ask()


async def export(console: Console, query: HistoryQuery) -> None:
    form = ChoiceField(_("As"), _FORMS, hint=_("In CSV, every cell stays text in a spreadsheet."))
    file = TextField(
        _("File"),
        time.strftime("~/doorward-%Y%m%d-%H%M%S"),
        required=True,
        hint=_("On this host. The ending is added for you."),
    )

    async def submit() -> Path:
        path = Path(full_path(file.value))
        ending = path.suffix[1:].lower()
        if ending not in _FORMS:
            ending = form.value
            path = Path(f"{path}.{ending}")
        await console.call(_write, console.api.export(query, ending), path)
        return path

    intro = _("Every row that matches the filter.") if query else _("The whole record.")
    path = await FormDialog(
        console, _("Export"), [form, file], _("Export"), submit, intro=intro, busy=_("Exporting…")
    ).ask()
    console.say(_("Exported to {path}").format(path=path), "news")


def _write(pieces: Stream[str], path: Path) -> None:
    try:
        with open(path, "x", encoding="utf-8", newline="", opener=partial(os.open, mode=0o600)) as file:
            try:
                file.writelines(pieces)
                file.flush()
            except Exception:
                path.unlink()  # half an export would pass for a whole one
                raise
    except FileExistsError:
        raise InvalidInput(_("{path} exists already. Choose another name.").format(path=path)) from None
    except OSError as error:
        cause = translate(cause_of(error))
        raise StorageError(_("Cannot write {path}: {cause}.").format(path=path, cause=cause)) from error
