"""A configured bot, as the daemon runs it."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from doorward.api.messages import BotExtra, JsonObject, SourceStatus
from doorward.config.model import BotConfig, UpstreamConfig
from doorward.errors import DoorwardError, NotFound
from doorward.gate.caller import Caller
from doorward.gate.source import Action, Tool
from doorward.logs import resolve_log
from doorward.sources.bots.bot import Bot
from doorward.sources.bots.cache import BotCache
from doorward.sources.bots.catalog.tools import specs_served, tool_set_for
from doorward.sources.bots.connection import BotConnection
from doorward.sources.bots.dialects import Dialect
from doorward.sources.bots.events import BotEventReader
from doorward.sources.bots.outages import OutageRecorder
from doorward.sources.bots.request_checks import refresh_requests
from doorward.sources.bots.requests import OpenRequestStore
from doorward.sources.bots.transports.address import BotAddress, find_address
from doorward.sources.managed import ManagedSource, Services
from doorward.words import joined, phrase

log = logging.getLogger(__name__)

_SECRET_RETRY_SECONDS = 30


class BotSource(ManagedSource):
    selector = "bot"

    def __init__(self, name: str, config: BotConfig, services: Services) -> None:
        self.name = name
        self._services = services
        self._tool_set = tool_set_for(config)
        self._connection = BotConnection(name, config, self._on_event, self._on_connection_change)
        requests = OpenRequestStore(services.paths.requests / f"{name}.json")
        self._bot = Bot(name, config, self._connection, BotCache(services.redactor), requests, services.paths.root)
        self._events = BotEventReader(self._bot, services)
        self._outages = OutageRecorder(name, services.recorder)
        self._account = ""
        self._reloaded = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    @property
    def tools(self) -> Mapping[str, Tool]:
        return self._tool_set.tools

    @property
    def bot(self) -> Bot:
        return self._bot

    @property
    def account(self) -> str:
        """The last one that it was logged in to. Empty until it has connected."""
        return self._account

    @property
    def hears_events(self) -> bool:
        return self._connection.hears_events

    def prepare(self, tool: str, arguments: JsonObject, caller: Caller) -> Action:
        return self._tool_set.prepare(self._bot, tool, arguments)

    def start(self) -> None:
        self._bot.requests.load()
        self._task = asyncio.create_task(self._keep_connected())

    async def stop(self) -> None:
        await _cancel_and_wait(self._task)
        for job in list(self._bot.background_jobs):
            await _cancel_and_wait(job)
        self._outages.close()
        await self._bot.requests.flush()

    def reconfigure(self, config: BotConfig | UpstreamConfig) -> bool:
        old = self._bot.config
        if not isinstance(config, BotConfig) or (config.address, config.platform) != (old.address, old.platform):
            return False
        self._bot.config = config
        self._choose_tools()
        if self._connection.state == "down":
            self._connection.start_afresh()
        self._reloaded.set()
        return True

    def status(self) -> SourceStatus:
        connection = self._connection
        detail = connection.detail
        if self._bot.requests.problem:
            detail = joined(" ", (detail, self._bot.requests.problem))
        return {
            "name": self.name,
            "kind": "bot",
            "state": connection.state,
            "detail": detail,
            "tools": len(self.tools),
            "withheld": 0,
        }

    def name_of(self, target: str) -> str | None:
        """Of a chat or member such as "group:30001", masked and quoted, if it is known already."""
        kind, _, key = target.partition(":")
        name = self._bot.cache.names.get(("user" if kind == "private" else kind, key))
        return self._bot.cache.quote(name) if name else None

    async def learn_group_name(self, chat: str) -> None:
        kind, _, key = chat.partition(":")
        is_its_kind_of_id = key.isdecimal() or not self._bot.dialect.has_numeric_ids
        if kind == "group" and is_its_kind_of_id and self._connection.state == "online":
            await self._bot.learn_name(kind, key)

    def can_serve(self, extra: BotExtra) -> bool:
        return any(spec.extra == extra for spec in specs_served(self._bot.config.protocol, self._known_dialect))

    @property
    def _known_dialect(self) -> Dialect | None:
        """None until the bot has answered. Till then it is offered all that any implementation could serve."""
        return self._connection.dialect if self._connection.identity.account else None

    def log_path(self) -> Path:
        pattern = self._bot.config.log_file
        if not pattern:
            raise NotFound(
                phrase("The bot {bot} has no log. Set `log_file` under [bots.{bot}] and reload.", bot=self.name)
            )
        path = resolve_log(pattern, self._services.paths.root)
        if path is None:
            raise NotFound(
                phrase("No file matches bots.{bot}.log_file. Check it, and that the bot logs to a file.", bot=self.name)
            )
        return path

    async def _keep_connected(self) -> None:
        """Reads the token again at each reload, and reconnects if it is new or the bot is down."""
        in_use: BotAddress | None = None
        link: asyncio.Task[object] | None = None
        try:
            while True:
                self._reloaded.clear()
                try:
                    address = await find_address(self._bot.config, self._services)
                except DoorwardError as error:
                    await _cancel_and_wait(link)
                    in_use = None
                    self._connection.set_down(error.message)
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self._reloaded.wait(), _SECRET_RETRY_SECONDS)
                    continue
                if address != in_use or self._connection.state in ("down", "connecting"):
                    await _cancel_and_wait(link)
                    in_use = address
                    link = asyncio.create_task(self._connection.keep_up(address))
                await self._reloaded.wait()
        finally:
            await _cancel_and_wait(link)

    def _on_event(self, event: JsonObject) -> None:
        try:
            self._events.read(event)
        except Exception:
            log.exception("An event of %s could not be read", self.name)

    def _on_connection_change(self) -> None:
        connection = self._connection
        if self._account and connection.identity.account not in ("", self._account):
            self._bot.cache = BotCache(self._services.redactor)  # message ids belong to one account
        self._account = connection.identity.account or self._account
        self._bot.cache.learn("user", self._account, connection.identity.nickname)
        self._outages.report(None if connection.state == "online" else connection.detail)
        if self._choose_tools():
            self._services.tools_changed()
        if connection.state == "online":
            self._bot.in_background(refresh_requests(self._bot))
            self._events.report_gap()
        self._services.status_changed()

    def _choose_tools(self) -> bool:
        """True if they have changed."""
        before = self._tool_set
        self._tool_set = tool_set_for(self._bot.config, self._known_dialect)
        return self._tool_set is not before


async def _cancel_and_wait(task: "asyncio.Task[object] | None") -> None:
    if task is not None:
        task.cancel()
        await asyncio.wait([task])
