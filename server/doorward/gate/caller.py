"""Who is calling, on what, and what they get back: all that a transport shares with the gate."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from doorward.api.messages import JsonObject
from doorward.config.model import OPERATOR
from doorward.instructions import WAITING_FOR_OPERATOR

Progress = Callable[[float, float | None, str | None], Awaitable[None]]


class Caller(NamedTuple):
    name: str
    transport: str  # "http", "sse", "stdio", "workbench" or "undo"
    fingerprint: str | None = None  # of the token used
    only_source: str | None = None  # a connection narrowed to one bot; the built-in tools stay


WORKBENCH = Caller(OPERATOR, "workbench")


@dataclass
class CallOrder:
    """Shared by the calls of one connection whose non-reads must run in the order they were sent."""

    open_calls: list[asyncio.Future[None]] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class LiveRequest:
    """The open request behind a call. A transport reports a cancel by cancelling the task that awaits the call."""

    lost: asyncio.Future[None] | None = None  # resolved when the connection drops without a cancel
    progress: Progress | None = None  # set if the client asked for progress
    order: CallOrder | None = None
    ahead: Sequence[asyncio.Future[None]] = ()  # one for each earlier call of `order`, resolved when that one leaves
    _place: asyncio.Future[None] | None = None
    _reports: int = 0

    @property
    def is_lost(self) -> bool:
        return self.lost is not None and self.lost.done()

    def take_place(self) -> None:
        if self.order is not None:
            self.ahead = list(self.order.open_calls)
            self._place = asyncio.get_running_loop().create_future()
            self.order.open_calls.append(self._place)

    def leave_place(self) -> None:
        """Lets the later calls of its connection go."""
        if self.order is not None and self._place is not None and not self._place.done():
            self.order.open_calls.remove(self._place)
            self._place.set_result(None)

    async def report_waiting(self) -> None:
        if self.progress is not None:
            self._reports += 1
            await self.progress(self._reports, None, WAITING_FOR_OPERATOR)

    def source_progress(self) -> Progress | None:
        """Progress must keep rising, so a source's own reports continue from those of the wait."""
        progress = self.progress
        if progress is None or not self._reports:
            return progress
        start = self._reports + 1
        return lambda done, total, message: progress(start + done, total and start + total, message)


class Reply(NamedTuple):
    """Redacted, bounded and on record. `body` is the structured content, or with `native` a whole MCP result."""

    body: JsonObject
    is_error: bool = False
    native: bool = False
    encoded: bytes = b""  # `body` as JSON, where the gate has made that already


class AccessLoss(NamedTuple):
    """Access was taken away. Subscriptions always end; with `disconnect`, sessions and streams do too."""

    client: str
    disconnect: bool
    fingerprint: str | None = None  # only what was opened with this token; None: all of the client's

    def hits(self, caller: Caller) -> bool:
        return caller.name == self.client and self.fingerprint in (None, caller.fingerprint)
