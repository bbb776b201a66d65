"""SnowLuma. It answers much that it does not know with success, and up to 1.11.1 it guesses at a request's flag."""

import re
from typing import Any

from doorward.api.messages import JsonObject
from doorward.errors import CallFailed
from doorward.sources.bots.dialects.base import BotIdentity, MutedMember, SendAction
from doorward.sources.bots.dialects.onebot11 import EXTRA_ACTIONS, OneBot11Dialect, listed_request, time_of_request
from doorward.sources.bots.fields import as_id, as_number, as_text, nickname_of, objects
from doorward.sources.bots.messages import Chat, segment
from doorward.sources.bots.requests import OpenRequest, RequestReport

_EXACT_FLAG = "slreq:"  # how a flag begins in the versions that never guess
_JOIN, _MEMBER_INVITES = "1", "22"  # QQ's numbers for these kinds of request
_SAME_MOMENT_SECONDS = 120
_UNKNOWN_CURSOR = "The bot does not know that cursor. Start again without one."
# For each look-up, the keys that are all empty in the row that it makes up for someone or something unknown.
_EMPTY_WHEN_UNKNOWN = {
    "get_group_member_info": ("nickname", "join_time"),
    "get_group_info": ("group_name", "member_count"),
    "get_stranger_info": ("nickname", "age", "level"),
}


class SnowLumaDialect(OneBot11Dialect):
    app_name = "SnowLuma"
    actions = OneBot11Dialect.actions | EXTRA_ACTIONS
    mixes_invitations = True
    mixes_own_private_messages = True
    empty_on_failure = ("get_essence_messages",)
    has_old_member_lists = True
    notice_asks_to_edit_card = True

    def read_reply(self, action: str, reply: JsonObject) -> Any:
        data = super().read_reply(action, reply)
        keys = _EMPTY_WHEN_UNKNOWN.get(action)
        if keys and isinstance(data, dict) and not any(map(data.get, keys)):
            raise CallFailed(f"The bot found nothing for {action}.", code="bot_error")
        return data

    def ignores_temporary_chats(self, identity: BotIdentity) -> bool:
        numbers = tuple(map(int, re.findall(r"[0-9]{1,9}", identity.version)[:3]))
        return numbers <= (1, 11, 1)

    # History

    async def fetch_history(self, send: SendAction, chat: Chat, anchor: str | None, count: int) -> list[JsonObject]:
        messages = await super().fetch_history(send, chat, anchor, count)
        if anchor is not None and not messages:  # a known anchor comes back itself
            raise CallFailed(_UNKNOWN_CURSOR, code="not_found")
        # Not by time, which a deleted message lacks.
        return sorted(messages, key=lambda message: as_number(message.get("message_seq")))

    def history_anchor(self, message: JsonObject) -> str:
        return as_text(message.get("message_id"))

    def means_no_history(self, failure: str) -> bool:
        return failure == _UNKNOWN_CURSOR

    def is_deleted(self, message: JsonObject) -> bool:
        return message.get("time") == 0

    # Requests

    def guesses_at_flag(self, flag: str) -> bool:
        return not (flag.startswith(_EXACT_FLAG) or flag.isdecimal())

    async def check_requests(self, send: SendAction, kept: list[OpenRequest]) -> RequestReport:
        rows = objects(await send("get_group_system_msg", {}))[:200]
        if any("checked" in row for row in rows):
            return _report_by_state(rows, kept)
        states = {each.flag: True for each in kept if each.is_invitation}  # all that it could guess is one of these
        if rows:  # a failure also gives an empty list
            states |= {each.flag: _is_still_listed(each, rows) for each in kept if not each.is_invitation}
        return RequestReport(states, [])  # the rows name no account, and do not say which have been answered

    # Extras

    def notice_options(self, pinned: bool) -> JsonObject | None:
        return {"pinned": int(pinned), "confirm_required": 0}

    def essence_row(self, row: JsonObject) -> JsonObject:
        if "sender_uin" not in row:
            return row
        parts = objects(row.get("msg_content"))
        return {
            "sender_id": row["sender_uin"],
            "sender_nick": row.get("sender_nick"),
            "operator_id": row.get("add_digest_uin"),
            "operator_time": row.get("add_digest_time"),
            "content": [_essence_segment(part) for part in parts],
        }

    async def fetch_mutes(self, send: SendAction, group_id: str) -> list[MutedMember]:
        rows = objects(await send("get_group_shut_list", {"group_id": group_id}))
        return [
            MutedMember(as_id(row.get("user_id")), nickname_of(row), as_number(row.get("shut_up_time"))) for row in rows
        ]


def _essence_segment(part: JsonObject) -> JsonObject:
    if "text" in part:
        return segment("text", text=as_text(part["text"]))
    return segment("image" if "image_url" in part else "unknown")


def _is_still_listed(request: OpenRequest, rows: list[JsonObject]) -> bool:
    """Whether 1.11.1 would find this very request. A row's flag is KIND:GROUP:UID, and an event's ends the same way."""
    group_and_uid = request.flag.partition(":")[2]
    for row in rows:
        kind, _, rest = as_text(row.get("flag")).partition(":")
        if request.inviter_id:
            # A row does not name the inviter, so its time is all that ties it to the event.
            is_same_moment = abs(time_of_request(row) - request.time) < _SAME_MOMENT_SECONDS
            if kind == _MEMBER_INVITES and as_id(row.get("group_id")) == request.group_id and is_same_moment:
                return True
        elif rest == group_and_uid:
            return kind == _JOIN  # it takes the newest row about that person, which may be of their leaving
    return False


def _report_by_state(rows: list[JsonObject], kept: list[OpenRequest]) -> RequestReport:
    """For later versions, whose rows have `checked` and a flag that works."""
    states = {as_text(row.get("flag")): not row.get("checked") for row in rows}
    unanswered = [row for row in rows if not row.get("checked")]
    joins = [row for row in unanswered if row.get("requester_uin") and not row.get("invitor_uin")]
    # Some of these versions still put the older kind of flag in their events. None of them guesses.
    asking = {(as_id(row.get("group_id")), as_id(row.get("requester_uin"))) for row in unanswered}
    asked_in = {group_id for group_id, _ in asking}
    for each in kept:
        is_invite = each.is_invitation or bool(each.inviter_id)
        if each.is_invitation or (each.group_id, each.user_id) in asking or (is_invite and each.group_id in asked_in):
            states.setdefault(each.flag, True)
    return RequestReport(states, [listed_request(row, as_text(row.get("flag")), "requester") for row in joins])
