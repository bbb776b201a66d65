"""A light load generator for any Streamable HTTP server: raw kept-alive connections, in either era.

The official client costs more CPU a call than the servers that it would measure.
"""

import asyncio
import itertools
import time
from array import array
from collections import Counter
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple
from urllib.parse import urlsplit

from httptools import HttpResponseParser
from pydantic_core import from_json, to_json

from tests.endpoint.wire import MODERN, initialize, request


class Answer(NamedTuple):
    status: int
    message: dict

    @property
    def body(self):
        return self.message.get("result", {}).get("structuredContent", {})

    @property
    def fault(self):
        """None if the call ran."""
        if "result" not in self.message:
            return f"HTTP {self.status}"
        return self.body.get("error", "isError") if self.message["result"].get("isError") else None


class Connection(asyncio.Protocol):
    """`async with Connection(url, token) as link`. One request at a time; a lost line raises `ConnectionError`.

    Leaving drops the socket and abandons the session, as most clients do, unless `end_session` came first.
    """

    def __init__(self, url, token=None, version=MODERN):
        self.version = version
        self._url = urlsplit(url)
        self._headers = (
            f"Host: {self._url.netloc}\r\nContent-Type: application/json\r\n"
            "Accept: application/json, text/event-stream\r\n"
        ) + (f"Authorization: Bearer {token}\r\n" if token else "")
        self._parser = HttpResponseParser(self)
        self._transport = self._reply = None
        self._reply_headers, self._reply_parts = {}, []

    async def __aenter__(self):
        await asyncio.get_running_loop().create_connection(lambda: self, self._url.hostname, self._url.port)
        try:
            if self.version == MODERN:
                self._headers += f"MCP-Protocol-Version: {MODERN}\r\n"
            else:
                await self._shake_hands()
        except BaseException:
            self._transport.abort()
            raise
        return self

    async def __aexit__(self, *_):
        self._transport.abort()

    async def call(self, tool, arguments=None):
        return await self.ask("tools/call", {"name": tool, "arguments": arguments or {}})

    async def ask(self, method, params=None):
        routing = ""
        if self.version == MODERN:
            name = (params or {}).get("name")
            routing = f"Mcp-Method: {method}\r\n" + (f"Mcp-Name: {name}\r\n" if name else "")
        return await self._exchange("POST", to_json(request(method, params, version=self.version)), routing)

    async def end_session(self):
        if self.version != MODERN:
            await self._exchange("DELETE", b"")

    async def _shake_hands(self):
        opened = await self._exchange("POST", to_json(initialize(self.version)))
        if "result" not in opened.message:
            raise ConnectionError(f"The handshake was refused: {opened}")
        self._headers += f"MCP-Protocol-Version: {self.version}\r\n"
        if session := self._reply_headers.get(b"mcp-session-id"):
            self._headers += f"Mcp-Session-Id: {session.decode()}\r\n"
        await self._exchange("POST", to_json({"jsonrpc": "2.0", "method": "notifications/initialized"}))

    async def _exchange(self, verb, body, headers=""):
        if self._transport.is_closing():
            raise ConnectionError("The server closed the connection.")
        self._reply, self._reply_headers, self._reply_parts = asyncio.get_running_loop().create_future(), {}, []
        head = f"{verb} {self._url.path} HTTP/1.1\r\n{self._headers}{headers}Content-Length: {len(body)}\r\n\r\n"
        self._transport.write(head.encode() + body)
        status = await self._reply
        text, kind = b"".join(self._reply_parts), self._reply_headers.get(b"content-type", b"")
        if kind.startswith(b"text/event-stream"):  # the reply is the last event
            text = next((line[5:] for line in reversed(text.splitlines()) if line.startswith(b"data:")), b"")
        elif not kind.startswith(b"application/json"):
            text = b""
        return Answer(status, from_json(text) if text.strip() else {})

    # Called by the event loop and the parser

    def connection_made(self, transport):
        self._transport = transport

    def data_received(self, data):
        self._parser.feed_data(data)

    def connection_lost(self, _):
        if self._reply and not self._reply.done():
            self._reply.set_exception(ConnectionError("The server closed the connection before it answered."))

    def on_header(self, name, value):
        self._reply_headers[name.lower()] = value

    def on_body(self, part):
        self._reply_parts.append(part)

    def on_message_complete(self):
        if self._reply and not self._reply.done():
            self._reply.set_result(self._parser.get_status_code())


@dataclass
class Report:
    connections: int
    seconds: float = 0
    latencies: array = field(default_factory=lambda: array("d"))  # in seconds, of the calls that ran
    faults: Counter = field(default_factory=Counter)

    @property
    def rate(self):
        return len(self.latencies) / self.seconds

    def milliseconds(self, percentile):
        ranked = sorted(self.latencies)
        return 1000 * ranked[min(len(ranked) - 1, int(len(ranked) * percentile / 100))]

    def __str__(self):
        return (
            f"{len(self.latencies):,} calls on {self.connections} connections, {self.rate:,.0f} a second, "
            f"p50 {self.milliseconds(50):.1f} ms, p99 {self.milliseconds(99):.1f} ms, {self.faults.total()} faults"
        )


async def run_load(url, token, nth_call, *, calls=inf, seconds=inf, connections=10, version=MODERN, is_right=None):
    """Makes `calls` calls, or calls for `seconds`. `nth_call(number)` gives a tool and its arguments.

    An answer that fails `is_right(number, answer)` counts as a fault.
    """
    assert min(calls, seconds) < inf, "a load needs a bound"
    report, numbers, began = Report(connections), itertools.count(), time.perf_counter()

    async def keep_calling():
        async with Connection(url, token, version) as link:
            while (number := next(numbers)) < calls and (sent := time.perf_counter()) - began < seconds:
                answer = await link.call(*nth_call(number))
                if answer.fault:
                    report.faults[answer.fault] += 1
                elif is_right and not is_right(number, answer):
                    report.faults["wrong answer"] += 1
                else:
                    report.latencies.append(time.perf_counter() - sent)
            await link.end_session()

    async with asyncio.TaskGroup() as group:
        for _ in range(connections):
            group.create_task(keep_calling())
    report.seconds = time.perf_counter() - began
    return report
