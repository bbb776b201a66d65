"""One HTTP request to the port, and its response: plain JSON unless something needs an event stream."""

import asyncio
from collections.abc import Iterable

from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER
from mcp_types import HEADER_MISMATCH, INVALID_REQUEST, RequestId
from starlette.types import Receive, Scope, Send

from doorward.bridge.stand_in import allows_null_id
from doorward.endpoint.jsonrpc import LARGEST_MESSAGE, Rejection, RpcMessage, too_large
from doorward.endpoint.reader import MessageReader
from doorward.endpoint.transports.connection import ClientConnection
from doorward.gate.caller import Caller
from doorward.mcp_compat.wire import edge_fields

Headers = Iterable[tuple[bytes, bytes]]

_PING_SECONDS = 15
_PEEK_SECONDS = 0.25
_EVENT = b"event: message\ndata: %b\n\n"
_JSON = (b"content-type", b"application/json")
_EVENT_STREAM = [
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-store"),
    (b"x-accel-buffering", b"no"),
]
_HEADERS_BY_STATUS = {401: [(b"www-authenticate", b"Bearer")], 429: [(b"retry-after", b"1")]}


def _closed_early() -> Rejection:
    return Rejection(400, "The connection closed before the message was read.")


class HttpRequest:
    """Also the `ReplyChannel` for its own response."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.scope = scope
        self.connection: ClientConnection = scope["state"]["connection"]
        self.lost = self.connection.lost
        self.headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        self.id: RequestId | None = None
        self._receive = receive
        self._send = send
        self._has_read_body = False
        self._is_streaming = False
        self._is_answered = False
        self._next_ping: asyncio.TimerHandle | None = None
        self._ping: asyncio.Task[None] | None = None

    @property
    def is_backed_up(self) -> bool:
        return self.connection.flow.write_paused

    @property
    def accepts_stream(self) -> bool:
        accepted = self.headers.get("accept", "*/*")
        return "text/event-stream" in accepted or "*/*" in accepted

    def check_single_headers(self) -> None:
        """Two readers of a repeated header could disagree about it."""
        if len(self.headers) < len(self.scope["headers"]):
            names = [name.decode("latin-1") for name, _ in self.scope["headers"]]
            guarded = [name for name in names if name in ("host", "origin", "authorization") or name[:4] == "mcp-"]
            if len(set(guarded)) < len(guarded):
                message = "Host, Origin, Authorization and each Mcp-* header may be sent only once."
                raise Rejection(400, message, HEADER_MISMATCH)

    async def read_message(self, reader: MessageReader, caller: Caller) -> RpcMessage:
        """Raises `Rejection`."""
        message = await reader.read(caller, await self._read_body())
        if self.lost.done() and message.id is not None:  # while it waited for its turn; a cancel still counts
            raise _closed_early()
        self.id = message.id
        return message

    async def _read_body(self) -> bytes:
        if self.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            raise Rejection(415, "Send the message with Content-Type: application/json.", INVALID_REQUEST)
        if int(self.headers.get("content-length", 0)) > LARGEST_MESSAGE:
            raise too_large()
        self._has_read_body = True
        body = bytearray()
        while True:
            part = await self._receive()
            if part["type"] != "http.request":
                raise _closed_early()
            body += part["body"]
            if len(body) > LARGEST_MESSAGE:
                raise too_large()
            if not part["more_body"]:
                return bytes(body)

    def keep_alive(self) -> None:
        """From now on, sends a comment after each long silence, so that no client or tunnel gives up on it."""
        self._next_ping = self.connection.loop.call_later(_PING_SECONDS, self._send_ping)

    async def send(self, message: bytes) -> None:
        if self.accepts_stream:
            await self.write(_EVENT % message)

    async def write(self, events: bytes) -> None:
        if not self._is_streaming and not self._is_answered:
            self._is_streaming = True
            await self._send({"type": "http.response.start", "status": 200, "headers": _EVENT_STREAM})
        if self.is_backed_up:
            await self.connection.flow.drain()
        if not self._is_answered:
            await self._send({"type": "http.response.body", "body": events, "more_body": True})

    async def respond(self, status: int, body: bytes = b"", headers: Headers = ()) -> None:
        """Ends the response. On a stream, the body is its last event."""
        self.close()
        if not self._is_streaming:
            headers = [(b"content-length", b"%d" % len(body)), *headers]
            if body:
                headers.append(_JSON)
            await self._send({"type": "http.response.start", "status": status, "headers": headers})
        elif body:
            body = _EVENT % body
        await self._send({"type": "http.response.body", "body": body})

    async def reject(self, rejection: Rejection, headers: Headers = ()) -> None:
        usual = _HEADERS_BY_STATUS.get(rejection.status, ())
        version = self.headers.get(MCP_PROTOCOL_VERSION_HEADER)
        if not self._has_read_body and not allows_null_id(version):
            self.id = await self._peek_at_id()
        await self.respond(rejection.status, rejection.encode(self.id, version), [*usual, *headers])

    async def _peek_at_id(self) -> RequestId | None:
        """The official Python client drops the message of an error that has no id, and with it the cause."""
        try:
            part = await asyncio.wait_for(self._receive(), _PEEK_SECONDS)
        except TimeoutError:
            return None
        start = part.get("body", b"")
        return edge_fields(start, b"" if part.get("more_body") else start).get("id")

    async def reject_method(self, *allowed: str) -> None:
        rejection = Rejection(405, f"Use {' or '.join(allowed)} here.")
        await self.reject(rejection, [(b"allow", ", ".join(allowed).encode())])

    def close(self) -> None:
        self._is_answered = True
        if self._next_ping is not None:
            self._next_ping.cancel()

    def _send_ping(self) -> None:
        if self.accepts_stream and not self.is_backed_up:
            self._ping = asyncio.create_task(self.write(b": ping\n\n"))
        self.keep_alive()
