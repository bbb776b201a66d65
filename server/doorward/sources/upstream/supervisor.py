"""Keeps one upstream connected: starts it, has its tools checked, and starts it again with back-off."""

import asyncio
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any
from urllib.parse import urlsplit

from doorward.config.model import UpstreamConfig
from doorward.errors import DoorwardError, Refusal
from doorward.logs import SourceLog
from doorward.mcp_compat.private_names import TransportStreams
from doorward.sources.managed import Services
from doorward.sources.upstream.launch import Address, Command, resolve
from doorward.sources.upstream.link import Link, explain
from doorward.sources.upstream.process import Process
from doorward.sources.upstream.remote import open_http, open_sse

START_SECONDS = 60  # npx and uvx may have to download the server first
_FIRST_DELAY_SECONDS = 0.1
_LONGEST_DELAY_SECONDS = 30
_SHORT_DELAY_SECONDS = 2  # a call waits for a restart that is this near
_CHECK_EVERY_SECONDS = 30  # also how long a link must last for an outage to be over
_CHECK_GAP_SECONDS = 0.05

Check = Callable[[list[Any], set[str]], None]  # takes its tools, and which of its other lists have changed


class _NoSession(DoorwardError):
    """One way of connecting failed, and another may work."""


class _NewSecrets(DoorwardError):
    pass


