"""Everything that differs between OneBot's two protocols, and between the programs that implement them.

The rest of the package speaks OneBot 11's words and asks a `Dialect` (base.py) wherever bots differ. It never tests a
protocol number or an implementation's name. A dialect keeps no state and opens no connection.

To add an implementation, write a class in implementations.py that overrides what differs, and list it there.
"""

from doorward.sources.bots.dialects.base import BotIdentity, Dialect
from doorward.sources.bots.dialects.implementations import IMPLEMENTATIONS
from doorward.sources.bots.dialects.onebot11 import OneBot11Dialect
from doorward.sources.bots.dialects.onebot12 import OneBot12Dialect

__all__ = ["STANDARD_DIALECTS", "BotIdentity", "Dialect", "dialect_for", "dialects_of"]

STANDARD_DIALECTS: dict[int, Dialect] = {11: OneBot11Dialect(), 12: OneBot12Dialect()}


def dialects_of(protocol: int) -> list[Dialect]:
    """All that a bot which speaks this protocol may turn out to have."""
    return [STANDARD_DIALECTS[protocol], *(each for each in IMPLEMENTATIONS if each.protocol == protocol)]


def dialect_for(protocol: int, implementation: str = "") -> Dialect:
    """The protocol's standard dialect, unless the name that the bot gives for itself has one of its own."""
    for dialect in IMPLEMENTATIONS:
        if dialect.protocol == protocol and implementation.startswith(dialect.app_name):
            return dialect
    return STANDARD_DIALECTS[protocol]
