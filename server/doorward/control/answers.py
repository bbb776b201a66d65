"""Encodes an answer for the operator, with its wordings if they were asked for. See `doorward.api.protocol`.

One answer can hold dozens of cards of a megabyte each, so it is encoded a piece at a time.
"""

import json
from collections.abc import AsyncIterator, Iterator
from typing import Any

from pydantic_core import PydanticSerializationError, to_json

from doorward.turns import TimeSlice, Turns
from doorward.words import Phrase

_CHUNK_BYTES = 256 * 1024
_VALUES_BETWEEN_PAUSES = 5000


async def encode_answer(answer: object, turns: Turns, *, with_wordings: bool) -> AsyncIterator[bytes]:
    """One line of JSON, in chunks."""
    time_slice = TimeSlice(turns)
    if with_wordings:
        answer = {"answer": answer, "wordings": await _find_wordings(answer, time_slice)}
    chunk = bytearray()
    for piece in _pieces(answer):
        chunk += piece
        if len(chunk) > _CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
        await time_slice.pause_if_spent()
    yield bytes(chunk + b"\n")


def _pieces(value: object) -> Iterator[bytes]:
    """Goes down to the first list, and encodes each of its items, such as a card or a row, in one step."""
    if isinstance(value, dict):
        yield b"{"
        for index, (key, item) in enumerate(list(value.items())):
            yield b"%b%b:" % (b"," if index else b"", _encode(str(key)))
            yield from _pieces(item)
        yield b"}"
    elif isinstance(value, list | tuple):
        yield b"["
        for index, item in enumerate(list(value)):
            if index:
                yield b","
            if isinstance(value, tuple):  # a stream's topic with its news, which may hold a list in turn
                yield from _pieces(item)
            else:
                yield _encode(item)
        yield b"]"
    else:
        yield _encode(value)


def _encode(value: object) -> bytes:
    try:
        return to_json(value)  # several times faster than `json` on a large card
    except PydanticSerializationError:  # a nickname or a path may hold half a surrogate pair, which only `json` escapes
        return json.dumps(value).encode()


async def _find_wordings(answer: object, time_slice: TimeSlice) -> list[list[Any]]:
    found = []
    visited = 0
    # The answer may itself be a phrase, so the search starts one level above it. A path leaves that level out.
    containers: list[tuple[tuple[str | int, ...], Any]] = [((), [answer])]
    while containers:
        path, container = containers.pop()
        entries = container.copy().items() if isinstance(container, dict) else enumerate(container)
        for key, value in entries:
            if isinstance(value, Phrase):
                found.append([(*path, key)[1:], value.wording])
            elif value and isinstance(value, (dict, list, tuple)):
                containers.append(((*path, key), value))
            visited += 1
            if visited % _VALUES_BETWEEN_PAUSES == 0:
                await time_slice.pause_if_spent()
    return found
