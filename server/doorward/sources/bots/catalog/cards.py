"""A call in words that an operator can judge."""

import asyncio
from contextlib import suppress

from doorward.api.messages import CardField, JsonObject
from doorward.errors import CallFailed, DoorwardError
from doorward.gate.source import Description
from doorward.sources.bots.bot import Bot
from doorward.sources.bots.catalog.extras import SEND_NOTICE
from doorward.sources.bots.catalog.images import SEND_IMAGE, image_folder_of
from doorward.sources.bots.catalog.locations import (
    CallLocation,
    is_request_open,
    location_of_message,
    remembered_location,
    request_of,
    stated_location,
)
from doorward.sources.bots.catalog.results import time_text
from doorward.sources.bots.catalog.sending import outgoing_segments
from doorward.sources.bots.catalog.specs import OperationSpec
from doorward.sources.bots.catalog.summaries import SummaryWords
from doorward.sources.bots.catalog.uploads import UPLOAD_FILE, file_content
from doorward.sources.bots.fields import as_text
from doorward.sources.bots.messages import ChatMessage, ids_in
from doorward.sources.bots.pictures import find_picture
from doorward.sources.bots.received import as_words
from doorward.sources.bots.request_checks import refresh_requests
from doorward.words import joined, phrase

# The arguments, besides a message or a file, that people will read.
FREE_TEXT_LABELS = {
    "card": phrase("New card"),
    "group_name": phrase("New name"),
    "special_title": phrase("New title"),
    "remark": phrase("Remark"),
    "reason": phrase("Reason"),
    "name": phrase("File name"),
    "text": phrase("Message"),
}
_MOST_NAMED_MENTIONS = 10


def _field(label: str, text: str) -> CardField:
    return {"label": label, "text": text, "form": "text"}


