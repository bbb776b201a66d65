"""What the gate remembers of recent calls, to catch repeats and to warn on a card."""

import time
from typing import Generic, TypeVar

from doorward.api.messages import HistoryRow
from doorward.errors import RecordError
from doorward.gate.call import Call, identity
from doorward.gate.caller import Reply
from doorward.gate.ledger import Ledger
from doorward.times import Deadline

_DOUBT_SECONDS = 3600
_RECENT_SECONDS = 600
_LAST_BEFORE_CRASH = 100

T = TypeVar("T")


class Fading(Generic[T]):
    """A mapping that forgets: each entry after a time, and the oldest when it is full."""

    def __init__(self, seconds: float, most: int = 4096) -> None:
        self._seconds, self._most = seconds, most
        self._entries: dict[object, tuple[Deadline, T]] = {}

    def __bool__(self) -> bool:
        return bool(self._entries)

    def put(self, key: object, value: T) -> None:
        self._entries.pop(key, None)
        self._entries[key] = Deadline(self._seconds), value
        while len(self._entries) > self._most or next(iter(self._entries.values()))[0].passed:
            del self._entries[next(iter(self._entries))]

    def get(self, key: object) -> T | None:
        entry = self._entries.get(key)
        return None if entry is None or entry[0].passed else entry[1]

    def forget(self, key: object) -> None:
        self._entries.pop(key, None)


class Recall:
    def __init__(self, ledger: Ledger) -> None:
        self.undelivered_batches: Fading[Reply] = Fading(_DOUBT_SECONDS, 64)
        self._ledger = ledger
        self._doubts: Fading[str] = Fading(_DOUBT_SECONDS)
        self._inherited_doubts: Fading[str] = Fading(_DOUBT_SECONDS)
        self._ran: Fading[float] = Fading(_RECENT_SECONDS)
        self._partial_reads: Fading[bool] = Fading(86400)
        self._inherit_doubts()

    def doubt(self, call: Call) -> str | None:
        """Why this call may be a repeat of one that took effect."""
        found = self._doubts.get(call.key)
        if found is None and self._inherited_doubts:
            return self._inherited_doubts.get(self._recorded_key(call))
        return found

    def note_doubt(self, call: Call, cause: str) -> None:
        self._doubts.put(call.key, cause)

    def note_run(self, call: Call) -> None:
        self._ran.put(call.key, time.time())
        self._doubts.forget(call.key)
        if self._inherited_doubts:
            self._inherited_doubts.forget(self._recorded_key(call))

    def note_read(self, call: Call, *, partial: bool) -> None:
        key = call.client, call.source.name, call.action.target
        if partial:
            self._partial_reads.put(key, True)
        else:
            self._partial_reads.forget(key)

    def warnings(self, call: Call) -> list[str]:
        warnings = []
        if cause := self.doubt(call):
            warnings.append(f"Possible repeat: the same call was sent before, and {cause}.")
        elif ran_at := self._ran.get(call.key):
            warnings.append(f"The same call just ran, at {time.strftime('%H:%M:%S', time.localtime(ran_at))}.")
        if self._partial_reads.get((call.client, call.source.name, call.action.target)):
            warnings.append("The client last read this target masked or cut, so it may not have seen what it replaces.")
        return warnings

    def _recorded_key(self, call: Call) -> str:
        entry = self._ledger.entry(call.request)
        return identity(entry.client, entry.source, entry.tool, entry.arguments)

    def _inherit_doubts(self) -> None:
        """A client that retries across a restart must not have its write run twice under an allow rule."""
        record, since = self._ledger.record, time.time() - _DOUBT_SECONDS
        try:
            self._inherit(record.rows({"outcome": "unknown", "since": since, "limit": 1000}), "its outcome is unknown")
            last_run = record.rows({"kinds": ["daemon"], "limit": 1})
            if last_run and not last_run[0]["arguments"].get("clean_stop"):
                last = record.rows({"kinds": ["call"], "outcome": "ok", "since": since, "limit": _LAST_BEFORE_CRASH})
                self._inherit(last, "the daemon crashed soon after, perhaps before it answered")
        except RecordError:
            pass  # without a record no non-read runs at all

    def _inherit(self, rows: list[HistoryRow], cause: str) -> None:
        for row in rows:
            if row["tier"] != "read":
                self._inherited_doubts.put(identity(row["client"], row["source"], row["tool"], row["arguments"]), cause)
