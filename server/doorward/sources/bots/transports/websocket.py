"""WebSockets: the one that Doorward dials, and the one that a bot dials."""

import asyncio
import hmac
import json
import logging
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from itertools import count
from typing import Any, NamedTuple, NoReturn
from urllib.parse import parse_qs, urlsplit

from websockets.asyncio.client import connect
from websockets.asyncio.connection import Connection
from websockets.asyncio.server import Server, ServerConnection, serve
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.frames import CloseCode
from websockets.http11 import Request, Response
from websockets.protocol import State

from doorward.api.messages import JsonObject
from doorward.errors import OutcomeUnknown, cause_of
from doorward.sources.bots.fields import as_text
from doorward.sources.bots.transports.base import (
    CONNECT_SECONDS,
    BotEventListener,
    BotSession,
    BotTransport,
    unreachable,
)
from doorward.sources.bots.transports.frames import LARGEST_FRAME, LinkDown, TooManyValues, WrongToken, read_frame
from doorward.turns import TimeSlice, Turns
from doorward.words import phrase

log = logging.getLogger(__name__)

_DIAL_IN_SECONDS = 30
_ECHO = re.compile(rb'"echo":\s*"(doorward-[0-9]+)"')
_TOKEN_REFUSED = 1403  # a retcode
_OPTIONS: dict[str, Any] = {
    "logger": logging.Logger(__name__, logging.CRITICAL),  # its debug lines hold the token
    "ping_interval": None,  # a bot's library answers pings even when the bot hangs
    "compression": None,
    "max_size": LARGEST_FRAME,
    "open_timeout": CONNECT_SECONDS,
    "close_timeout": 0.5,
}


class WebSocketBotSession(BotSession):
    def __init__(self, socket: Connection, listener: BotEventListener) -> None:
        self.socket = socket
        self._listener = listener
        self._waiting: dict[str, asyncio.Future[JsonObject | None]] = {}
        self._echoes = count(1)
        self._is_accepted = False  # the bot has answered a call, so it took the token
        self.ended = asyncio.create_task(self._read())

    async def request(self, envelope: JsonObject) -> JsonObject:
        if self.socket.state is not State.OPEN or self.ended.done():
            raise await self._cause_of_end()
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
        if not self._is_accepted:
            # Only the read that asks who answers is sent before a first reply, so no outcome is in doubt.
            raise await self._cause_of_end()
        raise OutcomeUnknown(phrase("The link to the bot dropped before it answered."))

    async def carry_events(self) -> NoReturn:
        raise await self._cause_of_end()

    async def close(self) -> None:
        await self.socket.close()
        await self.ended

    async def _cause_of_end(self) -> LinkDown:
        return await asyncio.shield(self.ended)

    async def _read(self) -> LinkDown:
        """Reads frames until the socket ends, and gives the reason."""
        time_slice = TimeSlice(Turns())
        try:
            while True:
                raw = await self.socket.recv(decode=False)
                self.heard_at = time.monotonic()
                try:
                    frame = await read_frame(raw)
                except TooManyValues as fault:
                    self._skip(raw, fault)
                    continue
                if frame is not None:
                    self._take(frame)
                await time_slice.pause_if_spent()  # `recv` does not pause while frames are waiting
        except WrongToken as refusal:
            return refusal
        except ConnectionClosed as closed:
            if closed.rcvd and closed.rcvd.code == CloseCode.POLICY_VIOLATION and not self._is_accepted:
                return WrongToken()
            if closed.sent and closed.sent.code == CloseCode.MESSAGE_TOO_BIG:
                return LinkDown(phrase("The bot sent a frame of over {most} MiB.", most=LARGEST_FRAME >> 20))
            return LinkDown(phrase("The link to the bot was closed."))
        finally:
            for answer in self._waiting.values():
                if not answer.done():
                    answer.set_result(None)

    def _skip(self, raw: bytes, fault: TooManyValues) -> None:
        """If it was a reply, its caller need not wait for the time-out."""
        log.warning("A frame was skipped. %s", fault.message)
        echo = _ECHO.search(raw)
        answer = self._waiting.get(echo[1].decode()) if echo else None
        if answer is not None and not answer.done():
            answer.set_exception(OutcomeUnknown(fault.message))

    def _take(self, frame: JsonObject) -> None:
        is_reply = "retcode" in frame and "post_type" not in frame
        if not is_reply:
            self._listener(frame)
            return
        if frame["retcode"] == _TOKEN_REFUSED and not self._is_accepted:
            raise WrongToken
        answer = self._waiting.get(as_text(frame.get("echo")))
        if answer is not None and not answer.done():
            self._is_accepted = True
            answer.set_result(frame)


