"""Measuring a JSON value, and cutting it down to size while keeping its shape."""

import sys
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json

from doorward.redaction.marks import MARKS, REDACTED_HOST, REDACTED_IN_URI, TRUNCATED, TRUNCATED_KEY
from doorward.redaction.phrases import outside_texts
from doorward.words import Phrase

UNLIMITED = sys.maxsize
SEQUENCES = (list, tuple)
CONTAINERS = (dict, list, tuple)

_SHORT_TEXT = 256
_TEXT_TYPE = frozenset({str})
_SCALAR_TYPES = frozenset({str, int, float, bool, type(None)})


@dataclass(frozen=True)
class Bounds:
    max_bytes: int  # of compact UTF-8 JSON
    max_nodes: int  # values, containers included
    max_depth: int  # containers within one another
    max_text: int  # characters in one text


TOOL_BOUNDS = Bounds(max_bytes=256 * 1024, max_nodes=8192, max_depth=32, max_text=16384)
WHOLE_BOUNDS = Bounds(max_bytes=1 << 24, max_nodes=1 << 20, max_depth=128, max_text=1 << 24)  # for a call's arguments


def is_object_of_texts(value: Any, max_nodes: int = UNLIMITED) -> bool:
    """As most calls' arguments are. There is no need to walk through such a value."""
    return type(value) is dict and len(value) < max_nodes and _TEXT_TYPE.issuperset(map(type, value.values()))


def survey(value: Any, max_nodes: int = UNLIMITED, max_depth: int = UNLIMITED) -> tuple[set[str], set[str], bool]:
    """The distinct keys and texts, and whether the value is within the limits. If not, the sets are partial.

    This one quick look spares most values a copy.
    """
    if max_depth and is_object_of_texts(value, max_nodes):
        return set(value), set(value.values()), True
    keys: set[str] = set()
    texts: set[str] = set()
    level = [value]
    max_nodes -= 1
    while level:
        below: list[Any] = []
        for item in level:
            kind = type(item)
            if kind is str:
                texts.add(item)
            elif kind in _SCALAR_TYPES:
                continue
            elif isinstance(item, CONTAINERS):
                max_nodes -= len(item)
                if max_nodes < 0 or max_depth < 1:
                    return keys, texts, False
                if isinstance(item, dict):
                    keys.update(item)
                    below += item.values()
                else:
                    below += item
            elif isinstance(item, str):
                texts.add(item)
                if isinstance(item, Phrase):
                    texts.update(outside_texts(item.wording))
        level = below
        max_depth -= 1
    return keys, texts, True


def all_texts(value: Any) -> list[str]:
    """Every key and text, with repeats. Quicker than `survey` on a value of very many parts."""
    if is_object_of_texts(value):
        return [*value, *filter(None, value.values())]
    texts: list[str] = []
    level = [value]
    while level:
        below: list[Any] = []
        for item in filter(None, level):
            if isinstance(item, str):
                texts.append(item)
            elif isinstance(item, dict):
                texts += item
                below += item.values()
            elif isinstance(item, SEQUENCES):
                below += item
        level = below
    return texts


def is_within(value: Any, max_nodes: int, max_characters: int) -> bool:
    """Whether a JSON value is that small. The answer costs no more than the limits allow, whatever the value."""
    if type(value) is str:
        return len(value) <= max_characters
    if is_object_of_texts(value, max_nodes) and sum(map(len, (*value, *value.values()))) <= max_characters:
        return True
    keys, texts, is_whole = survey(value, max_nodes)
    return is_whole and sum(map(len, texts)) + sum(map(len, keys)) <= max_characters


def holds_mark(value: Any) -> bool:
    """Whether any text or key in a JSON value shows that something was masked or cut."""
    joined = "\n".join(all_texts(value))
    return any(mark in joined for mark in (*MARKS, "[REDACTED:", REDACTED_IN_URI, REDACTED_HOST))


def fit_nodes(value: Any, max_nodes: int, max_depth: int) -> Any:
    """Drops whole items and shortens no text, so it may run before redaction."""
    return _NodeBudget(max_nodes).fit(value, max_depth)


def fit_bytes(value: Any, max_bytes: int, max_text: int = UNLIMITED) -> Any:
    """Shortens texts as well, so it may only run after redaction. Depth is left to `fit_nodes`."""
    return _ByteBudget(max_bytes, max_text).fit(value, UNLIMITED)


