"""The SDK's dispatcher, with a cheaper wait for a reply."""

import asyncio
from abc import abstractmethod
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import anyio
from anyio.abc import ObjectStream
from mcp.shared.exceptions import ConnectionClosedError
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher, _Failure, _Outcome, _Pending
from mcp.shared.message import ClientMessageMetadata, SessionMessage
from mcp.shared.transport_context import TransportContext
from mcp_types import CONNECTION_CLOSED, JSONRPCRequest
from pydantic_core import to_json

from doorward.api.messages import JsonObject
from doorward.mcp_compat.private_names import TransportStreams

_CANCEL_SECONDS = 5

ProgressCallback = Callable[[float, float | None, str | None], Awaitable[None]]


class _PendingReply(asyncio.Future[_Outcome]):
    """Stands in for the memory stream that the SDK makes for each request."""

    def send_nowait(self, outcome: _Outcome) -> None:
        if not self.done():
            self.set_result(outcome)


class LineTransport(ObjectStream[SessionMessage]):
    """Both streams of a transport that has no headers. Requests and their results then need no model of the SDK."""

    take_result: Callable[[int, JsonObject], None]  # the dispatcher sets it

    @abstractmethod
    def send_line(self, message: bytes) -> None:
        """Raises `anyio.BrokenResourceError`."""


class UpstreamDispatcher(JSONRPCDispatcher[TransportContext]):
    def __init__(self, streams: TransportStreams, on_end: Callable[[], None]) -> None:
        super().__init__(*streams)
        self._on_end = on_end
        self._lines: LineTransport | None = None
        outgoing: object = streams[1]
        if isinstance(outgoing, LineTransport):
            self._lines = outgoing
            outgoing.take_result = self._resolve_pending

    async def run(self, *arguments: Any, **options: Any) -> None:
        try:
            await super().run(*arguments, **options)
        finally:
            self._on_end()

    async def ask(
        self, method: str, params: JsonObject, headers: Callable[[], dict[str, str]], progress: ProgressCallback | None
    ) -> JsonObject:
        """`send_raw_request` without its tracing, clock and streams, which cost a fifth of a whole call."""
        if self._closed:
            raise _closed()
        request_id, reply = self._allocate_id(), _PendingReply()
        if progress is not None:
            params = {**params, "_meta": {**params.get("_meta", {}), "progressToken": request_id}}
        request: JsonObject = {"jsonrpc": "2.0", "id": request_id, "method": method}
        if params:
            request["params"] = params
        self._pending[request_id] = _Pending(reply, reply, progress)  # type: ignore[arg-type]
        try:
            if self._lines is None:
                await self._write(JSONRPCRequest(**request), ClientMessageMetadata(headers=headers()))
            else:
                self._lines.send_line(to_json(request, inf_nan_mode="null"))
            outcome = await reply
        except (anyio.BrokenResourceError, anyio.ClosedResourceError):
            raise _closed() from None
        except asyncio.CancelledError:
            cancel = partial(self._cancel_outbound, request_id, "caller cancelled", None)
            await self._final_write(cancel, shield=True, timeout=_CANCEL_SECONDS, describe="A cancel")
            raise
        finally:
            self._pending.pop(request_id, None)
        if isinstance(outcome, _Failure):
            raise outcome.error_type.from_error_data(outcome.error) from outcome.cause
        return outcome


def _closed() -> ConnectionClosedError:
    return ConnectionClosedError(code=CONNECTION_CLOSED, message="Connection closed")
