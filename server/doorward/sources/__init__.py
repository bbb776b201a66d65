"""What stands behind the gate: bots, upstream MCP servers and the built-in tools."""
