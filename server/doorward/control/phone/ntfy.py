"""Two topics on an ntfy server: cards go out on one, and their buttons post to the other, which the daemon reads."""

import asyncio
import json
import logging
import secrets
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import inf
from urllib.parse import urlsplit

import httpx2
from pydantic_core import from_json

from doorward.api.messages import JsonObject
from doorward.config.model import Secret
from doorward.control.phone.channel import PhoneButton, PhoneChannel, PhoneReply, ReplyListener
from doorward.errors import CallFailed, DoorwardError, StorageError
from doorward.expiring import ExpiringDict
from doorward.paths import Paths
from doorward.sources.managed import Services
from doorward.stored import StoredFile
from doorward.words import phrase

log = logging.getLogger(__name__)

NTFY_MESSAGE_BYTES = 4096
_MOST_BYTES = 3500  # of a message's text and buttons together
# The public server hands Google's push service two copies of a message, and cuts the text if that passes 4,000 bytes.
# The Android app shows what is left, with the buttons.
_MOST_PUSHED_BYTES = 1400
_BUTTON_ID_BYTES = 25  # the server adds an id to each
_PUBLIC_HOST = "ntfy.sh"
_DAY_SECONDS = 86400
_UNPACED_MESSAGES = 100
_PACED_MESSAGES = 140  # with the unpaced ones, under the public server's 250 a day
_REQUEST_SECONDS = 10
_SILENCE_SECONDS = 120  # the server says that it is there every 45 s
_LONGEST_RETRY_SECONDS = 60
_LONGEST_EVENT_BYTES = 64 * 1024
_HTTP_FAULTS = httpx2.HTTPError, httpx2.InvalidURL, ValueError


class PublicServerQuota:
    """Keeps cards and alerts together within what ntfy.sh takes from one address in a day.

    A plain count would let one busy hour silence the rest of the day. So the first hundred messages go at once, and
    the others about ten minutes apart.
    """

    def __init__(self, paths: Paths) -> None:
        self._file = StoredFile(paths.ntfy_sends, list[float])
        self._sent_at: list[float] = []
        with suppress(StorageError):  # the server still enforces its limit
            self._sent_at = self._file.read() or []

    def seconds_until_free(self, url: str) -> float:
        now = time.time()
        self._sent_at = [at for at in self._sent_at if 0 <= now - at < _DAY_SECONDS]
        if not _is_public(url) or len(self._sent_at) < _UNPACED_MESSAGES:
            return 0
        return max(0, self._sent_at[-1] + _DAY_SECONDS / _PACED_MESSAGES - now)

    def spend(self, url: str) -> None:
        if _is_public(url):
            self._sent_at.append(time.time())
            with suppress(StorageError):
                self._file.write(self._sent_at)


def _is_public(url: str) -> bool:
    try:
        return urlsplit(url).hostname == _PUBLIC_HOST
    except ValueError:
        return False


@dataclass(frozen=True)
class NtfyTopics:
    server: str
    cards: str
    replies: str


class TopicStore:
    """Each operator's topics. Whoever knows them can decide, so they are generated, and held as secrets."""

    def __init__(self, services: Services) -> None:
        self._file = StoredFile(services.paths.ntfy_topics, dict[str, NtfyTopics])
        self._redactor = services.redactor

    def of(self, operator: str, server: str) -> NtfyTopics:
        """Made at first use, and anew for another server. Raises `StorageError`."""
        stored = self._file.read() or {}
        if operator not in stored or stored[operator].server != server:
            cards, replies = f"doorward-{secrets.token_hex(12)}", f"doorward-reply-{secrets.token_hex(12)}"
            stored[operator] = NtfyTopics(server, cards, replies)
            self._file.write(stored)
        topics = stored[operator]
        for topic in topics.cards, topics.replies:
            self._redactor.add_secret(topic.rpartition("-")[2])  # the random part is enough to know
        return topics

    def keep_only(self, operators: Collection[str]) -> None:
        """An operator who is added again must not get back the topics of a lost phone."""
        with suppress(StorageError):  # `of` reports it
            stored = self._file.read() or {}
            kept = {name: topics for name, topics in stored.items() if name in operators}
            if kept != stored:
                self._file.write(kept)


