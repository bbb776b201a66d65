"""The SDK's dispatcher, with a cheaper wait for a reply."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, cast

import anyio
from mcp.shared.exceptions import ConnectionClosedError
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher, _Failure, _Outcome, _Pending
from mcp.shared.message import ClientMessageMetadata
from mcp.shared.transport_context import TransportContext
from mcp_types import CONNECTION_CLOSED, JSONRPCRequest

from doorward.api.messages import JsonObject
from doorward.mcp_compat.private_names import TransportStreams

_CANCEL_SECONDS = 5

ProgressCallback = Callable[[float, float | None, str | None], Awaitable[None]]


class _PendingReply(asyncio.Future[_Outcome]):
    """Stands in for the memory stream that the SDK makes for each request."""

    def send_nowait(self, outcome: _Outcome) -> None:
        if not self.done():
            self.set_result(outcome)


class UpstreamDispatcher(JSONRPCDispatcher[TransportContext]):
    def __init__(self, streams: TransportStreams, on_end: Callable[[], None]) -> None:
        super().__init__(*streams)
        self._on_end = on_end

    async def run(self, *arguments: Any, **options: Any) -> None:
        try:
            await super().run(*arguments, **options)
        finally:
            self._on_end()

    async def ask(
        self, method: str, params: JsonObject, headers: dict[str, str], progress: ProgressCallback | None
    ) -> JsonObject:
        """`send_raw_request` without its tracing, clock and streams, which cost a fifth of a whole call."""
        if self._closed:
            raise _closed()
        request_id, reply = self._allocate_id(), _PendingReply()
        if progress is not None:
            params = {**params, "_meta": {**params.get("_meta", {}), "progressToken": request_id}}
        request = JSONRPCRequest(jsonrpc="2.0", id=request_id, method=method, **({"params": params} if params else {}))
        self._pending[request_id] = cast(Any, _Pending)(reply, reply, progress)
        try:
            await self._write(request, ClientMessageMetadata(headers=headers))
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
