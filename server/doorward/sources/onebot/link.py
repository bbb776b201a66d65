"""What every way of reaching a bot has in common."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from ssl import SSLError
from typing import NoReturn
from urllib.parse import urlsplit

from doorward.api.messages import JsonObject
from doorward.sources.onebot.frames import LinkDown

CONNECT_SECONDS = 10

Listener = Callable[[JsonObject], None]


class Wire(ABC):
    """One open connection."""

    heard_at = 0.0  # monotonic time of the last sign of life

    @abstractmethod
    async def request(self, envelope: JsonObject) -> JsonObject:
        """Sends once. Raises `LinkDown` if nothing was sent, and `OutcomeUnknown` if no reply came."""

    @abstractmethod
    async def carry_events(self) -> NoReturn:
        """Until the connection ends, which raises `LinkDown`."""


class Link(ABC):
    @abstractmethod
    def open(self) -> AbstractAsyncContextManager[Wire]:
        """Raises `LinkDown`."""

    async def close(self) -> None:
        return


def unreachable(url: str, error: BaseException) -> LinkDown:
    while not isinstance(error, OSError) and (inner := error.__cause__ or error.__context__):
        error = inner
    is_plain = isinstance(error, OSError) and not isinstance(error, SSLError)
    number = getattr(error, "errno", None) or 0
    cause = os.strerror(number) if is_plain and number > 0 else str(error) or "no answer"
    place = urlsplit(url).netloc.rpartition("@")[2]
    return LinkDown(f"Cannot connect to {place}: {cause}. Check that the bot runs and that its `url` is right.")
