"""What answers on the port: the guards that every request passes, then its transport."""

import logging
import re
from collections.abc import Awaitable

from doorward.endpoint.jsonrpc import Rejection
from doorward.endpoint.service import McpService
from doorward.endpoint.transports.admission import narrowed
from doorward.endpoint.transports.connection import ClientConnection, IncomingRequest
from doorward.endpoint.transports.http import HttpRequest
from doorward.endpoint.transports.sse import HttpSse
from doorward.endpoint.transports.streamable import StreamableHttp
from doorward.errors import Refusal

log = logging.getLogger(__name__)

_SSE_PATH = re.compile(r"(?P<base>/(?P<account>[^/]+/[^/]+)/mcp/v1)?/(?P<end>sse|message)/?")
_STATUS_BY_CODE = {"unknown_bot": 404, "disabled": 503}


class PortApp:
    def __init__(self, service: McpService, port: int) -> None:
        self.streamable = StreamableHttp(service)
        self._sse = HttpSse(service)
        self._gate = service.gate
        self._port = port
        endings = (":80", "") if port == 80 else (f":{port}",)
        self._hosts = {f"{name}{ending}" for name in ("127.0.0.1", "localhost") for ending in endings}
        self._origins = {f"http://{host}" for host in self._hosts}

    async def serve(self, connection: ClientConnection, incoming: IncomingRequest) -> None:
        request = HttpRequest(connection, incoming)
        try:
            try:
                await self._route(request)
            except Rejection as rejection:
                await request.reject(rejection)
            except Refusal as refusal:
                await request.reject(Rejection.of(_STATUS_BY_CODE.get(refusal.code, 401), refusal))
        except Exception:
            log.exception("A request failed unexpectedly")
            request.respond(500)
        finally:
            if not request.is_answered:  # the port is closing, and this request did not finish in time
                request.is_answered = True
                connection.drop()
            connection.end_request()

    def _route(self, request: HttpRequest) -> Awaitable[None]:
        path = request.incoming.path
        is_streamable = path in ("/mcp", "/mcp/")
        sse_path = None if is_streamable else _SSE_PATH.fullmatch(path)
        transport = "sse" if sse_path else "http"
        self._check_address(request, transport)
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            token = ""
        caller = self._gate.identities.by_token(token.strip(), transport)
        request.connection.is_authenticated = True
        self._gate.policy.check_is_on()  # the port may be about to close
        if is_streamable:
            return self.streamable.serve(request, caller)
        if sse_path is None:
            raise Rejection(404, "There is nothing at this path. Use /mcp, or /sse for an older client.")
        if sse_path["account"]:
            caller = narrowed(self._gate, caller, sse_path["account"])
        if sse_path["end"] == "sse":
            return self._sse.serve_stream(request, caller, sse_path["base"] or "")
        return self._sse.serve_message(request, caller)

    def _check_address(self, request: HttpRequest, transport: str) -> None:
        """Keeps out web pages, also those whose name has been pointed at 127.0.0.1."""
        request.check_single_headers()
        origin = request.headers.get("origin")
        if request.headers.get("host", "").lower() not in self._hosts:
            code, rule = "bad_host", "Host must be 127.0.0.1:{0} or localhost:{0}. A tunnel must use the same port."
        elif origin is not None and origin.lower() not in self._origins:
            code, rule = "bad_origin", "Origin, if sent, must be http://127.0.0.1:{0} or http://localhost:{0}."
        else:
            return
        self._gate.identities.count_failure(f"{transport}: {code}")
        raise Rejection(403, rule.format(self._port), data={"error": code})
