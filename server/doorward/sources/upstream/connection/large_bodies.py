"""Takes large messages past the SDK's HTTP transports, which would parse them on the event loop.

A large message is parsed here, and the SDK is given a short stand-in for its result. When the stand-in comes out at the
other end of the transport, the real result is put back.
"""

import asyncio
import json
import re
import secrets
from collections.abc import AsyncIterator
from typing import Any

import httpx2
from anyio.abc import ObjectReceiveStream
from mcp.shared.message import SessionMessage
from mcp_types import JSONRPCResponse

from doorward.api.messages import JsonObject
from doorward.sources.upstream.connection.messages import (
    LARGEST_PARSED_AT_ONCE,
    LONGEST_MESSAGE,
    ReplyTooLong,
    parse_large,
)

_STAND_IN_KEY = "doorwardLargeResult"
_KEEP_SECONDS = 10  # the SDK drops the stand-in of a call that was cancelled
_EVENT_END = re.compile(rb"\n\r?\n|\r\r")
_LONGEST_EVENT_END = 3
# An escaped backslash and a whole emoji are matched too, so that neither is taken for a half.
_HALF_EMOJI = re.compile(rb"(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)")
_LINES_A_TURN = 1000


class _BodyTooLong(httpx2.RequestError, ReplyTooLong):
    def __init__(self) -> None:
        super().__init__("The reply is too long")


def _well_formed(data: bytearray) -> bytes:
    """The SDK would refuse a whole reply for half of an emoji, which a server that cuts text often leaves."""
    whole = data.decode(errors="replace").encode()
    if b"\\ud" not in whole and b"\\uD" not in whole:
        return whole
    return _HALF_EMOJI.sub(lambda found: b"\\ufffd" if found[1] else found[0], whole)


class LargeResults:
    """The results that were set aside, for one connection."""

    def __init__(self, upstream: str) -> None:
        self._upstream = upstream
        self._by_ticket: dict[str, JsonObject] = {}

    async def set_aside(self, data: bytearray) -> bytes:
        """A short message in place of `data`."""
        try:
            message = await parse_large(self._upstream, data)
        except ReplyTooLong:
            raise _BodyTooLong from None
        except ValueError:
            message = None
        if not isinstance(message, dict):
            return b"not a message"  # the SDK reports it as it does any other that it cannot parse
        short = {key: message[key] for key in ("jsonrpc", "id", "method", "error") if key in message}
        if isinstance(message.get("result"), dict):
            ticket = secrets.token_hex(16)
            self._by_ticket[ticket] = message["result"]
            asyncio.get_running_loop().call_later(_KEEP_SECONDS, self._by_ticket.pop, ticket, None)
            short["result"] = {_STAND_IN_KEY: ticket}
            if "protocolVersion" in message["result"]:  # the transport reads it, for its headers
                short["result"]["protocolVersion"] = message["result"]["protocolVersion"]
        return json.dumps(short).encode()

    def put_back(self, item: SessionMessage | Exception) -> None:
        if isinstance(item, SessionMessage) and isinstance(item.message, JSONRPCResponse):
            ticket = item.message.result.get(_STAND_IN_KEY)
            if isinstance(ticket, str) and ticket in self._by_ticket:
                item.message.result = self._by_ticket.pop(ticket)


class RestoredMessages(ObjectReceiveStream[SessionMessage | Exception]):
    """A transport's messages, each with its real result."""

    def __init__(self, stream: Any, results: LargeResults) -> None:
        self._stream = stream
        self._results = results

    async def receive(self) -> SessionMessage | Exception:
        item: SessionMessage | Exception = await self._stream.receive()
        self._results.put_back(item)
        return item

    async def aclose(self) -> None:
        await self._stream.aclose()


class ShortenedBody(httpx2.AsyncByteStream):
    """A response's body, decompressed, with each large message set aside."""

    def __init__(self, response: httpx2.Response, results: LargeResults) -> None:
        self._original = httpx2.Response(response.status_code, headers=response.headers.copy(), stream=response.stream)
        self._is_event_stream = response.headers.get("content-type", "").lower().startswith("text/event-stream")
        self._results = results

    async def __aiter__(self) -> AsyncIterator[bytes]:
        pending = bytearray()  # the event, or the body, that has not ended yet
        async for chunk in self._original.aiter_bytes():
            search_from = max(0, len(pending) - _LONGEST_EVENT_END)
            if len(pending) + len(chunk) > LONGEST_MESSAGE:
                raise _BodyTooLong
            pending += chunk
            while self._is_event_stream and (end := _EVENT_END.search(pending, search_from)):
                event, pending = pending, pending[end.end() :]
                del event[end.end() :]
                search_from = 0
                yield await self._shortened_event(event)
                await asyncio.sleep(0)
        if len(pending) <= LARGEST_PARSED_AT_ONCE:
            yield _well_formed(pending)
        elif not self._is_event_stream:
            yield await self._results.set_aside(pending)

    async def aclose(self) -> None:
        await self._original.aclose()

    async def _shortened_event(self, event: bytearray) -> bytes:
        if len(event) <= LARGEST_PARSED_AT_ONCE:
            return _well_formed(event)
        data, other_fields = bytearray(), {}
        line_end = b"\n" if b"\n" in event else b"\r"
        start = lines = 0
        while (end := event.find(line_end, start)) >= 0:
            if event.startswith(b"data:", start):
                data += memoryview(event)[start + len(b"data:") : end]
            elif event.startswith((b"event:", b"id:"), start) and end - start < LARGEST_PARSED_AT_ONCE:
                other_fields[event[start]] = bytes(event[start:end])
            start, lines = end + 1, lines + 1
            if lines % _LINES_A_TURN == 0:
                await asyncio.sleep(0)
        return b"\n".join([*other_fields.values(), b"data: " + await self._results.set_aside(data), b"\n"])
