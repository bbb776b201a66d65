"""The clients' door: MCP over Streamable HTTP, HTTP+SSE and the bridge's socket.

The SDK's server validates, negotiates and shapes every message. The framing around it is Doorward's own, because the
gate must know of each cancel and disconnect, which the SDK's transports report only in some modes.
"""

from doorward.endpoint.endpoint import Endpoint

__all__ = ["Endpoint"]
