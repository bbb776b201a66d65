"""One HTTP request to the port, and its response: plain JSON unless something needs an event stream."""

import asyncio
from contextlib import suppress

from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER
from mcp_types import HEADER_MISMATCH, INVALID_REQUEST, RequestId

from doorward.bridge.stand_in import allows_null_id
from doorward.endpoint.jsonrpc import LARGEST_MESSAGE, Rejection, RpcMessage, too_large
from doorward.endpoint.reader import MessageReader
from doorward.endpoint.transports.connection import STATUS_LINES, ClientConnection, IncomingRequest
from doorward.gate.caller import Caller
from doorward.mcp_compat.wire import edge_fields

_PEEK_SECONDS = 0.25
_EVENT = b"event: message\ndata: %b\n\n"
_JSON = b"content-type: application/json\r\n"
_STREAM_HEAD = STATUS_LINES[200] + (
    b"content-type: text/event-stream\r\ncache-control: no-store\r\nx-accel-buffering: no\r\n"
    b"transfer-encoding: chunked\r\n\r\n"
)
_LAST_CHUNK = b"0\r\n\r\n"
_HEADERS_BY_STATUS = {401: b"www-authenticate: Bearer\r\n", 429: b"retry-after: 1\r\n"}


def _closed_early() -> Rejection:
    return Rejection(400, "The connection closed before the message was read.")


def _chunk(data: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(data), data)


class HttpRequest:
    """Also the `ReplyChannel` for its own response."""

    id: RequestId | None = None
    is_answered = False
    _has_read_body = False

    def __init__(self, connection: ClientConnection, incoming: IncomingRequest) -> None:
        self.connection = connection
        self.incoming = incoming
        self.lost = connection.lost
        self.headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in incoming.fields}

    @property
    def is_backed_up(self) -> bool:
        return self.connection.is_backed_up

    @property
    def accepts_stream(self) -> bool:
        accepted = self.headers.get("accept", "*/*")
        return "text/event-stream" in accepted or "*/*" in accepted

    def check_single_headers(self) -> None:
        """Two readers of a repeated header could disagree about it."""
        if len(self.headers) < len(self.incoming.fields):
            names = [name.decode("latin-1") for name, _ in self.incoming.fields]
            guarded = [name for name in names if name in ("host", "origin", "authorization") or name[:4] == "mcp-"]
            if len(set(guarded)) < len(guarded):
                message = "Host, Origin, Authorization and each Mcp-* header may be sent only once."
                raise Rejection(400, message, HEADER_MISMATCH)

    async def read_message(self, reader: MessageReader, caller: Caller) -> RpcMessage:
        """Raises `Rejection`."""
        incoming = self.incoming
        if self.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            raise Rejection(415, "Send the message with Content-Type: application/json.", INVALID_REQUEST)
        if not incoming.is_complete:
            await self._wait_for_body()
        if incoming.body_bytes > LARGEST_MESSAGE:
            raise too_large()
        self._has_read_body = True
        message = await reader.read(caller, incoming.body)
        incoming.body.clear()
        if self.lost.done() and message.id is not None:  # while it waited for its turn; a cancel still counts
            raise _closed_early()
        self.id = message.id
        return message

    def keep_alive(self) -> None:
        """From now on, sends a comment now and then, so that no client or tunnel gives up on it."""
        self.connection.ping_until_answered(self._send_ping)

    async def send(self, message: bytes) -> None:
        if self.accepts_stream:
            await self.write(_EVENT % message)

    async def write(self, events: bytes) -> None:
        while self.is_backed_up and not self.lost.done():
            await self.connection.wait_for_change()
        self._write_at_once(events)

    def respond(self, status: int, body: bytes = b"", headers: bytes = b"") -> None:
        """Ends the response. On a stream, the body is its last event. Each of `headers` ends with a line break."""
        incoming = self.incoming
        self.is_answered = True
        if incoming.has_response:
            self.connection.write(_chunk(_EVENT % body) + _LAST_CHUNK if body else _LAST_CHUNK)
            return
        incoming.has_response = True
        if body:
            headers += _JSON
        if not incoming.keeps_connection:
            headers += b"connection: close\r\n"
        sent = b"" if incoming.method == b"HEAD" else body
        self.connection.write(b"%bcontent-length: %d\r\n%b\r\n%b" % (STATUS_LINES[status], len(body), headers, sent))

    async def reject(self, rejection: Rejection, headers: bytes = b"") -> None:
        version = self.headers.get(MCP_PROTOCOL_VERSION_HEADER)
        if not self._has_read_body and not allows_null_id(version):
            self.id = await self._peek_at_id()
        headers += _HEADERS_BY_STATUS.get(rejection.status, b"")
        self.respond(rejection.status, rejection.encode(self.id, version), headers)

    async def reject_method(self, *allowed: str) -> None:
        rejection = Rejection(405, f"Use {' or '.join(allowed)} here.")
        await self.reject(rejection, f"allow: {', '.join(allowed)}\r\n".encode())

    async def _wait_for_body(self) -> None:
        """Or until it proves too large."""
        incoming = self.incoming
        if float(self.headers.get("content-length", 0)) > LARGEST_MESSAGE:  # `int` refuses thousands of leading zeros
            raise too_large()
        if self.headers.get("expect", "").lower() == "100-continue":
            self.connection.write(STATUS_LINES[100] + b"\r\n")
        while not incoming.is_complete and incoming.body_bytes <= LARGEST_MESSAGE:
            if self.lost.done():
                raise _closed_early()
            await self.connection.wait_for_change()

    async def _peek_at_id(self) -> RequestId | None:
        """The official Python client drops the message of an error that has no id, and with it the cause."""
        incoming = self.incoming
        if not incoming.is_complete and not incoming.body:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.connection.wait_for_change(), _PEEK_SECONDS)
        start = incoming.body
        is_whole = incoming.is_complete and len(start) == incoming.body_bytes
        return edge_fields(start, start if is_whole else b"").get("id")

    def _write_at_once(self, events: bytes) -> None:
        if not self.is_answered:
            head = b"" if self.incoming.has_response else _STREAM_HEAD
            self.incoming.has_response = True
            self.connection.write(head + _chunk(events))

    def _send_ping(self) -> None:
        if self.accepts_stream and not self.is_backed_up:
            self._write_at_once(b": ping\n\n")
