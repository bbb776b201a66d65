"""The operator's rules, indexed so that a call meets only those that could match it."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate

import re2

from doorward.api.messages import JsonObject, Tier
from doorward.config.model import RuleConfig
from doorward.errors import Refusal
from doorward.gate.policy.conditions import (
    Choices,
    Condition,
    Glob,
    NumberRange,
    RuleArguments,
    Values,
    byte_options,
    condition_of,
    literal_pattern,
)

_STRENGTH = {"deny": 0, "ask": 1, "allow": 2}
# What globs may read for one call, in all. Past it the call is refused, so that it cannot hold up other clients.
_MOST_GLOB_BYTES = 8 * 2**20


class CompiledRule:
    def __init__(self, index: int, config: RuleConfig) -> None:
        self.index = index
        self.then = config.then
        self.config = config
        self.rank = _STRENGTH[self.then], index  # the lowest decides

    @property
    def name(self) -> str:
        return f"rule:{self.index + 1}"

    @cached_property
    def conditions(self) -> list[Condition]:
        """Globs come last, since only they read the whole text."""
        conditions = [condition_of(key, written) for key, written in self.config.when.items()]
        return sorted(conditions, key=lambda condition: isinstance(condition, Glob))

    def applies_to(self, client: str, source: str) -> bool:
        config = self.config
        return (not config.client or client in config.client) and (not config.source or source in config.source)

    def matches(self, arguments: RuleArguments) -> bool:
        return all(self.holds(condition, arguments) for condition in self.conditions)

    def holds(self, condition: Condition, arguments: RuleArguments) -> bool:
        if self.then == "allow":
            values = arguments.given(condition.key)
            return bool(values.texts) and condition.holds_for_all(values)
        return condition.holds_for_any(arguments.in_effect(condition.key))


class RuleBook:
    """All of a config's rules, by the tools that they name."""

    def __init__(self, configs: Sequence[RuleConfig]) -> None:
        self.rules = [CompiledRule(index, config) for index, config in enumerate(configs)]
        self.for_any_tool = [rule for rule in self.rules if not rule.config.tool]
        self._by_tool: dict[str, list[CompiledRule]] = defaultdict(list)
        for rule in self.rules:
            for name in rule.config.tool:
                self._by_tool[name].append(rule)
        self._sets: dict[tuple[CompiledRule, ...], RuleSet] = {}
        self._asks: dict[tuple[str, str, str | None], bool] = {}

    def concerning(self, client: str, source: str, tier: Tier, aliases: frozenset[str], tool: str) -> "RuleSet":
        found = {*self.for_any_tool, *(rule for name in aliases for rule in self._by_tool.get(name, ()))}
        # Naming a tool such as call_action can restrict what goes through it, but can open nothing.
        found.update(rule for rule in self._by_tool.get(tool, ()) if rule.then != "allow")
        usable = (rule for rule in found if rule.then != "allow" or tier == "write")
        rules = tuple(sorted((rule for rule in usable if rule.applies_to(client, source)), key=_rank))
        if rules not in self._sets:
            self._sets[rules] = RuleSet(rules)
        return self._sets[rules]

    def asks_naming(self, client: str) -> tuple[CompiledRule, ...]:
        return tuple(rule for rule in self.rules if rule.then == "ask" and client in rule.config.client)

    def may_ask(self, client: str, source: str, aliases: frozenset[str], tool: str) -> bool:
        """Whether an ask rule concerns a tool. Quick enough to be asked of every tool in a listing."""
        for name in None, tool, *aliases:
            if name is None or name in self._by_tool:
                key = client, source, name
                if key not in self._asks:
                    rules = self.for_any_tool if name is None else self._by_tool[name]
                    self._asks[key] = any(rule.then == "ask" and rule.applies_to(client, source) for rule in rules)
                if self._asks[key]:
                    return True
        return False


def _rank(rule: CompiledRule) -> tuple[int, int]:
    return rule.rank


