"""How the record shares the disk: it leaves free space to the host, and lets writes share a sync."""

import asyncio
import shutil
from collections.abc import Awaitable, Callable
from pathlib import Path

from doorward.errors import RecordError
from doorward.words import phrase

_RESERVE_BYTES = 256 << 20
_RESERVE_SHARE = 0.05  # of a disk too small to spare that much


class LowOnSpace(RecordError):
    """The record takes nothing new, but still takes the outcomes of calls and the operator's changes."""


class FreeSpace:
    """Whether the disk is down to the reserve that belongs to the host's other programs."""

    def __init__(self, record: Path) -> None:
        self.problem: str | None = None
        self.reserve = _RESERVE_BYTES
        self._record = record
        self._unmeasured_bytes = 0
        self.measure()

    def measure(self) -> None:
        self._unmeasured_bytes = 0
        try:
            usage = shutil.disk_usage(self._record.parent)
        except OSError:
            self.problem = None  # the next write fails, and gives the real cause
            return
        if usage.total:  # some network file systems report no size at all
            self.reserve = min(_RESERVE_BYTES, int(usage.total * _RESERVE_SHARE))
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
