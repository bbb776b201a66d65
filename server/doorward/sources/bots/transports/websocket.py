"""WebSockets: the one that Doorward dials, and the one that a bot dials."""

import asyncio
import hmac
import json
import logging
import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from itertools import count
from typing import Any, NoReturn
from urllib.parse import parse_qs, urlsplit

from websockets.asyncio.client import connect
from websockets.asyncio.connection import Connection
from websockets.asyncio.server import Server, ServerConnection, serve
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.http11 import Request, Response
from websockets.protocol import State

from doorward.api.messages import JsonObject
from doorward.errors import OutcomeUnknown
from doorward.sources.bots.transports.base import CONNECT_SECONDS, BotSession, BotTransport, EventListener, unreachable
from doorward.sources.bots.transports.frames import (
    LARGEST_FRAME,
    TOKEN_REFUSED,
    LinkDown,
    WrongToken,
    is_reply,
    read_frame,
)

_DIAL_IN_SECONDS = 30
_POLICY_VIOLATION = 1008
_TOO_BIG = 1009
_FRAMES_A_TURN = 32
_OPTIONS: dict[str, Any] = {
    "logger": logging.Logger(__name__, logging.CRITICAL),  # its debug lines hold the token
    "ping_interval": None,  # a bot's library answers pings even when the bot hangs
    "compression": None,
    "max_size": LARGEST_FRAME,
    "open_timeout": CONNECT_SECONDS,
    "close_timeout": 0.5,
}


class WebSocketBotSession(BotSession):
    def __init__(self, socket: Connection, listener: EventListener) -> None:
        self.socket = socket
        self._listener = listener
        self._waiting: dict[str, asyncio.Future[JsonObject | None]] = {}
        self._echoes = count(1)
        self._is_accepted = False
        self.ended = asyncio.create_task(self._read())

    async def request(self, envelope: JsonObject) -> JsonObject:
        if self.socket.state is not State.OPEN or self.ended.done():
            await self.carry_events()
        echo = f"doorward-{next(self._echoes)}"
        answer = self._waiting[echo] = asyncio.get_running_loop().create_future()
        try:
            with suppress(ConnectionClosed):
                await self.socket.send(json.dumps({**envelope, "echo": echo}))
            reply: JsonObject | None = await answer
        finally:
            del self._waiting[echo]
        if reply is not None:
            return reply
        if not self._is_accepted:  # nothing but the greeting is sent before a first reply
            await self.carry_events()
        raise OutcomeUnknown("The link to the bot dropped before it answered.")

    async def carry_events(self) -> NoReturn:
        raise await asyncio.shield(self.ended)

    async def close(self) -> None:
        await self.socket.close()
        await self.ended

    async def _read(self) -> LinkDown:
        try:
            while True:
                for _ in range(_FRAMES_A_TURN):
                    self._take(await self.socket.recv(decode=False))
                await asyncio.sleep(0)  # a flood of events must not keep calls waiting
        except WrongToken as refusal:
            return refusal
        except ConnectionClosed as closed:
            if closed.rcvd and closed.rcvd.code == _POLICY_VIOLATION and not self._is_accepted:
                return WrongToken()
            if closed.sent and closed.sent.code == _TOO_BIG:
                return LinkDown(f"The bot sent a frame of over {LARGEST_FRAME >> 20} MiB.")
            return LinkDown("The link to the bot was closed.")
        finally:
            for answer in self._waiting.values():
                if not answer.done():
                    answer.set_result(None)

    def _take(self, raw: bytes) -> None:
        self.heard_at = time.monotonic()
        if (frame := read_frame(raw)) is None:
            return
        if not is_reply(frame):
            self._listener(frame)
            return
        if frame["retcode"] == TOKEN_REFUSED and not self._is_accepted:
            raise WrongToken
        answer = self._waiting.get(str(frame.get("echo")))
        if answer is not None and not answer.done():
            self._is_accepted = True
            answer.set_result(frame)


