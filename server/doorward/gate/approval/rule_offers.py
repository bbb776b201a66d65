"""Offers an allow rule for a call that the operator keeps approving."""

import json

from doorward.api.messages import JsonObject, Rule
from doorward.config.model import OPERATOR, RuleConfig
from doorward.expiring import ExpiringDict
from doorward.gate.call import CheckedCall, digest
from doorward.gate.policy.conditions import CHAT_ID_KEYS, TARGET
from doorward.gate.policy.risky_tiers import flat_arguments, why_allow_cannot_cover
from doorward.redaction import Redactor

_APPROVALS_BEFORE_OFFER = 3
_APPROVALS_REMEMBERED_SECONDS = 7 * 86400
_OFFERED_LIMIT = "10/1h"
_LONGEST_CONDITIONS = 2000  # characters. More cannot be judged in the rule editor


class RuleOffers:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._approved: ExpiringDict[list[JsonObject]] = ExpiringDict(_APPROVALS_REMEMBERED_SECONDS)

    def note_approval(self, checked: CheckedCall) -> Rule | None:
        """Gives a rule from the third like approval on; for an exec call, from the third identical one."""
        ruling = checked.ruling
        if checked.rows or checked.client == OPERATOR or ruling.asking or ruling.allowing or ruling.objection:
            return None  # a rule has had its say already
        if checked.is_asked or checked.call.has_secret:
            return None  # no rule would cover it
        when = _conditions(checked)
        if when is None:
            return None
        text = json.dumps(when, ensure_ascii=False)
        # What looks like a secret must not end up in config.toml.
        if len(text) > _LONGEST_CONDITIONS or self._redactor.secret_spans(text):
            return None
        operation = checked.action.operation
        key = digest(checked.client, checked.source.name, operation.name, when)
        approved = [*(self._approved.get(key) or ()), _settings_of(checked)][-_APPROVALS_BEFORE_OFFER:]
        self._approved.put(key, approved)
        if len(approved) < _APPROVALS_BEFORE_OFFER:
            return None
        rule: Rule = {
            "client": checked.client,
            "source": checked.source.name,
            "tool": operation.name,
            "when": when,
            "then": "allow",
        }
        if operation.tier == "dangerous":
            rule["when"] = when | _no_more_than(approved)
            rule["limit"] = _OFFERED_LIMIT
        if why_allow_cannot_cover(RuleConfig.model_validate(rule), operation):
            return None
        return rule


def _conditions(checked: CheckedCall) -> JsonObject | None:
    """What like calls have in common."""
    action = checked.action
    if checked.tier == "exec":
        return flat_arguments(action.arguments, action.operation.parameters)
    if checked.tier == "dangerous" and CHAT_ID_KEYS.isdisjoint(action.like):
        targets = list(action.targets) or list(filter(None, [action.target]))
        if not targets:
            return None
        return {TARGET: targets[0] if len(targets) == 1 else targets} | action.targets_owner
    return action.like or None


def _settings_of(checked: CheckedCall) -> JsonObject:
    """The numbers, switches and choices of a call, as opposed to whom it concerns and its free text."""
    parameters = checked.action.operation.parameters or {}
    return {
        name: value
        for name, value in checked.action.arguments.items()
        if name in parameters
        and not name.endswith("_id")
        and (isinstance(value, int | float) or (isinstance(value, str) and "enum" in parameters[name]))
    }


def _no_more_than(approved: list[JsonObject]) -> JsonObject:
    """So that three mutes of ten minutes do not lead to a rule for mutes of a month."""
    when: JsonObject = {}
    for name in approved[0]:
        if not all(name in settings for settings in approved):
            continue
        values = list(dict.fromkeys(settings[name] for settings in approved))
        if all(type(value) in (int, float) for value in values):
            when[name] = {"min": min(1, *values), "max": max(values)}
        elif len(values) == 1:
            when[name] = values[0]
        else:
            when[name] = values
    return when
