"""What the operator decides about challenges and grants."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from doorward.api.messages import Approval, GrantTerms, JsonObject
from doorward.config.model import OPERATOR
from doorward.errors import DoorwardError, InvalidInput, NotFound, Refusal
from doorward.gate.approval.cards import Cards
from doorward.gate.approval.challenge import LiveChallenge
from doorward.gate.approval.grants import GRANT_SECONDS, Grants, LiveGrant, check_terms
from doorward.gate.approval.pending import PendingPart
from doorward.gate.approval.queue import ChallengeQueue
from doorward.gate.approval.review import JUST_REVIEWED_SECONDS, Reviewer
from doorward.gate.approval.rule_offers import RuleOffers
from doorward.gate.call import Call, CallState, CheckedCall
from doorward.gate.recorder import EventRecorder
from doorward.times import Deadline, describe_duration
from doorward.words import joined, phrase, plural_phrase

_OUTCOME_SECONDS = 1
_REVIEW_SECONDS = 2  # past this the approval goes ahead, and the executor's own review decides


class Decider(NamedTuple):
    name: str  # for the record: "operator" or "operator:NAME"
    facts: JsonObject | None = None  # where they were, such as the Unix user and the SSH address


THE_OPERATOR = Decider(OPERATOR)


@dataclass
class Decisions:
    queue: ChallengeQueue
    cards: Cards
    reviewer: Reviewer
    grants: Grants
    events: EventRecorder
    offers: RuleOffers
    stop_runs_of: Callable[[str, Refusal], None]  # those that this decider confirmed and that are not sent yet
    is_temporary: bool = False  # the daemon of one command, which runs no call

    async def approve(
        self,
        id: str,
        terms: GrantTerms | None = None,
        skip_rows: list[int] | None = None,
        *,
        revision: int | None = None,
        by: Decider = THE_OPERATOR,
    ) -> Approval:
        """`skip_rows` count the card's rows from 0. `revision` is that of the card which the operator saw."""
        challenge = self._get_pending(id)
        seen = challenge.shown_revision if revision is None else revision
        await self.reviewer.refresh([challenge], older_than=JUST_REVIEWED_SECONDS, seconds=_REVIEW_SECONDS)
        self._get_pending(id)  # it may have ended meanwhile
        self._check_card_is_current(challenge, seen)
        skipped = sorted(set(skip_rows or ()))
        unticked = _parts_at(challenge, skipped)
        if terms is not None:
            check_terms(challenge.checked, terms)
        note = None
        if skipped:
            note = phrase("Without row {numbers}.", numbers=joined(", ", (str(row + 1) for row in skipped)))
        self.queue.approve(challenge, by.name, unticked=unticked, note=note, facts=by.facts)
        grant = None if terms is None else self._grant(challenge.checked, terms)
        settled = self._approve_covered(grant) if grant else 0
        self.queue.may_start.emit(None)
        if not challenge.call.waiting and not challenge.pending.is_batch:
            await _wait_briefly_for_end(challenge.call)  # nobody else will hear how it went
        if challenge.call.state is CallState.PENDING:
            self._check_card_is_current(challenge, seen)
        waits_for = self._waits_for(challenge)
        if waits_for and challenge.saving is not None:
            await asyncio.wait([challenge.saving])
        return {
            "call_id": challenge.call.record_id,
            "running": waits_for is None,
            "waits_for": waits_for,
            "failure": _failure_of(challenge.call),
            "grant": grant.message() if grant else None,
            "settled": settled,
            "offered_rule": self.offers.note_approval(challenge.checked),
        }

    def deny(self, id: str, reason: str = "", *, by: Decider = THE_OPERATOR) -> None:
        """It also takes back an approval, for whatever has not been sent."""
        challenge = self._get(id)
        if challenge.call.state is CallState.SENT and not challenge.pending.is_batch:
            raise NotFound(phrase("The call {id} has already been sent; see the history.", id=id))
        reason = reason.strip()
        refusal = Refusal(phrase("The operator denied this call."), code="denied")
        if reason:
            refusal = Refusal(
                phrase("The operator denied this call: {reason}", reason=reason), code="denied", reason=reason
            )
        self.queue.end(challenge, refusal, "denied", by.name, by.facts)

    def revoke_grant(self, id: str) -> None:
        ended = self.grants.end(lambda grant: grant.id == id)
        if not ended:
            raise NotFound(phrase("There is no grant {id}; it may have ended already.", id=id))
        grant = ended[0]

        def is_approved_by_it(challenge: LiveChallenge) -> bool:
            approval = challenge.pending.approval
            return approval is not None and approval.decided_by == grant.name

        cause = Refusal(phrase("The operator revoked the grant that covered this call."), code="grant_revoked")
        self.queue.void(is_approved_by_it, cause)
        self.stop_runs_of(grant.name, cause)
        summary = phrase("The operator revoked {grant}: {scope}", grant=grant.name, scope=grant.scope)
        self.events.note("permission", summary, client=grant.caller.name)

    def _get(self, id: str) -> LiveChallenge:
        self.queue.expire()
        for challenge in self.queue:
            if challenge.id == id and challenge.described:
                return challenge
        raise NotFound(
            phrase("No call {id} is pending. It was decided, withdrawn or has expired; see the history.", id=id)
        )

    def _get_pending(self, id: str) -> LiveChallenge:
        challenge = self._get(id)
        if challenge.call.state is not CallState.PENDING:
            raise NotFound(phrase("No call {id} is pending: it is approved already.", id=id))
        return challenge

    def _waits_for(self, challenge: LiveChallenge) -> Literal["caller", "source", "daemon"] | None:
        if challenge.call.state is not CallState.APPROVED:
            return None
        if self.is_temporary:
            return "daemon"
        return "caller" if challenge.needs_caller and not challenge.call.has_caller else "source"

    def _check_card_is_current(self, challenge: LiveChallenge, seen: int) -> None:
        if seen < challenge.warned_revision:
            card = self.cards.show(challenge)
            message = phrase(
                "The card has changed since it was shown, so nothing was approved. {warnings}",
                warnings=joined(" ", card["warnings"]),
            )
            raise DoorwardError(message, code="card_changed")

    def _grant(self, checked: CheckedCall, terms: GrantTerms) -> LiveGrant:
        seconds, uses = terms.get("seconds", GRANT_SECONDS), terms.get("uses")
        grant = self.grants.add(checked, terms)
        self.grants.use(grant)  # the call on the card is its first use
        limits = [describe_duration(seconds)]
        if uses:
            limits.append(plural_phrase("{count} use", "{count} uses", uses))
        summary = phrase(
            "The operator gave {client} {grant}: {scope}, {limits}",
            client=checked.client,
            grant=grant.name,
            scope=grant.scope,
            limits=joined(", ", limits),
        )
        self.events.note(
            "permission",
            summary,
            client=checked.client,
            source=grant.source,
            targets=(grant.target,) if grant.target else (),
            details={**grant.message(), "first_call": checked.call.record_id},
        )
        return grant

    def _approve_covered(self, grant: LiveGrant) -> int:
        """A card that warns of a repeat, a change or a cancel needs a person, so no grant settles it."""
        settled = 0
        for challenge in self.queue.pending():
            has_warning = challenge.pending.repeats or challenge.open_changes or challenge.pending.caller_doubt
            if not has_warning and grant.covers(challenge.checked):
                self.queue.approve(challenge, grant.name)
                self.grants.use(grant)
                settled += 1
        return settled


async def _wait_briefly_for_end(call: Call) -> None:
    deadline = Deadline(_OUTCOME_SECONDS)
    while call.state in (CallState.STARTED, CallState.SENT) and not deadline.passed:
        await asyncio.wait([call.next_move()], timeout=deadline.left)


def _failure_of(call: Call) -> str | None:
    if call.reply is None or not call.reply.is_error or call.last_step is None:
        return None
    return call.last_step.note or phrase("The tool reported an error; see the history.")


def _parts_at(challenge: LiveChallenge, rows: list[int]) -> list[PendingPart]:
    """A card lacks the batch's refused rows, so its rows are counted differently."""
    parts = list(challenge.pending.open_parts.values())
    if rows and not (challenge.checked.rows and set(rows) < set(range(len(parts)))):
        raise InvalidInput(phrase("Only rows of a batch can be left out, and not all of them. To run none, deny it."))
    return [parts[row] for row in rows]
