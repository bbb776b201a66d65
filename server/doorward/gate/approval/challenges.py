"""Calls that wait for confirmation. A challenge is good for one run of one exact call."""

import asyncio
import secrets
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

from doorward.api.messages import Card, Outcome
from doorward.audit import Step
from doorward.config.model import OPERATOR
from doorward.errors import DoorwardError, NotFound, Refusal
from doorward.gate.call import Call
from doorward.gate.caller import LiveRequest, Reply
from doorward.gate.execution.flights import Flight
from doorward.gate.execution.limits import MOST_CHALLENGES, MOST_HELD, has_room
from doorward.gate.recorder import CallRecorder
from doorward.gate.source import Description
from doorward.times import Deadline

_PROGRESS_SECONDS = 5


@dataclass(eq=False)
class Challenge:
    id: str
    call: Call
    deadline: Deadline
    needs_operator: bool
    in_doubt: bool
    warnings: dict[Call, list[str]]
    token: str = field(default_factory=lambda: f"dwc_{secrets.token_urlsafe(24)}")
    created_at: float = field(default_factory=lambda: time.time())
    state: Literal["pending", "approved", "used", "ended"] = "pending"
    decided: asyncio.Future[None] = field(default_factory=lambda: asyncio.get_running_loop().create_future())
    decided_by: str | None = None
    skipped_rows: frozenset[int] = frozenset()
    reply: Reply | None = None  # once ended
    flight: Flight | None = None  # once used
    waiters: int = 0
    after: list[asyncio.Future[None]] = field(default_factory=list)  # calls ahead of its first waiter
    revision: int = 0
    looked_up: dict[Call, Description] = field(default_factory=dict)
    looking_up: asyncio.Task[None] | None = None
    card: Card | None = None


class Challenges:
    def __init__(self, recorder: CallRecorder, changed: Callable[[], None]) -> None:
        self._recorder = recorder
        self._changed = changed
        self._by_key: dict[str, Challenge] = {}

    def pending(self) -> list[Challenge]:
        """Oldest first."""
        self.expire()
        return [challenge for challenge in self._by_key.values() if challenge.state == "pending"]

    def get(self, id: str) -> Challenge:
        found = next((challenge for challenge in self.pending() if challenge.id == id), None)
        if found is None:
            raise NotFound(f"No call {id} is pending. It was decided, withdrawn or has expired; see the history.")
        return found

    def find(self, call: Call) -> Challenge | None:
        challenge = self._by_key.get(call.key)
        if challenge is not None and challenge.deadline.passed:
            self.expire()
            return None
        return challenge

    def check_room(self, client: str, clients: Iterable[str]) -> None:
        used = Counter(challenge.call.client for challenge in self._by_key.values())
        if not has_room(MOST_CHALLENGES, used, client, clients):
            message = "Too many calls wait for confirmation. Wait until the operator has decided some."
            raise Refusal(message, code="too_many_challenges")

    def can_hold(self, client: str, clients: Iterable[str]) -> bool:
        held: Counter[str] = Counter()
        for challenge in self._by_key.values():
            held[challenge.call.client] += challenge.waiters
        return has_room(MOST_HELD, held, client, clients)

    def open(
        self, call: Call, seconds: float, warnings: dict[Call, list[str]], *, needs_operator: bool, in_doubt: bool
    ) -> Challenge:
        challenge = Challenge(secrets.token_hex(4), call, Deadline(seconds), needs_operator, in_doubt, warnings)
        self._recorder.write(call.request, Step("pending", note=f"Challenge {challenge.id}."))
        self._by_key[call.key] = challenge
        challenge.looking_up = asyncio.create_task(self._look_up(challenge))
        self._changed()
        return challenge

    async def hold(self, challenge: Challenge, line: LiveRequest, seconds: float) -> int:
        """Until it is decided, the line is lost or the time is up. Gives the number of progress reports sent."""
        deadline, reports = Deadline(seconds), 0
        challenge.waiters += 1
        self._revise(challenge)
        try:
            while challenge.state == "pending" and not line.is_lost and not deadline.passed:
                if line.progress:
                    reports += 1
                    await line.progress(reports, None, "Waiting for the operator's approval.")
                pause = min(deadline.left, challenge.deadline.left, _PROGRESS_SECONDS)
                signals = [challenge.decided, line.lost] if line.lost else [challenge.decided]
                await asyncio.wait(signals, timeout=max(pause, 0.001), return_when=asyncio.FIRST_COMPLETED)
                if challenge.deadline.passed:
                    self.expire()
        except asyncio.CancelledError:
            if challenge.waiters == 1:
                self.end(challenge, Refusal("The client cancelled the call.", code="cancelled"), "cancelled")
            raise
        finally:
            challenge.waiters -= 1
            self._revise(challenge)
        return reports

    def approve(self, challenge: Challenge, decided_by: str, seconds: float, note: str | None = None) -> None:
        """Raises `RecordError`, and then nothing is approved."""
        self._recorder.write(challenge.call.request, Step("approved", decided_by, note=note))
        challenge.decided_by, challenge.deadline = decided_by, Deadline(seconds)
        self._settle(challenge, "approved")

    def use(self, challenge: Challenge, flight: Flight) -> None:
        challenge.flight = flight
        self._settle(challenge, "used")
        self.forget(challenge)

    def end(self, challenge: Challenge, cause: Refusal, outcome: Outcome, decided_by: str | None = None) -> None:
        if challenge.state in ("pending", "approved"):
            challenge.reply = self._recorder.refuse(challenge.call.request, cause, outcome, decided_by)
            self._settle(challenge, "ended")
        # A denial stays until the client has heard it, or its next call would only make the same card again.
        if outcome != "denied" or challenge.call.client == OPERATOR:
            self.forget(challenge)

    def forget(self, challenge: Challenge) -> None:
        if self._by_key.get(challenge.call.key) is challenge:
            del self._by_key[challenge.call.key]

    def void(self, hit: Callable[[Challenge], bool], cause: Refusal) -> None:
        for challenge in [challenge for challenge in self._by_key.values() if hit(challenge)]:
            self.end(challenge, cause, "voided")

    def expire(self) -> None:
        for challenge in [challenge for challenge in self._by_key.values() if challenge.deadline.passed]:
            late = "nobody decided in time" if challenge.state == "pending" else "the client did not call again in time"
            self.end(challenge, Refusal(f"The challenge expired: {late}. Nothing ran.", code="expired"), "expired")

    def _settle(self, challenge: Challenge, state: Literal["approved", "used", "ended"]) -> None:
        challenge.state = state
        if not challenge.decided.done():
            challenge.decided.set_result(None)
        if challenge.looking_up:
            challenge.looking_up.cancel()
        self._changed()

    def _revise(self, challenge: Challenge) -> None:
        challenge.revision += 1
        self._changed()

    async def _look_up(self, challenge: Challenge) -> None:
        for part in challenge.call.parts:
            try:
                challenge.looked_up[part] = await part.action.look_up()
            except DoorwardError:
                continue  # the card stands without names
            challenge.card = None
            self._revise(challenge)
