"""Kinds of argument. Each has a plain schema for clients, and a reader that is the real check.

A reader gives each value one spelling (`30001` and `"30001"` both become `"30001"`), so that a rule, a grant and the
card all see the same thing.
"""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from doorward.api.messages import JsonObject
from doorward.config.model import BotConfig
from doorward.errors import InvalidInput
from doorward.gate.arguments import ArgumentCheck, json_in_text
from doorward.sources.bots.dialects import dialect_for
from doorward.times import parse_moment

_LARGEST_ID = 2**53 - 1  # past this, a bot written in JavaScript reads another number
_LONGEST_OPAQUE_ID = 256
_LONGEST_MOMENT = 100  # characters
_INTEGER = re.compile(r"-?[0-9]{1,20}")
_NUMBER = re.compile(r"\+?[\d_.]+(?:e[+-]?\d{1,2})?|0[xob][0-9a-f]+", re.IGNORECASE)
_CQ_CODE = re.compile(r"\[CQ:", re.IGNORECASE)


class ArgumentKind(NamedTuple):
    schema: JsonObject
    read: Callable[[Any, BotConfig], Any]  # raises ValueError with the rest of a sentence about the argument


@dataclass(frozen=True)
class ArgumentSpec:
    kind: ArgumentKind
    about: str = ""  # only what its name does not say: a model is sent it on every turn
    required: bool = True
    default: Any = None

    def optional(self, default: Any = None) -> "ArgumentSpec":
        return replace(self, required=False, default=default)

    @property
    def value_schema(self) -> JsonObject:
        """For rules, which must know the value of an argument that is left out."""
        if self.default is None:
            return self.kind.schema
        return {**self.kind.schema, "default": self.default}

    @property
    def schema(self) -> JsonObject:
        """For clients."""
        if not self.about:
            return self.value_schema
        return {**self.value_schema, "description": self.about}


class ArgumentSignature:
    def __init__(self, arguments: Mapping[str, ArgumentSpec]) -> None:
        self.arguments = arguments
        required = [name for name, argument in arguments.items() if argument.required]
        properties = {name: argument.schema for name, argument in arguments.items()}
        self.schema: JsonObject = {"type": "object", "properties": properties}
        if required:
            self.schema["required"] = required

    @cached_property
    def _check_names(self) -> ArgumentCheck:
        """Finds missing and unknown arguments. The values are left to their readers."""
        properties = dict.fromkeys(self.arguments, True)
        return ArgumentCheck({**self.schema, "properties": properties, "additionalProperties": False})

    def read(self, given: JsonObject, config: BotConfig) -> JsonObject:
        """With defaults filled in. Raises `InvalidArguments`, naming every fault."""
        values, faults = {}, []
        for name, argument in self.arguments.items():
            # Models fill optional arguments with null or "".
            if name in given and (argument.required or given[name] not in (None, "")):
                value = given[name]
                if argument.kind.schema.get("type") in ("array", "object"):
                    value = json_in_text(value)
                try:
                    values[name] = argument.kind.read(value, config)
                except ValueError as fault:
                    faults.append(f"{name} {fault}")
            elif argument.default is not None:
                values[name] = argument.default
        self._check_names(given, faults)
        return values


def _as_integer(value: Any) -> int | None:
    if isinstance(value, str):
        return int(value) if _INTEGER.fullmatch(value) else None
    # By exact type, because True is an int too.
    if type(value) is int or (type(value) is float and value.is_integer()):
        return int(value)
    return None


def _read_opaque_id(value: Any, config: BotConfig) -> str:
    text = str(value) if type(value) is int else value
    if not (isinstance(text, str) and 0 < len(text) <= _LONGEST_OPAQUE_ID and text.isprintable() and " " not in text):
        raise ValueError("must be an id exactly as the bot gave it, as a string")
    return text


