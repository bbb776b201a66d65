"""Which sources offer which tools, and which of them a caller can see."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import copy
from functools import cached_property
from typing import NamedTuple

from doorward.api.messages import JsonObject
from doorward.config.model import BUILTIN_SOURCE, Config
from doorward.errors import InvalidArguments, Refusal
from doorward.gate.call import CONFIRM_TOKEN
from doorward.gate.caller import Caller
from doorward.gate.policy.access import ConfigKey, Policy, PolicyRefusal
from doorward.gate.policy.changes import differ_only_in_switches_and_scopes
from doorward.gate.policy.config_check import ConfigCheck
from doorward.gate.policy.dead_rules import RuleCheck, RuleFault, UpstreamParameters
from doorward.gate.policy.rules import CompiledRule, RuleSet
from doorward.gate.source import Operation, Source, Tool
from doorward.turns import TimeSlice, Turns
from doorward.words import joined, phrase

_MOST_PROBLEMS = 10
_CONFIRM_TOKEN_SCHEMA = {"type": "string", "description": "Omit at first."}  # the reply that gives one explains it


class UsableTool(NamedTuple):
    source: Source
    tool: Tool
    operations: tuple[Operation, ...]  # those in the caller's scope


class ToolCatalog:
    """A snapshot of one policy and the sources' tools. Its answers never change, so they are remembered."""

    def __init__(self, policy: Policy, sources: Iterable[Source], config_check: ConfigCheck | None = None) -> None:
        self.policy = policy
        self.sources = {source.name: source for source in sources}
        self._config_check = config_check
        self._tools_of = {name: source.tools for name, source in self.sources.items()}
        self._usable: dict[tuple[str, str | None, str], list[UsableTool]] = {}
        self._listings: dict[tuple[str, str | None], list[JsonObject]] = {}
        self._shared_listings: dict[tuple[object, ...], list[JsonObject]] = {}
        self._definitions: dict[tuple[object, ...], JsonObject] = {}
        self._rule_faults: dict[str, list[RuleFault]] = {}  # by the rule's identity
        self._listing_turns = Turns()
        self._suspensions: dict[tuple[RuleSet, Operation, str], bool] = {}
        self._rule_check: RuleCheck | None = None

    def with_config(self, config: Config) -> "ToolCatalog":
        policy = self.policy.with_config(config)
        if not differ_only_in_switches_and_scopes(self.policy.config, config):
            catalog = ToolCatalog(policy, self.sources.values(), self._config_check)
            if self._has_same_names(config):  # then each rule is as dead or alive as it was
                catalog._rule_check = self._rule_check
                kept = self._rule_faults.keys() & {rule.identity for rule in config.rules}
                catalog._rule_faults = {identity: self._rule_faults[identity] for identity in kept}
            return catalog
        # A tool that only a switch blocks stays listed, so all that is not remembered by a client's name still holds.
        catalog = copy(self)
        catalog.policy, catalog._usable, catalog._listings = policy, {}, {}
        return catalog.with_sources(self.sources.values())

    def _has_same_names(self, config: Config) -> bool:
        old = self.policy.config
        has_same_tools = all(source.tools is self._tools_of[name] for name, source in self.sources.items())
        return has_same_tools and old.sources == config.sources and old.clients.keys() == config.clients.keys()

    def with_sources(self, sources: Iterable[Source]) -> "ToolCatalog":
        sources = list(sources)
        if sources == list(self.sources.values()) and all(each.tools is self._tools_of[each.name] for each in sources):
            return self
        return ToolCatalog(self.policy, sources, self._config_check)

    @cached_property
    def _by_tool(self) -> dict[str, list[tuple[Source, Tool]]]:
        by_tool: dict[str, list[tuple[Source, Tool]]] = {}
        for source in self.sources.values():
            for name, tool in self._tools_of[source.name].items():
                rivals = by_tool.setdefault(name, [])
                # A name belongs to the first source that has it, unless callers can choose between them.
                if not rivals or not tool.listed or (source.selector and source.selector == rivals[0][0].selector):
                    rivals.append((source, tool))
        return by_tool

    def everything(self) -> Iterator[tuple[Source, Tool]]:
        for rivals in self._by_tool.values():
            yield from rivals

    def has(self, source: Source, tool: Tool) -> bool:
        return (source, tool) in self._by_tool.get(tool.name, ())

    def usable(self, caller: Caller, name: str) -> list[UsableTool]:
        """The sources on which this caller's scope has this tool."""
        key = caller.name, caller.only_source, name
        found = self._usable.get(key)
        if found is None:
            found = self._find_usable(caller, name)
            if name in self._by_tool:  # any other name is the client's own text, and must not fill the memory
                self._usable[key] = found
        return found

    def all_usable(self, caller: Caller) -> Iterator[UsableTool]:
        for name in self._by_tool:
            yield from self.usable(caller, name)

    def listing(self, caller: Caller) -> list[JsonObject]:
        """Tool definitions in MCP's wire form. The same list object until something changes."""
        key = caller.name, caller.only_source
        if key not in self._listings:
            self._listings[key] = self._shared_listing(caller)
        return self._listings[key]

    async def prepare_listing(self, caller: Caller) -> None:
        """Does the work of the first `listing` in short steps, which matters with thousands of tools."""
        if (caller.name, caller.only_source) in self._listings:
            return
        time_slice = TimeSlice(self._listing_turns)
        with suppress(Refusal):  # `listing` raises it too
            for _ in self._make_shared_listing(caller):
                await time_slice.pause_if_spent()

    def _shared_listing(self, caller: Caller) -> list[JsonObject]:
        for _ in self._make_shared_listing(caller):
            pass
        return self._shared_listings[self._view_of(caller)]

    def _make_shared_listing(self, caller: Caller) -> Iterator[None]:
        """Made once for all the callers who have the same view. It yields before each tool."""
        view, listing = self._view_of(caller), []
        for name in self._by_tool:
            if view in self._shared_listings:  # perhaps by another caller, during a pause
                return
            yield
            usable = self._find_usable(caller, name)
            if usable and self._is_listed(caller, usable[0].tool):
                listing.append(self._definition(caller, usable))
        self._shared_listings.setdefault(view, listing)

    def _view_of(self, caller: Caller) -> tuple[object, ...]:
        """All that a caller's listing depends on."""
        scope = self.policy.known(caller.name)
        asked_by = self.policy.rule_book.asks_naming(caller.name)
        return scope.sources, scope.tiers, scope.whitelisted, scope.blacklisted, asked_by, caller.only_source

    def _is_listed(self, caller: Caller, tool: Tool) -> bool:
        if tool.works_on is None:
            return tool.listed
        scope = self.policy.known(caller.name)
        return any(
            scope.may_use(name) and caller.only_source in (None, name) and tool.works_on(config)
            for name, config in self.policy.config.sources.items()
        )

    def choose(self, caller: Caller, name: str, arguments: JsonObject) -> tuple[UsableTool, JsonObject]:
        """The tool and source that a call means, and its arguments without the one that picked the source."""
        reachable = self._reachable(caller, name)
        if not reachable:
            raise Refusal(phrase("There is no tool {name}. List the tools again.", name=name), code="unknown_tool")
        usable, selector = self.usable(caller, name), reachable[0][0].selector
        wanted = None
        if selector and selector in arguments:
            arguments = dict(arguments)
            wanted = arguments.pop(selector)
        if wanted is not None:  # null is as if it were absent
            wanted = str(wanted)
            scope = self.policy.known(caller.name)
            reachable = [(source, tool) for source, tool in reachable if source.name == wanted]
            if usable and not (reachable and scope.may_use(wanted)):
                message = phrase(
                    "{name} is not available on that {selector}. Use one of: {choices}.",
                    name=name,
                    selector=str(selector),
                    choices=_source_names(usable),
                )
                raise PolicyRefusal(message, code="out_of_scope", key=("clients", caller.name, "sources"))
            usable = [each for each in usable if each.source.name == wanted]
        if not usable:
            source, tool = (reachable or self._by_tool[name])[0]
            raise out_of_scope(name, self.policy.blocked_by(caller.name, source.name, tool.operations[0], name) or ())
        if selector and wanted is None and self._sees_several(caller, selector):
            raise InvalidArguments(f"Invalid arguments: {selector} is missing. Use one of: {_source_names(usable)}.")
        return usable[0], arguments

    def suspends_allow_rules(self, rules: RuleSet, operation: Operation, tool: str) -> bool:
        """Whether a deny or an ask among these can never match, so that an allow would let through what it guards."""
        key = rules, operation, tool
        if key not in self._suspensions:
            faults = [fault for rule in rules.rules if rule.then != "allow" for fault in self._faults_of(rule)]
            self._suspensions[key] = any(fault.tool in (None, tool, *operation.aliases) for fault in faults)
        return self._suspensions[key]

    @property
    def problems(self) -> list[str]:
        """The rules that can never match with the tools as they are now, for `status`."""
        dead = [(rule, fault) for rule in self.policy.rule_book.rules for fault in self._faults_of(rule)]
        return [_describe_dead_rule(rule, fault) for rule, fault in dead[:_MOST_PROBLEMS]]

    def _faults_of(self, rule: CompiledRule) -> list[RuleFault]:
        if self._config_check is None:
            return []
        identity = rule.config.identity
        if identity not in self._rule_faults:
            if self._rule_check is None:
                self._rule_check = self._config_check.thorough(self.policy.config, self._running_parameters())
            self._rule_faults[identity] = list(self._rule_check.faults(rule))
        return self._rule_faults[identity]

    def _running_parameters(self) -> UpstreamParameters:
        known = {each.name: each.parameters for _, tool in self.everything() for each in tool.operations}
        return lambda upstream, tool: known.get(f"{upstream}__{tool}")

    def _find_usable(self, caller: Caller, name: str) -> list[UsableTool]:
        found = []
        for source, tool in self._reachable(caller, name):
            operations = [
                each for each in tool.operations if not self.policy.blocked_by(caller.name, source.name, each, name)
            ]
            if operations:
                found.append(UsableTool(source, tool, tuple(operations)))
        return found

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

    def _definition(self, caller: Caller, usable: list[UsableTool]) -> JsonObject:
        """Made once for all the callers who see the tool alike."""
        source, tool, _ = usable[0]
        takes_token = tool.holds_calls or self._can_be_challenged(caller, usable)
        choices: tuple[str, ...] = ()
        must_choose = False
        if source.selector:
            choices = tuple(each.source.name for each in usable)
            must_choose = self._sees_several(caller, source.selector)
        key = source.name, tool.name, takes_token, choices, must_choose
        if key not in self._definitions:
            schema = dict(tool.definition["inputSchema"])
            schema["properties"] = properties = dict(schema.get("properties", {}))
            if source.selector and must_choose:  # with one source it is still accepted, but not worth a model's reading
                properties[source.selector] = {"type": "string", "enum": list(choices)}
                schema["required"] = [*schema.get("required", ()), source.selector]
            if takes_token:
                properties[CONFIRM_TOKEN] = _CONFIRM_TOKEN_SCHEMA
            self._definitions[key] = {"name": tool.name, **tool.definition, "inputSchema": schema}
        return self._definitions[key]

    def _can_be_challenged(self, caller: Caller, usable: list[UsableTool]) -> bool:
        may_ask = self.policy.rule_book.may_ask
        for source, tool, operations in usable:
            for operation in operations:
                if operation.tier != "read" or may_ask(caller.name, source.name, operation.aliases, tool.name):
                    return True
        return False


def out_of_scope(name: str, key: ConfigKey) -> PolicyRefusal:
    message = phrase("{name} is outside this client's scope. Only the operator can widen it.", name=name)
    return PolicyRefusal(message, code="out_of_scope", key=key)


def _source_names(usable: list[UsableTool]) -> str:
    return ", ".join(each.source.name for each in usable)


def _describe_dead_rule(rule: CompiledRule, fault: RuleFault) -> str:
    dead = phrase("rules[{number}] can never match: {cause}", number=rule.index + 1, cause=fault.cause)
    if rule.then == "allow":
        return dead
    if fault.tool is None:
        effect = phrase("Until it is corrected or removed, no allow rule counts for the calls that it concerns.")
    else:
        effect = phrase("Until it is corrected or removed, the allow rules for {tool} are suspended.", tool=fault.tool)
    return joined(" ", [dead, effect])
