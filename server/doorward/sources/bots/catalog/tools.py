"""The two ways into the catalog: the named tools, and `call_action` with OneBot 11's names."""

from dataclasses import replace
from functools import cache

from doorward.api.messages import JsonObject
from doorward.errors import Refusal, suggestion
from doorward.gate.source import Action, Operation, Tool
from doorward.sources.bots.bot import ACTION_SECONDS, Bot
from doorward.sources.bots.catalog.action import BotAction, CatalogAnswer
from doorward.sources.bots.catalog.arguments import OBJECT, STRING, ArgumentSignature, ArgumentSpec, choice, integer
from doorward.sources.bots.catalog.history import HISTORY
from doorward.sources.bots.catalog.reads import READS
from doorward.sources.bots.catalog.specs import OperationSpec
from doorward.sources.bots.catalog.writes import UPLOAD, WRITES

CATALOG = (*READS, HISTORY, *WRITES)
ACTIONS = {action: spec for spec in CATALOG for action in spec.actions}

_ACTION = ArgumentSpec(STRING, "The exact OneBot 11 name, such as get_group_list.")
_TIMEOUT = ArgumentSpec(integer(100, ACTION_SECONDS * 1000), "How long to wait for the bot, in milliseconds.")
_CALL_ACTION = ArgumentSignature(
    {
        "action": _ACTION,
        "params": ArgumentSpec(OBJECT, "Its parameters, as describe_action gives them.").optional(),
        "timeout_ms": _TIMEOUT.optional(ACTION_SECONDS * 1000),
    }
)
_DESCRIBE_ACTION = ArgumentSignature({"action": _ACTION})
_NOTHING = ArgumentSignature({})


def _tool(name: str, about: str, signature: ArgumentSignature, operations: list[Operation]) -> Tool:
    tiers = {operation.tier for operation in operations}
    hints = {"readOnlyHint": tiers == {"read"}, "destructiveHint": "dangerous" in tiers, "openWorldHint": True}
    return Tool(name, {"description": about, "inputSchema": signature.schema, "annotations": hints}, tuple(operations))


def _own_tool(name: str, about: str, signature: ArgumentSignature) -> Tool:
    return _tool(name, about, signature, [Operation(name, "read", frozenset({name}), signature.schema["properties"])])


class BotToolSet:
    """What a bot with these abilities offers."""

    def __init__(self, protocols: frozenset[int], allow_upload: bool) -> None:
        specs = [each for each in CATALOG if protocols & each.wire.keys() and (allow_upload or each is not UPLOAD)]
        self._actions = {action: spec for action, spec in ACTIONS.items() if spec in specs}
        self._named: dict[str, tuple[OperationSpec, ArgumentSignature]] = {}
        tools = []
        for spec in specs:
            if spec.is_tool:
                arguments = {**spec.arguments, **spec.ignored}
                scenes = [scene for scene in spec.scenes if scene != "channel" or 12 in protocols]
                if scenes:
                    arguments["scene_type"] = replace(arguments["scene_type"], kind=choice(*scenes))
                self._named[spec.name] = spec, (signature := ArgumentSignature(arguments))
                operations = [each for scene, each in spec.operations.items() if scene is None or scene in scenes]
                tools.append(_tool(spec.name, spec.about, signature, operations))
        reached = (each for spec in specs for each in spec.operations.values() if each.aliases & spec.forms.keys())
        about = f"Call one of these OneBot 11 actions: {', '.join(self._actions)}. Every other is refused."
        tools += [
            _own_tool("get_supported_actions", "The tools that this bot's protocol can serve.", _NOTHING),
            _tool("call_action", about, _CALL_ACTION, list(reached)),
            _own_tool("describe_action", "The parameters and tier of an action for call_action.", _DESCRIBE_ACTION),
        ]
        self.tools = {tool.name: tool for tool in tools}

    def prepare(self, bot: Bot, tool: str, given: JsonObject) -> Action:
        if tool in self._named:
            spec, signature = self._named[tool]
            return _action(spec, bot, signature.read(given, bot.config), native=False, seconds=ACTION_SECONDS)
        if tool == "call_action":
            call = _CALL_ACTION.read(given, bot.config)
            spec = self._spec_of(call["action"], bot)
            signature, form = spec.forms[call["action"]]
            arguments = form.canonical(signature.read(call.get("params", {}), bot.config))
            return _action(spec, bot, arguments, native=True, seconds=call["timeout_ms"] / 1000)
        operation = self.tools[tool].operations[0]
        if tool == "get_supported_actions":
            arguments = _NOTHING.read(given, bot.config)
            return CatalogAnswer(
                operation=operation, arguments=arguments, summary="List the bot's tools", data=[*self.tools]
            )
        arguments = _DESCRIBE_ACTION.read(given, bot.config)
        spec = self._spec_of(action := arguments["action"], bot)
        data = {
            "action": action,
            "description": spec.about,
            "tier": spec.tier,
            "tool": spec.name if spec.is_tool else None,
            "params": spec.forms[action][0].schema,
        }
        return CatalogAnswer(operation=operation, arguments=arguments, summary=f"Describe {action}", data=data)

    def _spec_of(self, action: str, bot: Bot) -> OperationSpec:
        if action in self._actions:
            return self._actions[action]
        if action in ACTIONS:
            raise Refusal(f"OneBot {bot.config.protocol}, which this bot speaks, has no {action}.", code="unsupported")
        hint = f" Call the tool {action} itself." if action in self._named else suggestion(action, self._actions)
        raise Refusal(
            f"That action is not one of the {len(ACTIONS)} that Doorward allows, and no setting opens another.{hint}",
            code="action_not_allowed",
        )


def _action(spec: OperationSpec, bot: Bot, values: JsonObject, *, native: bool, seconds: float) -> BotAction:
    arguments = {key: value for key, value in values.items() if key in spec.arguments}
    if spec.check is not None:
        spec.check(arguments)
    return BotAction(spec, bot, arguments, native=native, seconds=seconds)


@cache
def tool_set_for(protocol: int, allow_upload: bool) -> BotToolSet:
    return BotToolSet(frozenset({protocol}), allow_upload)


BOT_TOOLS: tuple[Tool, ...] = tuple(BotToolSet(frozenset({11, 12}), allow_upload=True).tools.values())
