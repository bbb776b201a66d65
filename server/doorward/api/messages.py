"""What the daemon and the operator's side say to each other.

Every text here may come from a client, a chat, a log or an upstream: show it only through the sanitiser.
A field named `*_at` is Unix time; one named `time` is ISO 8601 in UTC.
"""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict  # before Python 3.12, pydantic can check no other

SESSION_HEADER = "doorward-session"  # carries what `unlock` gave
PULSE_SECONDS = 5  # a stream sends an empty line this often, which tells a quiet daemon from a frozen one

JsonObject = dict[str, Any]
Tier = Literal["read", "write", "dangerous", "exec"]
TIERS: tuple[Tier, ...] = ("read", "write", "dangerous", "exec")
Switch = Literal["enabled", "read_only", "allow_dangerous"]
SWITCHES: tuple[Switch, ...] = ("enabled", "read_only", "allow_dangerous")
Topic = Literal["status", "pending", "permissions", "history", "alert"]

# Status


class SourceStatus(TypedDict):
    name: str
    kind: Literal["bot", "upstream"]
    state: Literal["connecting", "online", "logged_out", "down", "untrusted"]
    detail: str  # the cause when it is not online, else who or what answers
    tools: int
    withheld: int  # definitions that wait for the operator's trust


class Status(TypedDict):
    running: bool  # False from a temporary daemon, which serves one command and no client
    pid: int
    version: str
    url: str | None
    enabled: bool
    read_only: bool
    allow_dangerous: bool
    pending: int
    unlocks: dict[Switch, float]  # when each timed unlock ends
    sources: list[SourceStatus]
    clients: int
    secrets: Literal["none", "keyring"]
    passphrase: bool
    problems: list[str]  # what needs the operator now: an unsaved change, a taken port, a damaged record


class Alert(TypedDict):
    kind: Literal["pending", "outage", "definition", "auth"]
    text: str


# Challenges and grants


class CardField(TypedDict):
    label: str
    text: str
    form: Literal["text", "diff", "json"]
    secrets: NotRequired[list[tuple[int, int]]]  # spans of `text` that look like a secret


class CardRow(TypedDict):
    """One call of a batch."""

    source: str
    tool: str
    tier: Tier
    summary: str
    fields: list[CardField]
    warnings: list[str]


class Card(TypedDict):
    """A pending challenge. Nothing in it is masked."""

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
    waiting: bool  # a caller is held now, so an approval runs at once
    grantable: bool  # without a target, a grant needs `any_target`
    created_at: float
    expires_at: float


class GrantTerms(TypedDict):
    seconds: NotRequired[float]
    uses: NotRequired[int | None]
    any_target: NotRequired[bool]


class Grant(TypedDict):
    id: str
    client: str
    source: str
    tool: str
    target: str | None  # None: any
    expires_at: float
    uses_left: int | None
    used: int


class Rule(TypedDict):
    """As in config.toml. A condition is a value, a list, `{glob = }` or `{min =, max = }`."""

    client: NotRequired[str | list[str]]
    source: NotRequired[str | list[str]]
    tool: NotRequired[str | list[str]]
    when: NotRequired[JsonObject]
    then: Literal["deny", "ask", "allow"]


class Approval(TypedDict):
    running: bool  # False: nobody was waiting, so it runs when the client calls again
    grant: Grant | None
    settled: int  # other cards that the grant covered
    offered_rule: Rule | None  # set from the third like approval on


# Clients and permissions


class ClientScope(TypedDict, total=False):
    """Keys of `[clients.NAME]`. None removes the key."""

    sources: list[str] | None
    tiers: list[Tier] | None
    tools_whitelist: list[str] | None
    tools_blacklist: list[str] | None
    chats: list[str] | None  # "group:30001", "private:20002"
    confirm: Literal["operator", "token"] | None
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


class Explanation(TypedDict):
    verdict: Literal["run", "ask", "refuse"]
    reason: str
    error: str | None  # the code that the client would get
    tier: Tier | None
    source: str | None
    key: str | None  # the config key that decides
    line: int | None  # its line in config.toml; None for a default


# The record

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
    target: str  # "group:30001", or just "30001"
    tier: Tier
    outcome: Outcome
    search: str
    since: float
    until: float
    before: int  # ids below this
    after: int  # ids above this
    changed_after: int  # rows whose `position` is above this, in that order
    limit: int  # 200 unless given; at most 1,000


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
    events: list[HistoryRow]


# Logs


class LogLine(TypedDict):
    text: str
    level: str  # "debug", "info", "warning", "error" or ""


class LogTail(TypedDict):
    lines: list[LogLine]
    truncated: bool
    problem: str | None  # why there is nothing to read


# Setting up sources


class BotSetup(TypedDict, total=False):
    url: str
    listen: int
    protocol: int
    token: str
    platform: str
    log_file: str


class SourceAdded(TypedDict):
    name: str
    detail: str  # what the link test found
    secret_store: str | None  # where its secrets went: "the keyring", or the path of a 0600 file or folder


class Imported(TypedDict):
    added: list[SourceAdded]
    skipped: list[str]  # each with its cause


class UpstreamSetup(TypedDict, total=False):
    command: str
    args: list[str]
    env: dict[str, str]
    cwd: str
    url: str
    headers: dict[str, str]


class ToolReview(TypedDict):
    name: str
    published_name: str
    state: Literal["new", "changed", "trusted", "removed"]
    description: str
    definition: str  # the whole definition, as indented JSON
    difference: str | None  # a unified diff against the pinned definition
    digest: str
    tier: Tier | None  # as configured; None: not offered
    suggested_tier: Tier
    problem: str | None  # why it cannot be offered


class UpstreamReview(TypedDict):
    name: str
    launch: str
    launch_difference: str | None
    launch_digest: str
    launch_trusted: bool
    relays: list[str]  # "resources", "prompts": these pass through once the launch is trusted, even with no tool chosen
    tools: list[ToolReview]


class TrustedTool(TypedDict):
    tier: Tier | None  # None: stop offering it
    digest: str  # of the definition that the operator saw


# The workbench


class WorkbenchTool(TypedDict):
    source: str
    tool: str
    tier: Tier
    description: str
    schema: JsonObject


class WorkbenchResult(TypedDict):
    """A call that needs confirmation gives its card: approve that, then run the same call again."""

    is_error: bool
    body: JsonObject
    card: Card | None


class SavedRequest(TypedDict):
    id: str
    author: str  # a client's name, or "operator"
    name: str
    favourite: bool
    source: str
    tool: str
    arguments: JsonObject
    saved_at: float
