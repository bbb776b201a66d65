"""Serves an ASGI app on a socket that is already bound, inside the daemon's own loop."""

import asyncio
import os
import socket
import struct
import sys
from pathlib import Path
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from doorward.errors import StorageError, cause_of
from doorward.words import phrase


def private_socket(path: Path) -> socket.socket:
    """Only the holder of the daemon's lock may call this: it replaces a socket that a crash left behind."""
    listener = socket.socket(socket.AF_UNIX)
    try:
        path.unlink(missing_ok=True)
        listener.bind(os.fspath(path))
        path.chmod(0o600)
        listener.listen(128)
    except OSError as error:
        listener.close()
        message = phrase(
            "Cannot make the socket {path}: {cause}. The daemon needs a writable data folder with room on its disk.",
            path=str(path),
            cause=cause_of(error),
        )
        raise StorageError(message) from error
    return listener


class LocalConnection(HttpToolsProtocol):
    """A connection to a Unix socket. Its requests find the peer's user id in `scope["state"]["peer_uid"]`."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.app_state = {"peer_uid": _peer_uid(transport.get_extra_info("socket"))}


def _peer_uid(connection: socket.socket) -> int | None:
    try:
        if sys.platform == "linux":
            _pid, uid, _gid = struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        else:  # macOS and FreeBSD: SOL_LOCAL and LOCAL_PEERCRED give a `struct xucred`
            _version, uid = struct.unpack_from("II", connection.getsockopt(0, 1, 128))
    except OSError:
        return None
    return int(uid)


class HttpServer(uvicorn.Server):
    """uvicorn without its signal handlers, its logging set-up or its ten-a-second tick."""

    def __init__(self, app: ASGIApp, listener: socket.socket, **options: Any) -> None:
        quiet: dict[str, Any] = {"log_config": None, "access_log": False, "server_header": False, "date_header": False}
        plain: dict[str, Any] = {"lifespan": "off", "ws": "none", "proxy_headers": False, "interface": "asgi3"}
        super().__init__(uvicorn.Config(app, **{**quiet, **plain, "timeout_graceful_shutdown": 1, **options}))
        self._listener = listener

    async def open(self) -> None:
        self.config.load()
        self.lifespan = self.config.lifespan_class(self.config)
        await self.startup([self._listener])

    async def close(self) -> None:
        """Requests in progress get a second to finish."""
        await self.shutdown([self._listener])
