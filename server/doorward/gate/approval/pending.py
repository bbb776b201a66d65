"""A call that waits for confirmation, as plain data that can be stored."""

import hmac
import secrets
import time
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from doorward.api.messages import JsonObject, Tier
from doorward.gate.caller import Caller


class EarlierRun(NamedTuple):
    """An identical call that was sent before, and why it matters."""

    call_id: int
    cause: Literal["unknown", "unanswered", "crashed", "ran"]


@dataclass
class PendingPart:
    """One thing that will be sent: the call itself, or a row of a batch."""

    key: str  # as `CheckedCall.key`
    source: str
    earlier_run: EarlierRun | None = None
    is_done: bool = False  # a batch has come to this row


@dataclass
class GivenApproval:
    decided_by: str
    unticked: list[int] = field(default_factory=list)  # positions in a batch
    known_runs: list[int] = field(default_factory=list)  # the earlier runs that the approved card warned of


@dataclass
class PendingCall:
    caller: Caller
    tool: str
    arguments: JsonObject
    key: str
    tier: Tier
    parts: dict[int, PendingPart]  # by position; a batch's refused rows are absent
    needs_operator: bool  # False: the client confirms it by replaying the token
    needs_caller: bool  # it runs only inside a live call
    approval: GivenApproval | None = None
    id: str = field(default_factory=lambda: secrets.token_hex(4))
    token: str = field(default_factory=lambda: f"dwc_{secrets.token_urlsafe(24)}")
    created_at: float = field(default_factory=time.time)

    @property
    def open_parts(self) -> dict[int, PendingPart]:
        """Those that may still be sent."""
        unticked = self.approval.unticked if self.approval else ()
        return {at: part for at, part in self.parts.items() if not part.is_done and at not in unticked}

    @property
    def repeats(self) -> list[EarlierRun]:
        return [part.earlier_run for part in self.open_parts.values() if part.earlier_run]


def is_same_token(expected: str | None, given: str) -> bool:
    return expected is not None and hmac.compare_digest(expected.encode(), given.encode(errors="replace"))
