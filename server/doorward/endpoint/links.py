"""One connection to the port: its deadlines, its place among the others, and word of its end."""

import asyncio
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from doorward.endpoint.jsonrpc import Rejection

MOST_CONNECTIONS = 64
IDLE_SECONDS = 60
_READ_SECONDS = 10
_STALL_SECONDS = 30
_LARGEST_HEAD = 64 * 1024


class Link(HttpToolsProtocol):
    """A request finds it in `scope["state"]["link"]`."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.app_state = {"link": self}
        self.lost: asyncio.Future[None] = self.loop.create_future()
        self.on_lost: Callable[[], None] | None = None  # called before anything that waits for `lost` wakes
        self._waiting_since: float | None = self.loop.time()  # for the client; None while a request is served
        self._patience = _READ_SECONDS
        self._stalled_since: float | None = None
        self._head_bytes: int | None = 0  # None once the latest request's head has been read
        self._watchdog = self.loop.call_later(_READ_SECONDS, self._check_deadlines)

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if len(self.connections) > MOST_CONNECTIONS:
            # The one that has kept us waiting longest makes room. That is this one only if all others are at work.
            waiting = [link for link in self.connections if isinstance(link, Link) and link._waiting_since is not None]
            loser = min(waiting, key=lambda link: (link is self, link._waiting_since))
            loser._turn_away(Rejection(503, f"All {MOST_CONNECTIONS} connections are in use. Try again in a moment."))

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._watchdog.cancel()
        if self.on_lost is not None:
            self.on_lost()
        self.lost.set_result(None)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._head_bytes is not None:
            self._head_bytes += len(data)
            if self._head_bytes > _LARGEST_HEAD:
                self._turn_away(Rejection(431, "The request's headers are too large."))

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._head_bytes = 0
        if self._waiting_since is not None:
            self._waiting_since, self._patience = self.loop.time(), _READ_SECONDS

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        super().on_message_complete()
        if not self.cycle.response_complete:
            self._waiting_since = None
        if not self.pipeline:
            self.flow.resume_reading()  # a large body pauses it, and then a disconnect would go unseen

    def on_response_complete(self) -> None:
        if not self.pipeline and not self.cycle.more_body:
            self._waiting_since, self._patience = self.loop.time(), IDLE_SECONDS
        super().on_response_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._stalled_since = self.loop.time()

    def resume_writing(self) -> None:
        super().resume_writing()
        self._stalled_since = None

    def drop(self) -> None:
        self.connections.discard(self)
        if self.cycle is not None:
            self.cycle.disconnected = True
        self.transport.abort()

    def _check_deadlines(self) -> None:
        now, since = self.loop.time(), self._waiting_since
        left = _READ_SECONDS if since is None else since + self._patience - now
        if self._stalled_since is not None and now - self._stalled_since > _STALL_SECONDS:
            self.drop()
        elif left <= 0:
            self._turn_away(Rejection(408, f"The request did not arrive within {_READ_SECONDS} seconds."))
        else:
            self._watchdog = self.loop.call_later(min(left, _READ_SECONDS), self._check_deadlines)

    def _turn_away(self, rejection: Rejection) -> None:
        is_answered = self._head_bytes is None and self.cycle is not None and self.cycle.response_started
        if not is_answered and not self.transport.is_closing():
            body, status = rejection.encode(), HTTPStatus(rejection.status)
            retry = "retry-after: 1\r\n" if status == HTTPStatus.SERVICE_UNAVAILABLE else ""
            head = (
                f"HTTP/1.1 {status.value} {status.phrase}\r\ncontent-type: application/json\r\n"
                f"content-length: {len(body)}\r\n{retry}connection: close\r\n\r\n"
            )
            self.transport.write(head.encode() + body)
        self.drop()
