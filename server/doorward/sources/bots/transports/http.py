"""A bot's HTTP port: calls, and events from its stream or by polling."""

import asyncio
import json
import logging
import ssl
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import NoReturn

import httpx2

from doorward.api.messages import JsonObject
from doorward.errors import CallFailed, OutcomeUnknown
from doorward.sources.bots.dialects import Dialect
from doorward.sources.bots.fields import objects
from doorward.sources.bots.transports.base import (
    CONNECT_SECONDS,
    BotEventListener,
    BotSession,
    BotTransport,
    overdue_after,
    unreachable,
)
from doorward.sources.bots.transports.frames import LARGEST_FRAME, LinkDown, TooManyValues, WrongToken, read_frame
from doorward.turns import TimeSlice, Turns
from doorward.words import phrase

log = logging.getLogger(__name__)

_POLL = {"action": "get_latest_events", "params": {"limit": 0, "timeout": 10}}
_POLL_PATIENCE_SECONDS = 20
_POLL_GAP_SECONDS = 0.5
# Under the 5 s after which Node closes an idle connection: a write sent into that close has an unknown outcome.
_KEEP_ALIVE_SECONDS = 2


class HttpBotTransport(BotTransport):
    def __init__(self, url: str, headers: dict[str, str], dialect: Dialect, listener: BotEventListener) -> None:
        self._url = url
        self._dialect = dialect
        self._listener = listener
        self._headers = headers
        # Made once, and only where needed: loading certificates stalls the loop.
        self._tls = url.startswith("https") and ssl.create_default_context()

    @asynccontextmanager
    async def open(self) -> AsyncIterator[BotSession]:
        try:
            base = httpx2.URL(self._url)
        except httpx2.InvalidURL as error:
            raise unreachable(self._url, error) from None
        async with httpx2.AsyncClient(
            headers=self._headers,
            trust_env=False,
            verify=self._tls,
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
            limits=httpx2.Limits(keepalive_expiry=_KEEP_ALIVE_SECONDS),
        ) as client:
            yield HttpBotSession(client, base, self._dialect, self._listener)


class HttpBotSession(BotSession):
    def __init__(
        self, client: httpx2.AsyncClient, base: httpx2.URL, dialect: Dialect, listener: BotEventListener
    ) -> None:
        self._client = client
        self._base = base
        self._dialect = dialect
        self._listener = listener
        self._takes_envelopes = dialect.posts_envelopes
        self._fault: asyncio.Future[LinkDown] = asyncio.get_running_loop().create_future()

    async def request(self, envelope: JsonObject) -> JsonObject:
        if self._client.is_closed:
            raise LinkDown(phrase("The link to the bot was closed."))
        try:
            status, reply = await self._post(envelope)
            # Some bots want the action in the path anyway. Only the first call, a read, is repeated to learn that.
            if status == HTTPStatus.NOT_FOUND and self._takes_envelopes and not self.heard_at:
                self._takes_envelopes = False
                status, reply = await self._post(envelope)
        except LinkDown as fault:
            if not self._fault.done():
                self._fault.set_result(fault)
            raise
        except OutcomeUnknown:
            if self.heard_at:
                raise
            raise LinkDown(
                phrase(
                    "The bot hung up without an HTTP reply. "
                    "Check the path in its `url`, or write ws:// if this is its WebSocket port."
                )
            ) from None
        if reply is not None and "retcode" in reply:
            self.heard_at = time.monotonic()
            return reply
        if not self.heard_at:
            raise LinkDown(
                phrase(
                    "The bot answered HTTP {status} with no OneBot reply. "
                    "Check the path in its `url`, or write ws:// if this is its WebSocket port.",
                    status=status,
                )
            )
        message = f"The bot answered {envelope['action']} with HTTP {status} and no OneBot reply."
        if HTTPStatus.BAD_REQUEST <= status < HTTPStatus.INTERNAL_SERVER_ERROR:
            raise CallFailed(message)
        raise OutcomeUnknown(message)

    async def carry_events(self) -> NoReturn:
        try:
            if self._dialect.polls_events:
                await self._poll_events()
            else:
                await self._stream_events()
        except (httpx2.HTTPError, OutcomeUnknown, TimeoutError):
            raise LinkDown(phrase("The bot's event stream broke off.")) from None
        # This port has no events. The session lasts until a call finds the bot gone.
        self.has_events = False
        raise await asyncio.shield(self._fault)

    def _url_of(self, name: str) -> httpx2.URL:
        return self._base.copy_with(path=f"{self._base.path.rstrip('/')}/{name}")

    async def _post(self, envelope: JsonObject) -> tuple[int, JsonObject | None]:
        if self._takes_envelopes:
            url, payload = self._base, envelope
        else:
            url, payload = self._url_of(envelope["action"]), envelope["params"]
        content = json.dumps(payload)  # in ASCII, because NapCat corrupts a character that falls across two chunks
        headers = {"Content-Type": "application/json"}
        body = bytearray()
        try:
            async with self._client.stream("POST", url, content=content, headers=headers) as response:
                async for chunk in response.aiter_bytes():
                    body += chunk
                    if len(body) > LARGEST_FRAME:
                        raise OutcomeUnknown(f"The bot's reply is over {LARGEST_FRAME >> 20} MiB.")
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            raise unreachable(str(url), error) from None
        except httpx2.HTTPError:
            raise OutcomeUnknown(phrase("The link to the bot dropped before it answered.")) from None
        if response.status_code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            raise WrongToken
        try:
            return response.status_code, await read_frame(body)
        except TooManyValues as fault:
            raise OutcomeUnknown(fault.message) from None

    async def _stream_events(self) -> None:
        """Returns at once for a bot that has no stream."""
        loop = asyncio.get_running_loop()
        async with self._client.stream("GET", self._url_of("_events")) as response, asyncio.timeout(None) as silence:
            if not response.headers.get("content-type", "").startswith("text/event-stream"):
                return
            patience = None  # silence is normal until a heartbeat has come
            line = bytearray()
            time_slice = TimeSlice(Turns())
            # Not `aiter_lines`, which also splits at the Unicode line breaks that a chat message may hold.
            async for chunk in response.aiter_bytes():
                *line_ends, unfinished = chunk.split(b"\n")
                for line_end in line_ends:
                    line += line_end
                    patience = await self._read_stream_line(line) or patience
                    line = bytearray()
                    await time_slice.pause_if_spent()
                line += unfinished
                if patience:
                    silence.reschedule(loop.time() + patience)
                if len(line) > LARGEST_FRAME:
                    break
        raise LinkDown(phrase("The bot's event stream ended."))

    async def _read_stream_line(self, line: bytearray) -> float | None:
        """Hands on its event. For a heartbeat, gives the seconds after which the next is overdue."""
        if not line.startswith(b"data:"):
            return None
        del line[: len(b"data:")]
        try:
            event = await read_frame(line)
        except TooManyValues as fault:
            log.warning("An event was skipped. %s", fault.message)
            return None
        if not event:
            return None
        self._listener(event)
        return overdue_after(event)

    async def _poll_events(self) -> None:
        """Returns at once for a bot that keeps no events for polling."""
        while True:
            try:
                reply = await asyncio.wait_for(self.request(_POLL), _POLL_PATIENCE_SECONDS)
                events = self._dialect.read_reply("get_latest_events", reply)
            except CallFailed:
                return
            time_slice = TimeSlice(Turns())
            for event in objects(events):
                self._listener(event)
                await time_slice.pause_if_spent()
            await asyncio.sleep(_POLL_GAP_SECONDS)
