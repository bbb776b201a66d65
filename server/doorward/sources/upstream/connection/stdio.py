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
from typing import Any, NamedTuple

import anyio
from mcp.shared.exceptions import ConnectionClosedError
from mcp.shared.message import SessionMessage
from mcp_types import (
    CONNECTION_CLOSED,
    ErrorData,
    JSONRPCError,
    JSONRPCRequest,
    JSONRPCResponse,
    jsonrpc_message_adapter,
)

from doorward.mcp_compat.dispatcher import LineTransport
from doorward.mcp_compat.private_names import ErrorMetadata, TransportStreams
from doorward.mcp_compat.wire import EDGE_BYTES, edge_fields
from doorward.sources.upstream.connection.messages import (
    DECODER,
    LARGEST_PARSED_AT_ONCE,
    LONGEST_MESSAGE,
    NOT_VALID,
    ReplyTooLong,
    parse_large,
    plain_result,
)
from doorward.sources.upstream.connection.server_log import LONG_LINE_NOTE, LONGEST_LOG_LINE, UpstreamLog
from doorward.sources.upstream.launch import StdioLaunch
from doorward.words import phrase

_PARENT_SCRIPT = Path(__file__).with_name("stdio_parent.py")
_EXIT_SECONDS = 5
_LAST_OUTPUT_SECONDS = 1
_CHUNK_BYTES = 1 << 18
_LINES_A_TURN = 50


class _OverlongLine(NamedTuple):
    """The two ends of a line that was too long to keep."""

    head: bytes
    tail: bytes


class StdioTransport(LineTransport):
    """Both ends are used by the SDK's dispatcher directly, with no task between it and the pipes."""

    def __init__(self, upstream: str, launch: StdioLaunch, log: UpstreamLog) -> None:
        self.ended_by_itself = False  # its output ended before we ended it
        self.exit_cause = ""
        self._upstream = upstream
        self._launch = launch
        self._log = log
        self._unsent: list[bytes] = []

    @asynccontextmanager
    async def open(self) -> AsyncIterator[TransportStreams]:
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                parent = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-I", "-S", _PARENT_SCRIPT, str(theirs.fileno())),
                    stdin=asyncio.subprocess.PIPE,
                    stdout=asyncio.subprocess.PIPE,
                    stderr=asyncio.subprocess.PIPE,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                    limit=_CHUNK_BYTES,
                )
            assert parent.stdin and parent.stdout and parent.stderr
            self._input, self._output = parent.stdin, _lines(parent.stdout, LONGEST_MESSAGE)
            errors = asyncio.create_task(self._log_all(_lines(parent.stderr, LONGEST_LOG_LINE)))
            ours.setblocking(False)
            try:
                await asyncio.get_running_loop().sock_sendall(ours, json.dumps(vars(self._launch)).encode() + b"\n")
                yield self, self
            finally:
                await self._end(parent, ours, errors)

    async def send(self, item: SessionMessage) -> None:
        self.send_line(item.message.model_dump_json(by_alias=True, exclude_unset=True).encode())

    def send_line(self, message: bytes) -> None:
        if self._input.is_closing():
            self.ended_by_itself = True
            raise anyio.BrokenResourceError
        if not self._unsent:
            asyncio.get_running_loop().call_soon(self._flush)  # one write for all the calls of this turn
        self._unsent += message, b"\n"

    async def receive(self) -> SessionMessage:
        async for line in self._output:
            if isinstance(line, _OverlongLine):
                message = await self._drop(line.head, line.tail, ReplyTooLong())
            elif reply := plain_result(line):
                self.take_result(*reply)
                continue
            elif len(line) > LARGEST_PARSED_AT_ONCE:
                message = await self._read_large(line)
            else:
                stray, message = _parse(line.decode(errors="replace"))
                if stray:
                    await self._log.write_output(f"(stdout) {stray}")
            if message is not None:
                return message
        self.ended_by_itself = True
        raise anyio.EndOfStream

    async def send_eof(self) -> None:
        self._flush()
        self._input.close()

    async def aclose(self) -> None:
        await self.send_eof()

    async def _read_large(self, line: bytearray) -> SessionMessage | None:
        start = max(0, line.find(b'{"', 0, LARGEST_PARSED_AT_ONCE))
        if line.startswith(b"{"):
            start = 0
        elif stray := line[:start].decode("utf-8-sig", "replace").strip():
            await self._log.write_output(f"(stdout) {stray}")
        head, tail = bytes(line[start : start + EDGE_BYTES]), bytes(line[-EDGE_BYTES:])
        try:
            return _as_message(await parse_large(self._upstream, line[start:] if start else line))
        except ReplyTooLong as error:
            return await self._drop(head, tail, error)
        except ValueError:
            return await self._drop(head, tail, ValueError(NOT_VALID))

    async def _drop(self, head: bytes, tail: bytes, cause: Exception) -> SessionMessage | None:
        """If the line was a reply, its call fails with `cause`, so that it does not wait in vain."""
        fields = edge_fields(head, tail)
        if _is_reply(fields):
            return _failure(fields["id"], cause)
        await self._log.write_output(LONG_LINE_NOTE)
        return None

    def _flush(self) -> None:
        if self._unsent and not self._input.is_closing():
            self._input.write(b"".join(self._unsent))
        self._unsent.clear()

    async def _end(
        self, parent: asyncio.subprocess.Process, parent_socket: socket.socket, errors: asyncio.Task[None]
    ) -> None:
        assert parent.stdout
        self._input.close()
        with suppress(OSError):
            parent_socket.shutdown(socket.SHUT_WR)
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(_EXIT_SECONDS):
                    await self._output.aclose()
                    while await parent.stdout.read(_CHUNK_BYTES):  # a server that is stuck writing cannot exit
                        pass
                    await parent.wait()
                    await asyncio.wait([errors], timeout=_LAST_OUTPUT_SECONDS)
            with suppress(OSError):
                self.exit_cause = _exit_cause(parent_socket.recv(_CHUNK_BYTES))
        finally:
            errors.cancel()
            if parent.returncode is not None and parent.returncode < 0:  # someone killed the parent itself
                with suppress(OSError):
                    os.killpg(parent.pid, signal.SIGKILL)

    async def _log_all(self, lines: AsyncIterator[bytearray | _OverlongLine]) -> None:
        async for line in lines:
            if isinstance(line, _OverlongLine):
                await self._log.write_output(LONG_LINE_NOTE)
            else:
                await self._log.write_output(line.decode(errors="replace"))


