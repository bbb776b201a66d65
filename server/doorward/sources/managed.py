"""A source that the operator configures, and what the daemon lends it."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from doorward.api.messages import JsonObject, SourceStatus
from doorward.config.model import BotConfig, UpstreamConfig
from doorward.credentials import Secrets
from doorward.gate.recorder import EventRecorder
from doorward.gate.source import Source
from doorward.paths import Paths
from doorward.redaction import Redactor
from doorward.signals import Signal


class BotEvent(NamedTuple):
    """Projected onto known keys, and not yet redacted."""

    bot: str
    kind: str  # "message", "notice" or "request"; or "gap", for the time `since` and `until` which none was heard
    chat: str | None  # as `Action.target`; a friend request's is "private:APPLICANT"
    # OneBots' notification params (platform, account_id, timestamp, sender, group, raw_message, notice_type, ...).
    # A request has request_type, sub_type, flag, comment, user and, for a group, group.
    data: JsonObject
    guild_id: str | None = None  # of a channel, for a rule that closes its whole guild
    is_from_friend: bool = False  # a message that a friend sent the bot in their own chat, not in a temporary one


@dataclass(frozen=True)
class Services:
    paths: Paths
    redactor: Redactor
    secrets: Secrets
    recorder: EventRecorder
    events: Signal[BotEvent]
    status_changed: Callable[[], None]
    tools_changed: Callable[[], None]


class ManagedSource(Source):
    """Built as `Kind(name, config, services)`. A fault of its link is its status, never an exception."""

    @property
    def is_up(self) -> bool:
        return self.status()["state"] == "online"

    @abstractmethod
    def start(self) -> None:
        """Begin to connect, in the background."""

    @abstractmethod
    async def stop(self) -> None: ...

    @abstractmethod
    def reconfigure(self, config: BotConfig | UpstreamConfig) -> bool:
        """Take a changed config, or return False to be replaced. On `reload` it is also given an unchanged one."""

    @abstractmethod
    def status(self) -> SourceStatus:
        """Not yet redacted."""

    @abstractmethod
    def log_path(self) -> Path:
        """Raises `NotFound`, with the remedy, if there is no log."""
