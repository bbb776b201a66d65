"""What each MCP method does, on any transport: `tools`, `subscriptions`, and `relay` for resources and prompts.

A handler gets a request that the SDK has validated, asks the gate, and returns the result or raises `Rejection`.
"""