class NtfyChannel(PhoneChannel):
    name = "ntfy"
    has_buttons = True

    def __init__(self, topics: NtfyTopics, token: Secret | None, quota: PublicServerQuota, services: Services) -> None:
        self._topics = topics
        self._token = token
        self._quota = quota
        self._secrets = services.secrets
        self._problem: str | None = phrase("Connecting to the ntfy server.")
        self._since: int | None = None  # by the server's clock: replies from before this daemon listened are never read
        self._heard: ExpiringDict[bool] = ExpiringDict(inf)  # the last reply comes again at each reconnection
        self._replies_url = f"{topics.server}/{topics.replies}"
        self.subscribe_url = f"{topics.server}/{topics.cards}"

    async def listen(self, listener: ReplyListener) -> None:
        pause = 1
        while True:
            try:
                await self._subscribe(listener)
                problem: str = phrase("The ntfy server closed the connection.")
            except DoorwardError as error:
                problem = error.message
            except _HTTP_FAULTS as error:
                problem = _unreachable(error).message
            except Exception:  # or cards would go on being sent, with nobody to hear their buttons
                log.exception("The replies from ntfy could not be read")
                problem = phrase("Doorward met an internal error; see its log.")
            if self._problem is None:
                pause = 1
            self._problem = problem
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_RETRY_SECONDS)

    @property
    def problem(self) -> str | None:
        return self._problem

    def fits(self, text: str, buttons: Sequence[PhoneButton] = ()) -> bool:
        actions = json.dumps(self._actions(buttons), ensure_ascii=False, separators=(",", ":"))
        size = _pushed_size(text) + _pushed_size(actions) + _BUTTON_ID_BYTES * len(buttons)
        return size <= (_MOST_PUSHED_BYTES if _is_public(self._topics.server) else _MOST_BYTES)

    def seconds_until_free(self) -> float:
        return self._quota.seconds_until_free(self._topics.server)

    async def send(self, text: str, buttons: Sequence[PhoneButton] = ()) -> None:
        message = {"topic": self._topics.cards, "message": text, "actions": self._actions(buttons)}
        _check_status(await self._post(f"{self._topics.server}/", json.dumps(message, ensure_ascii=False), True))

    async def check_buttons(self) -> None:
        """Posts as a button does, without the token. Raises `DoorwardError`."""
        status = await self._post(self._replies_url, "test", False)
        if status in (401, 403):
            raise CallFailed(
                phrase(
                    "The ntfy server would refuse the buttons, which carry no token."
                    " On it, run: ntfy access everyone 'doorward-reply-*' write-only"
                )
            )
        _check_status(status)

    def _actions(self, buttons: Sequence[PhoneButton]) -> list[JsonObject]:
        """A button carries no token: every reader of the card would get it."""
        return [
            {"action": "http", "label": label, "url": self._replies_url, "body": reply, "clear": True}
            for label, reply in buttons
        ]

    async def _post(self, url: str, content: str, with_token: bool) -> int:
        try:
            async with (
                await self._client(with_token) as client,
                asyncio.timeout(_REQUEST_SECONDS),
                client.stream("POST", url, content=content) as response,
            ):
                if response.is_success:
                    self._quota.spend(url)
                return response.status_code
        except (*_HTTP_FAULTS, TimeoutError) as error:
            raise _unreachable(error) from None

    async def _subscribe(self, listener: ReplyListener) -> None:
        query = {} if self._since is None else {"since": self._since}
        async with (
            await self._client(True) as client,
            client.stream("GET", f"{self._replies_url}/json", params=query) as response,
        ):
            _check_status(response.status_code)
            unread = b""
            async for chunk in response.aiter_bytes():
                *lines, unread = (unread + chunk).split(b"\n")
                if len(unread) > _LONGEST_EVENT_BYTES:
                    raise _not_ntfy()
                for line in lines:
                    self._read_event(from_json(line), listener)
                    await asyncio.sleep(0)

    def _read_event(self, event: JsonObject, listener: ReplyListener) -> None:
        # The time goes back to the server at each reconnection, so one that it refuses would end all listening.
        if not isinstance(event, dict) or type(event.get("time")) is not int or not 0 < event["time"] < 2**32:
            raise _not_ntfy()
        if event.get("event") == "open":
            self._problem = None
            self._since = self._since or event["time"]
        elif event.get("event") == "message" and not self._heard.get(str(event.get("id"))):
            self._heard.put(str(event.get("id")), True)
            self._since = event["time"]
            listener(PhoneReply(str(event.get("message", ""))))

    async def _client(self, with_token: bool) -> httpx2.AsyncClient:
        headers = {"Accept-Encoding": "identity"}
        if with_token and self._token is not None:
            headers["Authorization"] = f"Bearer {await self._secrets.resolve(self._token)}"
        timeout = httpx2.Timeout(_REQUEST_SECONDS, read=_SILENCE_SECONDS)
        is_local = urlsplit(self._topics.server).hostname in ("127.0.0.1", "localhost", "::1")
        # In a thread, since building a TLS context would stall calls on the loop.
        return await asyncio.to_thread(httpx2.AsyncClient, headers=headers, timeout=timeout, trust_env=not is_local)


def _pushed_size(text: str) -> int:
    """As a string in the server's JSON, which takes six bytes for each of <, > and &."""
    return len(json.dumps(text, ensure_ascii=False).encode()) + 5 * sum(map(text.count, "<>&"))


def _check_status(status: int) -> None:
    if status in (401, 403):
        raise CallFailed(phrase("The ntfy server refused access (HTTP {status}). Check the token.", status=status))
    if status >= 300:
        raise CallFailed(phrase("The ntfy server answered HTTP {status}.", status=status))


def _unreachable(error: Exception) -> CallFailed:
    """Only the kind of fault is named, since its text may hold a topic."""
    return CallFailed(phrase("The ntfy server could not be reached ({cause}).", cause=type(error).__name__))


def _not_ntfy() -> CallFailed:
    return CallFailed(phrase("That address does not answer as an ntfy server does."))
