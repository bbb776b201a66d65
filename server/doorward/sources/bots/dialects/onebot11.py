"""OneBot 11, with the history and upload actions that its implementations have in common."""

import time
from typing import Any, ClassVar

from doorward.api.messages import JsonObject
from doorward.errors import CallFailed
from doorward.sources.bots.dialects.base import AskBot, BotIdentity, Dialect, MutedMember, SendAction
from doorward.sources.bots.fields import as_id, as_number, as_object, as_text, objects
from doorward.sources.bots.messages import Chat
from doorward.sources.bots.requests import ListedRequest, OpenRequest, RequestReport

_NUMERIC_PARAMETERS = ("user_id", "group_id", "message_id", "message_seq")
_LONGEST_HISTORY_PAGE = 2000  # Doorward asks for about a hundred
_MOST_LISTED_REQUESTS = 100
_EARLIEST_REQUEST = 1_500_000_000  # a request's number that reads as an earlier time than this is no time
# What implementations have added to the standard. A bot that Doorward does not know is offered none of it.
EXTRA_ACTIONS: dict[str, str | None] = {
    "get_group_notices": "_get_group_notice",
    "send_group_notice": "_send_group_notice",
    "get_essence_messages": "get_essence_msg_list",
    "set_essence_message": None,
    "react_to_message": "set_msg_emoji_like",
    "get_muted_members": None,
}


class OneBot11Dialect(Dialect):
    protocol = 11
    chat_kinds = ("group", "private")
    segment_kinds = ("text", "at", "face", "reply")
    has_numeric_ids = True
    posts_envelopes = False
    polls_events = False
    events_need_identity = False
    has_temporary_chats = True
    media_hosts = frozenset({"multimedia.nt.qq.com.cn", "gchat.qpic.cn", "gxh.vip.qq.com"})
    actions: ClassVar[dict[str, str | None]] = {
        "get_login_info": "get_login_info",
        "get_status": "get_status",
        "get_version": "get_version_info",
        "get_user_info": "get_stranger_info",
        "get_friend_list": "get_friend_list",
        "get_friend_info": "get_friend_list",
        "get_group_list": "get_group_list",
        "get_group_info": "get_group_info",
        "get_group_member_list": "get_group_member_list",
        "get_group_member_info": "get_group_member_info",
        "list_requests": None,
        "can_send_image": "can_send_image",
        "can_send_record": "can_send_record",
        "get_message": "get_msg",
        "get_forward_msg": "get_forward_msg",
        "get_message_history": None,
        "send_message": None,
        "send_like": "send_like",
        "set_group_card": "set_group_card",
        "set_group_name": "set_group_name",
        "set_group_special_title": "set_group_special_title",
        "delete_message": "delete_msg",
        "kick_group_member": "set_group_kick",
        "mute_group_member": "set_group_ban",
        "mute_group_all": "set_group_whole_ban",
        "set_group_admin": "set_group_admin",
        "leave_group": "set_group_leave",
        "handle_friend_request": "set_friend_add_request",
        "handle_group_request": "set_group_add_request",
        "delete_friend": "delete_friend",
        "upload_file": None,
        "get_image": None,
        "list_images": None,
        "send_image": None,
    }

    async def identify(self, ask: AskBot, platform: str) -> tuple[BotIdentity, JsonObject]:
        login = await ask("get_login_info", needed=True)
        version = await ask("get_version_info", needed=False)
        status = await ask("get_status", needed=False)
        identity = BotIdentity(
            account=as_text(login.get("user_id")),
            nickname=as_text(login.get("nickname")),
            implementation=as_text(version.get("app_name")),
            version=as_text(version.get("app_version")),
        )
        return identity, status

    def envelope(self, action: str, params: JsonObject, identity: BotIdentity) -> JsonObject:
        numbers = {key: int(params[key]) for key in _NUMERIC_PARAMETERS if key in params}
        return {"action": action, "params": params | numbers}

    async def send_message(self, send: SendAction, chat: Chat, segments: list[JsonObject], via: str = "") -> Any:
        # Never `send_msg`, which each implementation routes in its own way.
        params: JsonObject = {chat.id_key: chat.id, "message": segments}
        if via:
            params["group_id"] = via
        return await send(f"send_{chat.kind}_msg", params)

    async def upload_file(self, send: SendAction, chat: Chat, name: str, base64_content: str) -> str:
        params = {chat.id_key: chat.id, "file": f"base64://{base64_content}", "name": name}
        uploaded = as_object(await send(f"upload_{chat.kind}_file", params))
        return as_text(uploaded.get("file_id"))

    async def fetch_history(self, send: SendAction, chat: Chat, anchor: str | None, count: int) -> list[JsonObject]:
        action = "get_group_msg_history" if chat.kind == "group" else "get_friend_msg_history"
        params: JsonObject = {chat.id_key: chat.id, "count": count}
        if anchor is not None:
            # Each implementation reads its own two of these, and ignores the others.
            params |= {"message_seq": anchor, "message_id": anchor, "reverse_order": True, "reverseOrder": True}
        messages = objects(as_object(await send(action, params)).get("messages"))
        if len(messages) > _LONGEST_HISTORY_PAGE:
            raise CallFailed(f"The bot sent {len(messages)} messages when asked for {count}.", code="bot_error")
        return _oldest_first(messages, chat)

    def history_anchor(self, message: JsonObject) -> str:
        # Lagrange has no `message_seq`, and pages by the id.
        return as_text(message.get("message_seq") or message.get("message_id"))

    def means_no_history(self, failure: str) -> bool:
        # NapCat's "the message does not exist". It is tested for every bot, because NapCat's forks use other names.
        return "消息" in failure and "不存在" in failure

    async def check_requests(self, send: SendAction, kept: list[OpenRequest]) -> RequestReport:
        # A request that is not listed may still be open: the lists are short, and leave some kinds out.
        lists = as_object(await send("get_group_system_msg", {"count": _MOST_LISTED_REQUESTS}))
        report = RequestReport({}, [])
        for key, role in ("join_requests", "requester"), ("invited_requests", "invitor"):
            for row in objects(lists.get(key))[:_MOST_LISTED_REQUESTS]:
                flag = as_id(row.get("request_id"))
                if isinstance(row.get("checked"), bool):
                    report.states[flag] = not row["checked"]
                if row.get("checked") is False:
                    report.unanswered.append(listed_request(self.request_row(row, role), flag, role))
        return report

    def request_row(self, row: JsonObject, role: str) -> JsonObject:
        """With the applicant as `requester_uin` and `requester_nick`, or the inviter as `invitor_uin` and so on."""
        return row

    async def fetch_mutes(self, send: SendAction, group_id: str) -> list[MutedMember]:
        rows = objects(await send("get_group_shut_list", {"group_id": group_id}))
        return [
            MutedMember(as_id(row.get("uin")), as_text(row.get("nick")), _whole_number(row.get("shutUpTime")))
            for row in rows
        ]


