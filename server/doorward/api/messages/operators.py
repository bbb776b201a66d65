"""The people who decide from a phone."""

from typing_extensions import TypedDict

from doorward.api.messages.basics import Tier


class OperatorSetup(TypedDict, total=False):
    """The keys of `[operators.NAME]`. The token is the secret itself, which is kept apart from the config."""

    bot: str
    user_id: str
    ntfy: str
    token: str
    tiers: list[str]
    chats: list[str]


class OperatorInfo(TypedDict):
    name: str
    bot: str | None
    user_id: str | None
    ntfy: str | None  # the server, without a topic
    tiers: list[Tier]
    chats: list[str] | None
    problem: str | None  # why they cannot be reached now


class OperatorContact(TypedDict):
    name: str
    subscribe_url: str | None  # for the ntfy app. A secret: whoever reads that topic can decide
    was_tested: bool
