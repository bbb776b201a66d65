"""What an operation of the operator API works with.

An operation is `async def name(desk: Desk, ...)`, listed in its module's `OPERATIONS` and named as the client's method.
Its annotations check the request. It returns JSON or, for a stream, yields it, and may raise `DoorwardError`.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from doorward.api.messages import Alert
from doorward.control.passphrase import Passphrase
from doorward.credentials import Keyring
from doorward.gate.gate import Gate
from doorward.gate.policy.settings import Settings
from doorward.signals import Signal
from doorward.sources.builtin import BuiltinSource
from doorward.sources.managed import Services
from doorward.sources.manager import SourceManager


class Port(Protocol):
    @property
    def url(self) -> str | None: ...

    @property
    def problem(self) -> str | None: ...

    def reserve_url(self) -> str | None: ...

    async def settle(self) -> None: ...


@dataclass(frozen=True)
class Parts:
    services: Services
    settings: Settings
    gate: Gate
    source_manager: SourceManager
    builtin: BuiltinSource
    passphrase: Passphrase
    alerts: Signal[Alert]
    keyring: Keyring
    port: Port
    problems: Callable[[], list[str]]
    stopping: asyncio.Event
    temporary: bool


@dataclass(frozen=True)
class Desk:
    parts: Parts
    session: str | None

    def authorise(self) -> None:
        """Call before approving or loosening. Raises `PassphraseRequired`."""
        self.parts.passphrase.require(self.session)
