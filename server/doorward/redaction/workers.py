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
# An owner that has sent one does without the loop for a multiple of the time that it took. That is CPU time: by the
# clock, a busy machine would send every small value to a thread, which costs more than redacting it.
_SLOW_SECONDS = 0.002
_OFF_THE_LOOP_MULTIPLE = 100
_LONGEST_OFF_THE_LOOP_SECONDS = 5


class RedactionWorkers:
    def __init__(self) -> None:
        self._medium = WorkerThread("redact-medium")
        self._large = WorkerThread("redact-large")
        self._off_the_loop_until: dict[str, float] = {}

    async def run(self, owner: str, value: Any, job: Callable[[], T]) -> T:
        now = time.monotonic()
        if now >= self._off_the_loop_until.get(owner, 0) and is_within(value, *_SMALL):
            started = time.thread_time()
            result = job()
            spent = time.thread_time() - started
            if spent > _SLOW_SECONDS:
                seconds = min(spent * _OFF_THE_LOOP_MULTIPLE, _LONGEST_OFF_THE_LOOP_SECONDS)
                self._off_the_loop_until[owner] = now + seconds
            return result
        if is_within(value, *_MEDIUM):
            return await self._medium.run(owner, job)
        return await self._large.run(owner, job)
