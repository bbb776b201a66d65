"""The operator's rules, indexed so that a call meets only those that could match it."""

import fnmatch
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from math import inf, nan
from typing import Any

from doorward.api.messages import JsonObject
from doorward.config.model import Condition, Pattern, RuleConfig
from doorward.gate.source import Operation

_PIECE = 3
_FEW_PIECES = 100  # searching for each of so few is quicker than cutting the text up
_STRENGTH = {"deny": 0, "ask": 1, "allow": 2}


def as_text(value: object) -> str:
    """One spelling for `30001`, `30001.0` and `"30001"`, and for `true` and `"true"`."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _as_number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return nan


def _texts(arguments: JsonObject, key: str) -> list[str]:
    """The values of an argument: a dotted key looks inside objects, and a list gives each item."""
    found: list[Any] = [arguments]
    for part in [key] if key in arguments else key.split("."):
        values = [item[part] for item in found if isinstance(item, dict) and part in item]
        found = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return [as_text(value) for value in found if value is not None]


def _spellings(texts: list[str]) -> list[str]:
    """A path can be respelt to slip past a deny, so its plain form is tested too."""
    return texts + [posixpath.normpath(re.sub("/+", "/", text)) for text in texts if "/" in text]


class Test:
    def __init__(self, key: str, condition: Condition) -> None:
        self.key = key
        self.values: frozenset[str] | None = None
        self.glob: re.Pattern[str] | None = None
        self.literal = ""  # the longest stretch that any match of the glob must hold
        self.range: tuple[float, float] | None = None
        if not isinstance(condition, Pattern):
            self.values = frozenset(map(as_text, condition if isinstance(condition, tuple) else [condition]))
        elif condition.glob is not None:
            self.glob = re.compile(fnmatch.translate(condition.glob.replace("[", "[[]")))
            self.literal = max(re.split(r"[*?]", condition.glob), key=len)
        else:
            self.range = (
                -inf if condition.min is None else condition.min,
                inf if condition.max is None else condition.max,
            )

    def passes(self, text: str) -> bool:
        if self.values is not None:
            return text in self.values
        if self.range is not None:
            return self.range[0] <= _as_number(text) <= self.range[1]
        return self.glob is not None and self.glob.match(text) is not None

    def holds(self, arguments: JsonObject, *, surely: bool) -> bool:
        """An allow must hold surely: for every value, and for none that climbs out of a folder."""
        texts = _texts(arguments, self.key)
        if not surely:
            return any(map(self.passes, _spellings(texts)))
        if self.glob is not None and any(".." in re.split(r"[/\\]", text) for text in texts):
            return False
        return bool(texts) and all(map(self.passes, texts))


class Rule:
    def __init__(self, index: int, config: RuleConfig) -> None:
        self.index = index
        self.then = config.then
        self.config = config
        self.tests = [Test(key, condition) for key, condition in config.when.items()]

    @property
    def name(self) -> str:
        return f"rule:{self.index + 1}"

    def concerns(self, client: str, source: str, operation: Operation, tool: str) -> bool:
        config = self.config
        # Naming a surface such as call_action can restrict what goes through it, but can open nothing.
        names = operation.aliases if self.then == "allow" else operation.aliases | {tool}
        return (
            (not config.client or client in config.client)
            and (not config.source or source in config.source)
            and (not config.tool or not names.isdisjoint(config.tool))
            and (self.then != "allow" or operation.tier == "write")
        )

    def matches(self, arguments: JsonObject) -> bool:
        return all(test.holds(arguments, surely=self.then == "allow") for test in self.tests)


def _rank(rule: Rule) -> tuple[int, int]:
    return _STRENGTH[rule.then], rule.index


class Literals:
    """Globs by a few characters that any match must hold, so that a text is searched for few of them."""

    def __init__(self) -> None:
        self._by_piece: dict[str, list[tuple[str, Rule]]] = {}

    def add(self, literal: str, rule: Rule) -> None:
        rarest = min(_pieces(literal), key=lambda piece: (len(self._by_piece.get(piece, ())), piece), default="")
        self._by_piece.setdefault(rarest, []).append((literal, rule))

    def found_in(self, text: str) -> list[Rule]:
        pieces: Collection[str] = self._by_piece
        if len(pieces) > _FEW_PIECES:
            pieces = self._by_piece.keys() & {"", *_pieces(text)}
        return [rule for piece in pieces for literal, rule in self._by_piece[piece] if literal in text]


def _pieces(text: str) -> set[str]:
    return {text[at : at + _PIECE] for at in range(len(text) - _PIECE + 1)}


class RuleSet:
    """The rules that concern one client's use of one operation, each filed under its most telling test."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules = rules
        self.keys = frozenset(test.key for rule in rules for test in rule.tests)
        self._always = [rule for rule in rules if not rule.tests]
        self._by_value: dict[tuple[str, str], list[Rule]] = defaultdict(list)
        self._by_literal: dict[str, Literals] = defaultdict(Literals)
        self._by_range: dict[str, list[tuple[float, float, Rule]]] = defaultdict(list)
        variety: dict[str, set[object]] = defaultdict(set)
        for rule in rules:
            for test in rule.tests:
                variety[test.key].add((test.values, test.literal, test.range))
        for rule in rules:
            if rule.tests:
                self._file(rule, max(rule.tests, key=lambda test: len(variety[test.key])))

    def _file(self, rule: Rule, test: Test) -> None:
        if test.values is not None:
            for value in test.values:
                self._by_value[test.key, value].append(rule)
        elif test.range is not None:
            self._by_range[test.key].append((*test.range, rule))
        else:
            self._by_literal[test.key].add(test.literal, rule)

    def decide(self, arguments: JsonObject, readings: Sequence[JsonObject] = ()) -> Rule | None:
        """Another reading of some arguments can bring on a deny or an ask, but never an allow."""
        others = [self._strongest(arguments | reading) for reading in readings]
        found = [self._strongest(arguments), *(rule for rule in others if rule and rule.then != "allow")]
        return min(filter(None, found), key=_rank, default=None)

    def _strongest(self, arguments: JsonObject) -> Rule | None:
        return next(
            (rule for rule in sorted(set(self._candidates(arguments)), key=_rank) if rule.matches(arguments)), None
        )

    def _candidates(self, arguments: JsonObject) -> Iterator[Rule]:
        yield from self._always
        for key in self.keys:
            for text in _spellings(_texts(arguments, key)):
                yield from self._by_value.get((key, text), ())
                if literals := self._by_literal.get(key):
                    yield from literals.found_in(text)
                if ranges := self._by_range.get(key):
                    number = _as_number(text)
                    yield from [rule for low, high, rule in ranges if low <= number <= high]
