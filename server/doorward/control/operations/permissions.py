"""Switches, tool lists, rules and sources: the operator's edits of what is permitted."""

from doorward.api.messages import Explanation, JsonObject, Permissions, Status, Switch, ToolAccess
from doorward.config.file import Edit
from doorward.config.model import OPERATOR, BotConfig, ToolLists
from doorward.config.parse import key_name
from doorward.control.auth import Actor, Needs
from doorward.control.components import Components
from doorward.control.operations.clients import client_named
from doorward.control.operations.registry import operation
from doorward.control.views import permissions_of, status_of
from doorward.errors import ConfigError, DoorwardError, InvalidInput, NotFound
from doorward.gate import explain as explaining
from doorward.gate.policy.changes import describe_switch
from doorward.gate.policy.settings import LOOSE
from doorward.gate.source import Operation
from doorward.sources.upstream.connection.sign_in import forget_tokens
from doorward.times import describe_duration
from doorward.words import phrase


@operation(Needs.NOTHING)
async def permissions(daemon: Components, actor: Actor) -> Permissions:
    return permissions_of(daemon)


@operation(Needs.PASSPHRASE_TO_LOOSEN)
async def set_switch(
    daemon: Components, actor: Actor, key: Switch, value: bool, seconds: float | None = None
) -> Status:
    try:
        if seconds is None:
            was_timed = key in daemon.settings.unlocks
            daemon.settings.set_switches({key: value}, actor.require_passphrase)
            if was_timed and value == LOOSE[key]:
                daemon.services.recorder.note(
                    "permission",
                    phrase("With no time limit now, {state}", state=describe_switch(key, value)),
                )
        elif value != LOOSE[key] or seconds <= 0:
            raise InvalidInput(phrase("Only a loosening can be timed: a tightening that undid itself would be a trap."))
        else:
            daemon.settings.unlock(key, seconds, actor.require_passphrase)
            daemon.services.recorder.note(
                "permission",
                phrase("For {time}, {state}", time=describe_duration(seconds), state=describe_switch(key, value)),
            )
    finally:
        await daemon.port.settle()
    if key == "enabled" and value and daemon.port.problem:
        raise DoorwardError(daemon.port.problem, code="port")
    return status_of(daemon)


@operation(Needs.NOTHING)
async def lock_down(daemon: Components, actor: Actor) -> Status:
    try:
        daemon.settings.lock_down()
    finally:
        await daemon.port.settle()
    return status_of(daemon)


def _operations(daemon: Components) -> dict[tuple[str, str], list[Operation]]:
    """By source and name: a person thinks of group and private sends as one tool."""
    found: dict[tuple[str, str], list[Operation]] = {}
    for source, tool in daemon.gate.catalog.everything():
        for each in tool.operations:
            found.setdefault((source.name, each.name), []).append(each)
    return found


def _lists_of(daemon: Components, client: str | None) -> tuple[tuple[str, ...], ToolLists]:
    if client is None:
        return ("policy",), daemon.settings.config.policy
    return ("clients", client), client_named(daemon, client)


@operation(Needs.NOTHING)
async def tool_access(daemon: Components, actor: Actor, client: str | None = None) -> list[ToolAccess]:
    _lists_of(daemon, client)
    policy, access = daemon.gate.policy, []
    for (source, name), operations in sorted(_operations(daemon).items()):
        blockers = [policy.blocked_by(client or OPERATOR, source, each, name) for each in operations]
        key = key_name(blockers[0] or ()) if all(blockers) else None
        access.append(ToolAccess(source=source, tool=name, tier=operations[0].tier, allowed=not key, blocked_by=key))
    return access


@operation(Needs.PASSPHRASE_TO_LOOSEN)
async def set_tool_access(daemon: Components, actor: Actor, client: str | None, tool: str, allowed: bool) -> None:
    """Closing a tool always goes on the blacklist: taking the last one off a whitelist would open them all."""
    path, lists = _lists_of(daemon, client)
    if not allowed:
        return daemon.settings.edit([Edit((*path, "tools_blacklist"), tool, "add")], actor.require_passphrase)
    operations = [each for (_, name), found in _operations(daemon).items() if name == tool for each in found]
    names = {tool}.union(*(each.aliases for each in operations))
    edits = [Edit((*path, "tools_blacklist"), name, "remove") for name in lists.tools_blacklist if name in names]
    if lists.tools_whitelist:
        edits.append(Edit((*path, "tools_whitelist"), tool, "add"))
    return daemon.settings.edit(edits, actor.require_passphrase)


def _removal(daemon: Components, rule: JsonObject) -> Edit:
    if rule not in daemon.settings.values.get("rules", []):
        raise NotFound(phrase("That rule is no longer there."))
    return Edit(("rules",), rule, "remove")


def rule_edits(daemon: Components, rule: JsonObject, replacing: JsonObject | None) -> list[Edit]:
    edits = [] if replacing is None else [_removal(daemon, replacing)]
    rule = {key: value for key, value in rule.items() if value not in (None, {})}
    return [*edits, Edit(("rules",), rule, "add")]


@operation(Needs.PASSPHRASE_TO_LOOSEN)
async def add_rule(daemon: Components, actor: Actor, rule: JsonObject, replacing: JsonObject | None = None) -> None:
    await daemon.settings.edit_rules(rule_edits(daemon, rule, replacing), actor.require_passphrase)


@operation(Needs.PASSPHRASE_TO_LOOSEN)
async def remove_rule(daemon: Components, actor: Actor, rule: JsonObject) -> None:
    await daemon.settings.edit_rules([_removal(daemon, rule)], actor.require_passphrase)


@operation(Needs.NOTHING)
async def explain(daemon: Components, actor: Actor, client: str, tool: str, arguments: JsonObject) -> Explanation:
    return await explaining.explain(daemon.gate, daemon.settings.file, client, tool, arguments)


@operation(Needs.PASSPHRASE_TO_LOOSEN)
async def remove_source(daemon: Components, actor: Actor, name: str) -> None:
    daemon.source_manager.get(name)
    config = daemon.settings.config
    source = config.sources[name]
    edits = [Edit(("bots" if isinstance(source, BotConfig) else "upstreams", name), None)]
    edits += [
        Edit(("clients", client, "sources"), name, "remove")
        for client, scope in config.clients.items()
        if name in (scope.sources or ())
    ]
    try:
        daemon.settings.edit(edits, actor.require_passphrase)
    except ConfigError as error:
        raise InvalidInput(
            phrase(
                "{name} is still named elsewhere. Change that first; without it, {cause}",
                name=name,
                cause=error.message,
            )
        ) from error
    secrets = [source.token] if isinstance(source, BotConfig) else source.secrets
    forget_tokens(daemon.services.paths, name)
    for secret in secrets:
        await daemon.services.secrets.discard(secret)
