"""What an allow rule must say to cover more than a write: a capped rule for `dangerous`, an exact one for `exec`."""

import re
from collections.abc import Mapping
from typing import Any

from doorward.api.messages import JsonObject
from doorward.config.model import ConditionConfig, Pattern, RuleConfig
from doorward.gate.policy.conditions import CHAT_ID_KEYS, TARGET, as_text, schema_forms
from doorward.gate.source import Operation
from doorward.words import Phrase, phrase

_GLOB_IN_A_FOLDER = re.compile(r"/*[^/*?]+/")


def why_allow_cannot_cover(rule: RuleConfig, operation: Operation) -> Phrase | None:
    tool = operation.name
    if operation.tier == "write":
        return None
    if operation.tier == "read":
        return phrase("`allow` applies only to writes, and {tool} is not one.", tool=tool)
    if operation.always_needs_person:
        return phrase("{tool} always needs a person, so no rule can allow it.", tool=tool)
    if operation.tier == "exec":
        if _is_exact(rule, operation):
            return None
        return phrase(
            "{tool} runs commands, so `allow` must name it and give each argument's exact value, with no pattern.",
            tool=tool,
        )
    names_place = any(_names_a_place(key, written) for key, written in rule.when.items())
    if rule.limit and rule.client and rule.tool and names_place:
        return None
    return phrase(
        "{tool} is dangerous, so `allow` needs a `limit`, a client, the tool, and a chat or `target` in `when`.",
        tool=tool,
    )


def _is_exact(rule: RuleConfig, operation: Operation) -> bool:
    if not rule.tool or any(isinstance(written, Pattern) for written in rule.when.values()):
        return False
    # A rule without conditions reads as "any arguments", so it stands only for a tool that has none.
    return bool(rule.when) or not operation.parameters


def _names_a_place(key: str, written: ConditionConfig) -> bool:
    if isinstance(written, Pattern):
        return key == TARGET and _GLOB_IN_A_FOLDER.match(written.glob or "") is not None
    return key == TARGET or key in CHAT_ID_KEYS


def flat_arguments(arguments: JsonObject, parameters: Mapping[str, JsonObject] | None) -> JsonObject | None:
    """Every value under its dotted key, as `when` spells it. None if `when` cannot tell this call from another."""
    flat: JsonObject = {}

    def add(key: str, value: Any) -> bool:
        if isinstance(value, dict) and value:
            return all("." not in name and add(f"{key}.{name}", inner) for name, inner in value.items())
        items = value if isinstance(value, list) else [value]
        if key in flat or not all(isinstance(item, str | int | float) for item in items):
            return False
        flat[key] = value
        return True

    for name, value in arguments.items():
        if "." in name and name not in (parameters or ()):
            return None
        if not add(name, value):
            return None
    return flat


def is_exact_match(rule: RuleConfig, flat: JsonObject, parameters: Mapping[str, JsonObject] | None) -> bool:
    if rule.when.keys() != flat.keys():
        return False
    for key, written in rule.when.items():
        value = flat[key]
        if isinstance(value, list):
            is_same = isinstance(written, tuple) and list(map(as_text, written)) == list(map(as_text, value))
        elif isinstance(written, tuple):
            # Where the argument may be a list, ["rm", "-i"] is one command, and must not allow "rm".
            is_same = _is_never_a_list((parameters or {}).get(key)) and as_text(value) in map(as_text, written)
        else:
            is_same = as_text(written) == as_text(value)
        if not is_same:
            return False
    return True


def _is_never_a_list(schema: JsonObject | None) -> bool:
    forms = [form for form in schema_forms(schema) if {"anyOf", "oneOf", "allOf"}.isdisjoint(form)]
    return bool(forms) and all(form.get("type") in ("string", "integer", "number", "boolean", "null") for form in forms)
