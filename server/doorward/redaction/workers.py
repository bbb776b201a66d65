"""Runs redaction of a large value on a thread, so that the event loop goes on and no client waits for another."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

from doorward.redaction.limits import is_within
from doorward.redaction.results import only_text
from doorward.redaction.scanner import TooSlowForTheLoop, scan_deadline
from doorward.worker_thread import WorkerThread

T = TypeVar("T")

# In nodes and characters
_SMALL = 256, 4096
_MEDIUM = 2048, 64 * 1024
# Most texts of this size take less time to scan than to hand to a thread. The others are given up on after a moment.
_TRIED_ON_THE_LOOP = 256, 160 * 1024
_TRY_SECONDS = 0.0015

# A small value takes well under a millisecond, unless it is built to be slow: then up to 25 ms, on each connection.
# An owner that has sent one does without the loop for a multiple of the time that it took. That is CPU time: by the
# clock, a busy machine would send every small value to a thread, which costs more than redacting it.
_SLOW_SECONDS = 0.002
_CPU_READING_SECONDS = 0.0005  # reading the CPU clock is a system call, so a recent reading serves
_OFF_THE_LOOP_MULTIPLE = 100
_LONGEST_OFF_THE_LOOP_SECONDS = 5


class RedactionWorkers:
    def __init__(self) -> None:
        self._medium = WorkerThread("redact-medium")
        self._large = WorkerThread("redact-large")
        self._off_the_loop_until: dict[str, float] = {}
        self._cpu_reading = self._next_cpu_reading_at = 0.0

    async def run_scans(self, owner: str, result: dict[str, Any], job: Callable[[], T]) -> T:
        now = time.monotonic()
        text = only_text(result)
        if now >= self._off_the_loop_until.get(owner, 0) and is_within(text or result, *_TRIED_ON_THE_LOOP):
            deadline = scan_deadline.set(now + _TRY_SECONDS)
            try:
                return self._run_on_the_loop(owner, job, now)
            except TooSlowForTheLoop:
                pass
            finally:
                scan_deadline.reset(deadline)
        return await self.run(owner, result, job)

    async def run(self, owner: str, value: Any, job: Callable[[], T]) -> T:
        now = time.monotonic()
        if now >= self._off_the_loop_until.get(owner, 0) and is_within(value, *_SMALL):
            return self._run_on_the_loop(owner, job, now)
        if is_within(value, *_MEDIUM):
            return await self._medium.run(owner, job)
        return await self._large.run(owner, job)

    def _run_on_the_loop(self, owner: str, job: Callable[[], T], now: float) -> T:
        if now >= self._next_cpu_reading_at:
            self._cpu_reading, self._next_cpu_reading_at = time.thread_time(), now + _CPU_READING_SECONDS
        try:
            return job()
        finally:
            if time.monotonic() - now > _SLOW_SECONDS:
                spent = time.thread_time() - self._cpu_reading
                if spent > _SLOW_SECONDS:
                    seconds = min(spent * _OFF_THE_LOOP_MULTIPLE, _LONGEST_OFF_THE_LOOP_SECONDS)
                    self._off_the_loop_until[owner] = now + seconds
