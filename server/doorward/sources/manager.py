"""Keeps the running bots and upstreams in step with the config."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from doorward.api.messages import SourceStatus
from doorward.config.model import BotConfig, Config, UpstreamConfig
from doorward.errors import NotFound, StorageError, suggestion
from doorward.sources.bots import BotSource
from doorward.sources.managed import ManagedSource, Services
from doorward.sources.upstream import UpstreamSource
from doorward.sources.upstream.tools.pins import PinStore
from doorward.words import phrase


class SourceManager:
    def __init__(self, services: Services, changed: Callable[[], None]) -> None:
        self.sources: dict[str, ManagedSource] = {}
        self._services = services
        self._changed = changed
        self._config = Config()
        self._stopping: dict[asyncio.Task[None], str] = {}

    def get(self, name: str) -> ManagedSource:
        if name not in self.sources:
            raise NotFound(
                phrase("No bot or upstream is named {name}.{hint}", name=name, hint=suggestion(name, self.sources))
            )
        return self.sources[name]

    def statuses(self) -> list[SourceStatus]:
        statuses = [source.status() for source in self.sources.values()]
        return [{**status, "detail": self._services.redactor.text(status["detail"])} for status in statuses]

    def follow(self, config: Config, *, reloaded: bool = False) -> None:
        # The pins can be large, and a lockdown must not wait for them to be read.
        if reloaded or not config.upstreams or config.upstreams.keys() != self._config.upstreams.keys():
            with suppress(StorageError):  # each upstream shows that fault as its status
                PinStore(self._services.paths).keep_only(config.upstreams)
        self._apply(config, reloaded=reloaded)

    def _apply(self, config: Config, *, reloaded: bool = False) -> None:
        """Keeps each source that can take its new config, and replaces the others."""
        before, old_configs = self.sources, self._config.sources
        self.sources, self._config = {}, config
        fresh = []
        for name, source_config in config.sources.items():
            running, old = before.get(name), old_configs.get(name)
            unchanged = old == source_config and not reloaded
            is_same_kind = type(old) is type(source_config)
            if running and (unchanged or (is_same_kind and running.reconfigure(source_config))):
                self.sources[name] = running
            else:
                self.sources[name] = self._build(name, source_config)
                fresh.append(self.sources[name])
        self._changed()
        for name, source in before.items():
            if self.sources.get(name) is not source:
                task = asyncio.create_task(source.stop())
                self._stopping[task] = name
                task.add_done_callback(self._stopping.pop)
        for source in fresh:
            self._start_when_free(source)

    async def stop(self) -> None:
        self._apply(Config())
        await asyncio.gather(*self._stopping)

    def _build(self, name: str, config: BotConfig | UpstreamConfig) -> ManagedSource:
        if isinstance(config, BotConfig):
            return BotSource(name, config, self._services)
        return UpstreamSource(name, config, self._services)

    def _start_when_free(self, source: ManagedSource) -> None:
        """The source that it replaces may still hold the port or the files that it needs."""
        if self.sources.get(source.name) is not source:
            return
        stopping = next((task for task, name in self._stopping.items() if name == source.name), None)
        if stopping is None:
            source.start()
        else:
            stopping.add_done_callback(lambda _: self._start_when_free(source))
