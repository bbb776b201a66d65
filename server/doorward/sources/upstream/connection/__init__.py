"""Keeps one upstream running and speaks MCP to it. It knows nothing of trust, tiers or clients.

`supervisor` opens a transport (`stdio` or `http`), runs a `session` on it, and starts again when either fails.
`messages` bounds and parses what arrives, and `server_log` stores what the server prints.
"""
