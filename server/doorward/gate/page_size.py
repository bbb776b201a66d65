"""Fitting a page to a client's `max_result_chars`.

Some apps cut the middle out of a long result and keep its cursor, so a model that pages on would skip items unawares.
"""

from collections.abc import Iterable

from pydantic_core import to_json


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
