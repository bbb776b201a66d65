"""A call, its life cycle, and what the checks find out about it.

    RECEIVED ──▶ PENDING ◀──▶ APPROVED ◀──▶ STARTED ──▶ SENT ──▶ ENDED
        └──── a read, a grant or a rule ──────▲

A call can end from any state. The steps back are for an approved call of which nothing was sent: it returns to
APPROVED while its source is down, and to PENDING when its card no longer tells the whole truth.
"""

import asyncio
import hashlib
import json
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto
from functools import cached_property

from pydantic_core import to_json

from doorward.api.messages import TIERS, JsonObject, Tier
from doorward.audit import Step
from doorward.errors import DoorwardError
from doorward.gate.approval.rule_counts import CountedUse
from doorward.gate.caller import Caller, LiveRequest, Reply
from doorward.gate.policy.chats import ChatScope
from doorward.gate.policy.rules import NO_RULING, Ruling
from doorward.gate.source import Action, Operation, Source, Tool

CONFIRM_TOKEN = "confirm_token"


class CallState(IntEnum):
    RECEIVED = auto()  # being checked
    PENDING = auto()  # in the queue, waiting for a decision
    APPROVED = auto()  # in the queue, waiting for its source or its caller
    STARTED = auto()  # with the executor, waiting for its turn; nothing is sent yet
    SENT = auto()  # the source may be acting on it
    ENDED = auto()  # its reply is known


_NEXT_STATES = {
    CallState.RECEIVED: (CallState.PENDING, CallState.STARTED),
    CallState.PENDING: (CallState.APPROVED,),
    CallState.APPROVED: (CallState.STARTED, CallState.PENDING),
    CallState.STARTED: (CallState.SENT, CallState.APPROVED),
    CallState.SENT: (CallState.APPROVED,),  # the source says that it sent nothing, or a batch pauses between rows
    CallState.ENDED: (),
}


@dataclass(slots=True, eq=False)
class Call:
    """One call, from its arrival to its reply. It is one row of the record."""

    caller: Caller
    tool: str
    arguments: JsonObject  # as the client wrote them, without `confirm_token`
    state: CallState = CallState.RECEIVED
    reply: Reply | None = None
    known_digest: str | None = None  # kept by `request_digest`

    # What the checks had found when they ended. A refused call is recorded with as much as is known.
    source: str | None = None
    operation: Operation | None = None
    action: Action | None = None

    # Its row of the record.
    record_id: int | None = None
    record_edition: int = 0
    masked_arguments: JsonObject | None = None  # set for a call that is recorded whole
    has_secret: bool = False  # so the record cannot show all of it; set with `masked_arguments`
    last_step: Step | None = None
    unwritten_notes: tuple[str, ...] = ()

    # Who waits for its reply: the request that made it, and identical ones that joined. There may be none.
    waiting: list[LiveRequest] = field(default_factory=list)
    joins: int = 0
    was_followed: bool = False  # a caller waited while it ran
    _moved: asyncio.Future[None] | None = None

    @property
    def has_caller(self) -> bool:
        return any(not request.is_lost for request in self.waiting)

    def move_to(self, state: CallState) -> None:
        assert state in _NEXT_STATES[self.state], f"A call cannot go from {self.state.name} to {state.name}"
        self.state = state
        if self._moved is not None and state is not CallState.SENT:  # for those who wait, it runs already
            self.wake_callers()

    def end(self, reply: Reply) -> Reply:
        self.state = CallState.ENDED
        self.reply = reply
        self.wake_callers()
        return reply

    def without_arguments(self) -> "Call":
        """For a call that has ended, so that keeping its reply does not keep a megabyte of arguments."""
        return replace(self, arguments={}, masked_arguments=None, action=None)

    def next_move(self) -> asyncio.Future[None]:
        """Resolved at its next state but SENT. It is shared, so wait for it with `asyncio.wait` or `shield`."""
        if self._moved is None:
            self._moved = asyncio.get_running_loop().create_future()
        return self._moved

    def wake_callers(self) -> None:
        if self._moved is not None:
            self._moved.set_result(None)
            self._moved = None


@dataclass(eq=False)
class CheckedCall:
    """A call that passed every check but confirmation, under one policy. Checking again makes a new one."""

    call: Call
    source: Source
    tool: Tool
    action: Action
    chats: ChatScope | None
    max_result_chars: int | None = None
    ruling: Ruling = NO_RULING
    counted_use: CountedUse | None = None  # set when a rule with a limit approves it
    rows: "list[CheckedCall | RefusedRow]" = field(default_factory=list)  # of a batch

    def __post_init__(self) -> None:
        self.client = self.call.caller.name

    @property
    def parts(self) -> "dict[int, CheckedCall]":
        """What will really be sent, by position: the valid rows of a batch, or else the call itself."""
        if not self.rows:
            return {0: self}
        return {position: row for position, row in enumerate(self.rows) if isinstance(row, CheckedCall)}

    @property
    def tier(self) -> Tier:
        return max((part.action.operation.tier for part in self.parts.values()), key=TIERS.index, default="read")

    @property
    def is_asked(self) -> bool:
        return self.ruling.asking is not None or self.action.needs_operator

    @property
    def is_any_part_asked(self) -> bool:
        return self.is_asked or any(part.is_asked for part in self.parts.values())

    @property
    def is_plain_read(self) -> bool:
        return self.action.operation.tier == "read" and not self.rows and not self.is_asked

    @cached_property
    def key(self) -> str:
        """Equal for identical calls, key order aside."""
        # The same rows go to different bots on connections that are narrowed to different bots.
        narrowed = self.call.caller.only_source if self.rows else None
        return digest(self.client, self.source.name, self.action.operation.name, self.action.arguments, narrowed)


@dataclass(eq=False)
class RefusedRow:
    call: Call
    refusal: DoorwardError


def encode_arguments(arguments: JsonObject) -> bytes:
    try:
        return to_json(arguments)
    except ValueError:  # half of a character, which only the slower encoder can escape
        return json.dumps(arguments).encode()


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def request_digest(call: Call) -> str:
    """Of a call as its client wrote it. Unlike a key, it needs no checks, which may by now refuse the call."""
    if call.known_digest is None:
        call.known_digest = digest(call.tool, call.arguments, call.caller.only_source)
    return call.known_digest


def error_reply(code: str, message: str, details: JsonObject) -> Reply:
    return Reply({"error": code, "message": message, **details}, is_error=True)


def unknown_reply(cause: str) -> Reply:
    message = f"{cause} It may have taken effect. Check the real state before you repeat it."
    return Reply({"interrupted": True, "executionMayHaveStarted": True, "retrySafe": False, "message": message}, True)
