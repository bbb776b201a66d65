"""An upstream as the gate sees it: the tools that are trusted and have a tier."""

import asyncio
from collections import Counter
from pathlib import Path
from typing import Any

from doorward.api.messages import JsonObject, SourceStatus, Tier, UpstreamReview
from doorward.config.model import BotConfig, UpstreamConfig
from doorward.errors import DoorwardError, Refusal
from doorward.gate.caller import Caller
from doorward.gate.source import Action, Operation, Tool
from doorward.mcp_compat.wire import COMPLETION
from doorward.sources.managed import ManagedSource, Services
from doorward.sources.upstream.calls.preparation import CallPreparer, OfferedTool
from doorward.sources.upstream.connection.server_log import UpstreamLog
from doorward.sources.upstream.connection.supervisor import START_SECONDS, UpstreamSupervisor
from doorward.sources.upstream.launch import register_secrets, result_style, server_folders
from doorward.sources.upstream.tools.definitions import ToolDefinition
from doorward.sources.upstream.tools.pins import UpstreamPin
from doorward.sources.upstream.tools.trust import UpstreamTrust
from doorward.words import phrase

# Resources and prompts pass through the gate as unlisted read tools, each named after its MCP method.
_TEXT = {"type": "string"}
_OBJECT = {"type": "object"}
_PAGE = {"properties": {"cursor": _TEXT}}
_RELAYED_SCHEMAS: dict[str, JsonObject] = {
    "resources/list": _PAGE,
    "resources/templates/list": _PAGE,
    "resources/read": {"properties": {"uri": _TEXT}, "required": ["uri"]},
    "prompts/list": _PAGE,
    "prompts/get": {
        "properties": {"name": _TEXT, "arguments": {"type": "object", "additionalProperties": _TEXT}},
        "required": ["name"],
    },
    COMPLETION: {"properties": dict.fromkeys(("ref", "argument", "context"), _OBJECT), "required": ["ref", "argument"]},
}
_RELAYED = {method: ToolDefinition(method, "", {"inputSchema": schema}) for method, schema in _RELAYED_SCHEMAS.items()}


