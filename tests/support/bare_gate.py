"""The real gate and record in this process, before a source that only notes what reaches it."""

from contextlib import contextmanager
from dataclasses import dataclass

import tomlkit

from doorward.audit import Record
from doorward.config.file import ConfigFile
from doorward.credentials import Keyring, TokenStore
from doorward.gate.approval.rule_counts import RuleCounts
from doorward.gate.approval.store import QueueStore
from doorward.gate.gate import Gate
from doorward.gate.policy.settings import Settings
from doorward.gate.recorder import EventRecorder
from doorward.gate.source import Action, Operation, Source, Tool
from doorward.paths import Paths
from doorward.redaction import Redactor
from doorward.signals import Signal

TIER_OF = {"look": "read", "post": "write", "rename": "write", "kick": "dangerous", "shell": "exec"}


@dataclass(eq=False, kw_only=True)
class Noted(Action):
    arrivals: list

    async def run(self, context):
        self.arrivals.append((context.caller.name, self.operation.name, self.arguments))
        return {"data": "done"}


class NotingSource(Source):
    name = "main"
    tools = {  # noqa: RUF012
        name: Tool(name, {"inputSchema": {"type": "object"}}, (Operation(name, tier, frozenset({name})),))
        for name, tier in TIER_OF.items()
    }

    def __init__(self):
        self.arrivals = []

    def prepare(self, tool, arguments, caller):
        operation, target = self.tools[tool].operations[0], f"group:{arguments['chat']}"
        return Noted(operation=operation, arguments=arguments, summary=tool, target=target, arrivals=self.arrivals)


@contextmanager
def bare_gate(folder, config):
    paths, redactor, changes, source = Paths(folder), Redactor(), Signal(), NotingSource()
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
        gate.set_sources([source])
        yield gate, settings, source.arrivals
    finally:
        store.close()
        record.close()
