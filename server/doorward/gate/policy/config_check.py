"""Finds list entries that name no tool, and rules that can never match. Either would fail silently."""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import NamedTuple

from doorward.api.messages import JsonObject, Tier
from doorward.config.model import (
    BUILTIN_SOURCE,
    OPERATOR,
    Config,
    Pattern,
    RuleConfig,
    ToolLists,
    UpstreamConfig,
    is_one_id,
)
from doorward.config.parse import faulty
from doorward.errors import suggestion
from doorward.gate.policy.rules import Test
from doorward.gate.source import Operation, Tool

_CHAT = re.compile("(group|private|friend|channel):")


class Offer(NamedTuple):
    source: str | None  # None: any bot
    names: frozenset[str]
    operation: Operation


class ConfigCheck:
    def __init__(self, bot_tools: Iterable[Tool], builtin_tools: Iterable[Tool]) -> None:
        self._fixed = [
            Offer(source, operation.aliases | {tool.name}, operation)
            for source, tools in ((None, bot_tools), (BUILTIN_SOURCE, builtin_tools))
            for tool in tools
            for operation in tool.operations
        ]

    def __call__(self, config: Config) -> None:
        offers = [*self._fixed, *_upstream_offers(config)]
        faults = list(_list_faults(config, offers))
        for number, rule in enumerate(config.rules, 1):
            if fault := _rule_fault(config, rule, offers):
                faults.append(f"rules[{number}] can never match: {fault}")
        if faults:
            raise faulty(faults)


def _upstream_offers(config: Config) -> Iterator[Offer]:
    for name, upstream in config.upstreams.items():
        tiers: dict[str, Tier] = {**upstream.tiers, **dict.fromkeys(upstream.relayed, "read")}
        for tool, tier in tiers.items():
            full = f"{name}__{tool}"
            names = frozenset({full} if tool in upstream.relayed else {full, upstream.published_name(name, tool)})
            yield Offer(name, names, Operation(full, tier, names))


def _list_faults(config: Config, offers: list[Offer]) -> Iterator[str]:
    everything = {name for offer in offers for name in offer.names}
    prefixes = tuple(
        prefix for name, source in config.upstreams.items() for prefix in (f"{name}__", source.prefix) if prefix
    )
    bot_names = {name for offer in offers if offer.source in (None, BUILTIN_SOURCE) for name in offer.names}
    places: list[tuple[str, ToolLists, set[str], tuple[str, ...]]] = [("policy", config.policy, everything, prefixes)]
    places += [(f"bots.{name}", bot, bot_names, ()) for name, bot in config.bots.items()]
    places += [(f"clients.{name}", client, everything, prefixes) for name, client in config.clients.items()]
    for key, lists, known, accepted in places:
        for list_name in "tools_whitelist", "tools_blacklist":
            for entry in getattr(lists, list_name):
                if entry not in known and not entry.startswith(accepted):
                    yield f"{key}.{list_name}: no tool or action is named {entry}.{suggestion(entry, known)}"
    blacklists = [(key, lists.tools_blacklist) for key, lists, _, accepted in places if accepted]
    for name, upstream in config.upstreams.items():
        own = [entry if entry.startswith(f"{name}__") else f"{name}__{entry}" for entry in upstream.tools_blacklist]
        for key, entries in [*blacklists, (f"upstreams.{name}", own)]:
            for entry in set(entries) - everything:
                if meant := _misspelt_tool(entry, name, upstream):
                    yield f"{key}.tools_blacklist: {entry} is not offered, but {meant} is. Correct or remove it."


def _misspelt_tool(entry: str, name: str, upstream: UpstreamConfig) -> str | None:
    """A tool need not be offered to be blacklisted, but a near miss of one that is would leave that one open."""
    for prefix in f"{name}__", upstream.prefix:
        if prefix and entry.startswith(prefix):
            offered = {tool.lower(): tool for tool in upstream.tiers}
            if close := get_close_matches(entry.removeprefix(prefix).lower(), offered, n=1, cutoff=0.88):
                return offered[close[0]]
    return None


def _rule_fault(config: Config, rule: RuleConfig, offers: list[Offer]) -> str | None:
    for kind, named, known in (
        ("client", rule.client, [*config.clients, OPERATOR]),
        ("source", rule.source, [*config.sources, BUILTIN_SOURCE]),
    ):
        if kind in rule.model_fields_set and not named:
            return f"its list of {kind}s is empty."
        if unknown := next((name for name in named if name not in known), None):
            return f"there is no {kind} {unknown}.{suggestion(unknown, known)}"
    if rule.source:
        on_a_bot = any(source in config.bots for source in rule.source)
        offers = [offer for offer in offers if offer.source in rule.source or (offer.source is None and on_a_bot)]
    if "tool" in rule.model_fields_set and not rule.tool:
        return "its list of tools is empty."
    for tool in rule.tool or [None]:
        operations = [offer.operation for offer in offers if tool is None or tool in offer.names]
        if tool is not None and not operations:
            names = {name for offer in offers for name in offer.names}
            return f"no tool {tool} is offered{' there' if rule.source else ''}.{suggestion(tool, names)}"
        if rule.then == "allow":
            operations = [
                each for each in operations if each.tier == "write" and (tool is None or tool in each.aliases)
            ]
            if not operations:
                return f"`allow` applies only to writes, and {tool or 'what it names'} is not one."
        faults = [_condition_fault(rule, operation) for operation in operations]
        if faults and all(faults):
            return faults[0] if tool else "no tool takes all the arguments and values in `when`."
    return None


def _condition_fault(rule: RuleConfig, operation: Operation) -> str | None:
    for key, condition in rule.when.items():
        if isinstance(condition, Pattern):
            if (condition.glob is None) == (condition.min is None and condition.max is None):
                return f"when.{key} needs either `glob`, or `min` and `max`."
            if condition.min is not None and condition.max is not None and condition.min > condition.max:
                return f"when.{key} has `min` above `max`."
        elif condition == ():
            return f"when.{key} is an empty list."
        if operation.parameters is None:
            continue
        schema = operation.parameters.get(key.partition(".")[0])
        if schema is None:
            return f"{operation.name} has no argument {key}.{suggestion(key, operation.parameters)}"
        if "." not in key and (cause := _value_fault(Test(key, condition), schema)):
            return f"when.{key} {cause}."
    return None


def _value_fault(test: Test, schema: JsonObject) -> str | None:
    choices = ["true", "false"] if schema.get("type") == "boolean" else schema.get("enum")
    if choices and (not any(map(test.passes, choices)) or not (test.values or set()) <= set(choices)):
        return f"can only be {', '.join(choices)}"
    if test.key.endswith("_id") and not all(is_one_id(value) and not _CHAT.match(value) for value in test.values or ()):
        return "takes a bare id or a list of them, like 30001 or [30001, 30002]"
    if schema.get("type") == "integer":
        if test.values and not all(value.lstrip("-").isdecimal() for value in test.values):
            return "is a whole number"
        if test.range and (
            test.range[0] > schema.get("maximum", test.range[0]) or test.range[1] < schema.get("minimum", test.range[1])
        ):
            return "is outside the argument's range"
    return None
