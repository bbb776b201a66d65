"""Method names and helpers for raw messages, used both towards clients and towards upstreams."""

import re
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from doorward.api.messages import JsonObject

TOOL_CALL = "tools/call"
COMPLETION = "completion/complete"
# Each method that lists something, and the key of the list in its result.
LISTS = {"resources/list": "resources", "resources/templates/list": "resourceTemplates", "prompts/list": "prompts"}

EDGE_BYTES = 256

_PLAIN_FIELDS = {"resultType", "content", "structuredContent", "isError"}
_FIELD = rb'\s*"\w+"\s*:\s*(?:"(?:[^"\\]|\\.)*"|-?\d+)\s*'
_FIRST_FIELDS = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{((?:%b,)+)" % _FIELD)
_LAST_FIELDS = re.compile(rb"((?:,%b)+)\}\s*\Z" % _FIELD)


def edge_fields(head: bytes | bytearray, tail: bytes | bytearray) -> JsonObject:
    """The plain fields at both ends of a message that cannot be read whole. Its id is among them, if it has one."""
    fields: JsonObject = {}
    for found in _LAST_FIELDS.search(tail[-EDGE_BYTES:]), _FIRST_FIELDS.match(head[:EDGE_BYTES]):
        if found:
            with suppress(ValueError):
                fields |= from_json(b"{%b}" % found[1].strip(b","))
    return fields


def is_one_text(content: Any) -> bool:
    """Whether a result's content is the usual single text, which needs no check by the SDK's models."""
    if type(content) is not list or len(content) != 1:
        return False
    block = content[0]
    return (
        type(block) is dict and len(block) == 2 and block.get("type") == "text" and isinstance(block.get("text"), str)
    )


def is_plain_result(result: JsonObject) -> bool:
    """Whether a tool's result is the same in every version of MCP, but for the fields that the newer era adds."""
    if not result.keys() <= _PLAIN_FIELDS or type(result.get("structuredContent", {})) is not dict:
        return False
    return is_one_text(result.get("content"))
