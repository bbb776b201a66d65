"""How the record shares the disk: it leaves free space to the host and to each client, and lets writes share a sync."""

import asyncio
import shutil
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from doorward.errors import RecordError
from doorward.words import phrase

_RESERVE_BYTES = 256 << 20
_RESERVE_SHARE = 0.05  # of a disk too small to spare that much
_TIGHT_RESERVES = 5  # with less free space than this many reserves, each client's entries are counted
_HALF_LIFE_SECONDS = 86400


class LowOnSpace(RecordError):
    """The record takes nothing new, but still takes the outcomes of calls and the operator's changes."""


class FreeSpace:
    """Whether the disk is down to the reserve that belongs to the host's other programs."""

    def __init__(self, record: Path) -> None:
        self.problem: str | None = None
        self.reserve = _RESERVE_BYTES
        self.is_tight = False
        self._free = 0
        self._taken: dict[str, tuple[float, float]] = {}  # by client: bytes, and when they were last counted
        self._record = record
        self._unmeasured_bytes = 0
        self.measure()

    def measure(self) -> None:
        self._unmeasured_bytes = 0
        try:
            usage = shutil.disk_usage(self._record.parent)
        except OSError:
            self.is_tight = False
            self.problem = None  # the next write fails, and gives the real cause
            return
        if usage.total:  # some network file systems report no size at all
            self.reserve = min(_RESERVE_BYTES, int(usage.total * _RESERVE_SHARE))
        self._free = usage.free
        self.is_tight = bool(usage.total) and usage.free < _TIGHT_RESERVES * self.reserve
        if not usage.total or usage.free >= self.reserve:
            self.problem = None
            return
        self.problem = phrase(
            "The disk of the record {path} has less than {size} MiB free, so calls are refused. Free some space on it.",
            path=str(self._record),
            size=f"{self.reserve / (1 << 20):.3g}",
        )

    def claim(self, size: int) -> None:
        """Before a write of about `size` bytes. Asks the system only now and then, unless space is short already."""
        self._unmeasured_bytes += size
        if self.problem or self._unmeasured_bytes > self.reserve // 32:
            self.measure()
        if self.problem:
            raise LowOnSpace(self.problem)

    def charge(self, client: str, size: int) -> None:
        self._taken[client] = (self._taken_lately(client) + size, time.monotonic())

    def is_over_share(self, client: str) -> bool:
        """Whether it has lately taken over half as much as is left above the reserve."""
        if self._has_taken_too_much(client):
            self.measure()  # space may have been freed just now
        return self._has_taken_too_much(client)

    def _has_taken_too_much(self, client: str) -> bool:
        # The lower bound spares an ordinary client the blame when another program fills the disk.
        share = max((self._free - self.reserve) // 2, self.reserve // 64)
        return self.is_tight and not self.problem and self._taken_lately(client) > share

    def _taken_lately(self, client: str) -> float:
        taken, counted_at = self._taken.get(client, (0, 0))
        return float(taken * 0.5 ** ((time.monotonic() - counted_at) / _HALF_LIFE_SECONDS))


class SharedSync:
    """A sync that has begun may miss what was written since. So all who ask meanwhile wait for the next, together."""

    def __init__(self, sync: Callable[[], Awaitable[None]]) -> None:
        self._sync = sync
        self._waiting: list[asyncio.Future[None]] = []  # for the next sync; one each, so that each can cancel alone
        self._task: asyncio.Task[None] | None = None

    def wait(self) -> asyncio.Future[None]:
        synced = asyncio.get_running_loop().create_future()
        self._waiting.append(synced)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._sync_for_all())
        return synced

    async def _sync_for_all(self) -> None:
        while self._waiting:
            waiting, self._waiting = self._waiting, []
            fault = None
            try:
                await self._sync()
            except Exception as error:
                fault = error
            for synced in waiting:
                if synced.cancelled():
                    continue
                if fault is None:
                    synced.set_result(None)
                else:
                    synced.set_exception(fault)
