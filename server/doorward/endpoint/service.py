"""The MCP server behind every transport: it has the SDK validate a request and call its handler."""

import asyncio
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from mcp.server.connection import Connection
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.models import InitializationOptions
from mcp.server.runner import modern_error_data
from mcp.shared.inbound import (
    ERROR_CODE_HTTP_STATUS,
    InboundLadderRejection,
    classify_inbound_request,
    validate_mcp_param_headers,
    x_mcp_header_map,
)
from mcp_types import (
    INVALID_PARAMS,
)
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from doorward import __version__
from doorward.api.messages import JsonObject
from doorward.endpoint.exchange import Exchange
from doorward.endpoint.jsonrpc import Rejection, encode_result
from doorward.endpoint.notices import Notices
from doorward.endpoint.reader import MessageReader
from doorward.endpoint.streams import ClientStreams
from doorward.errors import Refusal
from doorward.gate.caller import Caller
from doorward.gate.gate import Gate
from doorward.instructions import INSTRUCTIONS
from doorward.mcp_compat.runner import RequestRunner

_CANCELLED = -32800
_MOST_FAULTS_READ = 1000

HandlerContext = ServerRequestContext[Any, Exchange]


def exchange_of(context: HandlerContext) -> Exchange:
    assert context.request is not None
    return context.request


class McpService:
    """What transports and handlers share. Each class in `handlers/` adds its methods to `server`."""

    def __init__(self, gate: Gate, notices: Notices) -> None:
        self.gate = gate
        self.notices = notices
        self.reader = MessageReader()
        self.streams = ClientStreams()
        self.server = server = Server[Any]("doorward", version=__version__, instructions=INSTRUCTIONS)
        server.middleware.clear()  # tracing, which costs time even with no exporter
        # No handler looks at what a client says about itself, so all requests of one version can share a runner.
        self._modern_runners = {
            version: RequestRunner(server, Connection.from_envelope(version, None, None), None)
            for version in MODERN_PROTOCOL_VERSIONS
        }
        self._wants_headers: dict[str, tuple[JsonObject, bool]] = {}  # by tool name

    def handshake_runner(self, connection: Connection) -> RequestRunner:
        return RequestRunner(self.server, connection, None, init_options=self._handshake_options)

    @cached_property
    def _handshake_options(self) -> InitializationOptions:
        """Shared by all sessions. They depend on the handlers, which are added after `__init__`."""
        return self.server.create_initialization_options(NotificationOptions(True, True, True))

    def modern_runner(self, exchange: Exchange, headers: Mapping[str, str] | None = None) -> RequestRunner:
        """Checks the request's envelope, and over HTTP that its headers agree with it."""
        _, method, params = exchange.message
        route = classify_inbound_request({"method": method, "params": params}, headers=headers)
        if isinstance(route, InboundLadderRejection):
            raise rejection_of(route)
        if headers is not None and method == "tools/call" and params:
            self._check_parameter_headers(exchange.caller, params, headers)
        return self._modern_runners[route.protocol_version]

    async def answer(self, exchange: Exchange, runner: RequestRunner) -> bytes:
        """Raises `Rejection`. Nothing pauses between here and the gate, so calls reach it in the order they came."""
        _, method, params = exchange.message
        exchange.task = task = asyncio.current_task()
        try:
            if exchange.is_cancelled:
                raise asyncio.CancelledError
            result = await runner.on_request(exchange, method, params)
            return encode_result(exchange.request_id, result, exchange.encoded_fields)
        except asyncio.CancelledError:
            # Only the client's own cancel gets a reply. Any other, such as the daemon's stop, goes on upward.
            if not exchange.is_cancelled or (task and task.uncancel()):
                raise
            raise Rejection(200, "The request was cancelled.", _CANCELLED) from None
        except Rejection:
            raise
        except Refusal as refusal:
            raise Rejection.of(403, refusal) from None
        except Exception as error:
            raise _rejection_for(error, runner.connection.protocol_version) from None
        finally:
            exchange.task = None

    def _check_parameter_headers(self, caller: Caller, params: JsonObject, headers: Mapping[str, str]) -> None:
        """A tool's schema may want some of its arguments repeated in `Mcp-Param-*` headers."""
        name, arguments = params.get("name"), params.get("arguments")
        if not isinstance(name, str):
            return
        usable = self.gate.catalog.usable(caller, name)
        if not usable or not usable[0].tool.listed:
            return
        definition = usable[0].tool.definition
        wants_headers = self._wants_headers.get(name)
        # Searching a schema takes longer than a whole call, so the answer is kept until the definition is replaced.
        if wants_headers is None or wants_headers[0] is not definition:
            wants_headers = self._wants_headers[name] = definition, bool(x_mcp_header_map(definition["inputSchema"]))
        if wants_headers[1]:
            given = arguments if isinstance(arguments, dict) else {}
            mismatch = validate_mcp_param_headers(definition["inputSchema"], given, headers)
            if mismatch:
                raise rejection_of(mismatch)


def rejection_of(fault: InboundLadderRejection) -> Rejection:
    return Rejection(ERROR_CODE_HTTP_STATUS[fault.code], fault.message, fault.code, fault.data)


def _rejection_for(error: Exception, version: str) -> Rejection:
    """Only the 2026-07-28 era ties HTTP statuses to error codes, and there only to those of a malformed request."""
    is_modern = version in MODERN_PROTOCOL_VERSIONS
    status = 200
    if isinstance(error, ValidationError):
        if is_modern:
            status = 400
        return Rejection(status, f"Invalid request: {_describe_faults(error)}.", INVALID_PARAMS)
    fault = modern_error_data(error)
    if is_modern and fault.code != INVALID_PARAMS:
        status = ERROR_CODE_HTTP_STATUS.get(fault.code, 200)
    return Rejection(status, fault.message, fault.code, fault.data)


def _describe_faults(error: ValidationError) -> str:
    if error.error_count() > _MOST_FAULTS_READ:  # pydantic can only list them all, which takes time for each
        return f"{error.error_count()} of its values are wrong"
    return "; ".join(f"{'.'.join(map(str, fault['loc']))[:100]}: {fault['msg']}" for fault in error.errors()[:5])
