"""Everything that depends on the inner workings of the MCP SDK, and what both ends of the wire share.

Only this package may use a private name of the SDK, so an upgrade of the SDK has one place to check. Those names are
why its version is pinned so narrowly. Nothing here knows the gate, a client or a source, and nothing decides a call.

- `private_names`: what the SDK offers only under a private name
- `dispatcher`, `runner`: faster subclasses of its client side and of its server side
- `lazy_sdk`: puts off loading the parts of the SDK that a usual daemon never needs
- `wire`: method names, and helpers for raw messages
"""
