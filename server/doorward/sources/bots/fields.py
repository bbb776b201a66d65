"""Reads the fields of a bot's JSON. Any field may be missing or of the wrong type, and then reads as empty."""

from typing import Any

from doorward.api.messages import JsonObject

_TEXT_TYPES = (str, int)  # a tuple, because `str | int` would be built anew for each field of each row


def as_object(value: Any) -> JsonObject:
    return value if isinstance(value, dict) else {}


def objects(value: Any) -> list[JsonObject]:
    if not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, dict)]


def as_text(value: Any) -> str:
    return str(value) if isinstance(value, _TEXT_TYPES) else ""


def as_id(value: Any) -> str:
    """Empty for the 0 that stands for nobody."""
    return as_text(value or None)


def as_number(value: Any) -> int:
    if isinstance(value, int | float) and abs(value) < 2**63:
        return int(value)
    return 0


def nickname_of(person: JsonObject) -> str:
    """From a bot's own row, or from a named tool's result, which calls it `user_name`."""
    return as_text(person.get("nickname") or person.get("user_name"))
