"""Switches, tool lists, rules and sources: the operator's edits of what is permitted."""

from doorward.api.messages import Explanation, JsonObject, Permissions, Status, Switch, ToolAccess
from doorward.config.file import Edit
from doorward.config.model import OPERATOR, BotConfig, ToolLists
from doorward.config.parse import key_name
from doorward.control.clients import client_named
from doorward.control.parts import Desk
from doorward.control.views import permissions_of, status_of
from doorward.errors import ConfigError, DoorwardError, InvalidInput, NotFound
from doorward.gate import explain as explaining
from doorward.gate.policy.settings import LOOSE
from doorward.gate.source import Operation
from doorward.times import describe_duration


async def permissions(desk: Desk) -> Permissions:
    return permissions_of(desk.parts)


async def set_switch(desk: Desk, key: Switch, value: bool, seconds: float | None = None) -> Status:
    parts = desk.parts
    try:
        if seconds is None:
            was_timed = key in parts.settings.unlocks
            parts.settings.set_switches({key: value}, desk.authorise)
            if was_timed and value == LOOSE[key]:
                parts.services.recorder.note("permission", f"{key} now stays {str(value).lower()}, with no time limit")
        elif value != LOOSE[key] or seconds <= 0:
            raise InvalidInput("Only a loosening can be timed: a tightening that undid itself would be a trap.")
        else:
            parts.settings.unlock(key, seconds, desk.authorise)
            parts.services.recorder.note(
                "permission", f"{key} is {str(value).lower()} for {describe_duration(seconds)}"
            )
    finally:
        await parts.port.settle()
    if key == "enabled" and value and parts.port.problem:
        raise DoorwardError(parts.port.problem, code="port")
    return status_of(parts)


async def lock_down(desk: Desk) -> Status:
    try:
        desk.parts.settings.lock_down()
    finally:
        await desk.parts.port.settle()
    return status_of(desk.parts)


def _operations(desk: Desk) -> dict[tuple[str, str], list[Operation]]:
    """By source and name: a person thinks of group and private sends as one tool."""
    found: dict[tuple[str, str], list[Operation]] = {}
    for source, tool in desk.parts.gate.catalog.everything():
        for operation in tool.operations:
            found.setdefault((source.name, operation.name), []).append(operation)
    return found


def _lists_of(desk: Desk, client: str | None) -> tuple[tuple[str, ...], ToolLists]:
    if client is None:
        return ("policy",), desk.parts.settings.config.policy
    return ("clients", client), client_named(desk.parts, client)


async def tool_access(desk: Desk, client: str | None = None) -> list[ToolAccess]:
    _lists_of(desk, client)
    policy, access = desk.parts.gate.policy, []
    for (source, name), operations in sorted(_operations(desk).items()):
        blockers = [policy.standing(client or OPERATOR, source, each, name).blocked_by for each in operations]
        key = key_name(blockers[0] or ()) if all(blockers) else None
        access.append(ToolAccess(source=source, tool=name, tier=operations[0].tier, allowed=not key, blocked_by=key))
    return access


async def set_tool_access(desk: Desk, client: str | None, tool: str, allowed: bool) -> None:
    """Closing a tool always goes on the blacklist: taking the last one off a whitelist would open them all."""
    path, lists = _lists_of(desk, client)
    if not allowed:
        return desk.parts.settings.edit([Edit((*path, "tools_blacklist"), tool, "add")], desk.authorise)
    operations = [each for (_, name), found in _operations(desk).items() if name == tool for each in found]
    names = {tool}.union(*(operation.aliases for operation in operations))
    edits = [Edit((*path, "tools_blacklist"), name, "remove") for name in lists.tools_blacklist if name in names]
    if lists.tools_whitelist:
        edits.append(Edit((*path, "tools_whitelist"), tool, "add"))
    return desk.parts.settings.edit(edits, desk.authorise)


def _removal(desk: Desk, rule: JsonObject) -> Edit:
    if rule not in desk.parts.settings.values.get("rules", []):
        raise NotFound("That rule is no longer there.")
    return Edit(("rules",), rule, "remove")


async def add_rule(desk: Desk, rule: JsonObject, replacing: JsonObject | None = None) -> None:
    edits = [] if replacing is None else [_removal(desk, replacing)]
    rule = {key: value for key, value in rule.items() if value not in (None, {})}
    desk.parts.settings.edit([*edits, Edit(("rules",), rule, "add")], desk.authorise)


async def remove_rule(desk: Desk, rule: JsonObject) -> None:
    desk.parts.settings.edit([_removal(desk, rule)], desk.authorise)


async def explain(desk: Desk, client: str, tool: str, arguments: JsonObject) -> Explanation:
    return await explaining.explain(desk.parts.gate, desk.parts.settings.file, client, tool, arguments)


async def remove_source(desk: Desk, name: str) -> None:
    parts = desk.parts
    parts.source_manager.get(name)
    config = parts.settings.config
    source = config.sources[name]
    edits = [Edit(("bots" if isinstance(source, BotConfig) else "upstreams", name), None)]
    edits += [
        Edit(("clients", client, "sources"), name, "remove")
        for client, scope in config.clients.items()
        if name in (scope.sources or ())
    ]
    try:
        parts.settings.edit(edits, desk.authorise)
    except ConfigError as error:
        raise InvalidInput(f"{name} is still named elsewhere. Change that first; without it, {error}") from error
    secrets = [source.token] if isinstance(source, BotConfig) else [*source.env.values(), *source.headers.values()]
    for secret in secrets:
        await parts.services.secrets.discard(secret)


OPERATIONS = (
    permissions,
    set_switch,
    lock_down,
    tool_access,
    set_tool_access,
    add_rule,
    remove_rule,
    explain,
    remove_source,
)
