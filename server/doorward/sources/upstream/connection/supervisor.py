"""Keeps one upstream connected: starts it, has its tools checked, and starts it again with back-off.

It is in one of three states:

- connecting: neither `session` nor `cause` is set
- up: `session` is set, and its tools have been checked at least once
- down: `cause` says why. It is tried again after a delay that doubles

`needs_sign_in` can also be set while it is up: a server may list its tools for anyone, and refuse only some calls.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from mcp.client import oauth

from doorward.config.model import UpstreamConfig
from doorward.errors import DoorwardError, Refusal
from doorward.mcp_compat.private_names import TransportStreams
from doorward.sources.managed import Services
from doorward.sources.upstream.connection.http import open_http, open_sse
from doorward.sources.upstream.connection.server_log import UpstreamLog
from doorward.sources.upstream.connection.session import UpstreamSession, explain, root_cause
from doorward.sources.upstream.connection.sign_in import UpstreamSignIn, asks_for_sign_in
from doorward.sources.upstream.connection.stdio import StdioTransport
from doorward.sources.upstream.launch import HttpLaunch, StdioLaunch, resolve, root_folders
from doorward.words import phrase

START_SECONDS = 60  # npx and uvx may have to download the server first
_FIRST_DELAY_SECONDS = 0.1
_LONGEST_DELAY_SECONDS = 30
_SHORT_DELAY_SECONDS = 2  # a call waits for a restart that is this near
_CHECK_EVERY_SECONDS = 30  # also how long a session must last for an outage to be over
_CHECK_GAP_SECONDS = 0.05

# Takes the upstream's tools, and which of its other lists ("resources", "prompts") have changed.
CheckTools = Callable[[list[Any], set[str]], Awaitable[None]]


class _NoSession(DoorwardError):
    """One way of connecting failed, and another may work."""


class _SecretChanged(DoorwardError):
    """The session was closed so that the server can be started with the new value."""


class UpstreamSupervisor:
    def __init__(
        self, name: str, config: UpstreamConfig, services: Services, log: UpstreamLog, check_tools: CheckTools
    ) -> None:
        self.name = name
        self.config = config
        self.session: UpstreamSession | None = None
        self.cause: str | None = None
        self.sign_in = UpstreamSignIn(name, config, services)
        self.needs_sign_in = False
        self.listed_at = 0.0  # when its tools were last listed and checked
        self._services = services
        self._log = log
        self._check_tools = check_tools
        self._is_worth_waiting_for = True
        self._was_up = False  # in the latest attempt
        self._in_outage = False
        self._delay = _FIRST_DELAY_SECONDS
        self._state_changed = asyncio.Event()
        self._refresh_asked = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    def start(self) -> None:
        self._task = asyncio.create_task(self._supervise())

    async def stop(self) -> None:
        self.session = None
        self.cause = phrase("It has been stopped.")
        self._is_worth_waiting_for = False
        self._wake_waiters()
        if self._task is not None:
            self._task.cancel()
            await asyncio.wait([self._task])

    def refresh(self) -> None:
        """Look again now: at its secrets and tools, or whether it can be reached."""
        self._is_worth_waiting_for = True
        self._refresh_asked.set()
        if self.session is not None:
            self.session.note_possible_change()

    @property
    def sign_in_advice(self) -> str:
        return phrase("It needs sign-in. Run `doorward upstream login {name}`.", name=self.name)

    async def ready(self, seconds: float, since: float = 0.0) -> None:
        """Waits for a check of its tools that is later than `since` and than any sign of change. Raises `Refusal`."""
        first = self.session
        changes = first.possible_changes if first else 0
        if first and self.listed_at < since:
            first.needs_listing.set()  # no possible change is counted, so reads go on meanwhile
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self.session or self._is_worth_waiting_for:
                    if self.session and self.session is not first:
                        return  # a new session is set only after a check
                    if self.session and self.session.changes_checked >= changes and self.listed_at >= since:
                        return
                    await self._state_changed.wait()
        if self.session and self.session.open_calls:
            busy = f"The upstream {self.name} is too busy to list its tools, so nothing was sent. Call again later."
            raise Refusal(busy, code="upstream_down")
        cause = self.cause or "It has not answered yet."
        raise Refusal(
            phrase("The upstream {name} is down, so nothing was sent. {cause}", name=self.name, cause=cause),
            code="upstream_down",
        )

    async def _supervise(self) -> None:
        while True:
            try:
                self._refresh_asked.clear()
                await self._connect(await self._resolve())
            except _SecretChanged:
                continue
            except Exception as error:
                self._mark_down(explain(error))
            with suppress(TimeoutError):
                async with asyncio.timeout(self._delay):
                    await self._refresh_asked.wait()
            self._delay = min(self._delay * 2, _LONGEST_DELAY_SECONDS)

    async def _resolve(self) -> StdioLaunch | HttpLaunch:
        launch = await resolve(self.config, self._services)
        if isinstance(launch, HttpLaunch):
            return replace(launch, auth=self.sign_in.auth())
        return launch

    async def _connect(self, launch: StdioLaunch | HttpLaunch) -> None:
        """Ends only by raising. Some older servers fail on the probe for the newer era, so they get a try without."""
        ways = [(open_http, True), (open_http, False)]  # how to open a URL, and whether to probe
        if isinstance(launch, HttpLaunch):
            looks_like_sse = urlsplit(launch.url).path.rstrip("/").endswith("/sse")
            ways.insert(0 if looks_like_sse else len(ways), (open_sse, False))
        faults = []
        for open_url, probe in ways:
            try:
                if isinstance(launch, HttpLaunch):
                    await self._run_session(open_url(self.name, launch), launch, probe=probe)
                else:
                    await self._run_process(launch, probe=probe)
            except _NoSession as fault:
                faults.append(fault)
        raise faults[0]

    async def _run_process(self, launch: StdioLaunch, *, probe: bool) -> None:
        process = StdioTransport(self.name, launch, self._log)
        try:
            await self._run_session(process.open(), launch, probe=probe)
        except DoorwardError as fault:
            if process.exit_cause and process.ended_by_itself:
                cause = phrase("{cause} See `doorward logs {name}`.", cause=process.exit_cause, name=self.name)
                raise type(fault)(cause) from None
            raise

    async def _run_session(
        self, transport: AbstractAsyncContextManager[TransportStreams], launch: StdioLaunch | HttpLaunch, *, probe: bool
    ) -> None:
        has_session = False
        try:
            async with asyncio.timeout(START_SECONDS) as timer, transport as streams:
                roots = root_folders(self.config, self._services.paths.root)
                session = UpstreamSession(streams, self._log, roots, self._note_sign_in_needed)
                async with session.sdk_session, asyncio.TaskGroup() as tasks:
                    await session.negotiate(probe=probe)
                    has_session = True
                    timer.reschedule(None)
                    listener = tasks.create_task(session.listen_for_changes())
                    try:
                        await self._keep_checking(session, launch)
                    finally:
                        self.session = None
                        listener.cancel()
        except Exception as error:
            if self._task is None or self._task.cancelling():  # a fault while closing must not undo a stop
                raise asyncio.CancelledError from None
            cause = root_cause(error)
            if asks_for_sign_in(cause):
                self._note_sign_in_needed(cause)
                raise DoorwardError(self.sign_in_advice) from None
            if has_session or timer.expired():
                raise DoorwardError(explain(error)) from None
            raise _NoSession(explain(error)) from None
        raise _SecretChanged("A secret has changed.")

    async def _keep_checking(self, session: UpstreamSession, launch: StdioLaunch | HttpLaunch) -> None:
        """Returns when the launch is out of date. Tools are also checked unasked, since few servers tell of changes."""
        began = time.monotonic()
        while True:
            if self._refresh_asked.is_set():
                self._refresh_asked.clear()
                with suppress(DoorwardError):  # the running server still has the secret that cannot be read now
                    if await self._resolve() != launch:
                        return
            # Read before the listing: a change that is announced during it needs another.
            changes = session.possible_changes
            session.needs_listing.clear()
            # A server that does one thing at a time answers only after the call that it is working on.
            async with asyncio.timeout(self.config.timeout_seconds + _CHECK_EVERY_SECONDS):
                tools = await session.list_tools()
            changed_lists, session.changed_lists = session.changed_lists, set()
            await self._check_tools(tools, changed_lists)
            session.changes_checked = changes
            self.listed_at = time.monotonic()
            self._mark_up(session, is_steady=self.listed_at - began >= _CHECK_EVERY_SECONDS)
            await asyncio.sleep(_CHECK_GAP_SECONDS)
            with suppress(TimeoutError):
                async with asyncio.timeout(_CHECK_EVERY_SECONDS):
                    await session.needs_listing.wait()

    def _mark_up(self, session: UpstreamSession, *, is_steady: bool) -> None:
        # Only a session that lasts ends an outage, so a server that crashes again and again raises one alarm.
        if is_steady:
            self._delay = _FIRST_DELAY_SECONDS
            if self._in_outage:
                self._in_outage = False
                summary = phrase("The upstream {name} is back.", name=self.name)
                self._services.recorder.note("outage", summary, source=self.name)
        is_new = self.session is None
        if is_new:
            self.needs_sign_in = False
        self.session = session
        self.cause = None
        self._is_worth_waiting_for = True
        self._was_up = True
        self._wake_waiters()
        if is_new:
            self._services.status_changed()

    def _mark_down(self, cause: str) -> None:
        is_new_cause = cause != self.cause
        self.cause = cause
        is_restart_near = self._was_up and self._delay <= _SHORT_DELAY_SECONDS
        self._is_worth_waiting_for = is_restart_near or self._refresh_asked.is_set()
        self._was_up = False
        self._wake_waiters()
        self.needs_sign_in = cause == self.sign_in_advice
        if not self._in_outage and not self.needs_sign_in:
            self._in_outage = True
            summary = phrase("The upstream {name} is down. {cause}", name=self.name, cause=cause)
            self._services.recorder.note("outage", summary, source=self.name, alarming=True)
        if is_new_cause:
            self._log.write(f"[error] (doorward) {cause}")
            self._services.status_changed()

    def _note_sign_in_needed(self, error: "oauth.AuthorizationRequiredError") -> None:
        self.sign_in.challenge = error.challenge or self.sign_in.challenge
        if not self.needs_sign_in:
            self.needs_sign_in = True
            summary = phrase("The upstream {name} needs sign-in. Run `doorward upstream login {name}`.", name=self.name)
            self._services.recorder.note("outage", summary, source=self.name, alarming=True)
            self._services.status_changed()

    def _wake_waiters(self) -> None:
        self._state_changed.set()
        self._state_changed = asyncio.Event()
