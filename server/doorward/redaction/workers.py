"""Runs redaction of a large value on a thread, so that the event loop goes on and no client waits for another."""

import asyncio
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from doorward.redaction.limits import is_within

T = TypeVar("T")

# In nodes and characters. At worst a small value takes about 2 ms, and a medium one about 25 ms.
_SMALL = 256, 4096
_MEDIUM = 2048, 64 * 1024

# The loop gives up the interpreter lock at every system call, and a busy thread then keeps it for this long. At
# Python's 5 ms, a request of twenty calls would wait 100 ms.
_SWITCH_SECONDS = 0.0003


class _Worker:
    """One thread. Each owner has at most one job in its queue, so owners take turns."""

    def __init__(self, name: str) -> None:
        self._thread = ThreadPoolExecutor(1, name, initializer=sys.setswitchinterval, initargs=(_SWITCH_SECONDS,))
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def run(self, owner: str, job: Callable[[], T]) -> T:
        turn = self._turns.setdefault(owner, asyncio.Lock())
        async with turn:
            return await asyncio.get_running_loop().run_in_executor(self._thread, job)


class RedactionWorkers:
    def __init__(self) -> None:
        self._medium = _Worker("redact-medium")
        self._large = _Worker("redact-large")

    async def run(self, owner: str, value: Any, job: Callable[[], T]) -> T:
        if is_within(value, *_SMALL):
            return job()
        if is_within(value, *_MEDIUM):
            return await self._medium.run(owner, job)
        return await self._large.run(owner, job)
