"""An upstream as the gate sees it: the tools that are trusted and have a tier."""

import json
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from doorward.api.messages import JsonObject, SourceStatus, Tier, UpstreamReview
from doorward.config.model import BotConfig, UpstreamConfig
from doorward.errors import DoorwardError, Refusal
from doorward.gate.caller import Caller
from doorward.gate.source import Action, Operation, Tool
from doorward.logs import SourceLog
from doorward.mcp_compat.wire import COMPLETION, TOOL_CALL
from doorward.redaction import holds_mark
from doorward.sources.managed import ManagedSource, Services
from doorward.sources.upstream.actions import UpstreamAction
from doorward.sources.upstream.aliases import Aliases
from doorward.sources.upstream.definitions import DEFINITION, Definition
from doorward.sources.upstream.launch import register_secrets, result_style
from doorward.sources.upstream.pins import Pin
from doorward.sources.upstream.supervisor import START_SECONDS, Supervisor
from doorward.sources.upstream.trust import Trust

_LONGEST_TARGET_IN_SUMMARY = 200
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
_RELAYED = {method: Definition(method, "", {"inputSchema": schema}) for method, schema in _RELAYED_SCHEMAS.items()}
_COMPLETED = {"ref/prompt": "prompts/get", "ref/resource": "resources/read"}
_RELAYED_TARGETS = {"resources/read": "uri", "prompts/get": "name"}


class _Offer(NamedTuple):
    tool: Tool
    definition: Definition


