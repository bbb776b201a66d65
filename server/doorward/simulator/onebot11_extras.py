"""The actions that implementations add to OneBot 11: group notices, essence messages, reactions and the mute list."""

import html
import time

from doorward.errors import CallFailed, InvalidArguments, Refusal
from doorward.simulator.parameters import ActionParameters
from doorward.simulator.profiles import SAMPLE_TIME, ImplementationProfile, Json
from doorward.simulator.protocol import Actions
from doorward.simulator.world import SimulatedMessage, SimulatedNotice, World


class SimulatedExtras:
    def __init__(self, profile: ImplementationProfile, world: World) -> None:
        self._profile = profile
        self._world = world

    def actions(self) -> Actions:
        return {
            "_get_group_notice": self._notices,
            "_send_group_notice": self._post_notice,
            "get_essence_msg_list": self._essence_list,
            "set_essence_msg": lambda params: self._set_essence(params, enable=True),
            "delete_essence_msg": lambda params: self._set_essence(params, enable=False),
            "set_msg_emoji_like": lambda params: self._react(params, "emoji_id", params.switch("set", True)),
            "set_group_reaction": self._react_in_group,
            "get_group_shut_list": self._muted,
        }

    def _notices(self, params: ActionParameters) -> list[Json]:
        rows = []
        for number, notice in enumerate(self._world.group(params.number("group_id")).notices):
            text = html.escape(notice.text).replace("\n", "&#10;")
            rows.append(
                {
                    "notice_id": f"notice-{number}",
                    "sender_id": self._world.account,
                    "publish_time": SAMPLE_TIME + number,
                    "message": {"text": text, "images": []},
                }
            )
        return rows[::-1]

    def _post_notice(self, params: ActionParameters) -> None:
        if "image" in params.given:
            self._world.files_read.append(params.text("image"))
        is_pinned = asks_to_confirm = False
        if self._profile.notice_options == "numbers":
            is_pinned, asks_to_confirm = bool(params.number("pinned", 0)), bool(params.number("confirm_required", 1))
        elif self._profile.notice_options == "booleans":
            is_pinned, asks_to_confirm = params.switch("pinned", False), params.switch("confirm_required", True)
        notice = SimulatedNotice(params.text("content"), is_pinned, asks_to_confirm)
        self._world.managed_group(params.number("group_id")).notices.append(notice)
        if self._world.loses_web_answers:
            raise CallFailed(self._profile.lost_notice_answer, code="INTERNAL_ERROR")

    def _group_message(self, params: ActionParameters) -> SimulatedMessage:
        message = self._world.message(params.number("message_id"))
        if message.chat.kind != "group":
            raise CallFailed("只支持群聊消息", code="MSG_NOT_FOUND")
        return message

    def _set_essence(self, params: ActionParameters, *, enable: bool) -> Json | None:
        message = self._group_message(params)
        try:
            essence = self._world.managed_group(message.chat.id).essence
        except Refusal:
            if not self._profile.passes_raw_answers:
                raise
            return {"errCode": 0, "errMsg": "", "result": {"errorCode": 10003, "wording": "没有权限"}}
        if message in essence:
            essence.remove(message)
        if enable:
            essence.append(message)
        if self._profile.passes_raw_answers:
            return {"errCode": 0, "errMsg": "success", "result": {"errorCode": 0, "wording": ""}}
        return None

    def _essence_list(self, params: ActionParameters) -> list[Json]:
        if self._world.loses_web_answers and self._profile.hides_essence_failure:
            return []
        if self._world.loses_web_answers:
            raise CallFailed("fetch failed", code="INTERNAL_ERROR")
        return [self._essence_row(message) for message in self._world.group(params.number("group_id")).essence]

    def _essence_row(self, message: SimulatedMessage) -> Json:
        world = self._world
        sender_name, own_name = world.nickname(message.user_id), world.nickname(world.account)
        if self._profile.essence_rows == "raw":
            return {
                "msg_seq": message.sequence,
                "sender_uin": str(message.user_id),
                "sender_nick": sender_name,
                "add_digest_uin": str(world.account),
                "add_digest_nick": own_name,
                "add_digest_time": SAMPLE_TIME,
                "msg_content": [{"msg_type": 1, "text": message.text}],
            }
        row: Json = {"message_id": world.hand_out(message), "sender_id": message.user_id, "sender_nick": sender_name}
        row |= {"operator_id": world.account, "operator_nick": own_name, "operator_time": SAMPLE_TIME}
        if self._profile.essence_rows == "with_content":
            row["content"] = message.segments
        return row

    def _react_in_group(self, params: ActionParameters) -> Json | None:
        if params.number("group_id") != self._group_message(params).chat.id:
            raise InvalidArguments("the message is not in that group")
        return self._react(params, "code", params.switch("is_add", False))

    def _react(self, params: ActionParameters, key: str, enable: bool) -> Json | None:
        reaction = self._group_message(params).id, params.text(key)
        if enable:
            self._world.reactions.add(reaction)
        else:
            self._world.reactions.discard(reaction)
        return {"result": 0, "errMsg": ""} if self._profile.passes_raw_answers else None

    def _muted(self, params: ActionParameters) -> list[Json]:
        rows: list[Json] = []
        for user_id, member in self._world.group(params.number("group_id")).members.items():
            if member.muted_until <= time.time():
                continue
            name, until = self._world.nickname(user_id), member.muted_until
            if self._profile.raw_mute_rows:
                rows.append({"uin": str(user_id), "nick": name, "shutUpTime": until, "avatarPath": "/home/sample/a"})
            else:
                rows.append({"user_id": user_id, "nickname": name, "shut_up_time": until})
        return rows
