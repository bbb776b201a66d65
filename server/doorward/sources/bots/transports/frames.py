"""Turns the bytes that a bot sends into JSON, within limits, and names the faults of a link."""

import asyncio
import json
from typing import Any, NoReturn

from pydantic_core import from_json

from doorward.api.messages import JsonObject
from doorward.errors import DoorwardError
from doorward.words import phrase

LARGEST_FRAME = 32 << 20
# Room for 20,000 group members. Nothing else runs while Python frees or collects values, hence the bounds.
MOST_VALUES = 500_000
MOST_CONTAINERS = 100_000  # objects and lists
_LARGEST_FRAME_READ_AT_ONCE = 256 << 10
_LARGEST_FRAME_SEARCHED_AT_ONCE = 4 << 20


class LinkDown(DoorwardError):
    """Why there is no link to the bot."""

    code = "bot_down"


class WrongToken(LinkDown):
    def __init__(self) -> None:
        super().__init__(phrase("Wrong token: the bot refused it. Give the right one with `doorward bot set-token`."))


class TooManyValues(DoorwardError):
    """The frame is skipped and the link stays up, because what strangers post can make a frame large."""

    def __init__(self) -> None:
        super().__init__(f"The bot sent over {MOST_VALUES:,} values or {MOST_CONTAINERS:,} objects and lists at once.")


async def read_frame(frame: bytes | bytearray) -> JsonObject | None:
    """None for anything but a JSON object. Raises `TooManyValues`."""
    if len(frame) > _LARGEST_FRAME_READ_AT_ONCE:
        value = await asyncio.to_thread(_parse_large, frame)
    else:
        try:
            value = from_json(frame, allow_inf_nan=False, cache_strings="keys")
        except ValueError:
            value = _parse_and_mend(frame)
    return value if isinstance(value, dict) else None


def _parse_large(frame: bytes | bytearray) -> Any:
    if _may_have_too_many_values(frame):
        _check_value_count(frame)
    # Not `from_json`, which keeps every other thread waiting until it is done. The hook lets them run at each object.
    return _parse_and_mend(frame)


def _may_have_too_many_values(frame: bytes | bytearray) -> bool:
    """A quick count that takes in the strings too, so it is never too low."""
    if len(frame) > _LARGEST_FRAME_SEARCHED_AT_ONCE:
        return True
    containers = frame.count(b"[") + frame.count(b"{")
    return containers > MOST_CONTAINERS or frame.count(b",") + containers > MOST_VALUES


def _check_value_count(frame: bytes | bytearray) -> None:
    """Counts the commas and opening brackets outside strings, so that what people write in a chat adds nothing."""
    commas = containers = start = 0
    in_string = False
    while start < len(frame):
        end = start + _LARGEST_FRAME_READ_AT_ONCE
        chunk = bytes(frame[start:end]).replace(b"\\\\", b"").replace(b'\\"', b"")
        if chunk.endswith(b"\\"):
            end += 1  # the character that it escapes
        pieces = chunk.split(b'"')  # they alternate between outside and inside a string
        outside = b"".join(pieces[int(in_string) :: 2])
        commas += outside.count(b",")
        containers += outside.count(b"[") + outside.count(b"{")
        if containers > MOST_CONTAINERS or commas + containers > MOST_VALUES:
            raise TooManyValues
        if len(pieces) % 2 == 0:
            in_string = not in_string
        start = end


def _parse_and_mend(frame: bytes | bytearray) -> Any:
    hook = _mend if _may_hold_half_an_emoji(frame) else _keep
    try:
        return json.loads(frame.decode(errors="replace"), object_hook=hook, parse_constant=_refuse_constant)
    except (ValueError, RecursionError):
        return None


def _may_hold_half_an_emoji(frame: bytes | bytearray) -> bool:
    """Decoding replaces one that came as bytes, so only an escape can leave one."""
    return len(frame) > _LARGEST_FRAME_SEARCHED_AT_ONCE or b"\\ud" in frame or b"\\uD" in frame


def _mend(fields: JsonObject) -> JsonObject:
    """QQ cuts names in the middle of an emoji, and one such name must not cost a whole member list."""
    for key, value in fields.items():
        if isinstance(value, str) and not value.isascii():
            fields[key] = value.encode(errors="replace").decode()
    return fields


def _keep(fields: JsonObject) -> JsonObject:
    return fields


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")
