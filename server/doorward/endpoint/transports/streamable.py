"""Streamable HTTP at /mcp, in both eras of MCP.

In the handshake era (up to 2025-11-25) a client opens a session with `initialize`. In the modern one (2026-07-28) each
request stands alone. Either way the service calls the method's handler: for a tool, `handlers/tools.py`.
"""

from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER, unsupported_protocol_version_rejection
from mcp_types import INVALID_REQUEST
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, LATEST_HANDSHAKE_VERSION

from doorward.endpoint.exchange import Exchange
from doorward.endpoint.jsonrpc import Rejection, RpcMessage
from doorward.endpoint.service import McpService, rejection_of
from doorward.endpoint.transports.http import HttpRequest
from doorward.endpoint.transports.http_sessions import HttpSession, HttpSessions
from doorward.gate.caller import Caller


class StreamableHttp:
    def __init__(self, service: McpService) -> None:
        self._service = service
        self.sessions = HttpSessions(service)

    async def serve(self, request: HttpRequest, caller: Caller) -> None:
        """`app.py` has checked the address, and found the caller by its token."""
        verb = request.incoming.method
        version = request.headers.get(MCP_PROTOCOL_VERSION_HEADER)
        is_modern = version is not None and version not in HANDSHAKE_PROTOCOL_VERSIONS
        if verb == b"POST":
            message = await request.read_message(self._service.reader, caller)
            self._service.gate.identities.check_still_valid(caller)
            if is_modern or message.has_envelope:
                await self._serve_modern(request, caller, message, version or "")
            elif message.method == "initialize":
                await self._open_session(request, caller, message)
            else:
                await self._serve_in_session(request, self._session(request, caller), message)
        elif is_modern:
            await request.reject_method("POST")
        elif verb == b"GET" and "mcp-session-id" in request.headers:
            await self._stream_notices(request, self._session(request, caller))
        elif verb == b"DELETE":
            self._session(request, caller).end()
            request.respond(200)
        else:
            await request.reject_method("POST", "DELETE")

    async def _serve_modern(self, request: HttpRequest, caller: Caller, message: RpcMessage, version: str) -> None:
        if message.id is None:
            unsupported = unsupported_protocol_version_rejection(version)
            if unsupported:
                raise rejection_of(unsupported)
            request.respond(202)
            return
        exchange = Exchange(caller, message, request)
        runner = self._service.modern_runner(exchange, request.headers)
        if message.method == "subscriptions/listen":
            _require_stream(request)
        request.connection.on_lost = exchange.cancel  # in this era, dropping the connection is how a client cancels
        request.keep_alive()
        try:
            reply = await self._service.answer(exchange, runner)
        finally:
            request.connection.on_lost = None
        request.respond(200, reply)

    async def _open_session(self, request: HttpRequest, caller: Caller, message: RpcMessage) -> None:
        await self._service.gate.catalog.prepare_listing(caller)  # a session starts by noting it
        session = HttpSession(self._service, caller, LATEST_HANDSHAKE_VERSION)
        reply = await self._service.answer(Exchange(caller, message, request), session.runner)
        request.respond(200, reply, f"mcp-session-id: {self.sessions.add(session)}\r\n".encode())

    async def _serve_in_session(self, request: HttpRequest, session: HttpSession, message: RpcMessage) -> None:
        if message.id is None:
            session.handle_notification(message)
            request.respond(202)
            return
        exchange = Exchange(session.caller, message, request)
        session.admit(exchange)
        session.connections.append(request.connection)
        request.keep_alive()
        try:
            reply = await self._service.answer(exchange, session.runner)
        finally:
            del session.open_requests[message.id]
            session.connections.remove(request.connection)
        request.respond(200, reply)

    async def _stream_notices(self, request: HttpRequest, session: HttpSession) -> None:
        _require_stream(request)
        with self._service.streams.open(session.caller) as stream:
            if session.stream is not None:
                session.stream.end()  # the client has given up on it, perhaps behind a tunnel that keeps it open
            session.stream = stream
            try:
                request.keep_alive()
                await request.write(b": open\n\n")
                await stream.run(request.lost, session.send_notices(request))
            finally:
                if session.stream is stream:
                    session.stream = None
        request.respond(200)

    def _session(self, request: HttpRequest, caller: Caller) -> HttpSession:
        return self.sessions.find(request.headers.get("mcp-session-id"), caller)


def _require_stream(request: HttpRequest) -> None:
    if not request.accepts_stream:
        raise Rejection(406, "The reply is a stream. Send Accept: text/event-stream.", INVALID_REQUEST)
