"""Finds rules that can never match. A deny or an ask that never matches would leave open what it was meant to guard."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from doorward.api.messages import JsonObject, Tier
from doorward.config.model import BUILTIN_SOURCE, OPERATOR, Config, Pattern, RuleConfig, is_one_id
from doorward.errors import suggestion
from doorward.gate.policy.chats import CHAT_PREFIXES
from doorward.gate.policy.conditions import (
    TARGET,
    Choices,
    Condition,
    Glob,
    NumberRange,
    Regex,
    Values,
    as_text,
    schema_forms,
)
from doorward.gate.policy.risky_tiers import why_allow_cannot_cover
from doorward.gate.policy.rules import CompiledRule
from doorward.gate.source import Operation, Tool
from doorward.words import Phrase, joined, phrase

Parameters = Mapping[str, JsonObject]
# Given an upstream and its own name for a tool: the schema of each argument, or None if that is not known.
UpstreamParameters = Callable[[str, str], Parameters | None]

_CHAT = re.compile("(group|private|friend|channel):")
_ACCOUNT_KEYS = ("scene_id", "group_id", "user_id")
_WHOLE_NUMBER = re.compile("0|-?[1-9][0-9]*")


class KnownOperation(NamedTuple):
    source: str | None  # None: any bot
    names: frozenset[str]  # by which a list or a rule can name it
    operation: Operation
    has_target: bool

    @property
    def is_upstream(self) -> bool:
        return self.source not in (None, BUILTIN_SOURCE)


class RuleFault(NamedTuple):
    tool: str | None  # the one for which the rule is dead. None: all that it concerns
    cause: Phrase


def fixed_operations(bot_tools: Iterable[Tool], builtin_tools: Iterable[Tool]) -> list[KnownOperation]:
    return [
        KnownOperation(
            source,
            operation.aliases | {tool.name},
            operation,
            has_target=source is None and "scene_id" in (operation.parameters or ()),
        )
        for source, tools in ((None, bot_tools), (BUILTIN_SOURCE, builtin_tools))
        for tool in tools
        for operation in tool.operations
    ]


def upstream_operations(
    config: Config, parameters_of: UpstreamParameters | None, may_have_targets: Callable[[Parameters], bool]
) -> Iterator[KnownOperation]:
    for name, upstream in config.upstreams.items():
        relayed = upstream.relayed
        tiers: dict[str, Tier] = {**upstream.tiers, **dict.fromkeys(relayed, "read")}
        for tool, tier in tiers.items():
            full_name = f"{name}__{tool}"
            names = frozenset({full_name})
            if tool not in relayed:
                names |= {upstream.published_name(name, tool)}
            parameters = parameters_of(name, tool) if parameters_of else None
            has_target = parameters is None or tool in upstream.targets or may_have_targets(parameters)
            yield KnownOperation(name, names, Operation(full_name, tier, names, parameters), has_target)


class RuleCheck:
    """Judges rules against the operations of one config.

    A `thorough` check also judges how a value is spelt and what a dotted key leads to. A stored config may fail that
    and must still open, so its faults stop only a rule that is being added.
    """

    def __init__(self, config: Config, operations: list[KnownOperation], *, thorough: bool) -> None:
        self._config = config
        self._operations = operations
        self._thorough = thorough
        self._by_name: dict[str, list[KnownOperation]] = defaultdict(list)
        self._by_argument: dict[str | None, list[KnownOperation]] = defaultdict(list)  # None: it may take any
        for known in operations:
            for name in known.names:
                self._by_name[name].append(known)
            parameters = known.operation.parameters
            for argument in [None] if parameters is None else parameters:
                self._by_argument[argument].append(known)
            if known.has_target:
                self._by_argument[TARGET].append(known)

    def faults(self, rule: CompiledRule) -> Iterator[RuleFault]:
        cause = self._naming_fault(rule.config) or _form_fault(rule)
        if cause:
            yield RuleFault(None, cause)
            return
        for tool in rule.config.tool or [None]:
            cause = self._any_tool_fault(rule) if tool is None else self._tool_fault(rule, tool)
            if cause:
                yield RuleFault(tool, cause)

    def _naming_fault(self, rule: RuleConfig) -> Phrase | None:
        for key in "client", "source", "tool":
            if key in rule.model_fields_set and not getattr(rule, key):
                return phrase("its list under `{key}` is empty.", key=key)
        for name in rule.client:
            if name != OPERATOR and name not in self._config.clients:
                hint = suggestion(name, [*self._config.clients, OPERATOR])
                return phrase("there is no client {name}.{hint}", name=name, hint=hint)
        for name in rule.source:
            if name != BUILTIN_SOURCE and name not in self._config.sources:
                hint = suggestion(name, [*self._config.sources, BUILTIN_SOURCE])
                return phrase("there is no source {name}.{hint}", name=name, hint=hint)
        return None

    def _on_its_sources(self, rule: CompiledRule, operations: Iterable[KnownOperation]) -> Iterator[KnownOperation]:
        sources = rule.config.source
        on_a_bot = any(source in self._config.bots for source in sources)
        for known in operations:
            if not sources or known.source in sources or (known.source is None and on_a_bot):
                yield known

    def _tool_fault(self, rule: CompiledRule, tool: str) -> Phrase | None:
        operations = list(self._on_its_sources(rule, self._by_name.get(tool, ())))
        if not operations:
            names = {name for known in self._on_its_sources(rule, self._operations) for name in known.names}
            if rule.config.source:
                return phrase("no tool {tool} is offered there.{hint}", tool=tool, hint=suggestion(tool, names))
            return phrase("no tool {tool} is offered.{hint}", tool=tool, hint=suggestion(tool, names))
        if rule.then == "allow":
            operations = [known for known in operations if tool in known.operation.aliases]
            if not operations:
                return phrase("`allow` applies only to writes, and {tool} is not one.", tool=tool)
        causes = [_allow_fault(rule, known) or self._argument_fault(rule, known) for known in operations]
        return causes[0] if all(causes) else None

    def _any_tool_fault(self, rule: CompiledRule) -> Phrase | None:
        def concerned(operations: list[KnownOperation]) -> Iterator[KnownOperation]:
            found = self._on_its_sources(rule, operations)
            return filter(_is_write, found) if rule.then == "allow" else found

        if next(concerned(self._operations), None) is None:
            if rule.then == "allow":
                return phrase("`allow` applies only to writes, and what it names is not one.")
            return None
        if not rule.conditions:
            return None
        key = rule.conditions[0].key
        first_cause = None
        for argument in dict.fromkeys((key, key.partition(".")[0], None)):
            for known in concerned(self._by_argument.get(argument, [])):
                cause = self._argument_fault(rule, known)
                if cause is None:
                    return None
                first_cause = first_cause or cause
        if first_cause:
            return phrase("no tool takes all the arguments and values in `when`: {cause}", cause=first_cause)
        if rule.then == "allow":  # it may be meant for a tool that is no write, which needs a stricter rule
            for known in self._on_its_sources(rule, self._by_argument.get(key, [])):
                if known.operation.tier != "read" and self._argument_fault(rule, known) is None:
                    return why_allow_cannot_cover(rule.config, known.operation)
        return phrase("no tool takes all the arguments and values in `when`.")

    def _argument_fault(self, rule: CompiledRule, known: KnownOperation) -> Phrase | None:
        parameters = known.operation.parameters
        if parameters is None:
            return None
        for condition in rule.conditions:
            key = condition.key
            if key == TARGET and known.has_target and not _is_exact(rule, known):
                cause = _chat_target_fault(condition) if known.source is None else None
                if cause:
                    return cause
                continue
            if key == TARGET and key not in parameters and known.is_upstream and not _is_exact(rule, known):
                return phrase("{tool} has no target. Name one in its upstream's `targets`.", tool=known.operation.name)
            name, *inner_names = [key] if key in parameters else key.split(".")
            schema = parameters.get(name)
            if schema is None or (self._thorough and not _may_hold(schema, inner_names)):
                hint = suggestion(key, parameters)
                return phrase("{tool} has no argument {key}.{hint}", tool=known.operation.name, key=key, hint=hint)
            if inner_names:
                continue
            cause = _value_fault(rule, condition, schema, thorough=self._thorough)
            if not known.is_upstream:
                cause = cause or _id_form_fault(condition)
            if self._thorough and known.source is None:
                cause = cause or self._id_spelling_fault(rule, condition)
            if cause:
                return cause
        return None

    def _id_spelling_fault(self, rule: CompiledRule, condition: Condition) -> Phrase | None:
        """A call's ids reach the rules in one spelling, so a rule in another would never meet them."""
        if condition.key not in (*_ACCOUNT_KEYS, "message_id") or isinstance(condition, NumberRange | Regex):
            return None
        bots = [bot for name, bot in self._config.bots.items() if not rule.config.source or name in rule.config.source]
        if bots and all(bot.protocol == 11 for bot in bots):
            sign = "-?" if condition.key == "message_id" else ""
            possible = sign + ("[1-9*?][0-9*?]*" if isinstance(condition, Glob) else "[1-9][0-9]*")
        elif condition.key in _ACCOUNT_KEYS and all(bot.platform == "qq" for bot in bots):
            possible = "(?![0+][0-9]*$).*"
        else:
            return None
        written = [condition.glob] if isinstance(condition, Glob) else condition.texts
        if all(re.fullmatch(possible, text) for text in written):
            return None
        return phrase("when.{key} is an id in plain digits, with no leading zero.", key=condition.key)


