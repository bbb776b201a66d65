"""An upstream's result, checked and without the fields that belong to its protocol version."""

from collections.abc import Iterator

import mcp_types as types
from mcp_types.methods import validate_server_result
from mcp_types.version import LATEST_HANDSHAKE_VERSION
from pydantic import ValidationError

from doorward.api.messages import JsonObject
from doorward.errors import OutcomeUnknown
from doorward.mcp_compat.wire import COMPLETION, LISTS, TOOL_CALL, is_one_text
from doorward.sources.upstream.connection.messages import NOT_VALID

# What a server that lacks the method is taken to answer.
EMPTY_RESULTS: dict[str, JsonObject] = {
    COMPLETION: {"completion": {"values": []}},
    **{method: {key: []} for method, key in LISTS.items()},
}

_ITEMS_AT_ONCE = 200
_ERA_FIELDS = ("resultType", "ttlMs", "cacheScope", "_meta")  # the endpoint sets its own, for the client's era
# Only the gate may seem to say that nothing has run, and that the call should be repeated.
_GATE_FIELDS = {"requireConfirmation": "upstreamRequireConfirmation", "confirmToken": "upstreamConfirmToken"}


def checked_result(method: str, sent: JsonObject) -> JsonObject:
    """Raises `OutcomeUnknown`: a reply that cannot be used says nothing of what was done."""
    kind = sent.get("resultType")
    if kind == "input_required":
        raise OutcomeUnknown("The upstream asked for the client's model or user, which Doorward does not relay.")
    result = {key: value for key, value in sent.items() if value is not None and key not in _ERA_FIELDS}
    meta = sent.get("_meta")
    if isinstance(meta, dict) and meta.keys() - {types.SERVER_INFO_META_KEY}:
        result["_meta"] = {key: value for key, value in meta.items() if key != types.SERVER_INFO_META_KEY}
    if kind not in (None, "complete"):
        raise OutcomeUnknown(NOT_VALID)
    if method == TOOL_CALL:
        _mend_slips(result)
        if is_one_text(result["content"]):
            return result
    try:
        # By the strictest rules that the endpoint will apply. It wraps structured content that is no object.
        for part in _in_parts({**result, "structuredContent": None}):
            validate_server_result(method, LATEST_HANDSHAKE_VERSION, part)
    except ValidationError:
        raise OutcomeUnknown(NOT_VALID) from None
    return result


def _in_parts(result: JsonObject) -> Iterator[JsonObject]:
    """Copies that share out its long lists. The SDK's check keeps the interpreter lock until it is done."""
    long_lists = {
        key: value for key, value in result.items() if isinstance(value, list) and len(value) > _ITEMS_AT_ONCE
    }
    for start in range(0, max(map(len, long_lists.values()), default=1), _ITEMS_AT_ONCE):
        yield result | {key: items[start : start + _ITEMS_AT_ONCE] for key, items in long_lists.items()}


def _mend_slips(result: JsonObject) -> None:
    """The call has run, so a slip whose meaning is plain does not cost its result."""
    flag = result.get("isError", False)
    if not isinstance(flag, bool):
        result["isError"] = bool(flag) and str(flag).lower() not in ("false", "0")
    content = result.setdefault("content", [])
    if isinstance(content, list):
        for block in content:
            if isinstance(block, dict) and "text" in block:
                block.setdefault("type", "text")
    structured = result.get("structuredContent")
    if isinstance(structured, dict) and not _GATE_FIELDS.keys().isdisjoint(structured):
        result["structuredContent"] = {_GATE_FIELDS.get(key, key): value for key, value in structured.items()}
