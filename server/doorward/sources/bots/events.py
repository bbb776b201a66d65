"""Turns what a bot reports into events for subscribers, open requests, and moderation entries on the record."""

import math
import time

from doorward.api.messages import JsonObject
from doorward.expiring import ExpiringDict
from doorward.sources.bots.bot import Bot
from doorward.sources.bots.fields import as_id, as_number, as_object, as_text
from doorward.sources.bots.messages import Chat
from doorward.sources.bots.received import as_words
from doorward.sources.bots.request_checks import add_unclear_invitation, kept_comment
from doorward.sources.bots.requests import OpenRequest
from doorward.sources.managed import BotEvent, Services
from doorward.times import describe_duration
from doorward.words import phrase

_REPEAT_SECONDS = 600


class BotEventReader:
    def __init__(self, bot: Bot, services: Services) -> None:
        self._bot = bot
        self._services = services
        self._seen: ExpiringDict[bool] = ExpiringDict(_REPEAT_SECONDS)
        bot.requests.added.listen(self._announce_request)

    def read(self, raw: JsonObject) -> None:
        """An event in OneBot 11's form."""
        kind = raw.get("post_type")
        if kind in ("message", "message_sent"):
            self._read_message(raw)
        elif kind == "notice":
            self._read_notice(raw)
        elif kind == "request" and "flag" in raw:
            self._read_request(raw)

    def report_gap(self) -> None:
        """Once the bot is back. No bot sends the events of an outage afterwards."""
        connection = self._bot.connection
        since, connection.missed_events_since = connection.missed_events_since, None
        if since is not None or self._bot.hears_events_since is None:
            self._bot.hears_events_since = time.time()
        if since is not None:
            self._publish("gap", None, {}, {"since": int(since), "until": math.ceil(time.time())})

    def _read_message(self, raw: JsonObject) -> None:
        account = as_id(raw.get("self_id")) or self._bot.account
        message = self._bot.cache.read_message(raw, account)
        words = as_words(message.segments)
        if self._is_repeat((message.id, message.chat, as_number(raw.get("time")), hash(words))):
            return
        sender = self._id_and_name("user", message.sender)
        if message.sender_name:
            sender["name"] = message.sender_name
        fields = {
            "message_type": as_text(raw.get("message_type")),
            "message_id": message.id,
            "sender": sender,
            "raw_message": words,
            "message": message.segments,
        }
        self._publish("message", message.chat, raw, fields, _is_from_friend(raw, message.sender, self._bot.account))

    def _read_notice(self, raw: JsonObject) -> None:
        # Without an id, two notices that look alike may well be two happenings.
        event_id = as_text(raw.get("event_id"))
        if event_id and self._is_repeat(event_id):
            return
        kind = as_text(raw.get("notice_type"))
        user = as_id(raw.get("user_id"))
        operator = as_id(raw.get("operator_id"))
        chat = _chat_of_notice(raw)
        optional = {
            "sub_type": as_text(raw.get("sub_type")),
            "user": user and self._id_and_name("user", user),
            "operator": operator and self._id_and_name("user", operator),
            "target_id": as_id(raw.get("target_id")),
            "message_id": as_id(raw.get("message_id")),
            "duration": as_number(raw.get("duration")),
            "file_name": as_text(as_object(raw.get("file")).get("name")),
        }
        fields: JsonObject = {"notice_type": kind}
        fields |= {key: value for key, value in optional.items() if value}
        if kind in ("group_increase", "friend_add"):
            # Someone else has answered the request. When the bot itself joins, that settles every invitation there.
            is_self = user == self._bot.account
            self._bot.requests.close(lambda each: (is_self or each.user_id == user) and each.chat == chat)
        if kind in ("group_recall", "friend_recall", "channel_message_delete"):
            self._bot.cache.recalled.put(as_id(raw.get("message_id")), True)
        if chat is not None and user:
            self._remember_change_of_member(fields, (chat.id, user))
        self._publish("notice", chat, raw, fields)
        is_own_recall = kind == "group_recall" and user == operator
        if chat is not None and not is_own_recall:
            self._record_moderation(fields, chat, user, operator)

    def _remember_change_of_member(self, notice: JsonObject, member: tuple[str, str]) -> None:
        cache = self._bot.cache
        if notice["notice_type"] == "group_admin":
            cache.new_admins.put(member, notice.get("sub_type") != "unset")
        elif notice["notice_type"] == "group_ban":
            seconds = notice.get("duration", 0)
            is_lifted = notice.get("sub_type") == "lift_ban" or seconds <= 0
            cache.new_mute_ends.put(member, 0 if is_lifted else int(time.time()) + seconds)
        elif notice["notice_type"] in ("group_decrease", "group_increase"):
            cache.departures.put(member, notice["notice_type"] == "group_decrease")

    def _record_moderation(self, fields: JsonObject, chat: Chat, user: str, operator: str) -> None:
        label = self._bot.cache.label
        summary = _moderation_summary(
            fields,
            user=label("user", user) if user else phrase("everyone"),
            operator=label("user", operator) if operator else phrase("Someone"),
            chat=label(chat.name_kind, chat.id),
        )
        if summary is None:
            return
        people = [f"user:{each}" for each in dict.fromkeys((user, operator)) if each]
        targets = (str(chat), *people)
        self._services.recorder.note("moderation", summary, source=self._bot.name, targets=targets, details=fields)

    def _read_request(self, raw: JsonObject) -> None:
        bot = self._bot
        is_to_group = raw.get("request_type") == "group"
        request = OpenRequest(
            account=bot.account or as_id(raw.get("self_id")),
            flag=as_text(raw["flag"]),
            user_id=as_id(raw.get("user_id")),
            group_id=as_id(raw.get("group_id")) if is_to_group else "",
            is_invitation=raw.get("sub_type") == "invite",
            comment=kept_comment(bot, as_text(raw.get("comment"))),
            time=time.time(),
        )
        if request.is_invitation and bot.dialect.mixes_invitations:
            bot.in_background(add_unclear_invitation(bot, request))
        else:
            bot.requests.add(request)

    def _announce_request(self, request: OpenRequest) -> None:
        """Whether it came as an event or was found in the bot's list."""
        fields: JsonObject = {"request_type": "friend", "sub_type": "", "flag": request.flag}
        if request.group_id:
            fields |= {"request_type": "group", "sub_type": "invite" if request.is_invitation else "add"}
        fields |= {"comment": request.comment, "user": self._id_and_name("user", request.user_id)}
        if request.inviter_id:
            fields["invited_by"] = self._id_and_name("user", request.inviter_id)
        self._publish("request", request.chat, {"time": request.time}, fields)
        targets = (str(request.chat), f"user:{request.user_id or request.inviter_id}")
        summary = self._request_summary(request)
        self._services.recorder.note("request", summary, source=self._bot.name, targets=targets, details=fields)

    def _request_summary(self, request: OpenRequest) -> str:
        user = self._bot.cache.label("user", request.user_id or request.inviter_id)
        if not request.group_id:
            return phrase("{user} asks to be a friend", user=user)
        group = self._bot.cache.label("group", request.group_id)
        if request.inviter_id:
            return phrase("{user} invites someone unnamed to {chat}", user=user, chat=group)
        if request.is_invitation:
            return phrase("{user} invites the bot to {chat}", user=user, chat=group)
        return phrase("{user} asks to join {chat}", user=user, chat=group)

    def _is_repeat(self, key: object) -> bool:
        if self._seen.get(key):
            return True
        self._seen.put(key, True)
        return False

    def _publish(
        self, kind: str, chat: Chat | None, raw: JsonObject, fields: JsonObject, is_from_friend: bool = False
    ) -> None:
        """Adds the chat's name to `fields`, so that the record gets it too."""
        bot = self._bot
        if chat is not None and chat.kind != "private":
            fields[chat.kind] = self._id_and_name(chat.kind, chat.id)
        timestamp = as_number(raw.get("time")) or int(time.time())
        data = {"platform": bot.config.platform, "account_id": bot.name, **fields, "timestamp": timestamp}
        guild_id = as_id(raw.get("guild_id")) or None
        self._services.events.emit(
            BotEvent(bot.name, kind, str(chat) if chat else None, data, guild_id, is_from_friend)
        )

    def _id_and_name(self, kind: str, key: str) -> JsonObject:
        return {"id": key, "name": self._bot.cache.names.get((kind, key)) or ""}