class ForwardWebSocketTransport(BotTransport):
    def __init__(self, url: str, headers: dict[str, str], listener: BotEventListener) -> None:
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
                phrase(
                    "The bot answered HTTP {status} instead of opening a WebSocket. "
                    "Check the path in its `url`, or write http:// if this is its HTTP port.",
                    status=status,
                )
            ) from None
        except (OSError, ValueError, WebSocketException) as error:
            raise unreachable(self._url, error) from None
        session = WebSocketBotSession(socket, self._listener)
        try:
            yield session
        finally:
            await session.close()


class _DialledIn(NamedTuple):
    account: str | None
    session: WebSocketBotSession


class ReverseWebSocketTransport(BotTransport):
    """Listens on loopback. A bot may dial once for everything, or once for calls and once for events."""

    def __init__(self, port: int, token: str, listener: BotEventListener) -> None:
        self._port = port
        self._token = token
        self._listener = listener
        self._server: Server | None = None
        self._dialled_in: dict[str, _DialledIn] = {}  # by role: "calls" (which may carry events too) or "events"
        self._dial_attempted = asyncio.Event()
        self._was_refused = False

    async def bind(self) -> None:
        try:
            self._server = self._server or await serve(
                self._serve_socket,
                "127.0.0.1",
                self._port,
                process_request=self._check_handshake,
                select_subprotocol=lambda _, offered: next(iter(offered), None),
                **_OPTIONS,
            )
        except OSError as error:
            cause = cause_of(error)
            raise LinkDown(
                phrase(
                    "Cannot listen on port {port}: {cause}. Choose another for `listen`.", port=self._port, cause=cause
                )
            ) from None

    @asynccontextmanager
    async def open(self) -> AsyncIterator[BotSession]:
        await self.bind()
        if "calls" not in self._dialled_in:
            self._dial_attempted.clear()
            self._was_refused = False
            with suppress(TimeoutError):
                async with asyncio.timeout(_DIAL_IN_SECONDS):
                    await self._dial_attempted.wait()
        if "calls" not in self._dialled_in:
            if self._was_refused:
                raise LinkDown(
                    phrase("Wrong token: a bot dialled in with another one. Give both sides the same token.")
                )
            raise LinkDown(
                phrase("No bot has dialled in. Point its reverse WebSocket at ws://127.0.0.1:{port}.", port=self._port)
            )
        session = self._dialled_in["calls"].session
        try:
            yield session
        finally:
            await session.close()

    async def close(self) -> None:
        if self._server is not None:
            self._server.close()
            with suppress(TimeoutError):  # a peer that never finishes its handshake
                await asyncio.wait_for(self._server.wait_closed(), 1)

    def _check_handshake(self, socket: ServerConnection, request: Request) -> Response | None:
        offered = _offered_token(request)
        if not offered or not hmac.compare_digest(offered.encode(errors="replace"), self._token.encode()):
            self._was_refused = True
            self._dial_attempted.set()
            return socket.respond(HTTPStatus.UNAUTHORIZED, "Wrong token.\n")
        if any(account != _header(request, "X-Self-ID") for account, _ in self._dialled_in.values()):
            return socket.respond(HTTPStatus.CONFLICT, "Another account is connected. Give each bot its own port.\n")
        return None

    async def _serve_socket(self, socket: ServerConnection) -> None:
        assert socket.request is not None
        is_for_events = (_header(socket.request, "X-Client-Role") or "").lower() == "event"
        role = "events" if is_for_events else "calls"
        if role in self._dialled_in:
            # The bot has given its earlier socket up, though no close reached us.
            self._dialled_in[role].session.socket.transport.abort()
        dialled_in = _DialledIn(_header(socket.request, "X-Self-ID"), WebSocketBotSession(socket, self._listener))
        self._dialled_in[role] = dialled_in
        if role == "calls":
            self._dial_attempted.set()
        try:
            await asyncio.shield(dialled_in.session.ended)
        finally:
            if self._dialled_in.get(role) is dialled_in:
                del self._dialled_in[role]


def _offered_token(request: Request) -> str:
    scheme, _, token = (_header(request, "Authorization") or "").partition(" ")
    if scheme.lower() in ("bearer", "token") and token:
        return token.strip()
    return parse_qs(urlsplit(request.path).query).get("access_token", [""])[0]


def _header(request: Request, name: str) -> str | None:
    return next(iter(request.headers.get_all(name)), None)
