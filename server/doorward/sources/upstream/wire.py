"""What the transports have in common."""

import re
from contextlib import suppress

from mcp.shared._stream_protocols import ReadStream, WriteStream
from mcp.shared.message import SessionMessage
from pydantic_core import from_json

from doorward.api.messages import JsonObject

Streams = tuple[ReadStream[SessionMessage | Exception], WriteStream[SessionMessage]]

# Room for the most media that a result may hold, in base64 and with a structured copy.
LONGEST_MESSAGE = 32 << 20
NOT_VALID = "The reply is not a valid MCP result."
EDGE_BYTES = 256

_FIELD = rb'\s*"\w+"\s*:\s*(?:"(?:[^"\\]|\\.)*"|-?\d+)\s*'
_FIRST_FIELDS = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{((?:%b,)+)" % _FIELD)
_LAST_FIELDS = re.compile(rb"((?:,%b)+)\}\s*\Z" % _FIELD)


class TooLong(Exception):
    """A reply came, and was dropped unread."""


def edge_fields(head: bytes, tail: bytes) -> JsonObject:
    """The plain fields at both ends of a message that cannot be read whole. Its id is among them, if it has one."""
    fields: JsonObject = {}
    for found in _LAST_FIELDS.search(tail[-EDGE_BYTES:]), _FIRST_FIELDS.match(head[:EDGE_BYTES]):
        with suppress(ValueError):
            fields |= from_json(b"{%b}" % found[1].strip(b",")) if found else {}
    return fields
