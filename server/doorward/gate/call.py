"""A call on its way through the gate, and the shapes of its reply."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property

from doorward.api.messages import TIERS, JsonObject, Tier
from doorward.errors import DoorwardError
from doorward.gate.caller import Caller, Reply
from doorward.gate.policy.rules import Rule
from doorward.gate.source import Action, Operation, Source, Tool

CONFIRM_TOKEN = "confirm_token"


@dataclass(slots=True, eq=False)
class Request:
    """What was asked, and as much as the checks learnt before they ended: a refused call is recorded too."""

    caller: Caller
    tool: str
    arguments: JsonObject
    source: str | None = None
    operation: Operation | None = None
    action: Action | None = None
    record_id: int | None = None
    record_edition: int = 0


@dataclass(eq=False)
class Call:
    """A request that has passed every check but confirmation."""

    request: Request
    source: Source
    tool: Tool
    action: Action
    chats: frozenset[str] | None
    rule: Rule | None = None
    rows: "list[Call | RefusedRow]" = field(default_factory=list)  # of a batch

    @property
    def client(self) -> str:
        return self.request.caller.name

    @property
    def parts(self) -> "list[Call]":
        """What will really be sent: the rows of a batch, or else the call itself."""
        return [row for row in self.rows if isinstance(row, Call)] if self.rows else [self]

    @property
    def tier(self) -> Tier:
        return max((part.action.operation.tier for part in self.parts), key=TIERS.index, default="read")

    @property
    def is_asked(self) -> bool:
        return self.rule is not None and self.rule.then == "ask"

    @property
    def is_plain_read(self) -> bool:
        return self.action.operation.tier == "read" and not self.is_asked and not self.rows

    @cached_property
    def key(self) -> str:
        """Equal for identical calls, key order aside."""
        # The same rows go to different bots on connections that are narrowed to different bots.
        narrowed = self.request.caller.only_source if self.rows else None
        return identity(self.client, self.source.name, self.action.operation.name, self.action.arguments, narrowed)


@dataclass(eq=False)
class RefusedRow:
    request: Request
    refusal: DoorwardError


def identity(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def error_reply(code: str, message: str, details: JsonObject) -> Reply:
    return Reply({"error": code, "message": message, **details}, is_error=True)


def unknown_reply(cause: str) -> Reply:
    message = f"{cause} It may have taken effect. Check the real state before you repeat it."
    return Reply({"interrupted": True, "executionMayHaveStarted": True, "retrySafe": False, "message": message}, True)
