"""Spaces out long pieces of work on the event loop.

The loop runs everything that is ready before it looks at its sockets again. So 32 large messages that arrive together
would hold it for the sum of their times, and the operator's `lockdown` would wait for them all.
"""

import asyncio
from time import monotonic

_REST_SHARE = 0.5  # of the time that the last piece took
_SHORTEST_REST_SECONDS = 0.001  # the loop's timers are no finer
_LONGEST_REST_SECONDS = 0.02


class Turns:
    """Lets one piece of work run at a time, in order, and leaves the loop free for a moment after each."""

    def __init__(self) -> None:
        self._taken = asyncio.Lock()

    async def take(self) -> None:
        """The turn lasts until the caller next pauses, and through the first step of any task that it starts."""
        await self._taken.acquire()
        loop = asyncio.get_running_loop()
        loop.call_soon(loop.call_soon, self._end, monotonic())  # two passes of the loop from now

    def _end(self, started: float) -> None:
        # A small request needs several passes of the loop. The rest lets it make them all between two long pieces.
        rest = min((monotonic() - started) * _REST_SHARE, _LONGEST_REST_SECONDS)
        if rest < _SHORTEST_REST_SECONDS:
            self._taken.release()
        else:
            asyncio.get_running_loop().call_later(rest, self._taken.release)


class TimeSlice:
    """For one job of many steps. It runs on at once while it is short, and takes turns when it proves long."""

    SECONDS = 0.005

    def __init__(self, turns: Turns) -> None:
        self._turns = turns
        self._ends_at = monotonic() + self.SECONDS

    async def pause_if_spent(self) -> None:
        if monotonic() > self._ends_at:
            await asyncio.sleep(0)
            await self._turns.take()
            self._ends_at = monotonic() + self.SECONDS
