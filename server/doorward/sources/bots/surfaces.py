"""The two ways into the catalog: the named tools, and `call_action` with OneBot 11's names."""

from dataclasses import replace
from functools import cache

from doorward.api.messages import JsonObject
from doorward.errors import Refusal, suggestion
from doorward.gate.source import Action, Operation, Tool
from doorward.sources.bots.action import Answer, BotAction
from doorward.sources.bots.bot import ACTION_SECONDS, Bot
from doorward.sources.bots.entries import Entry
from doorward.sources.bots.history import HISTORY
from doorward.sources.bots.reads import READS
from doorward.sources.bots.values import OBJECT, STRING, Argument, Signature, choice, integer
from doorward.sources.bots.writes import UPLOAD, WRITES

CATALOG = (*READS, HISTORY, *WRITES)
ACTIONS = {action: entry for entry in CATALOG for action in entry.actions}

_ACTION = Argument(STRING, "The exact OneBot 11 name, such as get_group_list.")
_TIMEOUT = Argument(integer(100, ACTION_SECONDS * 1000), "How long to wait for the bot, in milliseconds.")
_CALL_ACTION = Signature(
    {
        "action": _ACTION,
        "params": Argument(OBJECT, "Its parameters, as describe_action gives them.").optional(),
        "timeout_ms": _TIMEOUT.optional(ACTION_SECONDS * 1000),
    }
)
_DESCRIBE_ACTION = Signature({"action": _ACTION})
_NOTHING = Signature({})


def _tool(name: str, about: str, signature: Signature, operations: list[Operation]) -> Tool:
    tiers = {operation.tier for operation in operations}
    hints = {"readOnlyHint": tiers == {"read"}, "destructiveHint": "dangerous" in tiers, "openWorldHint": True}
    return Tool(name, {"description": about, "inputSchema": signature.schema, "annotations": hints}, tuple(operations))


def _own_tool(name: str, about: str, signature: Signature) -> Tool:
    return _tool(name, about, signature, [Operation(name, "read", frozenset({name}), signature.schema["properties"])])


class Surfaces:
    """What a bot with these abilities offers."""

    def __init__(self, protocols: frozenset[int], allow_upload: bool) -> None:
        entries = [each for each in CATALOG if protocols & each.wire.keys() and (allow_upload or each is not UPLOAD)]
        self._actions = {action: entry for action, entry in ACTIONS.items() if entry in entries}
        self._named: dict[str, tuple[Entry, Signature]] = {}
        tools = []
        for entry in entries:
            if entry.is_tool:
                arguments = {**entry.arguments, **entry.ignored}
                scenes = [scene for scene in entry.scenes if scene != "channel" or 12 in protocols]
                if scenes:
                    arguments["scene_type"] = replace(arguments["scene_type"], kind=choice(*scenes))
                self._named[entry.name] = entry, (signature := Signature(arguments))
                operations = [each for scene, each in entry.operations.items() if scene is None or scene in scenes]
                tools.append(_tool(entry.name, entry.about, signature, operations))
        reached = (each for entry in entries for each in entry.operations.values() if each.aliases & entry.forms.keys())
        about = f"Call one of these OneBot 11 actions: {', '.join(self._actions)}. Every other is refused."
        tools += [
            _own_tool("get_supported_actions", "The tools that this bot's protocol can serve.", _NOTHING),
            _tool("call_action", about, _CALL_ACTION, list(reached)),
            _own_tool("describe_action", "The parameters and tier of an action for call_action.", _DESCRIBE_ACTION),
        ]
        self.tools = {tool.name: tool for tool in tools}

    def prepare(self, bot: Bot, tool: str, given: JsonObject) -> Action:
        if tool in self._named:
            entry, signature = self._named[tool]
            return _action(entry, bot, signature.read(given, bot.config), native=False, seconds=ACTION_SECONDS)
        if tool == "call_action":
            call = _CALL_ACTION.read(given, bot.config)
            entry = self._entry_of(call["action"], bot)
            signature, form = entry.forms[call["action"]]
            arguments = form.canonical(signature.read(call.get("params", {}), bot.config))
            return _action(entry, bot, arguments, native=True, seconds=call["timeout_ms"] / 1000)
        operation = self.tools[tool].operations[0]
        if tool == "get_supported_actions":
            arguments = _NOTHING.read(given, bot.config)
            return Answer(operation=operation, arguments=arguments, summary="List the bot's tools", data=[*self.tools])
        arguments = _DESCRIBE_ACTION.read(given, bot.config)
        entry = self._entry_of(action := arguments["action"], bot)
        data = {
            "action": action,
            "description": entry.about,
            "tier": entry.tier,
            "tool": entry.name if entry.is_tool else None,
            "params": entry.forms[action][0].schema,
        }
        return Answer(operation=operation, arguments=arguments, summary=f"Describe {action}", data=data)

    def _entry_of(self, action: str, bot: Bot) -> Entry:
        if action in self._actions:
            return self._actions[action]
        if action in ACTIONS:
            raise Refusal(f"OneBot {bot.config.protocol}, which this bot speaks, has no {action}.", code="unsupported")
        hint = f" Call the tool {action} itself." if action in self._named else suggestion(action, self._actions)
        raise Refusal(
            f"That action is not one of the {len(ACTIONS)} that Doorward allows, and no setting opens another.{hint}",
            code="action_not_allowed",
        )


def _action(entry: Entry, bot: Bot, values: JsonObject, *, native: bool, seconds: float) -> BotAction:
    arguments = {key: value for key, value in values.items() if key in entry.arguments}
    if entry.check is not None:
        entry.check(arguments)
    return BotAction(entry, bot, arguments, native=native, seconds=seconds)


@cache
def surfaces_for(protocol: int, allow_upload: bool) -> Surfaces:
    return Surfaces(frozenset({protocol}), allow_upload)


BOT_TOOLS: tuple[Tool, ...] = tuple(Surfaces(frozenset({11, 12}), allow_upload=True).tools.values())
