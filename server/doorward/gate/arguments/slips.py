"""Reads a model's slips as they were meant, where that loses nothing.

There are two: null for an optional argument, and JSON written inside a string. A value that fits is never changed.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any, NoReturn

from doorward.api.messages import JsonObject
from doorward.gate.arguments.deadline import OutOfTime
from doorward.gate.arguments.evaluation import Evaluation, Obstacle
from doorward.gate.arguments.faults import own_obstacles
from doorward.gate.arguments.nodes import SchemaNode
from doorward.redaction.limits import survey

_LONGEST_TEXT = 256 << 10
_MOST_VALUES = 10_000
_DEEPEST = 32
_LARGEST_EXACT = 2**53 - 1  # past this, a server written in JavaScript reads another number
# No model spells printable ASCII so, and it would hide a secret from the check of the arguments as they came.
_NEEDLESS_ESCAPE = re.compile(r"(?i)(?<!\\)(?:\\\\)*\\u00[2-7][0-9a-f]")


def json_in_text(value: Any) -> Any:
    """The number, truth value, list or object that a string spells exactly. Anything else is given back as it is."""
    if not isinstance(value, str) or len(value) > _LONGEST_TEXT or _NEEDLESS_ESCAPE.search(value):
        return value
    if sum(map(value.count, "[{")) > _MOST_VALUES:
        return value
    try:
        parsed = _EXACT_DECODER.decode(value)
        if parsed is None or isinstance(parsed, str) or not survey(parsed, _MOST_VALUES, _DEEPEST)[2]:
            return value
        json.dumps(parsed, ensure_ascii=False).encode()  # raises for half of an emoji
    except (ValueError, ArithmeticError, RecursionError):
        return value
    return parsed


class SlipReader:
    """Of one call's arguments. What it gives has still to be checked."""

    def __init__(self, evaluation: Evaluation) -> None:
        self._evaluation = evaluation
        self._made: list[Any] = []  # verdicts are remembered by a value's identity, so none may be freed

    def as_meant(self, node: SchemaNode, value: Any) -> Any:
        """The same object, if it has no slip. When time runs out, it gives what it has read so far."""
        while True:
            mended = self._mend_once(node, value)
            if mended is value:
                return value
            self._made.append(mended)
            value = mended

    def _mend_once(self, node: SchemaNode, value: Any) -> Any:
        mended = value
        for obstacle in self._obstacles(node, value):
            if obstacle.kind in ("type", "options"):
                return json_in_text(value)
            if obstacle.kind != "member":
                continue
            member = value[obstacle.member]
            meant = self.as_meant(obstacle.detail, member)
            is_absent = member is None and obstacle.is_optional
            if meant is member and not is_absent:
                continue
            if mended is value:
                mended = value.copy()
            if is_absent:
                mended.pop(obstacle.member, None)
            else:
                mended[obstacle.member] = meant
        return mended

    def _obstacles(self, node: SchemaNode, value: Any) -> Iterator[Obstacle]:
        with suppress(OutOfTime):
            yield from own_obstacles(self._evaluation, node, value, set())


def _exact_integer(text: str) -> int:
    if abs(int(text)) > _LARGEST_EXACT:
        _refuse(text)
    return int(text)


def _exact_float(text: str) -> float:
    if Decimal(repr(float(text))) != Decimal(text):
        _refuse(text)
    return float(text)


def _without_repeats(pairs: list[tuple[str, Any]]) -> JsonObject:
    members = dict(pairs)
    if len(members) < len(pairs):
        _refuse("a name that stands twice")
    return members


def _refuse(what: str) -> NoReturn:
    raise ValueError(f"{what} cannot be read without loss")


_EXACT_DECODER = json.JSONDecoder(
    parse_int=_exact_integer, parse_float=_exact_float, parse_constant=_refuse, object_pairs_hook=_without_repeats
)
