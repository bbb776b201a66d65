"""Where AI clients connect: MCP over Streamable HTTP, HTTP+SSE and the stdio bridge.

A transport in `transports/` finds out who is calling and reads one message. `service` has the MCP SDK validate it and
pick a handler in `handlers/`, which asks the gate and shapes the reply. `endpoint` opens and closes the sockets.
Nothing here decides what a client may do, redacts or records a call: that is the gate's work.
"""

from doorward.endpoint.endpoint import Endpoint

__all__ = ["Endpoint"]
