"""The SDK's runner, which checks each request and shapes each result for the client's protocol version."""

from functools import cached_property
from typing import Any

from mcp.server.runner import ServerRunner
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from doorward.api.messages import JsonObject
from doorward.mcp_compat.wire import TOOL_CALL, is_plain_result

# A handler's result where all else is encoded already. It stands for the fields that the protocol version adds.
NO_CONTENT: JsonObject = {"resultType": "complete", "content": []}


class RequestRunner(ServerRunner[Any]):
    def _serialize(self, method: str, version: str, result: Any) -> JsonObject:
        """The usual tool result holds nothing to sieve out, and a trip through a model is a tenth of a call's CPU."""
        if method != TOOL_CALL or not (result is NO_CONTENT or is_plain_result(result)):
            return super()._serialize(method, version, result)
        if version in MODERN_PROTOCOL_VERSIONS:
            return {**result, **self._stamp}
        return {key: value for key, value in result.items() if key != "resultType"}

    @cached_property
    def _stamp(self) -> JsonObject:
        return self._stamp_server_info(MODERN_PROTOCOL_VERSIONS[0], {})
