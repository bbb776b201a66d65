"""Checks arguments against a JSON Schema in bounded time and memory, and names each fault for a model to act on.

Both the schema and the arguments may be hostile. `jsonschema_rs` cannot be interrupted, and some short inputs take it
minutes and gigabytes, so it judges a whole call only where its work is known to be small. Everything else goes through
our own evaluation, which watches the clock. Nothing here fetches a schema, and only `slips` changes an argument.

- `check`: the entry point, which chooses between the two
- `nodes`: a schema read into a graph, with its references resolved
- `evaluation`: whether a value fits a node
- `faults`: why it does not, in words
- `slips`: null for an optional argument, and JSON in a string, read as meant
- `patterns`: regular expressions with a time-out
- `deadline`: the limit on CPU time
"""

from doorward.gate.arguments.check import ArgumentCheck
from doorward.gate.arguments.deadline import CpuDeadline, OutOfTime
from doorward.gate.arguments.slips import json_in_text

__all__ = ["ArgumentCheck", "CpuDeadline", "OutOfTime", "json_in_text"]
