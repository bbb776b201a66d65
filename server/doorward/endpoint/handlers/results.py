"""Turns the gate's reply into a tool result that is valid in the caller's protocol version."""

from typing import Any

from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic_core import to_json

from doorward.api.messages import JsonObject
from doorward.endpoint.jsonrpc import EncodedFields
from doorward.gate.caller import Reply

_VERSIONS_WITHOUT = {"audio": ("2024-11-05",), "resource_link": ("2024-11-05", "2025-03-26")}


def own_result(reply: Reply) -> tuple[JsonObject, EncodedFields]:
    """Of a bot or built-in tool, or a refusal: the result without its structured content, and that as JSON."""
    structured = reply.encoded or to_json(reply.body, inf_nan_mode="null")
    content = [{"type": "text", "text": structured.decode()}]
    result = {"resultType": "complete", "content": content, "isError": reply.is_error}
    return result, EncodedFields.of("structuredContent", structured)


def upstream_result(native: JsonObject, version: str) -> JsonObject:
    result = {**native, "resultType": "complete"}
    result["content"] = [_readable(block, version) for block in native.get("content") or ()]
    structured = native.get("structuredContent")
    if structured is not None:
        # Many clients show the model nothing but `content`.
        result["content"] = result["content"] or [_as_text(structured)]
        if not isinstance(structured, dict) and version not in MODERN_PROTOCOL_VERSIONS:
            result["structuredContent"] = {"result": structured}
    return result


def _readable(block: JsonObject, version: str) -> JsonObject:
    if version not in _VERSIONS_WITHOUT.get(block.get("type", ""), ()):
        return block
    if block["type"] == "audio":
        return {"type": "text", "text": f"[Audio left out: MCP {version} cannot carry it.]"}
    return _as_text(block)


def _as_text(value: Any) -> JsonObject:
    return {"type": "text", "text": to_json(value, inf_nan_mode="null").decode()}
