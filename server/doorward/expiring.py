"""A bounded memory whose entries expire."""

import time
from collections import OrderedDict
from typing import Generic, TypeVar

T = TypeVar("T")


class ExpiringDict(Generic[T]):
    """A mapping that forgets: each entry after a time, and the oldest when it is full."""

    def __init__(self, seconds: float, most: int = 4096) -> None:
        self._seconds, self._most = seconds, most
        # Each value has its end on the monotonic clock, which cannot be set forward. A `Deadline` is twice the size.
        # Not a dict, which finds its first entry only by passing over all that were deleted before it.
        self._entries: OrderedDict[object, tuple[float, T]] = OrderedDict()

    def __bool__(self) -> bool:
        return bool(self._entries)

    def put(self, key: object, value: T) -> None:
        now = time.monotonic()
        self._entries.pop(key, None)
        self._entries[key] = now + self._seconds, value
        while len(self._entries) > self._most or next(iter(self._entries.values()))[0] <= now:
            self._entries.popitem(last=False)

    def get(self, key: object) -> T | None:
        entry = self._entries.get(key)
        return None if entry is None or entry[0] <= time.monotonic() else entry[1]

    def items(self) -> list[tuple[object, T]]:
        now = time.monotonic()
        return [(key, value) for key, (end, value) in self._entries.items() if end > now]

    def forget(self, key: object) -> None:
        self._entries.pop(key, None)