class BotCardWriter:
    """`describe` uses what is known now. `look_up` first asks the bot for more, and keeps the answers."""

    def __init__(self, spec: OperationSpec, bot: Bot, arguments: JsonObject) -> None:
        self._spec = spec
        self._bot = bot
        self._arguments = arguments
        self._found_message: ChatMessage | None = None  # the one to be recalled or answered
        self._found_fields: list[CardField] = []
        self._found_warnings: list[str] = []

    @property
    def location(self) -> CallLocation:
        if self._found_message is not None and "message_id" in self._arguments:
            return location_of_message(self._found_message)
        return remembered_location(self._bot, self._arguments)

    def summary(self, location: CallLocation, *, with_names: bool) -> str:
        return self._spec.summary(SummaryWords(self._bot, self._arguments, location, with_names))

    def describe(self) -> Description:
        summary = self.summary(self.location, with_names=True)
        return Description(summary, self._fields() + self._found_fields, (*self._found_warnings, *self._warnings()))

    def _fields(self) -> list[CardField]:
        arguments = self._arguments
        fields = [_field(label, arguments[key]) for key, label in FREE_TEXT_LABELS.items() if arguments.get(key)]
        if "message" in arguments:
            fields += self._message_fields()
        if self._spec is UPLOAD_FILE:
            fields += self._file_fields()
        if self._spec is SEND_NOTICE:
            fields.append(_field(phrase("Notice"), arguments["content"]))
        if self._spec is SEND_IMAGE:
            fields += self._image_fields()
        if "flag" in arguments:
            fields += self._request_fields()
        return fields

    def _message_fields(self) -> list[CardField]:
        segments = self._segments()
        fields = [_field(phrase("Message"), as_words(segments))]
        mentioned = [user for user in dict.fromkeys(ids_in(segments, "at")) if user != "all"]
        if mentioned:
            names = [self._bot.cache.label("user", user) for user in mentioned]
            fields.append(_field(phrase("Mentions"), joined(", ", names)))
        return fields

    def _file_fields(self) -> list[CardField]:
        content = file_content(self._arguments)
        byte_count = f"{len(content):,}"
        size = _field(phrase("Size"), phrase("{size} bytes", size=byte_count))
        try:
            return [size, _field(phrase("Content"), content.decode())]
        except UnicodeDecodeError:
            return [size, _field(phrase("Content, as base64"), self._arguments["content"])]

    def _image_fields(self) -> list[CardField]:
        folder = image_folder_of(self._bot)
        fields = [_field(phrase("Folder"), str(folder))]
        picture = find_picture(folder, self._arguments["name"])
        if picture is not None and picture.version == self._arguments["file_version"]:
            fields.append(_field(phrase("Size"), phrase("{size} bytes", size=f"{picture.size:,}")))
            fields.append(_field(phrase("Last changed"), time_text(int(picture.modified))))
        return fields

    def _request_fields(self) -> list[CardField]:
        fields = []
        request = request_of(self._bot, self._arguments)
        if request is not None:
            label = self._bot.cache.label
            if request.inviter_id:
                fields.append(_field(phrase("Invited by"), label("user", request.inviter_id)))
            else:
                fields.append(_field(phrase("Applicant"), label("user", request.user_id)))
            if request.group_id:
                fields.append(_field(phrase("Group"), label("group", request.group_id)))
            fields.append(_field(phrase("Comment"), request.comment))
        flag = self._arguments["flag"]
        if "type" in self._arguments:
            flag += f" {self._arguments['type']}"
        return [*fields, _field(phrase("Flag"), flag)]

    def _warnings(self) -> list[str]:
        arguments, connection = self._arguments, self._bot.connection
        warnings: list[str] = []
        if "all" in ids_in(self._segments(), "at"):
            warnings.append(phrase("It alerts everyone in the chat (@all)."))
        if "flag" in arguments:
            warnings += self._request_warnings()
        if self._spec.name == "leave_group":
            warnings.append(phrase("If the bot owns this group, leaving may dissolve it."))
        if "special_title" in arguments and arguments["duration"] >= 0:
            warnings.append(phrase("Bots ignore the duration, so the title will stay."))
        if self._spec is SEND_NOTICE and connection.dialect.notice_asks_to_edit_card:
            warnings.append(phrase("This bot's notices also prompt members to edit their group card."))
        if connection.state != "online":
            warnings.append(phrase("The bot is not online. {detail}", detail=connection.detail))
        return warnings

    def _request_warnings(self) -> list[str]:
        request = request_of(self._bot, self._arguments)
        if request is None:
            return [phrase("Doorward has kept no open request with this flag, so it cannot say whom this concerns.")]
        if not is_request_open(self._bot, self._arguments):
            return [phrase("This request is no longer open.")]
        if request.inviter_id:
            return [phrase("A member invites someone whom the bot does not name. Accepting lets that person in.")]
        return []

    def _segments(self) -> list[JsonObject]:
        """Of the message to be sent, if there is one."""
        return outgoing_segments(self._arguments.get("message", ""))

    async def look_up(self) -> Description:
        arguments = self._arguments
        self._found_fields = []
        self._found_warnings = []
        if "message_id" in arguments:
            await self._look_up_message(arguments["message_id"], phrase("Message"))
        for message_id in ids_in(self._segments(), "reply"):
            await self._look_up_message(message_id, phrase("In reply to"))
        if "group_id" in arguments and "user_id" in arguments:
            with suppress(DoorwardError):
                await self._look_up_member()
        if "flag" in arguments and "type" in arguments:
            with suppress(DoorwardError):
                await refresh_requests(self._bot)
        await self._look_up_names()
        return self.describe()

    async def _look_up_message(self, message_id: str, label: str) -> None:
        warn = self._found_warnings.append
        dialect = self._bot.dialect
        if not dialect.can_fetch_messages:
            warn(phrase("OneBot {protocol} cannot show the message {id}.", protocol=dialect.protocol, id=message_id))
            return
        try:
            _, message = await self._bot.fetch_message(message_id)
        except CallFailed:
            warn(phrase("The bot does not know the message {id}.", id=message_id))
            return
        except DoorwardError:
            warn(phrase("The message {id} could not be looked up.", id=message_id))
            return
        self._found_message = message
        self._found_fields.append(_field(label, as_words(message.segments)))
        destinations = stated_location(self._arguments).chats
        if destinations and message.chat is not None and message.chat not in destinations:
            warn(phrase("It quotes a message from another chat, {chat}.", chat=str(message.chat)))

    async def _look_up_member(self) -> None:
        member = await self._bot.fetch_member(self._arguments["group_id"], self._arguments["user_id"])
        if member is None:
            self._found_warnings.append(phrase("The bot finds no such member in that group."))
            return
        card = as_text(member.get("card"))
        if card:
            self._found_fields.append(_field(phrase("Card now"), card))
        if member.get("role") == "owner":
            self._found_warnings.append(phrase("This member is the owner of the group."))
        elif member.get("role") == "admin":
            self._found_warnings.append(phrase("This member is an admin of the group."))

    async def _look_up_names(self) -> None:
        location = self.location
        users = [location.user, *ids_in(self._segments(), "at")[:_MOST_NAMED_MENTIONS]]
        request = request_of(self._bot, self._arguments) if "flag" in self._arguments else None
        if request is not None:
            users.append(request.inviter_id)
        wanted = {(chat.name_kind, chat.id) for chat in location.chats}
        wanted |= {("user", user) for user in users if user not in ("", "all")}
        if "via_group" in self._arguments:
            wanted.add(("group", self._arguments["via_group"]))
        await asyncio.gather(*(self._bot.learn_name(kind, key) for kind, key in wanted))