def _is_write(known: KnownOperation) -> bool:
    return known.operation.tier == "write"


def _is_exact(rule: CompiledRule, known: KnownOperation) -> bool:
    return rule.then == "allow" and known.operation.tier == "exec"


def _allow_fault(rule: CompiledRule, known: KnownOperation) -> Phrase | None:
    if rule.then == "allow":
        cause = why_allow_cannot_cover(rule.config, known.operation)
        if cause or _is_exact(rule, known):
            return cause  # for an exact rule an empty list is a value, as in `args = []`
    return _empty_list_fault(rule.config)


def _empty_list_fault(rule: RuleConfig) -> Phrase | None:
    for key, written in rule.when.items():
        if written == ():
            return phrase("when.{key} is an empty list.", key=key)
    return None


def _chat_target_fault(condition: Condition) -> Phrase | None:
    is_wrong = isinstance(condition, Choices) and not any(text.startswith(CHAT_PREFIXES) for text in condition.texts)
    if is_wrong or isinstance(condition, NumberRange):
        return phrase('the target of a call to a bot is its chat, like "group:30001".')
    return None


def _form_fault(rule: CompiledRule) -> Phrase | None:
    for key, written in rule.config.when.items():
        if isinstance(written, Pattern):
            has_range = written.min is not None or written.max is not None
            if sum([has_range, written.glob is not None, written.regex is not None]) != 1:
                return phrase("when.{key} needs either `glob`, `regex`, or `min` and `max`.", key=key)
            syntax_error = written.regex is not None and Regex(key, written.regex).syntax_error
            if syntax_error:
                return phrase("when.{key} is not a regex that RE2 takes: {cause}.", key=key, cause=syntax_error)
            if written.min is not None and written.max is not None and written.min > written.max:
                return phrase("when.{key} has `min` above `max`.", key=key)
    if not rule.config.tool:  # otherwise it depends on the tool
        return _empty_list_fault(rule.config)
    return None


