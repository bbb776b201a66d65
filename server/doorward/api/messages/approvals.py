"""Pending calls as the operator sees them, and decisions on them."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from doorward.api.messages.basics import JsonObject, Tier
from doorward.api.messages.permissions import Grant, Rule


class CardField(TypedDict):
    label: str
    text: str
    form: Literal["text", "diff", "json"]
    secrets: NotRequired[list[tuple[int, int]]]  # spans of `text` that look like a secret
    folds: NotRequired[list[tuple[int, int]]]  # spans of a diff's unchanged lines, which need not be shown at first


class CardRow(TypedDict):
    """One call of a batch."""

    source: str
    tool: str
    tier: Tier
    summary: str
    fields: list[CardField]
    warnings: list[str]


class RecentReads(TypedDict):
    """What a client read just before it asked. Each list holds only the first few."""

    seconds: int  # how far back
    other_chats: list[str]  # than the one that the call acts on; private ones first, then the most read
    other_chat_count: int
    private_chat_count: int  # among those
    names: dict[str, str]  # of the listed chats, where known
    own_chat: bool
    files: list[str]  # and any other target of an upstream
    file_count: int


class Card(TypedDict):
    """A call in the queue. Nothing in it is masked."""

    id: str
    revision: int
    client: str
    transport: str
    source: str
    tool: str
    tier: Tier
    arguments: JsonObject
    summary: str
    target: str | None
    fields: list[CardField]  # the whole of what will be sent, and what was looked up about it
    warnings: list[str]
    rows: list[CardRow]
    recent_reads: NotRequired[RecentReads | None]
    call_id: int | None  # its row of the record
    approved_by: str | None  # set if it is approved and cannot run yet; denying it takes the approval back
    waiting: bool | None  # a caller is held now; None if one is, but its app would not say that it has cancelled
    needs_caller: bool  # an approval runs it only while a caller is held
    grantable: bool  # without a target, a grant needs `any_target`
    folder: str | None  # the smallest that a folder grant could cover it with
    created_at: float
    expires_at: float


class GrantTerms(TypedDict):
    seconds: NotRequired[float]
    uses: NotRequired[int | None]
    any_target: NotRequired[bool]
    folder: NotRequired[str | None]  # instead of the one target
    any_tool: NotRequired[bool]  # with `folder`: every write of the source


class Approval(TypedDict):
    call_id: int | None
    running: bool
    waits_for: Literal["caller", "source", "daemon"] | None  # if it is not running; it stays listed meanwhile
    failure: str | None  # if it has ended already, and not well
    grant: Grant | None
    settled: int  # other cards that the grant covered
    offered_rule: Rule | None  # set from the third like approval on
