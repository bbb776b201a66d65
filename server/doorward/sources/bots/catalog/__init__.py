"""The operations that a client can ask of a bot, and the tools that lead to them.

Each operation is one `OperationSpec` (specs.py), in reads.py, history.py, sending.py, writes.py, uploads.py, extras.py
or images.py. tools.py lists them as tools, and turns a tool call into a `BotAction` (action.py), which is all that the
gate sees. Nothing here decides whether a call may run, or knows which kind of bot will get it.

To add an operation, write its spec, and name its action in the `actions` of each dialect that can serve it.
"""
