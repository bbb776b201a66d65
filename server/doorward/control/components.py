"""The running daemon's components, as the operator's operations and the alerts see them."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from doorward.api.messages import Alert
from doorward.control.metrics import CallCounters
from doorward.control.passphrase import Passphrase
from doorward.control.phone.phones import Phones
from doorward.control.undo import Undoer
from doorward.credentials import Keyring
from doorward.gate.gate import Gate
from doorward.gate.policy.settings import Settings
from doorward.signals import Signal
from doorward.sources.builtin import BuiltinSource
from doorward.sources.managed import Services
from doorward.sources.manager import SourceManager
from doorward.turns import Turns


class ClientPort(Protocol):
    """The port that AI clients connect to. The endpoint provides it."""

    @property
    def url(self) -> str | None: ...

    @property
    def problem(self) -> str | None: ...

    def reserve_url(self) -> str | None: ...

    async def settle(self) -> None:
        """Opens, closes or moves the port to match the config."""


@dataclass(frozen=True)
class Components:
    services: Services
    settings: Settings
    gate: Gate
    source_manager: SourceManager
    builtin: BuiltinSource
    passphrase: Passphrase
    alerts: Signal[Alert]
    phones: Phones
    undoer: Undoer
    keyring: Keyring
    port: ClientPort
    problems: Callable[[], list[str]]
    stopping: asyncio.Event
    temporary: bool  # it serves one command, and no client
    call_counters: CallCounters = field(default_factory=CallCounters)
    operator_turns: Turns = field(default_factory=Turns)  # apart from the clients', so that none can hold up a console
