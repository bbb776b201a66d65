"""How a built-in tool is declared, and what it works with."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

from doorward.api.messages import JsonObject, Tier
from doorward.config.model import BUILTIN_SOURCE, BotConfig, UpstreamConfig
from doorward.errors import Refusal
from doorward.gate.arguments import ArgumentCheck
from doorward.gate.caller import Caller
from doorward.gate.gate import Gate
from doorward.gate.policy.access import Policy
from doorward.gate.recorder import EventRecorder
from doorward.gate.source import Action, Context, Operation, Tool
from doorward.redaction import Cleaned, Redactor
from doorward.redaction.limits import UNLIMITED
from doorward.sources.builtin.events import EventSubscriptions
from doorward.sources.builtin.saved_requests import SavedRequests
from doorward.sources.manager import SourceManager

_LONGEST_TEXT = 200
_LARGEST_NUMBER = 2**53
_SAFETY_LIMITS = (("maxLength", _LONGEST_TEXT), ("maximum", _LARGEST_NUMBER), ("additionalProperties", False))


@dataclass(frozen=True)
class BuiltinParts:
    gate: Gate
    source_manager: SourceManager
    recorder: EventRecorder
    subscriptions: EventSubscriptions
    saved_requests: SavedRequests


Handler = Callable[[BuiltinParts, JsonObject, Context], Awaitable[JsonObject]]
# Shortens a redacted page to a size, and moves its cursor to match. It is given the page, the arguments and the size.
PageFitter = Callable[[JsonObject, JsonObject, int], JsonObject]


@dataclass(eq=False, kw_only=True)
class BuiltinRead(Action):
    parts: BuiltinParts
    handler: Handler
    defaults: JsonObject
    fit_page: PageFitter | None = None
    _max_result_chars: int | None = None

    async def run(self, context: Context) -> JsonObject:
        self._max_result_chars = context.max_result_chars
        return await self.handler(self.parts, self.defaults | self.arguments, context)

    def clean(self, result: JsonObject, redactor: Redactor) -> Cleaned:
        """A page is fitted last, because masking can lengthen it."""
        cleaned = redactor.clean(result)
        if self.fit_page is None or not (self._max_result_chars or cleaned.cut):
            return cleaned
        page = self.fit_page(cleaned.value, self.defaults | self.arguments, self._max_result_chars or UNLIMITED)
        return cleaned._replace(value=page)


@dataclass(frozen=True, kw_only=True)
class BuiltinTool:
    name: str
    description: str
    properties: Mapping[str, JsonObject]
    required: tuple[str, ...] = ()
    tier: Tier = "read"
    holds_calls: bool = False
    works_on: Callable[[BotConfig | UpstreamConfig], bool] | None = None
    also_named: tuple[str, ...] = ()
    prepare: Callable[["BuiltinTool", BuiltinParts, JsonObject, Caller], Action]

    @cached_property
    def _schema(self) -> JsonObject:
        schema: JsonObject = {"type": "object", "properties": dict(self.properties), "additionalProperties": False}
        if self.required:
            schema["required"] = list(self.required)
        return schema

    @cached_property
    def tool(self) -> Tool:
        names = frozenset({self.name, *self.also_named})
        definition = {
            "description": self.description,
            "inputSchema": _without_safety_limits(self._schema),
            "annotations": {"readOnlyHint": self.tier == "read" and not self.holds_calls},
        }
        operation = Operation(self.name, self.tier, names, self.properties)
        return Tool(self.name, definition, (operation,), holds_calls=self.holds_calls, works_on=self.works_on)

    @property
    def operation(self) -> Operation:
        return self.tool.operations[0]

    @cached_property
    def defaults(self) -> JsonObject:
        return {name: schema["default"] for name, schema in self.properties.items() if "default" in schema}

    @cached_property
    def check(self) -> ArgumentCheck:
        return ArgumentCheck(self._schema)


def _without_safety_limits(schema: JsonObject) -> JsonObject:
    """For the listing, which a model pays for on every turn. They are still checked, and a refusal names them."""
    return {
        key: _without_safety_limits(value) if isinstance(value, dict) else value
        for key, value in schema.items()
        if (key, value) not in _SAFETY_LIMITS
    }


def is_bot(source: BotConfig | UpstreamConfig) -> bool:
    return isinstance(source, BotConfig)


def reads(
    handler: Handler, summary: str, fit_page: PageFitter | None = None
) -> Callable[[BuiltinTool, BuiltinParts, JsonObject, Caller], Action]:
    def prepare(builtin: BuiltinTool, parts: BuiltinParts, arguments: JsonObject, _: Caller) -> Action:
        return BuiltinRead(
            operation=builtin.operation,
            arguments=arguments,
            summary=summary,
            parts=parts,
            handler=handler,
            defaults=builtin.defaults,
            fit_page=fit_page,
        )

    return prepare


def text(description: str = "", **more: object) -> JsonObject:
    return _described({"type": "string", "maxLength": _LONGEST_TEXT, **more}, description)


def number(description: str, minimum: int, maximum: int = _LARGEST_NUMBER, **more: object) -> JsonObject:
    return _described({"type": "integer", "minimum": minimum, "maximum": maximum, **more}, description)


def _described(schema: JsonObject, description: str) -> JsonObject:
    if description:
        schema["description"] = description
    return schema


def own_sources(policy: Policy, caller: Caller) -> list[str]:
    scope = policy.known(caller.name)
    return [name for name in policy.config.sources if scope.may_use(name) and caller.only_source in (None, name)]


def is_open_on_a_bot(policy: Policy, caller: Caller, chat: str, only_bot: str | None = None) -> bool:
    bots = [name for name in own_sources(policy, caller) if name in policy.config.bots and only_bot in (None, name)]
    # With no bot, the built-in source's scope is the client's own list.
    scopes = [policy.chat_scope(caller.name, source) for source in bots or [BUILTIN_SOURCE]]
    return any(scope is None or chat in scope for scope in scopes)


def require_source(policy: Policy, caller: Caller, source: str, operation: Operation) -> None:
    """A built-in tool that reads from a source must also pass that source's own lists."""
    names = own_sources(policy, caller)
    if source not in names or policy.blocked_by(caller.name, source, operation, operation.name):
        message = (
            f"{operation.name} is not available for that source. This client's sources: {', '.join(names) or 'none'}."
        )
        raise Refusal(message, code="out_of_scope")
