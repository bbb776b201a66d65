"""The names and noun phrases from which each operation makes its one-line summary."""

from dataclasses import dataclass

from doorward.api.messages import JsonObject
from doorward.sources.bots.bot import Bot
from doorward.sources.bots.cache import nameless_label
from doorward.sources.bots.catalog.locations import CallLocation, request_of
from doorward.times import describe_duration
from doorward.words import phrase


@dataclass
class SummaryWords:
    """Each word is made when it is asked for, from the cache alone."""

    bot: Bot
    arguments: JsonObject
    location: CallLocation
    with_names: bool  # False until scope and rules have let the call through: a refusal must not reveal a name

    @property
    def chat(self) -> str:
        if not self.location.chats:
            return ""
        chat = self.location.chats[0]
        return self.label(chat.name_kind, chat.id)

    @property
    def user(self) -> str:
        return self.label("user", self.location.user) if self.location.user else ""

    @property
    def guild(self) -> str:
        return self.label("guild", self.arguments["guild_id"])

    @property
    def duration(self) -> str:
        return describe_duration(self.arguments["duration"])

    @property
    def message(self) -> str:
        """With as much as is known of its sender and chat."""
        message_id, user, chat = self.arguments["message_id"], self.user, self.chat
        if chat and self.location.chats[0].kind == "private":
            chat = phrase("the chat with {user}", user=chat)
        if user and chat:
            return phrase("message {id} from {user} in {chat}", id=message_id, user=user, chat=chat)
        if user:
            return phrase("message {id} from {user}", id=message_id, user=user)
        if chat:
            return phrase("message {id} in {chat}", id=message_id, chat=chat)
        return phrase("message {id}", id=message_id)

    @property
    def request(self) -> str:
        request = request_of(self.bot, self.arguments) if self.location.chats else None
        if request is None and "type" in self.arguments:
            return phrase("the group request {flag}", flag=self.arguments["flag"])
        if request is None:
            return phrase("the friend request {flag}", flag=self.arguments["flag"])
        if not request.group_id:
            return phrase("the friend request of {user}", user=self.user)
        if request.inviter_id:
            member = self.label("user", request.inviter_id)
            return phrase("the invitation of someone unnamed to {chat} by {user}", chat=self.chat, user=member)
        if request.is_invitation:
            return phrase("the invitation from {user} to {chat}", user=self.user, chat=self.chat)
        return phrase("the request of {user} to join {chat}", user=self.user, chat=self.chat)

    def quoted(self, argument: str) -> str:
        """The start of a text that the client wrote."""
        return self.bot.cache.quote(self.arguments[argument])

    def label(self, kind: str, key: str) -> str:
        if self.with_names:
            return self.bot.cache.label(kind, key)
        return nameless_label(kind, key)
