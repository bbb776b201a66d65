"""The record and the logs."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from doorward.api.messages.basics import JsonObject, Tier

Outcome = Literal[
    "pending", "approved", "running", "ok", "failed", "refused", "denied", "expired", "cancelled", "voided", "unknown"
]  # fmt: skip
Kind = Literal[
    "call", "permission", "token", "auth", "outage", "definition", "request", "moderation", "alert", "daemon"
]


class HistoryQuery(TypedDict, total=False):
    """Rows that match every key given, newest first; oldest first with `after` or `changed_after`."""

    kinds: list[Kind]
    client: str
    source: str
    tool: str  # the tool called, or its operation
    target: str  # "group:30001", just "30001", or a start such as "private:*"; also a chat that a read gave
    token: str  # a fingerprint, or its start
    error: str
    decided_by: str  # "rule:2", or any of a kind: "operator", "token", "grant" or "rule"
    changes: bool  # non-reads that ran, or may have
    unattended: bool  # those of them that ran on a grant, a rule or the client's own user
    tier: Tier
    outcome: Outcome
    search: str
    since: float
    until: float
    before: int  # ids below this
    after: int  # ids above this
    changed_after: int  # rows whose `position` is above this, in that order
    limit: int  # 200 unless given; at most 1,000. A page of large rows is shorter, so only an empty one is the last
    brief: bool  # leave out the arguments


class HistoryRow(TypedDict):
    """A call as it now stands, or an event, whose details are in `arguments`. Fields that do not apply are None."""

    id: int
    position: int  # of its latest entry in the chain
    time: str
    kind: Kind
    client: str | None
    transport: str | None
    fingerprint: str | None
    source: str | None
    tool: str | None
    operation: str | None
    tier: Tier | None
    target: str | None
    summary: str
    arguments: JsonObject
    decided_by: str | None  # "operator", "token", "grant:ID" or "rule:NUMBER"
    outcome: Outcome | None
    error: str | None
    facts: NotRequired[JsonObject]  # those of the call and all its steps, if there are any


class HistoryStep(TypedDict):
    time: str
    outcome: Outcome
    decided_by: str | None
    error: str | None
    note: str | None
    result: Any
    facts: NotRequired[JsonObject]


class HistoryDetail(TypedDict):
    row: HistoryRow
    steps: list[HistoryStep]


class UndoPlan(TypedDict):
    """What undoing one row would do. It has either `undo` or `refusal`."""

    id: int
    summary: str
    undo: str | None  # the summary of the call that reverses it
    warnings: list[str]
    refusal: str | None


class UndoResult(TypedDict):
    id: int
    outcome: Outcome  # "ok", "refused", "failed" or "unknown"
    call_id: int | None  # the undo's own row
    message: str  # what was done, or why not


class Verification(TypedDict):
    ok: bool
    entries: int
    head: str  # "POSITION:HASH"; a later check accepts it as `against`
    fault: str | None  # names the place


class Absence(TypedDict):
    """What happened since a console was last attached."""

    since_at: float | None  # None on the first visit
    calls: dict[Outcome, int]
    expired: list[HistoryRow]
    unattended: list[HistoryRow]  # the latest that ran on a rule, a grant or a client's own confirmation
    events: list[HistoryRow]


class LogLine(TypedDict):
    text: str
    level: str  # "debug", "info", "warning", "error" or ""


class LogTail(TypedDict):
    lines: list[LogLine]
    truncated: bool
    problem: str | None  # why there is nothing to read
