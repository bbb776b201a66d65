"""Setting up bots and upstreams, and reviewing an upstream's definitions."""

from typing import Literal

from typing_extensions import TypedDict

from doorward.api.messages.basics import BotExtra, Tier


class BotSetup(TypedDict, total=False):
    url: str
    listen: int
    protocol: int
    token: str
    platform: str
    log_file: str


class BotExtras(TypedDict):
    extras: list[BotExtra]  # those that are on
    image_folder: str | None
    served: list[BotExtra]  # all that this bot is not known to lack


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
    roots: list[str]


class SignInRequest(TypedDict):
    """All but `name` is the upstream's own text."""

    name: str
    issuer: str
    scopes: list[str]
    url: str  # to open in a browser, on any device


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
    targets: list[str]  # the arguments that a grant would be bound to
    warnings: list[str]  # it hides text or gives the model orders, so it is never accepted in bulk
    unchecked: list[str]  # the places in its input schema that cannot be checked
    has_only_shared_changes: bool  # `shared_changes` holds the whole of its difference


class SharedChange(TypedDict):
    tools: list[str]
    difference: str  # lines that begin with + or -


class UpstreamReview(TypedDict):
    name: str
    launch: str
    launch_difference: str | None
    launch_digest: str
    launch_trusted: bool
    relays: list[str]  # "resources", "prompts": these pass through once the launch is trusted, even with no tool chosen
    tools: list[ToolReview]
    shared_changes: list[SharedChange]


class TrustedTool(TypedDict):
    tier: Tier | None  # None: stop offering it
    digest: str  # of the definition that the operator saw
