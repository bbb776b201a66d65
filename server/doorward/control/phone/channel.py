"""What a conversation needs of the way to one operator's phone."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple


class PhoneButton(NamedTuple):
    label: str
    reply: str  # what pressing it sends, in the words that an operator would type


class PhoneReply(NamedTuple):
    """Known to come from the operator, and not to have been heard before."""

    text: str
    quoted: str | None = None  # the id of the message that it quotes
    is_late: bool = False  # it may still deny and lock down


ReplyListener = Callable[[PhoneReply], None]


class PhoneChannel(ABC):
    name: str  # for the record: "bot" or "ntfy"
    has_buttons: bool

    @abstractmethod
    async def listen(self, listener: ReplyListener) -> None:
        """Passes on the operator's replies, until it is cancelled."""

    @property
    @abstractmethod
    def problem(self) -> str | None:
        """Why a card could not be sent and answered now."""

    @abstractmethod
    def fits(self, text: str, buttons: Sequence[PhoneButton] = ()) -> bool:
        """Whether one message holds it, so that the phone shows all of it."""

    @abstractmethod
    def seconds_until_free(self) -> float:
        """How long the channel's limits hold back the next message."""

    @abstractmethod
    async def send(self, text: str, buttons: Sequence[PhoneButton] = ()) -> str | None:
        """Gives the id by which a reply can quote it. Raises `DoorwardError`."""
