"""What config.toml may hold. The descriptions become the config reference."""

import hashlib
import json
import re
import unicodedata
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_validator,
)

from doorward import defaults
from doorward.api.messages import TIERS, BotExtra, Tier
from doorward.errors import InvalidInput
from doorward.redaction.detectors.custom import compile_pattern
from doorward.times import parse_duration
from doorward.words import phrase

BUILTIN_SOURCE = "doorward"
OPERATOR = "operator"
_RESOURCE_METHODS = ("resources/list", "resources/templates/list", "resources/read", "completion/complete")
_PROMPT_METHODS = ("prompts/list", "prompts/get", "completion/complete")
RELAYED_METHODS = frozenset({*_RESOURCE_METHODS, *_PROMPT_METHODS})

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,31}$")]
Word = Annotated[str, StringConstraints(strip_whitespace=True)]
Scalar = bool | int | float | str
Keyword = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Number = BeforeValidator(lambda value: int(value) if isinstance(value, str) and value.strip().isdecimal() else value)
Names = Annotated[tuple[Word, ...], OneOrMore]


def is_one_id(typed: str) -> bool:
    """Not a list inside one pair of quotes, and with no stray space or full-width digit: those would match nothing."""
    return re.fullmatch(r"[^\s,;、]+", typed) is not None and unicodedata.is_normalized("NFKC", typed)


def _one_name(typed: str) -> str:
    if re.search("[,，、]", typed):
        raise ValueError(phrase('give each name its own quotes, like ["one", "two"]'))
    return typed


def _date(typed: object) -> object:
    """A number such as 20270630 would be read as seconds since 1970."""
    if isinstance(typed, int | float) or (isinstance(typed, str) and "-" not in typed):
        raise ValueError(phrase("write a date like 2027-06-30 or 2027-06-30T18:00:00"))
    return typed.strip() if isinstance(typed, str) else typed


def _chat(typed: str) -> str:
    kind, _, chat_id = (part.strip() for part in typed.partition(":"))
    kind = "private" if kind.lower() == "friend" else kind.lower()
    if kind not in ("group", "private", "channel") or not is_one_id(chat_id):
        raise ValueError(phrase('a chat is written like "group:30001", "private:20002", "channel:ID" or "group:*"'))
    return f"{kind}:{chat_id}"


Chats = Annotated[tuple[Annotated[str, AfterValidator(_chat)], ...], OneOrMore]
ToolNames = Annotated[tuple[Annotated[Word, AfterValidator(_one_name)], ...], OneOrMore]
Tiers = Annotated[tuple[Annotated[Tier, Keyword], ...], OneOrMore]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _is_no_stray_switch(cls, value: object, info: ValidationInfo) -> object:
        """`retention_days = true` would be read as one day."""
        if isinstance(value, bool) and cls.model_fields[info.field_name or ""].annotation is not bool:
            raise ValueError(phrase("should not be true or false"))
        return value


class SecretReference(Section):
    env: Word | None = Field(default=None, description="An environment variable of the daemon.")
    file: Word | None = Field(default=None, description="A file, relative to the data folder.")
    keyring: Word | None = Field(default=None, description="An entry of the service `doorward` in the system keyring.")

    @model_validator(mode="after")
    def _names_one_place(self) -> Self:
        if sum(map(bool, (self.env, self.file, self.keyring))) != 1:
            raise ValueError(phrase("name one place"))
        return self


Secret = str | SecretReference


class ToolLists(Section):
    tools_whitelist: ToolNames = Field(default=(), description="If not empty, only these tools and actions.")
    tools_blacklist: ToolNames = Field(default=(), description="Never these tools and actions.")

    @cached_property
    def whitelisted(self) -> frozenset[str]:
        return frozenset(self.tools_whitelist)

    @cached_property
    def blacklisted(self) -> frozenset[str]:
        return frozenset(self.tools_blacklist)


class ServerConfig(Section):
    enabled: bool = Field(default=defaults.ENABLED, description="Whether clients are served at all.")
    port: int = Field(
        default=defaults.PORT, ge=0, le=65535, description="The port on 127.0.0.1. 0 picks a free one and saves it."
    )
    secrets: Annotated[Literal["none", "keyring"], Keyword] = Field(
        default=defaults.SECRETS, description="Whether the keyring keeps a copy of tokens."
    )
    retention_days: int | None = Field(
        default=None, ge=1, description="Prune records older than this. Unset: keep all."
    )
    language: Annotated[Literal["en", "zh"], Keyword] = Field(
        default="en", description="The language of phone messages and alerts."
    )


