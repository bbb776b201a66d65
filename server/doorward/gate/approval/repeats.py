"""What the gate remembers of recent calls, to catch repeats and to warn on a card."""

import time
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

from doorward.api.messages import TIERS, HistoryRow
from doorward.audit import Step
from doorward.errors import RecordError
from doorward.expiring import ExpiringDict
from doorward.gate.call import Call, identity
from doorward.gate.caller import Reply
from doorward.gate.recorder import CallRecorder
from doorward.times import parse_moment

_DOUBT_SECONDS = 3600
_RECENT_SECONDS = 600
_LAST_BEFORE_CRASH = 100
_MOST_CRASHES = 16
_UNDELIVERED = "undelivered"
_NEVER_ANSWERED = "it ran, but the client never got the answer"


class BatchOutcomes(NamedTuple):
    reply: Reply
    ran: list[Call]


class Repeats:
    def __init__(self, recorder: CallRecorder) -> None:
        self._outcomes: dict[str, ExpiringDict[BatchOutcomes]] = defaultdict(lambda: ExpiringDict(_DOUBT_SECONDS, 16))
        self._recorder = recorder
        self._doubts: ExpiringDict[str] = ExpiringDict(_DOUBT_SECONDS)
        self._inherited_doubts: ExpiringDict[str] = ExpiringDict(_DOUBT_SECONDS)
        self._ran: ExpiringDict[float] = ExpiringDict(_RECENT_SECONDS)
        self._partial_reads: ExpiringDict[bool] = ExpiringDict(86400)
        self._has_inherited = False
        with suppress(RecordError):
            self._inherit_doubts()

    def doubt(self, call: Call) -> str | None:
        """Why this call may be a repeat of one that took effect. Raises `RecordError` while that cannot be known."""
        if not self._has_inherited and call.action.operation.tier != "read":
            self._inherit_doubts()
        found = self._doubts.get(call.key)
        if found is None and self._inherited_doubts:
            return self._inherited_doubts.get(self._recorded_key(call))
        return found

    def note_doubt(self, call: Call, cause: str) -> None:
        self._doubts.put(call.key, cause)

    def note_run(self, call: Call) -> None:
        """Until its answer is delivered, it stays in doubt."""
        self._ran.put(call.key, time.time())
        self._doubts.put(call.key, _NEVER_ANSWERED)
        if self._inherited_doubts:
            self._inherited_doubts.forget(self._recorded_key(call))

    def note_delivered(self, ran: list[Call]) -> None:
        for call in ran:
            if self._doubts.get(call.key) == _NEVER_ANSWERED:
                self._doubts.forget(call.key)

    def note_undelivered(self, call: Call, reply: Reply, ran: list[Call]) -> None:
        for each in ran:
            self._recorder.write_if_possible(each.request, Step("ok", error=_UNDELIVERED, note="The caller had left."))
        if call.rows:
            self._outcomes[call.client].put(call.key, BatchOutcomes(reply, ran))

    def outcomes(self, batch: Call) -> BatchOutcomes | None:
        return self._outcomes[batch.client].get(batch.key)

    def hand_over(self, batch: Call, outcomes: BatchOutcomes) -> Reply:
        self._outcomes[batch.client].forget(batch.key)
        self.note_delivered(outcomes.ran)
        return outcomes.reply

    def forget_outcomes(self, client: str) -> None:
        """They may hold what the client can no longer read. Its rows stay in doubt, so a repeat asks."""
        self._outcomes.pop(client, None)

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
        entry = self._recorder.entry(call.request)
        return identity(entry.client, entry.source, entry.tool, entry.arguments)

    def _inherit_doubts(self) -> None:
        """A client that retries across a restart must not have its write run twice under an allow rule."""
        record, since = self._recorder.record, time.time() - _DOUBT_SECONDS
        record.edition()  # opening it is what marks the calls that a crash cut short
        for before in reversed(self._crashes(since)):
            for tier in TIERS[1:]:
                last = record.rows(
                    {"tier": tier, "outcome": "ok", "since": since, "before": before, "limit": _LAST_BEFORE_CRASH}
                )
                self._inherit(last, "the daemon crashed soon after, perhaps before it answered")
        self._inherit(record.rows({"outcome": "unknown", "since": since, "limit": 1000}), "its outcome is unknown")
        unanswered = record.rows({"outcome": "ok", "search": _UNDELIVERED, "since": since, "limit": 1000})
        self._inherit([row for row in unanswered if row["error"] == _UNDELIVERED], _NEVER_ANSWERED)
        self._has_inherited = True

    def _crashes(self, since: float) -> list[int]:
        """The position after each recent one, newest first. A client may retry only after a further restart."""
        record, crashes = self._recorder.record, []
        start: int | None = record.position + 1
        for row in record.rows({"kinds": ["daemon"]}):
            if start is not None and not row["arguments"].get("clean_stop"):
                crashes.append(start)
            if parse_moment(row["time"]) < since:
                break
            start = row["id"] if "enabled" in row["arguments"] else None  # a start notes the switches
        return crashes[:_MOST_CRASHES]

    def _inherit(self, rows: list[HistoryRow], cause: str) -> None:
        for row in rows:
            if row["tier"] != "read":
                self._inherited_doubts.put(identity(row["client"], row["source"], row["tool"], row["arguments"]), cause)
