"""Who is calling, on what, and what they get back: all that a transport shares with the gate."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from doorward.api.messages import JsonObject
from doorward.config.model import OPERATOR

Progress = Callable[[float, float | None, str | None], Awaitable[None]]


class Caller(NamedTuple):
    name: str
    transport: str  # "http", "sse", "stdio" or "workbench"
    fingerprint: str | None = None  # of the token used
    only_source: str | None = None  # a connection narrowed to one bot; the built-in tools stay


WORKBENCH = Caller(OPERATOR, "workbench")


@dataclass
class CallOrder:
    """Shared by the calls of one connection whose non-reads must run in the order they were sent."""

    _open_calls: list[asyncio.Future[None]] = field(default_factory=list)

    def join(self) -> tuple[list[asyncio.Future[None]], Callable[[], None]]:
        """The calls ahead, and the function that lets those behind go."""
        ahead, turn = list(self._open_calls), asyncio.get_running_loop().create_future()
        self._open_calls.append(turn)

        def leave() -> None:
            if not turn.done():
                self._open_calls.remove(turn)
                turn.set_result(None)

        return ahead, leave


@dataclass(slots=True)
class LiveRequest:
    """The live request behind a call. A transport reports a cancel by cancelling the task that awaits the call."""

    lost: asyncio.Future[None] | None = None  # resolved when the connection drops without a cancel
    progress: Progress | None = None  # set if the client asked for progress
    lane: CallOrder | None = None

    @property
    def is_lost(self) -> bool:
        return self.lost is not None and self.lost.done()


class Reply(NamedTuple):
    """Redacted, bounded and on record. `body` is the structured content, or with `native` a whole MCP result."""

    body: JsonObject
    is_error: bool = False
    native: bool = False


class AccessLoss(NamedTuple):
    """Access was taken away. Subscriptions always end; with `disconnect`, sessions and streams do too."""

    client: str
    disconnect: bool
    fingerprint: str | None = None  # only what was opened with this token; None: all of the client's

    def hits(self, caller: Caller) -> bool:
        return caller.name == self.client and self.fingerprint in (None, caller.fingerprint)
