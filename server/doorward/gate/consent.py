"""Step 5 of the pipeline: finds what a call that needs confirmation should do next.

It changes nothing, so `policy explain` asks the same code as a real call.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from doorward.errors import InvalidArguments, Refusal
from doorward.gate.approval.allow_rules import AllowRules
from doorward.gate.approval.grants import Cover, Grants, LiveGrant
from doorward.gate.approval.outcomes import UnheardOutcomes
from doorward.gate.approval.pending import UnheardOutcome, is_same_token
from doorward.gate.approval.queue import ChallengeQueue
from doorward.gate.approval.repeats import Repeats
from doorward.gate.call import CONFIRM_TOKEN, Call, CheckedCall, request_digest
from doorward.gate.execution.executor import Executor
from doorward.gate.execution.limits import Budgets
from doorward.gate.policy.access import Policy


class RunCovered(NamedTuple):
    """Grants and rules approve all of it ahead."""

    checked: CheckedCall
    cover: Cover


class AskFirst(NamedTuple):
    """It needs a new challenge."""

    checked: CheckedCall
    needs_operator: bool


class JoinEarlier(NamedTuple):
    """An identical call is in the queue or running, and this one shares its reply."""

    earlier: Call


class CollectOutcome(NamedTuple):
    """An identical call has ended, and nobody has heard how."""

    outcome: UnheardOutcome


NextStep = RunCovered | AskFirst | JoinEarlier | CollectOutcome


@dataclass
class Consent:
    policy: Callable[[], Policy]
    queue: ChallengeQueue
    executor: Executor
    outcomes: UnheardOutcomes
    repeats: Repeats
    grants: Grants
    allow_rules: AllowRules
    budgets: Budgets

    def find_replayed(self, call: Call, token: object) -> JoinEarlier | CollectOutcome | None:
        """For an exact replay of a call that is the operator's to decide. It only asks how that call is doing.

        So it skips the checks, which could mislead: a bot may be down by now, or a timed unlock over.
        """
        if not isinstance(token, str) or not token:
            return None
        outcome = self.outcomes.for_token(call.caller.name, token)
        if outcome and outcome.tool == call.tool and outcome.request_digest in (None, request_digest(call)):
            return CollectOutcome(outcome)
        for challenge in self.queue:
            is_own = challenge.client == call.caller.name and is_same_token(challenge.token, token)
            if is_own and challenge.needs_operator and request_digest(challenge.call) == request_digest(call):
                return JoinEarlier(self.executor.find(challenge.pending.key) or challenge.call)
        return None

    def plan(self, checked: CheckedCall, token: object = None) -> NextStep:
        """Raises `Refusal`."""
        if token is not None and not isinstance(token, str):
            raise InvalidArguments(f"Invalid arguments: {CONFIRM_TOKEN} must be a string.")
        if token:  # models fill an optional argument with "", which is no token
            return self._plan_replay(checked, token)
        if running := self.executor.find(checked.key):
            return JoinEarlier(running)
        if challenge := self.queue.find(checked.key):
            return JoinEarlier(challenge.call)
        if outcome := self.outcomes.for_same_call(checked):
            return CollectOutcome(outcome)
        self.budgets.check(checked)
        cover = self._find_cover(checked)
        if cover is not None:
            return RunCovered(checked, cover)
        self.queue.check_room(checked.call)
        return AskFirst(checked, self._needs_operator(checked))

    def _plan_replay(self, checked: CheckedCall, token: str) -> NextStep:
        challenge = self.queue.find(checked.key)
        if challenge and is_same_token(challenge.token, token):
            # The same call can be running as a row of a batch.
            return JoinEarlier(self.executor.find(checked.key) or challenge.call)
        outcome = self.outcomes.for_token(checked.client, token)
        if outcome and outcome.key == checked.key:
            return CollectOutcome(outcome)
        raise Refusal(
            "This confirm_token is not valid for this call: it was used, has expired, was voided by a change of "
            "permissions, or belongs to other arguments. Check list_call_history, then call again without it.",
            code="invalid_confirm_token",
        )

    def _find_cover(self, checked: CheckedCall) -> Cover | None:
        """None if any part needs a person."""
        if checked.is_asked:
            return None
        cover: Cover = {}
        promised: Counter[LiveGrant] = Counter()
        promised_by_rules: Counter[str] = Counter()
        for position, part in checked.parts.items():
            if part.is_plain_read:
                cover[position] = None
            elif part.is_asked or part.call.has_secret or self.repeats.doubt(part):
                return None
            elif rule := self.allow_rules.find(part, promised_by_rules):
                cover[position] = rule
            elif grant := self.grants.find(part, promised):
                cover[position] = grant
                promised[grant] += 1
            else:
                return None
        return cover

    def _needs_operator(self, checked: CheckedCall) -> bool:
        """A client that asks its own user still needs the operator for `exec` calls and those that are asked."""
        asks_own_user = self.policy().known(checked.client).confirm == "token"
        return not asks_own_user or checked.tier == "exec" or checked.is_any_part_asked
