"""An upstream's result, checked and made free of its era."""

import mcp_types as types
from mcp_types.methods import validate_server_result
from mcp_types.version import LATEST_HANDSHAKE_VERSION
from pydantic import ValidationError

from doorward.api.messages import JsonObject
from doorward.errors import OutcomeUnknown
from doorward.mcp_compat.wire import COMPLETION, LISTS, TOOL_CALL, is_one_text

# Room for the most media that a result may hold, in base64 and with a structured copy.
LONGEST_MESSAGE = 32 << 20
NOT_VALID = "The reply is not a valid MCP result."
# What a server that lacks the method is taken to answer.
NOTHING: dict[str, JsonObject] = {
    COMPLETION: {"completion": {"values": []}},
    **{method: {key: []} for method, key in LISTS.items()},
}

_ERA_FIELDS = ("resultType", "ttlMs", "cacheScope", "_meta")  # the endpoint sets its own, for the client's era
# Only the gate may seem to say that nothing has run, and that the call should be repeated.
_GATE_FIELDS = {"requireConfirmation": "upstreamRequireConfirmation", "confirmToken": "upstreamConfirmToken"}


class TooLong(Exception):
    """A reply came, and was dropped unread."""


def checked(method: str, sent: JsonObject) -> JsonObject:
    """Raises `OutcomeUnknown`: a reply that cannot be used says nothing of what was done."""
    if sent.get("resultType") == "input_required":
        raise OutcomeUnknown("The upstream asked for the client's model or user, which Doorward does not relay.")
    result = {key: value for key, value in sent.items() if value is not None and key not in _ERA_FIELDS}
    if isinstance(meta := sent.get("_meta"), dict) and meta.keys() - {types.SERVER_INFO_META_KEY}:
        result["_meta"] = {key: value for key, value in meta.items() if key != types.SERVER_INFO_META_KEY}
    if sent.get("resultType") not in (None, "complete"):
        raise OutcomeUnknown(NOT_VALID)
    if method == TOOL_CALL:
        _mend(result)
        if is_one_text(result["content"]):
            return result
    try:
        # By the strictest rules that the endpoint will apply. It wraps structured content that is no object.
        validate_server_result(method, LATEST_HANDSHAKE_VERSION, {**result, "structuredContent": None})
    except ValidationError:
        raise OutcomeUnknown(NOT_VALID) from None
    return result


def _mend(result: JsonObject) -> None:
    """The call has run, so a slip whose meaning is plain does not cost its result."""
    if not isinstance(flag := result.get("isError", False), bool):
        result["isError"] = bool(flag) and str(flag).lower() not in ("false", "0")
    if isinstance(content := result.setdefault("content", []), list):
        for block in content:
            if isinstance(block, dict) and "text" in block:
                block.setdefault("type", "text")
    structured = result.get("structuredContent")
    if isinstance(structured, dict) and not _GATE_FIELDS.keys().isdisjoint(structured):
        result["structuredContent"] = {_GATE_FIELDS.get(key, key): value for key, value in structured.items()}