class PolicyConfig(ToolLists):
    read_only: bool = Field(default=defaults.READ_ONLY, description="Refuse everything but reads.")
    allow_dangerous: bool = Field(
        default=defaults.ALLOW_DANGEROUS, description="Let dangerous and exec calls ask for approval."
    )
    challenge_seconds: float = Field(
        default=43200, gt=0, le=86400, description="How long a call waits for the operator. In token mode, at most 120."
    )
    hold_seconds: float = Field(
        default=45, ge=0, le=3600, description="How long a call waits for the operator's decision."
    )


class BudgetConfig(Section):
    per_minute: int = Field(default=30, ge=1, description="Writes a minute, in all.")
    per_chat: int = Field(default=15, ge=1, description="Writes a minute to one chat.")
    moderation_gap_seconds: float = Field(
        default=1, ge=0, le=60, description="The least time between dangerous actions."
    )


class BotConfig(ToolLists):
    url: Word | None = Field(default=None, description="The bot's ws(s) or http(s) address.")
    listen: int | None = Field(
        default=None, ge=1, le=65535, description="Instead of `url`: a port for a bot that dials us."
    )
    protocol: Annotated[Literal[11, 12], Number] = Field(default=defaults.PROTOCOL, description="The OneBot version.")
    platform: Annotated[str, Keyword] = Field(
        default=defaults.PLATFORM,
        min_length=1,
        description="The chat platform, as named in events and OneBots-style paths.",
    )
    token: Secret | None = Field(default=None, description="The bot's access token. Required with `listen`.")
    log_file: Word | None = Field(
        default=None, description="The bot's log: a file, or a pattern whose newest match is read."
    )
    allow_upload: bool = Field(default=False, description="Offer `upload_file`.")
    extras: Annotated[tuple[Annotated[BotExtra, Keyword], ...], OneOrMore] = Field(
        default=(), description="Further tools: `notices`, `essence`, `reactions`, `mutes`, `images`."
    )
    image_folder: Word | None = Field(
        default=None, description="The pictures that `send_image` may send, relative to the data folder."
    )
    former_operators: Annotated[tuple[Word, ...], OneOrMore] = Field(
        default=(), description="Accounts whose private chat holds old cards, and so stays closed to clients."
    )
    budget: BudgetConfig = BudgetConfig()

    @property
    def address(self) -> tuple[object, ...]:
        """What decides which bot answers."""
        return self.url, self.listen, self.protocol


class UpstreamConfig(ToolLists):
    command: Word | None = Field(default=None, description="The program of a stdio server.")
    args: tuple[Secret, ...] = Field(default=(), description="Its arguments.")
    env: dict[str, Secret] = Field(default={}, description="Its environment, besides the basics such as PATH and HOME.")
    cwd: Word | None = Field(default=None, description="Its working folder, relative to the data folder.")
    url: Word | None = Field(default=None, description="Instead of `command`: a Streamable HTTP or SSE address.")
    headers: dict[str, Secret] = Field(default={}, description="Headers sent to `url`.")
    roots: Names = Field(default=(), description="The folders to name when it asks for its roots.")
    oauth_scopes: Names = Field(default=(), description="The scopes to sign in with. Unset: those it asks for.")
    oauth_issuer: Word | None = Field(default=None, description="Its authorization server. Unset: the one it names.")
    oauth_client_id: Word | None = Field(default=None, description="A client that you registered at `oauth_issuer`.")
    oauth_client_secret: Secret | None = Field(default=None, description="That client's secret, if it has one.")
    prefix: Word | None = Field(default=None, description="Put before each tool's name. Unset: `NAME__`.")
    tiers: dict[Word, Annotated[Tier, Keyword]] = Field(
        default={}, description="The tools to offer once trusted, each with its tier."
    )
    targets: dict[Word, Word] = Field(default={}, description="For a tool, the argument that a grant is bound to.")
    redact: Annotated[Literal["text", "code"], Keyword] = Field(
        default="text", description="`code` keeps addresses and paths."
    )
    show_paths: Names = Field(default=(), description="Folders whose paths stay whole, besides those in `args`.")
    timeout_seconds: float = Field(default=75, gt=0, le=86400, description="How long a call may take.")
    resources: bool = Field(default=False, description="Pass its resources through, as reads.")
    prompts: bool = Field(default=False, description="Pass its prompts through, as reads.")

    @property
    def launch(self) -> tuple[object, ...]:
        """What decides which program answers."""
        sign_in = self.oauth_scopes, self.oauth_issuer, self.oauth_client_id, self.oauth_client_secret
        return self.command, self.args, self.env, self.cwd, self.url, self.headers, self.roots, sign_in

    @property
    def secrets(self) -> list[Secret | None]:
        """Every setting that may name a stored secret."""
        return [*self.args, *self.env.values(), *self.headers.values(), self.oauth_client_secret]

    @property
    def relayed(self) -> list[str]:
        return sorted({*(_RESOURCE_METHODS if self.resources else ()), *(_PROMPT_METHODS if self.prompts else ())})

    def prefix_for(self, upstream: str) -> str:
        return f"{upstream}__" if self.prefix is None else self.prefix

    def published_name(self, upstream: str, tool: str) -> str:
        """A name that has to be respelt or cut ends in a hash, so it never depends on what other tools there are."""
        whole = self.prefix_for(upstream) + tool
        plain = re.sub(r"[^A-Za-z0-9_-]", "_", whole)
        if plain.endswith(tool) and len(plain) <= 64:
            return plain
        return f"{plain[:55]}_{hashlib.sha256(whole.encode()).hexdigest()[:8]}"


