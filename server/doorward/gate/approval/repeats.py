"""Remembers which non-reads were sent, so that none runs twice unless a person was told."""

import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from doorward.api.messages import TIERS, HistoryQuery, HistoryRow
from doorward.errors import RecordError
from doorward.expiring import ExpiringDict
from doorward.gate.approval.pending import EarlierRun, SentCall
from doorward.gate.call import CheckedCall, digest
from doorward.gate.recorder import CallRecorder
from doorward.signals import Signal
from doorward.times import parse_moment

UNDELIVERED = "undelivered"  # the record's error for a call that ran after its caller had left
UNHEARD_SECONDS = 86400  # for how long a queued call's outcome waits for its client
_DOUBT_SECONDS = 3600
_RECENT_SECONDS = 600
_LAST_BEFORE_CRASH = 100
_MOST_CRASHES = 16


class Repeats:
    def __init__(self, recorder: CallRecorder) -> None:
        self.sent: Signal[SentCall] = Signal()
        self._recorder = recorder
        # By client, so that one client's calls cannot push out another's.
        self._doubts: dict[str, ExpiringDict[EarlierRun]] = defaultdict(lambda: ExpiringDict(_DOUBT_SECONDS))
        self._unheard: dict[str, ExpiringDict[EarlierRun]] = defaultdict(lambda: ExpiringDict(UNHEARD_SECONDS))
        self._last_ran: ExpiringDict[float] = ExpiringDict(_RECENT_SECONDS)
        # From before this start. The record has no keys, so these go by what it shows of a call.
        self._recorded_doubts: ExpiringDict[EarlierRun] = ExpiringDict(_DOUBT_SECONDS)
        self._has_read_record = False
        with suppress(RecordError):
            self._read_record()

    def doubt(self, checked: CheckedCall) -> EarlierRun | None:
        """An identical call whose effect the client does not know. Raises `RecordError` while that cannot be known."""
        if checked.action.operation.tier == "read":
            return None
        if not self._has_read_record:
            self._read_record()
        found = [self._doubts[checked.client].get(checked.key), self._unheard[checked.client].get(checked.key)]
        if self._recorded_doubts:
            found.append(self._recorded_doubts.get(self._recorded_key(checked)))
        return max(filter(None, found), key=lambda run: run.call_id, default=None)

    def last_ran_at(self, checked: CheckedCall) -> float | None:
        return self._last_ran.get(checked.key)

    def note_sent(self, checked: CheckedCall, *, is_known: bool) -> SentCall:
        """Even one that is known to have run stays in doubt until the client has heard so."""
        call_id = checked.call.record_id or 0
        self._doubts[checked.client].put(checked.key, EarlierRun(call_id, "unanswered" if is_known else "unknown"))
        self._unheard[checked.client].forget(checked.key)
        if is_known:
            self._last_ran.put(checked.key, time.time())
        if self._recorded_doubts:
            self._recorded_doubts.forget(self._recorded_key(checked))
        sent = SentCall(checked.key, EarlierRun(call_id, "ran" if is_known else "unknown"))
        self.sent.emit(sent)
        return sent

    def note_heard(self, client: str, calls: Iterable[SentCall]) -> None:
        for key, run in calls:
            for doubts in self._doubts[client], self._unheard[client]:
                if doubts.get(key) == (run.call_id, "unanswered"):
                    doubts.forget(key)

    def note_unheard(self, client: str, calls: Iterable[SentCall]) -> None:
        """They ran from the queue, with no caller there, so the client may come back much later."""
        for key, run in calls:
            self._unheard[client].put(key, EarlierRun(run.call_id, "unanswered" if run.cause == "ran" else "unknown"))

    def _recorded_key(self, checked: CheckedCall) -> str:
        call = checked.call
        return digest(call.caller.name, call.source, call.tool, call.masked_arguments)

    def _read_record(self) -> None:
        """A client that retries across a restart must not have its write run twice under an allow rule."""
        record = self._recorder.record
        since = time.time() - _DOUBT_SECONDS
        record.edition()  # opening it is what marks the calls that a crash cut short
        for before in reversed(self._crashes(since)):
            for tier in TIERS[1:]:
                last: HistoryQuery = {"since": since, "before": before, "limit": _LAST_BEFORE_CRASH}
                for row in record.rows({**last, "tier": tier, "outcome": "ok"}):
                    self._note_recorded(row, EarlierRun(row["id"], "crashed"))
        for row in record.rows({"outcome": "unknown", "since": since, "limit": 1000}):
            self._note_recorded(row, EarlierRun(row["id"], "unknown"))
        for row in record.rows({"outcome": "ok", "search": UNDELIVERED, "since": since, "limit": 1000}):
            if row["error"] == UNDELIVERED:
                self._note_recorded(row, EarlierRun(row["id"], "unanswered"))
        self._has_read_record = True

    def _crashes(self, since: float) -> list[int]:
        """The record's position after each recent crash, newest first. A client may retry after several restarts."""
        record = self._recorder.record
        crashes = []
        next_start: int | None = record.position + 1
        for row in record.rows({"kinds": ["daemon"]}):
            # A start that does not follow a clean stop follows a crash.
            if next_start is not None and not row["arguments"].get("clean_stop"):
                crashes.append(next_start)
            if parse_moment(row["time"]) < since:
                break
            is_start = "enabled" in row["arguments"]  # only a start notes the switches
            next_start = row["id"] if is_start else None
        return crashes[:_MOST_CRASHES]

    def _note_recorded(self, row: HistoryRow, run: EarlierRun) -> None:
        if row["tier"] != "read":
            self._recorded_doubts.put(digest(row["client"], row["source"], row["tool"], row["arguments"]), run)
