"""An upstream's result, checked and made free of its era."""

from typing import Any

import mcp_types as types
from pydantic import BaseModel, ValidationError

from doorward.api.messages import JsonObject
from doorward.errors import OutcomeUnknown
from doorward.sources.upstream.wire import NOT_VALID

TOOL_CALL = "tools/call"
COMPLETION = "completion/complete"
LISTS = {"resources/list": "resources", "resources/templates/list": "resourceTemplates", "prompts/list": "prompts"}
# What a server that lacks the method is taken to answer.
NOTHING: dict[str, JsonObject] = {
    COMPLETION: {"completion": {"values": []}},
    **{method: {key: []} for method, key in LISTS.items()},
}

_MODELS: dict[str, type[BaseModel]] = {
    TOOL_CALL: types.CallToolResult,
    COMPLETION: types.CompleteResult,
    "resources/list": types.ListResourcesResult,
    "resources/templates/list": types.ListResourceTemplatesResult,
    "resources/read": types.ReadResourceResult,
    "prompts/list": types.ListPromptsResult,
    "prompts/get": types.GetPromptResult,
}
_ERA_FIELDS = ("resultType", "ttlMs", "cacheScope", "_meta")  # the endpoint sets its own, for the client's era


def checked(method: str, sent: JsonObject) -> JsonObject:
    """Raises `OutcomeUnknown`: a reply that cannot be used says nothing of what was done."""
    if sent.get("resultType") == "input_required":
        raise OutcomeUnknown("The upstream asked for the client's model or user, which Doorward does not relay.")
    result = {key: value for key, value in sent.items() if value is not None and key not in _ERA_FIELDS}
    if isinstance(meta := sent.get("_meta"), dict) and meta.keys() - {types.SERVER_INFO_META_KEY}:
        result["_meta"] = {key: value for key, value in meta.items() if key != types.SERVER_INFO_META_KEY}
    if sent.get("resultType") not in (None, "complete"):
        raise OutcomeUnknown(NOT_VALID)
    if method == TOOL_CALL and _is_one_text(result.setdefault("content", [])) and not result.get("isError"):
        return result
    try:
        _MODELS[method].model_validate(result, by_name=False)
    except ValidationError:
        raise OutcomeUnknown(NOT_VALID) from None
    return result


def _is_one_text(content: Any) -> bool:
    """The usual result, which needs no model."""
    match content:
        case [{"type": "text", "text": str(), **rest}]:
            return not rest
    return False
