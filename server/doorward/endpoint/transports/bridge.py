"""The daemon's end of the stdio bridge. `doorward.bridge` describes what passes between the two."""

import asyncio
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import to_json

from doorward.bridge import SIGNAL
from doorward.endpoint.jsonrpc import LARGEST_MESSAGE, Rejection, too_large
from doorward.endpoint.service import McpService
from doorward.endpoint.transports.admission import BridgeGreeting, PassphraseCheck, admit_bridge
from doorward.endpoint.transports.session import DuplexSession
from doorward.errors import DoorwardError, PassphraseRequired, Refusal
from doorward.gate.caller import Caller
from doorward.mcp_compat.wire import EDGE_BYTES
from doorward.serving import private_socket

_GREETING_SECONDS = 10
_FAREWELL_SECONDS = 2


class _BridgeConnection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.lost: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._reader = reader
        self._writer = writer

    @property
    def is_backed_up(self) -> bool:
        return self._writer.transport.get_write_buffer_size() > 0

    async def read_line(self) -> bytes:
        """Empty once the bridge is gone. A line that is too long is passed over, and raises `Rejection`."""
        head = tail = b""
        while True:
            try:
                line = await self._reader.readuntil(b"\n")
            except asyncio.LimitOverrunError as overrun:
                part = await self._reader.readexactly(overrun.consumed)
                head, tail = head or part[:EDGE_BYTES], part[-EDGE_BYTES:]
            except (asyncio.IncompleteReadError, OSError):
                self._mark_lost()
                return b""
            else:
                if head:
                    raise too_large(head, tail + line)
                return line

    async def send(self, message: bytes) -> None:
        if self.lost.done() or self._writer.is_closing():
            return
        try:
            self._writer.write(message + b"\n")
            await self._writer.drain()
        except OSError:
            self._mark_lost()

    async def close(self, cause: DoorwardError | None) -> None:
        farewell = b"" if cause is None else to_json({"code": cause.code, "message": cause.message})
        try:
            with suppress(OSError):  # which a time-out is
                async with asyncio.timeout(_FAREWELL_SECONDS if cause else None):
                    await self.send(SIGNAL + farewell)
                    self._mark_lost()
                    self._writer.close()
                    await self._writer.wait_closed()
        finally:
            self._mark_lost()
            self._writer.transport.abort()

    def _mark_lost(self) -> None:
        if not self.lost.done():
            self.lost.set_result(None)


class BridgeServer:
    def __init__(self, service: McpService, path: Path, passphrase: PassphraseCheck) -> None:
        self._service = service
        self._passphrase = passphrase
        self._path = path
        self._server: asyncio.Server | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        passphrase.changes.listen(lambda _: self._end_those_without_token())

    async def open(self) -> None:
        listener = private_socket(self._path)
        self._server = await asyncio.start_unix_server(self._accept, sock=listener, limit=LARGEST_MESSAGE)

    async def close(self) -> None:
        """Call it once their streams have been ended."""
        if self._server is not None:
            self._server.close()
            with suppress(OSError):
                self._path.unlink()
        if self._tasks:
            _, late = await asyncio.wait(self._tasks, timeout=_FAREWELL_SECONDS)
            for task in late:
                task.cancel()

    def _end_those_without_token(self) -> None:
        """They were let in with no passphrase, or with one that no longer counts."""
        if self._passphrase.is_set:
            message = "The operator set a new passphrase. Connect again with the client's token or that passphrase."
            self._service.streams.end(
                lambda stream: not stream.is_on_port and stream.caller.fingerprint is None, PassphraseRequired(message)
            )

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._serve(_BridgeConnection(reader, writer)))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: writer.transport.abort())

    async def _serve(self, connection: _BridgeConnection) -> None:
        try:
            caller = await self._admit(connection)
            with self._service.streams.open(caller) as stream:
                await connection.send(SIGNAL)
                session = DuplexSession(self._service, caller, connection)
                await session.run(stream, self._read(connection, session))
                await connection.close(stream.ended.result() if stream.ended.done() else None)
        except DoorwardError as refusal:
            await connection.close(refusal)

    async def _admit(self, connection: _BridgeConnection) -> Caller:
        try:
            async with asyncio.timeout(_GREETING_SECONDS):
                greeting = BridgeGreeting.model_validate_json(await connection.read_line())
        except (TimeoutError, ValidationError):
            raise Refusal("This socket is for `doorward mcp`, of the same version as the daemon.") from None
        return await admit_bridge(self._service.gate, self._passphrase, greeting)

    async def _read(self, connection: _BridgeConnection, session: DuplexSession) -> None:
        while True:
            message = None
            try:
                line = await connection.read_line()
                if not line:
                    return
                if line == SIGNAL + b"\n":
                    break
                if not line.isspace():
                    message = await self._service.reader.read(session.caller, line)
                    session.receive(message)
            except Rejection as rejection:
                if rejection.reply_to in session.open_requests:  # a misread id must not fail a call that may yet run
                    rejection.reply_to = None
                await connection.send(rejection.encode(message.id if message else None, session.version))
            await asyncio.sleep(0)  # a full buffer must not starve the calls that it has started, or other clients
        # The input has ended. Reading on is how a bridge that dies while it waits is noticed.
        waits = [asyncio.create_task(session.finish()), asyncio.create_task(_read_to_end(connection))]
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for wait in waits:
                wait.cancel()


async def _read_to_end(connection: _BridgeConnection) -> None:
    while not connection.lost.done():
        with suppress(Rejection):
            await connection.read_line()
