"""What an operation of the operator API works with.

An operation is `async def name(desk: Desk, ...)`, listed in its module's `OPERATIONS` and named as the client's method.
Its annotations check the request. It returns JSON, or is an async generator for a stream, and may raise `DoorwardError`.
"""

from collections.abc import Callable
from dataclasses import dataclass

from doorward.api.messages import Alert
from doorward.control.passphrase import Passphrase
from doorward.gate.feed import Feed
from doorward.gate.gate import Gate
from doorward.gate.settings import Settings
from doorward.sources.builtin import BuiltinSource
from doorward.sources.managed import Services
from doorward.sources.roster import Roster


@dataclass(frozen=True)
class Parts:
    services: Services
    settings: Settings
    gate: Gate
    roster: Roster
    builtin: BuiltinSource
    passphrase: Passphrase
    alerts: Feed[Alert]
    endpoint_url: Callable[[], str | None]  # None while nothing listens
    problems: Callable[[], list[str]]
    stop: Callable[[], None]


@dataclass(frozen=True)
class Desk:
    parts: Parts
    session: str | None

    def authorise(self) -> None:
        """Call before approving or loosening. Raises `PassphraseRequired`."""
        self.parts.passphrase.require(self.session)
