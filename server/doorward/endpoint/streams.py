"""Everything that stays open for a client: event streams, listen requests and bridges."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

from doorward.endpoint.jsonrpc import busy
from doorward.errors import DoorwardError
from doorward.gate.caller import Caller

log = logging.getLogger(__name__)

# In all, and for one client. On the port that leaves connections free for calls, and streams for other clients.
_MOST_ON_PORT = 48, 32
_MOST_ON_BRIDGE = 128, 64


class ClientStream:
    def __init__(self, caller: Caller) -> None:
        self.caller = caller
        self.ended: asyncio.Future[DoorwardError | None] = asyncio.get_running_loop().create_future()

    @property
    def is_on_port(self) -> bool:
        return self.caller.transport != "stdio"

    def end(self, cause: DoorwardError | None = None) -> None:
        if not self.ended.done():
            self.ended.set_result(cause)

    async def run(self, lost: asyncio.Future[None] | None, *jobs: Coroutine[Any, Any, None]) -> None:
        """Runs the jobs until the stream is ended, the connection is lost or one of them returns."""
        tasks = [asyncio.create_task(job) for job in jobs]
        ends: list[asyncio.Future[Any]] = [self.ended, *tasks]
        if lost is not None:
            ends.append(lost)
        try:
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            for outcome in await asyncio.gather(*tasks, return_exceptions=True):
                if isinstance(outcome, Exception):
                    log.error("A stream failed unexpectedly", exc_info=outcome)


class ClientStreams:
    def __init__(self) -> None:
        self._open: set[ClientStream] = set()

    @contextmanager
    def open(self, caller: Caller) -> Iterator[ClientStream]:
        stream = ClientStream(caller)
        most, most_each = _MOST_ON_PORT if stream.is_on_port else _MOST_ON_BRIDGE
        holders = [other.caller.name for other in self._open if other.is_on_port == stream.is_on_port]
        if len(holders) >= most or holders.count(caller.name) >= most_each:
            raise busy(f"Too many streams are open (at most {most}, and {most_each} for one client). Close one first.")
        self._open.add(stream)
        try:
            yield stream
        finally:
            self._open.remove(stream)

    def end(self, chosen: Callable[[ClientStream], bool], cause: DoorwardError | None = None) -> None:
        for stream in filter(chosen, self._open):
            stream.end(cause)
