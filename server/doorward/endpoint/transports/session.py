"""A conversation with one client: its handshake, its open requests, and what it is told unasked."""

import asyncio
import secrets
from collections.abc import Coroutine
from typing import Any

from mcp.server.connection import Connection
from mcp.shared.jsonrpc_dispatcher import cancelled_request_id_from_params
from mcp_types import INVALID_REQUEST, RequestId
from mcp_types.version import LATEST_HANDSHAKE_VERSION, MODERN_PROTOCOL_VERSIONS

from doorward.api.messages import JsonObject
from doorward.endpoint.exchange import Exchange, ReplyChannel
from doorward.endpoint.jsonrpc import Rejection, RpcMessage, busy, encode_notification
from doorward.endpoint.service import McpService
from doorward.endpoint.streams import ClientStream
from doorward.gate.caller import Caller, CallOrder

_MOST_OPEN_REQUESTS = 128
_LAST_REPLY_SECONDS = 2


class ClientSession:
    def __init__(self, service: McpService, caller: Caller, version: str = LATEST_HANDSHAKE_VERSION) -> None:
        self.caller = caller
        self.runner = service.handshake_runner(Connection.from_envelope(version, None, None))
        self.open_requests: dict[RequestId | None, Exchange] = {}
        self.stream: ClientStream | None = None
        self._service = service
        self._seen = service.notices.snapshot(caller, service.notices.lists)

    def announce_lists_again(self) -> None:
        """For when it is not known which lists the client has."""
        self._seen = dict.fromkeys(self._seen)

    def admit(self, exchange: Exchange) -> None:
        """Adds it to `open_requests`, from which the transport removes it. Raises `Rejection`."""
        if exchange.request_id in self.open_requests:
            raise Rejection(400, "A request with this id is still open. Nothing ran; use a new id.", INVALID_REQUEST)
        if len(self.open_requests) >= _MOST_OPEN_REQUESTS:
            raise busy(f"{_MOST_OPEN_REQUESTS} requests are open on this connection. Wait for replies, then try again.")
        self.open_requests[exchange.request_id] = exchange

    def handle_notification(self, notification: RpcMessage) -> None:
        if notification.method == "notifications/cancelled":
            exchange = self.open_requests.get(cancelled_request_id_from_params(notification.params))
            if exchange is not None:
                exchange.cancel()

    async def send_notices(self, channel: ReplyChannel) -> None:
        async def notify(method: str, params: JsonObject | None) -> None:
            await channel.send(encode_notification(method, params))

        async with asyncio.TaskGroup() as jobs:
            jobs.create_task(self._service.notices.announce_changes(self.caller, self._seen, notify))
            jobs.create_task(self._service.notices.push_events(self.caller, notify))


class DuplexSession(ClientSession):
    """A session whose replies and notices all share one channel: HTTP+SSE, and the bridge."""

    def __init__(self, service: McpService, caller: Caller, channel: ReplyChannel) -> None:
        super().__init__(service, caller)
        self.id = secrets.token_hex(16)
        self.version: str | None = None  # of MCP, once the client has named one
        self._channel = channel
        self._is_bridge = caller.transport == "stdio"
        self._call_order = CallOrder() if self._is_bridge else None
        self._handshake_done = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()

    def receive(self, message: RpcMessage) -> None:
        """Raises `Rejection`."""
        if message.id is None:
            self.handle_notification(message)
            return
        if self._is_bridge and message.has_envelope:
            self.version = MODERN_PROTOCOL_VERSIONS[0]
        exchange = Exchange(self.caller, message, self._channel, self._call_order)
        self.admit(exchange)
        task = asyncio.create_task(self._reply(exchange))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def run(self, stream: ClientStream, *jobs: Coroutine[Any, Any, None]) -> None:
        await stream.run(self._channel.lost, self._send_notices_after_handshake(), *jobs)
        await self.finish(_LAST_REPLY_SECONDS)  # what ended the stream has also interrupted its calls

    async def finish(self, seconds: float | None = None) -> None:
        """Waits for the replies that are still owed."""
        for exchange in self.open_requests.values():
            if exchange.message.method == "subscriptions/listen":
                exchange.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=seconds)

    async def _send_notices_after_handshake(self) -> None:
        await self._handshake_done.wait()
        await self.send_notices(self._channel)

    async def _reply(self, exchange: Exchange) -> None:
        try:
            # HTTP+SSE is older than the envelope. Its clients fall back to the handshake when discovery fails.
            runner = self.runner
            if self._is_bridge and exchange.message.has_envelope:
                runner = self._service.modern_runner(exchange)
            reply = await self._service.answer(exchange, runner)
        except Rejection as rejection:
            reply = rejection.encode(exchange.request_id, self.version)
        if exchange.message.method == "initialize":
            self.version = self.runner.connection.protocol_version
        try:
            # It stays open until it is written, so a client that does not read cannot pile replies up.
            if not exchange.is_cancelled:
                await self._channel.send(reply)
        finally:
            del self.open_requests[exchange.request_id]
        if self.runner.connection.client_params is not None:
            self._handshake_done.set()
