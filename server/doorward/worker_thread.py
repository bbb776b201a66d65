"""A thread for long work that would otherwise hold the event loop."""

import asyncio
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")

# The loop gives up the interpreter lock at every system call, and a busy thread then keeps it for this long. At
# Python's 5 ms, a request of twenty calls would wait 100 ms.
_SWITCH_SECONDS = 0.0003


class WorkerThread:
    """One thread. Each owner has at most one job in its queue, so owners take turns."""

    def __init__(self, name: str) -> None:
        self._thread = ThreadPoolExecutor(1, name, initializer=sys.setswitchinterval, initargs=(_SWITCH_SECONDS,))
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def run(self, owner: str, job: Callable[[], T]) -> T:
        turn = self._turns.setdefault(owner, asyncio.Lock())
        async with turn:
            return await asyncio.get_running_loop().run_in_executor(self._thread, job)
