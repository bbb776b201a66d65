"""What every way of reaching a bot has in common."""

from abc import ABC, abstractmethod
from asyncio import CancelledError
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from ssl import SSLCertVerificationError, SSLError
from typing import NoReturn
from urllib.parse import urlsplit

from doorward.api.messages import JsonObject
from doorward.errors import cause_of
from doorward.sources.bots.fields import as_number
from doorward.sources.bots.transports.frames import LinkDown
from doorward.words import phrase

CONNECT_SECONDS = 10
_MISSED_HEARTBEATS = 2.5
_SHORTEST_QUIET_SECONDS = 0.5

BotEventListener = Callable[[JsonObject], None]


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
    """Opens one session after another."""

    @abstractmethod
    def open(self) -> AbstractAsyncContextManager[BotSession]:
        """Raises `LinkDown`."""

    async def close(self) -> None:
        return


def overdue_after(event: JsonObject) -> float | None:
    """The seconds of silence after which something is wrong. None if the event is not a heartbeat."""
    milliseconds = as_number(event.get("interval"))
    if milliseconds <= 0:
        return None
    return max(milliseconds / 1000 * _MISSED_HEARTBEATS, _SHORTEST_QUIET_SECONDS)


def unreachable(url: str, error: BaseException) -> LinkDown:
    error = _root_cause(error)
    host = urlsplit(url).netloc.rpartition("@")[2]
    if isinstance(error, SSLCertVerificationError):
        return LinkDown(
            phrase(
                "The certificate of {host} is not trusted: {cause}. Use the host name that it is for; for a private "
                "one, start the daemon with SSL_CERT_FILE naming its authority.",
                host=host,
                cause=error.verify_message.rstrip("."),
            )
        )
    return LinkDown(
        phrase(
            "Cannot connect to {host}: {cause}. Check that the bot runs and that its `url` is right.",
            host=host,
            cause=_describe(error),
        )
    )


def _root_cause(error: BaseException) -> BaseException:
    """Libraries wrap the system's error, which is the one that says what went wrong."""
    while not getattr(error, "errno", None):
        inner = error.__cause__ or error.__context__
        if inner is None:
            break
        error = inner.exceptions[0] if isinstance(inner, BaseExceptionGroup) else inner
    return error


def _describe(error: BaseException) -> str:
    if isinstance(error, TimeoutError | CancelledError):
        return phrase("no answer")
    # The numbers of TLS errors, and the negative ones of name look-ups, are not the system's.
    if isinstance(error, OSError) and not isinstance(error, SSLError) and error.errno and error.errno > 0:
        return cause_of(error)
    return str(error) or phrase("no answer")
