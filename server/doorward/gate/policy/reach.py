"""Checks a prepared call against the client's chat scope and the operator's rules. It may ask the source for facts."""

import asyncio
from functools import partial

from doorward.api.messages import JsonObject
from doorward.errors import CallFailed, DoorwardError, OutcomeUnknown, Refusal
from doorward.gate.policy.access import ConfigKey, PolicyRefusal
from doorward.gate.policy.catalog import ToolCatalog
from doorward.gate.policy.chats import ChatScope
from doorward.gate.policy.conditions import TARGET
from doorward.gate.policy.risky_tiers import flat_arguments, is_exact_match
from doorward.gate.policy.rules import NO_RULING, CompiledRule, RuleSet, Ruling
from doorward.gate.replay.look_ups import replayed_call
from doorward.gate.source import Action, Source, Tool
from doorward.words import phrase

_LOOK_UP_SECONDS = 10


async def check_chats_and_rules(
    catalog: ToolCatalog, client: str, source: Source, tool: Tool, action: Action
) -> Ruling:
    """Raises `Refusal`."""
    await action.finish_checking()
    policy = catalog.policy
    chats = policy.chat_scope(client, action.reads_from or source.name)
    rules = policy.rules_for(client, source.name, action.operation, tool.name)
    ruling = NO_RULING
    try:
        # The client's own list goes first, so that no rule's refusal says where an id outside that list belongs.
        if chats is not None and chats.listed is not None:
            await _stay_in_listed_chats(action, chats, client)
        if chats is not None and chats.operator_chats:
            await _stay_out_of_operator_chats(action, chats)
        if rules.rules:
            ruling = await _apply_rules(action, rules)
        if chats is not None and chats.closing_rules:
            await _stay_out_of_closed_chats(action, chats)
    except (CallFailed, OutcomeUnknown) as error:
        message = phrase("Not sent, because a look-up that the policy needs failed: {cause}", cause=error.message)
        raise Refusal(message, code="unverifiable") from error
    action.admit()
    if ruling.allowing and catalog.suspends_allow_rules(rules, action.operation, tool.name):
        return NO_RULING
    if ruling.allowing and action.operation.tier == "dangerous" and replayed_call.get() is None:
        cause = await why_person_must_decide(action, policy.config.operator_accounts)
        if cause:
            number = ruling.allowing[0].index + 1
            return Ruling(
                objection=phrase("Rule {number} does not cover this call. {cause}", number=number, cause=cause)
            )
    return ruling


async def why_person_must_decide(action: Action, operators: frozenset[str]) -> str | None:
    """Of a dangerous call that a rule matches. What cannot be found out counts against it."""
    try:
        async with asyncio.timeout(_LOOK_UP_SECONDS):
            return await action.why_person_must_decide(operators)
    except TimeoutError:
        return phrase("A look-up got no answer.")
    except DoorwardError as error:
        return phrase("A look-up failed: {cause}", cause=error.message)


async def _stay_in_listed_chats(action: Action, chats: ChatScope, client: str) -> None:
    try:
        await action.confine(chats.by_list)
    except Refusal as refusal:
        raise PolicyRefusal(refusal.message, code=refusal.code, key=("clients", client, "chats")) from refusal


async def _stay_out_of_operator_chats(action: Action, chats: ChatScope) -> None:
    try:
        await action.confine(chats.by_operators)
    except Refusal as refusal:
        message = phrase(
            "That chat is kept for the operator's approvals, and is closed to every client. Use another chat."
        )
        raise PolicyRefusal(message, code="out_of_scope", key=("operators",)) from refusal


async def _stay_out_of_closed_chats(action: Action, chats: ChatScope) -> None:
    """Catches what reaches a closed chat without naming it in its arguments, such as a reply or a log."""
    try:
        await action.confine(chats.by_list_and_rules)
    except Refusal as refusal:
        key: ConfigKey = ()
        if len(chats.closing_rules) == 1:
            key = "rules", chats.closing_rules[0].index
        raise PolicyRefusal(refusal.message, code="denied_by_rule", key=key) from refusal


async def _apply_rules(action: Action, rules: RuleSet) -> Ruling:
    parameters = action.operation.parameters
    arguments, as_received = action.arguments, action.as_received()
    if rules.guarded_keys:
        as_received += await action.as_resolved(rules.guarded_keys, rules.guarded_contents.paths_in)
    lacking = rules.keys - arguments.keys()
    if parameters is not None:
        lacking &= {*parameters, TARGET}
    located: JsonObject = {}
    objection = None
    if lacking:
        try:
            located = await action.locate()
        except (CallFailed, OutcomeUnknown) as error:
            if not lacking.isdisjoint(rules.guarded_keys):
                raise
            # Only allow rules needed it, so without them the call is one like any other.
            objection = phrase("No allow rule counts, because a look-up failed: {cause}", cause=error.message)
        arguments = located | arguments
    if TARGET in rules.keys:
        targets = located.get(TARGET) or list(action.targets)
        if targets:  # alone, a text that only looks like a path must bring on no allow
            targets = [*targets, *action.other_paths]
        arguments, as_received = _with_targets(action, targets, arguments, as_received)

    judge = partial(_judge, action, rules, arguments, as_received)
    if rules.may_be_slow(arguments, parameters):
        ruling = await asyncio.to_thread(judge)
    else:
        ruling = judge()
    if objection and ruling == NO_RULING:
        return Ruling(objection=objection)
    return ruling


def _with_targets(
    action: Action, targets: list[str], arguments: JsonObject, as_received: list[JsonObject]
) -> tuple[JsonObject, list[JsonObject]]:
    """A tool's own argument of that name counts as a target too. An undeclared one can bring on no allow."""
    declared = (action.operation.parameters or {}).get(TARGET)
    own = action.arguments.get(TARGET)
    if own is None and declared is not None and "default" in declared:
        as_received = [*as_received, {TARGET: declared["default"]}]
    if own is not None and declared is None:
        as_received = [*as_received, {TARGET: own}]
    elif own is not None and not isinstance(own, list):
        targets = [*targets, own]
    elif own is not None:
        targets = [*targets, *own]
    return arguments | {TARGET: targets}, as_received


def _judge(action: Action, rules: RuleSet, arguments: JsonObject, as_received: list[JsonObject]) -> Ruling:
    parameters = action.operation.parameters
    rule = rules.decide(arguments, as_received, parameters)
    if rule is None:
        return Ruling(allowing=_exact_matches(action, rules))
    if rule.then == "deny":
        message = phrase("The operator's rule {number} forbids this call.", number=rule.index + 1)
        raise PolicyRefusal(message, code="denied_by_rule", key=("rules", rule.index))
    if rule.then == "ask":
        return Ruling(asking=rule)
    if rule.config.limit is None:
        return Ruling(allowing=(rule,))
    return Ruling(allowing=tuple(rules.all_matching(arguments, parameters)))


def _exact_matches(action: Action, rules: RuleSet) -> tuple[CompiledRule, ...]:
    if not rules.exact_allows:
        return ()
    parameters = action.operation.parameters
    flat = flat_arguments(action.arguments, parameters)
    if flat is None:
        return ()
    return tuple(rule for rule in rules.exact_allows if is_exact_match(rule.config, flat, parameters))
