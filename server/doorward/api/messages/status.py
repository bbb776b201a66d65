"""The daemon's status, and alerts."""

from typing import Literal

from typing_extensions import TypedDict

from doorward.api.messages.basics import Switch


class SourceStatus(TypedDict):
    name: str
    kind: Literal["bot", "upstream"]
    state: Literal["connecting", "online", "logged_out", "down", "untrusted", "needs_sign_in"]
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
    operators: int  # those who decide from a phone
    secrets: Literal["none", "keyring"]
    passphrase: bool
    problems: list[str]  # what needs the operator now: an unsaved change, a taken port, a damaged record


class Alert(TypedDict):
    kind: Literal["pending", "outage", "definition", "auth"]
    text: str
