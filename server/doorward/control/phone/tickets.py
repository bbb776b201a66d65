"""Which pending calls one operator may decide, and the code that each has for them."""

from collections.abc import Iterator
from dataclasses import dataclass

from doorward.config.model import OPERATOR, OperatorConfig
from doorward.gate.approval.challenge import LiveChallenge
from doorward.gate.call import CallState
from doorward.gate.policy.chats import is_among


@dataclass(eq=False)
class CardTicket:
    """One card as it was written for one operator. Its code stands for exactly that text."""

    code: str
    challenge: LiveChallenge
    revision: int
    warnings: set[str]
    summary: str  # masked, for the answer
    can_approve: bool = False
    shows_caller_doubt: bool = False
    is_delivered: bool = False
    is_used: bool = False  # its approval is under way

    @property
    def has_ended(self) -> bool:
        return self.challenge.call.state is CallState.ENDED

    @property
    def is_live(self) -> bool:
        challenge = self.challenge
        is_unchanged = challenge.warned_revision <= self.revision and warnings_on(challenge) <= self.warnings
        return challenge.call.state is CallState.PENDING and not challenge.deadline.passed and is_unchanged


class TicketBook:
    def __init__(self) -> None:
        self._by_challenge: dict[str, CardTicket] = {}  # the present ticket of each pending call
        self._by_code: dict[str, CardTicket] = {}  # also the earlier ones, which can still deny until their call ends

    def __iter__(self) -> Iterator[CardTicket]:
        return iter(list(self._by_challenge.values()))

    def add(self, ticket: CardTicket) -> None:
        """That call's earlier ticket can no longer approve."""
        self._by_code[ticket.code] = ticket
        self._by_challenge[ticket.challenge.id] = ticket

    def of(self, challenge: LiveChallenge) -> CardTicket | None:
        return self._by_challenge.get(challenge.id)

    def is_unspent(self, ticket: CardTicket) -> bool:
        is_pending = ticket.challenge.call.state is CallState.PENDING
        return is_pending and not ticket.is_used and self.of(ticket.challenge) is ticket

    def with_code(self, code: str) -> CardTicket | None:
        return self._by_code.get(code)

    def remove(self, ticket: CardTicket) -> None:
        if self.of(ticket.challenge) is ticket:
            del self._by_challenge[ticket.challenge.id]

    def remove_decided(self) -> None:
        for ticket in self:
            if ticket.challenge.call.state is not CallState.PENDING:
                self.remove(ticket)
        self._by_code = {code: ticket for code, ticket in self._by_code.items() if not ticket.has_ended}


def warnings_on(challenge: LiveChallenge) -> set[str]:
    """A late look-up can add one. A console redraws its card then, but a phone keeps the old text."""
    return {warning for row in challenge.described.values() for warning in row["warnings"]}


def may_decide(operator: OperatorConfig, challenge: LiveChallenge) -> bool:
    """Of a batch, every row must be theirs. A read that a rule asks about is anyone's."""
    if not challenge.needs_operator or challenge.client == OPERATOR:
        return False
    for part in challenge.checked.parts.values():
        if part.tier != "read" and part.tier not in operator.tiers:
            return False
        # An upstream's target is any argument, which a client could write to look like a chat.
        chat = part.action.target if part.source.selector else None
        if operator.chats is not None and not is_among(chat, operator.chats):
            return False
    return True
