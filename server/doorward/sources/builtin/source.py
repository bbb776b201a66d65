"""Offers the built-in tools to the gate."""

from collections.abc import Mapping

from doorward.api.messages import JsonObject
from doorward.config.model import BUILTIN_SOURCE
from doorward.gate.caller import Caller
from doorward.gate.gate import Gate
from doorward.gate.source import Action, Source, Tool
from doorward.sources.builtin import composite, history, inspection, subscriptions
from doorward.sources.builtin.events import EventSubscriptions
from doorward.sources.builtin.saved_requests import SavedRequests
from doorward.sources.builtin.tool import BuiltinParts
from doorward.sources.managed import Services
from doorward.sources.manager import SourceManager

_BUILTINS = {each.name: each for each in (*inspection.TOOLS, *history.TOOLS, *subscriptions.TOOLS, *composite.TOOLS)}
_TOOLS = {name: builtin.tool for name, builtin in _BUILTINS.items()}
BUILTIN_TOOLS = tuple(_TOOLS.values())


class BuiltinSource(Source):
    name = BUILTIN_SOURCE

    def __init__(self, gate: Gate, source_manager: SourceManager, services: Services) -> None:
        self.parts = BuiltinParts(
            gate=gate,
            source_manager=source_manager,
            recorder=services.recorder,
            subscriptions=EventSubscriptions(gate, services.events, services.recorder),
            saved_requests=SavedRequests(services.paths.saved_requests),
        )

    @property
    def tools(self) -> Mapping[str, Tool]:
        return _TOOLS

    def prepare(self, tool: str, arguments: JsonObject, caller: Caller) -> Action:
        builtin = _BUILTINS[tool]
        arguments = builtin.check.as_meant(arguments)
        builtin.check(arguments)
        return builtin.prepare(builtin, self.parts, arguments, caller)
