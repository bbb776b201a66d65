"""One quick look at a JSON value, so that most values are never copied."""

import sys
from typing import Any

UNLIMITED = sys.maxsize
SEQUENCES = (list, tuple)
CONTAINERS = (dict, list, tuple)


def survey(value: Any, max_nodes: int = UNLIMITED, max_depth: int = UNLIMITED) -> tuple[set[str], set[str], bool]:
    """The distinct keys and texts, and whether the value is within the limits. If not, the sets are partial."""
    keys: set[str] = set()
    texts: set[str] = set()
    level = [value]
    max_nodes -= 1
    while level:
        below: list[Any] = []
        for item in level:
            if isinstance(item, str):
                texts.add(item)
            elif type(item) is not int and isinstance(item, CONTAINERS):
                max_nodes -= len(item)
                if max_nodes < 0 or max_depth < 1:
                    return keys, texts, False
                if isinstance(item, dict):
                    keys.update(item)
                    below += item.values()
                else:
                    below += item
        level = below
        max_depth -= 1
    return keys, texts, True
