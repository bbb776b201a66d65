"""What `deny` and `ask` rules name inside folders. A move of such a folder would take it past those rules."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable

from doorward.gate.policy.conditions import Choices, Condition, Glob, Values, too_long_to_check

_MOST_PATHS_TRIED = 20_000  # for one call


class GuardedContents:
    def __init__(self, conditions: Iterable[Condition]) -> None:
        # By the caseless name of each folder that a condition spells out: the rest of its path.
        self._below: dict[str, list[tuple[str, Condition]]] = defaultdict(list)
        for condition in conditions:
            for path in _paths_of(condition):
                parts = path.split("/")
                for number, folder in enumerate(parts[:-1], 1):
                    self._below[folder.casefold()].append(("/".join(parts[number:]), condition))

    def paths_in(self, folders: Collection[str]) -> list[str]:
        """One for each condition that holds inside one of them, whether or not such a file exists. Raises `Refusal`."""
        below = {folder: self._below.get(posixpath.basename(folder).casefold(), []) for folder in folders}
        if sum(map(len, below.values())) > _MOST_PATHS_TRIED:
            raise too_long_to_check()
        tried = ((f"{folder}/{rest}", condition) for folder in below for rest, condition in below[folder])
        return [path for path, condition in tried if condition.holds_for_any(Values([path]))]


def _paths_of(condition: Condition) -> Collection[str]:
    if isinstance(condition, Glob):
        return [condition.glob]
    if isinstance(condition, Choices):
        return condition.texts
    return []
