"""A pending call's place in the queue: what the daemon knows about it only while it runs."""

import asyncio
from dataclasses import dataclass, field
from typing import NamedTuple

from doorward.api.messages import CardRow, JsonObject, Outcome
from doorward.errors import Refusal
from doorward.gate.approval.pending import PendingCall
from doorward.gate.approval.repeats import SentCall
from doorward.gate.call import Call, CheckedCall
from doorward.times import Deadline


class Ending(NamedTuple):
    """Why a call leaves the queue without running."""

    cause: Refusal
    outcome: Outcome
    decided_by: str | None = None


@dataclass(eq=False)
class LiveChallenge:
    pending: PendingCall
    checked: CheckedCall  # as the latest checks found it
    deadline: Deadline
    size: int  # of its arguments, in bytes
    ending: Ending | None = None  # set if it was ended while the executor had it
    row_outcomes: dict[int, JsonObject] = field(default_factory=dict)  # of a batch that has begun, by position
    sent: list[SentCall] = field(default_factory=list)

    # Its card, which is made in the background.
    described: dict[int, CardRow] = field(default_factory=dict)  # each part, by position
    preparing: asyncio.Task[None] | None = None  # until it has its first card
    looking_up: asyncio.Task[None] | None = None  # names and context, which the first card does not wait for
    revision: int = 0  # rises with every change of the card
    warned_revision: int = 0  # the latest that changed what an approval would mean
    shown_revision: int = 0  # the latest that went out to an operator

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
    def waiters(self) -> int:
        return len(self.call.waiting)
