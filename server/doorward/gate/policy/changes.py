"""What a change of config means: whether it loosens anything, and for whom it tightens."""

import json
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from math import inf
from typing import Any

from doorward.api.messages import TIERS, Switch
from doorward.config.model import (
    OPERATOR,
    BotConfig,
    ClientConfig,
    Config,
    OperatorConfig,
    RedactionConfig,
    RuleConfig,
    RuleLimit,
    ToolLists,
    UpstreamConfig,
)
from doorward.gate.policy.chats import is_among
from doorward.words import phrase

_SWITCH_KEYS: dict[str, Switch] = {
    "server.enabled": "enabled",
    "policy.read_only": "read_only",
    "policy.allow_dangerous": "allow_dangerous",
}


@dataclass
class Change:
    loosens: bool = False
    concerned: set[str] = field(default_factory=set)  # clients whose challenges it voids
    tightened: set[str] = field(default_factory=set)
    keys: list[str] = field(default_factory=list)
    rules: list[str] = field(default_factory=list)  # each added or removed one, in words
    lapse: bool = False  # a timed unlock ran out, which spares subscriptions and calls already sent
    reloaded: bool = False
    cause: str = ""  # for the record

    def mark(self, key: str, clients: Iterable[str], *, looser: bool, tighter: bool) -> None:
        if looser or tighter:
            self.keys.append(key)
            self.loosens |= looser
            self.concerned.update(clients)
            self.tightened.update(clients if tighter else ())

    def amount(self, key: str, clients: Collection[str], old: float, new: float) -> None:
        """For a value of which more permits more."""
        self.mark(key, clients, looser=new > old, tighter=new < old)

    def members(self, key: str, clients: Collection[str], old: Iterable[str] | None, new: Iterable[str] | None) -> None:
        """For a list of what is permitted, where None permits all."""
        self.mark(key, clients, looser=not _within(new, old), tighter=not _within(old, new))

    def chats(
        self, key: str, clients: Collection[str], old: Collection[str] | None, new: Collection[str] | None
    ) -> None:
        self.mark(key, clients, looser=not _chats_within(new, old), tighter=not _chats_within(old, new))

    def lists(self, key: str, clients: Collection[str], old: ToolLists, new: ToolLists) -> None:
        self.members(f"{key}.tools_whitelist", clients, old.tools_whitelist or None, new.tools_whitelist or None)
        self.members(f"{key}.tools_blacklist", clients, new.tools_blacklist, old.tools_blacklist)


def _within(inner: Iterable[str] | None, outer: Iterable[str] | None) -> bool:
    return outer is None or (inner is not None and set(inner) <= set(outer))


def _chats_within(inner: Collection[str] | None, outer: Collection[str] | None) -> bool:
    return outer is None or (inner is not None and all(is_among(chat, outer) for chat in inner))


def have_same_rules(old: Config, new: Config) -> bool:
    return [rule.identity for rule in old.rules] == [rule.identity for rule in new.rules]


def differ_only_in_switches_and_scopes(old: Config, new: Config) -> bool:
    """Then they have the same tools, clients and rules, and only what each client may use can differ."""
    return (
        old.policy.whitelisted == new.policy.whitelisted
        and old.policy.blacklisted == new.policy.blacklisted
        and old.sources == new.sources
        and old.clients.keys() == new.clients.keys()
        and have_same_rules(old, new)
    )


def compare(old: Config, new: Config) -> Change:
    change = Change()
    everyone = {*old.clients, OPERATOR}
    change.amount("server.enabled", everyone, old.server.enabled, new.server.enabled)
    change.amount("policy.read_only", everyone, not old.policy.read_only, not new.policy.read_only)
    change.amount("policy.allow_dangerous", everyone, old.policy.allow_dangerous, new.policy.allow_dangerous)
    change.amount("policy.challenge_seconds", everyone, old.policy.challenge_seconds, new.policy.challenge_seconds)
    change.lists("policy", everyone, old.policy, new.policy)
    # These two could hide what happens, so they count as loosening although no client gains.
    change.amount("server.retention_days", (), -(old.server.retention_days or inf), -(new.server.retention_days or inf))
    change.mark("alerts", (), looser=old.alerts != new.alerts, tighter=False)
    _compare_redaction(change, old.redaction, new.redaction)
    for name in {**old.sources, **new.sources}:
        if old.sources.get(name) is not new.sources.get(name):
            users = {OPERATOR, *(client for client, scope in old.clients.items() if scope.may_use(name))}
            _compare_source(change, name, users, old.sources.get(name), new.sources.get(name))
    for name in {**old.clients, **new.clients}:
        _compare_client(change, name, old, new)
    for name in {**old.operators, **new.operators}:
        _compare_operator(change, f"operators.{name}", old.operators.get(name), new.operators.get(name))
    _compare_rules(change, everyone, old, new)
    return change


