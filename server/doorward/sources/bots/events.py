"""Turns what a bot reports into events for subscribers, kept requests, and moderation entries on the record."""

import time

from doorward.api.messages import JsonObject
from doorward.expiring import ExpiringDict
from doorward.sources.bots.bot import Bot
from doorward.sources.bots.cache import Chat
from doorward.sources.bots.content import as_words
from doorward.sources.bots.fields import as_id, as_number, as_object, as_text
from doorward.sources.bots.requests import OpenRequest
from doorward.sources.managed import BotEvent, Services
from doorward.times import describe_duration

_REPEAT_SECONDS = 600
_LONGEST_COMMENT = 1000
_IN_ONEBOT_11 = {
    "group_member_increase": "group_increase",
    "group_member_decrease": "group_decrease",
    "group_message_delete": "group_recall",
    "private_message_delete": "friend_recall",
    "friend_increase": "friend_add",
}
# By notice and sub-type; None stands for any other sub-type.
_MODERATION = {
    ("group_increase", None): "{user} joined {chat}",
    ("group_decrease", None): "{user} left {chat}",
    ("group_decrease", "kick"): "{operator} kicked {user} from {chat}",
    ("group_decrease", "kick_me"): "{operator} kicked the bot from {chat}",
    ("group_decrease", "disband"): "{operator} dissolved {chat}",
    ("group_dismiss", None): "{operator} dissolved {chat}",
    ("group_ban", None): "{operator} muted {user} in {chat}{duration}",
    ("group_ban", "lift_ban"): "{operator} unmuted {user} in {chat}",
    ("group_admin", None): "{user} became an admin of {chat}",
    ("group_admin", "unset"): "{user} is no longer an admin of {chat}",
    ("group_recall", None): "{operator} recalled a message of {user} in {chat}",
    ("channel_member_decrease", "kick"): "{operator} kicked {user} from {chat}",
    ("channel_message_delete", "delete"): "{operator} deleted a message of {user} in {chat}",
}


class BotEventReader:
    def __init__(self, bot: Bot, services: Services) -> None:
        self._bot = bot
        self._services = services
        self._seen: ExpiringDict[bool] = ExpiringDict(_REPEAT_SECONDS)

    def hear(self, raw: JsonObject) -> None:
        kind = raw.get("post_type") or raw.get("type")
        if kind in ("message", "message_sent"):
            self._message(raw)
        elif kind == "notice":
            self._notice(raw)
        elif kind == "request" and "flag" in raw:
            self._request(raw)

    def _is_repeat(self, key: object) -> bool:
        if self._seen.get(key):
            return True
        self._seen.put(key, True)
        return False

    def _tell(self, kind: str, chat: Chat | None, raw: JsonObject, fields: JsonObject) -> None:
        bot, moment = self._bot, as_number(raw.get("time")) or int(time.time())
        if chat is not None and chat.kind != "private":
            fields[chat.kind] = self._named(chat.kind, chat.id)
        data = {"platform": bot.config.platform, "account_id": bot.name, **fields, "timestamp": moment}
        self._services.events.emit(BotEvent(bot.name, kind, None if chat is None else str(chat), data))

    def _named(self, kind: str, key: str) -> JsonObject:
        return {"id": key, "name": self._bot.cache.names.get((kind, key)) or ""}

    def _message(self, raw: JsonObject) -> None:
        account = as_id(raw.get("self_id") or as_object(raw.get("self")).get("user_id"))
        message = self._bot.cache.read_message(raw, account or self._bot.account)
        words = as_words(message.segments)
        if self._is_repeat((message.id, message.chat, as_number(raw.get("time")), hash(words))):
            return
        fields = {
            "message_type": as_text(raw.get("message_type") or raw.get("detail_type")),
            "message_id": message.id,
            "sender": {
                "id": message.sender,
                "name": message.sender_name or self._named("user", message.sender)["name"],
            },
            "raw_message": words,
            "message": message.segments,
        }
        self._tell("message", message.chat, raw, fields)

    def _notice(self, raw: JsonObject) -> None:
        # Only OneBot 12 gives a notice an id. Without one, two alike may well be two happenings.
        if "post_type" not in raw and (event_id := as_text(raw.get("id"))) and self._is_repeat(event_id):
            return
        kind = as_text(raw.get("notice_type") or raw.get("detail_type"))
        kind, sub_type = _IN_ONEBOT_11.get(kind, kind), as_text(raw.get("sub_type"))
        user, operator, chat = as_id(raw.get("user_id")), as_id(raw.get("operator_id")), _chat_of_notice(raw)
        optional = {
            "sub_type": sub_type,
            "user": user and self._named("user", user),
            "operator": operator and self._named("user", operator),
            "target_id": as_id(raw.get("target_id")),
            "message_id": as_id(raw.get("message_id")),
            "duration": as_number(raw.get("duration")),
            "file_name": as_text(as_object(raw.get("file")).get("name")),
        }
        fields = {"notice_type": kind, **{key: value for key, value in optional.items() if value}}
        if kind in ("group_increase", "friend_add"):
            is_self = user == self._bot.account
            self._bot.requests.close(lambda each: each.chat == chat and (is_self or each.user_id == user))
        self._tell("notice", chat, raw, fields)
        wording = _MODERATION.get((kind, sub_type)) or _MODERATION.get((kind, None))
        if wording and chat and not (kind == "group_recall" and user == operator):
            label, seconds = self._bot.cache.label, as_number(raw.get("duration"))
            summary = wording.format(
                user=label("user", user) if user else "everyone",
                operator=label("user", operator) if operator else "Someone",
                chat=label(chat.kind, chat.id),
                duration=f" for {describe_duration(seconds)}" if seconds > 0 else "",
            )
            targets = dict.fromkeys([str(chat), *(f"user:{each}" for each in (user, operator) if each)])
            self._services.recorder.note(
                "moderation", summary, source=self._bot.name, targets=tuple(targets), details=fields
            )

    def _request(self, raw: JsonObject) -> None:
        bot, user = self._bot, as_id(raw.get("user_id"))
        group = as_id(raw.get("group_id")) if raw.get("request_type") == "group" else ""
        sub_type = as_text(raw.get("sub_type"))
        comment = self._services.redactor.text(as_text(raw.get("comment")))[:_LONGEST_COMMENT]
        account = bot.account or as_id(raw.get("self_id"))
        request = OpenRequest(account, as_text(raw["flag"]), user, group, sub_type == "invite", comment, time.time())
        if not bot.requests.add(request):
            return
        fields = {
            "request_type": "group" if group else "friend",
            "sub_type": sub_type,
            "flag": request.flag,
            "comment": comment,
            "user": self._named("user", user),
        }
        self._tell("request", request.chat, raw, fields)
        wish = "invites the bot to" if request.is_invitation else "asks to join"
        what = f"{wish} {bot.cache.label('group', group)}" if group else "asks to be a friend"
        summary, targets = f"{bot.cache.label('user', user)} {what}", (str(request.chat), f"user:{user}")
        self._services.recorder.note("request", summary, source=bot.name, targets=targets, details=fields)


def _chat_of_notice(raw: JsonObject) -> Chat | None:
    for kind in "group", "channel":
        if key := as_id(raw.get(f"{kind}_id")):
            return Chat(kind, key)
    user = as_id(raw.get("user_id"))
    return Chat("private", user) if user and "guild_id" not in raw else None
