"""A bot's HTTP port: calls, and events from its stream (OneBot 11) or by polling (OneBot 12)."""

import asyncio
import json
import ssl
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import NoReturn

import httpx2

from doorward.api.messages import JsonObject
from doorward.errors import CallFailed, OutcomeUnknown
from doorward.sources.bots.fields import objects
from doorward.sources.bots.transports.base import (
    CONNECT_SECONDS,
    BotSession,
    BotTransport,
    EventListener,
    overdue_after,
    unreachable,
)
from doorward.sources.bots.transports.frames import LARGEST_FRAME, LinkDown, WrongToken, data_of, read_frame

_REMEDY = "Check the path in its `url`, or write ws:// if this is its WebSocket port."
_POLL = {"action": "get_latest_events", "params": {"limit": 0, "timeout": 10}}
_POLL_PATIENCE_SECONDS = 20
_POLL_GAP_SECONDS = 0.5
# Under the 5 s after which Node closes an idle connection: a write sent into that close has an unknown outcome.
_KEEP_ALIVE_SECONDS = 2


class HttpBotTransport(BotTransport):
    def __init__(self, url: str, headers: dict[str, str], protocol: int, listener: EventListener) -> None:
        self._url = url
        self._protocol = protocol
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
            yield HttpBotSession(client, base, self._protocol, self._listener)


class HttpBotSession(BotSession):
    def __init__(self, client: httpx2.AsyncClient, base: httpx2.URL, protocol: int, listener: EventListener) -> None:
        self._client = client
        self._base = base
        self._protocol = protocol
        self._listener = listener
        self._takes_envelopes = protocol == 12
        self._fault: asyncio.Future[LinkDown] = asyncio.get_running_loop().create_future()

    async def request(self, envelope: JsonObject) -> JsonObject:
        if self._client.is_closed:
            raise LinkDown("The link to the bot was closed.")
        try:
            status, reply = await self._post(envelope)
            # OneBots serves version 12 with a path for each action. This is learnt from the greeting, which is a read.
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
            raise LinkDown(f"The bot hung up without an HTTP reply. {_REMEDY}") from None
        if reply is not None and "retcode" in reply:
            self.heard_at = time.monotonic()
            return reply
        if not self.heard_at:
            raise LinkDown(f"The bot answered HTTP {status} with no OneBot reply. {_REMEDY}")
        kind = CallFailed if HTTPStatus.BAD_REQUEST <= status < HTTPStatus.INTERNAL_SERVER_ERROR else OutcomeUnknown
        raise kind(f"The bot answered {envelope['action']} with HTTP {status} and no OneBot reply.")

    async def carry_events(self) -> NoReturn:
        try:
            await (self._poll() if self._protocol == 12 else self._stream())
        except (httpx2.HTTPError, OutcomeUnknown, TimeoutError):
            raise LinkDown("The bot's event stream broke off.") from None
        self.has_events = False
        raise await asyncio.shield(self._fault)

    def _at(self, name: str) -> httpx2.URL:
        return self._base.copy_with(path=f"{self._base.path.rstrip('/')}/{name}")

    async def _post(self, envelope: JsonObject) -> tuple[int, JsonObject | None]:
        url = self._base if self._takes_envelopes else self._at(envelope["action"])
        # In ASCII, because NapCat corrupts a character that falls across two chunks.
        content = json.dumps(envelope if self._takes_envelopes else envelope["params"])
        headers, body = {"Content-Type": "application/json"}, bytearray()
        try:
            async with self._client.stream("POST", url, content=content, headers=headers) as response:
                async for chunk in response.aiter_bytes():
                    body += chunk
                    if len(body) > LARGEST_FRAME:
                        raise OutcomeUnknown(f"The bot's reply is over {LARGEST_FRAME >> 20} MiB.")
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            raise unreachable(str(url), error) from None
        except httpx2.HTTPError:
            raise OutcomeUnknown("The link to the bot dropped before it answered.") from None
        if response.status_code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            raise WrongToken
        return response.status_code, read_frame(bytes(body))

    async def _stream(self) -> None:
        """Returns at once for a bot that has no stream."""
        async with self._client.stream("GET", self._at("_events")) as response, asyncio.timeout(None) as silence:
            if not response.headers.get("content-type", "").startswith("text/event-stream"):
                return
            rest, patience = b"", None  # silence is normal until a heartbeat has come
            # Not `aiter_lines`, which also splits at the Unicode line breaks that a chat message may hold.
            async for chunk in response.aiter_bytes():
                *lines, rest = (rest + chunk).split(b"\n")
                for line in lines:
                    if line.startswith(b"data:") and (event := read_frame(line.removeprefix(b"data:"))):
                        self._listener(event)
                        patience = overdue_after(event) or patience
                silence.reschedule(patience and asyncio.get_running_loop().time() + patience)
                if len(rest) > LARGEST_FRAME:
                    break
        raise LinkDown("The bot's event stream ended.")

    async def _poll(self) -> None:
        """Returns at once for a bot that keeps no events for polling."""
        while True:
            try:
                events = data_of(
                    "get_latest_events", await asyncio.wait_for(self.request(_POLL), _POLL_PATIENCE_SECONDS)
                )
            except CallFailed:
                return
            for event in objects(events):
                self._listener(event)
            await asyncio.sleep(_POLL_GAP_SECONDS)
