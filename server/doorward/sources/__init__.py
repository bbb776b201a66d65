"""What stands behind the gate: bots (`bots/`), other MCP servers (`upstream/`) and the built-in tools (`builtin/`).

A source offers tools, turns a call into an `Action` and sends it when the gate says so. It never decides whether a call
may run, and does not record calls. `managed` is the interface of a source that the operator configures, and `manager`
starts, replaces and stops those as the config changes.
"""
