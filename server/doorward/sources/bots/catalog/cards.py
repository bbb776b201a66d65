"""A call in words that an operator can judge."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

from doorward.api.messages import CardField, JsonObject
from doorward.errors import CallFailed, DoorwardError
from doorward.gate.source import Description
from doorward.sources.bots.bot import Bot
from doorward.sources.bots.cache import ChatMessage
from doorward.sources.bots.catalog.locations import CallLocation, kept_request, remembered_location, stated_location
from doorward.sources.bots.catalog.specs import OperationSpec
from doorward.sources.bots.catalog.writes import FREE_TEXTS, UPLOAD, file_content
from doorward.sources.bots.content import as_words, ids_in, outgoing
from doorward.sources.bots.fields import as_text
from doorward.times import describe_duration

_MOST_NAMED_MENTIONS = 10


def _field(label: str, text: str) -> CardField:
    return {"label": label, "text": text, "form": "text"}


@dataclass
class CardWriter:
    """`look_up` fills in what only the bot can say."""

    spec: OperationSpec
    bot: Bot
    arguments: JsonObject
    _message: ChatMessage | None = None  # the one to be recalled or answered
    _found: list[CardField] = field(default_factory=list)
    _warnings: list[str] = field(default_factory=list)

    def summary(self, location: CallLocation, *, with_names: bool) -> str:
        arguments, cache = self.arguments, self.bot.cache

        def label(kind: str, key: str) -> str:
            return cache.label(kind, key) if with_names else f"{kind} {key}"

        chat = next((label("user" if kind == "private" else kind, key) for kind, key in location.chats), "")
        user = label("user", location.user) if location.user else ""
        words = {**arguments, "chat": chat, "user": user}
        words |= {key: cache.quote(arguments[key]) for key in FREE_TEXTS if key in arguments}
        if "guild_id" in arguments:
            words["guild"] = label("guild", arguments["guild_id"])
        if "duration" in arguments:
            words["duration"] = describe_duration(max(arguments["duration"], 0))
        if "message_id" in arguments:
            where = f"the chat with {chat}" if location.chats and location.chats[0].kind == "private" else chat
            words["message"] = f"message {arguments['message_id']}{user and f' from {user}'}{where and f' in {where}'}"
        if "flag" in arguments:
            words["request"] = self._request(user, chat)
        template = self.spec.summary
        return (template if isinstance(template, str) else template(arguments)).format_map(words)

    def describe(self) -> Description:
        arguments, bot = self.arguments, self.bot
        fields = [_field(label, arguments[key]) for key, label in FREE_TEXTS.items() if arguments.get(key)]
        warnings = list(self._warnings)
        if "message" in arguments:
            fields += self._outgoing(warnings)
        if self.spec is UPLOAD:
            fields += self._file()
        if "flag" in arguments:
            fields += self._applicant(warnings)
        if self.spec.name == "leave_group":
            warnings.append("If the bot owns this group, leaving may dissolve it.")
        if "special_title" in arguments and arguments["duration"] >= 0:
            warnings.append("Bots ignore the duration, so the title will stay.")
        if bot.connection.state != "online":
            warnings.append(f"The bot is not online. {bot.connection.detail}")
        return Description(self.summary(self.location, with_names=True), fields + self._found, tuple(warnings))

    @property
    def location(self) -> CallLocation:
        if self._message is not None and "message_id" in self.arguments:
            return CallLocation((self._message.chat,) if self._message.chat else (), self._message.sender)
        return remembered_location(self.bot, self.arguments)

    async def look_up(self) -> Description:
        bot, segments = self.bot, outgoing(self.arguments.get("message", ""))
        self._found, self._warnings = [], []
        if message_id := self.arguments.get("message_id"):
            await self._look_up_message(message_id, "Message")
        for message_id in ids_in(segments, "reply"):
            await self._look_up_message(message_id, "In reply to")
        if "group_id" in self.arguments and "user_id" in self.arguments:
            with suppress(DoorwardError):
                await self._look_up_member()
        location = self.location
        wanted = {("user" if kind == "private" else kind, key) for kind, key in location.chats}
        wanted |= {("user", key) for key in (location.user, *ids_in(segments, "at")[:_MOST_NAMED_MENTIONS])}
        await asyncio.gather(*(bot.learn_name(kind, key) for kind, key in wanted if key not in ("", "all")))
        return self.describe()

    async def _look_up_message(self, message_id: str, label: str) -> None:
        if self.bot.config.protocol == 12:
            self._warnings.append(f"OneBot 12 cannot show the message {message_id}.")
            return
        try:
            _, self._message = await self.bot.fetch_message(message_id)
        except CallFailed:
            self._warnings.append(f"The bot does not know the message {message_id}.")
        except DoorwardError:
            self._warnings.append(f"The message {message_id} could not be looked up.")
        else:
            self._found.append(_field(label, as_words(self._message.segments)))
            destination = stated_location(self.arguments).chats
            if destination and self._message.chat not in (None, *destination):
                self._warnings.append(f"It quotes a message from another chat, {self._message.chat}.")

    async def _look_up_member(self) -> None:
        member = await self.bot.member(self.arguments["group_id"], self.arguments["user_id"])
        if member is None:
            self._warnings.append("The bot finds no such member in that group.")
            return
        if card := as_text(member.get("card")):
            self._found.append(_field("Card now", card))
        if (role := member.get("role")) in ("owner", "admin"):
            self._warnings.append(f"This member is {'the owner' if role == 'owner' else 'an admin'} of the group.")

    def _request(self, user: str, chat: str) -> str:
        kept = kept_request(self.bot, self.arguments) if user else None
        if kept is None:
            return f"the {'group' if 'type' in self.arguments else 'friend'} request {self.arguments['flag']}"
        if not kept.group_id:
            return f"the friend request of {user}"
        return (
            f"the invitation from {user} to {chat}" if kept.is_invitation else f"the request of {user} to join {chat}"
        )

    def _applicant(self, warnings: list[str]) -> list[CardField]:
        flag = _field("Flag", " ".join(filter(None, (self.arguments["flag"], self.arguments.get("type")))))
        if (kept := kept_request(self.bot, self.arguments)) is None:
            warnings.append("Doorward has kept no open request with this flag, so it cannot say whom this concerns.")
            return [flag]
        label = self.bot.cache.label
        group = [_field("Group", label("group", kept.group_id))] if kept.group_id else []
        return [_field("Applicant", label("user", kept.user_id)), *group, _field("Comment", kept.comment), flag]

    def _outgoing(self, warnings: list[str]) -> list[CardField]:
        segments = outgoing(self.arguments["message"])
        fields, mentioned = [_field("Message", as_words(segments))], dict.fromkeys(ids_in(segments, "at"))
        if "all" in mentioned:
            warnings.append("It alerts everyone in the chat (@all).")
        if names := [self.bot.cache.label("user", key) for key in mentioned if key != "all"]:
            fields.append(_field("Mentions", ", ".join(names)))
        return fields

    def _file(self) -> list[CardField]:
        content = file_content(self.arguments)
        try:
            shown = _field("Content", content.decode())
        except UnicodeDecodeError:
            shown = _field("Content, as base64", self.arguments["content"])
        return [_field("Size", f"{len(content):,} bytes"), shown]
