"""A rule's conditions as people type and read them, such as `scene_id = 30001, 30002`."""

import json
import re
from contextlib import suppress
from typing import Any

from doorward.api.messages import Rule, Tier
from doorward.errors import InvalidInput
from doorward.words import _, phrase
from doorward_tui.text.wording import as_json, items_of, listed

SYNTAX = phrase(
    "A value, list, glob or range:  scene_id = 30001, 30002   target = docs/*\n"
    "duration = 0..600.  A regex:  message ~ https?://\n"
    'A "quoted" value is taken as it is.'
)
_REGEX = re.compile(r"\s*([^=~～]*[^=~～\s])\s*[~～]\s*(\S(?:.*\S)?)\s*")
_RANGE = re.compile(r"(-?\d+(?:\.\d+)?)?\s*\.\.\s*(-?\d+(?:\.\d+)?)?", re.ASCII)


def parse_condition(text: str) -> tuple[str, Any]:
    regex = _REGEX.fullmatch(text)
    if regex:
        return regex[1], {"regex": regex[2]}
    name, _equals, value = (part.strip() for part in text.partition("="))
    if not (name and value):
        raise InvalidInput(_("{text!r} is not a condition. Write it like scene_id = 30001.").format(text=text))
    return name, _parse_value(value)


def condition_text(name: str, condition: Any) -> str:
    """In the short form where that reads back the same, else as JSON."""
    if isinstance(condition, dict) and "regex" in condition:
        typed = f"{name} ~ {condition['regex']}"
        if _REGEX.fullmatch(typed) and parse_condition(typed) == (name, condition):
            return typed
    short = _short(condition)
    with suppress(InvalidInput):
        if short and short == short.strip() and as_json(_parse_value(short)) == as_json(condition):
            return f"{name} = {short}"
    return f"{name} = {as_json(condition)}"


def names_in(rule: Rule, key: str) -> list[str]:
    value: Any = rule.get(key, [])
    return [value] if isinstance(value, str) else list(value)


def rule_text(rule: Rule) -> str:
    """The calls that a rule covers, such as "send_message by cursor if scene_id = 30001"."""
    tools, clients, sources = (listed(names_in(rule, key)) for key in ("tool", "client", "source"))
    conditions = _(" and ").join(condition_text(*pair) for pair in rule.get("when", {}).items())
    text = tools or _("any tool")
    if clients:
        text = _("{calls} by {clients}").format(calls=text, clients=clients)
    if sources:
        text = _("{calls} on {sources}").format(calls=text, sources=sources)
    if conditions:
        text = _("{calls} if {conditions}").format(calls=text, conditions=conditions)
    if "limit" in rule:
        text = _("{calls}, at most {limit}").format(calls=text, limit=rule["limit"])
    return text


def offer_caution(tier: Tier) -> str:
    """What the operator should know before taking an offered rule."""
    if tier == "exec":
        return _(
            "This exact call would run without asking. "
            "A command such as pytest or make runs whatever the client may write to its files."
        )
    if tier == "dangerous":
        return _("Such calls would run without asking, up to the limit, but never on an owner, admin or operator.")
    return ""


def _parse_value(text: str) -> Any:
    # JSON comes first, as a value or as a list without its brackets, so that quotes keep a value as it is.
    for candidate in (text, f"[{text}]"):
        with suppress(ValueError, RecursionError):
            return json.loads(candidate, parse_constant=str)
    bounds = _RANGE.fullmatch(text)
    if bounds and any(bounds.groups()):
        return {key: _number(bound) for key, bound in zip(("min", "max"), bounds.groups(), strict=True) if bound}
    items = items_of(text)
    if "*" in text or "?" in text:
        if len(items) > 1:
            raise InvalidInput(_("A condition takes one glob, not a list of them. Make a rule for each."))
        return {"glob": text}
    return items if len(items) > 1 else text


def _number(text: str) -> float:
    return float(text) if "." in text else int(text)


def _short(condition: Any) -> str:
    if isinstance(condition, dict):
        return str(condition.get("glob") or f"{condition.get('min', '')}..{condition.get('max', '')}")
    items = condition if isinstance(condition, list) else [condition]
    return ", ".join(item if isinstance(item, str) else as_json(item) for item in items)
