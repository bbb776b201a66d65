"""Keeps one bot connected, and knows who answers and whether it is logged in."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal, NamedTuple, NoReturn
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from doorward.api.messages import JsonObject
from doorward.config.model import BotConfig
from doorward.errors import CallFailed, ConfigError, DoorwardError, OutcomeUnknown, Refusal
from doorward.sources.bots.fields import as_object, as_text, objects
from doorward.sources.bots.transports.base import (
    CONNECT_SECONDS,
    BotSession,
    BotTransport,
    EventListener,
    overdue_after,
)
from doorward.sources.bots.transports.frames import LinkDown, WrongToken, data_of
from doorward.sources.bots.transports.http import HttpBotTransport
from doorward.sources.bots.transports.websocket import ForwardWebSocketTransport, ReverseWebSocketTransport
from doorward.sources.managed import Services
from doorward.times import Deadline

log = logging.getLogger(__name__)

State = Literal["connecting", "online", "logged_out", "down"]

_MOST_EARLY_EVENTS = 1000
_FIRST_RETRY_SECONDS = 0.25
_LAST_RETRY_SECONDS = 5
_WRONG_TOKEN_RETRY_SECONDS = 10
_STEADY_SECONDS = 10
_MOMENT_SECONDS = 6  # how long calls wait for a new or lost link; a bot that dials in tries every 5 s
_LONGEST_QUIET_SECONDS = 35
_SHORTEST_PROBE_SECONDS = 2


class BotIdentity(NamedTuple):
    account: str = ""
    nickname: str = ""
    implementation: str = ""
    version: str = ""


class Answerer(NamedTuple):
    account: str  # empty if nobody could be asked
    detail: str


class BotAddress(NamedTuple):
    url: str  # without a token
    token: str


async def find_address(config: BotConfig, services: Services) -> BotAddress:
    """A token written in the URL moves to a header, where no log of the bot's or a proxy's picks it up."""
    url, token = split_token(config.url or "")
    for secret in token, unquote(urlsplit(url).password or ""):
        services.redactor.add_secret(secret, is_token=True)
    if config.token is not None:
        token = await services.secrets.resolve(config.token)
        services.redactor.add_secret(token, is_token=True)
    if not (token.isascii() and token.isprintable()):
        raise ConfigError("The bot's token holds a line break or a character outside ASCII, so no header can carry it.")
    if config.listen and not token:
        raise ConfigError("A bot that dials in needs a token. Set one with `doorward bot set-token`.")
    return BotAddress(url, token)


def split_token(url: str) -> BotAddress:
    try:
        parts = urlsplit(url)
    except ValueError:
        raise ConfigError("The bot's `url` is not an address. Write one like ws://127.0.0.1:3001.") from None
    # A "+" in a pasted token is itself, not a space.
    query = dict(parse_qsl(parts.query.replace("+", "%2B"), keep_blank_values=True))
    token = query.pop("access_token", "")
    return BotAddress(parts._replace(query=urlencode(query), fragment="").geturl(), token)


class BotConnection:
    def __init__(self, name: str, config: BotConfig, listener: EventListener, changed: Callable[[], None]) -> None:
        self.identity = BotIdentity()
        self._name = name
        self._config = config
        self._listener = listener
        self._changed = changed
        self._speaker: JsonObject = {}  # OneBot 12's `self`, for a link that carries several accounts
        self._own_self: object = None  # the same, also while the link carries only this account
        self._early: deque[JsonObject] = deque(maxlen=_MOST_EARLY_EVENTS)  # heard before that was known
        self._quiet_seconds: float = _LONGEST_QUIET_SECONDS
        self._new_rhythm = asyncio.Event()
        self._attempted = asyncio.Event()
        self.start_afresh()

    def start_afresh(self) -> None:
        """An attempt to connect is about to be made, so calls wait for it."""
        port = self._config.listen
        self.state: State = "connecting"
        self._session: BotSession | None = None
        self._cause = f"Waiting for the bot to dial ws://127.0.0.1:{port}." if port else "Connecting."
        self._expect_link()

    @property
    def is_connecting(self) -> bool:
        """The link is new or just lost, and no attempt to make it has failed yet."""
        return not (self._attempted.is_set() or self._moment.passed)

    @property
    def hears_events(self) -> bool:
        return self._session is not None and self._session.has_events

    @property
    def detail(self) -> str:
        if self._session is None:
            return self._cause
        account, nickname, implementation, version = self.identity
        who = f"{nickname} ({account}) on {implementation or f'OneBot {self._config.protocol}'} {version}".strip()
        if self.state != "online":
            return f"Connected, but logged out: {who}. Log the account in again."
        return who if self.hears_events else f"{who}. This HTTP port brings no events; a WebSocket does."

    async def settle(self) -> None:
        if self.is_connecting:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._attempted.wait(), self._moment.left)

    def check_reachable(self) -> None:
        if self._session is None and not self.is_connecting:
            raise self._refusal(self._cause)

    async def call(self, action: str, params: JsonObject, seconds: float) -> Any:
        """Sends once. Raises `Refusal` if it was not sent, else `CallFailed` or `OutcomeUnknown`."""
        await self.settle()
        if self._session is None:
            raise self._refusal(self._cause)
        try:
            return await self._ask(self._session, action, params, seconds)
        except LinkDown as fault:
            raise self._refusal(fault.message) from None

    async def try_once(self, address: BotAddress) -> Answerer:
        """Raises `LinkDown`."""
        transport = self._transport(address)
        try:
            if isinstance(transport, ReverseWebSocketTransport):
                await transport.bind()
            else:
                async with transport.open() as session:
                    await self._greet(session)
            return Answerer(self.identity.account, self.detail)
        finally:
            await transport.close()

    async def keep_up(self, address: BotAddress) -> NoReturn:
        transport, pause = self._transport(address), _FIRST_RETRY_SECONDS
        try:
            while True:
                began = time.monotonic()
                fault = await self._attempt(transport)
                self.set_down(fault.message, may_pass=self._session is not None and not isinstance(fault, WrongToken))
                if time.monotonic() - began > _STEADY_SECONDS or self._config.listen:
                    pause = _FIRST_RETRY_SECONDS
                await asyncio.sleep(_WRONG_TOKEN_RETRY_SECONDS if isinstance(fault, WrongToken) else pause)
                pause = min(pause * 2, _LAST_RETRY_SECONDS)
        finally:
            self.start_afresh()
            await transport.close()

    def set_down(self, cause: str, *, may_pass: bool = False) -> None:
        is_news = (self.state, self._cause) != ("down", cause)
        self._session, self.state, self._cause = None, "down", cause
        if may_pass:
            self._expect_link()
        else:
            self._attempted.set()
        if is_news:
            self._changed()

    def note_status(self, status: Any) -> None:
        fields = as_object(status)
        if "bots" in fields:
            own = self._own_accounts(fields)
            self._set_logged_in(any(entry.get("online") is not False for entry in own))
        elif not self.identity.implementation.startswith("Lagrange"):  # which says online whatever happens
            self._set_logged_in(fields.get("online") is not False)

    def _expect_link(self) -> None:
        self._moment = Deadline(_MOMENT_SECONDS)
        self._attempted.clear()

    def _refusal(self, cause: str) -> Refusal:
        return Refusal(f"The bot {self._name} is down. {cause}", code=LinkDown.code)

    def _set_logged_in(self, logged_in: bool) -> None:
        state: State = "online" if logged_in else "logged_out"
        if self._session is not None and state != self.state:
            self.state = state
            self._changed()

    def _transport(self, address: BotAddress) -> BotTransport:
        headers = {"Authorization": f"Bearer {address.token}"} if address.token else {}
        if self._config.listen:
            return ReverseWebSocketTransport(self._config.listen, address.token, self._hear)
        if address.url.startswith("http"):
            return HttpBotTransport(address.url, headers, self._config.protocol, self._hear)
        return ForwardWebSocketTransport(address.url, headers, self._hear)

    async def _attempt(self, transport: BotTransport) -> DoorwardError:
        """Connects, and gives the reason when that connection has ended."""
        try:
            async with transport.open() as session:
                await self._greet(session)
                self._attempted.set()
                self._changed()
                duties = [asyncio.create_task(session.carry_events()), asyncio.create_task(self._watch(session))]
                try:
                    await asyncio.wait(duties, return_when=asyncio.FIRST_COMPLETED)
                finally:
                    for duty in duties:
                        duty.cancel()
                    endings = await asyncio.gather(*duties, return_exceptions=True)
                raise next(ending for ending in endings if isinstance(ending, Exception))
        except DoorwardError as fault:
            return fault
        except Exception:
            log.exception("The link to %s failed unexpectedly", self._name)
            return LinkDown("Doorward met an internal error; see its log.")

    async def _greet(self, session: BotSession) -> None:
        protocol, self._speaker = self._config.protocol, {}

        async def ask(action: str, *, needed: bool = True) -> JsonObject:
            try:
                return as_object(await self._ask(session, action, {}, CONNECT_SECONDS))
            except (CallFailed, OutcomeUnknown) as error:
                if needed:
                    raise LinkDown(f"{error} Check its `url`, and that it speaks OneBot {protocol} there.") from None
                return {}

        if protocol == 11:
            login, version = await ask("get_login_info"), await ask("get_version_info", needed=False)
            status = await ask("get_status", needed=False)
            found = login.get("user_id"), login.get("nickname"), version.get("app_name"), version.get("app_version")
        else:
            version, status = await ask("get_version"), await ask("get_status")
            if len(own := self._own_accounts(status)) > 1:
                raise LinkDown("That address serves several accounts. Give each its own, or name its `platform`.")
            self._own_self = own[0].get("self") if own else None
            if own and len(objects(status["bots"])) > 1:
                self._speaker = {"self": self._own_self}
            login = await ask("get_self_info", needed=False)
            account = login.get("user_id") or next((as_object(each.get("self")).get("user_id") for each in own), "")
            found = account, login.get("user_name"), version.get("impl"), version.get("version")
        self.identity = BotIdentity(*map(as_text, found))
        self._session, self.state = session, "online"
        self.note_status(status)
        while self._early:
            self._hear(self._early.popleft())

    def _own_accounts(self, status: JsonObject) -> list[JsonObject]:
        accounts = objects(status.get("bots"))
        if self._speaker:
            return [entry for entry in accounts if entry.get("self") == self._speaker["self"]]
        own = [entry for entry in accounts if as_object(entry.get("self")).get("platform") == self._config.platform]
        return own or accounts

    async def _ask(self, session: BotSession, action: str, params: JsonObject, seconds: float) -> Any:
        try:
            async with asyncio.timeout(seconds):
                reply = await session.request({"action": action, "params": params, **self._speaker})
        except TimeoutError:
            raise OutcomeUnknown(f"The bot did not answer {action} within {seconds:g} s.") from None
        return data_of(action, reply)

    async def _watch(self, session: BotSession) -> NoReturn:
        """Asks for the status when heartbeats are overdue, and gives the link up if even that brings nothing."""
        while True:
            heard_at = session.heard_at
            self._new_rhythm.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._new_rhythm.wait(), self._quiet_seconds)
            # With no heartbeat to tell of a log-out, it is asked even when busy.
            if session.heard_at == heard_at or self._quiet_seconds == _LONGEST_QUIET_SECONDS:
                heard_at = session.heard_at
                patience = min(max(self._quiet_seconds, _SHORTEST_PROBE_SECONDS), CONNECT_SECONDS)
                with suppress(CallFailed, OutcomeUnknown):
                    self.note_status(await self._ask(session, "get_status", {}, patience))
                if session.heard_at == heard_at:
                    raise LinkDown("The bot went silent: no heartbeat, event or reply.")

    def _hear(self, event: JsonObject) -> None:
        kind = event.get("post_type") or event.get("type")
        if kind in ("meta_event", "meta"):
            if "status" in event:
                self.note_status(event["status"])
            quiet = min(overdue_after(event) or self._quiet_seconds, _LONGEST_QUIET_SECONDS)
            if quiet != self._quiet_seconds:
                self._quiet_seconds = quiet
                self._new_rhythm.set()
            return
        if self._config.protocol == 12 and self._session is None:
            self._early.append(event)
            return
        if self._own_self and _account_of(event.get("self")) not in (_account_of(self._own_self), ("", "")):
            return
        if event.get("notice_type") == "bot_offline":
            self._set_logged_in(False)
        elif kind == "message" or event.get("notice_type") == "bot_online":
            self._set_logged_in(True)
        self._listener(event)


def _account_of(speaker: object) -> tuple[str, str]:
    return as_text(as_object(speaker).get("platform")), as_text(as_object(speaker).get("user_id"))


async def try_link(name: str, config: BotConfig, services: Services) -> Answerer:
    """What answers at this address. Raises `LinkDown`."""
    return await BotConnection(name, config, lambda _: None, lambda: None).try_once(
        await find_address(config, services)
    )