class UpstreamSource(ManagedSource):
    def __init__(self, name: str, config: UpstreamConfig, services: Services) -> None:
        register_secrets(config, services.redactor)
        self.name = name
        self.config = config
        self.trust = UpstreamTrust(name, config, services)
        self.list_changes = Counter[str]()  # how often it has said that its "resources" or "prompts" changed
        self._services = services
        self._style = result_style(config, services.paths.root)
        self._log = UpstreamLog(name, self.log_path(), services.redactor)
        self._supervisor = UpstreamSupervisor(name, config, services, self._log, self._check_tools)
        self.sign_in = self._supervisor.sign_in
        self._offered: dict[str, OfferedTool] = {}
        self._tools: dict[str, Tool] = {}
        self._calls = CallPreparer(self._supervisor, services.redactor, lambda: self._offered)
        self._calls.folders = server_folders(config, services.paths.root)
        self._withheld = 0
        self._first_report: asyncio.Task[None] | None = None
        self._update_offered()

    @property
    def tools(self) -> dict[str, Tool]:
        return self._tools

    @property
    def prefix(self) -> str:
        return self.config.prefix_for(self.name)

    def start(self) -> None:
        self._first_report = asyncio.create_task(self.trust.report_changes())  # a changed launch may never connect
        self._supervisor.start()

    async def stop(self) -> None:
        await self._supervisor.stop()
        if self._first_report is not None:
            await self._first_report
        await self._log.close()

    def reconfigure(self, config: BotConfig | UpstreamConfig) -> bool:
        if not isinstance(config, UpstreamConfig) or config.launch != self.config.launch:
            return False
        self.config = self._supervisor.config = config
        self._style = result_style(config, self._services.paths.root)
        self._calls.folders = server_folders(config, self._services.paths.root)
        self.trust.load()
        self._update_offered()  # the manager announces the change to the gate
        self._supervisor.refresh()
        return True

    def status(self) -> SourceStatus:
        session, cause = self._supervisor.session, self._supervisor.cause
        status: SourceStatus = {
            "name": self.name,
            "kind": "upstream",
            "state": "down" if cause else "connecting",
            "detail": cause or phrase("Starting."),
            "tools": sum(tool.listed for tool in self._tools.values()),
            "withheld": self._withheld,
        }
        if self._supervisor.needs_sign_in:
            status["state"] = "needs_sign_in"
            status["detail"] = self._supervisor.sign_in_advice
        elif session and self._tools:
            status["state"] = "online"
            status["detail"] = session.server
        elif session:
            status["state"] = "untrusted"
            status["detail"] = self._why_untrusted()
        return status

    def log_path(self) -> Path:
        return self._services.paths.logs / f"{self.name}.log"

    async def look_again(self) -> None:
        """Returns once its tools have been listed afresh. Raises if it is down."""
        self._supervisor.refresh()
        try:
            await self._supervisor.ready(START_SECONDS)
        except Refusal as refusal:
            if self._supervisor.needs_sign_in:
                raise DoorwardError(self._supervisor.sign_in_advice, code="needs_sign_in") from None
            cause = self._services.redactor.text(
                self._supervisor.cause or phrase("It has not answered yet."), self._style
            )
            raise DoorwardError(
                phrase("The upstream {name} is down. {cause}", name=self.name, cause=cause), code=refusal.code
            ) from None

    def sign_out(self) -> None:
        try:
            self.sign_in.forget()
        finally:
            self._supervisor.refresh()

    async def review(self) -> UpstreamReview:
        return await asyncio.to_thread(self.trust.review, self.config)

    async def accept(self, pin: UpstreamPin) -> None:
        await self.trust.accept(pin)
        self._update_and_announce()

    def prepare(self, tool: str, arguments: JsonObject, caller: Caller) -> Action:
        return self._calls.prepare(tool, arguments, caller.name, self._style)

    def _why_untrusted(self) -> str:
        if self.trust.fault:
            return self.trust.fault
        if self.trust.launch_has_changed:
            return phrase("Its launch has changed. Run `doorward upstream trust {name}`.", name=self.name)
        return phrase("None of its tools is offered. Run `doorward upstream trust {name}`.", name=self.name)

    async def _check_tools(self, listed: list[Any], changed_lists: set[str]) -> None:
        await self.trust.read_live(listed)
        self._update_and_announce()
        if changed_lists:
            self.list_changes.update(changed_lists)
            self._services.tools_changed()
        await self.trust.report_changes()

    def _update_and_announce(self) -> None:
        tools, withheld = self._tools, self._withheld
        self._update_offered()
        if self._tools is not tools:
            self._services.tools_changed()
        if self._tools is not tools or self._withheld != withheld:
            self._services.status_changed()

    def _update_offered(self) -> None:
        offered: dict[str, OfferedTool] = {}
        for name, definition in self.trust.trusted().items():
            tier = self.config.tiers.get(name)
            if tier and not definition.problem:
                published = self.config.published_name(self.name, name)
                offered.setdefault(published, self._offered_tool(published, definition, tier, listed=True))
        if self.trust.covers_launch:
            for method in self.config.relayed:
                offered[method] = self._offered_tool(method, _RELAYED[method], "read", listed=False)
        self._withheld = self.trust.withheld(self.config)
        if offered != self._offered:
            # `tools` stays the same object until it changes: that is how the gate knows.
            self._offered = offered
            self._tools = {name: offer.tool for name, offer in offered.items()}

    def _offered_tool(self, published: str, definition: ToolDefinition, tier: Tier, *, listed: bool) -> OfferedTool:
        old = self._offered.get(published)
        if old and old.definition.digest == definition.digest and old.tool.operations[0].tier == tier:
            return old
        full = f"{self.name}__{definition.name}"
        parameters = None if definition.schema.takes_undeclared else definition.schema.parameters
        operation = Operation(full, tier, frozenset({full, published} if listed else {full}), parameters)
        return OfferedTool(
            Tool(published, definition.published(tier, self._services.redactor), (operation,), listed), definition
        )
