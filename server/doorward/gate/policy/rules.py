"""The operator's rules, indexed so that a call meets only those that could match it."""

import hashlib
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import re2

from doorward.api.messages import JsonObject, Tier
from doorward.config.model import RuleConfig, RuleLimit
from doorward.gate.policy.conditions import (
    Choices,
    Condition,
    Glob,
    NumberRange,
    Regex,
    RuleArguments,
    Values,
    byte_options,
    condition_of,
    literal_pattern,
    too_long_to_check,
)
from doorward.gate.policy.moves import GuardedContents

_STRENGTH = {"deny": 0, "ask": 1, "allow": 2}
# What patterns may read for one call, in all. Past it the call is refused, so that it cannot hold up other clients.
_MOST_PATTERN_BYTES = 8 * 2**20
_REGEX_BYTES_PER_VALUE = 256  # starting a regex costs about as much as reading this
_MOST_QUICK_REGEX_BYTES = 16 * 1024


class CompiledRule:
    def __init__(self, index: int, config: RuleConfig) -> None:
        self.index = index
        self.then = config.then
        self.config = config
        # The lowest decides. An allow without a limit goes first, so that no limit is spent without need.
        self.rank = _STRENGTH[self.then], config.limit is not None, index

    @property
    def name(self) -> str:
        return f"rule:{self.index + 1}"

    @cached_property
    def conditions(self) -> list[Condition]:
        """Patterns come last, since only they read the whole text."""
        conditions = [condition_of(key, written) for key, written in self.config.when.items()]
        return sorted(conditions, key=lambda condition: isinstance(condition, Glob | Regex))

    @cached_property
    def count_key(self) -> str:
        """Under which its uses are counted. It stays the same wherever the rule stands and whatever its limit is."""
        return hashlib.sha256(self.config.coverage.encode()).hexdigest()[:16]

    def applies_to(self, client: str, source: str) -> bool:
        config = self.config
        return (not config.client or client in config.client) and (not config.source or source in config.source)

    def matches(self, arguments: RuleArguments) -> bool:
        return all(self.holds(condition, arguments) for condition in self.conditions)

    def holds(self, condition: Condition, arguments: RuleArguments) -> bool:
        if self.then == "allow":
            values = arguments.given(condition.key)
            return bool(values.texts) and not values.has_gap and condition.holds_for_all(values)
        return condition.holds_for_any(arguments.in_effect(condition.key))


class Ruling(NamedTuple):
    """What the rules say of a call that they do not deny."""

    asking: CompiledRule | None = None
    allowing: tuple[CompiledRule, ...] = ()  # the first that is within its limit approves the call
    objection: str | None = None  # why an allow rule that might have covered it does not, for the card


NO_RULING = Ruling()


class RuleBook:
    """All of a config's rules, by the tools that they name."""

    def __init__(self, configs: Sequence[RuleConfig]) -> None:
        self.rules = [CompiledRule(index, config) for index, config in enumerate(configs)]
        self.for_any_tool = [rule for rule in self.rules if not rule.config.tool]
        self._by_tool: dict[str, list[CompiledRule]] = defaultdict(list)
        # By count key. Rules that differ only in their limit, such as 10/1h and 50/1d, all hold at once.
        self.limits: dict[str, list[RuleLimit]] = {}
        for rule in self.rules:
            for name in rule.config.tool:
                self._by_tool[name].append(rule)
            if rule.config.parsed_limit is not None:
                self.limits.setdefault(rule.count_key, []).append(rule.config.parsed_limit)
        self._sets: dict[tuple[tuple[CompiledRule, ...], bool], RuleSet] = {}
        self._asks: dict[tuple[str, str, str | None], bool] = {}

    def concerning(
        self,
        client: str,
        source: str,
        tier: Tier,
        aliases: frozenset[str],
        tool: str,
        may_allow: Callable[[RuleConfig], bool],
    ) -> "RuleSet":
        is_exec = tier == "exec"
        found = {*self.for_any_tool, *(rule for name in aliases for rule in self._by_tool.get(name, ()))}
        # Naming a tool such as call_action can restrict what goes through it, but can open nothing.
        found.update(rule for rule in self._by_tool.get(tool, ()) if rule.then != "allow")
        applying = (rule for rule in found if rule.applies_to(client, source))
        usable = (rule for rule in applying if rule.then != "allow" or may_allow(rule.config))
        rules = tuple(sorted(usable, key=_rank))
        if (rules, is_exec) not in self._sets:
            self._sets[rules, is_exec] = RuleSet(rules, allows_are_exact=is_exec)
        return self._sets[rules, is_exec]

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


