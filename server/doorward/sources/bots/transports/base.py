"""What every way of reaching a bot has in common."""

import os
from abc import ABC, abstractmethod
from asyncio import CancelledError
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from ssl import SSLCertVerificationError, SSLError
from typing import NoReturn
from urllib.parse import urlsplit

from doorward.api.messages import JsonObject
from doorward.sources.bots.fields import as_number
from doorward.sources.bots.transports.frames import LinkDown

CONNECT_SECONDS = 10
_MISSED_HEARTBEATS = 2.5
_SHORTEST_QUIET_SECONDS = 0.5

EventListener = Callable[[JsonObject], None]


class BotSession(ABC):
    """One open connection."""

    heard_at = 0.0  # monotonic time of the last sign of life
    has_events = True

    @abstractmethod
    async def request(self, envelope: JsonObject) -> JsonObject:
        """Sends once. Raises `LinkDown` if nothing was sent, and `OutcomeUnknown` if no reply came."""

    @abstractmethod
    async def carry_events(self) -> NoReturn:
        """Until the connection ends, which raises `LinkDown`."""


class BotTransport(ABC):
    @abstractmethod
    def open(self) -> AbstractAsyncContextManager[BotSession]:
        """Raises `LinkDown`."""

    async def close(self) -> None:
        return


def overdue_after(event: JsonObject) -> float | None:
    """For a heartbeat: the seconds of silence after which something is wrong."""
    milliseconds = as_number(event.get("interval"))
    return max(milliseconds / 1000 * _MISSED_HEARTBEATS, _SHORTEST_QUIET_SECONDS) if milliseconds > 0 else None


def unreachable(url: str, error: BaseException) -> LinkDown:
    while not getattr(error, "errno", None) and (inner := error.__cause__ or error.__context__):
        error = inner.exceptions[0] if isinstance(inner, BaseExceptionGroup) else inner
    place = urlsplit(url).netloc.rpartition("@")[2]
    if isinstance(error, SSLCertVerificationError):
        return LinkDown(
            f"The certificate of {place} is not trusted: {error.verify_message.rstrip('.')}. Use the host name that it "
            "is for; for a private one, start the daemon with SSL_CERT_FILE naming its authority."
        )
    number = error.errno or 0 if isinstance(error, OSError) and not isinstance(error, SSLError) else 0
    is_late = isinstance(error, TimeoutError | CancelledError)
    cause = "no answer" if is_late else os.strerror(number) if number > 0 else str(error)
    return LinkDown(f"Cannot connect to {place}: {cause}. Check that the bot runs and that its `url` is right.")
