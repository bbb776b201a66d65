"""What config.toml may hold. The descriptions become the config reference."""

from datetime import datetime
from functools import cached_property
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from doorward.api.messages import TIERS, Tier

BUILTIN_SOURCE = "doorward"
OPERATOR = "operator"

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,31}$")]
Names = tuple[str, ...]
Scalar = bool | int | float | str


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class SecretReference(Section):
    env: str | None = Field(None, description="An environment variable of the daemon.")
    file: str | None = Field(None, description="A file, relative to the data folder.")
    keyring: str | None = Field(None, description="An entry of the service `doorward` in the system keyring.")


Secret = str | SecretReference


class ToolLists(Section):
    tools_whitelist: Names = Field((), description="If not empty, only these tools and actions.")
    tools_blacklist: Names = Field((), description="Never these tools and actions.")


class ServerConfig(Section):
    enabled: bool = Field(False, description="Whether clients are served at all.")
    port: int = Field(0, ge=0, le=65535, description="The port on 127.0.0.1. 0 picks a free one and saves it.")
    secrets: Literal["none", "keyring"] = Field("none", description="Whether the keyring keeps a copy of tokens.")
    retention_days: int | None = Field(None, ge=1, description="Prune records older than this. Unset: keep all.")


class PolicyConfig(ToolLists):
    read_only: bool = Field(True, description="Refuse everything but reads.")
    allow_dangerous: bool = Field(False, description="Let dangerous and exec calls ask for approval.")
    challenge_seconds: float = Field(120, gt=0, le=86400, description="How long a challenge, and its approval, lives.")
    hold_seconds: float = Field(45, ge=0, le=3600, description="How long a call waits for the operator's decision.")


class BudgetConfig(Section):
    per_minute: int = Field(30, ge=1, description="Writes a minute, in all.")
    per_chat: int = Field(15, ge=1, description="Writes a minute to one chat.")
    moderation_gap_seconds: float = Field(1, ge=0, le=60, description="The least time between dangerous actions.")


class BotConfig(ToolLists):
    url: str | None = Field(None, description="The bot's ws(s) or http(s) address.")
    listen: int | None = Field(None, ge=1, le=65535, description="Instead of `url`: a port for a bot that dials us.")
    protocol: Literal[11, 12] = Field(11, description="The OneBot version.")
    platform: str = Field("qq", description="The chat platform, as named in events and OneBots-style paths.")
    token: Secret | None = Field(None, description="The bot's access token. Required with `listen`.")
    log_file: str | None = Field(None, description="The bot's log: a file, or a pattern whose newest match is read.")
    allow_upload: bool = Field(False, description="Offer `upload_file`.")
    budget: BudgetConfig = BudgetConfig()


class UpstreamConfig(ToolLists):
    command: str | None = Field(None, description="The program of a stdio server.")
    args: Names = Field((), description="Its arguments.")
    env: dict[str, Secret] = Field({}, description="Its environment, besides the basics such as PATH and HOME.")
    cwd: str | None = Field(None, description="Its working folder, relative to the data folder.")
    url: str | None = Field(None, description="Instead of `command`: a Streamable HTTP or SSE address.")
    headers: dict[str, Secret] = Field({}, description="Headers sent to `url`.")
    prefix: str | None = Field(None, description="Put before each tool's name. Unset: `NAME__`.")
    tiers: dict[str, Tier] = Field({}, description="The tools to offer once trusted, each with its tier.")
    targets: dict[str, str] = Field({}, description="For a tool, the argument that a grant is bound to.")
    redact: Literal["text", "code"] = Field("text", description="`code` masks literals, not `password=password`.")
    show_paths: Names = Field((), description="Folders whose paths stay whole, besides those in `args`.")
    timeout_seconds: float = Field(75, gt=0, le=86400, description="How long a call may take.")
    resources: bool = Field(False, description="Pass its resources through, as reads.")
    prompts: bool = Field(False, description="Pass its prompts through, as reads.")


class ClientConfig(ToolLists):
    sources: Names | None = Field(None, description="Only these bots and upstreams. Unset: all.")
    tiers: tuple[Tier, ...] = Field(TIERS, description="Only tools of these tiers.")
    chats: Names | None = Field(None, description='Only these chats: `"group:30001"`, `"private:20002"`. Unset: all.')
    confirm: Literal["operator", "token"] = Field("operator", description="`token`: the client asks its own user.")
    challenge_seconds: float | None = Field(None, gt=0, le=86400, description="Overrides the one in `[policy]`.")
    push_events: bool = Field(False, description="Push bot events as notifications.")
    expires: datetime | None = Field(None, description="When its access ends; local time unless it has an offset.")
    revoked: bool = Field(False, description="Set by `client revoke`.")


class Pattern(Section):
    glob: str | None = Field(None, description="Text that matches this pattern of `*` and `?`.")
    min: float | None = Field(None, description="A number no lower than this.")
    max: float | None = Field(None, description="A number no higher than this.")


Condition = Scalar | tuple[Scalar, ...] | Pattern


class RuleConfig(Section):
    client: Names = Field((), description="A client, or a list of them. Unset: any.")
    source: Names = Field((), description="A bot or upstream, or a list. Unset: any.")
    tool: Names = Field((), description="A tool or action, or a list. Unset: any.")
    when: dict[str, Condition] = Field({}, description="By argument: a value, a list, `{ glob }` or `{ min, max }`.")
    then: Literal["deny", "ask", "allow"] = Field(description="Deny beats ask, and ask beats allow.")


class AlertsConfig(Section):
    webhook: Secret | None = Field(None, description="A URL that gets each alert as a plain-text POST, such as ntfy's.")
    webhook_headers: dict[str, Secret] = Field({}, description="Headers sent to the webhook.")
    bot: str | None = Field(None, description="A bot that sends each alert as a private message.")
    user_id: str | None = Field(None, description="The one account that gets those messages.")
    unseen_seconds: float = Field(15, ge=0, description="How long a challenge waits unseen before it is reported.")
    batch_seconds: float = Field(60, ge=0, description="The least time between two alert messages.")


class Config(Section):
    server: ServerConfig = ServerConfig()
    policy: PolicyConfig = PolicyConfig()
    bots: dict[Name, BotConfig] = {}
    upstreams: dict[Name, UpstreamConfig] = {}
    clients: dict[Name, ClientConfig] = {}
    rules: tuple[RuleConfig, ...] = ()
    alerts: AlertsConfig = AlertsConfig()

    @cached_property
    def sources(self) -> dict[str, BotConfig | UpstreamConfig]:
        return {**self.bots, **self.upstreams}