def _rank(rule: CompiledRule) -> tuple[int, bool, int]:
    return rule.rank


class RuleSet:
    """The rules that concern one client's use of one operation, each filed under its most telling condition."""

    def __init__(self, rules: Sequence[CompiledRule], *, allows_are_exact: bool = False) -> None:
        self.rules = rules
        self.exact_allows = [rule for rule in rules if allows_are_exact and rule.then == "allow"]
        if allows_are_exact:
            rules = [rule for rule in rules if rule.then != "allow"]
        self._regex_keys = [each.key for rule in rules for each in rule.conditions if isinstance(each, Regex)]
        self.guarded_keys = frozenset(key for rule in rules if rule.then != "allow" for key in rule.config.when)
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

    @cached_property
    def guarded_contents(self) -> GuardedContents:
        return GuardedContents(each for rule in self.rules if rule.then != "allow" for each in rule.conditions)

    def decide(
        self,
        arguments: JsonObject,
        as_received: Sequence[JsonObject] = (),
        parameters: Mapping[str, JsonObject] | None = None,
    ) -> CompiledRule | None:
        """The strongest rule that matches. How the receiver reads the arguments can bring on a deny or an ask only."""
        given, meter = RuleArguments(arguments, parameters), _PatternMeter()
        found = [next(self._matching(given, meter), None)]
        for others in as_received:
            rule = next(self._matching(given.replacing(others), meter), None)
            if rule is not None and rule.then != "allow":
                found.append(rule)
        return min(filter(None, found), key=_rank, default=None)

    def all_matching(self, arguments: JsonObject, parameters: Mapping[str, JsonObject] | None) -> list[CompiledRule]:
        return list(self._matching(RuleArguments(arguments, parameters), _PatternMeter()))

    def may_be_slow(self, arguments: JsonObject, parameters: Mapping[str, JsonObject] | None) -> bool:
        """A regex takes linear time, but an intricate one takes much of it for each byte."""
        if not self._regex_keys:
            return False
        given = RuleArguments(arguments, parameters)
        return sum(_regex_cost(given.in_effect(key)) for key in self._regex_keys) > _MOST_QUICK_REGEX_BYTES

    def _matching(self, arguments: RuleArguments, meter: "_PatternMeter") -> Iterator[CompiledRule]:
        """The strongest first."""
        candidates = set(self._unconditional)
        for key, index in self._by_key.items():
            candidates.update(index.candidates(arguments.in_effect(key)))
        for rule in sorted(candidates, key=_rank):
            for condition in rule.conditions:
                if isinstance(condition, Glob):
                    meter.count(len(arguments.in_effect(condition.key).caseless.joined))
                elif isinstance(condition, Regex):
                    meter.count(_regex_cost(arguments.in_effect(condition.key)))
                if not rule.holds(condition, arguments):
                    break
            else:
                yield rule


def _regex_cost(values: Values) -> int:
    return len(values.joined) + _REGEX_BYTES_PER_VALUE * len(values.distinct)


class _PatternMeter:
    def __init__(self) -> None:
        self._bytes = 0

    def count(self, size: int) -> None:
        self._bytes += size
        if self._bytes > _MOST_PATTERN_BYTES:
            raise too_long_to_check()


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