def _compare_redaction(change: Change, old: RedactionConfig, new: RedactionConfig) -> None:
    """Marked as one key, which the record only names: a pattern may spell out a secret."""
    masks_less = not _within(old.patterns, new.patterns) or not _within(new.exceptions, old.exceptions)
    change.mark("redaction", (), looser=masks_less, tighter=old != new)


def _compare_rules(change: Change, everyone: set[str], old: Config, new: Config) -> None:
    before = {rule.identity: rule for rule in old.rules}
    after = {rule.identity: rule for rule in new.rules}
    if before.keys() == after.keys():
        return
    old_limits, new_limits = _limits_by_coverage(old), _limits_by_coverage(new)

    def allows_more(rule: RuleConfig) -> bool:
        return _allows_more(old_limits.get(rule.coverage), new_limits.get(rule.coverage))

    for text, rule in before.items():
        if text not in after:
            is_looser = rule.then != "allow" or allows_more(rule)
            change.mark("rules", rule.client or everyone, looser=is_looser, tighter=rule.then == "allow")
            change.rules.append(phrase("rule removed ({rule})", rule=_settings_text(text)))
    for text, rule in after.items():
        if text not in before:
            is_looser = rule.then == "allow" and allows_more(rule)
            change.mark("rules", rule.client or everyone, looser=is_looser, tighter=not is_looser)
            change.rules.append(phrase("rule added ({rule})", rule=_settings_text(text)))


def _limits_by_coverage(config: Config) -> dict[str, list[RuleLimit | None]]:
    limits: dict[str, list[RuleLimit | None]] = {}
    for rule in config.rules:
        if rule.then == "allow":
            limits.setdefault(rule.coverage, []).append(rule.parsed_limit)
    return limits


def _allows_more(old: list[RuleLimit | None] | None, new: list[RuleLimit | None] | None) -> bool:
    """Of the allow rules for one set of calls, so that lowering a limit is a tightening. None: there is no rule."""
    if old is None or new is None:
        return new is not None
    if None in old or None in new:
        return None not in old
    return not all(any(each.is_within(limit) for each in filter(None, new)) for limit in filter(None, old))


def _compare_source(
    change: Change,
    name: str,
    users: set[str],
    old: BotConfig | UpstreamConfig | None,
    new: BotConfig | UpstreamConfig | None,
) -> None:
    if isinstance(old, BotConfig) and isinstance(new, BotConfig):
        key, moved = f"bots.{name}", old.address != new.address
        change.amount(f"{key}.allow_upload", users, old.allow_upload, new.allow_upload)
        change.members(f"{key}.extras", users, old.extras, new.extras)
        change.members(f"{key}.former_operators", users, new.former_operators, old.former_operators)
        if old.image_folder != new.image_folder:
            change.mark(f"{key}.image_folder", users, looser=bool(new.image_folder), tighter=bool(old.image_folder))
        change.amount(f"{key}.budget.per_minute", users, old.budget.per_minute, new.budget.per_minute)
        change.amount(f"{key}.budget.per_chat", users, old.budget.per_chat, new.budget.per_chat)
        gaps = old.budget.moderation_gap_seconds, new.budget.moderation_gap_seconds
        change.amount(f"{key}.budget.moderation_gap_seconds", users, -gaps[0], -gaps[1])
        change.mark(f"{key}.log_file", (), looser=new.log_file not in (None, old.log_file), tighter=False)
    elif isinstance(old, UpstreamConfig) and isinstance(new, UpstreamConfig):
        key, moved = f"upstreams.{name}", old.launch != new.launch or old.prefix != new.prefix
        for tool in {**old.tiers, **new.tiers} if old.tiers != new.tiers else ():
            change.amount(f"{key}.tiers.{tool}", users, _ease_of_use(old, tool), _ease_of_use(new, tool))
        change.amount(f"{key}.resources", users, old.resources, new.resources)
        change.amount(f"{key}.prompts", users, old.prompts, new.prompts)
        change.amount(f"{key}.redact", users, old.redact == "code", new.redact == "code")
        change.members(f"{key}.show_paths", users, old.show_paths, new.show_paths)
        change.mark(f"{key}.targets", users, looser=old.targets != new.targets, tighter=old.targets != new.targets)
    else:
        kind = "bots" if isinstance(new or old, BotConfig) else "upstreams"
        change.mark(f"{kind}.{name}", users, looser=new is not None, tighter=old is not None)
        return
    change.mark(key, users, looser=moved, tighter=moved)
    change.lists(key, users, old, new)


