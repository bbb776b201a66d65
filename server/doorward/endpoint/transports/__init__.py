"""How messages reach the daemon and replies get back. No transport knows what a method means.

On the `port`, `connection` reads requests and bounds each connection, `app` checks the address and the token, and
`streamable` or `sse` serves the request. `bridge` serves the socket behind `doorward mcp`. This framing is written by
hand because the gate must tell a cancel from a disconnect, which the SDK's transports report only in some modes.
"""
