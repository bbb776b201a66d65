"""One row of the record in full; filtering the record; exporting it."""

import os
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any, cast, get_args

from doorward.api.client import Stream
from doorward.api.messages import TIERS, HistoryDetail, HistoryQuery, HistoryStep, Kind, Outcome
from doorward.errors import InvalidInput, StorageError
from doorward.times import parse_moment
from doorward_tui.console.cards import field_lines, text_field, value_fields
from doorward_tui.console.dialogs.sources import full_path
from doorward_tui.console.toolkit.dialog import WidePageDialog
from doorward_tui.console.toolkit.fields import ChoiceField, TextField
from doorward_tui.console.toolkit.form import FormDialog
from doorward_tui.console.toolkit.lines import BLANK, Line, Span, cell, muted, rule, wrap
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text import wording

_FORMS = {"JSON Lines": "jsonl", "CSV": "csv"}
_KINDS = {"calls": ["call"], "events": [kind for kind in get_args(Kind) if kind != "call"]}


async def show_details(console: Console, id: int) -> None:
    detail = await console.call(console.api.history_detail, id)
    title = f"{'Call' if detail['row']['kind'] == 'call' else 'Event'} {id}"
    await WidePageDialog(console, title, partial(_detail_lines, detail)).ask()


def _detail_lines(detail: HistoryDetail, width: int) -> list[Line]:
    row = detail["row"]
    facts: dict[str, list[str | None]] = {
        "Time": [time.strftime("%Y-%m-%d %H:%M:%S %Z", wording.local_time(row["time"]))],
        "Client": [
            row["client"],
            row["transport"] and f"over {row['transport']}",
            row["fingerprint"] and f"token {row['fingerprint']}",
        ],
        "Call" if row["tool"] else "Kind": [
            row["tool"] or row["kind"],
            row["tier"],
            row["source"] and f"on {row['source']}",
            row["target"],
        ],
    }
    fields = [text_field(label, " · ".join(filter(None, parts))) for label, parts in facts.items() if any(parts)]
    lines = [*wrap([Span(row["summary"], "bold")], width, [Span("┃ ", "accent")]), *field_lines(fields, width)]
    sections = {
        "Timeline": _timeline(detail["steps"], width),
        "Arguments" if row["kind"] == "call" else "Details": _value_lines(row["arguments"], width),
        "Result": [line for step in detail["steps"] for line in _value_lines(step["result"], width)],
    }
    for title, found in sections.items():
        lines += [BLANK, rule([Span(title, "bold")], width), *found] if found else []
    return lines


def _timeline(steps: list[HistoryStep], width: int) -> list[Line]:
    lines, decider, bar = [], None, Span("│ ", "faint")
    for step in steps:
        outcome, when = wording.outcome(step["outcome"]), time.strftime("%H:%M:%S ", wording.local_time(step["time"]))
        is_decision = step["decided_by"] not in (None, decider)
        decider = step["decided_by"] or decider
        cause = step["error"] if step["error"] != step["outcome"] else None
        text = " · ".join(filter(None, [f"decided by {decider}" * is_decision, cause, step["note"]]))
        lines += wrap(
            [Span(text)], width, [muted(when), *cell(outcome.text, 11, outcome.tone), bar], [*cell("", 20), bar]
        )
    return lines


def _value_lines(value: Any, width: int) -> list[Line]:
    values = value if isinstance(value, dict) else {} if value is None else {"": value}
    return field_lines(value_fields(values), width)


async def ask_criteria(
    console: Console, before: dict[str, str], apply: Callable[[dict[str, str], HistoryQuery], Awaitable[None]]
) -> None:
    """`apply` gets the criteria as typed, and as a query."""
    moment = "Like 2h for two hours ago, 2027-01-31 or 2027-01-31T14:30."
    hints = {
        "client": ", ".join(console.daemon.client_names)[:70],
        "source": ", ".join(console.daemon.source_names)[:70],
        "tool": "Its exact name, like send_message.",
        "target": "A chat, member or file, like group:30001 or just 30001.",
        "since": moment,
        "until": moment,
    }
    options = {"tier": TIERS, "outcome": get_args(Outcome), "show": list(_KINDS)}
    fields: dict[str, TextField | ChoiceField] = {
        **{key: TextField(key.title(), before.get(key, ""), example="any", hint=hint) for key, hint in hints.items()},
        **{key: ChoiceField(key.title(), ["any", *names], before.get(key)) for key, names in options.items()},
    }

    async def submit() -> None:
        typed = {
            key: field.value
            for key, field in fields.items()
            if (field.at if isinstance(field, ChoiceField) else field.value)
        }
        query: dict[str, Any] = {
            key: parse_moment(text) if key in ("since", "until") else text for key, text in typed.items()
        }
        if "show" in query:
            query["kinds"] = _KINDS[query.pop("show")]
        await apply(typed, cast(HistoryQuery, query))

    await FormDialog(console, "Filter the history", list(fields.values()), "Apply", submit).ask()


async def export(console: Console, query: HistoryQuery) -> None:
    form = ChoiceField("As", list(_FORMS), hint="In CSV, every cell stays text in a spreadsheet.")
    file = TextField(
        "File",
        time.strftime("~/doorward-%Y%m%d-%H%M%S"),
        required=True,
        hint="On this host. The ending is added for you.",
    )

    async def submit() -> Path:
        path = Path(full_path(file.value))
        ending = path.suffix[1:].lower()
        if ending not in _FORMS.values():
            ending = _FORMS[form.value]
            path = Path(f"{path}.{ending}")
        await console.call(_write, console.api.export(query, ending), path)
        return path

    intro = "Every row that matches the filter." if query else "The whole record."
    path = await FormDialog(console, "Export", [form, file], "Export", submit, intro=intro, busy="Exporting…").ask()
    console.say(f"Exported to {path}", "news")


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
        raise InvalidInput(f"{path} exists already. Choose another name.") from None
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error.strerror}.") from error