def _compare_operator(change: Change, key: str, old: OperatorConfig | None, new: OperatorConfig | None) -> None:
    if old is None or new is None:
        change.mark(key, (), looser=new is not None, tighter=old is not None)
        return
    moved = (old.bot, old.user_id, old.ntfy, old.token) != (new.bot, new.user_id, new.ntfy, new.token)
    change.mark(key, (), looser=moved, tighter=moved)
    change.members(f"{key}.tiers", (), old.tiers, new.tiers)
    change.chats(f"{key}.chats", (), old.chats, new.chats)


def _ease_of_use(upstream: UpstreamConfig, tool: str) -> int:
    """Highest for a read. A tool that is not offered ranks below every tier."""
    if tool not in upstream.tiers:
        return 0
    return len(TIERS) - TIERS.index(upstream.tiers[tool])


def _compare_client(change: Change, name: str, before: Config, after: Config) -> None:
    key, who = f"clients.{name}", [name]
    old, new = before.clients.get(name), after.clients.get(name)
    if old is None or new is None:
        change.mark(key, who, looser=new is not None, tighter=old is not None)
        return
    change.lists(key, who, old, new)
    change.members(f"{key}.sources", who, old.sources, new.sources)
    change.members(f"{key}.tiers", who, old.tiers, new.tiers)
    change.chats(f"{key}.chats", who, old.chats, new.chats)
    change.amount(f"{key}.confirm", who, old.confirm == "token", new.confirm == "token")
    change.amount(f"{key}.push_events", who, old.push_events, new.push_events)
    change.amount(f"{key}.revoked", who, not old.revoked, not new.revoked)
    change.amount(f"{key}.expires", who, _end_of(old), _end_of(new))
    usual = after.policy.challenge_seconds
    change.amount(f"{key}.challenge_seconds", who, old.challenge_seconds or usual, new.challenge_seconds or usual)


def _end_of(client: ClientConfig) -> float:
    return client.expires.timestamp() if client.expires else inf


def describe(change: Change, config: Config) -> list[str]:
    """For the record. A source's own keys and the alerts' can hold secrets, so they are only named."""
    keys = [key for key in change.keys if key != "rules"]
    values = config.model_dump(mode="json", include={key.partition(".")[0] for key in keys})
    lines: list[str] = []
    for key in keys:
        value: Any = values
        for part in key.split(".", 3):  # the fourth part is a tool's name, which may hold dots
            value = value.get(part) if isinstance(value, dict) else None
        if key in _SWITCH_KEYS:
            lines.append(describe_switch(_SWITCH_KEYS[key], value))
        elif value is None:
            lines.append(phrase("{key} removed", key=key))
        elif not isinstance(value, dict):
            lines.append(f"{key} = {_value_text(value)}")
        elif key.startswith("clients."):
            scope = config.clients[key.removeprefix("clients.")].model_dump_json(exclude_defaults=True)
            lines.append(phrase("{key} added: {scope}", key=key, scope=_settings_text(scope) or phrase("no limits")))
        elif key.startswith("operators."):
            operator = config.operators[key.removeprefix("operators.")]
            setup = operator.model_dump_json(exclude={"token"}, exclude_none=True)
            lines.append(phrase("{key} set: {setup}", key=key, setup=_settings_text(setup)))
        else:
            lines.append(phrase("{key} set", key=key))
    return lines + change.rules


def describe_switch(switch: Switch, value: bool) -> str:
    if switch == "enabled":
        return phrase("Doorward is on") if value else phrase("Doorward is off")
    if switch == "read_only":
        return phrase("writes are refused") if value else phrase("writes are allowed")
    return phrase("dangerous calls are allowed") if value else phrase("dangerous calls are refused")


def _settings_text(as_json: str) -> str:
    """A table of the config as the operator reads it, such as `tool = send_message, then = allow`."""
    return _value_text(json.loads(as_json))[1:-1]


def _value_text(value: Any) -> str:
    if isinstance(value, dict):
        return "(" + ", ".join(f"{_value_text(key)} = {_value_text(each)}" for key, each in value.items()) + ")"
    if isinstance(value, list):
        return _value_text(value[0]) if len(value) == 1 else "[" + ", ".join(map(_value_text, value)) + "]"
    if isinstance(value, str) and re.fullmatch(r"[\w:/*.-]+", value):
        return value
    return json.dumps(value, ensure_ascii=False)