def _read_id(value: Any, config: BotConfig, lowest: int) -> str:
    if not dialect_for(config.protocol).has_numeric_ids:
        return _read_opaque_id(value, config)
    number = _as_integer(value)
    if number is None or not lowest <= number <= _LARGEST_ID:
        raise ValueError(f"must be a {'positive ' if lowest > 0 else ''}whole number, or its digits as a string")
    return str(number)


def read_account_id(value: Any, config: BotConfig) -> str:
    text = _read_id(value, config, 1)
    # A QQ bot may read "030001" or "3.0001e4" as 30001, which would slip past a rule on that group.
    if config.platform == "qq" and _NUMBER.fullmatch(text) and not re.fullmatch(r"[1-9][0-9]*", text):
        raise ValueError("must be written in plain digits, with no leading zero")
    return text


def read_message_id(value: Any, config: BotConfig) -> str:
    return _read_id(value, config, -_LARGEST_ID)


def _read_string(value: Any, config: BotConfig) -> str:
    if not isinstance(value, str):
        raise ValueError("must be a string")
    return value


def read_text(value: Any, config: BotConfig) -> str:
    text = _read_string(value, config)
    if _CQ_CODE.search(text):
        raise ValueError("holds a CQ code, which is never sent; use plain text, or at, face and reply segments")
    return text


def _read_name(value: Any, config: BotConfig) -> str:
    if not read_text(value, config).strip():
        raise ValueError("must not be empty")
    return str(value)


def _read_file_name(value: Any, config: BotConfig) -> str:
    name = _read_name(value, config)
    if not name.isprintable() or len(name.encode()) > 255 or re.search(r"[/\\:]|^\.", name):
        raise ValueError("must be a plain file name such as notes.txt, not a path")
    return name


def _read_switch(value: Any, config: BotConfig) -> bool:
    if not (isinstance(value, bool) or value in ("true", "false")):
        raise ValueError("must be true or false")
    return value in (True, "true")


def _read_object(value: Any, config: BotConfig) -> JsonObject:
    if not isinstance(value, dict):
        raise ValueError("must be an object")
    return value


def moment_of(text: str) -> float:
    """In Unix seconds."""
    if re.fullmatch(r"[0-9]{9,10}", text):
        return float(text)
    return parse_moment(text)


def _read_moment(value: Any, config: BotConfig) -> str:
    text = str(value)
    if len(text) <= _LONGEST_MOMENT:
        with suppress(InvalidInput, OverflowError, OSError):
            moment_of(text)
            return text
    raise ValueError("must be a time like 2027-01-31T14:30, Unix seconds, or a duration ago like 2h")


def integer(lowest: int, highest: int) -> ArgumentKind:
    def read(value: Any, config: BotConfig) -> int:
        number = _as_integer(value)
        if number is None or not lowest <= number <= highest:
            raise ValueError(f"must be a whole number from {lowest} to {highest}")
        return number

    return ArgumentKind({"type": "integer", "minimum": lowest, "maximum": highest}, read)


def choice(*options: str) -> ArgumentKind:
    def read(value: Any, config: BotConfig) -> str:
        if value not in options:
            raise ValueError(f"must be {' or '.join(options)}")
        return str(value)

    return ArgumentKind({"type": "string", "enum": list(options)}, read)


_STRING = {"type": "string"}
ACCOUNT_ID = ArgumentKind(_STRING, read_account_id)
MESSAGE_ID = ArgumentKind(_STRING, read_message_id)
OPAQUE_ID = ArgumentKind(_STRING, _read_opaque_id)
STRING = ArgumentKind(_STRING, _read_string)
TEXT = ArgumentKind(_STRING, read_text)
NAME = ArgumentKind(_STRING, _read_name)
FILE_NAME = ArgumentKind(_STRING, _read_file_name)
MOMENT = ArgumentKind(_STRING, _read_moment)
SWITCH = ArgumentKind({"type": "boolean"}, _read_switch)
OBJECT = ArgumentKind({"type": "object", "additionalProperties": True}, _read_object)
