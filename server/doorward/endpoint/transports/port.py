"""The open port: it takes connections, and ends them when it closes."""

import asyncio
import socket
from typing import Any

from doorward.endpoint.service import McpService
from doorward.endpoint.transports.app import PortApp
from doorward.endpoint.transports.connection import ClientConnection

_BACKLOG = 2048
_LAST_REPLY_SECONDS = 1
_LEAVING_SECONDS = 0.5


class OpenPort:
    def __init__(self, service: McpService, listener: socket.socket) -> None:
        self.number: int = listener.getsockname()[1]
        self.app = PortApp(service, self.number)
        self._listener = listener
        self._connections: set[ClientConnection] = set()
        self._tasks: set[asyncio.Task[None]] = set()  # a request may outlive its connection

    async def open(self) -> None:
        def connect() -> ClientConnection:
            return ClientConnection(self.app.serve, self._connections, self._tasks)

        self._server = await asyncio.get_running_loop().create_server(connect, sock=self._listener, backlog=_BACKLOG)

    def close(self) -> None:
        """Takes no new connection or request from now on."""
        self._server.close()
        for connection in list(self._connections):
            connection.close_after_reply()

    async def drain(self) -> None:
        """Gives open requests a moment. Cancelling one would withdraw a held call, so its connection goes first."""
        await self._wait_for_requests(_LAST_REPLY_SECONDS)
        for connection in list(self._connections):
            connection.drop()
        await self._wait_for_requests(_LEAVING_SECONDS)
        for task in self._tasks:
            task.cancel()

    async def _wait_for_requests(self, seconds: float) -> None:
        ends: list[asyncio.Future[Any]] = [*self._tasks, *(connection.lost for connection in self._connections)]
        if ends:
            await asyncio.wait(ends, timeout=seconds)