class UpstreamSource(ManagedSource):
    def __init__(self, name: str, config: UpstreamConfig, services: Services) -> None:
        register_secrets(config, services.redactor)
        self.name = name
        self.config = config
        self.trust = Trust(name, config, services)
        self.list_changes = Counter[str]()  # how often it has said that its "resources" or "prompts" changed
        self._services = services
        self._style = result_style(config, services.paths.root)
        self._log = SourceLog(self.log_path(), services.redactor)
        self._supervisor = Supervisor(name, config, services, self._log, self._check)
        self._offers: dict[str, _Offer] = {}
        self._tools: dict[str, Tool] = {}
        self._aliases = Aliases()
        self._withheld = 0
        self._offer()

    @property
    def tools(self) -> dict[str, Tool]:
        return self._tools

    @property
    def prefix(self) -> str:
        return self.config.prefix_for(self.name)

    def start(self) -> None:
        self.trust.report()
        self._supervisor.start()

    async def stop(self) -> None:
        await self._supervisor.stop()
        self._log.close()

    def reconfigure(self, config: BotConfig | UpstreamConfig) -> bool:
        if not isinstance(config, UpstreamConfig) or config.launch != self.config.launch:
            return False
        self.config = self._supervisor.config = config
        self._style = result_style(config, self._services.paths.root)
        self.trust.load()
        self._offer()  # the source_manager tells the gate
        self._supervisor.refresh()
        return True

    def status(self) -> SourceStatus:
        link, cause = self._supervisor.link, self._supervisor.cause
        status: SourceStatus = {
            "name": self.name,
            "kind": "upstream",
            "state": "down" if cause else "connecting",
            "detail": cause or "Starting.",
            "tools": sum(tool.listed for tool in self._tools.values()),
            "withheld": self._withheld,
        }
        if link and self._tools:
            status["state"], status["detail"] = "online", link.server
        elif link:
            why = "Its launch has changed." if self.trust.launch_has_changed else "None of its tools is offered."
            status["state"] = "untrusted"
            status["detail"] = self.trust.fault or f"{why} Run `doorward upstream trust {self.name}`."
        return status

    def log_path(self) -> Path:
        return self._services.paths.logs / f"{self.name}.log"

    async def look_again(self, seconds: float = START_SECONDS) -> None:
        """Returns once its tools have been listed afresh. Raises if it is down."""
        self._supervisor.refresh()
        try:
            await self._supervisor.ready(seconds)
        except Refusal as refusal:
            cause = self._services.redactor.text(self._supervisor.cause or "It has not answered yet.", self._style)
            raise DoorwardError(f"The upstream {self.name} is down. {cause}", code=refusal.code) from None

    def review(self) -> UpstreamReview:
        return self.trust.review(self.config)

    def accept(self, pin: Pin) -> None:
        self.trust.accept(pin)
        self._offer_and_tell()

    def prepare(self, tool: str, arguments: JsonObject, caller: Caller) -> Action:
        offer = self._offers[tool]
        name, schema, (operation,) = offer.definition.name, offer.definition.schema, offer.tool.operations
        arguments = schema.accept(arguments)
        if operation.tier != "read" and holds_mark(arguments):
            raise Refusal(
                "The arguments hold a mark that stands for masked or cut text, and would write it over the real value. "
                "Change only the parts that you saw whole.",
                code="holds_mark",
            )
        is_tool = offer.tool.listed
        if name == COMPLETION and _COMPLETED.get(str(arguments["ref"].get("type"))) not in self._offers:
            raise Refusal(f"The upstream {self.name} does not pass those through.", code="out_of_scope")
        if name == "resources/read":
            arguments = {"uri": self._aliases.real(arguments["uri"])}  # here, so that rules see the real one
        key = (self.config.targets if is_tool else _RELAYED_TARGETS).get(name)
        value = None if key is None else arguments.get(key)
        target = _target(value)
        is_brief = target and len(target) <= _LONGEST_TARGET_IN_SUMMARY and target.isprintable()
        return UpstreamAction(
            operation=operation,
            arguments=arguments,
            summary=f"{name} on {self.name}: {target}" if is_brief else f"{name} on {self.name}",
            target=target,
            like={key: value} if key and target else {},
            seconds=self.config.timeout_seconds,
            method=TOOL_CALL if is_tool else name,
            params={"name": name, "arguments": arguments} if is_tool else arguments,
            headers=schema.headers(arguments),
            supervisor=self._supervisor,
            is_offered=lambda: self._offers.get(tool) is offer,
            style=self._style,
            aliases=self._aliases if self.config.resources else None,
            redactor=self._services.redactor,
            schema=schema,
        )

    def _check(self, listed: list[Any], changed_lists: set[str]) -> None:
        self.trust.see(listed)
        self._offer_and_tell()
        if changed_lists:
            self.list_changes.update(changed_lists)
            self._services.tools_changed()

    def _offer_and_tell(self) -> None:
        tools, withheld = self._tools, self._withheld
        self._offer()
        if self._tools is not tools:
            self._services.tools_changed()
        if self._tools is not tools or self._withheld != withheld:
            self._services.status_changed()

    def _offer(self) -> None:
        offers: dict[str, _Offer] = {}
        for name, definition in self.trust.trusted().items():
            if (tier := self.config.tiers.get(name)) and not definition.problem:
                published = self.config.published_name(self.name, name)
                offers.setdefault(published, self._offer_of(published, definition, tier, listed=True))
        for method in self.config.relayed if self.trust.covers_launch else ():
            offers[method] = self._offer_of(method, _RELAYED[method], "read", listed=False)
        self._withheld = self.trust.withheld(self.config)
        if offers != self._offers:
            self._offers, self._tools = offers, {name: offer.tool for name, offer in offers.items()}

    def _offer_of(self, published: str, definition: Definition, tier: Tier, *, listed: bool) -> _Offer:
        old = self._offers.get(published)
        if old and old.definition.digest == definition.digest and old.tool.operations[0].tier == tier:
            return old
        full = f"{self.name}__{definition.name}"
        parameters = None if definition.schema.takes_undeclared else definition.schema.parameters
        operation = Operation(full, tier, frozenset({full, published} if listed else {full}), parameters)
        return _Offer(Tool(published, self._publish(definition, tier), (operation,), listed), definition)

    def _publish(self, definition: Definition, tier: Tier) -> JsonObject:
        """Without `outputSchema`, which a masked result or a challenge would break. The hints are the operator's."""

        def redact(text: str) -> str:
            return self._services.redactor.text(text, DEFINITION)

        hints = definition.part("annotations")
        texts = {"title": definition.fields.get("title") or hints.get("title")}
        texts["description"] = definition.fields.get("description") or definition.name
        kept = {key: hints[key] for key in ("idempotentHint", "openWorldHint") if isinstance(hints.get(key), bool)}
        is_destructive = tier != "read" and (tier != "write" or hints.get("destructiveHint") is not False)
        return {
            **{key: redact(text) for key, text in texts.items() if isinstance(text, str)},
            "inputSchema": definition.schema.published(redact),
            "annotations": {**kept, "readOnlyHint": tier == "read", "destructiveHint": is_destructive},
        }


def _target(value: Any) -> str | None:
    """A text that could be mistaken for a list or an object is quoted, so that no two targets read the same."""
    if value is None or (isinstance(value, str) and value[:1] not in ("", '"', "[", "{")):
        return value
    return json.dumps(value, sort_keys=True, ensure_ascii=False)
