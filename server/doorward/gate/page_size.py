"""Fitting a page to a client's `max_result_chars`.

Some apps cut the middle out of a long result and keep its cursor, so a model that pages on would skip items unawares.
"""

from collections.abc import Iterable
from typing import Any

from pydantic_core import to_json

from doorward.redaction.limits import UNLIMITED, fit_bytes
from doorward.redaction.marks import TRUNCATED

_BESIDE_ITEMS_CHARS = 120  # for a page's cursor and counts
_SMALLEST_ITEM_BYTES = 100
_SHORTEST_TEXT = 100


def shown_size(value: object) -> int:
    """The most that an app makes of one copy of it: some count bytes, and some quote its JSON once more."""
    text = to_json(value, inf_nan_mode="null")
    return len(text) + text.count(b'"') + text.count(b"\\")


def count_that_fit(items: Iterable[object], room: int) -> int:
    """How many of the first items fit in a list of that size. The first always counts, so that paging moves on."""
    count = 0
    for item in items:
        room -= shown_size(item) + len(",")
        if room < 0 and count:
            break
        count += 1
    return count


def items_that_fit(items: list[Any], max_result_chars: int) -> list[Any]:
    """The first items of a redacted list. One that is too long even alone is cut, with a mark."""
    room = max_result_chars - _BESIDE_ITEMS_CHARS
    whole = [item for item in items if item != TRUNCATED]  # the output cap ends a list that it cuts with this
    kept = whole[: count_that_fit(whole, room)]
    if len(kept) == 1 and shown_size(kept[0]) > room:
        return [_shortened(kept[0], room)]
    return kept


def _shortened(item: object, room: int) -> Any:
    """Its texts are shortened first, so that it keeps every field if it can."""
    longest_text = room
    while longest_text > _SHORTEST_TEXT:
        longest_text //= 2
        item = fit_bytes(item, UNLIMITED, longest_text)
        if shown_size(item) <= room:
            return item
    return fit_bytes(item, max(room // 2, _SMALLEST_ITEM_BYTES))  # quoting JSON again can at most double it
