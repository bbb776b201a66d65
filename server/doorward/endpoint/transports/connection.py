"""One connection to the port: its deadlines, the limit on connections, and telling a request that it has ended."""

import asyncio
from collections.abc import Callable
from http import HTTPStatus
from time import monotonic
from typing import Any, cast

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from doorward.endpoint.jsonrpc import Rejection

_IDLE_SECONDS = 60
_MOST_CONNECTIONS = 64
_MOST_PIPELINED = 16
_READ_SECONDS = 10
_STALL_SECONDS = 30
_MOST_FRAMING_BYTES = 64 * 1024


class _OneWrite:
    """Sends a response's head together with the start of its body, which saves a system call on each side."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self.close, self.is_closing = transport.close, transport.is_closing
        self._transport = transport
        self._head = b""

    def write(self, data: bytes) -> None:
        if data.startswith(b"HTTP/1.1 200") and not self._head:
            self._head = data
        elif not self.is_closing():
            self._transport.write(self._head + data)
            self._head = b""


class ClientConnection(HttpToolsProtocol):
    """A request finds it in `scope["state"]["connection"]`."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.app_state = {"connection": self}
        self.lost: asyncio.Future[None] = self.loop.create_future()
        self.on_lost: Callable[[], None] | None = None  # called before anything that waits for `lost` wakes
        self.is_authenticated = False
        self._opened_at = monotonic()
        self._waiting_since: float | None = self._opened_at  # for the client; None while a request is served
        self._allowed_wait = _READ_SECONDS
        self._stalled_since: float | None = None
        self._is_reading_head = True
        self._framing_bytes = 0  # all of a request but its body, which uvicorn would collect without limit
        self._deadline_timer = self.loop.call_later(_READ_SECONDS, self._check_deadlines)

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if len(self.connections) > _MOST_CONNECTIONS:
            # The one that has kept us waiting longest makes room. That is this one only if all others are at work.
            spare = [
                connection
                for connection in self.connections
                if isinstance(connection, ClientConnection) and not connection._is_at_work
            ]
            evicted = min(
                spare, key=lambda connection: (connection is self, connection._waiting_since or connection._opened_at)
            )
            evicted._reject_and_close(
                Rejection(503, f"All {_MOST_CONNECTIONS} connections are in use. Try again in a moment.")
            )

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._deadline_timer.cancel()
        if self.on_lost is not None:
            self.on_lost()
        self.lost.set_result(None)

    def data_received(self, data: bytes) -> None:
        self._parse(data)
        self._framing_bytes += len(data)
        if self._framing_bytes > _MOST_FRAMING_BYTES:
            self._reject_and_close(Rejection(431, "The request's headers are larger than 64 KiB."))
        elif len(self.pipeline) > _MOST_PIPELINED:
            self.drop()

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._is_reading_head, self._framing_bytes = True, min(self._framing_bytes, 0)
        if self._waiting_since is not None:
            self._waiting_since, self._allowed_wait = monotonic(), _READ_SECONDS

    def on_headers_complete(self) -> None:
        if self.parser.should_upgrade():  # `_parse` reads it again
            return
        self._is_reading_head = False
        super().on_headers_complete()
        self.cycle.transport = cast(asyncio.Transport, _OneWrite(self.transport))

    def on_body(self, body: bytes) -> None:
        self._framing_bytes -= len(body)
        super().on_body(body)

    def on_message_complete(self) -> None:
        if self.parser.should_upgrade():
            return
        super().on_message_complete()
        if not self.cycle.response_complete:
            self._waiting_since = None
        self.flow.resume_reading()  # a large body pauses it, and then a disconnect would go unseen

    def on_response_complete(self) -> None:
        if self.pipeline:
            super().on_response_complete()  # starts the next request
            return
        # uvicorn would set a timer here after every request. `_check_deadlines` ends an idle connection without one.
        if not self.cycle.more_body:
            self._waiting_since, self._allowed_wait = monotonic(), _IDLE_SECONDS
        if not self.transport.is_closing():
            self.flow.resume_reading()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._stalled_since = monotonic()

    def resume_writing(self) -> None:
        super().resume_writing()
        self._stalled_since = None

    def drop(self) -> None:
        self.on_lost = None  # only a client that hangs up by itself has cancelled anything
        self.connections.discard(self)
        if self.cycle is not None:
            self.cycle.disconnected = True
        self.transport.abort()

    @property
    def _is_at_work(self) -> bool:
        return self.is_authenticated and (self._waiting_since is None or self.transport.get_write_buffer_size() > 0)

    def _parse(self, data: bytes) -> None:
        """The parser drops the body of a request that offers an upgrade, as Java's client does unasked with h2c."""
        while data and len(self.pipeline) <= _MOST_PIPELINED:
            try:
                self.parser.feed_data(data)
                return
            except (HttpParserError, HttpParserUpgrade) as error:
                if isinstance(error, HttpParserError) or self.parser.get_method() == b"CONNECT":
                    self.send_400_response("Invalid HTTP request received.")
                    return
                start = b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
                headers = [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
                data = b"\r\n".join([start, *headers, b"", data[error.args[0] :]])
                self.parser = HttpRequestParser(self)

    def _check_deadlines(self) -> None:
        now, since = monotonic(), self._waiting_since
        left = _READ_SECONDS if since is None else since + self._allowed_wait - now
        if self._stalled_since is not None and now - self._stalled_since > _STALL_SECONDS:
            self.drop()
        elif left <= 0:
            self._reject_and_close(Rejection(408, f"The request did not arrive within {_READ_SECONDS} seconds."))
        else:
            self._deadline_timer = self.loop.call_later(min(left, _READ_SECONDS), self._check_deadlines)

    def _reject_and_close(self, rejection: Rejection) -> None:
        is_answered = not self._is_reading_head and self.cycle is not None and self.cycle.response_started
        if not is_answered and not self.transport.is_closing():
            version = dict(self.headers or ()).get(b"mcp-protocol-version", b"").decode("latin-1")
            body, status = rejection.encode(None, version or None), HTTPStatus(rejection.status)
            retry = "retry-after: 1\r\n" if status == HTTPStatus.SERVICE_UNAVAILABLE else ""
            head = (
                f"HTTP/1.1 {status.value} {status.phrase}\r\ncontent-type: application/json\r\n"
                f"content-length: {len(body)}\r\n{retry}connection: close\r\n\r\n"
            )
            self.transport.write(head.encode() + body)
        self.drop()