def cut_to_bytes(text: str, size: int) -> str:
    """The start of `text` and the mark, in `size` bytes of UTF-8."""
    return text[:size].encode()[: max(size - len(TRUNCATED), 0)].decode(errors="ignore") + TRUNCATED


class _NodeBudget:
    """Copies a value until the budget is spent. Each container keeps back the cost of its mark while it is filled."""

    container_cost = 1
    mark_cost = 1

    def __init__(self, budget: int) -> None:
        self.left = budget
        self.cuts = 0  # how many containers and texts have lost something so far

    def fit(self, value: Any, depth: int) -> Any:
        if not isinstance(value, CONTAINERS):
            return self.scalar(value)
        if depth < 1:
            return self.scalar(TRUNCATED)
        self.left -= self.container_cost
        if not value or self.left < self.mark_cost:
            if value:
                self.left = -1  # not even its mark fits, so the parent has to drop it
            return value
        self.left -= self.mark_cost
        if isinstance(value, SEQUENCES):
            return self._list(value, depth - 1)
        return self._object(value, depth - 1)

    def scalar(self, value: Any) -> Any:
        self.left -= 1
        return value

    def key(self, key: str) -> str:
        return key

    def whole_cost(self, item: Any, depth: int) -> int:
        """The cost of a row that needs no change inside, which spares a walk through it. UNLIMITED when not known."""
        is_flat = depth > 0 and isinstance(item, dict) and _SCALAR_TYPES.issuperset(map(type, item.values()))
        return 1 + len(item) if is_flat else UNLIMITED

    def _list(self, items: list[Any] | tuple[Any, ...], depth: int) -> list[Any]:
        kept: list[Any] = []
        for item in items:
            cost = self.whole_cost(item, depth)
            if cost < self.left:
                self.left -= cost
                kept.append(item)
                continue
            left, cuts = self.left, self.cuts
            fitted = self.fit(item, depth)
            # Half a row misleads, so it is kept only when there would be nothing else.
            if self.left < 0 or (kept and self.cuts > cuts and not isinstance(item, str)):
                self.left = left
                self.cuts += 1
                return [*kept, TRUNCATED]
            kept.append(fitted)
        self.left += self.mark_cost
        return kept

    def _object(self, fields: dict[str, Any], depth: int) -> dict[str, Any]:
        kept: dict[str, tuple[str, Any]] = {}
        # Small fields go first: `total` and `next_cursor` must outlive the long list beside them.
        for key in sorted(fields, key=lambda key: _bulk(fields[key])):
            left = self.left
            field = self.key(key), self.fit(fields[key], depth)
            if self.left < 0:
                self.left = left
                self.cuts += 1
                return dict([*(kept[key] for key in fields if key in kept), (TRUNCATED_KEY, True)])
            kept[key] = field
        self.left += self.mark_cost
        return dict(kept[key] for key in fields)


class _ByteBudget(_NodeBudget):
    """Every value is charged for one comma."""

    container_cost = len("[],")
    mark_cost = len(to_json({TRUNCATED_KEY: True}))

    def __init__(self, max_bytes: int, max_text: int) -> None:
        super().__init__(max_bytes)
        self._max_text = max_text

    def scalar(self, value: Any) -> Any:
        if isinstance(value, str):
            value = self._shorten(value)
            if len(to_json(value)) >= self.left > 2 * self.mark_cost:
                value = self._fill(value)
        self.left -= len(to_json(value)) + 1
        return value

    def key(self, key: str) -> str:
        key = self._shorten(key)
        self.left -= len(to_json(key)) + 1
        return key

    def whole_cost(self, item: Any, depth: int) -> int:
        size = len(to_json(item))
        return size + 1 if size <= self._max_text else UNLIMITED

    def _shorten(self, text: str) -> str:
        return text if len(text) <= self._max_text else text[: max(self._max_text - len(TRUNCATED), 0)] + TRUNCATED

    def _fill(self, text: str) -> str:
        """As much of `text` as the budget has room for. Escapes make a character cost up to six bytes."""
        self.cuts += 1
        room = self.left - len(to_json(TRUNCATED)) - 1
        text = text[: min(room, self._max_text - len(TRUNCATED))]
        while (size := len(to_json(text)) - 2) > room:
            text = text[: len(text) * room * 99 // (size * 100)]
        return text + TRUNCATED


def _bulk(value: Any) -> int:
    if isinstance(value, str):
        return 0 if len(value) <= _SHORT_TEXT else len(value)
    return _SHORT_TEXT * len(value) if isinstance(value, CONTAINERS) else 0