class RuleSet:
    """The rules that concern one client's use of one operation, each filed under its most telling condition."""

    def __init__(self, rules: Sequence[CompiledRule]) -> None:
        self.rules = rules
        self.keys = frozenset(key for rule in rules for key in rule.config.when)
        self._unconditional = [rule for rule in rules if not rule.conditions]
        self._by_key: dict[str, _ArgumentIndex] = defaultdict(_ArgumentIndex)
        variety: dict[str, set[object]] = defaultdict(set)
        for rule in rules:
            for key, written in rule.config.when.items():
                variety[key].add(written)
        for rule in rules:
            if rule.conditions:
                telling = max(rule.conditions, key=lambda condition: len(variety[condition.key]))
                self._by_key[telling.key].add(rule, telling)

    def decide(
        self,
        arguments: JsonObject,
        as_received: Sequence[JsonObject] = (),
        parameters: Mapping[str, JsonObject] | None = None,
    ) -> CompiledRule | None:
        """The strongest rule that matches. How the receiver reads the arguments can bring on a deny or an ask only."""
        given, meter = RuleArguments(arguments, parameters), _GlobMeter()
        found = [self._strongest(given, meter)]
        for others in as_received:
            rule = self._strongest(given.replacing(others), meter)
            if rule is not None and rule.then != "allow":
                found.append(rule)
        return min(filter(None, found), key=_rank, default=None)

    def _strongest(self, arguments: RuleArguments, meter: "_GlobMeter") -> CompiledRule | None:
        candidates = set(self._unconditional)
        for key, index in self._by_key.items():
            candidates.update(index.candidates(arguments.in_effect(key)))
        for rule in sorted(candidates, key=_rank):
            for condition in rule.conditions:
                if isinstance(condition, Glob):
                    meter.count(arguments.in_effect(condition.key))
                if not rule.holds(condition, arguments):
                    break
            else:
                return rule
        return None


class _GlobMeter:
    def __init__(self) -> None:
        self._bytes = 0

    def count(self, values: Values) -> None:
        self._bytes += len(values.caseless.joined)
        if self._bytes > _MOST_GLOB_BYTES:
            message = "The arguments are too long to be checked against the operator's rules. Send less in one call."
            raise Refusal(message, code="unverifiable")


class _ArgumentIndex:
    """Finds the rules whose condition on one argument may hold. It can find too many, but never too few."""

    def __init__(self) -> None:
        self._by_text: dict[str, list[CompiledRule]] = defaultdict(list)
        self._by_literal: dict[str, list[CompiledRule]] = defaultdict(list)
        self._ranges: list[tuple[float, float, CompiledRule]] = []

    def add(self, rule: CompiledRule, condition: Condition) -> None:
        if isinstance(condition, Choices):
            for text in condition.caseless:
                self._by_text[text].append(rule)
        elif isinstance(condition, NumberRange):
            self._ranges.append((condition.lowest, condition.highest, rule))
        else:
            self._by_literal[condition.literal].append(rule)

    def candidates(self, values: Values) -> Iterator[CompiledRule]:
        if not values.texts:
            return
        if self._by_text:
            for text in self._by_text.keys() & values.caseless.texts:
                yield from self._by_text[text]
        if self._ranges and values.numbers:
            lowest_ends, highest_so_far, rules_in_order = self._range_search
            first = bisect_left(highest_so_far, values.numbers[0])
            last = bisect_right(lowest_ends, values.numbers[-1])
            yield from rules_in_order[first:last]
        if self._by_literal:
            search, rules = self._literal_search
            # The empty literal is in every text, so no answer means that RE2 gave up. Then all are tried.
            for number in search.Match(values.caseless.joined) or range(len(rules)):
                yield from rules[number]

    @cached_property
    def _range_search(self) -> tuple[list[float], list[float], list[CompiledRule]]:
        """In order of their low ends, so that the ranges which can hold a number stand together."""
        lowest_ends, highest_ends, rules = zip(*sorted(self._ranges, key=lambda entry: entry[0]), strict=True)
        return list(lowest_ends), list(accumulate(highest_ends, max)), list(rules)

    @cached_property
    def _literal_search(self) -> tuple[re2.Set, list[list[CompiledRule]]]:
        """One pass over a text finds all the globs' literals in it."""
        by_literal = {"": [], **self._by_literal}
        options = byte_options()
        options.max_mem = 64 * 2**20
        search = re2.Set.SearchSet(options)
        for literal in by_literal:
            search.Add(literal_pattern(literal[:32]) or b"^")
        search.Compile()
        return search, list(by_literal.values())
