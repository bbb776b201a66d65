"""The two ways into the catalog: the named tools, and `call_action` with OneBot 11's names."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import lru_cache

from doorward.api.messages import JsonObject
from doorward.config.model import BotConfig
from doorward.errors import Refusal
from doorward.gate.source import Action, Context, Operation, Tool
from doorward.sources.bots.bot import ACTION_SECONDS, Bot
from doorward.sources.bots.catalog.action import BotAction
from doorward.sources.bots.catalog.arguments import OBJECT, STRING, ArgumentSignature, ArgumentSpec, choice, integer
from doorward.sources.bots.catalog.extras import EXTRAS
from doorward.sources.bots.catalog.history import GET_HISTORY
from doorward.sources.bots.catalog.images import IMAGES, LIST_IMAGES, SEND_IMAGE
from doorward.sources.bots.catalog.reads import READS
from doorward.sources.bots.catalog.sending import SEND_MESSAGE
from doorward.sources.bots.catalog.specs import SCENES, STRANGERS, BotCall, OperationSpec
from doorward.sources.bots.catalog.uploads import UPLOAD_FILE
from doorward.sources.bots.catalog.writes import WRITES
from doorward.sources.bots.dialects import Dialect, dialect_for, dialects_of
from doorward.words import phrase

CATALOG = (*READS, GET_HISTORY, SEND_MESSAGE, *WRITES, UPLOAD_FILE, *EXTRAS, *IMAGES)
ACTIONS = {action: spec for spec in CATALOG for action in spec.forms}

_ACTION = ArgumentSpec(STRING)
_TIMEOUT = ArgumentSpec(integer(100, ACTION_SECONDS * 1000))
_CALL_ACTION = ArgumentSignature(
    {
        "action": _ACTION,
        "params": ArgumentSpec(OBJECT, "See describe_action.").optional(),
        "timeout_ms": _TIMEOUT.optional(ACTION_SECONDS * 1000),
    }
)
_DESCRIBE_ACTION = ArgumentSignature({"action": _ACTION})
_NO_ARGUMENTS = ArgumentSignature({})


@dataclass(eq=False, kw_only=True)
class CatalogAnswer(Action):
    """The answer to a question about the catalog, which the bot never hears."""

    data: object

    async def run(self, context: Context) -> JsonObject:
        return {"data": self.data}


class BotToolSet:
    """The tools that lead to these operations."""

    def __init__(self, specs: tuple[OperationSpec, ...], chat_kinds: tuple[str, ...]) -> None:
        self.tools: dict[str, Tool] = {}
        self._named: dict[str, tuple[OperationSpec, ArgumentSignature]] = {}
        self._actions = {action: spec for spec in specs for action in spec.forms}
        for spec in specs:
            if spec.is_tool:
                self._add_named_tool(spec, chat_kinds)
        self._add_catalog_question("get_supported_actions", "The tools that this bot can serve.", _NO_ARGUMENTS)
        self._add_call_action(specs)
        self._add_catalog_question(
            "describe_action", "The parameters and tier of an action for call_action.", _DESCRIBE_ACTION
        )

    def prepare(self, bot: Bot, tool: str, given: JsonObject) -> Action:
        """Checks the arguments, and sends nothing. Raises `Refusal`."""
        if tool in self._named:
            spec, signature = self._named[tool]
            return _action(spec, bot, signature.read(given, bot.config), native=False, seconds=ACTION_SECONDS)
        if tool == "call_action":
            return self._prepare_call_action(bot, given)
        if tool == "describe_action":
            return self._describe_action(bot, given)
        return CatalogAnswer(
            operation=self.tools["get_supported_actions"].operations[0],
            arguments=_NO_ARGUMENTS.read(given, bot.config),
            summary=phrase("List the bot's tools"),
            data=list(self.tools),
        )

    def _prepare_call_action(self, bot: Bot, given: JsonObject) -> Action:
        asked = _CALL_ACTION.read(given, bot.config)
        spec = self._spec_of(asked["action"], bot)
        form = spec.forms[asked["action"]]
        params = form.signature.read(asked.get("params", {}), bot.config)
        return _action(spec, bot, form.to_arguments(params), native=True, seconds=asked["timeout_ms"] / 1000)

    def _describe_action(self, bot: Bot, given: JsonObject) -> Action:
        arguments = _DESCRIBE_ACTION.read(given, bot.config)
        action = arguments["action"]
        spec = self._spec_of(action, bot)
        return CatalogAnswer(
            operation=self.tools["describe_action"].operations[0],
            arguments=arguments,
            summary=phrase("Describe {action}", action=action),
            data={
                "action": action,
                "description": spec.about,
                "tier": spec.tier,
                "tool": spec.name if spec.is_tool else None,
                "params": spec.forms[action].signature.schema,
            },
        )

    def _spec_of(self, action: str, bot: Bot) -> OperationSpec:
        if action in self._actions:
            return self._actions[action]
        if action in ACTIONS:
            raise Refusal(phrase("The bot {name} has no {action}.", name=bot.name, action=action), code="unsupported")
        hint = self._hint_for(action, bot)
        raise Refusal(
            f"That action is not one of the {len(ACTIONS)} that Doorward allows, and no setting opens another.{hint}",
            code="action_not_allowed",
        )

    def _hint_for(self, action: str, bot: Bot) -> str:
        """Never a name that is merely alike, which a model would call although it does something else."""
        if action in self._named:
            return f" Call the tool {action} itself."
        for tool in self._named:
            if action == bot.dialect.actions.get(tool):
                return f" Call the tool {tool} instead."
        meant = _one_slip_away(action, self._actions)
        return f" Did you mean {meant}?" if meant else ""

    def _add_named_tool(self, spec: OperationSpec, chat_kinds: tuple[str, ...]) -> None:
        arguments = dict(spec.arguments)
        if spec.scenes:
            scenes = [scene for scene in spec.scenes if scene in chat_kinds]
            arguments["scene_type"] = replace(arguments["scene_type"], kind=choice(*scenes))
            operations = [spec.operations[scene] for scene in scenes]
        else:
            operations = [spec.operations[None]]
        self._named[spec.name] = spec, ArgumentSignature({**arguments, **spec.ignored})
        self._add_tool(spec.name, spec.about, ArgumentSignature(arguments), operations)

    def _add_call_action(self, specs: tuple[OperationSpec, ...]) -> None:
        operations = []
        for spec in specs:
            operations += [each for each in spec.operations.values() if not each.aliases.isdisjoint(spec.forms)]
        about = f"Call one of these OneBot 11 actions, and no other: {', '.join(self._actions)}. {STRANGERS}"
        self._add_tool("call_action", about, _CALL_ACTION, operations)

    def _add_catalog_question(self, name: str, about: str, signature: ArgumentSignature) -> None:
        operation = Operation(name, "read", frozenset({name}), signature.schema["properties"])
        self._add_tool(name, about, signature, [operation])

    def _add_tool(self, name: str, about: str, signature: ArgumentSignature, operations: list[Operation]) -> None:
        tiers = {operation.tier for operation in operations}
        # MCP takes a tool to be open-world unless it is told otherwise, and asks about harm only for a non-read.
        hints = {"readOnlyHint": tiers == {"read"}}
        if tiers != {"read"}:
            hints["destructiveHint"] = "dangerous" in tiers
        definition = {"description": about, "inputSchema": signature.schema, "annotations": hints}
        self.tools[name] = Tool(name, definition, tuple(operations))


def _one_slip_away(typed: str, actions: Iterable[str]) -> str | None:
    """The action that differs only by case, separators or one letter, and has the same verb."""
    letters = re.sub(r"[^a-z]", "", typed[:100].lower())
    spellings = {action.replace("_", ""): action for action in actions if action[:3] == letters[:3]}
    for close in get_close_matches(letters, spellings, n=1, cutoff=0.9):
        if abs(len(close) - len(letters)) <= 1:
            return spellings[close]
    return None


def _action(spec: OperationSpec, bot: Bot, values: JsonObject, *, native: bool, seconds: float) -> BotAction:
    arguments = {key: value for key, value in values.items() if key not in spec.ignored}
    if not bot.dialect.has_temporary_chats:
        arguments.pop("via_group", None)
    if spec.check is not None:
        spec.check(arguments)
    call = BotCall(spec, bot, arguments, chats=None, native=native, seconds=seconds)
    if spec.bind is not None:
        call = call._replace(arguments=arguments | spec.bind(call))
    return BotAction(call)


def specs_served(protocol: int, known_dialect: Dialect | None) -> list[OperationSpec]:
    """Without a dialect: all that any bot of that protocol could serve."""
    dialects = [known_dialect] if known_dialect else dialects_of(protocol)
    return [spec for spec in CATALOG if any(spec.name in dialect.actions for dialect in dialects)]


def tool_set_for(config: BotConfig, known_dialect: Dialect | None = None) -> BotToolSet:
    """The same object for the same tools."""
    specs = tuple(spec for spec in specs_served(config.protocol, known_dialect) if _is_turned_on(spec, config))
    return _shared_tool_set(specs, dialect_for(config.protocol).chat_kinds)


def _is_turned_on(spec: OperationSpec, config: BotConfig) -> bool:
    if spec is UPLOAD_FILE:
        return config.allow_upload
    if spec in (LIST_IMAGES, SEND_IMAGE) and not config.image_folder:
        return False
    return spec.extra is None or spec.extra in config.extras


_shared_tool_set = lru_cache(maxsize=64)(BotToolSet)
BOT_TOOLS: tuple[Tool, ...] = tuple(BotToolSet(CATALOG, SCENES).tools.values())
