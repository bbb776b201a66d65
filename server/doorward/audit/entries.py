"""What the chain is made of, and how a call's entries fold into the row that history shows."""

import json
from hashlib import sha256
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from doorward.api.messages import HistoryRow, HistoryStep, Kind, Outcome, Tier
from doorward.times import iso_time

UNFINISHED: frozenset[Outcome] = frozenset({"pending", "approved", "running"})


class Call(NamedTuple):
    client: str
    transport: str
    fingerprint: str | None
    source: str | None
    tool: str
    operation: str | None
    tier: Tier | None
    targets: tuple[str, ...]
    summary: str
    arguments: dict[str, Any]


class Step(NamedTuple):
    outcome: Outcome
    decided_by: str | None = None
    error: str | None = None
    note: str | None = None
    result: Any = None


class Entry(NamedTuple):
    """A row of the `entries` table. One with a `kind` opens a call or is an event; any other is a later step."""

    position: int
    id: int  # the position of the entry that opened the call
    follows: int | None  # the position of the call's step before this one
    at: int  # Unix time in microseconds
    kind: Kind | None
    client: str | None
    transport: str | None
    fingerprint: str | None
    source: str | None
    tool: str | None
    operation: str | None
    tier: Tier | None
    targets: str | None  # JSON, like `arguments` and `result`
    summary: str | None
    arguments: str | None
    outcome: Outcome | None
    decided_by: str | None
    error: str | None
    note: str | None
    result: str | None


COLUMNS = ", ".join(Entry._fields)
WITHOUT_RESULT = COLUMNS.replace("result", "NULL")  # a result can be large, and only a call's detail shows it


class Link(NamedTuple):
    """A place in the chain."""

    position: int
    digest: bytes

    def then(self, fields: tuple[Any, ...]) -> "Link":
        return Link(self.position + 1, sha256(self.digest + to_json(fields, bytes_mode="hex")).digest())

    def __str__(self) -> str:
        return f"{self.position}:{self.digest.hex()}"


ORIGIN = Link(0, bytes(32))


def microseconds(moment: float) -> int:
    return round(min(max(moment, -1e12), 1e12) * 1e6)  # clamped to what SQLite's integers hold


def encode(value: Any) -> str:
    try:
        return to_json(value, inf_nan_mode="strings", fallback=str).decode()
    except ValueError:  # a lone surrogate must not keep a call off the record
        return encode(json.loads(well_formed(json.dumps(value, ensure_ascii=False, default=str))))


def well_formed(text: str) -> str:
    return text.encode(errors="replace").decode()


def decode(stored: str | None, empty: Any = None) -> Any:
    """History stays readable around an entry that somebody has edited; `verify` is what reports it."""
    try:
        value = empty if stored is None else from_json(stored)
    except ValueError:
        return empty
    return value if empty is None or type(value) is type(empty) else empty


def as_row(entries: list[Entry]) -> HistoryRow:
    first, last = entries[0], entries[-1]
    targets = decode(first.targets, [])
    return {
        "id": first.id,
        "position": last.position,
        "time": iso_time(first.at / 1e6),
        "kind": first.kind or "call",
        "client": first.client,
        "transport": first.transport,
        "fingerprint": first.fingerprint,
        "source": first.source,
        "tool": first.tool,
        "operation": first.operation,
        "tier": first.tier,
        "target": targets[0] if targets else None,
        "summary": first.summary or "",
        "arguments": decode(first.arguments, {}),
        "decided_by": next((entry.decided_by for entry in reversed(entries) if entry.decided_by), None),
        "outcome": last.outcome,
        "error": last.error,
    }


def as_steps(entries: list[Entry]) -> list[HistoryStep]:
    return [
        {
            "time": iso_time(entry.at / 1e6),
            "outcome": entry.outcome,
            "decided_by": entry.decided_by,
            "error": entry.error,
            "note": entry.note,
            "result": decode(entry.result),
        }
        for entry in entries
        if entry.outcome
    ]
