"""`tools/call`, which hands a call to the gate, and `tools/list`."""

from functools import lru_cache

from mcp_types import (
    CLIENT_CAPABILITIES_META_KEY,
    INVALID_PARAMS,
    MISSING_REQUIRED_CLIENT_CAPABILITY,
    CallToolRequestParams,
    PaginatedRequestParams,
)
from mcp_types.methods import serialize_server_result
from pydantic_core import from_json, to_json

from doorward.api.messages import JsonObject
from doorward.endpoint.handlers.results import own_result, upstream_result
from doorward.endpoint.jsonrpc import EncodedFields, Rejection, busy
from doorward.endpoint.service import HandlerContext, McpService, exchange_of
from doorward.gate.caller import Caller
from doorward.mcp_compat.runner import NO_CONTENT
from doorward.mcp_compat.wire import is_plain_result
from doorward.turns import TimeSlice

_EMPTY_LISTING = {"resultType": "complete", "tools": [], "ttlMs": 0, "cacheScope": "private"}
_MOST_CACHED_DEFINITIONS = 16_384


class ToolHandlers:
    def __init__(self, service: McpService) -> None:
        self._gate = service.gate
        self._reader = service.reader
        service.server.add_request_handler("tools/call", CallToolRequestParams, self._call_tool)
        service.server.add_request_handler("tools/list", PaginatedRequestParams, self._list_tools)

    async def _call_tool(self, context: HandlerContext, params: CallToolRequestParams) -> JsonObject:
        exchange = exchange_of(context)
        reply = await self._gate.call(exchange.caller, params.name, params.arguments or {}, exchange.live_request)
        if reply.native:
            if reply.encoded and is_plain_result(reply.body):
                exchange.encoded_fields = EncodedFields(reply.body, reply.encoded)
                return NO_CONTENT
            return upstream_result(reply.body, context.protocol_version)
        if reply.is_error:
            _raise_if_protocol_error(reply.body, exchange.caller, params)
        result, exchange.encoded_fields = own_result(reply)
        return result

    async def _list_tools(self, context: HandlerContext, _: PaginatedRequestParams) -> JsonObject:
        """The SDK would check and copy thousands of definitions in one step, so they are shaped here, one by one."""
        exchange = exchange_of(context)
        shaped = []
        # Only one listing at a time for each client, or 32 of them would each start in the same pass of the loop.
        async with self._reader.queue_of(exchange.caller):
            await self._gate.catalog.prepare_listing(exchange.caller)
            await self._reader.turns.take()
            time_slice = TimeSlice(self._reader.turns)
            for definition in self._gate.list_tools(exchange.caller):
                await time_slice.pause_if_spent()
                shaped.append(_shape_definition(to_json(definition), context.protocol_version))
        exchange.encoded_fields = EncodedFields.of("tools", b"[%b]" % b",".join(shaped))
        return dict(_EMPTY_LISTING)


@lru_cache(_MOST_CACHED_DEFINITIONS)
def _shape_definition(definition: bytes, version: str) -> bytes:
    """Leaves only the fields that this protocol version has."""
    listing = serialize_server_result("tools/list", version, {**_EMPTY_LISTING, "tools": [from_json(definition)]})
    return to_json(listing["tools"][0], inf_nan_mode="null")


def _raise_if_protocol_error(failure: JsonObject, caller: Caller, params: CallToolRequestParams) -> None:
    """Most failures are tool results, which the model reads. These few are meant for the client's own code."""
    code = failure.get("error")
    if code == "unknown_tool":
        raise Rejection(200, failure["message"], INVALID_PARAMS, {"error": code})
    if code == "busy" and caller.transport == "http":
        raise busy(failure["message"])
    if _needs_undeclared_capability(failure, params):
        raise Rejection(400, failure["message"], MISSING_REQUIRED_CLIENT_CAPABILITY, failure["upstreamData"])


def _needs_undeclared_capability(failure: JsonObject, params: CallToolRequestParams) -> bool:
    """An upstream's demand is passed on as a protocol error only where it is true of this client as well."""
    match failure, (params.meta or {}).get(CLIENT_CAPABILITIES_META_KEY):
        case {"upstreamCode": code, "upstreamData": {"requiredCapabilities": dict(needed)}}, dict(declared):
            return code == MISSING_REQUIRED_CLIENT_CAPABILITY and not needed.keys() <= declared.keys()
    return False