class ClientConfig(ToolLists):
    sources: Names | None = Field(default=None, description="Only these bots and upstreams. Unset: all.")
    tiers: Tiers = Field(default=TIERS, description="Only tools of these tiers.")
    chats: Chats | None = Field(
        default=None, description='Only these chats: `"group:30001"`, `"private:20002"`, `"group:*"`. Unset: all.'
    )
    confirm: Annotated[Literal["operator", "token"], Keyword] = Field(
        default=defaults.CONFIRM, description="`token`: the client asks its own user."
    )
    challenge_seconds: float | None = Field(
        default=None, gt=0, le=86400, description="Overrides the one in `[policy]`."
    )
    hold_seconds: float | None = Field(
        default=None, ge=0, le=3600, description="Overrides the one in `[policy]`. Keep it under the app's time-out."
    )
    max_result_chars: int | None = Field(
        default=None, ge=2000, description="Make pages no longer than this, for an app that cuts long results."
    )
    cancels_silently: bool = Field(
        default=False, description="Its app does not report a cancel, so the card of a held call warns of one."
    )
    push_events: bool = Field(default=False, description="Push bot events as notifications.")
    expires: Annotated[datetime, BeforeValidator(_date)] | None = Field(
        default=None, description="When its access ends; local time unless it has an offset."
    )
    revoked: bool = Field(default=False, description="Set by `client revoke`.")

    def may_use(self, source: str) -> bool:
        return self.sources is None or source in self.sources or source == BUILTIN_SOURCE


class Pattern(Section):
    glob: str | None = Field(default=None, description="Text that matches this pattern of `*` and `?`.")
    regex: str | None = Field(default=None, description="Text that matches this RE2 regular expression.")
    min: float | None = Field(default=None, description="A number no lower than this.")
    max: float | None = Field(default=None, description="A number no higher than this.")


ConditionConfig = Scalar | tuple[Scalar, ...] | Pattern


class RuleLimit(NamedTuple):
    """At most so many calls in any stretch of so many seconds."""

    most: int
    seconds: float

    def is_within(self, other: "RuleLimit") -> bool:
        return self.most <= other.most and self.seconds >= other.seconds


def _parse_limit(typed: str) -> RuleLimit:
    written = re.fullmatch(r"([0-9]{1,9})\s*/\s*(.+)", unicodedata.normalize("NFKC", typed).strip())
    if written:
        most, period = int(written[1]), written[2]
        with suppress(InvalidInput):
            seconds = parse_duration(period if period[0].isdigit() else f"1{period}")  # "10/hour" too
            if 1 <= most <= 10_000 and seconds <= 31 * 86400:
                return RuleLimit(most, seconds)
    raise ValueError(phrase('write a count and a period, like "10/1h": 1 to 10,000 calls in up to 31 days'))