def actions_without(*operations: str) -> dict[str, str | None]:
    """For an implementation that serves all the standard and added operations but these."""
    return {
        name: action for name, action in (OneBot11Dialect.actions | EXTRA_ACTIONS).items() if name not in operations
    }


def listed_request(row: JsonObject, flag: str, role: str) -> ListedRequest:
    """`role` begins the keys that name the person: "requester" or "invitor"."""
    return ListedRequest(
        flag=flag,
        user_id=as_id(row.get(f"{role}_uin")),
        nickname=as_text(row.get(f"{role}_nick")),
        group_id=as_id(row.get("group_id")),
        group_name=as_text(row.get("group_name")),
        is_invitation=role == "invitor",
        comment=as_text(row.get("message")),
        time=time_of_request(row),
    )


def time_of_request(row: JsonObject) -> float:
    """QQ numbers a request by its time in microseconds. 0 if this number cannot be that."""
    seconds = as_number(row.get("request_id")) / 1e6
    return seconds if _EARLIEST_REQUEST < seconds < time.time() + 86400 else 0


def _whole_number(value: Any) -> int:
    """From a number or its digits. 0 for anything else."""
    digits = as_text(value)
    return int(digits) if digits.isdecimal() and len(digits) < 20 else 0


def _oldest_first(messages: list[JsonObject], chat: Chat) -> list[JsonObject]:
    """A group is paged by its sequence numbers, which times need not follow. Ties stay in the bot's order."""
    if chat.kind == "group" and all(map(_sequence_number, messages)):
        return sorted(messages, key=_sequence_number)
    return sorted(messages, key=lambda message: (as_number(message.get("time")), _sequence_number(message)))


def _sequence_number(message: JsonObject) -> int:
    """0 if it has none. NapCat's `message_seq` is only a copy of the id, which is a hash; its `real_seq` is true."""
    number = message.get("real_seq")
    if not number and message.get("message_seq") != message.get("message_id"):
        number = message.get("message_seq")
    return _whole_number(number)
