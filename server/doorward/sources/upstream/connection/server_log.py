"""What an upstream prints or logs, stored at a pace that holds up nothing but that upstream."""

import asyncio
import json
import time
from collections import deque
from functools import partial
from pathlib import Path

from doorward.api.messages import JsonObject
from doorward.logs import SourceLog
from doorward.redaction import Redactor
from doorward.redaction.marks import TRUNCATED

LONGEST_LOG_LINE = 1 << 18
# None of a long line is kept: a cut could leave half of a secret unrecognised.
LONG_LINE_NOTE = f"{TRUNCATED} A very long line was left out."

_MOST_MESSAGES_A_SECOND = 200
_MOST_WAITING_CHARACTERS = 1 << 18
_WORK_SECONDS = 0.003
_REST_SECONDS = 0.02
_CLOSING_SECONDS = 1


class UpstreamLog:
    def __init__(self, upstream: str, path: Path, redactor: Redactor) -> None:
        self._upstream = upstream
        self._redactor = redactor
        self._file = SourceLog(path, redactor)
        self._waiting: deque[str] = deque()
        self._waiting_characters = 0
        self._writer: asyncio.Task[None] | None = None
        self._worked_seconds = 0.0  # since the last rest
        self._second = 0
        self._messages_in_second = 0

    def write(self, text: str) -> None:
        self._waiting.append(text)
        self._waiting_characters += len(text)
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write_waiting())

    async def write_output(self, line: str) -> None:
        """A line of stderr or stdout. The caller reads no more until it is stored, so a flood slows its own server."""
        self.write(line if len(line) <= LONGEST_LOG_LINE else LONG_LINE_NOTE)
        assert self._writer
        await asyncio.wait([self._writer])

    def write_message(self, message: JsonObject) -> None:
        """An MCP log message. Replies come on the same stream and must not wait, so a flood is dropped."""
        second = int(time.monotonic())
        if second != self._second:
            self._second, self._messages_in_second = second, 0
        if self._waiting_characters > _MOST_WAITING_CHARACTERS:
            self._messages_in_second = max(self._messages_in_second, _MOST_MESSAGES_A_SECOND)
        self._messages_in_second += 1
        if self._messages_in_second <= _MOST_MESSAGES_A_SECOND:
            data = message.get("data", LONG_LINE_NOTE)
            text = data if isinstance(data, str) else json.dumps(data)
            self.write(f"[{message.get('level')}] {text}")
        elif self._messages_in_second == _MOST_MESSAGES_A_SECOND + 1:
            self.write(f"{TRUNCATED} Further log messages of this second were left out.")

    async def close(self) -> None:
        if self._writer is not None:
            await asyncio.wait([self._writer], timeout=_CLOSING_SECONDS)
            self._writer.cancel()
        self._file.close()

    async def _write_waiting(self) -> None:
        while self._waiting:
            text = self._waiting.popleft()
            for line in text.split("\n"):
                started = time.monotonic()
                await self._redactor.run(self._upstream, line, partial(self._file.write, line))
                self._worked_seconds += time.monotonic() - started
                if self._worked_seconds > _WORK_SECONDS:
                    self._worked_seconds = 0.0
                    await asyncio.sleep(_REST_SECONDS)
            self._waiting_characters -= len(text)
