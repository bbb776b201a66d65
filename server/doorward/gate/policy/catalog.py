"""Which sources offer which tools, and which of them a caller can see."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from doorward.api.messages import JsonObject
from doorward.config.model import BUILTIN_SOURCE
from doorward.errors import InvalidArguments, Refusal
from doorward.gate.call import CONFIRM_TOKEN
from doorward.gate.caller import Caller
from doorward.gate.policy.access import Barred, Key, Policy
from doorward.gate.source import Operation, Source, Tool

_CONFIRM_TOKEN_SCHEMA = {
    "type": "string",
    "description": "Omit at first. If the reply has requireConfirmation, repeat the call with its confirmToken.",
}


class Offer(NamedTuple):
    source: Source
    tool: Tool
    operations: tuple[Operation, ...]  # those in the caller's scope


class ToolCatalog:
    """A snapshot, built anew whenever the policy or any source's tools change."""

    def __init__(self, policy: Policy, sources: Iterable[Source]) -> None:
        self.policy = policy
        self.sources = {source.name: source for source in sources}
        self._by_tool: dict[str, list[tuple[Source, Tool]]] = {}
        self._usable: dict[tuple[str, str | None, str], list[Offer]] = {}
        self._listings: dict[tuple[str, str | None], list[JsonObject]] = {}
        for source in self.sources.values():
            for name, tool in source.tools.items():
                rivals = self._by_tool.setdefault(name, [])
                # A name belongs to the first source that has it, unless callers can choose between them.
                if not rivals or not tool.listed or (source.selector and source.selector == rivals[0][0].selector):
                    rivals.append((source, tool))

    def everything(self) -> Iterator[tuple[Source, Tool]]:
        for rivals in self._by_tool.values():
            yield from rivals

    def has(self, source: Source, tool: Tool) -> bool:
        return (source, tool) in self._by_tool.get(tool.name, ())

    def usable(self, caller: Caller, name: str) -> list[Offer]:
        """The sources on which this caller's scope has this tool."""
        found = self._usable.get((caller.name, caller.only_source, name))
        if found is None and name in self._by_tool:
            offers = (
                Offer(
                    source,
                    tool,
                    tuple(each for each in tool.operations if not self._blocker(caller, source, tool, each)),
                )
                for source, tool in self._reachable(caller, name)
            )
            found = self._usable[caller.name, caller.only_source, name] = [
                offer for offer in offers if offer.operations
            ]
        return found or []

    def all_usable(self, caller: Caller) -> Iterator[Offer]:
        for name in self._by_tool:
            yield from self.usable(caller, name)

    def listing(self, caller: Caller) -> list[JsonObject]:
        """Tool definitions in MCP's wire form. The same list object until something changes."""
        key = caller.name, caller.only_source
        if key not in self._listings:
            usable = (self.usable(caller, name) for name in self._by_tool)
            self._listings[key] = [
                self._publish(caller, offers) for offers in usable if offers and offers[0].tool.listed
            ]
        return self._listings[key]

    def choose(self, caller: Caller, name: str, arguments: JsonObject) -> tuple[Offer, JsonObject]:
        """The offer that a call means, and its arguments without the one that picked it."""
        reachable = self._reachable(caller, name)
        if not reachable:
            raise Refusal(f"There is no tool {name}. List the tools again.", code="unknown_tool")
        offers, selector = self.usable(caller, name), reachable[0][0].selector
        wanted = None
        if selector and selector in arguments:
            arguments = dict(arguments)
            wanted = str(arguments.pop(selector))
            scope = self.policy.known(caller.name)
            reachable = [pair for pair in reachable if pair[0].name == wanted]
            if offers and not (reachable and scope.may_use(wanted)):
                message = f"{name} is not available on that {selector}. Use one of: {_names(offers)}."
                raise Barred(message, code="out_of_scope", key=("clients", caller.name, "sources"))
            offers = [offer for offer in offers if offer.source.name == wanted]
        if not offers:
            source, tool = (reachable or self._by_tool[name])[0]
            raise out_of_scope(name, self._blocker(caller, source, tool, tool.operations[0]) or ())
        if selector and wanted is None and self._sees_several(caller, selector):
            raise InvalidArguments(f"Invalid arguments: {selector} is missing. Use one of: {_names(offers)}.")
        return offers[0], arguments

    def _sees_several(self, caller: Caller, selector: str) -> bool:
        """One that lacks the tool counts too, or a call meant for it would silently go to another."""
        scope = self.policy.known(caller.name)
        seen = [name for name, source in self.sources.items() if source.selector == selector and scope.may_use(name)]
        return caller.only_source is None and len(seen) > 1

    def _reachable(self, caller: Caller, name: str) -> list[tuple[Source, Tool]]:
        rivals = self._by_tool.get(name, [])
        if caller.only_source is None:
            return rivals
        return [pair for pair in rivals if pair[0].name in (caller.only_source, BUILTIN_SOURCE)]

    def _blocker(self, caller: Caller, source: Source, tool: Tool, operation: Operation) -> Key | None:
        return self.policy.standing(caller.name, source.name, operation, tool.name).blocked_by

    def _publish(self, caller: Caller, offers: list[Offer]) -> JsonObject:
        source, tool, _ = offers[0]
        schema = tool.definition["inputSchema"]
        properties, required = dict(schema.get("properties", {})), list(schema.get("required", ()))
        if source.selector:
            names = [offer.source.name for offer in offers]
            properties[source.selector] = {"type": "string", "enum": names, "description": f"Which {source.selector}."}
            required += [source.selector] if self._sees_several(caller, source.selector) else []
        if tool.holds_calls or any(self._can_be_challenged(caller, offer) for offer in offers):
            properties[CONFIRM_TOKEN] = _CONFIRM_TOKEN_SCHEMA
        schema = {**schema, "properties": properties, **({"required": required} if required else {})}
        return {"name": tool.name, **tool.definition, "inputSchema": schema}

    def _can_be_challenged(self, caller: Caller, offer: Offer) -> bool:
        for operation in offer.operations:
            rules = self.policy.standing(caller.name, offer.source.name, operation, offer.tool.name).rules.rules
            if operation.tier != "read" or any(rule.then == "ask" for rule in rules):
                return True
        return False


def out_of_scope(name: str, key: Key) -> Barred:
    return Barred(
        f"{name} is outside this client's scope. Only the operator can widen it.", code="out_of_scope", key=key
    )


def _names(offers: list[Offer]) -> str:
    return ", ".join(offer.source.name for offer in offers)
