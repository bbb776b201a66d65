"""Streamable HTTP at /mcp, in both eras of MCP.

In the handshake era (up to 2025-11-25) a client opens a session with `initialize`. In the modern one (2026-07-28) each
request stands alone. Either way `_answer` has the service call the method's handler: for a tool, `handlers/tools.py`.
"""

from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER, unsupported_protocol_version_rejection
from mcp_types import INVALID_REQUEST
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS

from doorward.endpoint.exchange import Exchange
from doorward.endpoint.jsonrpc import Rejection, RpcMessage, busy
from doorward.endpoint.service import McpService, rejection_of
from doorward.endpoint.transports.http import HttpRequest
from doorward.endpoint.transports.session import ClientSession
from doorward.gate.caller import AccessLoss, Caller
from doorward.mcp_compat.runner import RequestRunner

_MOST_SESSIONS = 128  # for each client, so that none can crowd out another


class StreamableHttp:
    def __init__(self, service: McpService) -> None:
        self._service = service
        self._sessions: dict[str, dict[str, ClientSession]] = {}  # by client and id, the least recently used first

    async def serve(self, request: HttpRequest, caller: Caller) -> None:
        """`app.py` has checked the address, and found the caller by its token."""
        verb = request.scope["method"]
        version = request.headers.get(MCP_PROTOCOL_VERSION_HEADER)
        is_modern = version is not None and version not in HANDSHAKE_PROTOCOL_VERSIONS
        if verb == "POST":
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
        elif verb == "GET" and "mcp-session-id" in request.headers:
            await self._stream_notices(request, self._session(request, caller))
        elif verb == "DELETE":
            self._end(self._session(request, caller))
            await request.respond(200)
        else:
            await request.reject_method("POST", "DELETE")

    def forget(self, loss: AccessLoss) -> None:
        sessions = self._sessions.pop(loss.client, {})
        kept = {key: session for key, session in sessions.items() if not loss.hits(session.caller)}
        if kept:
            self._sessions[loss.client] = kept

    async def _serve_modern(self, request: HttpRequest, caller: Caller, message: RpcMessage, version: str) -> None:
        if message.id is None:
            unsupported = unsupported_protocol_version_rejection(version)
            if unsupported:
                raise rejection_of(unsupported)
            await request.respond(202)
            return
        exchange = Exchange(caller, message, request)
        runner = self._service.modern_runner(exchange, request.headers)
        if message.method == "subscriptions/listen":
            _require_stream(request)
        request.connection.on_lost = exchange.cancel  # in this era, dropping the connection is how a client cancels
        try:
            reply = await self._answer(request, exchange, runner)
        finally:
            request.connection.on_lost = None
        await request.respond(200, reply)

    async def _open_session(self, request: HttpRequest, caller: Caller, message: RpcMessage) -> None:
        session = ClientSession(self._service, caller)
        reply = await self._service.answer(Exchange(caller, message, request), session.runner)
        sessions = self._sessions.setdefault(caller.name, {})
        if len(sessions) >= _MOST_SESSIONS:
            idle = next((each for each in sessions.values() if not each.open_requests and not each.stream), None)
            if idle is None:
                raise busy(f"This client has {_MOST_SESSIONS} sessions in use. Close one first.")
            self._end(idle)
        sessions[session.id] = session
        await request.respond(200, reply, [(b"mcp-session-id", session.id.encode())])

    async def _serve_in_session(self, request: HttpRequest, session: ClientSession, message: RpcMessage) -> None:
        if message.id is None:
            session.handle_notification(message)
            await request.respond(202)
            return
        exchange = Exchange(session.caller, message, request)
        session.admit(exchange)
        try:
            reply = await self._answer(request, exchange, session.runner)
        finally:
            del session.open_requests[message.id]
        await request.respond(200, reply)

    async def _answer(self, request: HttpRequest, exchange: Exchange, runner: RequestRunner) -> bytes:
        request.keep_alive()
        return await self._service.answer(exchange, runner)

    async def _stream_notices(self, request: HttpRequest, session: ClientSession) -> None:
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
        await request.respond(200)

    def _session(self, request: HttpRequest, caller: Caller) -> ClientSession:
        session_id = request.headers.get("mcp-session-id")
        sessions = self._sessions.get(caller.name, {})
        if session_id is None:
            message = "The Mcp-Session-Id header is missing. Send initialize first, and use the id from its reply."
            raise Rejection(400, message, INVALID_REQUEST)
        session = sessions.get(session_id)
        if session is None or session.caller != caller:
            raise Rejection(404, "Session not found. Send initialize again.", INVALID_REQUEST)
        sessions[session_id] = sessions.pop(session_id)  # now the most recently used
        return session

    def _end(self, session: ClientSession) -> None:
        del self._sessions[session.caller.name][session.id]
        for exchange in session.open_requests.values():
            exchange.cancel()
        if session.stream is not None:
            session.stream.end()


def _require_stream(request: HttpRequest) -> None:
    if not request.accepts_stream:
        raise Rejection(406, "The reply is a stream. Send Accept: text/event-stream.", INVALID_REQUEST)
