"""ToolCatalog the built-in tools to the gate."""

from collections.abc import Mapping

from doorward.api.messages import JsonObject
from doorward.config.model import BUILTIN_SOURCE
from doorward.gate.caller import Caller
from doorward.gate.gate import Gate
from doorward.gate.source import Action, Source, Tool
from doorward.sources.builtin import composite, history, inspection, subscriptions
from doorward.sources.builtin.events import EventHub
from doorward.sources.builtin.saved_requests import SavedRequests
from doorward.sources.builtin.tool import Workings
from doorward.sources.managed import Services
from doorward.sources.manager import SourceManager

_BUILTINS = {each.name: each for each in (*inspection.TOOLS, *history.TOOLS, *subscriptions.TOOLS, *composite.TOOLS)}
_TOOLS = {name: builtin.tool for name, builtin in _BUILTINS.items()}
BUILTIN_TOOLS = tuple(_TOOLS.values())


class BuiltinSource(Source):
    name = BUILTIN_SOURCE

    def __init__(self, gate: Gate, source_manager: SourceManager, services: Services) -> None:
        hub, saved_requests = EventHub(gate, services.events), SavedRequests(services.paths.saved_requests)
        self.workings = Workings(gate, source_manager, services.recorder, hub, saved_requests)

    @property
    def tools(self) -> Mapping[str, Tool]:
        return _TOOLS

    def prepare(self, tool: str, arguments: JsonObject, caller: Caller) -> Action:
        builtin = _BUILTINS[tool]
        builtin.check(arguments)
        return builtin.prepare(builtin, self.workings, arguments, caller)
