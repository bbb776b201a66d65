"""A connection in this process, for moments that a client of a daemon cannot choose."""

import asyncio
import socket

import pytest

from doorward.endpoint.transports import connection as module
from doorward.endpoint.transports.connection import ClientConnection

pytestmark = pytest.mark.anyio


async def accept(serve, connections, ours):
    loop = asyncio.get_running_loop()
    return await loop.connect_accepted_socket(lambda: ClientConnection(serve, connections, set()), ours)


async def test_a_last_reply_that_is_never_read_does_not_keep_its_connection(monkeypatch):
    monkeypatch.setattr(module, "_STALL_SECONDS", 0.05)
    monkeypatch.setattr(module, "_READ_SECONDS", 0.05)

    async def serve(connection, _):
        connection.write(b"x" * 60_000)  # too much for the socket, and too little to count as backed up
        connection.end_request()

    ours, theirs = socket.socketpair()
    with theirs:
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
        _, connection = await accept(serve, set(), ours)
        connection.data_received(b"GET / HTTP/1.1\r\nConnection: close\r\n\r\n")
        ended, _ = await asyncio.wait([connection.lost], timeout=5)
        assert ended


async def test_a_request_that_is_about_to_run_is_not_told_to_try_again(monkeypatch):
    monkeypatch.setattr(module, "_MOST_CONNECTIONS", 1)
    connections = set()

    async def serve(connection, _):
        await connection.lost  # and it has not looked at the token

    (first, first_client), (second, second_client) = socket.socketpair(), socket.socketpair()
    with first_client, second_client:
        transport, connection = await accept(serve, connections, first)
        connection.data_received(b"GET / HTTP/1.1\r\n\r\n")
        await accept(serve, connections, second)
        assert not transport.is_closing()
        assert second_client.recv(1000).startswith(b"HTTP/1.1 503")
        connection.drop()
        await connection.lost
