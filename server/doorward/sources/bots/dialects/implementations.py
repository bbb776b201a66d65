"""The implementations that differ from their protocol's standard dialect. SnowLuma has a file of its own."""

import time
from typing import Any

from doorward.api.messages import JsonObject
from doorward.errors import CallFailed
from doorward.sources.bots.dialects.base import BotIdentity, Dialect, MutedMember, SendAction
from doorward.sources.bots.dialects.onebot11 import EXTRA_ACTIONS, OneBot11Dialect, actions_without
from doorward.sources.bots.dialects.snowluma import SnowLumaDialect
from doorward.sources.bots.fields import as_id, as_number, as_object, as_text, nickname_of, objects
from doorward.sources.bots.requests import OpenRequest, RequestReport
from doorward.words import phrase

_GROUP_CHANGES = frozenset({"mute_group_all", "leave_group", "set_group_card", "set_group_name"})
_ANSWERS = frozenset({"handle_group_request", "handle_friend_request"})
_MOST_MEMBER_LOOK_UPS = 20


class NapCatDialect(OneBot11Dialect):
    app_name = "NapCat"
    actions = OneBot11Dialect.actions | EXTRA_ACTIONS
    forgets_message_ids = True  # it keeps the last 5,000 that it has handed out, in memory
    empty_on_failure = ("get_essence_messages",)
    unchecked_changes = _ANSWERS | {"kick_group_member", "set_group_admin", "leave_group", "set_group_special_title"}
    _PASSING_QQS_ANSWER = ("set_essence_msg", "delete_essence_msg", "set_msg_emoji_like")

    def read_reply(self, action: str, reply: JsonObject) -> Any:
        data = super().read_reply(action, reply)
        if action in self._PASSING_QQS_ANSWER:
            answer = as_object(data)
            if answer.get("result") is True:  # as in NapCat's own example; it would read as the code 1
                return data
            inner = as_object(answer.get("result"))
            code = as_number(answer.get("result")) or as_number(answer.get("errCode") or inner.get("errorCode"))
            if code:
                cause = as_text(inner.get("wording") or answer.get("errMsg"))
                raise CallFailed(
                    phrase("QQ refused {action} (code {code}): {cause}", action=action, code=code, cause=cause),
                    code="bot_error",
                )
        return data

    def request_row(self, row: JsonObject, role: str) -> JsonObject:
        # In every row, its `invitor_uin` is whoever would come in, and its `actor` is the other person.
        if role == "invitor":
            return row | {"invitor_uin": row.get("actor"), "invitor_nick": ""}
        return row | {"requester_uin": row.get("invitor_uin")}

    def notice_options(self, pinned: bool) -> JsonObject | None:
        return {"pinned": int(pinned), "confirm_required": 0, "tip_window_type": 1}  # 1 is no pop-up

    async def fetch_mutes(self, send: SendAction, group_id: str) -> list[MutedMember]:
        mutes = await super().fetch_mutes(send, group_id)
        if mutes:
            return mutes
        # It gives up on QQ after a second, with an empty list. Its list of members also shows mutes, but can be old.
        suspects = [each for each in await _mutes_among_members(send, group_id) if each.until > time.time()]
        for suspect in suspects[:_MOST_MEMBER_LOOK_UPS]:
            params = {"group_id": group_id, "user_id": suspect.user_id, "no_cache": True}
            member = as_object(await send("get_group_member_info", params))
            mutes.append(suspect._replace(until=as_number(member.get("shut_up_timestamp"))))
        return mutes + suspects[_MOST_MEMBER_LOOK_UPS:]


class LLOneBotDialect(OneBot11Dialect):
    app_name = "LLOneBot"
    actions = OneBot11Dialect.actions | EXTRA_ACTIONS

    def is_deleted(self, message: JsonObject) -> bool:
        return message.get("status") == "deleted"

    def request_key(self, flag: str) -> str:
        # An event's flag is GROUP|NUMBER|TYPE|FILTERED. The list has only the number, which also works as a flag.
        parts = flag.split("|")
        return parts[1] if len(parts) > 1 else flag

    def notice_options(self, pinned: bool) -> JsonObject | None:
        return {"pinned": pinned, "confirm_required": False, "tip_window": False}


class LagrangeDialect(OneBot11Dialect):
    app_name = "Lagrange"
    # It would take an upload's content for a path on its own disk.
    actions = actions_without("upload_file", "get_muted_members") | {"react_to_message": "set_group_reaction"}
    cursor_picks_private_chat = True
    unchecked_changes = _GROUP_CHANGES | {"kick_group_member", "mute_group_member", "set_group_admin"}

    def is_logged_in(self, status: JsonObject, identity: BotIdentity, platform: str) -> bool | None:
        return None  # its status says online whatever happens

    async def check_requests(self, send: SendAction, kept: list[OpenRequest]) -> RequestReport:
        return RequestReport({}, [])  # its list does not say which have been answered

    def reaction_parameters(self, group_id: str, message_id: str, emoji_id: str, enable: bool) -> JsonObject:
        return {"group_id": group_id, "message_id": message_id, "code": emoji_id, "is_add": enable}


class GoCqhttpDialect(OneBot11Dialect):
    app_name = "go-cqhttp"
    # It would take an upload's content for a path on its own disk.
    actions = actions_without("upload_file", "send_like", "react_to_message")
    # It checks the right to kick, but drops kicks that follow each other quickly.
    unchecked_changes = _GROUP_CHANGES | _ANSWERS | {"kick_group_member", "set_group_special_title"}
    _LONGEST_MUTE_SECONDS = 30 * 86400 - 1  # it refuses a full 30 days

    def envelope(self, action: str, params: JsonObject, identity: BotIdentity) -> JsonObject:
        if action == "set_group_ban":
            params = params | {"duration": min(params["duration"], self._LONGEST_MUTE_SECONDS)}
        return super().envelope(action, params, identity)

    async def fetch_mutes(self, send: SendAction, group_id: str) -> list[MutedMember]:
        return await _mutes_among_members(send, group_id)


async def _mutes_among_members(send: SendAction, group_id: str) -> list[MutedMember]:
    members = objects(await send("get_group_member_list", {"group_id": group_id, "no_cache": True}))
    return [
        MutedMember(as_id(member.get("user_id")), nickname_of(member), as_number(member["shut_up_timestamp"]))
        for member in members
        if member.get("shut_up_timestamp")
    ]


IMPLEMENTATIONS: tuple[Dialect, ...] = (
    NapCatDialect(),
    LLOneBotDialect(),
    SnowLumaDialect(),
    LagrangeDialect(),
    GoCqhttpDialect(),
)