async def _lines(reader: asyncio.StreamReader, longest: int) -> AsyncGenerator[bytearray | _OverlongLine, None]:
    unfinished = bytearray()
    overlong_head = None  # set while the unfinished line is too long; only its end is then kept
    count = 0
    while chunk := await reader.read(_CHUNK_BYTES):
        start = 0
        while (end := chunk.find(b"\n", start)) >= 0:  # many times quicker than `split` on a long line
            unfinished += chunk[start:end]
            start = end + 1
            if overlong_head is None:
                yield unfinished
            else:
                yield _OverlongLine(overlong_head, bytes(unfinished[-EDGE_BYTES:]))
            unfinished, overlong_head = bytearray(), None
            count += 1
            if count % _LINES_A_TURN == 0:
                await asyncio.sleep(0)
        unfinished += chunk[start:]
        if len(unfinished) > longest:
            overlong_head = overlong_head or bytes(unfinished[:EDGE_BYTES])
            del unfinished[:-EDGE_BYTES]
    if unfinished and overlong_head is None:
        yield unfinished


def _parse(line: str) -> tuple[str, SessionMessage | None]:
    """What is not MCP in a line, and its message. Output without a line break runs into the reply that follows."""
    start = 0 if line.startswith("{") else line.find('{"')
    stray, fields = line[:start].strip("\ufeff \t\r"), None
    with suppress(ValueError, RecursionError):
        fields = DECODER.decode(line[start:])
        item = _as_message(fields)
        if not stray or isinstance(item.message, JSONRPCResponse | JSONRPCError):
            return stray, item
    if not stray and isinstance(fields, dict) and "jsonrpc" in fields and _is_reply(fields):
        return line, _failure(fields["id"], ValueError(NOT_VALID))  # or its caller would wait in vain
    return line.strip(), None


def _is_reply(fields: dict[str, Any]) -> bool:
    return type(fields.get("id")) is int and "method" not in fields  # `isinstance` would take `true` for an id


def _as_message(fields: Any) -> SessionMessage:
    """Raises `ValueError`."""
    message = jsonrpc_message_adapter.validate_python(fields, by_name=False)
    if isinstance(message, JSONRPCRequest):
        f"{message.id}{message.method}".encode()  # an answer repeats these, and could not hold half an emoji
    return SessionMessage(message)


def _exit_cause(report: bytes) -> str:
    """The parent process's report, in words."""
    match report.decode(errors="replace").split("\0"):
        case ["exited", status]:
            return phrase("It exited with status {status}.", status=status)
        case ["signalled", number]:
            return phrase("It was ended by signal {number}.", number=number)
        case ["cannot run", reason, *program]:
            return phrase(
                "Cannot run {program}: {reason}. Check `command` and the PATH.", program="".join(program), reason=reason
            )
    return ""


def _failure(request_id: int, cause: Exception) -> SessionMessage:
    reply = JSONRPCError(jsonrpc="2.0", id=request_id, error=ErrorData(code=CONNECTION_CLOSED, message=str(cause)))
    return SessionMessage(reply, ErrorMetadata(error_type=ConnectionClosedError, cause=cause))
