"""What the operator has trusted of each upstream. It holds no secret."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cache

from doorward.api.messages import JsonObject
from doorward.errors import StorageError
from doorward.paths import Paths
from doorward.sources.upstream.definitions import Definition
from doorward.stored import StoredFile


@dataclass(frozen=True)
class ToolPin:
    digest: str
    definition: JsonObject


@dataclass(frozen=True)
class Pin:
    launch_digest: str
    launch: str
    tools: dict[str, ToolPin]
    passed_over: list[str]  # digests of the definitions that were on show and not chosen
    reported: list[str] = field(default_factory=list)  # digests of the changes since, so a restart raises no new alarm


class Pins:
    """Every method raises `StorageError` if the file is damaged or cannot be saved."""

    def __init__(self, paths: Paths) -> None:
        self._file = StoredFile(paths.pins, dict[str, Pin])

    def get(self, upstream: str) -> Pin | None:
        return self._read().get(upstream)

    def put(self, upstream: str, pin: Pin) -> None:
        self._file.write({**self._read(), upstream: pin})

    def keep_only(self, upstreams: Collection[str]) -> None:
        """A name that is added again must not bring its old trust back."""
        pins = self._read()
        if not pins.keys() <= set(upstreams):
            self._file.write({name: pin for name, pin in pins.items() if name in upstreams})

    def _read(self) -> dict[str, Pin]:
        return self._file.read() or {}


class PinnedParameters:
    """`Operation.parameters` of pinned tools, with no running upstream. It reads the pins once, when first asked."""

    def __init__(self, paths: Paths) -> None:
        self._pins = cache(Pins(paths).get)

    def __call__(self, upstream: str, tool: str) -> Mapping[str, JsonObject] | None:
        """None if the tool takes undeclared arguments, is not pinned, or the pins cannot be read."""
        try:
            pin = self._pins(upstream)
        except StorageError:
            return None
        if pin is None or tool not in pin.tools:
            return None
        definition = Definition(tool, pin.tools[tool].digest, pin.tools[tool].definition)
        if definition.problem or definition.schema.takes_undeclared:
            return None
        return definition.schema.parameters
