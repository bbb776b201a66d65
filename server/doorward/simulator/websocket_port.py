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

from doorward.simulator.dispatcher import SimulatedSocket, SimulatorDispatcher, encode

_REDIAL_SECONDS = 0.1  # real bots wait 3 to 5 s
# Broken handshakes and cut links are everyday events here, not errors to print.
_OPTIONS: dict[str, Any] = {
    "logger": logging.Logger(__name__, logging.CRITICAL),
    "ping_interval": None,
    "compression": None,
    "max_size": 50 * 2**20,
}


async def listen(dispatcher: SimulatorDispatcher, port: int) -> Server:
    profile = dispatcher.profile

    class Accepted(ServerConnection):
        link: SimulatedSocket
        rejected = False

        def connection_made(self, transport: asyncio.BaseTransport) -> None:
            super().connection_made(transport)
            self.link = _link(self)
            dispatcher.links.add(self.link)

        def connection_lost(self, exc: Exception | None) -> None:
            dispatcher.links.discard(self.link)
            super().connection_lost(exc)

    def screen(connection: ServerConnection, request: Request) -> Response | None:
        accepted = cast(Accepted, connection)
        accepted.link.path, _, query = request.path.partition("?")
        if profile.other_ws_paths == "refused" and accepted.link.path != (profile.base_path or "/"):
            return connection.respond(HTTPStatus.NOT_FOUND, "")
        status = dispatcher.rejection_status(
            request.headers.get("Authorization"), query, profile.ws_rejection or (403, 403)
        )
        accepted.rejected = bool(status)
        return connection.respond(status, "") if status and profile.ws_rejection else None

    async def handle(connection: ServerConnection) -> None:
        accepted = cast(Accepted, connection)
        dispatcher.connections += 1
        path = accepted.link.path.rstrip("/")
        if accepted.rejected:
            await _reject(dispatcher, accepted.link, connection)
        elif profile.other_ws_paths == "silent" and path not in ("", "/api", "/event"):
            await _serve_socket(dispatcher, accepted.link, connection, events=False, calls=False)
        else:
            calls = path != "/event" or profile.calls_on_event_path
            await _serve_socket(dispatcher, accepted.link, connection, events=path != "/api", calls=calls)

    return await serve(handle, "127.0.0.1", port, process_request=screen, create_connection=Accepted, **_OPTIONS)


async def dial(dispatcher: SimulatorDispatcher, url: str, token: str) -> None:
    profile = dispatcher.profile
    headers, subprotocols = {}, None
    if profile.protocol == 11:
        headers = {"X-Self-ID": str(dispatcher.protocol.world.account), "X-Client-Role": "Universal"}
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
            dispatcher.rejections += 1
        except (OSError, WebSocketException):
            pass
        else:
            link = _link(connection)
            dispatcher.links.add(link)
            dispatcher.connections += 1
            try:
                await _serve_socket(dispatcher, link, connection, events=True, calls=True)
            finally:
                dispatcher.links.discard(link)
                link.transport.abort()
        await asyncio.sleep(_REDIAL_SECONDS)


def _link(connection: Connection) -> SimulatedSocket:
    # `broadcast` writes without waiting, as a real bot does whether or not its peer keeps up.
    return SimulatedSocket(connection.transport, partial(broadcast, [connection]))


async def _reject(dispatcher: SimulatorDispatcher, link: SimulatedSocket, connection: Connection) -> None:
    if dispatcher.profile.protocol == 11 and dispatcher.profile.ws_rejection_frame:
        link.send(encode(dispatcher.protocol.reply("failed", 1403, "token验证失败")))
    with suppress(ConnectionClosed):
        async with connection.send_context():  # `close` cannot leave the code out, as NapCat does
            connection.protocol.send_close(dispatcher.profile.ws_rejection_code)
    await connection.wait_closed()


async def _serve_socket(
    dispatcher: SimulatorDispatcher, link: SimulatedSocket, connection: Connection, *, events: bool, calls: bool
) -> None:
    if events:
        for event in dispatcher.protocol.greeting():
            link.send(encode(event))
        link.carries_events = True
        dispatcher.send_heartbeats(link, dispatcher.heartbeat_seconds)
    with suppress(ConnectionClosed):
        async for frame in connection:
            if calls:
                dispatcher.take_frame(link, frame)
