"""A server at a URL, over Streamable HTTP or the older SSE transport."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus

import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client
from mcp_types import INVALID_PARAMS

from doorward.mcp_compat.private_names import TransportStreams
from doorward.sources.upstream.launch import Address
from doorward.sources.upstream.results import LONGEST_MESSAGE, TooLong

_CONNECT_SECONDS = 10
_FAREWELL_SECONDS = 1
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_TURNED_AWAY = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.TOO_MANY_REQUESTS)
_LOST_SESSION = re.compile(
    rb"(?i)session[ -]id|(?:no|valid|unknown|missing|expired) session|session (?:not found|expired)|not initialized"
)


class BadStatus(httpx2.RequestError):
    """The SDK would hide the status, which tells a call that was turned away from one that may have run."""

    def __init__(self, status: int) -> None:
        remedy = ". Check the token in `headers`" if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN) else ""
        super().__init__(f"It answered HTTP {status}{remedy}")
        self.was_turned_away = status < HTTPStatus.INTERNAL_SERVER_ERROR


class _BodyTooLong(httpx2.RequestError, TooLong):
    pass


class _BoundedBody(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            size += len(chunk)
            if size > LONGEST_MESSAGE:
                raise _BodyTooLong("The reply is too long")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


@asynccontextmanager
async def open_http(address: Address) -> AsyncIterator[TransportStreams]:
    async with (
        _client(address) as client,
        streamable_http_client(
            address.url, http_client=client, max_sse_event_size=LONGEST_MESSAGE, keep_open_on_network_error=True
        ) as streams,
    ):
        yield streams


@asynccontextmanager
async def open_sse(address: Address) -> AsyncIterator[TransportStreams]:
    async with sse_client(
        address.url, httpx_client_factory=lambda *_, **__: _client(address), max_sse_event_size=LONGEST_MESSAGE
    ) as streams:
        yield streams


def _client(address: Address) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(
        headers=address.headers,
        timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS, pool=_CONNECT_SECONDS),  # the gate times each call
        trust_env=httpx2.URL(address.url).host not in _LOOPBACK,  # a proxy cannot reach our own host
        event_hooks={"request": [_hurry_farewell], "response": [_inspect]},
    )


async def _hurry_farewell(request: httpx2.Request) -> None:
    """A frozen server must not hold up a reconnect, or the daemon's stop."""
    if request.method == "DELETE":
        request.extensions["timeout"] = httpx2.Timeout(_FAREWELL_SECONDS).as_dict()


async def _inspect(response: httpx2.Response) -> None:
    if response.request.method != "POST":
        return
    if response.status_code in _TURNED_AWAY or response.is_server_error:
        raise BadStatus(response.status_code)
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _BoundedBody(response.stream)
    if response.status_code == HTTPStatus.BAD_REQUEST and MCP_SESSION_ID in response.request.headers:
        body = await response.aread()
        if _LOST_SESSION.search(body) and b"%d" % INVALID_PARAMS not in body:
            response.status_code = HTTPStatus.NOT_FOUND  # which is what the server should have answered
        elif b'"jsonrpc"' not in body:  # else the SDK passes on the server's own error
            raise BadStatus(response.status_code)
