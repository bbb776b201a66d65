"""The bot's WebSockets: those it accepts, and those it dials."""

import asyncio
import logging
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from typing import Any, cast

from websockets.asyncio.client import connect
from websockets.asyncio.connection import Connection, broadcast
from websockets.asyncio.server import Server, ServerConnection, serve
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.http11 import Request, Response
from websockets.typing import Subprotocol

from doorward.simulator.switchboard import Link, Switchboard, encode

_REDIAL_SECONDS = 0.1  # real bots wait 3 to 5 s
# Broken handshakes and cut links are everyday events here, not errors to print.
_OPTIONS: dict[str, Any] = {
    "logger": logging.Logger(__name__, logging.CRITICAL),
    "ping_interval": None,
    "compression": None,
    "max_size": 50 * 2**20,
}


async def listen(board: Switchboard, port: int) -> Server:
    profile = board.profile

    class Accepted(ServerConnection):
        link: Link
        rejected = False

        def connection_made(self, transport: asyncio.BaseTransport) -> None:
            super().connection_made(transport)
            self.link = _link(self)
            board.links.add(self.link)

        def connection_lost(self, exc: Exception | None) -> None:
            board.links.discard(self.link)
            super().connection_lost(exc)

    def screen(connection: ServerConnection, request: Request) -> Response | None:
        accepted = cast(Accepted, connection)
        accepted.link.path, _, query = request.path.partition("?")
        if profile.other_ws_paths == "refused" and accepted.link.path != (profile.base_path or "/"):
            return connection.respond(HTTPStatus.NOT_FOUND, "")
        status = board.rejection(request.headers.get("Authorization"), query, profile.ws_rejection or (403, 403))
        accepted.rejected = bool(status)
        return connection.respond(status, "") if status and profile.ws_rejection else None

    async def handle(connection: ServerConnection) -> None:
        accepted = cast(Accepted, connection)
        board.connections += 1
        path = accepted.link.path.rstrip("/")
        if accepted.rejected:
            await _reject(board, accepted.link, connection)
        elif profile.other_ws_paths == "silent" and path not in ("", "/api", "/event"):
            await _converse(board, accepted.link, connection, events=False, calls=False)
        else:
            calls = path != "/event" or profile.calls_on_event_path
            await _converse(board, accepted.link, connection, events=path != "/api", calls=calls)

    return await serve(handle, "127.0.0.1", port, process_request=screen, create_connection=Accepted, **_OPTIONS)


async def dial(board: Switchboard, url: str, token: str) -> None:
    profile = board.profile
    headers, subprotocols = {}, None
    if profile.protocol == 11:
        headers = {"X-Self-ID": str(board.dialect.world.account), "X-Client-Role": "Universal"}
    else:
        subprotocols = [Subprotocol(f"12.{profile.version['impl']}")]
    if token or profile.bare_scheme:
        headers["Authorization"] = f"{profile.token_scheme} {token}".strip()
    options: dict[str, Any] = {
        "additional_headers": headers,
        "subprotocols": subprotocols,
        "user_agent_header": profile.user_agent,
    }
    while True:
        try:
            connection = await connect(url, proxy=None, **_OPTIONS | options)
        except InvalidStatus:
            board.rejections += 1
        except (OSError, WebSocketException):
            pass
        else:
            link = _link(connection)
            board.links.add(link)
            board.connections += 1
            try:
                await _converse(board, link, connection, events=True, calls=True)
            finally:
                board.links.discard(link)
                link.transport.abort()
        await asyncio.sleep(_REDIAL_SECONDS)


def _link(connection: Connection) -> Link:
    # `broadcast` writes without waiting, as a real bot does whether or not its peer keeps up.
    return Link(connection.transport, partial(broadcast, [connection]))


async def _reject(board: Switchboard, link: Link, connection: Connection) -> None:
    if board.profile.protocol == 11:
        link.send(encode(board.dialect.reply("failed", 1403, "token验证失败")))
    with suppress(ConnectionClosed):
        async with connection.send_context():  # `close` cannot leave the code out, as NapCat does
            connection.protocol.send_close(board.profile.ws_rejection_code)
    await connection.wait_closed()


async def _converse(board: Switchboard, link: Link, connection: Connection, *, events: bool, calls: bool) -> None:
    if events:
        for event in board.dialect.greeting():
            link.send(encode(event))
        link.carries_events = True
        board.beat(link, board.heartbeat_seconds)
    with suppress(ConnectionClosed):
        async for frame in connection:
            if calls:
                board.take_frame(link, frame)
