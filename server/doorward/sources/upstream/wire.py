"""What the transports have in common."""

from mcp.shared._stream_protocols import ReadStream, WriteStream
from mcp.shared.message import SessionMessage

Streams = tuple[ReadStream[SessionMessage | Exception], WriteStream[SessionMessage]]

# Room for the most media that a result may hold, in base64 and with a structured copy.
LONGEST_MESSAGE = 32 << 20
NOT_VALID = "The reply is not a valid MCP result."


class TooLong(Exception):
    """A reply came, and was dropped unread."""