def _value_forms(schema: JsonObject) -> list[JsonObject]:
    """The schemas of the single values that an argument can hold, alone or in a list."""
    wrappers = {"items", "anyOf", "oneOf", "allOf"}
    return [form for form in schema_forms(schema) if wrappers.isdisjoint(form) and form.get("type") != "null"]


def _may_hold(schema: JsonObject, names: list[str]) -> bool:
    """Whether a value of this schema can have these names, one inside the other."""
    forms = _value_forms(schema)
    if not names or not forms:
        return True
    for form in forms:
        properties = form.get("properties")
        if form.get("type") in ("string", "integer", "number", "boolean"):
            continue
        if not isinstance(properties, dict) or not properties or form.get("additionalProperties"):
            return True
        if names[0] in properties and _may_hold(properties[names[0]], names[1:]):
            return True
    return False


def _value_fault(rule: CompiledRule, condition: Condition, schema: JsonObject, *, thorough: bool) -> Phrase | None:
    forms = _value_forms(schema) if thorough else [schema]
    causes = [_choice_fault(rule, condition, form) or _number_fault(condition, form, thorough) for form in forms]
    if causes and all(causes):
        return causes[0]
    return None


def _choice_fault(rule: CompiledRule, condition: Condition, schema: JsonObject) -> Phrase | None:
    choices = [True, False] if schema.get("type") == "boolean" else schema.get("enum")
    if not isinstance(choices, list) or not choices:
        return None
    texts = [as_text(choice) for choice in choices]
    if isinstance(condition, Choices) and rule.then == "allow":
        can_match = condition.texts <= set(texts)
    elif isinstance(condition, Choices):
        can_match = condition.caseless <= Values(texts).caseless.distinct
    elif rule.then == "allow":
        can_match = any(condition.holds_for_all(Values([text])) for text in texts)
    else:
        can_match = condition.holds_for_any(Values(texts))
    if can_match:
        return None
    return phrase("when.{key} can only be {choices}.", key=condition.key, choices=joined(", ", texts))


def _number_fault(condition: Condition, schema: JsonObject, thorough: bool) -> Phrase | None:
    if schema.get("type") != "integer":
        return None
    if isinstance(condition, Choices):
        if not all(text.lstrip("-").isdecimal() for text in condition.texts):
            return phrase("when.{key} is a whole number.", key=condition.key)
        if thorough and not all(map(_WHOLE_NUMBER.fullmatch, condition.texts)):
            return phrase("when.{key} is a number in plain digits, with no leading zero.", key=condition.key)
    if isinstance(condition, NumberRange):
        is_above = condition.lowest > schema.get("maximum", condition.lowest)
        is_below = condition.highest < schema.get("minimum", condition.highest)
        if is_above or is_below:
            return phrase("when.{key} is outside the argument's range.", key=condition.key)
    return None


def _id_form_fault(condition: Condition) -> Phrase | None:
    if not (isinstance(condition, Choices) and condition.key.endswith("_id")):
        return None
    if all(is_one_id(text) and not _CHAT.match(text) for text in condition.texts):
        return None
    return phrase("when.{key} takes a bare id or a list of them, like 30001 or [30001, 30002].", key=condition.key)
