"""The real gate and record in this process, before a source that only notes what reaches it."""

from contextlib import contextmanager
from dataclasses import dataclass

import tomlkit

from doorward.audit import Record
from doorward.config.file import ConfigFile
from doorward.credentials import Keyring, TokenStore
from doorward.errors import Refusal
from doorward.gate.approval.rule_counts import RuleCounts
from doorward.gate.approval.store import QueueStore
from doorward.gate.gate import Gate
from doorward.gate.policy.settings import Settings
from doorward.gate.recorder import EventRecorder
from doorward.gate.source import Action, Batch, Operation, Source, Tool
from doorward.paths import Paths
from doorward.redaction import Redactor
from doorward.signals import Signal

TIER_OF = {"look": "read", "post": "write", "rename": "write", "kick": "dangerous", "shell": "exec"}
BATCH = Operation("call_batch", "read", frozenset({"call_batch"}))


@dataclass(eq=False, kw_only=True)
class Noted(Action):
    source: "NotingSource"

    async def run(self, context):
        self.source.receive(context.caller.name, self.operation.name, self.arguments)
        return {"data": "done"}

    def check_source(self):
        if not self.source.is_up:
            raise Refusal("The source is down.", code="down")


class NotingSource(Source):
    name = "main"
    is_up = True
    tools = {  # noqa: RUF012
        name: Tool(name, {"inputSchema": {"type": "object"}}, (Operation(name, tier, frozenset({name})),))
        for name, tier in TIER_OF.items()
    }

    def __init__(self):
        self.arrivals = []

    def receive(self, *call):
        self.arrivals.append(call)

    def prepare(self, tool, arguments, caller):
        operation, target = self.tools[tool].operations[0], f"group:{arguments['chat']}"
        return Noted(operation=operation, arguments=arguments, summary=tool, target=target, source=self)


class BatchSource(Source):
    name = "doorward"
    tools = {"call_batch": Tool("call_batch", {"inputSchema": {"type": "object"}}, (BATCH,), holds_calls=True)}  # noqa: RUF012

    def prepare(self, tool, arguments, caller):
        calls = [(call["tool"], call["arguments"]) for call in arguments["calls"]]
        return Batch(operation=BATCH, arguments=arguments, summary=tool, calls=calls, occupies=False)


@contextmanager
def bare_gate(folder, config=None, source=None):
    """Without a config, it keeps the one that is in the folder."""
    paths, redactor, changes, source = Paths(folder), Redactor(), Signal(), source or NotingSource()
    if config is not None:
        paths.config.write_text(tomlkit.dumps(config))
    settings, store = Settings(ConfigFile(paths.config)), QueueStore(paths.pending)
    record = Record(paths.record, None, store.will_go_on)
    try:
        tokens = TokenStore(paths.tokens, Keyring(paths.root))
        gate = Gate(
            settings,
            tokens,
            store,
            RuleCounts(paths.rule_uses),
            EventRecorder(record, redactor, changes),
            redactor,
            changes,
        )
        gate.set_sources([source, BatchSource()])
        yield gate, settings, source.arrivals
    finally:
        store.close()
        record.close()
