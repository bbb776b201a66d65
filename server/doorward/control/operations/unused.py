"""Least privilege from use: what a client has and did not use, and taking that away.

A call is a use unless it was refused or denied. One that expired counts, since nobody was there to say no.
"""

import asyncio
from collections import Counter

from doorward.api.messages import ClientScope, UnusedAccess
from doorward.audit.totals.counting import OTHERS, TURNED_AWAY, Totals
from doorward.audit.totals.reports import summed
from doorward.config.file import Edit
from doorward.config.model import BUILTIN_SOURCE, ClientConfig
from doorward.control.auth import Actor, Needs
from doorward.control.components import Components
from doorward.control.operations.clients import client_named
from doorward.control.operations.registry import operation
from doorward.control.operations.reports import chat_names
from doorward.errors import InvalidInput
from doorward.gate.policy.chats import is_among
from doorward.gate.source import Operation
from doorward.words import phrase


@operation(Needs.NOTHING)
async def tool_uses(daemon: Components, actor: Actor, since: float, client: str | None = None) -> dict[str, int]:
    record = daemon.services.recorder.record
    return await asyncio.to_thread(lambda: dict(_tools_used(record.totals(since), client)))


@operation(Needs.NOTHING)
async def unused_access(daemon: Components, actor: Actor, name: str, since: float) -> UnusedAccess:
    client_named(daemon, name)
    totals = await asyncio.to_thread(daemon.services.recorder.record.totals, since)
    client, used_tools = client_named(daemon, name), _tools_used(totals, name)
    unused = UnusedAccess(
        client=name, since_at=since, calls=used_tools.total(), tools=[], sources=[], chats=[], scope={}, names={}
    )
    if used_tools:
        _narrow_sources(daemon, client, summed(totals, "sources_used", client=name), unused)
        _narrow_tools(daemon, client, used_tools, unused)
        if client.chats is not None or "read_logs" not in used_tools:  # a list of chats would close the logs
            _narrow_chats(client, _chats_used(totals, name), unused)
        unused["names"] = await chat_names(daemon, actor, [*unused["chats"], *(unused["scope"].get("chats") or ())])
    return unused


@operation(Needs.NOTHING)
async def tighten(daemon: Components, actor: Actor, name: str, scope: ClientScope) -> None:
    def refuse_to_loosen() -> None:
        raise InvalidInput(phrase("That would give {name} more than it has now. Nothing was changed.", name=name))

    client_named(daemon, name)
    if not scope.keys() <= {"sources", "tools_whitelist", "chats"} or not all(scope.values()):
        raise InvalidInput(phrase("Tightening takes lists of sources, tools and chats, none of them empty."))
    daemon.settings.edit([Edit(("clients", name, key), kept) for key, kept in scope.items()], refuse_to_loosen)


def _tools_used(totals: Totals, client: str | None) -> Counter[str]:
    used: Counter[str] = Counter()
    for group, tools in totals.section("calls"):
        if client in (None, group.client) and group.outcome not in TURNED_AWAY:
            used.update(tools)
    return used


def _chats_used(totals: Totals, client: str) -> set[str]:
    counters = (chats for group, chats in totals.section("chats") if group.client == client and not group.outcome)
    return set().union(*counters)


def _narrow_sources(daemon: Components, client: ClientConfig, used: Counter[str], unused: UnusedAccess) -> None:
    had = [name for name in daemon.settings.config.sources if client.may_use(name)]
    kept = [name for name in had if name in used]
    if kept and kept != had:
        unused["sources"] = [name for name in had if name not in used]
        unused["scope"]["sources"] = kept


def _narrow_tools(daemon: Components, client: ClientConfig, used: Counter[str], unused: UnusedAccess) -> None:
    policy = daemon.gate.policy
    had: list[tuple[str, Operation]] = [
        (source.name, each)
        for source, tool in daemon.gate.catalog.everything()
        for each in tool.operations
        if source.name not in unused["sources"]
        and not policy.blocked_by(unused["client"], source.name, each, tool.name)
    ]
    needed: set[str] = set()
    for source, each in had:
        if each.name not in used:
            continue
        if client.tools_whitelist:  # its own entries, since one of them may open only a part of the tool
            needed |= each.aliases & client.whitelisted
        elif source == BUILTIN_SOURCE:  # polling for events needs the subscription too
            needed |= each.aliases
        else:
            needed.add(each.name)
    # A tool that is withheld just now is not in the catalog, but was in use.
    offered = {each.name for _source, tool in daemon.gate.catalog.everything() for each in tool.operations}
    needed |= {name for name in used.keys() - offered if not client.tools_whitelist or name in client.whitelisted}
    dropped = {each.name for _source, each in had if each.aliases.isdisjoint(needed)}
    if needed and dropped:
        unused["tools"] = sorted(dropped)
        unused["scope"]["tools_whitelist"] = sorted(needed)


def _narrow_chats(client: ClientConfig, used: set[str], unused: UnusedAccess) -> None:
    if OTHERS in used:  # too many to know them all
        return
    if client.chats is None:
        kept, dropped = sorted(used), ["*"]
    else:
        kept = sorted(chat for chat in used if is_among(chat, client.chats))  # `group:*` becomes the used groups
        dropped = [chat for chat in client.chats if chat not in used]
    if kept and dropped:
        unused["chats"] = dropped
        unused["scope"]["chats"] = kept
