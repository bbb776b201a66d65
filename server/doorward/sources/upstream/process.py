"""A stdio server. The SDK's own transport would drop stray output, buffer any line, and leave processes behind."""

import asyncio
import json
import os
import signal
import socket
import sys
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import anyio
from anyio.abc import ObjectStream
from mcp.shared.exceptions import ConnectionClosedError
from mcp.shared.message import SessionMessage
from mcp_types import CONNECTION_CLOSED, ErrorData, JSONRPCError, JSONRPCResponse, jsonrpc_message_adapter

from doorward.logs import SourceLog
from doorward.mcp_compat.private_names import ErrorMetadata, TransportStreams
from doorward.mcp_compat.wire import EDGE_BYTES, edge_fields
from doorward.redaction.marks import TRUNCATED
from doorward.sources.upstream.launch import Command
from doorward.sources.upstream.results import LONGEST_MESSAGE, NOT_VALID, TooLong

_KEEPER = Path(__file__).with_name("keeper.py")
_KEEPER_SECONDS = 5
_LAST_WORDS_SECONDS = 1
_CHUNK_BYTES = 1 << 16
_LONGEST_LOG_LINE = 1 << 18
_LINES_A_TURN = 50
_LOG_PAUSE_SECONDS = 0.02
_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)  # NaN would break the client's parser


class _Overlong(NamedTuple):
    head: bytes
    tail: bytes


class Process(ObjectStream[SessionMessage]):
    """Both ends are used by the SDK's dispatcher directly, with no task between it and the pipes."""

    def __init__(self, command: Command, log: SourceLog) -> None:
        self.has_closed = False  # its output ended before we ended it
        self.ending = ""  # how it exited
        self._command = command
        self._log = log
        self._logged = 0
        self._unsent: list[bytes] = []

    @asynccontextmanager
    async def open(self) -> AsyncIterator[TransportStreams]:
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                keeper = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-I", "-S", _KEEPER, str(theirs.fileno())),
                    stdin=asyncio.subprocess.PIPE,
                    stdout=asyncio.subprocess.PIPE,
                    stderr=asyncio.subprocess.PIPE,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
            assert keeper.stdin and keeper.stdout and keeper.stderr
            self._input, self._output = keeper.stdin, _lines(keeper.stdout, LONGEST_MESSAGE)
            errors = asyncio.create_task(self._log_all(_lines(keeper.stderr, _LONGEST_LOG_LINE)))
            ours.setblocking(False)
            try:
                await asyncio.get_running_loop().sock_sendall(ours, json.dumps(vars(self._command)).encode() + b"\n")
                yield self, self
            finally:
                await self._end(keeper, ours, errors)

    async def send(self, item: SessionMessage) -> None:
        if self._input.is_closing():
            self.has_closed = True
            raise anyio.BrokenResourceError
        if not self._unsent:
            asyncio.get_running_loop().call_soon(self._flush)  # one write for all the calls of this turn
        message = item.message
        self._unsent += message.__pydantic_serializer__.to_json(message, by_alias=True, exclude_unset=True), b"\n"

    async def receive(self) -> SessionMessage:
        async for line in self._output:
            if isinstance(line, _Overlong):
                fields = edge_fields(*line)
                if isinstance(fields.get("id"), int) and "method" not in fields:
                    return _failure(fields["id"], TooLong())
                await self._write_log(line)
                continue
            stray, message = _parse(line.decode(errors="replace"))
            if stray:
                await self._write_log(f"(stdout) {stray}")
            if message is not None:
                return message
        self.has_closed = True
        raise anyio.EndOfStream

    async def send_eof(self) -> None:
        self._flush()
        self._input.close()

    async def aclose(self) -> None:
        await self.send_eof()

    def _flush(self) -> None:
        if self._unsent and not self._input.is_closing():
            self._input.write(b"".join(self._unsent))
        self._unsent.clear()

    async def _end(
        self, keeper: asyncio.subprocess.Process, lifeline: socket.socket, errors: asyncio.Task[None]
    ) -> None:
        assert keeper.stdout
        self._input.close()
        with suppress(OSError):
            lifeline.shutdown(socket.SHUT_WR)
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(_KEEPER_SECONDS):
                    await self._output.aclose()
                    while await keeper.stdout.read(_CHUNK_BYTES):  # a server that is stuck writing cannot exit
                        pass
                    await keeper.wait()
                    await asyncio.wait([errors], timeout=_LAST_WORDS_SECONDS)
            with suppress(OSError):
                self.ending = lifeline.recv(4096).decode(errors="replace")
        finally:
            errors.cancel()
            if keeper.returncode is not None and keeper.returncode < 0:  # someone killed the keeper itself
                with suppress(OSError):
                    os.killpg(keeper.pid, signal.SIGKILL)

    async def _log_all(self, lines: AsyncIterator[bytes | _Overlong]) -> None:
        async for line in lines:
            await self._write_log(line if isinstance(line, _Overlong) else line.decode(errors="replace"))

    async def _write_log(self, line: str | _Overlong) -> None:
        # None of a long line is kept: a cut could leave half of a secret unrecognised.
        is_short = isinstance(line, str) and len(line) <= _LONGEST_LOG_LINE
        self._log.write(str(line) if is_short else f"{TRUNCATED} A very long line was left out.")
        self._logged += 1
        if self._logged % _LINES_A_TURN == 0:
            await asyncio.sleep(_LOG_PAUSE_SECONDS)  # a flood of output slows its own server, and nothing else


async def _lines(reader: asyncio.StreamReader, longest: int) -> AsyncGenerator[bytes | _Overlong, None]:
    begun, head, count = bytearray(), None, 0
    while chunk := await reader.read(_CHUNK_BYTES):
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            line = bytes(begun + end) if begun else end
            yield line if head is None else _Overlong(head, line[-EDGE_BYTES:])
            begun, head, count = bytearray(), None, count + 1
            if count % _LINES_A_TURN == 0:
                await asyncio.sleep(0)
        begun += rest
        if len(begun) > longest:
            head = head or bytes(begun[:EDGE_BYTES])
            del begun[:-EDGE_BYTES]
    if begun and head is None:
        yield bytes(begun)


def _parse(line: str) -> tuple[str, SessionMessage | None]:
    """What is not MCP in a line, and its message. Output without a line break runs into the reply that follows."""
    start = 0 if line.startswith("{") else line.find('{"')
    stray, fields = line[:start].strip("\ufeff \t\r"), None
    with suppress(ValueError, RecursionError):
        fields = _DECODER.decode(line[start:])
        message = jsonrpc_message_adapter.validate_python(fields, by_name=False)
        if not stray or isinstance(message, JSONRPCResponse | JSONRPCError):
            return stray, SessionMessage(message)
    match fields:
        case {"jsonrpc": _, "id": int(request_id), **rest} if not stray and "method" not in rest:
            return line, _failure(request_id, ValueError(NOT_VALID))  # or its caller would wait in vain
    return line.strip(), None


def _failure(request_id: int, cause: Exception) -> SessionMessage:
    reply = JSONRPCError(jsonrpc="2.0", id=request_id, error=ErrorData(code=CONNECTION_CLOSED, message=str(cause)))
    return SessionMessage(reply, ErrorMetadata(error_type=ConnectionClosedError, cause=cause))
