"""Runs redaction of a large value on a thread, so that the event loop goes on and no client waits for another."""

from collections.abc import Callable
from typing import Any, TypeVar

from doorward.redaction.limits import is_within
from doorward.worker_thread import WorkerThread

T = TypeVar("T")

# In nodes and characters. At worst a small value takes about 2 ms, and a medium one about 25 ms.
_SMALL = 256, 4096
_MEDIUM = 2048, 64 * 1024


class RedactionWorkers:
    def __init__(self) -> None:
        self._medium = WorkerThread("redact-medium")
        self._large = WorkerThread("redact-large")

    async def run(self, owner: str, value: Any, job: Callable[[], T]) -> T:
        if is_within(value, *_SMALL):
            return job()
        if is_within(value, *_MEDIUM):
            return await self._medium.run(owner, job)
        return await self._large.run(owner, job)