class Supervisor:
    def __init__(self, name: str, config: UpstreamConfig, services: Services, log: SourceLog, check: Check) -> None:
        self.config = config
        self.link: Link | None = None  # set once its tools have been checked
        self.cause: str | None = None  # why it is down
        self.checked_at = 0.0
        self._name = name
        self._services = services
        self._log = log
        self._check = check
        self._is_expected = True  # worth waiting for
        self._was_up = False
        self._in_outage = False
        self._delay = _FIRST_DELAY_SECONDS
        self._news = asyncio.Event()
        self._refreshed = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    def start(self) -> None:
        self._task = asyncio.create_task(self._supervise())

    async def stop(self) -> None:
        self.link, self.cause, self._is_expected = None, "It has been stopped.", False
        self._announce()
        if self._task is not None:
            self._task.cancel()
            await asyncio.wait([self._task])

    def refresh(self) -> None:
        """Look again now: at its secrets and tools, or whether it can be reached."""
        self._is_expected = True
        self._refreshed.set()
        if self.link is not None:
            self.link.doubt()

    async def ready(self, seconds: float, since: float = 0.0) -> None:
        """Until its tools have been checked, after `since` and the last reason to doubt them. Raises `Refusal`."""
        first = self.link
        doubts = first.doubts if first else 0
        if first and self.checked_at < since:
            first.doubted.set()  # with no doubt counted, so reads go on meanwhile
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self.link or self._is_expected:
                    is_checked = first is not None and first.checked >= doubts and self.checked_at >= since
                    if self.link and (self.link is not first or is_checked):
                        return
                    await self._news.wait()
        if self.link and self.link.calls:
            busy = f"The upstream {self._name} is too busy to list its tools, so nothing was sent. Call again later."
            raise Refusal(busy, code="upstream_down")
        cause = self.cause or "It has not answered yet."
        raise Refusal(f"The upstream {self._name} is down, so nothing was sent. {cause}", code="upstream_down")

    async def _supervise(self) -> None:
        while True:
            try:
                self._refreshed.clear()
                await self._connect(await resolve(self.config, self._services))
            except _NewSecrets:
                continue
            except Exception as error:
                self._fall(explain(error))
            with suppress(TimeoutError):
                async with asyncio.timeout(self._delay):
                    await self._refreshed.wait()
            self._delay = min(self._delay * 2, _LONGEST_DELAY_SECONDS)

    async def _connect(self, launch: Command | Address) -> None:
        """Ends only by raising. Some older servers fail on the probe for the newer era, so they get a try without."""
        ways = [(open_http, True), (open_http, False)]
        if isinstance(launch, Address):
            ways.insert(0 if urlsplit(launch.url).path.rstrip("/").endswith("/sse") else 2, (open_sse, False))
        faults = []
        for open_remote, probe in ways:
            try:
                if isinstance(launch, Address):
                    await self._use(open_remote(launch), launch, probe=probe)
                else:
                    await self._run(launch, probe=probe)
            except _NoSession as fault:
                faults.append(fault)
        raise faults[0]

    async def _run(self, command: Command, *, probe: bool) -> None:
        process = Process(command, self._log)
        try:
            await self._use(process.open(), command, probe=probe)
        except DoorwardError as fault:
            if process.ending and process.has_closed:
                raise type(fault)(f"{process.ending} See `doorward logs {self._name}`.") from None
            raise

    async def _use(
        self, transport: AbstractAsyncContextManager[TransportStreams], launch: Command | Address, *, probe: bool
    ) -> None:
        has_session = False
        try:
            async with asyncio.timeout(START_SECONDS) as timer, transport as streams:
                link = Link(streams, self._log)
                async with link.session, asyncio.TaskGroup() as tasks:
                    await link.negotiate(probe=probe)
                    has_session = True
                    timer.reschedule(None)
                    listener = tasks.create_task(link.listen_for_changes())
                    try:
                        await self._watch(link, launch)
                    finally:
                        self.link = None
                        listener.cancel()
        except Exception as error:
            if self._task is None or self._task.cancelling():  # a fault while closing must not undo a stop
                raise asyncio.CancelledError from None
            raise (DoorwardError if has_session or timer.expired() else _NoSession)(explain(error)) from None
        raise _NewSecrets("A secret has changed.")

    async def _watch(self, link: Link, launch: Command | Address) -> None:
        """Returns when the launch is out of date. Tools are also checked unasked, since few servers tell of changes."""
        began = time.monotonic()
        while True:
            if self._refreshed.is_set():
                self._refreshed.clear()
                with suppress(DoorwardError):  # the running server still has the secret that cannot be read now
                    if await resolve(self.config, self._services) != launch:
                        return
            doubts = link.doubts
            link.doubted.clear()
            # A server that does one thing at a time answers only after the call that it is working on.
            async with asyncio.timeout(self.config.timeout_seconds + _CHECK_EVERY_SECONDS):
                self._check(await link.list_tools(), link.changed_lists)
            link.changed_lists.clear()
            link.checked, self.checked_at = doubts, time.monotonic()
            self._rise(link, is_steady=self.checked_at - began >= _CHECK_EVERY_SECONDS)
            await asyncio.sleep(_CHECK_GAP_SECONDS)
            with suppress(TimeoutError):
                async with asyncio.timeout(_CHECK_EVERY_SECONDS):
                    await link.doubted.wait()

    def _rise(self, link: Link, *, is_steady: bool) -> None:
        if is_steady:
            self._delay = _FIRST_DELAY_SECONDS
            if self._in_outage:
                self._in_outage = False
                self._services.recorder.note("outage", f"The upstream {self._name} is back.", source=self._name)
        is_new, self.link, self.cause, self._is_expected = self.link is None, link, None, True
        self._was_up = True
        self._announce()
        if is_new:
            self._services.status_changed()

    def _fall(self, cause: str) -> None:
        is_news, self.cause = cause != self.cause, cause
        self._is_expected = self._refreshed.is_set() or (self._was_up and self._delay <= _SHORT_DELAY_SECONDS)
        self._was_up = False
        self._announce()
        if not self._in_outage:
            self._in_outage = True
            summary = f"The upstream {self._name} is down. {cause}"
            self._services.recorder.note("outage", summary, source=self._name, alarming=True)
        if is_news:
            self._log.write(f"[error] (doorward) {cause}")
            self._services.status_changed()

    def _announce(self) -> None:
        self._news.set()
        self._news = asyncio.Event()
