"""One request while it is served. The SDK sees it as its dispatch context, and handlers as `context.request`."""

import asyncio
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Protocol

import anyio
from mcp.shared.dispatcher import CallOptions
from mcp.shared.exceptions import NoBackChannelError
from mcp.shared.jsonrpc_dispatcher import progress_token_from_params
from mcp.shared.message import ServerMessageMetadata
from mcp.shared.transport_context import TransportContext

from doorward.endpoint.jsonrpc import EncodedFields, RpcMessage, encode_notification
from doorward.gate.caller import Caller, CallOrder, LiveRequest


class ReplyChannel(Protocol):
    """The way back to a client."""

    @property
    def lost(self) -> asyncio.Future[None]:
        """Resolved when the connection ends."""

    @property
    def is_backed_up(self) -> bool:
        """Whether the client has yet to read what was sent before."""

    async def send(self, message: bytes) -> None:
        """Waits while the client is not reading. Does nothing once it is gone."""


class Exchange:
    can_send_request = False
    transport = TransportContext(kind="doorward", can_send_request=False)

    def __init__(
        self, caller: Caller, message: RpcMessage, channel: ReplyChannel, call_order: CallOrder | None = None
    ) -> None:
        self.caller = caller
        self.message = message
        self.request_id = message.id
        self.progress_token = progress_token_from_params(message.params)
        self.task: asyncio.Task[Any] | None = None  # set while a cancel can reach it
        self.is_cancelled = False
        self.encoded_fields: EncodedFields | None = None
        self._channel = channel
        self._call_order = call_order

    @property
    def live_request(self) -> LiveRequest:
        """The request as the gate sees it."""
        progress = None if self.progress_token is None else self.progress
        return LiveRequest(self._channel.lost, progress, self._call_order)

    @property
    def message_metadata(self) -> ServerMessageMetadata:
        return ServerMessageMetadata(request_context=self)

    @cached_property
    def cancel_requested(self) -> anyio.Event:
        return anyio.Event()

    def cancel(self) -> None:
        if not self.is_cancelled:
            self.is_cancelled = True
            self.cancel_requested.set()
            if self.task is not None:
                self.task.cancel()

    async def notify(self, method: str, params: Mapping[str, Any] | None, opts: CallOptions | None = None) -> None:
        # A confirmed call runs on after its request has ended, and may still report.
        if self.task is not None:
            await self._channel.send(encode_notification(method, dict(params or {})))

    async def progress(self, progress: float, total: float | None = None, message: str | None = None) -> None:
        """Never waits: a client that is not reading must not hold up a source that others share."""
        if self.progress_token is not None and not self._channel.is_backed_up:
            report = {"progressToken": self.progress_token, "progress": progress, "total": total, "message": message}
            await self.notify(
                "notifications/progress", {key: value for key, value in report.items() if value is not None}
            )

    async def send_raw_request(
        self, method: str, params: Mapping[str, Any] | None, opts: CallOptions | None = None
    ) -> dict[str, Any]:
        raise NoBackChannelError(method)
