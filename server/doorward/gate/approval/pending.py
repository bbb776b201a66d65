"""A call that waits for confirmation, and an outcome that waits for its client, as plain data that can be stored."""

import hmac
import secrets
import time
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from doorward.api.messages import JsonObject
from doorward.gate.caller import Caller
from doorward.words import phrase

GIVEN_BY_REPLAY = "token"  # who approved a call whose client asks its own user
GIVEN_AHEAD = "rules"  # who approved a batch that had no card; each of its rows names its own rule


class EarlierRun(NamedTuple):
    """An identical call that was sent before, and why it matters."""

    call_id: int
    cause: Literal["unknown", "unanswered", "crashed", "ran", "unrecorded"]


class SentCall(NamedTuple):
    """A non-read that took effect, or may have."""

    key: str
    run: EarlierRun


@dataclass
class PendingPart:
    """One thing that will be sent: the call itself, or a row of a batch."""

    key: str  # as `CheckedCall.key`
    source: str
    binding: str  # a digest of the tool and of where its source is: the call was judged for these
    earlier_run: EarlierRun | None = None
    facts: JsonObject | None = None  # from `Action.note_facts`
    rule: str | None = None  # the count key of the allow rule that approved it, in a batch that had no card
    is_unticked: bool = False
    call_id: int | None = None  # set just before it is sent
    is_done: bool = False

    @property
    def is_open(self) -> bool:
        """Whether it may still be sent."""
        return not self.is_unticked and not self.is_done and self.call_id is None

    def latest_run(self, doubt: EarlierRun | None) -> EarlierRun | None:
        """A warning of one run also covers those before it."""
        runs = [run for run in (self.earlier_run, doubt) if run is not None]
        return max(runs, key=lambda run: run.call_id, default=None)


@dataclass
class GivenApproval:
    """An approval holds only for what its card said."""

    decided_by: str
    known_runs: list[int] = field(default_factory=list)  # the earlier runs that the card warned of
    known_changes: list[str] = field(default_factory=list)

    @property
    def is_by_grant(self) -> bool:
        return self.decided_by.startswith("grant:")


@dataclass
class PendingCall:
    caller: Caller
    tool: str
    arguments: JsonObject
    key: str
    parts: dict[int, PendingPart]  # by position; a batch's refused rows are absent
    is_batch: bool
    needs_operator: bool  # False: the client confirms it by replaying the token
    needs_caller: bool  # it runs only inside a live call
    has_secret: bool = False  # then it cannot outlive the daemon: see `copy_for_disk`
    # Why its client may no longer want it: it left with no answer, or it was held for an app that reports no cancel.
    caller_doubt: Literal["left", "silent_cancel"] | None = None
    approval: GivenApproval | None = None
    record_id: int | None = None
    id: str = field(default_factory=lambda: secrets.token_hex(4))
    token: str = field(default_factory=lambda: f"dwc_{secrets.token_urlsafe(24)}")
    created_at: float = field(default_factory=lambda: time.time())
    expires_at: float = 0

    @property
    def open_parts(self) -> dict[int, PendingPart]:
        return {position: part for position, part in self.parts.items() if part.is_open}

    @property
    def repeats(self) -> list[EarlierRun]:
        return [part.earlier_run for part in self.open_parts.values() if part.earlier_run]

    def copy_for_disk(self) -> "PendingCall":
        """Of a call with a secret, only what a later start needs to say that it was dropped.

        The keys go too: with the rest of the call on record, a short password could be guessed from its digest.
        """
        # A batch is saved before each of its rows, and a deep copy of every whole part would cost more than the row.
        parts = {position: replace(part, facts=deepcopy(part.facts)) for position, part in self.parts.items()}
        copy = replace(self, parts=parts, approval=deepcopy(self.approval))
        if self.has_secret:
            copy.arguments, copy.key = {}, ""
            for part in copy.parts.values():
                part.key, part.facts = "", None
        return copy


@dataclass(eq=False)
class UnheardOutcome:
    """Enough to know the client's replay and to find the outcome on record. It holds nothing of the arguments."""

    caller: Caller
    tool: str
    key: str
    sent: list[SentCall]
    record_id: int | None = None
    challenge_id: str | None = None
    token: str | None = None
    request_digest: str | None = None  # of the call as the client wrote it; None for one that held a secret
    answers_same_call_seconds: float = 0  # for how long an identical call gets it without the token
    is_stored: bool = False
    ended_at: float = field(default_factory=lambda: time.time())


def challenge_note(challenge_id: str) -> str:
    """On a queued call's first step. It also proves that a row of the record is this call's."""
    return phrase("Challenge {challenge_id}.", challenge_id=challenge_id)


def is_same_token(expected: str | None, given: str) -> bool:
    return expected is not None and hmac.compare_digest(expected.encode(), given.encode(errors="replace"))
