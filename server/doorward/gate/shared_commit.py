"""Gathers the steps of calls that are at work together, so that they share one commit of the record.

A commit is the costliest single part of a call. Calls that share one also go on together, so the event loop then reads,
checks and sends several at a time, which costs much less than one by one.
"""

import asyncio
from collections.abc import Callable
from time import monotonic

from doorward.audit import Step
from doorward.gate.call import Call

# It waits for passes of the event loop, not for a time: with nothing else to do, they take microseconds.
_MOST_PASSES = 8
_LONGEST_WAIT_SECONDS = 0.002


class SharedCommit:
    """`write` is given the steps, and says whether it wrote them."""

    def __init__(self, write: Callable[[dict[Call, Step]], bool]) -> None:
        self._write = write
        self._waiting: list[tuple[Call, Step, asyncio.Future[bool]]] = []
        self._expects_others = False

    def add(self, call: Call, step: Step, *, is_alone: bool) -> asyncio.Future[bool]:
        """Gives whether it was written. Cancelling it before the commit takes the step back."""
        loop = asyncio.get_running_loop()
        if not self._waiting:
            passes = _MOST_PASSES if self._expects_others or not is_alone else 0
            loop.call_soon(self._wait, loop, passes, monotonic() + _LONGEST_WAIT_SECONDS)
        tried = loop.create_future()
        self._waiting.append((call, step, tried))
        return tried

    def commit(self) -> None:
        waiting = [each for each in self._waiting if not each[2].cancelled()]
        self._waiting = []
        self._expects_others = len(waiting) > 1
        is_written = False
        try:
            if waiting:
                is_written = self._write({call: step for call, step, _ in waiting})
        finally:
            for _, _, tried in waiting:
                tried.set_result(is_written)

    def _wait(self, loop: asyncio.AbstractEventLoop, passes: int, deadline: float) -> None:
        if passes and monotonic() < deadline:
            loop.call_soon(self._wait, loop, passes - 1, deadline)
        else:
            self.commit()