def _is_from_friend(raw: JsonObject, sender: str, account: str) -> bool:
    if raw.get("post_type") != "message" or as_id(raw.get("self_id")) not in ("", account):
        return False
    if raw.get("message_type") != "private" or as_id(raw.get("user_id")) != sender or sender == account:
        return False
    # A temporary chat says so in `sub_type`, or names its group, in a place that differs from bot to bot.
    has_group = raw.get("group_id") or as_object(raw.get("sender")).get("group_id")
    return as_text(raw.get("sub_type")) in ("friend", "") and not has_group


def _chat_of_notice(raw: JsonObject) -> Chat | None:
    for kind in "group", "channel":
        key = as_id(raw.get(f"{kind}_id"))
        if key:
            return Chat(kind, key)
    user = as_id(raw.get("user_id"))
    if user and "guild_id" not in raw:
        return Chat("private", user)
    return None


def _moderation_summary(notice: JsonObject, *, user: str, operator: str, chat: str) -> str | None:
    """None for a notice that does not go on the record."""
    seconds = notice.get("duration", 0)
    match notice["notice_type"], notice.get("sub_type"):
        case "group_increase", _:
            return phrase("{user} joined {chat}", user=user, chat=chat)
        case "group_decrease" | "channel_member_decrease", "kick":
            return phrase("{operator} kicked {user} from {chat}", operator=operator, user=user, chat=chat)
        case "group_decrease", "kick_me":
            return phrase("{operator} kicked the bot from {chat}", operator=operator, chat=chat)
        case ("group_decrease", "disband") | ("group_dismiss", _):
            return phrase("{operator} dissolved {chat}", operator=operator, chat=chat)
        case "group_decrease", _:
            return phrase("{user} left {chat}", user=user, chat=chat)
        case "group_ban", "lift_ban":
            return phrase("{operator} unmuted {user} in {chat}", operator=operator, user=user, chat=chat)
        case "group_ban", _ if seconds > 0:
            return phrase(
                "{operator} muted {user} in {chat} for {duration}",
                operator=operator,
                user=user,
                chat=chat,
                duration=describe_duration(seconds),
            )
        case "group_ban", _:
            return phrase("{operator} muted {user} in {chat}", operator=operator, user=user, chat=chat)
        case "group_admin", "unset":
            return phrase("{user} is no longer an admin of {chat}", user=user, chat=chat)
        case "group_admin", _:
            return phrase("{user} became an admin of {chat}", user=user, chat=chat)
        case "group_recall", _:
            return phrase("{operator} recalled a message of {user} in {chat}", operator=operator, user=user, chat=chat)
        case "channel_message_delete", "delete":
            return phrase("{operator} deleted a message of {user} in {chat}", operator=operator, user=user, chat=chat)
    return None
