"""What the operator decides about challenges and grants."""

from collections.abc import Callable
from dataclasses import dataclass, field

from doorward.api.messages import Approval, GrantTerms, Rule
from doorward.config.model import OPERATOR
from doorward.errors import DoorwardError, InvalidInput, NotFound, Refusal
from doorward.expiring import ExpiringDict
from doorward.gate.approval.challenge import LiveChallenge
from doorward.gate.approval.grants import GRANT_SECONDS, LONGEST_GRANT_SECONDS, Grants, LiveGrant, is_grantable
from doorward.gate.approval.pending import GivenApproval
from doorward.gate.approval.queue import ChallengeQueue
from doorward.gate.call import CheckedCall
from doorward.gate.recorder import EventRecorder
from doorward.redaction import Redactor
from doorward.times import describe_duration
from doorward.words import joined, phrase, plural_phrase

_APPROVALS_BEFORE_OFFER = 3
_APPROVALS_REMEMBERED_SECONDS = 7 * 86400


@dataclass
class Decisions:
    queue: ChallengeQueue
    grants: Grants
    events: EventRecorder
    redactor: Redactor
    stop_runs_of: Callable[[str, Refusal], None]  # those that this decider confirmed and that are not sent yet
    _like_approvals: ExpiringDict[int] = field(default_factory=lambda: ExpiringDict(_APPROVALS_REMEMBERED_SECONDS))

    def approve(
        self,
        id: str,
        terms: GrantTerms | None = None,
        skip_rows: list[int] | None = None,
        *,
        revision: int | None = None,
    ) -> Approval:
        """`skip_rows` count the card's rows from 0. `revision` is that of the card which the operator saw."""
        challenge = self._get(id)
        self._check_card_is_current(challenge, revision)
        skipped = sorted(set(skip_rows or ()))
        unticked = _positions_of(challenge, skipped)
        if terms is not None:
            _check_terms(challenge.checked, terms)
        note = None
        if skipped:
            note = f"Without row {', '.join(str(row + 1) for row in skipped)}."
        known_runs = [run.call_id for run in challenge.pending.repeats]
        self.queue.approve(challenge, GivenApproval(OPERATOR, unticked, known_runs), note)
        grant = None if terms is None else self._grant(challenge.checked, terms)
        settled = self._approve_covered(grant) if grant else 0
        return {
            "running": challenge.waiters > 0,
            "grant": grant.message() if grant else None,
            "settled": settled,
            "offered_rule": self._offer_rule(challenge.checked),
        }

    def deny(self, id: str, reason: str = "") -> None:
        reason = reason.strip()
        refusal = Refusal("The operator denied this call.", code="denied")
        if reason:
            refusal = Refusal(f"The operator denied this call: {reason}", code="denied", reason=reason)
        self.queue.end(self._get(id), refusal, "denied", OPERATOR)

    def revoke_grant(self, id: str) -> None:
        ended = self.grants.end(lambda grant: grant.id == id)
        if not ended:
            raise NotFound(phrase("There is no grant {id}; it may have ended already.", id=id))
        grant = ended[0]

        def is_approved_by_it(challenge: LiveChallenge) -> bool:
            approval = challenge.pending.approval
            return approval is not None and approval.decided_by == grant.name

        cause = Refusal("The operator revoked the grant that covered this call.", code="grant_revoked")
        self.queue.void(is_approved_by_it, cause)
        self.stop_runs_of(grant.name, cause)
        summary = phrase("The operator revoked {grant}: {scope}", grant=grant.name, scope=grant.scope)
        self.events.note("permission", summary, client=grant.caller.name)

    def _get(self, id: str) -> LiveChallenge:
        for challenge in self.queue.pending():
            if challenge.id == id:
                return challenge
        raise NotFound(
            phrase("No call {id} is pending. It was decided, withdrawn or has expired; see the history.", id=id)
        )

    def _check_card_is_current(self, challenge: LiveChallenge, revision: int | None) -> None:
        seen = challenge.shown_revision if revision is None else revision
        if seen < challenge.warned_revision:
            card = self.queue.cards.show(challenge)
            message = phrase(
                "The card has changed since it was shown, so nothing was approved. {warnings}",
                warnings=joined(" ", card["warnings"]),
            )
            raise DoorwardError(message, code="card_changed")

    def _grant(self, checked: CheckedCall, terms: GrantTerms) -> LiveGrant:
        seconds, uses = terms.get("seconds", GRANT_SECONDS), terms.get("uses")
        grant = self.grants.add(checked, seconds, uses, any_target=terms.get("any_target", False))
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
        """A card that warns of a repeat needs a person, so no grant settles it."""
        settled = 0
        for challenge in self.queue.pending():
            if not challenge.pending.repeats and grant.covers(challenge.checked):
                self.queue.approve(challenge, GivenApproval(grant.name))
                challenge.deadline = min(challenge.deadline, grant.deadline, key=lambda deadline: deadline.left)
                self.grants.use(grant)
                settled += 1
        return settled

    def _offer_rule(self, checked: CheckedCall) -> Rule | None:
        action = checked.action
        if not is_grantable(checked) or not action.like or checked.client == OPERATOR:
            return None
        key = checked.client, checked.source.name, action.operation.name, action.target
        count = (self._like_approvals.get(key) or 0) + 1
        self._like_approvals.put(key, count)
        # A target that looks like a secret must not end up in config.toml.
        if count < _APPROVALS_BEFORE_OFFER or self.redactor.secret_spans(action.target or ""):
            return None
        return {
            "client": checked.client,
            "source": checked.source.name,
            "tool": action.operation.name,
            "when": action.like,
            "then": "allow",
        }


def _positions_of(challenge: LiveChallenge, rows: list[int]) -> list[int]:
    """A card lacks the batch's refused rows, so its rows are counted differently."""
    positions = list(challenge.pending.parts)
    if rows and not (challenge.checked.rows and set(rows) < set(range(len(positions)))):
        raise InvalidInput(phrase("Only rows of a batch can be left out, and not all of them. To run none, deny it."))
    return [positions[row] for row in rows]


def _check_terms(checked: CheckedCall, terms: GrantTerms) -> None:
    if checked.rows:
        raise InvalidInput(phrase("There is no grant for a batch. Approve it without one."))
    if checked.is_asked:
        raise InvalidInput(phrase("There is no grant for a call that a rule asks about. Approve it without one."))
    if not is_grantable(checked):
        raise InvalidInput(phrase("There is no grant for a {tier} call. Approve it without one.", tier=checked.tier))
    if checked.action.target is None and not terms.get("any_target"):
        raise InvalidInput(
            phrase("This call has no target, so a grant would cover any arguments. Ask for that explicitly.")
        )
    if not 0 < terms.get("seconds", GRANT_SECONDS) <= LONGEST_GRANT_SECONDS:
        raise InvalidInput(phrase("A grant lasts at most a day. For longer, write a rule."))
    uses = terms.get("uses")
    if uses is not None and uses < 1:
        raise InvalidInput(phrase("A grant needs at least one use; this call is the first."))
