"""HTTP+SSE, the transport of 2024-11-05: one stream for every reply, and a POST for each message."""

from urllib.parse import parse_qs, quote

from mcp_types import INVALID_REQUEST

from doorward.endpoint.jsonrpc import Rejection
from doorward.endpoint.service import McpService
from doorward.endpoint.transports.http import HttpRequest
from doorward.endpoint.transports.session import DuplexSession
from doorward.gate.caller import Caller


class HttpSse:
    def __init__(self, service: McpService) -> None:
        self._service = service
        self._sessions: dict[str, DuplexSession] = {}

    async def serve_stream(self, request: HttpRequest, caller: Caller, base: str) -> None:
        if request.incoming.method != b"GET":
            await request.reject_method("GET")
            return
        request.headers.pop("accept", None)  # this address gives nothing but a stream
        with self._service.streams.open(caller) as stream:
            session = DuplexSession(self._service, caller, request)
            self._sessions[session.id] = session
            try:
                request.keep_alive()
                await request.write(f"event: endpoint\ndata: {quote(base)}/message?sessionId={session.id}\n\n".encode())
                await session.run(stream)
            finally:
                del self._sessions[session.id]
        # Calls learn that nobody waits for them from the connection's end, so it is not kept alive.
        request.connection.close_after_reply()
        request.respond(200)

    async def serve_message(self, request: HttpRequest, caller: Caller) -> None:
        if request.incoming.method != b"POST":
            await request.reject_method("POST")
            return
        message = await request.read_message(self._service.reader, caller)
        self._service.gate.identities.check_still_valid(caller)
        query = parse_qs((request.incoming.query or b"").decode("latin-1"))
        session = self._sessions.get(query.get("sessionId", [""])[0])
        if session is None or session.caller != caller:
            text = "Session not found. Open the SSE stream, and post to the address in its first event."
            raise Rejection(404, text, INVALID_REQUEST)
        session.receive(message)
        request.respond(202)
