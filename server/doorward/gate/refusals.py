"""Answers refused calls, so that a client that keeps being refused can fill neither the disk nor the daemon's time.

Each client has an allowance of refusals that are recorded singly and answered at once. Past it, a refusal is only
counted, and its reply is delayed. The client's other calls are not touched.

A client whose good calls are filling the disk is refused too, and those refusals are only ever counted.
"""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from doorward.config.model import OPERATOR
from doorward.errors import DoorwardError, Refusal
from doorward.gate.call import Call, CallState
from doorward.gate.caller import Reply
from doorward.gate.recorder import CallRecorder, EventRecorder
from doorward.times import Deadline
from doorward.words import phrase, plural_phrase

ALLOWANCE = 120
_SECONDS_TO_REGAIN_ONE = 5
_DELAY_SECONDS = 1
_COUNTING_SECONDS = 60
_BYTES_PER_REFUSAL = 4096  # about the most that one refusal adds to the record
_REFUSALS_BEFORE_TELLING = 3
_TELLING_SECONDS = 3600
_OVER_DISK_SHARE = "over_disk_share"
_DISK_COUNTING_SECONDS = 3600
_DISK_ALERT_SECONDS = 86400
_SWITCH_OF = {"disabled": "enabled", "read_only": "read_only", "dangerous_disabled": "allow_dangerous"}


@dataclass
class Allowance:
    used: float = 0
    used_at: float = field(default_factory=time.monotonic)
    counted: Counter[str] = field(default_factory=Counter)  # by error code: not recorded singly, and not yet reported
    counting: Deadline = field(default_factory=lambda: Deadline(0))
    has_alerted: bool = False
    by_switch: Counter[str] = field(default_factory=Counter)  # within the hour that `switch_hour` ends
    switch_hour: Deadline = field(default_factory=lambda: Deadline(0))
    disk_alert_pause: Deadline = field(default_factory=lambda: Deadline(0))

    def left(self) -> float:
        now = time.monotonic()
        self.used = max(0, self.used - (now - self.used_at) / _SECONDS_TO_REGAIN_ONE)
        self.used_at = now
        return ALLOWANCE - self.used


class Refusals:
    def __init__(self, calls: CallRecorder, events: EventRecorder) -> None:
        self._calls = calls
        self._events = events
        self._allowances: dict[str, Allowance] = defaultdict(Allowance)

    def check_disk_share(self, client: str) -> None:
        """Raises `Refusal` well before the disk is down to its reserve, where every client would be refused."""
        if not self._calls.record.is_over_share(client) or client == OPERATOR:
            return
        allowance = self._allowances[client]
        if allowance.disk_alert_pause.passed:
            allowance.disk_alert_pause = Deadline(_DISK_ALERT_SECONDS)
            summary = phrase(
                "{client} is filling the record's disk, so its calls are refused. Free some space on it.", client=client
            )
            self._events.note("auth", summary, client=client, alarming=True)
        raise Refusal(
            "The disk of Doorward's record is nearly full, and this client's calls have used up their share of it. "
            "Stop calling, and ask the operator to free some space.",
            code=_OVER_DISK_SHARE,
        )

    async def answer(self, call: Call, error: DoorwardError) -> Reply:
        if call.state is not CallState.RECEIVED:  # it is the queue's or the executor's to end
            return self._calls.reply_for(error)
        reply = self.refuse(call, error)
        if call.record_id is None and self._allowances[call.caller.name].counted:
            await asyncio.sleep(_DELAY_SECONDS)
        return reply

    def refuse(self, call: Call, error: DoorwardError) -> Reply:
        """Without the delay, for a row of a batch."""
        allowance = self._allowances[call.caller.name]
        if error.code in _SWITCH_OF and call.caller.name != OPERATOR:
            self._count_switch(call.caller.name, allowance, _SWITCH_OF[error.code])
        if error.code == _OVER_DISK_SHARE:
            if not allowance.counted:
                allowance.counting = Deadline(_DISK_COUNTING_SECONDS)
        elif allowance.left() >= 1:
            allowance.used += 1
            return self._calls.refuse(call, error)
        elif not allowance.counted and allowance.has_alerted:
            allowance.counting = Deadline(_COUNTING_SECONDS)
        allowance.counted[error.code] += 1
        return call.end(self._calls.reply_for(error))

    def charge_cancelled(self, client: str, size: int) -> None:
        """A queued call is recorded whole, so queueing and cancelling would be another way to fill the disk."""
        allowance = self._allowances[client]
        allowance.left()
        allowance.used = min(allowance.used + max(1, size / _BYTES_PER_REFUSAL), 2 * ALLOWANCE)

    def is_overdrawn(self, client: str) -> bool:
        """Only cancelled calls can take a client below nothing."""
        return self._allowances[client].left() < 0

    def keep_only(self, clients: Collection[str]) -> None:
        for client in [client for client in self._allowances if client not in clients]:
            self._report(client)
            del self._allowances[client]

    def sweep(self) -> None:
        for client, allowance in self._allowances.items():
            if allowance.counting.passed:
                self._report(client)
            if allowance.left() == ALLOWANCE:
                allowance.has_alerted = False

    def report_all(self) -> None:
        for client in self._allowances:
            self._report(client)

    def _count_switch(self, client: str, allowance: Allowance, switch: str) -> None:
        """An operator who is away may not know that a switch keeps a client from its work."""
        if allowance.switch_hour.passed:
            allowance.by_switch, allowance.switch_hour = Counter(), Deadline(_TELLING_SECONDS)
        allowance.by_switch[switch] += 1
        if allowance.by_switch[switch] == _REFUSALS_BEFORE_TELLING:
            summary = phrase("{client} keeps being refused by the switch {switch}", client=client, switch=switch)
            self._events.note("auth", summary, client=client, details={"switch": switch}, alarming=True)

    def _report(self, client: str) -> None:
        allowance = self._allowances[client]
        if not allowance.counted:
            return
        summary = plural_phrase(
            "{client} keeps being refused. {count} more refusal was delayed and only counted ({errors})",
            "{client} keeps being refused. {count} more refusals were delayed and only counted ({errors})",
            allowance.counted.total(),
            client=client,
            errors=", ".join(allowance.counted),
        )
        details = {"count": allowance.counted.total(), "errors": dict(allowance.counted)}
        is_news = not allowance.has_alerted and _OVER_DISK_SHARE not in allowance.counted  # which has its own alert
        self._events.note("auth", summary, client=client, details=details, alarming=is_news)
        allowance.counted = Counter()
        allowance.has_alerted = True
