"""The limits on what an upstream sends, and a parser for large messages that lets the event loop go on."""

import codecs
import json
import re
from contextlib import suppress
from functools import partial
from typing import Any

from pydantic_core import from_json

from doorward.redaction.marks import TRUNCATED
from doorward.worker_thread import WorkerThread

# Room for the most media that a result may hold, in base64 and with a structured copy.
LONGEST_MESSAGE = 32 << 20
MOST_VALUES = 500_000
LARGEST_PARSED_AT_ONCE = 128 << 10
NOT_VALID = "The reply is not a valid MCP result."

DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)  # NaN would break the client's parser

# Parsing takes its time for values, and next to none for a long text.
_LARGEST_PLAIN_RESULT = 2 << 20
_MOST_PLAIN_VALUES = 32_000
_PIECE = 64 << 10
_SMALL_VALUE = 8 << 10
_BLANKS = re.compile(r"[ \t\r\n]{0,4096}")
# Never ends inside an escape, nor between the two escapes that spell one emoji.
_TEXT_PIECE = re.compile(r'(?:[^"\\]{1,512}|\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\[^u]){0,512}+')

_PARSER_THREAD = WorkerThread("upstream-messages")


class ReplyTooLong(Exception):
    """A reply came, and was dropped unread."""


def plain_result(line: bytearray) -> tuple[int, dict[str, Any]] | None:
    """The id and result of a well-formed reply that is quick to parse. Any other line needs the forgiving parsers."""
    if len(line) > _LARGEST_PLAIN_RESULT:
        return None
    if len(line) > LARGEST_PARSED_AT_ONCE and sum(map(line.count, b",[{")) > _MOST_PLAIN_VALUES:
        return None
    try:
        message = from_json(line, allow_inf_nan=False, cache_strings="keys")
    except ValueError:
        return None
    if type(message) is not dict or len(message) != 3 or message.get("jsonrpc") != "2.0":
        return None
    request_id, result = message.get("id"), message.get("result")
    return (request_id, result) if type(request_id) is int and type(result) is dict else None


async def parse_large(upstream: str, data: bytes | bytearray) -> Any:
    """Raises `ValueError`, or `ReplyTooLong` if it holds too many values. Only a result keeps its bulk."""
    message = await _PARSER_THREAD.run(upstream, partial(_parse_or_fault, data))
    if isinstance(message, Exception):
        raise message
    if isinstance(message, dict):
        message.pop("params", None)
        if isinstance(message.get("error"), dict):
            text = f"{TRUNCATED} The text of this error was left out, because it is very long."
            message["error"] = {"code": message["error"].get("code"), "message": text}
    return message


def _parse_or_fault(data: bytes | bytearray) -> Any:
    """A fault is returned without its traceback, which would keep all that was parsed until a full collection."""
    try:
        return _PiecewiseParser(data).parse()
    except ReplyTooLong:
        return ReplyTooLong()
    except (ValueError, RecursionError):
        return ValueError(NOT_VALID)


class _PiecewiseParser:
    """A JSON library keeps the interpreter lock for a whole document, even in a thread. This feeds it small pieces."""

    def __init__(self, data: bytes | bytearray) -> None:
        pieces = (bytes(data[start : start + _PIECE]) for start in range(0, len(data), _PIECE))
        self._text = "".join(codecs.iterdecode(pieces, "utf-8-sig", "replace"))
        self._at = 0
        self._values = 0

    def parse(self) -> Any:
        value = self._value()
        if self._next_character():
            raise ValueError("something follows the message")
        return value

    def _value(self) -> Any:
        first = self._next_character()
        self._count(1)
        if first == '"':
            return self._string()
        window = self._text[self._at : self._at + _SMALL_VALUE]
        with suppress(json.JSONDecodeError):  # it is malformed, or a container that goes on beyond the window
            value, length = DECODER.raw_decode(window)
            if first in "[{":
                self._count(sum(window.count(sign, 1, length) for sign in ",[{"))
            self._at += length
            return value
        if self._take("["):
            return self._rest_of_array()
        self._expect("{")
        return self._rest_of_object()

    def _rest_of_array(self) -> list[Any]:
        items: list[Any] = []
        while not self._take("]"):
            if items:
                self._expect(",")
            items.append(self._value())
        return items

    def _rest_of_object(self) -> dict[str, Any]:
        members: dict[str, Any] = {}
        while not self._take("}"):
            if members:
                self._expect(",")
            name = self._string()
            self._expect(":")
            members[name] = self._value()
        return members

    def _string(self) -> str:
        self._expect('"')
        pieces = []
        while piece := self._match(_TEXT_PIECE):
            pieces.append(DECODER.decode(f'"{piece}"'))
        self._expect('"')
        return "".join(pieces)

    def _count(self, values: int) -> None:
        self._values += values
        if self._values > MOST_VALUES:
            raise ReplyTooLong

    def _match(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self._text, self._at)
        assert found  # each pattern also matches nothing
        self._at = found.end()
        return found[0]

    def _next_character(self) -> str:
        while self._match(_BLANKS):
            pass
        return self._text[self._at : self._at + 1]

    def _take(self, sign: str) -> bool:
        is_there = self._next_character() == sign
        if is_there:
            self._at += 1
        return is_there

    def _expect(self, sign: str) -> None:
        if not self._take(sign):
            raise ValueError(f"{sign} is expected at character {self._at}")
