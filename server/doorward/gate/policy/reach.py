"""Checks a prepared call against the client's chat scope and the operator's rules. It may ask the source for facts."""

from doorward.errors import CallFailed, OutcomeUnknown, Refusal
from doorward.gate.policy.access import ConfigKey, PolicyRefusal
from doorward.gate.policy.catalog import ToolCatalog
from doorward.gate.policy.chats import ChatScope
from doorward.gate.policy.rules import CompiledRule, RuleSet
from doorward.gate.source import Action, Source, Tool


async def check_chats_and_rules(
    catalog: ToolCatalog, client: str, source: Source, tool: Tool, action: Action
) -> CompiledRule | None:
    """The ask or allow rule that decides the call, if there is one. Raises `Refusal`."""
    await action.finish_checking()
    policy = catalog.policy
    chats = policy.chat_scope(client, action.reads_from or source.name)
    rules = policy.rules_for(client, source.name, action.operation, tool.name)
    rule = None
    try:
        # The client's own list goes first, so that no rule's refusal says where an id outside that list belongs.
        if chats is not None and chats.listed is not None:
            await _stay_in_listed_chats(action, chats, client)
        if rules.rules:
            rule = await _find_rule(action, rules)
        if rule is not None and rule.then == "deny":
            message = f"The operator's rule {rule.index + 1} forbids this call."
            raise PolicyRefusal(message, code="denied_by_rule", key=("rules", rule.index))
        if chats is not None and chats.closing_rules:
            await _stay_out_of_closed_chats(action, chats)
    except (CallFailed, OutcomeUnknown) as error:
        message = f"Not sent, because a look-up that the policy needs failed: {error}"
        raise Refusal(message, code="unverifiable") from error
    action.admit()
    if rule is not None and rule.then == "allow" and catalog.suspends_allow_rules(rules, action.operation, tool.name):
        return None
    return rule


async def _stay_in_listed_chats(action: Action, chats: ChatScope, client: str) -> None:
    try:
        await action.confine(ChatScope(chats.listed) if chats.closing_rules else chats)
    except Refusal as refusal:
        raise PolicyRefusal(refusal.message, code=refusal.code, key=("clients", client, "chats")) from refusal


async def _stay_out_of_closed_chats(action: Action, chats: ChatScope) -> None:
    """Catches what reaches a closed chat without naming it in its arguments, such as a reply or a log."""
    try:
        await action.confine(chats)
    except Refusal as refusal:
        key: ConfigKey = ()
        if len(chats.closing_rules) == 1:
            key = "rules", chats.closing_rules[0].index
        raise PolicyRefusal(refusal.message, code="denied_by_rule", key=key) from refusal


async def _find_rule(action: Action, rules: RuleSet) -> CompiledRule | None:
    arguments, parameters = action.arguments, action.operation.parameters
    lacking = rules.keys - arguments.keys()
    if lacking and (parameters is None or not lacking.isdisjoint(parameters)):
        arguments = await action.locate() | arguments
    return rules.decide(arguments, action.as_received(), parameters)
