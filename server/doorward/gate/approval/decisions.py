"""What the operator decides about challenges and grants."""

from dataclasses import dataclass, field

from doorward.api import messages
from doorward.api.messages import Approval, GrantTerms
from doorward.config.model import OPERATOR
from doorward.errors import InvalidInput, NotFound, Refusal
from doorward.expiring import ExpiringDict
from doorward.gate.approval.challenges import Challenge
from doorward.gate.approval.confirmation import Confirmation
from doorward.gate.approval.grants import GRANT_SECONDS, LONGEST_GRANT_SECONDS, Grant, is_grantable
from doorward.gate.recorder import EventRecorder
from doorward.times import describe_duration

_APPROVALS_BEFORE_OFFER = 3


@dataclass
class Decisions:
    confirmation: Confirmation
    recorder: EventRecorder
    _like_approvals: ExpiringDict[int] = field(default_factory=lambda: ExpiringDict(7 * 86400))

    def approve(self, id: str, terms: GrantTerms | None = None, skip_rows: list[int] | None = None) -> Approval:
        challenge = self.confirmation.challenges.get(id)
        call, skipped = challenge.call, frozenset(skip_rows or ())
        if skipped and not (call.rows and skipped < set(range(len(call.parts)))):
            raise InvalidInput("Only rows of a batch can be left out, and not all of them. To run none, deny it.")
        if terms is not None:
            _check_terms(challenge, terms)
        note = f"Without row {', '.join(str(at + 1) for at in sorted(skipped))}." if skipped else None
        challenge.skipped_rows = skipped
        self.confirmation.challenges.approve(
            challenge, OPERATOR, self.confirmation.policy().challenge_seconds(call.client), note
        )
        grant = None if terms is None else self._grant(challenge, terms)
        settled = self._settle(grant) if grant else 0
        return {
            "running": challenge.waiters > 0,
            "grant": grant.message() if grant else None,
            "settled": settled,
            "offered_rule": self._offer_rule(challenge),
        }

    def deny(self, id: str, reason: str = "") -> None:
        challenge, reason = self.confirmation.challenges.get(id), reason.strip()
        message = f"The operator denied this call{f': {reason}' if reason else '.'}"
        refusal = Refusal(message, code="denied", **({"reason": reason} if reason else {}))
        self.confirmation.challenges.end(challenge, refusal, "denied", OPERATOR)

    def revoke_grant(self, id: str) -> None:
        ended = self.confirmation.grants.end(lambda grant: grant.id == id)
        if not ended:
            raise NotFound(f"There is no grant {id}; it may have ended already.")
        grant, cause = ended[0], Refusal("The operator revoked the grant that covered this call.", code="grant_revoked")
        self.confirmation.challenges.void(lambda challenge: challenge.decided_by == grant.name, cause)
        for work in self.confirmation.runner.active:
            if grant.name in work.relies_on and not work.is_sent:
                work.interrupt(cause)
        self.recorder.note("permission", f"The operator revoked {grant.name}: {grant.scope}", client=grant.caller.name)

    def _grant(self, challenge: Challenge, terms: GrantTerms) -> Grant:
        call, seconds, uses = challenge.call, terms.get("seconds", GRANT_SECONDS), terms.get("uses")
        grant = self.confirmation.grants.add(call, seconds, uses, any_target=terms.get("any_target", False))
        self.confirmation.grants.use(grant)
        self.recorder.note(
            "permission",
            f"The operator gave {call.client} {grant.name}: {grant.scope}, {describe_duration(seconds)}"
            + (f", {uses} uses" if uses else ""),
            client=call.client,
            source=grant.source,
            targets=(grant.target,) if grant.target else (),
            details={**grant.message(), "first_call": call.request.record_id},
        )
        return grant

    def _settle(self, grant: Grant) -> int:
        settled, lifetime = 0, self.confirmation.policy().challenge_seconds(grant.caller.name)
        for challenge in self.confirmation.challenges.pending():
            if not challenge.in_doubt and grant.covers(challenge.call):
                self.confirmation.challenges.approve(challenge, grant.name, min(lifetime, grant.deadline.left))
                self.confirmation.grants.use(grant)
                settled += 1
        return settled

    def _offer_rule(self, challenge: Challenge) -> messages.Rule | None:
        call = challenge.call
        if not is_grantable(call) or not call.action.like or call.client == OPERATOR:
            return None
        tool = call.action.operation.name
        key = call.client, call.source.name, tool, call.action.target
        count = (self._like_approvals.get(key) or 0) + 1
        self._like_approvals.put(key, count)
        # A target that looks like a secret must not end up in config.toml.
        if count < _APPROVALS_BEFORE_OFFER or self.confirmation.recorder.redactor.secret_spans(
            call.action.target or ""
        ):
            return None
        return {
            "client": call.client,
            "source": call.source.name,
            "tool": tool,
            "when": call.action.like,
            "then": "allow",
        }


def _check_terms(challenge: Challenge, terms: GrantTerms) -> None:
    call, uses = challenge.call, terms.get("uses")
    if not is_grantable(call):
        what = "a batch" if call.rows else "a call that a rule asks about" if call.is_asked else f"a {call.tier} call"
        raise InvalidInput(f"There is no grant for {what}. Approve it without one.")
    if call.action.target is None and not terms.get("any_target"):
        raise InvalidInput("This call has no target, so a grant would cover any arguments. Ask for that explicitly.")
    if not 0 < terms.get("seconds", GRANT_SECONDS) <= LONGEST_GRANT_SECONDS:
        raise InvalidInput("A grant lasts at most a day. For longer, write a rule.")
    if uses is not None and uses < 1:
        raise InvalidInput("A grant needs at least one use; this call is the first.")
