"""Finds the secrets in a part of a file by what comes before it: a table's header, or the name of a block.

It reads the part once more with the lines before it, and the file's first lines. Never the whole: it may be a huge log.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from math import ceil
from typing import NamedTuple

from doorward.api.messages import JsonObject
from doorward.errors import DoorwardError
from doorward.sources.upstream.calls.rereading import Reader, text_unless_failed
from doorward.sources.upstream.marks.call import MarkedCall, gives_text
from doorward.sources.upstream.marks.lines import SecretLines

_TAIL = re.compile(r"(?i)tail(?:_?lines)?|last_?lines")
_START = re.compile(r"(?i)(?:line_?|byte_?)?offset|(?:start|from)_?line|line_?start|start(?:_?index)?")
_LENGTH = re.compile(r"(?i)head(?:_?lines)?|limit|(?:max_?)?length|count|(?:max_?|num_?|n_)?lines|line_?count")
_END = re.compile(r"(?i)(?:end|to)_?line|line_?end|end")
_LINES_BEFORE = 2000
_FIRST_LINES = 20
_USUAL_LENGTH = 2000


class _WiderRead(NamedTuple):
    arguments: JsonObject
    added: int  # how much earlier it starts, in lines or whatever else the tool counts
    first_lines: JsonObject | None  # the read of those, if it may not reach them


@lru_cache(maxsize=1024)
def starts_a_part(key: str) -> bool:
    return bool(_TAIL.fullmatch(key) or _START.fullmatch(key))


@dataclass
class PartReader:
    call: MarkedCall
    parameters: JsonObject  # of its tool
    read: Reader

    async def secret_lines(self, key: str, result: JsonObject) -> SecretLines | None:
        """`key` is the argument that says where the part starts."""
        call, part = self.call, text_unless_failed(result)
        file = call.targets.only_file
        if not part or file is None or "://" in file or not gives_text(call.tool):
            return None
        wider = self._wider_read(key)
        if wider is None:
            return None
        text = await self._text(wider.arguments) or part
        first_lines = ""
        if wider.first_lines is not None and (text.count("\n") >= wider.added or not _TAIL.fullmatch(key)):
            first_lines = await self._text(wider.first_lines)
        last_read = call.memory.last_read(call.client, file)
        read_before = (last_read.text if last_read and last_read.has_secrets else None) or ""
        job = partial(self._find, read_before, first_lines, text, part, wider.added)
        return await call.redactor.run(call.client, [read_before, first_lines, text], job)

    def _wider_read(self, key: str) -> _WiderRead | None:
        arguments = self.call.sent
        position = arguments[key]
        if not isinstance(position, int | float) or not 0 < abs(position) < 1 << 53:
            return None
        position = ceil(position)
        length_key = next(filter(_LENGTH.fullmatch, self.parameters), None)
        end_key = next(filter(_END.fullmatch, self.parameters), None)
        first_lines = None
        if length_key or end_key:
            first_lines = {name: value for name, value in arguments.items() if name != key}
            first_lines[length_key or str(end_key)] = _FIRST_LINES
        if _TAIL.fullmatch(key):
            added = self._room(key, position)
            return _WiderRead(arguments | {key: position + added}, added, first_lines)

        origin = int("line" in key.lower() and "offset" not in key.lower())  # lines are numbered from 1
        if position == origin:
            return None
        if first_lines is not None:
            first_lines[key] = origin
        added = _LINES_BEFORE if position < 0 else min(_LINES_BEFORE, position - origin)  # below 0 counts from the end
        wider = dict(arguments)
        if length_key and not arguments.get(end_key or ""):
            length = arguments.get(length_key) or self.parameters[length_key].get("default")
            if not isinstance(length, int):
                length = _USUAL_LENGTH
            added = min(added, self._room(length_key, length))
            wider[length_key] = length + added
        wider[key] = position - added
        return _WiderRead(wider, added, None if wider[key] == origin else first_lines)

    def _room(self, key: str, given: int) -> int:
        """How much the schema lets it add to an argument."""
        most = self.parameters.get(key, {}).get("maximum")
        if isinstance(most, int):
            return max(min(_LINES_BEFORE, most - given), 0)
        return _LINES_BEFORE

    async def _text(self, arguments: JsonObject) -> str:
        with suppress(DoorwardError):
            _, result = await self.read(self.call.tool, arguments)
            return text_unless_failed(result) or ""
        return ""

    def _find(self, read_before: str, first_lines: str, text: str, part: str, added: int) -> SecretLines:
        redactor, lines = self.call.redactor, SecretLines()
        lines.add(read_before, redactor.secret_spans(read_before))
        secrets = redactor.secret_spans(text)
        lines.add(text, secrets)
        if first_lines:  # as one table: a blank line would end it
            joined = "\n".join(filter(str.strip, f"{first_lines}\n{text}".split("\n")))
            lines.add(joined, redactor.secret_spans(joined))
        # A tool that counts characters or bytes can start in the middle of a secret.
        for start in {added, len(text.encode(errors="replace")[:added].decode(errors="ignore"))}:
            if text.startswith(part, start):
                end = start + len(part)
                inside = [(first, last) for first, last in secrets if first < end and last > start]
                lines.add(part, [(max(first, start) - start, min(last, end) - start) for first, last in inside])
        return lines
