"""What the chain is made of, and how a call's entries fold into the row that history shows."""

import json
import re
from contextlib import suppress
from hashlib import sha256
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from doorward.api.messages import HistoryRow, HistoryStep, Kind, Outcome, Tier
from doorward.times import iso_time
from doorward.words import ENGLISH, Phrase, render, with_wording

UNFINISHED: frozenset[Outcome] = frozenset({"pending", "approved", "running"})
MAY_HAVE_RUN = ("ok", "unknown")
UNATTENDED = ("grant", "rule", "token")  # how `decided_by` starts where the operator did not see the call itself


class RecordedCall(NamedTuple):
    """What the record keeps of a call itself. All of it must be redacted already, the summary's wording too."""

    client: str
    transport: str
    fingerprint: str | None
    source: str | None
    tool: str
    operation: str | None
    tier: Tier | None
    targets: tuple[str, ...]
    summary: str  # a `Phrase` comes back from history as one
    arguments: dict[str, Any]
    facts: dict[str, Any] | None = None  # anything further, as JSON; hashed with the entry, but not searched


class Step(NamedTuple):
    """A state that a call has reached."""

    outcome: Outcome
    decided_by: str | None = None
    error: str | None = None
    note: str | None = None
    result: Any = None
    facts: dict[str, Any] | None = None  # in a row, a later step's fact replaces an earlier one of the same name


CallStep = tuple[RecordedCall | int, Step]  # a new call or the id of one on record, and its next step


class ChainEntry(NamedTuple):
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
    extra: str | None  # JSON: [the summary's wording, the facts, the note's wording], without the last ones if unset


COLUMNS = ", ".join(ChainEntry._fields)
OUTCOME_COLUMN = ChainEntry._fields.index("outcome")
_SUMMARY_WORDING, _NOTE_WORDING = 0, 2  # places in `extra`
_SUMMARY_KEY = re.compile(r'\[\{"key":("(?:[^"\\]++|\\.)*+")')


class ChainHead(NamedTuple):
    """An entry's position and hash. The hash covers every entry up to it."""

    position: int
    digest: bytes

    def then(self, fields: tuple[Any, ...]) -> "ChainHead":
        """The head after an entry with these columns."""
        if fields[-1] is None:
            fields = fields[:-1]  # format 1 had no `extra`, and its entries keep their hashes
        return ChainHead(self.position + 1, sha256(self.digest + to_json(fields, bytes_mode="hex")).digest())

    def __str__(self) -> str:
        return f"{self.position}:{self.digest.hex()}"


ORIGIN = ChainHead(0, bytes(32))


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
        value = empty if stored is None else from_json(stored, cache_strings="keys")
    except ValueError:
        return empty
    return value if empty is None or type(value) is type(empty) else empty


def encode_extra(summary: str | None, facts: dict[str, Any] | None, note: str | None = None) -> str | None:
    wording = summary.wording if isinstance(summary, Phrase) else None
    if isinstance(note, Phrase):
        return encode([wording, facts or None, note.wording])
    if facts:
        return encode([wording, facts])
    if wording:
        return encode([wording])
    return None


def summary_key(entry: ChainEntry) -> str | None:
    """The English template of its summary. Every entry is asked for it, so the rest of `extra` is not decoded."""
    found = _SUMMARY_KEY.match(entry.extra or "")
    return decode(found[1]) if found else None


def _facts(entry: ChainEntry) -> dict[str, Any]:
    match decode(entry.extra):
        case [_, dict(facts), *_]:
            return facts
    return {}


def is_chat(target: str) -> bool:
    return target.startswith(("group:", "private:", "channel:"))


def targets_given(entry: ChainEntry) -> list[str]:
    """What a read gave besides its own targets, such as the chats of its events."""
    if not entry.extra or '"gave"' not in entry.extra:  # most have none, and are not decoded
        return []
    gave = _facts(entry).get("gave")
    return list(map(str, gave)) if isinstance(gave, list) else []


def _worded(english: str, entry: ChainEntry, place_in_extra: int) -> str:
    if entry.extra:
        # An edited wording could fail when it is shown, or say something else in another language.
        with suppress(AttributeError, LookupError, TypeError, ValueError):
            wording = decode(entry.extra)[place_in_extra]
            if wording and render(wording, ENGLISH) == english:
                return with_wording(english, wording)
    return english


def as_row(entries: list[ChainEntry]) -> HistoryRow:
    first, last = entries[0], entries[-1]
    targets = decode(first.targets, [])
    row: HistoryRow = {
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
        "summary": _worded(first.summary or "", first, _SUMMARY_WORDING),
        "arguments": decode(first.arguments, {}),
        "decided_by": next((entry.decided_by for entry in reversed(entries) if entry.decided_by), None),
        "outcome": last.outcome,
        "error": last.error,
    }
    facts = {name: value for entry in entries for name, value in _facts(entry).items()}
    if facts:
        row["facts"] = facts
    return row


def as_step(entry: ChainEntry, outcome: Outcome) -> HistoryStep:
    step: HistoryStep = {
        "time": iso_time(entry.at / 1e6),
        "outcome": outcome,
        "decided_by": entry.decided_by,
        "error": entry.error,
        "note": entry.note and _worded(entry.note, entry, _NOTE_WORDING),
        "result": decode(entry.result),
    }
    facts = _facts(entry)
    if facts:
        step["facts"] = facts
    return step