class ForwardWebSocketTransport(BotTransport):
    def __init__(self, url: str, headers: dict[str, str], listener: EventListener) -> None:
        self._url = url
        self._headers = headers
        self._listener = listener

    @asynccontextmanager
    async def open(self) -> AsyncIterator[BotSession]:
        try:
            socket = await connect(self._url, additional_headers=self._headers, proxy=None, **_OPTIONS)
        except InvalidStatus as error:
            status = error.response.status_code
            if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                raise WrongToken from None
            raise LinkDown(
                f"The bot answered HTTP {status} instead of opening a WebSocket. "
                "Check the path in its `url`, or write http:// if this is its HTTP port."
            ) from None
        except (OSError, ValueError, WebSocketException) as error:
            raise unreachable(self._url, error) from None
        session = WebSocketBotSession(socket, self._listener)
        try:
            yield session
        finally:
            await session.close()


class ReverseWebSocketTransport(BotTransport):
    """Listens on loopback. A bot may dial once for everything, or once for calls and once for events."""

    def __init__(self, port: int, token: str, listener: EventListener) -> None:
        self._port = port
        self._token = token
        self._listener = listener
        self._server: Server | None = None
        self._sessions: dict[
            bool, tuple[str | None, WebSocketBotSession]
        ] = {}  # by whether it takes calls, with its account
        self._knock = asyncio.Event()
        self._was_refused = False

    async def bind(self) -> None:
        try:
            self._server = self._server or await serve(
                self._converse,
                "127.0.0.1",
                self._port,
                process_request=self._screen,
                select_subprotocol=lambda _, offered: next(iter(offered), None),
                **_OPTIONS,
            )
        except OSError as error:
            cause = os.strerror(error.errno or 0)
            raise LinkDown(f"Cannot listen on port {self._port}: {cause}. Choose another for `listen`.") from None

    @asynccontextmanager
    async def open(self) -> AsyncIterator[BotSession]:
        await self.bind()
        if True not in self._sessions:
            self._knock.clear()
            self._was_refused = False
            with suppress(TimeoutError):
                async with asyncio.timeout(_DIAL_IN_SECONDS):
                    await self._knock.wait()
        if True not in self._sessions:
            if self._was_refused:
                raise LinkDown("Wrong token: a bot dialled in with another one. Give both sides the same token.")
            raise LinkDown(f"No bot has dialled in. Point its reverse WebSocket at ws://127.0.0.1:{self._port}.")
        _, session = self._sessions[True]
        try:
            yield session
        finally:
            await session.close()

    async def close(self) -> None:
        if self._server is not None:
            self._server.close()
            with suppress(TimeoutError):  # a peer that never finishes its handshake
                await asyncio.wait_for(self._server.wait_closed(), 1)

    def _screen(self, socket: ServerConnection, request: Request) -> Response | None:
        in_header = _header(request, "Authorization") or ""
        in_query = parse_qs(urlsplit(request.path).query).get("access_token", [""])[0]
        scheme, _, token = in_header.partition(" ")
        offered = token.strip() if scheme.lower() in ("bearer", "token") and token else in_query
        if not offered or not hmac.compare_digest(offered.encode(errors="replace"), self._token.encode()):
            self._was_refused = True
            self._knock.set()
            return socket.respond(HTTPStatus.UNAUTHORIZED, "Wrong token.\n")
        if any(account != _header(request, "X-Self-ID") for account, _ in self._sessions.values()):
            return socket.respond(HTTPStatus.CONFLICT, "Another account is connected. Give each bot its own port.\n")
        return None

    async def _converse(self, socket: ServerConnection) -> None:
        assert socket.request is not None
        takes_calls = (_header(socket.request, "X-Client-Role") or "").lower() != "event"
        if takes_calls in self._sessions:  # the bot has given that one up, though no close reached us
            self._sessions[takes_calls][1].socket.transport.abort()
        entry = self._sessions[takes_calls] = (
            _header(socket.request, "X-Self-ID"),
            WebSocketBotSession(socket, self._listener),
        )
        if takes_calls:
            self._knock.set()
        try:
            await asyncio.shield(entry[1].ended)
        finally:
            if self._sessions.get(takes_calls) is entry:
                del self._sessions[takes_calls]


def _header(request: Request, name: str) -> str | None:
    return next(iter(request.headers.get_all(name)), None)
