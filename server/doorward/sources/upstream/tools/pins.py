"""What the operator has trusted of each upstream. It holds no secret."""

import threading
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from pathlib import Path

from doorward.api.messages import JsonObject
from doorward.errors import StorageError
from doorward.paths import Paths
from doorward.sources.upstream.tools.definitions import ToolDefinition
from doorward.stored import StoredFile

_WRITING = threading.RLock()  # all upstreams share the file, and `save_reported` runs in a thread


@dataclass(frozen=True)
class ToolPin:
    digest: str
    definition: JsonObject


@dataclass(frozen=True)
class UpstreamPin:
    launch_digest: str
    launch: str
    tools: dict[str, ToolPin]
    passed_over: list[str]  # digests of the definitions that were on show and not chosen
    reported: list[str] = field(default_factory=list)  # digests of the changes since, so a restart raises no new alarm


class PinStore:
    """Every method raises `StorageError` if the file is damaged or cannot be saved."""

    def __init__(self, paths: Paths) -> None:
        self._file = StoredFile(paths.pins, dict[str, UpstreamPin])

    def get(self, upstream: str) -> UpstreamPin | None:
        return self._read().get(upstream)

    def put(self, upstream: str, pin: UpstreamPin) -> None:
        with _WRITING:
            self._write({**self._read(), upstream: pin})

    def save_reported(self, upstream: str, pin: UpstreamPin) -> None:
        """Saves `pin.reported`, unless the operator has changed or removed the pin meanwhile."""
        with _WRITING:
            stored = self.get(upstream)
            if stored and replace(stored, reported=pin.reported) == pin:
                self.put(upstream, pin)

    def keep_only(self, upstreams: Collection[str]) -> None:
        """A name that is added again must not bring its old trust back."""
        if self._read().keys() <= set(upstreams):
            return
        with _WRITING:
            self._write({name: pin for name, pin in self._read().items() if name in upstreams})

    def _write(self, pins: dict[str, UpstreamPin]) -> None:
        self._file.write(pins)
        _read_version.cache_clear()  # two writes can fall in one tick of the file system's clock

    def _read(self) -> dict[str, UpstreamPin]:
        """Every upstream asks at each reload, and the file can be large, so it is parsed again only if it changed."""
        try:
            found = self._file.path.stat()
        except OSError:
            return self._file.read() or {}
        return _read_version(self._file.path, found.st_ino, found.st_size, found.st_ctime_ns)


@lru_cache(maxsize=1)
def _read_version(path: Path, *version: int) -> dict[str, UpstreamPin]:
    return StoredFile(path, dict[str, UpstreamPin]).read() or {}


class PinnedParameters:
    """`Operation.parameters` of pinned tools, with no running upstream. It reads the pins once, when first asked."""

    def __init__(self, paths: Paths) -> None:
        self._pins = cache(PinStore(paths).get)

    def __call__(self, upstream: str, tool: str) -> Mapping[str, JsonObject] | None:
        """None if the tool takes undeclared arguments, is not pinned, or the pins cannot be read."""
        try:
            pin = self._pins(upstream)
        except StorageError:
            return None
        if pin is None or tool not in pin.tools:
            return None
        definition = ToolDefinition(tool, pin.tools[tool].digest, pin.tools[tool].definition)
        if definition.problem or definition.schema.takes_undeclared:
            return None
        return definition.schema.parameters
