"""Clients, their tokens, grants and rules."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from doorward.api.messages.basics import JsonObject, Tier


class Grant(TypedDict):
    id: str
    client: str
    source: str
    tool: str | None  # None: every write of the source, inside `folder`
    target: str | None  # None: any, or any inside `folder`
    folder: str | None
    expires_at: float
    uses_left: int | None
    used: int


class Rule(TypedDict):
    """As in config.toml. A condition is a value, a list, `{glob = }`, `{regex = }` or `{min =, max = }`."""

    client: NotRequired[str | list[str]]
    source: NotRequired[str | list[str]]
    tool: NotRequired[str | list[str]]
    when: NotRequired[JsonObject]
    then: Literal["deny", "ask", "allow"]
    limit: NotRequired[str]  # like "10/1h"


class RuleLimitUse(TypedDict):
    """How much of one rule's limit is spent."""

    rule: int  # its number, from 1
    limit: str  # as written
    used: int
    most: int
    seconds: float
    frees_at: float | None  # when the next use comes free; None if none is spent


class ClientScope(TypedDict, total=False):
    """Keys of `[clients.NAME]`. None removes the key."""

    sources: list[str] | None
    tiers: list[Tier] | None
    tools_whitelist: list[str] | None
    tools_blacklist: list[str] | None
    chats: list[str] | None  # "group:30001", "private:20002"
    confirm: Literal["operator", "token"] | None
    hold_seconds: float | None
    max_result_chars: int | None
    cancels_silently: bool | None
    push_events: bool | None
    expires: str | None  # ISO 8601


class TokenInfo(TypedDict):
    fingerprint: str
    created_at: float
    last_used_at: float | None
    ends_at: float | None  # set on the old token during an overlap


class ClientInfo(TypedDict):
    name: str
    state: Literal["active", "expired", "revoked"]
    scope: ClientScope
    tokens: list[TokenInfo]  # newest first
    last_used_at: float | None  # with any token, or over the bridge since the daemon started
    in_keyring: bool


class IssuedToken(TypedDict):
    name: str
    token: str
    url: str | None  # the endpoint, also while it is off; None only if no port could be saved
    in_keyring: bool


class ToolAccess(TypedDict):
    source: str  # "doorward" for the built-in tools
    tool: str
    tier: Tier
    allowed: bool
    blocked_by: str | None  # the config key, such as "clients.cursor.tools_blacklist"


class Permissions(TypedDict):
    clients: list[ClientInfo]
    grants: list[Grant]
    rules: list[Rule]
    limits: list[RuleLimitUse]


class Explanation(TypedDict):
    verdict: Literal["run", "ask", "refuse"]
    reason: str
    error: str | None  # the code that the client would get
    tier: Tier | None
    source: str | None
    key: str | None  # the config key that decides
    line: int | None  # its line in config.toml; None for a default


class ReplayDifference(TypedDict):
    """A recorded call that a draft would have treated differently, or that cannot be judged."""

    id: int
    time: str
    client: str | None
    tool: str | None
    summary: str
    was: Literal["run", "ask", "refuse"]
    would: Literal["run", "ask", "refuse", "unknown"]
    reason: str
    key: str | None  # the draft's key that decides


class ReplayReason(TypedDict):
    was: Literal["run", "ask", "refuse"]
    would: Literal["run", "ask", "refuse", "unknown"]
    reason: str
    count: int


class ReplayReport(TypedDict):
    finished: bool  # until then, only the counts so far are given
    progress: float  # from 0 to 1
    calls: int
    changed: int
    unjudged: int
    reasons: list[ReplayReason]
    differences: list[ReplayDifference]  # the oldest, up to a number of each kind
