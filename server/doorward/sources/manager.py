"""Keeps the running bots and upstreams in step with the config."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from doorward.api.messages import SourceStatus
from doorward.config.model import BotConfig, Config
from doorward.errors import NotFound, StorageError, suggestion
from doorward.sources.bots import BotSource
from doorward.sources.managed import ManagedSource, Services
from doorward.sources.upstream import UpstreamSource
from doorward.sources.upstream.pins import Pins


class SourceManager:
    def __init__(self, services: Services, changed: Callable[[], None]) -> None:
        self.sources: dict[str, ManagedSource] = {}
        self._services = services
        self._changed = changed
        self._config = Config()
        self._stopping: dict[asyncio.Task[None], str] = {}

    def get(self, name: str) -> ManagedSource:
        if name not in self.sources:
            raise NotFound(f"No bot or upstream is named {name}.{suggestion(name, self.sources)}")
        return self.sources[name]

    def statuses(self) -> list[SourceStatus]:
        redact = self._services.redactor.text
        return [{**(status := source.status()), "detail": redact(status["detail"])} for source in self.sources.values()]

    def follow(self, config: Config, *, reloaded: bool = False) -> None:
        with suppress(StorageError):  # each upstream shows that fault as its status
            Pins(self._services.paths).keep_only(config.upstreams)
        self._match(config, reloaded=reloaded)

    def _match(self, config: Config, *, reloaded: bool = False) -> None:
        before, old_configs = self.sources, self._config.sources
        self.sources, self._config = {}, config
        fresh = []
        for name, source_config in config.sources.items():
            running, old = before.get(name), old_configs.get(name)
            unchanged = old == source_config and not reloaded
            if running and (unchanged or (type(old) is type(source_config) and running.reconfigure(source_config))):
                self.sources[name] = running
            elif isinstance(source_config, BotConfig):
                fresh.append(self.sources.setdefault(name, BotSource(name, source_config, self._services)))
            else:
                fresh.append(self.sources.setdefault(name, UpstreamSource(name, source_config, self._services)))
        self._changed()
        for name, source in before.items():
            if self.sources.get(name) is not source:
                task = asyncio.create_task(source.stop())
                self._stopping[task] = name
                task.add_done_callback(self._stopping.pop)
        for source in fresh:
            self._start_when_free(source)

    async def stop(self) -> None:
        self._match(Config())
        await asyncio.gather(*self._stopping)

    def _start_when_free(self, source: ManagedSource) -> None:
        """Its forerunner may still hold the port or the files that it needs."""
        if self.sources.get(source.name) is not source:
            return
        forerunner = next((task for task, name in self._stopping.items() if name == source.name), None)
        if forerunner is None:
            source.start()
        else:
            forerunner.add_done_callback(lambda _: self._start_when_free(source))
