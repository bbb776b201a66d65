"""Approvals given ahead as allow rules: which one covers a call now, within its limit, and why none does."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from doorward.api.messages import RuleLimitUse
from doorward.config.model import RuleLimit
from doorward.errors import Refusal, StorageError
from doorward.gate.approval.rule_counts import RuleCounts, steady_time
from doorward.gate.call import CheckedCall
from doorward.gate.policy.access import Policy
from doorward.gate.policy.reach import why_person_must_decide
from doorward.gate.policy.rules import CompiledRule
from doorward.times import describe_duration
from doorward.words import phrase


@dataclass
class AllowRules:
    policy: Callable[[], Policy]
    counts: RuleCounts
    changed: Callable[[], None]

    def find(self, call: CheckedCall, promised: Counter[str]) -> CompiledRule | None:
        """`promised` counts, by count key, the uses that earlier rows of the same batch will take. It adds this one."""
        for rule in call.ruling.allowing:
            if rule.config.limit is None:
                return rule
            if self.counts.problem is None and self._reached_limit(rule, promised[rule.count_key]) is None:
                promised[rule.count_key] += 1
                return rule
        return None

    def use(self, rule: CompiledRule, call: CheckedCall) -> None:
        """Nothing may pause between `find` and this, or a burst could all take the last use."""
        if rule.config.limit is not None:
            call.counted_use = self.counts.add(rule.count_key, max(each.seconds for each in self._limits_of(rule)))
            self.changed()

    def take_back_unsent(self, ended: CheckedCall) -> None:
        """What was refused or cancelled before it was sent does not count."""
        for part in ended.parts.values():
            step = part.call.last_step
            if part.counted_use and (step is None or step.outcome in ("refused", "cancelled", "voided")):
                self.counts.take_back(part.counted_use)
                self.changed()

    async def check_before_sending(self, call: CheckedCall) -> None:
        """For a call that a rule with a limit approved. Raises `Refusal`."""
        try:
            await self.counts.save()
        except StorageError as error:
            raise Refusal(
                phrase("Not sent, because its use of a limit cannot be saved. {cause}", cause=error.message),
                code="unsaved",
            ) from error
        if call.tier == "dangerous":
            # It may have waited behind others, such as a longer mute of the same member.
            cause = await why_person_must_decide(call.action, self.policy().config.operator_accounts)
            if cause:
                message = phrase(
                    "Not sent: the rule no longer covers it. {cause} Call again to ask the operator.", cause=cause
                )
                raise Refusal(message, code="needs_operator")

    def reasons_for_asking(self, checked: CheckedCall) -> list[str]:
        """Why allow rules that match the call, or rows of it, do not approve it now."""
        reasons: list[str] = []
        promised: Counter[str] = Counter()
        for part in checked.parts.values():
            ruling = part.ruling
            if ruling.objection and checked.rows:
                reasons.append(phrase("{call}: {reason}", call=part.action.summary, reason=ruling.objection))
            elif ruling.objection:
                reasons.append(ruling.objection)
            elif ruling.allowing and part.call.has_secret:
                reasons.append(phrase("No rule covers a call with a secret, since the record cannot show it whole."))
            elif ruling.allowing and self.find(part, promised) is None:
                reasons.append(self._why_no_room(ruling.allowing[0], promised))
        return list(dict.fromkeys(reasons))

    def limit_use(self) -> list[RuleLimitUse]:
        rules = self.policy().rule_book.rules
        return [self._use_of(rule, rule.config.parsed_limit) for rule in rules if rule.config.parsed_limit]

    def _use_of(self, rule: CompiledRule, limit: RuleLimit) -> RuleLimitUse:
        times = self.counts.within(rule.count_key, limit.seconds)
        frees_at = None
        if times:
            blocking = times[max(len(times) - limit.most, 0)]  # there are more after a limit is lowered
            frees_at = round(time.time() + blocking + limit.seconds - steady_time())
        return {
            "rule": rule.index + 1,
            "limit": rule.config.limit or "",
            "used": len(times),
            "most": limit.most,
            "seconds": limit.seconds,
            "frees_at": frees_at,
        }

    def _limits_of(self, rule: CompiledRule) -> list[RuleLimit]:
        """A card can outlive its rule, which then has none."""
        return self.policy().rule_book.limits.get(rule.count_key, [])

    def _reached_limit(self, rule: CompiledRule, promised: int) -> RuleLimit | None:
        for limit in self._limits_of(rule):
            if len(self.counts.within(rule.count_key, limit.seconds)) + promised >= limit.most:
                return limit
        return None

    def _why_no_room(self, rule: CompiledRule, promised: Counter[str]) -> str:
        number, limit = rule.index + 1, self._reached_limit(rule, promised[rule.count_key])
        if limit is None or self.counts.problem:
            cause = self.counts.problem or ""
            return phrase("The uses of rule {number} cannot be counted. {cause}", number=number, cause=cause)
        period = describe_duration(limit.seconds)
        if promised[rule.count_key]:
            return phrase(
                "This batch would pass the limit of rule {number}: {most} in {period}, with room for {room} now.",
                number=number,
                most=limit.most,
                period=period,
                room=promised[rule.count_key],
            )
        return phrase(
            "Rule {number} has reached its limit of {most} in {period}.", number=number, most=limit.most, period=period
        )
