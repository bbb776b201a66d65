"""Finds list entries that name no tool, and rules that can never match. Either would fail silently."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import get_close_matches

from doorward.config.model import Config, RuleConfig, ToolLists, UpstreamConfig
from doorward.config.parse import faulty
from doorward.errors import suggestion
from doorward.gate.policy.dead_rules import (
    KnownOperation,
    Parameters,
    RuleCheck,
    UpstreamParameters,
    fixed_operations,
    upstream_operations,
)
from doorward.gate.policy.rules import CompiledRule
from doorward.gate.source import Tool
from doorward.words import Phrase, phrase


class ConfigCheck:
    def __init__(
        self,
        bot_tools: Iterable[Tool],
        builtin_tools: Iterable[Tool],
        read_pins: Callable[[], UpstreamParameters] | None = None,
        may_have_targets: Callable[[Parameters], bool] = bool,
    ) -> None:
        self._may_have_targets = may_have_targets
        self._fixed_operations = fixed_operations(bot_tools, builtin_tools)
        self._read_pins = read_pins

    def __call__(self, config: Config, rules_in_force: Sequence[RuleConfig] | None = None) -> None:
        """Raises `ConfigError`. A rule that is not in force yet is checked thoroughly; at start-up, None, none is."""
        operations = [*self._fixed_operations, *upstream_operations(config, None, self._may_have_targets)]
        faults = [*_unknown_names(config, operations), *_misspelt_blacklists(config, operations)]
        basic_check = RuleCheck(config, operations, thorough=False)
        thorough_check = None
        old_rules = {rule.identity for rule in rules_in_force or ()}
        new_rules = [rule for rule in config.rules if rule.identity not in old_rules]
        for index, written in enumerate(config.rules):
            rule_check = basic_check
            if rules_in_force is not None and written.identity not in old_rules:
                thorough_check = thorough_check or self.thorough(config, self._pinned_parameters(config, new_rules))
                rule_check = thorough_check
            fault = next(rule_check.faults(CompiledRule(index, written)), None)
            if fault:
                faults.append(phrase("rules[{number}] can never match: {cause}", number=index + 1, cause=fault.cause))
        if faults:
            raise faulty(faults)

    def _pinned_parameters(self, config: Config, rules: list[RuleConfig]) -> UpstreamParameters | None:
        """Only of the tools that these rules concern: reading thousands of schemas takes a second."""
        if self._read_pins is None:
            return None
        parameters_of = self._read_pins()
        if not all(rule.tool for rule in rules):
            return parameters_of
        named = {name for rule in rules for name in rule.tool}

        def if_named(upstream: str, tool: str) -> Parameters | None:
            if named.isdisjoint({f"{upstream}__{tool}", config.upstreams[upstream].published_name(upstream, tool)}):
                return None
            return parameters_of(upstream, tool)

        return if_named

    def thorough(self, config: Config, parameters_of: UpstreamParameters | None) -> RuleCheck:
        of_upstreams = upstream_operations(config, parameters_of, self._may_have_targets)
        return RuleCheck(config, [*self._fixed_operations, *of_upstreams], thorough=True)


def _general_lists(config: Config) -> dict[str, ToolLists]:
    """Those that may name a tool of any source, by their key."""
    return {"policy": config.policy, **{f"clients.{name}": client for name, client in config.clients.items()}}


def _unknown_names(config: Config, operations: list[KnownOperation]) -> Iterator[Phrase]:
    all_names = {name for known in operations for name in known.names}
    bot_names = {name for known in operations if not known.is_upstream for name in known.names}
    # An upstream's tool may be listed before it is offered, so any name with an upstream's prefix is accepted.
    prefixes = [f"{name}__" for name in config.upstreams]
    prefixes += [upstream.prefix for upstream in config.upstreams.values() if upstream.prefix]
    for key, lists in _general_lists(config).items():
        yield from _unknown_entries(key, lists, all_names, tuple(prefixes))
    for name, bot in config.bots.items():
        yield from _unknown_entries(f"bots.{name}", bot, bot_names, ())


def _unknown_entries(key: str, lists: ToolLists, names: set[str], prefixes: tuple[str, ...]) -> Iterator[Phrase]:
    for list_name in "tools_whitelist", "tools_blacklist":
        for entry in getattr(lists, list_name):
            if entry not in names and not entry.startswith(prefixes):
                yield phrase(
                    "{key}: no tool or action is named {name}.{hint}",
                    key=key + "." + list_name,
                    name=entry,
                    hint=suggestion(entry, names),
                )


def _misspelt_blacklists(config: Config, operations: list[KnownOperation]) -> Iterator[Phrase]:
    """A tool need not be offered to be blacklisted, but a near miss of one that is would leave that one open."""
    all_names = {name for known in operations for name in known.names}
    general = {key: lists.blacklisted for key, lists in _general_lists(config).items()}
    for name, upstream in config.upstreams.items():
        own = frozenset(f"{name}__{entry.removeprefix(f'{name}__')}" for entry in upstream.tools_blacklist)
        for key, entries in {**general, f"upstreams.{name}": own}.items():
            for entry in sorted(entries - all_names):
                meant = _nearly_named_tool(entry, name, upstream)
                if meant:
                    yield phrase(
                        "{key}: {name} is not offered, but {meant} is. Correct or remove it.",
                        key=key + ".tools_blacklist",
                        name=entry,
                        meant=meant,
                    )


def _nearly_named_tool(entry: str, name: str, upstream: UpstreamConfig) -> str | None:
    for prefix in f"{name}__", upstream.prefix:
        if prefix and entry.startswith(prefix):
            offered = {tool.lower(): tool for tool in upstream.tiers}
            close = get_close_matches(entry.removeprefix(prefix).lower(), offered, n=1, cutoff=0.88)
            if close:
                return offered[close[0]]
    return None
