"""Turns `POST /NAME` into a call of the operation of that name, and sends its answer or its stream."""

import asyncio
import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from doorward.api.protocol import PULSE_SECONDS, WORDINGS_HEADER
from doorward.control.answers import encode_answer
from doorward.control.auth import admit
from doorward.control.components import Components
from doorward.control.operations import OPERATIONS
from doorward.errors import DoorwardError, NotFound
from doorward.turns import Turns
from doorward.words import phrase

log = logging.getLogger(__name__)


class ControlApp:
    def __init__(self, daemon: Components) -> None:
        self._daemon = daemon

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        response = _ControlResponse(request, send, self._daemon.operator_turns)
        try:
            started = await self._start_operation(request)
            if isinstance(started, AsyncGenerator):
                # The first item is awaited here, so that a stream that cannot start is an ordinary failure.
                answer = await anext(started, None)
            else:
                answer = await started
        except ClientDisconnect:
            return
        except DoorwardError as error:
            await response.fail(error.code, error.message)
            return
        except Exception:
            log.exception("The operation %s failed unexpectedly", request.url.path)
            await response.fail("internal", phrase("The daemon met an internal error. See `doorward logs`."))
            return
        if isinstance(started, AsyncGenerator):
            await response.stream(answer, started)
        else:
            await response.answer(answer)

    async def _start_operation(self, request: Request) -> Any:
        name = request.scope["path"].removeprefix("/")
        operation = OPERATIONS.get(name)
        if operation is None or request.method != "POST":
            raise NotFound(phrase("The daemon has no operation {name}.", name=name))
        body = await request.body()
        actor = admit(request, operation.needs, self._daemon.passphrase)
        return operation.function(self._daemon, actor, **operation.read_arguments(body))


class _ControlResponse:
    def __init__(self, request: Request, send: Send, turns: Turns) -> None:
        self._request = request
        self._send = send
        self._turns = turns
        self._with_wordings = WORDINGS_HEADER in request.headers
        self._writing = asyncio.Lock()  # keeps a pulse out of the middle of a line

    async def answer(self, value: object, status: int = 200) -> None:
        await self._start(status)
        async for chunk in encode_answer(value, self._turns, with_wordings=self._with_wordings):
            is_last = chunk.endswith(b"\n")  # JSON escapes every other line break
            await self._send({"type": "http.response.body", "body": chunk, "more_body": not is_last})

    async def fail(self, code: str, message: str) -> None:
        await self.answer({"error": code, "message": message}, status=400)

    async def stream(self, first: object, rest: AsyncGenerator[object, None]) -> None:
        """Until it ends or the reader leaves. A fault midway leaves the body unfinished, which the reader reports."""
        async with aclosing(rest):
            await self._start(200)
            writer = asyncio.create_task(self._write_items(first, rest))
            reader_left = asyncio.ensure_future(self._request.receive())
            pulses = asyncio.create_task(self._write_pulses())
            try:
                await asyncio.wait([writer, reader_left], return_when=asyncio.FIRST_COMPLETED)
            finally:
                for task in writer, reader_left, pulses:
                    task.cancel()
                await asyncio.wait([writer])  # the generator cannot be closed while the writer is inside it
        if not writer.cancelled() and writer.exception():
            log.error("A stream to the operator broke off", exc_info=writer.exception())

    async def _start(self, status: int) -> None:
        headers = [(WORDINGS_HEADER.encode(), b"1")] if self._with_wordings else []
        await self._send({"type": "http.response.start", "status": status, "headers": headers})

    async def _write_items(self, first: object, rest: AsyncGenerator[object, None]) -> None:
        item = first
        while item is not None:
            await self._write_line(item)
            item = await anext(rest, None)
        await self._send({"type": "http.response.body"})

    async def _write_pulses(self) -> None:
        while True:
            await asyncio.sleep(PULSE_SECONDS)
            async with self._writing:
                await self._write(b"\n")

    async def _write_line(self, value: object) -> None:
        async with self._writing:
            async for chunk in encode_answer(value, self._turns, with_wordings=self._with_wordings):
                await self._write(chunk)

    async def _write(self, chunk: bytes) -> None:
        await self._send({"type": "http.response.body", "body": chunk, "more_body": True})
