"""The one interface behind which bots differ."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, ClassVar, NamedTuple, Protocol

from doorward.api.messages import JsonObject
from doorward.sources.bots.dialects import replies
from doorward.sources.bots.fields import as_text
from doorward.sources.bots.messages import Chat
from doorward.sources.bots.requests import OpenRequest, RequestReport


class BotIdentity(NamedTuple):
    """Who answers on a link. Empty until the bot has been asked."""

    account: str = ""
    nickname: str = ""
    implementation: str = ""
    version: str = ""
    selector: object = None  # how the protocol names this account among several, if it can
    shares_link: bool = False  # other accounts are served on the same link


class MutedMember(NamedTuple):
    user_id: str
    nickname: str
    until: int  # in Unix seconds; it may have passed


class AskBot(Protocol):
    """Sends one action without parameters, on a new link. A failure gives {}, unless the answer is `needed`."""

    async def __call__(self, action: str, *, needed: bool, identity: BotIdentity = ...) -> JsonObject: ...


# Sends one action with its parameters, and gives the reply's data.
SendAction = Callable[[str, JsonObject], Awaitable[Any]]


class Dialect(ABC):
    """Takes parameters, and gives events, in OneBot 11's words. Ids are strings on Doorward's side."""

    protocol: ClassVar[int]
    app_name: ClassVar[str] = ""  # how the name that an implementation gives for itself begins

    # The catalog's operations that can be served, each with the action that is sent for it. None: the operation sends
    # nothing, or a method below picks the action.
    actions: ClassVar[dict[str, str | None]]
    chat_kinds: ClassVar[tuple[str, ...]]
    segment_kinds: ClassVar[tuple[str, ...]]  # that can be sent
    has_numeric_ids: ClassVar[bool]
    key_aliases: ClassVar[Mapping[str, str]] = {}  # its own key in a row, for each OneBot 11 key that it lacks

    posts_envelopes: ClassVar[bool]  # over HTTP, the action is named in the body and not in the path
    polls_events: ClassVar[bool]  # over HTTP, events are asked for and not streamed
    events_need_identity: ClassVar[bool]  # an event may be another account's, so it waits until the own one is known
    cursor_picks_private_chat: ClassVar[bool] = False  # history comes from the cursor's chat, whichever was asked for
    mixes_own_private_messages: ClassVar[bool] = False  # the history of its own account has what it sent to anyone
    has_temporary_chats: ClassVar[bool] = False  # a private message can go to a stranger by way of a shared group
    forgets_message_ids: ClassVar[bool] = False  # until the message is read again in its chat's history
    mixes_invitations: ClassVar[bool] = False  # a member's invitation of someone else is reported as one to the bot
    empty_on_failure: ClassVar[tuple[str, ...]] = ()  # the operations whose failure gives an empty list
    has_old_member_lists: ClassVar[bool] = False  # by up to a minute, whatever it is asked
    unchecked_changes: ClassVar[frozenset[str]] = frozenset()  # answered `ok` even when the platform refuses
    notice_asks_to_edit_card: ClassVar[bool] = False  # and no option turns that off
    media_hosts: ClassVar[frozenset[str]] = frozenset()  # the only ones from which a received picture is fetched

    @property
    def can_fetch_messages(self) -> bool:
        return "get_message" in self.actions

    # The link

    @abstractmethod
    async def identify(self, ask: AskBot, platform: str) -> tuple[BotIdentity, JsonObject]:
        """Who answers on a new link, and its status. Raises `ConfigError` if the config does not say which account."""

    def is_logged_in(self, status: JsonObject, identity: BotIdentity, platform: str) -> bool | None:
        """None if the status does not tell."""
        return status.get("online") is not False

    @abstractmethod
    def envelope(self, action: str, params: JsonObject, identity: BotIdentity) -> JsonObject:
        """A call as it goes over the link."""

    def read_reply(self, action: str, reply: JsonObject) -> Any:
        """The reply's data. Raises `CallFailed`, or `OutcomeUnknown` when the bot itself does not know."""
        return replies.data_of(action, reply)

    # Events

    def translate_event(self, event: JsonObject) -> JsonObject:
        """In OneBot 11's form, with `event_id` added if the bot gives its events ids."""
        return event

    def is_own_event(self, event: JsonObject, identity: BotIdentity) -> bool:
        return True

    # Sending

    @abstractmethod
    async def send_message(self, send: SendAction, chat: Chat, segments: list[JsonObject], via: str = "") -> Any:
        """Gives the reply's data. `via` is a channel's guild, or a temporary chat's group."""

    def ignores_temporary_chats(self, identity: BotIdentity) -> bool:
        """Whether this version drops `via`, and sends to a friend's chat."""
        return False

    @abstractmethod
    async def upload_file(self, send: SendAction, chat: Chat, name: str, base64_content: str) -> str:
        """Gives the file's id, or "" if the bot tells none."""

    # History

    async def fetch_history(self, send: SendAction, chat: Chat, anchor: str | None, count: int) -> list[JsonObject]:
        """Up to `count` messages, oldest first, that end with the anchor's. For a dialect that lists the operation."""
        raise NotImplementedError

    def history_anchor(self, message: JsonObject) -> str:
        """The value by which `fetch_history` finds this message."""
        return as_text(message.get("message_id"))

    def means_no_history(self, failure: str) -> bool:
        """Whether this failure of `fetch_history` is how the bot says that it found nothing."""
        return False

    def is_deleted(self, message: JsonObject) -> bool:
        """Whether this is what the bot gives in place of a recalled message."""
        return False

    # Join requests

    async def check_requests(self, send: SendAction, kept: list[OpenRequest]) -> RequestReport:
        """What the bot's own list says of the kept ones, and which others are open."""
        return RequestReport({}, [])

    def request_key(self, flag: str) -> str:
        """The same for all the flags that name one request."""
        return flag

    def guesses_at_flag(self, flag: str) -> bool:
        """Whether the bot would answer some other request if this flag matched none."""
        return False

    # Extras, each for a dialect that lists its operation

    def notice_options(self, pinned: bool) -> JsonObject | None:
        """The parameters for a group notice that asks nothing of its readers. None if the bot takes no options."""
        return None

    def essence_row(self, row: JsonObject) -> JsonObject:
        """With the keys that most bots give: `sender_id`, `operator_time`, `content` and so on."""
        return row

    def reaction_parameters(self, group_id: str, message_id: str, emoji_id: str, enable: bool) -> JsonObject:
        return {"message_id": message_id, "emoji_id": emoji_id, "set": enable}

    async def fetch_mutes(self, send: SendAction, group_id: str) -> list[MutedMember]:
        raise NotImplementedError
