"""Keeps one bot connected, sends calls to it, and knows who answers and whether it is logged in.

connecting ──▶ online ◀──▶ logged_out       both have a session
    │            ▲ │            │
    ▼            │ ▼            │
    └──────────▶ down ◀─────────┘           tried again, with longer and longer pauses
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal, NamedTuple, NoReturn

from doorward.api.messages import JsonObject
from doorward.config.model import BotConfig
from doorward.errors import CallFailed, ConfigError, DoorwardError, OutcomeUnknown, Refusal
from doorward.gate.replay.look_ups import refuse_look_up_in_replay
from doorward.sources.bots.dialects import BotIdentity, dialect_for
from doorward.sources.bots.fields import as_object
from doorward.sources.bots.transports.address import BotAddress, find_address
from doorward.sources.bots.transports.base import (
    CONNECT_SECONDS,
    BotEventListener,
    BotSession,
    BotTransport,
    overdue_after,
)
from doorward.sources.bots.transports.frames import LinkDown, WrongToken
from doorward.sources.bots.transports.http import HttpBotTransport
from doorward.sources.bots.transports.websocket import ForwardWebSocketTransport, ReverseWebSocketTransport
from doorward.sources.managed import Services
from doorward.times import Deadline
from doorward.turns import TimeSlice, Turns
from doorward.words import phrase

log = logging.getLogger(__name__)

ConnectionState = Literal["connecting", "online", "logged_out", "down"]

_MOST_EARLY_EVENTS = 1000
_FIRST_RETRY_SECONDS = 0.25
_LAST_RETRY_SECONDS = 5
_WRONG_TOKEN_RETRY_SECONDS = 10
_STEADY_SECONDS = 10  # a session that lasted this long was no failed attempt
_GRACE_SECONDS = 6  # how long calls wait for a new or lost link; a bot that dials in tries every 5 s
_LONGEST_QUIET_SECONDS = 35
_SHORTEST_PROBE_SECONDS = 2
_LOGOUT_UNNOTICED_SECONDS = _LONGEST_QUIET_SECONDS + CONNECT_SECONDS  # at most
_NOBODY = BotIdentity()


class LinkTestResult(NamedTuple):
    account: str  # empty if nobody could be asked
    detail: str


class BotConnection:
    def __init__(self, name: str, config: BotConfig, listener: BotEventListener, changed: Callable[[], None]) -> None:
        """`listener` gets the account's events in OneBot 11's form. `changed` tells of a new `state` or `detail`."""
        self.identity = _NOBODY
        self.dialect = dialect_for(config.protocol)
        self.missed_events_since: float | None = None  # in Unix seconds, until `changed` has reported the gap
        self._session: BotSession | None = None
        self._name = name
        self._config = config
        self._listener = listener
        self._changed = changed
        self._early_events: deque[JsonObject] = deque(maxlen=_MOST_EARLY_EVENTS)  # waiting for `identity`
        self._quiet_seconds: float = _LONGEST_QUIET_SECONDS  # a longer silence than this is suspect
        self._heartbeat_changed = asyncio.Event()
        self._attempt_ended = asyncio.Event()
        self.start_afresh()

    # Sending

    async def call(self, action: str, params: JsonObject, seconds: float) -> Any:
        """Sends once. Raises `Refusal` if it was not sent, else `CallFailed` or `OutcomeUnknown`."""
        refuse_look_up_in_replay()
        await self.wait_while_connecting()
        if self._session is None:
            raise self._refusal(self._cause)
        try:
            return await self._send(self._session, action, params, seconds, self.identity)
        except LinkDown as fault:
            raise self._refusal(fault.message) from None

    async def wait_while_connecting(self) -> None:
        if self.is_connecting:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._attempt_ended.wait(), self._grace.left)

    def check_reachable(self) -> None:
        if self._session is None and not self.is_connecting:
            raise self._refusal(self._cause)

    async def _send(
        self, session: BotSession, action: str, params: JsonObject, seconds: float, identity: BotIdentity
    ) -> Any:
        try:
            async with asyncio.timeout(seconds):
                reply = await session.request(self.dialect.envelope(action, params, identity))
        except TimeoutError:
            raise OutcomeUnknown(
                phrase("The bot did not answer {action} within {seconds:g} s.", action=action, seconds=seconds)
            ) from None
        return self.dialect.read_reply(action, reply)

    def _refusal(self, cause: str) -> Refusal:
        return Refusal(phrase("The bot {name} is down. {cause}", name=self._name, cause=cause), code=LinkDown.code)

    # State

    @property
    def is_connecting(self) -> bool:
        """The link is new or just lost, and no attempt to make it has failed yet."""
        return not (self._attempt_ended.is_set() or self._grace.passed)

    @property
    def hears_events(self) -> bool:
        return self._session is not None and self._session.has_events

    @property
    def detail(self) -> str:
        """For the operator: who answers, or why nobody does."""
        if self._session is None:
            return self._cause
        identity = self.identity
        software = identity.implementation or f"OneBot {self.dialect.protocol}"
        software = f"{software} {identity.version}".strip()
        account = f"{identity.nickname} ({identity.account})".strip()
        who = phrase("{account} on {software}", account=account, software=software)
        if self.state != "online":
            return phrase("Connected, but logged out: {who}. Log the account in again.", who=who)
        if not self.hears_events:
            return phrase("{who}. This HTTP port brings no events; a WebSocket does.", who=who)
        return who

    def start_afresh(self) -> None:
        """An attempt to connect is about to be made, so calls wait for it."""
        self.state: ConnectionState = "connecting"
        self._drop_session()
        self._cause: str = phrase("Connecting.")
        if self._config.listen:
            self._cause = phrase("Waiting for the bot to dial ws://127.0.0.1:{port}.", port=self._config.listen)
        self._let_calls_wait()

    def set_down(self, cause: str, *, may_pass: bool = False) -> None:
        """With `may_pass`, calls wait a moment for the link instead of being refused."""
        is_news = (self.state, self._cause) != ("down", cause)
        self.state = "down"
        self._drop_session()
        self._cause = cause
        if may_pass:
            self._let_calls_wait()
        else:
            self._attempt_ended.set()
        if is_news:
            self._changed()

    def note_status(self, status: Any) -> None:
        """From a heartbeat, or a reply to `get_status`."""
        is_logged_in = self.dialect.is_logged_in(as_object(status), self.identity, self._config.platform)
        if is_logged_in is not None:
            self._set_logged_in(is_logged_in)

    def _set_logged_in(self, is_logged_in: bool) -> None:
        state: ConnectionState = "online" if is_logged_in else "logged_out"
        if self._session is not None and state != self.state:
            self.state = state
            if not is_logged_in:
                self._note_gap(_LOGOUT_UNNOTICED_SECONDS)
            self._changed()

    def _drop_session(self) -> None:
        if self._session is not None:
            self._note_gap(time.monotonic() - self._session.heard_at)
        self._session = None

    def _note_gap(self, seconds_ago: float) -> None:
        self.missed_events_since = self.missed_events_since or time.time() - seconds_ago

    def _let_calls_wait(self) -> None:
        self._grace = Deadline(_GRACE_SECONDS)
        self._attempt_ended.clear()

    # Connecting

    async def keep_up(self, address: BotAddress) -> NoReturn:
        transport = self._transport_to(address)
        pause = _FIRST_RETRY_SECONDS
        try:
            while True:
                began = time.monotonic()
                fault = await self._run_session(transport)
                is_wrong_token = isinstance(fault, WrongToken)
                was_connected = self._session is not None
                self.set_down(fault.message, may_pass=was_connected and not is_wrong_token)
                if time.monotonic() - began > _STEADY_SECONDS or self._config.listen:
                    pause = _FIRST_RETRY_SECONDS
                await asyncio.sleep(_WRONG_TOKEN_RETRY_SECONDS if is_wrong_token else pause)
                pause = min(pause * 2, _LAST_RETRY_SECONDS)
        finally:
            self.start_afresh()
            await transport.close()

    async def try_once(self, address: BotAddress) -> LinkTestResult:
        """Raises `LinkDown`."""
        transport = self._transport_to(address)
        try:
            if isinstance(transport, ReverseWebSocketTransport):
                await transport.bind()  # the bot dials when it likes, so only the port can be tested
            else:
                async with transport.open() as session:
                    await self._identify(session)
            return LinkTestResult(self.identity.account, self.detail)
        finally:
            await transport.close()

    def _transport_to(self, address: BotAddress) -> BotTransport:
        if self._config.listen:
            return ReverseWebSocketTransport(self._config.listen, address.token, self._on_event)
        headers = {"Authorization": f"Bearer {address.token}"} if address.token else {}
        if address.url.startswith("http"):
            return HttpBotTransport(address.url, headers, self.dialect, self._on_event)
        return ForwardWebSocketTransport(address.url, headers, self._on_event)

    async def _run_session(self, transport: BotTransport) -> DoorwardError:
        """Connects, and gives the reason when that session has ended."""
        try:
            async with transport.open() as session:
                await self._identify(session)
                self._attempt_ended.set()
                self._changed()
                # Each runs until it finds the link down, and raises why.
                tasks = [asyncio.create_task(session.carry_events()), asyncio.create_task(self._watch_silence(session))]
                try:
                    await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                finally:
                    for task in tasks:
                        task.cancel()
                    endings = await asyncio.gather(*tasks, return_exceptions=True)
                raise next(ending for ending in endings if isinstance(ending, Exception))
        except DoorwardError as fault:
            return fault
        except Exception:
            log.exception("The link to %s failed unexpectedly", self._name)
            return LinkDown(phrase("Doorward met an internal error; see its log."))

    async def _identify(self, session: BotSession) -> None:
        """Asks who answers, picks its dialect, and takes the session into use. Raises `LinkDown`."""

        async def ask(action: str, *, needed: bool, identity: BotIdentity = _NOBODY) -> JsonObject:
            try:
                return as_object(await self._send(session, action, {}, CONNECT_SECONDS, identity))
            except (CallFailed, OutcomeUnknown) as error:
                if not needed:
                    return {}
                cause = phrase(
                    "{cause} Check its `url`, and that it speaks OneBot {protocol} there.",
                    cause=error.message,
                    protocol=self.dialect.protocol,
                )
                raise LinkDown(cause) from None

        try:
            self.identity, status = await self.dialect.identify(ask, self._config.platform)
        except ConfigError as error:
            raise LinkDown(error.message) from None
        self.dialect = dialect_for(self._config.protocol, self.identity.implementation)
        self._session = session
        self.state = "online"
        self.note_status(status)
        time_slice = TimeSlice(Turns())
        while self._early_events:
            self._pass_on(self._early_events.popleft())
            await time_slice.pause_if_spent()

    async def _watch_silence(self, session: BotSession) -> NoReturn:
        """Asks for the status when heartbeats are overdue, and gives the link up if even that brings nothing."""
        while True:
            heard_at = session.heard_at
            self._heartbeat_changed.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._heartbeat_changed.wait(), self._quiet_seconds)
            was_silent = session.heard_at == heard_at
            # Without heartbeats, nothing would tell of a log-out. Such a bot is asked even when it is busy.
            has_heartbeats = self._quiet_seconds < _LONGEST_QUIET_SECONDS
            if was_silent or not has_heartbeats:
                await self._probe(session)

    async def _probe(self, session: BotSession) -> None:
        heard_at = session.heard_at
        seconds = min(max(self._quiet_seconds, _SHORTEST_PROBE_SECONDS), CONNECT_SECONDS)
        with suppress(CallFailed, OutcomeUnknown):
            self.note_status(await self._send(session, "get_status", {}, seconds, self.identity))
        if session.heard_at == heard_at:
            raise LinkDown(phrase("The bot went silent: no heartbeat, event or reply."))

    # Events

    def _on_event(self, raw: JsonObject) -> None:
        event = self.dialect.translate_event(raw)
        if event.get("post_type") == "meta_event":
            self._on_meta_event(event)
        elif self._early_events or (self._session is None and self.dialect.events_need_identity):
            self._early_events.append(event)  # also while earlier ones still wait, to keep the order
        else:
            self._pass_on(event)

    def _on_meta_event(self, event: JsonObject) -> None:
        if "status" in event:
            self.note_status(event["status"])
        quiet_seconds = min(overdue_after(event) or self._quiet_seconds, _LONGEST_QUIET_SECONDS)
        if quiet_seconds != self._quiet_seconds:
            self._quiet_seconds = quiet_seconds
            self._heartbeat_changed.set()

    def _pass_on(self, event: JsonObject) -> None:
        if not self.dialect.is_own_event(event, self.identity):
            return
        if event.get("notice_type") == "bot_offline":
            self._set_logged_in(False)
        elif event.get("post_type") == "message" or event.get("notice_type") == "bot_online":
            self._set_logged_in(True)
        self._listener(event)


async def try_link(name: str, config: BotConfig, services: Services) -> LinkTestResult:
    """What answers at this address. Raises `LinkDown`."""
    connection = BotConnection(name, config, listener=lambda event: None, changed=lambda: None)
    return await connection.try_once(await find_address(config, services))
