"""When each rule with a limit was used. The counts are on disk before a call is sent, and no clock frees one early."""

import asyncio
import time
from bisect import bisect_right
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from doorward.errors import StorageError
from doorward.stored import StoredFile

# It cannot be set, and it runs on through a suspend. On macOS the monotonic clock does both.
_STEADY_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


def steady_time() -> float:
    return time.clock_gettime(_STEADY_CLOCK)


class CountedUse(NamedTuple):
    key: str
    used_at: float


@dataclass
class RuleUses:
    kept_seconds: float  # the longest period of the rule's limits
    times: list[float] = field(default_factory=list)  # on the steady clock, oldest first


@dataclass
class SavedCounts:
    steady_time: float
    wall_time: float
    uses: dict[str, RuleUses]  # by the rule's count key


class RuleCounts:
    def __init__(self, path: Path) -> None:
        self.problem: str | None = None  # the file could not be read. It is left as it is, and no limit has room
        self._file = StoredFile(path, SavedCounts)
        self._uses: dict[str, RuleUses] = {}
        self._changes = 0
        self._saved_changes = 0
        self._saving: asyncio.Task[None] | None = None
        try:
            saved = self._file.read()
        except StorageError as error:
            self.problem = error.message
        else:
            if saved is not None:
                self._take_over(saved)

    def within(self, key: str, seconds: float) -> list[float]:
        """The times of the rule's uses in the last `seconds`."""
        if key not in self._uses:
            return []
        times = self._uses[key].times
        return times[bisect_right(times, steady_time() - seconds) :]

    def add(self, key: str, kept_seconds: float) -> CountedUse:
        now = steady_time()
        self._uses[key] = RuleUses(kept_seconds, [*self.within(key, kept_seconds), now])
        self._changes += 1
        return CountedUse(key, now)

    def take_back(self, use: CountedUse) -> None:
        key, used_at = use
        uses = self._uses.get(key)
        if uses is not None and used_at in uses.times:
            self._uses[key] = RuleUses(uses.kept_seconds, uses.times.copy())  # a save may be reading the old list
            self._uses[key].times.remove(used_at)
            self._changes += 1

    async def save(self) -> None:
        """Returns once every use so far is on disk. Calls in a burst share a write. Raises `StorageError`."""
        wanted = self._changes
        while self._saved_changes < wanted:
            if self._saving is None or self._saving.done():
                self._saving = asyncio.create_task(self._write())
            await asyncio.shield(self._saving)

    async def _write(self) -> None:
        changes = self._changes
        self._uses = {key: uses for key, uses in self._uses.items() if self.within(key, uses.kept_seconds)}
        await asyncio.to_thread(self._file.write, SavedCounts(steady_time(), time.time(), dict(self._uses)))
        self._saved_changes = changes

    def _take_over(self, saved: SavedCounts) -> None:
        """Only time that has surely passed counts: the less of what the two clocks say."""
        now = steady_time()
        surely_passed = now - saved.steady_time
        if surely_passed < 0:  # the steady clock starts again when the machine does
            surely_passed = now
        surely_passed = min(surely_passed, max(time.time() - saved.wall_time, 0))
        shift = now - surely_passed - saved.steady_time
        for key, uses in saved.uses.items():
            self._uses[key] = RuleUses(uses.kept_seconds, sorted(moment + shift for moment in uses.times))
