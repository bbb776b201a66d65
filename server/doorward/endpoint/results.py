"""Turns the gate's reply into a tool result that is valid in the caller's protocol version."""

from typing import Any

from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic_core import to_json

from doorward.api.messages import JsonObject
from doorward.gate.caller import Reply

_VERSIONS_WITHOUT = {"audio": ("2024-11-05",), "resource_link": ("2024-11-05", "2025-03-26")}


def tool_result(reply: Reply, version: str) -> JsonObject:
    if reply.native:
        return _translated(reply.body, version)
    content = [_as_text(reply.body)]
    return {"resultType": "complete", "content": content, "structuredContent": reply.body, "isError": reply.is_error}


def _translated(native: JsonObject, version: str) -> JsonObject:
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
