"""One connection to the port: it reads HTTP/1.1 requests, has them served one at a time, and keeps the deadlines.

There is no ASGI server below it: the gate must tell a cancel from a disconnect, and bound what a connection holds.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine
from http import HTTPStatus
from time import monotonic
from typing import Any, cast
from urllib.parse import unquote

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser, parse_url

from doorward.endpoint.jsonrpc import LARGEST_MESSAGE, Rejection

_IDLE_SECONDS = 60
_MOST_CONNECTIONS = 64
_MOST_PIPELINED = 16
_READ_SECONDS = 10
_STALL_SECONDS = 30
_PING_SECONDS = 15
_MOST_FRAMING_BYTES = 64 * 1024
_MOST_READ_IN_A_PASS = 64 * 1024
_MOST_FIELDS = 200  # a tiny header takes twenty times its size in memory

STATUS_LINES = {status.value: f"HTTP/1.1 {status.value} {status.phrase}\r\n".encode() for status in HTTPStatus}

HeaderFields = list[tuple[bytes, bytes]]


class IncomingRequest:
    """A request whose head has arrived. Its body may still be arriving."""

    is_complete = False
    has_response = False  # at least its start was sent
    body_bytes = 0

    def __init__(self, parser: HttpRequestParser, url: bytes, fields: HeaderFields) -> None:
        address = parse_url(url)
        self.method = parser.get_method()
        self.path = unquote(address.path.decode("ascii"))
        self.query = address.query
        self.fields = fields
        self.keeps_connection = parser.should_keep_alive() and parser.get_http_version() != "1.0"
        self.body = bytearray()


Serve = Callable[["ClientConnection", IncomingRequest], Coroutine[Any, Any, None]]


class ClientConnection(asyncio.Protocol):
    """`serve` runs as a task for each request, and must call `end_request` last. The sets are the port's."""

    def __init__(self, serve: Serve, connections: set["ClientConnection"], tasks: set[asyncio.Task[None]]) -> None:
        self._loop = asyncio.get_running_loop()
        self.lost: asyncio.Future[None] = self._loop.create_future()
        self.on_lost: Callable[[], None] | None = None  # called before anything that waits for `lost` wakes
        self.is_authenticated = False
        self.is_backed_up = False  # the client has yet to read what was sent
        self._serve = serve
        self._connections = connections
        self._tasks = tasks

        # Reading
        self._parser = self._new_parser()
        self._url = b""
        self._fields: HeaderFields = []
        self._is_reading_head = True
        self._framing_bytes = 0  # all of a request but its body
        self._reading: IncomingRequest | None = None  # the newest request, until it is answered
        self._is_paused = False
        self._ignores_input = False  # it reads on only to see the client leave

        # Serving
        self._requests: deque[IncomingRequest] = deque()  # not answered yet, the oldest first
        self._task: asyncio.Task[None] | None = None  # it serves the oldest
        self._changed: asyncio.Future[None] | None = None

        # Deadlines
        self._opened_at = monotonic()
        self._waiting_since: float | None = self._opened_at  # for the client; None while a request is served
        self._allowed_wait = _READ_SECONDS
        self._stalled_since = 0.0
        self._ping: Callable[[], None] | None = None
        self._ping_at = 0.0

    def write(self, data: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(data)

    async def wait_for_change(self) -> None:
        """Until more of a body has come, the client has caught up with what was sent, or the connection is lost."""
        if self._changed is None:
            self._changed = self._loop.create_future()
        await asyncio.shield(self._changed)

    def ping_until_answered(self, ping: Callable[[], None]) -> None:
        self._ping, self._ping_at = ping, monotonic() + _PING_SECONDS

    def end_request(self) -> None:
        request = self._requests.popleft()
        self._tasks.discard(self._task)
        self._task = self._ping = None
        if request is self._reading:
            self._reading = None  # what is left of its body is passed over
        if not request.keeps_connection:
            self._close_after(request)
        elif self._requests:
            self._serve_next()
        elif request.is_complete:
            self._waiting_since, self._allowed_wait = monotonic(), _IDLE_SECONDS

    def close_after_reply(self) -> None:
        if self._task is None:
            self._transport.close()
        else:
            self._requests[0].keeps_connection = False

    def drop(self) -> None:
        self.on_lost = None  # only a client that hangs up by itself has cancelled anything
        self._connections.discard(self)
        self._transport.abort()

    # Called by the event loop

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._deadline_timer = self._loop.call_later(_READ_SECONDS, self._check_deadlines)
        self._connections.add(self)
        if len(self._connections) > _MOST_CONNECTIONS:
            self._make_room()

    def connection_lost(self, exc: Exception | None) -> None:
        self._connections.discard(self)
        self._deadline_timer.cancel()
        del self._parser  # it refers back to this, and the pair would wait for the garbage collector
        if self.on_lost is not None:
            self.on_lost()
        self.lost.set_result(None)
        self._announce_change()

    def data_received(self, data: bytes) -> None:
        if self._ignores_input:
            return
        self._parse(data)
        self._framing_bytes += len(data)
        if len(data) > _MOST_READ_IN_A_PASS and not self._transport.is_closing():
            # The loop would read a megabyte from each connection before it does anything else.
            self._transport.pause_reading()
            self._loop.call_soon(self._read_on)
        if self._framing_bytes > _MOST_FRAMING_BYTES:
            self._refuse_input(Rejection(431, "The request's headers are larger than 64 KiB."))
        elif self._task is None:
            self._serve_next()
        else:
            self._announce_change()

    def pause_writing(self) -> None:
        self.is_backed_up, self._stalled_since = True, monotonic()

    def resume_writing(self) -> None:
        self.is_backed_up = False
        self._announce_change()
        if self._task is None:
            self._serve_next()

    # Called by the parser

    def on_message_begin(self) -> None:
        self._url, self._fields, self._is_reading_head = b"", [], True
        if self._framing_bytes > 0:
            self._framing_bytes = 0
        if self._waiting_since is not None:
            self._waiting_since, self._allowed_wait = monotonic(), _READ_SECONDS

    def on_url(self, part: bytes) -> None:
        self._url += part

    def on_header(self, name: bytes, value: bytes) -> None:
        self._fields.append((name.lower(), value))

    def on_headers_complete(self) -> None:
        if self._parser.should_upgrade():  # `_parse` reads it again
            return
        if len(self._fields) > _MOST_FIELDS or len(self._requests) > _MOST_PIPELINED:
            raise OverflowError  # only an error stops the parser; `_parse` finds the cause again
        self._reading = IncomingRequest(self._parser, self._url, self._fields)
        self._requests.append(self._reading)
        self._fields, self._is_reading_head = [], False  # the trailers of a chunked body must not count as headers

    def on_body(self, part: bytes) -> None:
        self._framing_bytes -= len(part)
        request = self._reading
        if request is None:
            return
        request.body_bytes += len(part)
        if request.body_bytes <= LARGEST_MESSAGE:
            request.body += part
        if request is not self._requests[0] and self._has_read_far_ahead:
            self._is_paused = True
            self._transport.pause_reading()

    def on_message_complete(self) -> None:
        if self._is_reading_head:  # it offered an upgrade
            return
        if self._reading is None:
            self._waiting_since, self._allowed_wait = monotonic(), _IDLE_SECONDS
        else:
            self._reading.is_complete = True
            self._waiting_since = None

    def _new_parser(self) -> HttpRequestParser:
        parser = HttpRequestParser(self)
        parser.set_dangerous_leniencies(lenient_data_after_close=True)  # what follows `Connection: close` is ignored
        return parser

    def _parse(self, data: bytes) -> None:
        """The parser drops the body of a request that offers an upgrade, as Java's client does unasked with h2c."""
        while data:
            parser = self._parser
            try:
                parser.feed_data(data)
                return
            except (HttpParserError, HttpParserUpgrade) as error:
                if isinstance(error, HttpParserError) or parser.get_method() == b"CONNECT":
                    self._refuse_input(self._why_parsing_stopped())
                    return
                start = b"%b %b HTTP/%b" % (parser.get_method(), self._url, parser.get_http_version().encode())
                headers = [b"%b: %b" % field for field in self._fields if field[0] != b"upgrade"]
                data = b"\r\n".join([start, *headers, b"", data[error.args[0] :]])
                self._parser = self._new_parser()

    def _why_parsing_stopped(self) -> Rejection | None:
        if len(self._requests) > _MOST_PIPELINED:
            return None
        if len(self._fields) > _MOST_FIELDS:
            return Rejection(431, f"The request has more than {_MOST_FIELDS} headers.")
        return Rejection(400, "The request is not valid HTTP.")

    def _refuse_input(self, rejection: Rejection | None) -> None:
        """A request that is being served may have run. It gets its own reply, which is then the connection's last."""
        if self._is_serving:
            self._requests[0].keeps_connection = False
            self._ignore_input()
            self._announce_change()
        elif rejection is None:
            self.drop()
        else:
            self._reject_and_close(rejection)

    def _ignore_input(self) -> None:
        self._ignores_input = True
        self._resume_reading()

    def _close_after(self, request: IncomingRequest) -> None:
        """A client that is still sending would get a reset in place of its reply, so then only our side ends."""
        is_still_sending = self._ignores_input or not request.is_complete
        self._requests.clear()
        self._ignore_input()
        # Either way it stays open until the client has read the reply, which may be never.
        self._waiting_since, self._allowed_wait = monotonic(), _STALL_SECONDS
        if is_still_sending and not self._transport.is_closing():
            self._transport.write_eof()
        else:
            self._transport.close()

    def _resume_reading(self) -> None:
        if self._is_paused and not self._transport.is_closing():
            self._is_paused = False
            self._transport.resume_reading()

    @property
    def _has_read_far_ahead(self) -> bool:
        """Reading then pauses. Not sooner, because meanwhile a client that leaves goes unnoticed."""
        return sum(each.body_bytes for each in self._requests) - self._requests[0].body_bytes > LARGEST_MESSAGE

    def _serve_next(self) -> None:
        """Not while the client is behind with reading, so that replies cannot pile up."""
        if not self._requests or self.is_backed_up or self._transport.is_closing():
            return
        request = self._requests[0]
        if not request.is_complete and self._waiting_since is None:
            self._waiting_since, self._allowed_wait = monotonic(), _READ_SECONDS
        if self._is_paused and not self._has_read_far_ahead:
            self._resume_reading()
        self._task = self._loop.create_task(self._serve(self, request))
        self._tasks.add(self._task)

    def _read_on(self) -> None:
        if not self._is_paused and not self._transport.is_closing():
            self._transport.resume_reading()

    def _announce_change(self) -> None:
        if self._changed is not None:
            self._changed.set_result(None)
            self._changed = None

    def _make_room(self) -> None:
        """The one that has kept us waiting longest goes. That is this one only if all others are at work."""
        spare = [connection for connection in self._connections if not connection._is_at_work]
        evicted = min(spare, key=lambda each: (each is self, each._waiting_since or each._opened_at))
        evicted._reject_and_close(
            Rejection(503, f"All {_MOST_CONNECTIONS} connections are in use. Try again in a moment.")
        )

    @property
    def _is_serving(self) -> bool:
        return self._task is not None and self._requests[0].is_complete

    @property
    def _is_at_work(self) -> bool:
        if self._is_serving:  # its token may not have been looked at yet, and it would run after its 503
            return True
        return self.is_authenticated and (self._waiting_since is None or self._transport.get_write_buffer_size() > 0)

    def _check_deadlines(self) -> None:
        """One timer does for all, because setting one for each request costs more."""
        now, since = monotonic(), self._waiting_since
        left = _READ_SECONDS if since is None else since + self._allowed_wait - now
        if self.is_backed_up and now - self._stalled_since > _STALL_SECONDS:
            self.drop()
            return
        if left <= 0:
            self._reject_and_close(Rejection(408, f"The request did not arrive within {_READ_SECONDS} seconds."))
            return
        if self._ping is not None:
            if now >= self._ping_at:
                self._ping()
                self._ping_at = now + _PING_SECONDS
            left = min(left, self._ping_at - now)
        self._deadline_timer = self._loop.call_later(min(left, _READ_SECONDS), self._check_deadlines)

    def _reject_and_close(self, rejection: Rejection) -> None:
        if self._requests:
            is_owed_reply, fields = not self._requests[0].has_response, self._requests[0].fields
        else:
            is_owed_reply, fields = self._is_reading_head and not self._ignores_input, self._fields
        if is_owed_reply:
            version = dict(fields).get(b"mcp-protocol-version", b"").decode("latin-1")
            body = rejection.encode(None, version or None)
            retry = b"retry-after: 1\r\n" if rejection.status == HTTPStatus.SERVICE_UNAVAILABLE else b""
            head = b"content-type: application/json\r\ncontent-length: %d\r\n%bconnection: close\r\n\r\n"
            self.write(STATUS_LINES[rejection.status] + head % (len(body), retry) + body)
        self.drop()
