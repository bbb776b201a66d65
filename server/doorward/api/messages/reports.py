"""What the record adds up to: reports, activity, unused access and metrics."""

from typing import Literal

from typing_extensions import TypedDict

from doorward.api.messages.permissions import ClientScope


class Ranking(TypedDict):
    top: dict[str, int]  # the 100 most frequent at most, in that order
    distinct: int
    exact: bool  # False where there were too many to count singly: the figures here are then lower bounds


class Durations(TypedDict):
    """In seconds, to two digits."""

    count: int
    median: float
    p95: float
    longest: float


class ToolChanges(TypedDict):
    """Non-reads that ran."""

    source: str
    tool: str
    count: int
    unknown: int  # of those, how many may or may not have taken effect
    deciders: dict[str, int]
    targets: Ranking  # chats, members and files; a mute counts for its chat and for its member


class RefusalCount(TypedDict):
    outcome: str  # "refused", "denied", "expired" or "voided"
    error: str | None
    count: int
    deciders: dict[str, int]
    tools: Ranking


class ClientReport(TypedDict):
    client: str
    calls: int
    outcomes: dict[str, int]
    changes: list[ToolChanges]
    unattended: list[ToolChanges]  # those of `changes` that ran on a grant, a rule or the client's own user
    chats_read: Ranking
    files_read: Ranking
    refused: list[RefusalCount]
    only_counted: dict[str, int]  # by error: further refusals, which came too fast to get a row each
    auth_failures: int  # with its own ended tokens
    decisions: Durations | None  # from a card to the operator's answer


class Report(TypedDict):
    since_at: float
    until_at: float
    clients: list[ClientReport]
    names: dict[str, str]  # of the chats and members above, as far as the bots have told them


class Timeline(TypedDict):
    start_at: float
    bar_seconds: int
    calls: list[int]
    not_run: list[int]  # of those


class SourceActivity(TypedDict):
    calls: int
    failed: int
    latency: Durations | None


class LimitUse(TypedDict):
    kind: Literal["budget", "rule"]
    name: str  # the bot, or the rule's number
    used: int
    most: int
    seconds: float  # the window that it counts over


class Activity(TypedDict):
    since_at: float
    outcomes: dict[str, int]
    changes: int
    unattended: int
    timeline: Timeline
    clients: Ranking
    tools: Ranking
    chats: Ranking
    sources: dict[str, SourceActivity]
    limits: list[LimitUse]
    names: dict[str, str]


class UnusedAccess(TypedDict):
    """What a client has and did not use. A list that would become empty is left alone, and so has nothing here."""

    client: str
    since_at: float
    calls: int  # that were not refused or denied; with none, the client is idle
    tools: list[str]
    sources: list[str]
    chats: list[str]  # "*" stands for every chat that `scope` does not list
    scope: ClientScope  # the keys that would change, as they would be
    names: dict[str, str]


class MetricSample(TypedDict):
    name: str
    labels: dict[str, str]
    value: float


class Metric(TypedDict):
    name: str
    type: Literal["counter", "gauge", "histogram"]
    help: str
    samples: list[MetricSample]
