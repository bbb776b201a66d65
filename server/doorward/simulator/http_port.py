"""The bot's HTTP port: actions, and the event stream where the implementation has one.

Written on the bare parser because faults need the socket itself, and a web framework takes too long to start and stop.
"""

import asyncio
import re
from http import HTTPStatus
from typing import Any, cast
from urllib.parse import parse_qsl

import httptools
from pydantic_core import from_json

from doorward.simulator.dispatcher import SimulatedSocket, SimulatorDispatcher, encode
from doorward.simulator.profiles import Json

_STREAM_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n"
_STREAM_HEARTBEAT_SECONDS = 5


class SimulatedHttpConnection(asyncio.Protocol):
    def __init__(self, dispatcher: SimulatorDispatcher) -> None:
        self._dispatcher = dispatcher
        self._profile = dispatcher.profile
        self._parser = httptools.HttpRequestParser(self)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._link = SimulatedSocket(cast(asyncio.Transport, transport), self._write_event)
        self._dispatcher.links.add(self._link)

    def connection_lost(self, exc: Exception | None) -> None:
        self._dispatcher.links.discard(self._link)

    def data_received(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserUpgrade:
            pass  # already answered as the plain request that it also is
        except httptools.HttpParserCallbackError:
            raise
        except httptools.HttpParserError:
            self._respond(HTTPStatus.BAD_REQUEST)
            self._link.transport.close()

    def on_message_begin(self) -> None:
        self._target, self._body = b"", bytearray()
        self._headers: dict[str, str] = {}

    def on_url(self, part: bytes) -> None:
        self._target += part

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers[name.decode().lower()] = value.decode("latin-1")

    def on_body(self, part: bytes) -> None:
        self._body += part

    def on_message_complete(self) -> None:
        dispatcher, profile = self._dispatcher, self._profile
        self._link.path, _, query = self._target.decode("latin-1").partition("?")
        route = re.fullmatch(re.escape(profile.base_path) + profile.http_route, self._link.path)
        status = dispatcher.rejection_status(self._headers.get("authorization"), query, profile.http_rejection)
        if status:
            self._respond(status, profile.http_rejection_body)
        elif self._link.path == "/_events" and profile.sse:
            self._stream()
        elif not route:
            self._respond(HTTPStatus.NOT_FOUND)
        elif self._link.path == "/" and profile.http_root == "greeting":
            self._respond(HTTPStatus.OK, dispatcher.protocol.success("", {}) | {"message": "NapCat4 Is Running"})
        else:
            self._call(route[1], query)

    def _call(self, action: str, query: str) -> None:
        profile = self._profile
        kind = self._headers.get("content-type", "").partition(";")[0].strip()
        body: Any = {}
        if self._parser.get_method() == b"GET":
            body = dict(parse_qsl(query))
        elif kind == "application/x-www-form-urlencoded" and profile.protocol == 11:
            body = dict(parse_qsl(self._body.decode(errors="replace")))
        elif kind == "application/json" or profile.other_body == "json":
            try:
                body = from_json(self._body or (b"{}" if profile.answers_malformed else b""))
            except ValueError:
                if profile.protocol == 11 and profile.answers_malformed:
                    return self._respond(HTTPStatus.BAD_REQUEST)
                body = None
        elif isinstance(profile.other_body, int):
            return self._respond(profile.other_body)
        request = body if not action and profile.http_root == "envelope" else {"action": action, "params": body}
        return self._dispatcher.take(self._link, request, self._reply, over_http=True)

    def _reply(self, reply: Json) -> None:
        unknown = reply["retcode"] == self._profile.retcodes["unknown"][0]
        self._respond(self._profile.unknown_action_status if unknown else HTTPStatus.OK, reply)

    def _respond(self, status: int, body: Json | None = None) -> None:
        content = encode(body).encode() if body else b""
        head = (
            f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\n"
            f"Content-Type: {'application/json' if body else 'text/plain'}\r\nContent-Length: {len(content)}\r\n\r\n"
        )
        if self._link.live:
            self._link.transport.write(head.encode() + content)

    def _stream(self) -> None:
        self._link.transport.write(_STREAM_HEAD)
        self._link.carries_events = True
        if self._profile.sse == "heartbeats":
            self._dispatcher.send_heartbeats(
                self._link, min(self._dispatcher.heartbeat_seconds, _STREAM_HEARTBEAT_SECONDS)
            )

    def _write_event(self, frame: str | bytes) -> None:
        self._link.transport.write(b"data: %b\n\n" % (frame.encode() if isinstance(frame, str) else frame))
