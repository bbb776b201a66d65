"""A server at a URL, over Streamable HTTP or the older SSE transport."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from http import HTTPStatus
from typing import Any

import httpx2
from mcp.client import oauth
from mcp.client.sse import sse_client
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client
from mcp_types import INVALID_PARAMS

from doorward.mcp_compat.private_names import TransportStreams
from doorward.sources.upstream.connection.large_bodies import LargeResults, RestoredMessages, ShortenedBody
from doorward.sources.upstream.connection.network import RoutedTransport
from doorward.sources.upstream.launch import HttpLaunch
from doorward.words import phrase

_CONNECT_SECONDS = 10
_CLOSING_SECONDS = 1
_TURNED_AWAY = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.TOO_MANY_REQUESTS)
_LOST_SESSION = re.compile(
    rb"(?i)session[ -]id|(?:no|valid|unknown|missing|expired) session|session (?:not found|expired)|not initialized"
)


class BadHttpStatus(httpx2.RequestError):
    """The SDK would hide the status, which tells a call that was turned away from one that may have run."""

    def __init__(self, status: int) -> None:
        self.sentence = phrase("It answered HTTP {status}.", status=status)
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            self.sentence = phrase("It answered HTTP {status}. Check the token in `headers`.", status=status)
        super().__init__(self.sentence)
        self.was_turned_away = status < HTTPStatus.INTERNAL_SERVER_ERROR


@asynccontextmanager
async def open_http(upstream: str, launch: HttpLaunch) -> AsyncIterator[TransportStreams]:
    results = LargeResults(upstream)
    async with (
        _client(launch, results) as client,
        streamable_http_client(launch.url, http_client=client, keep_open_on_network_error=True) as (incoming, outgoing),
    ):
        yield RestoredMessages(incoming, results), outgoing


@asynccontextmanager
async def open_sse(upstream: str, launch: HttpLaunch) -> AsyncIterator[TransportStreams]:
    results = LargeResults(upstream)
    async with sse_client(launch.url, httpx_client_factory=lambda *_, **__: _client(launch, results)) as streams:
        incoming, outgoing = streams
        yield RestoredMessages(incoming, results), outgoing


def _client(launch: HttpLaunch, results: LargeResults) -> httpx2.AsyncClient:
    headers = httpx2.Headers(launch.headers)
    headers.setdefault("accept-encoding", "identity")  # one compressed chunk can unpack to many megabytes at once
    hooks: dict[str, Any] = {
        "request": [_limit_closing_time],
        "response": [partial(_shorten_body, results), partial(_check_status, launch)],
    }
    return httpx2.AsyncClient(
        headers=headers,
        timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS, pool=_CONNECT_SECONDS),  # the gate times each call
        transport=RoutedTransport(),
        auth=launch.auth,
        event_hooks=hooks,
    )


async def _shorten_body(results: LargeResults, response: httpx2.Response) -> None:
    response.stream = ShortenedBody(response, results)
    response.headers.pop("content-encoding", None)


async def _limit_closing_time(request: httpx2.Request) -> None:
    """A frozen server must not hold up a reconnect, or the daemon's stop."""
    if request.method == "DELETE":
        request.extensions["timeout"] = httpx2.Timeout(_CLOSING_SECONDS).as_dict()


async def _check_status(launch: HttpLaunch, response: httpx2.Response) -> None:
    challenge = None
    if response.status_code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):  # no other answer may load `oauth`
        challenge = oauth.Challenge.from_response(response, launch.url)
    if challenge and launch.auth:
        return  # it refreshes the token and sends the request again, which is safe: the request was turned away
    wants_bearer = "bearer" in response.headers.get("www-authenticate", "").lower()
    if challenge and wants_bearer and "authorization" not in response.request.headers:
        required = oauth.AuthorizationRequiredError()
        required.challenge = challenge
        raise required
    if response.request.method != "POST":
        return
    if response.status_code in _TURNED_AWAY or response.is_server_error:
        raise BadHttpStatus(response.status_code)
    if response.status_code == HTTPStatus.BAD_REQUEST and MCP_SESSION_ID in response.request.headers:
        body = await response.aread()
        if _LOST_SESSION.search(body) and b"%d" % INVALID_PARAMS not in body:
            response.status_code = HTTPStatus.NOT_FOUND  # which is what the server should have answered
        elif b'"jsonrpc"' not in body:  # else the SDK passes on the server's own error
            raise BadHttpStatus(response.status_code)
