"""A pending call's place in the queue: what the daemon knows about it only while it runs."""

import asyncio
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from doorward.api.messages import CardRow, HistoryStep, JsonObject, Outcome, RecentReads
from doorward.errors import Refusal
from doorward.gate.approval.grants import is_grantable
from doorward.gate.approval.pending import GIVEN_BY_REPLAY, PendingCall, SentCall
from doorward.gate.call import Call, CallState, CheckedCall, encode_arguments
from doorward.times import Deadline
from doorward.words import phrase

_CONNECTING_SECONDS = 10


class Ending(NamedTuple):
    """Why a call leaves the queue without running."""

    cause: Refusal
    outcome: Outcome
    decided_by: str | None = None
    facts: JsonObject | None = None

    def as_facts(self) -> JsonObject:
        """For a step that announces it, from which a later start can finish it."""
        return {"ends_as": self.outcome, "error": self.cause.code, "ended_by": self.decided_by, **(self.facts or {})}

    @classmethod
    def announced_in(cls, steps: list[HistoryStep]) -> "Ending | None":
        for step in steps:
            facts = dict(step.get("facts", {}))
            if "ends_as" in facts:
                cause = Refusal(step["note"] or "", code=facts.pop("error"))
                return cls(cause, facts.pop("ends_as"), facts.pop("ended_by"), facts)
        return None


@dataclass(eq=False)
class LiveChallenge:
    pending: PendingCall
    checked: CheckedCall  # as the latest checks found it
    deadline: Deadline
    ending: Ending | None = None  # set if it was ended while the executor had it
    row_outcomes: dict[int, JsonObject] = field(default_factory=dict)  # of a batch that has begun, by position
    sent: list[SentCall] = field(default_factory=list)
    has_told_client: bool = False  # that the call is queued

    # On disk, or in memory only.
    is_stored: bool = False
    saving: asyncio.Future[bool] | None = None

    # Its card, which is made in the background.
    described: dict[int, CardRow] = field(default_factory=dict)  # each part, by position
    recent_reads: RecentReads | None = None
    finding_reads: asyncio.Task[None] | None = None
    preparing: asyncio.Task[None] | None = None  # until it has its first card and is stored
    looking_up: asyncio.Task[None] | None = None  # names and context, which the first card does not wait for
    waits_for_names: Deadline = field(default_factory=lambda: Deadline(_CONNECTING_SECONDS))
    revision: int = 0  # rises with every change of the card
    warned_revision: int = 0  # the latest that changed what an approval would mean
    shown_revision: int = 0  # the latest that went out to an operator

    # What has changed since it was asked for.
    changes: dict[int, list[str]] = field(default_factory=dict)  # by position
    reviewed_at: float = 0  # on the monotonic clock
    is_review_due: bool = False
    reviewing: asyncio.Task[None] | None = None

    @property
    def call(self) -> Call:
        return self.checked.call

    @property
    def id(self) -> str:
        return self.pending.id

    @property
    def token(self) -> str:
        return self.pending.token

    @property
    def client(self) -> str:
        return self.pending.caller.name

    @property
    def needs_operator(self) -> bool:
        return self.pending.needs_operator

    @property
    def has_secret(self) -> bool:
        return self.pending.has_secret

    @property
    def is_confirmed_by_replay(self) -> bool:
        """That holds only for the replay itself: it waits neither for another caller nor for a source that is down."""
        return self.pending.approval is not None and self.pending.approval.decided_by == GIVEN_BY_REPLAY

    @property
    def needs_caller(self) -> bool:
        return self.pending.needs_caller or self.is_confirmed_by_replay

    @property
    def waiters(self) -> int:
        return len(self.call.waiting)

    @property
    def is_waiting(self) -> bool:
        """False once the executor has it."""
        return self.call.state in (CallState.PENDING, CallState.APPROVED)

    @property
    def is_card_complete(self) -> bool:
        """Whether its look-ups are over. Those of a stored call wait for its source, but not for long."""
        if any(task is not None and not task.done() for task in (self.looking_up, self.finding_reads, self.reviewing)):
            return False
        return bool(self.reviewed_at) or self.waits_for_names.passed

    @cached_property
    def size(self) -> int:
        """Of its arguments, in bytes."""
        return len(encode_arguments(self.pending.arguments))

    @property
    def open_changes(self) -> list[str]:
        return [
            f"{position}: {change}" for position in self.pending.open_parts for change in self.changes.get(position, ())
        ]

    @property
    def is_approval_current(self) -> bool:
        """Whether the approved card said everything that the card says now."""
        approval = self.pending.approval
        if approval is None:
            return False
        if approval.is_by_grant and not is_grantable(self.checked):  # say, a rule that asks was added during an outage
            return False
        knows_runs = all(run.call_id in approval.known_runs for run in self.pending.repeats)
        return knows_runs and set(self.open_changes) <= set(approval.known_changes)

    def cancel_tasks(self) -> None:
        for task in self.preparing, self.looking_up, self.reviewing:
            if task is not None:
                task.cancel()


def with_progress(cause: Refusal, row_outcomes: dict[int, JsonObject], sent: list[SentCall]) -> Refusal:
    """A batch that ends early must tell its client which rows were sent."""
    if not sent:
        return cause
    rows = [{"row": at + 1, "callId": row["callId"], "ok": row["ok"]} for at, row in sorted(row_outcomes.items())]
    reason = cause.message.removesuffix(" Nothing ran.")
    message = phrase(
        "{reason} {count} calls of the batch had been sent before that; the rest will not be.",
        reason=reason,
        count=len(sent),
    )
    return Refusal(message, code=cause.code, **cause.details, outcomes=rows)
