"""OneBot 12: string ids, guilds and channels, and links that can carry several accounts."""

from collections.abc import Mapping
from typing import Any, ClassVar

from doorward.api.messages import JsonObject
from doorward.errors import ConfigError
from doorward.sources.bots.dialects.base import AskBot, BotIdentity, Dialect, SendAction
from doorward.sources.bots.fields import as_object, as_text, objects
from doorward.sources.bots.messages import Chat, segment
from doorward.sources.bots.received import MOST_RECEIVED_SEGMENTS
from doorward.words import phrase

_UNKNOWN_PARAMETERS = ("no_cache", "is_dismiss")
_NOTICES_IN_ONEBOT_11 = {
    "group_member_increase": "group_increase",
    "group_member_decrease": "group_decrease",
    "group_message_delete": "group_recall",
    "private_message_delete": "friend_recall",
    "friend_increase": "friend_add",
}


class OneBot12Dialect(Dialect):
    protocol = 12
    chat_kinds = ("group", "private", "channel")
    segment_kinds = ("text", "at", "reply")
    has_numeric_ids = False
    posts_envelopes = True
    polls_events = True
    events_need_identity = True
    key_aliases: ClassVar[Mapping[str, str]] = {
        "nickname": "user_name",
        "card": "user_displayname",
        "remark": "user_remark",
    }
    actions: ClassVar[dict[str, str | None]] = {
        "get_login_info": "get_self_info",
        "get_status": "get_status",
        "get_version": "get_version",
        "get_user_info": "get_user_info",
        "get_friend_list": "get_friend_list",
        "get_friend_info": "get_friend_list",
        "get_group_list": "get_group_list",
        "get_group_info": "get_group_info",
        "get_group_member_list": "get_group_member_list",
        "get_group_member_info": "get_group_member_info",
        "get_guild_list": "get_guild_list",
        "get_guild_info": "get_guild_info",
        "get_guild_member_info": "get_guild_member_info",
        "get_channel_list": "get_channel_list",
        "get_channel_info": "get_channel_info",
        "get_channel_member_list": "get_channel_member_list",
        "send_message": None,
        "set_group_name": "set_group_name",
        "delete_message": "delete_message",
        "leave_group": "leave_group",
        "upload_file": None,
    }

    async def identify(self, ask: AskBot, platform: str) -> tuple[BotIdentity, JsonObject]:
        version = await ask("get_version", needed=True)
        status = await ask("get_status", needed=True)
        accounts = _accounts_on(platform, status)
        if len(accounts) > 1:
            raise ConfigError(
                phrase("That address serves several accounts. Give each its own, or name its `platform`.")
            )
        identity = BotIdentity(implementation=as_text(version.get("impl")), version=as_text(version.get("version")))
        if accounts:
            identity = identity._replace(selector=accounts[0].get("self"), shares_link=len(objects(status["bots"])) > 1)
        login = await ask("get_self_info", needed=False, identity=identity)
        account = login.get("user_id") or as_object(identity.selector).get("user_id")
        return identity._replace(account=as_text(account), nickname=as_text(login.get("user_name"))), status

    def is_logged_in(self, status: JsonObject, identity: BotIdentity, platform: str) -> bool | None:
        if "bots" not in status:
            return super().is_logged_in(status, identity, platform)
        if identity.shares_link:
            accounts = [each for each in objects(status["bots"]) if each.get("self") == identity.selector]
        else:
            accounts = _accounts_on(platform, status)
        return any(each.get("online") is not False for each in accounts)

    def envelope(self, action: str, params: JsonObject, identity: BotIdentity) -> JsonObject:
        known = {key: value for key, value in params.items() if key not in _UNKNOWN_PARAMETERS}
        envelope: JsonObject = {"action": action, "params": known}
        if identity.shares_link:
            envelope["self"] = identity.selector
        return envelope

    def translate_event(self, event: JsonObject) -> JsonObject:
        kind = as_text(event.get("type"))
        detail = as_text(event.get("detail_type"))
        added = {"post_type": kind, "event_id": event.get("id"), "self_id": as_object(event.get("self")).get("user_id")}
        if kind == "meta":
            added["post_type"] = "meta_event"
        elif kind == "message":
            added["message_type"] = detail
        elif kind == "notice":
            added["notice_type"] = _NOTICES_IN_ONEBOT_11.get(detail, detail)
        translated = added | event
        if isinstance(event.get("message"), list):
            # One more than is kept, so that the reader sees that the message was longer.
            given = objects(event["message"][: MOST_RECEIVED_SEGMENTS + 1])
            translated["message"] = [_segment_in_onebot_11(part) for part in given]
        return translated

    def is_own_event(self, event: JsonObject, identity: BotIdentity) -> bool:
        if not identity.selector:
            return True
        return _platform_and_id(event.get("self")) in (_platform_and_id(identity.selector), ("", ""))

    async def send_message(self, send: SendAction, chat: Chat, segments: list[JsonObject], via: str = "") -> Any:
        params: JsonObject = {"detail_type": chat.kind, chat.id_key: chat.id}
        if via:
            params["guild_id"] = via
        params["message"] = [_segment_in_onebot_12(part) for part in segments]
        return await send("send_message", params)

    async def upload_file(self, send: SendAction, chat: Chat, name: str, base64_content: str) -> str:
        uploaded = as_object(await send("upload_file", {"type": "data", "name": name, "data": base64_content}))
        file_id = as_text(uploaded.get("file_id"))
        await self.send_message(send, chat, [segment("file", file_id=file_id)])
        return file_id


def _accounts_on(platform: str, status: JsonObject) -> list[JsonObject]:
    """All of the link's accounts if none is on that platform, since `platform` need not be set."""
    accounts = objects(status.get("bots"))
    matching = [each for each in accounts if as_object(each.get("self")).get("platform") == platform]
    return matching or accounts


def _platform_and_id(selector: object) -> tuple[str, str]:
    fields = as_object(selector)
    return as_text(fields.get("platform")), as_text(fields.get("user_id"))


def _segment_in_onebot_11(part: JsonObject) -> JsonObject:
    data = as_object(part.get("data"))
    if part.get("type") in ("mention", "mention_all"):
        return segment("at", qq=as_text(data.get("user_id", "all")))
    if part.get("type") == "reply":
        return segment("reply", id=as_text(data.get("id", data.get("message_id"))))
    return part


def _segment_in_onebot_12(part: JsonObject) -> JsonObject:
    kind, data = part["type"], part["data"]
    if kind == "at" and data["qq"] == "all":
        return segment("mention_all")
    if kind == "at":
        return segment("mention", user_id=data["qq"])
    if kind == "reply":
        return segment("reply", message_id=data["id"])
    return part
