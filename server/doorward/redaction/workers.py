"""Runs redaction of a large value on a thread, so that the event loop goes on and no client waits for another."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

from doorward.redaction.limits import is_within
from doorward.worker_thread import WorkerThread

T = TypeVar("T")

# In nodes and characters
_SMALL = 256, 4096
_MEDIUM = 2048, 64 * 1024

# A small value takes well under a millisecond, unless it is built to be slow: then up to 25 ms, on each connection.
# An owner that has sent one does without the loop for a while.
_SLOW_SECONDS = 0.002
_OFF_THE_LOOP_SECONDS = 5


class RedactionWorkers:
    def __init__(self) -> None:
        self._medium = WorkerThread("redact-medium")
        self._large = WorkerThread("redact-large")
        self._off_the_loop_until: dict[str, float] = {}

    async def run(self, owner: str, value: Any, job: Callable[[], T]) -> T:
        started = time.monotonic()
        if started >= self._off_the_loop_until.get(owner, 0) and is_within(value, *_SMALL):
            result = job()
            if time.monotonic() - started > _SLOW_SECONDS:
                self._off_the_loop_until[owner] = started + _OFF_THE_LOOP_SECONDS
            return result
        if is_within(value, *_MEDIUM):
            return await self._medium.run(owner, job)
        return await self._large.run(owner, job)