class RuleConfig(Section):
    client: Names = Field(default=(), description="A client, or a list of them. Unset: any.")
    source: Names = Field(default=(), description="A bot or upstream, or a list. Unset: any.")
    tool: Names = Field(default=(), description="A tool or action, or a list. Unset: any.")
    when: dict[str, ConditionConfig] = Field(
        default={}, description="By argument or `target`: a value, a list, `{ glob }`, `{ regex }` or `{ min, max }`."
    )
    then: Annotated[Literal["deny", "ask", "allow"], Keyword] = Field(
        description="Deny beats ask, and ask beats allow."
    )
    limit: Word | None = Field(default=None, description='For `allow`: the most calls in a period, like `"10/1h"`.')

    @field_validator("limit")
    @classmethod
    def _is_a_limit_on_an_allow(cls, typed: str | None, info: ValidationInfo) -> str | None:
        if typed is not None:
            if info.data.get("then", "allow") != "allow":
                raise ValueError(phrase("only an `allow` rule can have a limit"))
            _parse_limit(typed)
        return typed

    @cached_property
    def parsed_limit(self) -> RuleLimit | None:
        return None if self.limit is None else _parse_limit(self.limit)

    @cached_property
    def coverage(self) -> str:
        """Equal for two rules about the same calls, in whatever order their keys and names are written."""
        when = self.model_dump(mode="json", include={"when"}, exclude_none=True)
        return json.dumps([sorted(self.client), sorted(self.source), sorted(self.tool), when], sort_keys=True)

    @cached_property
    def identity(self) -> str:
        """Equal for two rules that say the same."""
        return self.model_dump_json(exclude_defaults=True)


class AlertsConfig(Section):
    webhook: Secret | None = Field(
        default=None, description="A URL that gets each alert as a plain-text POST, such as ntfy's."
    )
    webhook_headers: dict[str, Secret] = Field(default={}, description="Headers sent to the webhook.")
    bot: Word | None = Field(default=None, description="A bot that sends each alert as a private message.")
    user_id: Word | None = Field(default=None, description="The one account that gets those messages.")
    unseen_seconds: float = Field(
        default=15, ge=0, description="How long a challenge waits unseen before it is reported."
    )
    batch_seconds: float = Field(default=60, ge=0, description="The least time between two alert messages.")


class OperatorConfig(Section):
    bot: Word | None = Field(default=None, description="The bot that sends cards to `user_id` and hears the replies.")
    user_id: Word | None = Field(default=None, description="The operator's own account.")
    ntfy: Word | None = Field(default=None, description="Instead of `bot`: the address of an ntfy server.")
    token: Secret | None = Field(default=None, description="An access token for that server.")
    tiers: Tiers = Field(default=("write",), description="What they may decide: `write`, `dangerous` or both.")
    chats: Chats | None = Field(default=None, description="Only calls in these chats. Unset: all calls.")


def _regular_expression(typed: str) -> str:
    compile_pattern(typed)
    return typed


RegularExpressions = Annotated[tuple[Annotated[str, AfterValidator(_regular_expression)], ...], OneOrMore]


class RedactionConfig(Section):
    patterns: RegularExpressions = Field(
        default=(), description="Regular expressions (RE2) to mask as secrets: the first group, or the whole match."
    )
    exceptions: RegularExpressions = Field(
        default=(), description="A value that one of these matches whole is not masked, unless Doorward holds it."
    )


class Config(Section):
    server: ServerConfig = ServerConfig()
    policy: PolicyConfig = PolicyConfig()
    bots: dict[Name, BotConfig] = {}
    upstreams: dict[Name, UpstreamConfig] = {}
    clients: dict[Name, ClientConfig] = {}
    rules: tuple[RuleConfig, ...] = ()
    alerts: AlertsConfig = AlertsConfig()
    redaction: RedactionConfig = RedactionConfig()
    operators: dict[Name, OperatorConfig] = {}

    @cached_property
    def sources(self) -> dict[str, BotConfig | UpstreamConfig]:
        return {**self.bots, **self.upstreams}

    def hold_seconds(self, client: str) -> float:
        own = self.clients.get(client)
        if own is None or own.hold_seconds is None:
            return self.policy.hold_seconds
        return own.hold_seconds

    def accounts_with_cards(self, bot: str) -> list[str]:
        """Those whose private chat with that bot gets cards, or once did."""
        present = [each.user_id for each in self.operators.values() if each.bot == bot and each.user_id]
        return [*present, *(self.bots[bot].former_operators if bot in self.bots else ())]

    @cached_property
    def operator_accounts(self) -> frozenset[str]:
        """The chat accounts of those who watch over Doorward. No rule lets a dangerous call act on one."""
        return frozenset(filter(None, [self.alerts.user_id, *(each.user_id for each in self.operators.values())]))
