"""One attempt to send one confirmed call."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from doorward.api.messages import JsonObject
from doorward.errors import Refusal
from doorward.gate.approval.challenge import LiveChallenge
from doorward.gate.approval.pending import PendingPart, SentCall
from doorward.gate.call import CallState, CheckedCall
from doorward.gate.caller import Progress
from doorward.words import phrase


class Postponed(Exception):
    """An approved call cannot be sent now, and goes back to the queue."""


@dataclass(slots=True, eq=False)
class Run:
    checked: CheckedCall
    progress: Progress | None = None

    # On whose word it runs.
    decided_by: str | None = None
    deciders: dict[int, str | None] = field(default_factory=dict)  # of each confirmed part; None for a plain read
    challenge: LiveChallenge | None = None  # what is stored of it; a row has its batch's
    is_from_queue: bool = False  # False for a batch that had no card, which is stored only to outlive a restart
    part: PendingPart | None = None  # what the queue knows of this call or row
    is_row: bool = False
    known_runs: Sequence[int] = ()  # earlier identical calls that the decider was told of
    note: str | None = None  # for the record
    facts: JsonObject = field(default_factory=dict)  # likewise

    # What it waits for before it is sent.
    after: Sequence[asyncio.Future[None]] = ()  # calls that must go first
    _turn: asyncio.Task[object] | None = None  # while it waits for those
    needs_caller: bool = False  # it is dropped if every caller leaves first
    last_check: Callable[[], Awaitable[object]] | None = None  # made after all waiting; it may raise
    has_slot: bool = False
    has_spent_budget: bool = False

    # How it is going.
    task: asyncio.Task[None] | None = None
    timer: asyncio.Timeout | None = None
    interruption: Refusal | None = None
    refusal: Refusal | None = None  # why it was not sent
    source_milliseconds: float = 0  # how long the source took to answer
    sent: list[SentCall] = field(default_factory=list)  # this call, or rows of it
    row_outcomes: dict[int, JsonObject] = field(default_factory=dict)  # of a batch, by position

    @property
    def is_read(self) -> bool:
        return self.checked.action.operation.tier == "read"

    @property
    def is_with_source(self) -> bool:
        """A batch itself never is: each of its rows has a run of its own."""
        return self.checked.call.state is CallState.SENT and not self.checked.rows

    @property
    def waits_for_source(self) -> bool:
        """Whether a source is down, and the call may wait in the queue until it is back."""
        if self.challenge is None or not self.is_from_queue or self.challenge.is_confirmed_by_replay:
            return False
        return not all(part.source.is_up for part in self.checked.parts.values())

    @property
    def must_pause(self) -> bool:
        """Whether it was interrupted, and what is unsent goes back to the queue, or is stored for the next start."""
        if self.challenge is None or self.interruption is None:
            return False
        return self.is_from_queue or (self.interruption.code == "stopping" and self.challenge.is_stored)

    async def wait_for_turn(self) -> None:
        """Raises `Refusal` if it is no longer wanted by then."""
        if self.after:
            self._turn = asyncio.create_task(asyncio.wait(self.after))
            await asyncio.wait([self._turn])
        self.check_is_wanted()

    def stop_waiting_for_turn(self) -> None:
        self.after = ()
        if self._turn is not None:
            self._turn.cancel()

    def interrupt(self, cause: Refusal) -> None:
        self.interruption = self.interruption or cause
        self.stop_waiting_for_turn()
        if self.timer is not None and not self.timer.expired():
            self.timer.reschedule(0)  # ends whatever it is waiting for

    def check_is_wanted(self) -> None:
        if self.interruption:
            raise self.interruption
        if self.needs_caller and not self.checked.call.has_caller:
            raise Refusal(phrase("The caller left before the call was sent."), code="cancelled")

    def can_wait(self, refusal: Refusal) -> bool:
        """Whether a refusal is no reason to spend the approval. The queue then decides what becomes of the call."""
        if not self.is_from_queue or self.is_row:
            return False
        is_passing = refusal.code in ("cancelled", "repeat", "source_down")
        return is_passing or self.interruption is not None or self.waits_for_source
