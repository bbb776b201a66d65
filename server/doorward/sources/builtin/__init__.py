"""Doorward's own tools. They show a client only what is its own, and none changes a permission or decides a call.

`tool` says how one is declared, and `source` offers them to the gate like any other source's. `inspection` has those
for the policy, status and logs, `history` those for the record, `subscriptions` those for the bots' events (which
`events` buffers), and `composite` those whose arguments are other calls: batches and `saved_requests`.
"""

from doorward.sources.builtin.source import BUILTIN_TOOLS, BuiltinSource

__all__ = ["BUILTIN_TOOLS", "BuiltinSource"]
