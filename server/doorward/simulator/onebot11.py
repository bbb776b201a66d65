"""OneBot 11 actions and events."""

import time
from bisect import bisect_right
from functools import cached_property
from typing import Any

from doorward.errors import CallFailed, Refusal
from doorward.simulator.content import decode_upload, outgoing, to_cq
from doorward.simulator.onebot11_extras import SimulatedExtras
from doorward.simulator.onebot11_objects import OneBot11Objects
from doorward.simulator.parameters import ActionParameters
from doorward.simulator.profiles import Json
from doorward.simulator.protocol import Actions, SimulatedProtocol
from doorward.simulator.world import SimulatedChat, SimulatedMessage, SimulatedUpload


class SimulatedOneBot11(SimulatedProtocol):
    @cached_property
    def _objects(self) -> OneBot11Objects:
        return OneBot11Objects(self.profile, self.world)

    def event(self, happening: SimulatedMessage | Json) -> Json:
        if isinstance(happening, SimulatedMessage):
            return self._objects.message(happening)
        return {"time": int(time.time()), "self_id": self.world.account, **happening}

    def greeting(self) -> list[Json]:
        return [self._meta("lifecycle", sub_type="connect")]

    def heartbeat(self, seconds: float) -> Json:
        return self._meta("heartbeat", interval=round(seconds * 1000), status=self._objects.status())

    def login_event(self) -> Json | None:
        if self.world.online or not self.profile.offline_notice:
            return None
        notice = {"notice_type": "bot_offline", "tag": "下线通知", "message": "登录已失效"}
        return self.event({"post_type": "notice", "user_id": self.world.account, **notice})

    def _meta(self, kind: str, **fields: Any) -> Json:
        return self.event({"post_type": "meta_event", "meta_event_type": kind, **fields})

    def _actions(self) -> Actions:
        world, objects = self.world, self._objects
        return SimulatedExtras(self.profile, world).actions() | {
            "get_login_info": lambda params: objects.user(world.account),
            "get_status": lambda params: objects.status(),
            "get_version_info": lambda params: self.profile.version,
            "get_friend_list": lambda params: [objects.friend(user_id) for user_id in world.friends],
            "get_stranger_info": lambda params: objects.stranger(params.number("user_id")),
            "get_group_list": lambda params: [objects.group(group_id) for group_id in world.groups],
            "get_group_info": lambda params: objects.group(params.number("group_id")),
            "get_group_member_info": lambda params: objects.member(*_member_ids(params)),
            "get_group_member_list": self._members,
            "get_msg": lambda params: objects.fetched_message(world.message(params.number("message_id"))),
            "get_forward_msg": self._forward,
            "get_group_msg_history": lambda params: self._history(params, _group_chat(params)),
            "get_friend_msg_history": lambda params: self._history(params, _private_chat(params)),
            "can_send_image": lambda params: {"yes": True},
            "can_send_record": lambda params: {"yes": True},
            "send_group_msg": lambda params: self._send(params, _group_chat(params)),
            "send_private_msg": self._send_private,
            "send_msg": self._send_either,
            "send_like": self._like,
            "delete_msg": self._recall,
            "set_group_card": self._set_card,
            "set_group_name": self._rename,
            "set_group_special_title": self._set_title,
            "set_group_kick": self._kick,
            "set_group_ban": self._mute,
            "set_group_whole_ban": self._mute_all,
            "set_group_admin": self._set_admin,
            "set_group_leave": lambda params: world.remove_member(
                params.number("group_id"), world.account, world.account
            ),
            "get_group_system_msg": lambda params: self.requests.system_messages(params.number("count", 50)),
            "set_friend_add_request": self._answer_friend,
            "set_group_add_request": self._answer_join,
            "delete_friend": self._delete_friend,
            "upload_group_file": lambda params: self._upload(params, _group_chat(params)),
            "upload_private_file": lambda params: self._upload(params, _private_chat(params)),
        }

    def _members(self, params: ActionParameters) -> list[Json]:
        group_id = params.number("group_id")
        return [self._objects.member(group_id, user_id) for user_id in self.world.group(group_id).members]

    def _forward(self, params: ActionParameters) -> Json:
        forward_id = params.text(
            "message_id" if "message_id" in params.given and self.profile.forward != "nodes" else "id"
        )
        if forward_id not in self.world.forwards:
            raise CallFailed("消息已过期或者为内层消息", code="MSG_NOT_FOUND")
        return self._objects.forward(self.world.forwards[forward_id])

    def _history(self, params: ActionParameters, chat: SimulatedChat) -> Json:
        profile = self.profile
        if profile.files_own_messages_under_itself and chat == SimulatedChat("private", self.world.account):
            return self._own_private_messages()
        self.world.check_chat(chat)
        messages = self.world.chats[chat]
        size = max(1, profile.history_page or params.number("count", 20))
        reverse = params.switch("reverse_order", False) or params.switch("reverseOrder", False)
        end = len(messages)
        anchor = params.number(profile.history_anchor, 0)
        if anchor and not profile.unknown_anchor_fails and not self.world.knows(anchor):
            return {"messages": []}
        if anchor:
            is_sequence = profile.sequence == "true" and profile.history_anchor == "message_seq"
            sequence = anchor if is_sequence else self.world.message(anchor).sequence
            end = bisect_right(messages, sequence, key=lambda message: message.sequence)
        if anchor and profile.history_runs_forward and not reverse:
            page = messages[end - 1 : end - 1 + size]
        else:
            page = messages[max(0, end - size) : end]
        if not page and profile.empty_history_fails:
            raise CallFailed(f"消息{anchor or 'undefined'}不存在", code="MSG_NOT_FOUND")
        if profile.history_flips and params.switch("reverseOrder", False):
            page.reverse()
        return {"messages": [self._objects.history_message(message) for message in page]}

    def _own_private_messages(self) -> Json:
        chats = [messages for chat, messages in self.world.chats.items() if chat.kind == "private"]
        own = [each for messages in chats for each in messages if each.user_id == self.world.account]
        return {"messages": [self._objects.history_message(message) for message in own]}

    def _send(self, params: ActionParameters, chat: SimulatedChat) -> Json:
        segments = outgoing(params.given.get("message"), params.switch("auto_escape", False), self.profile, self.world)
        if any(word in to_cq(segments) for word in self.world.refused_words):
            raise CallFailed("发送失败", code="SEND_MSG_REFUSED")
        return {"message_id": self.world.post(chat, self.world.account, segments).id}

    def _send_private(self, params: ActionParameters) -> Json:
        strays = (
            self.profile.strays_to_group
            and "group_id" in params.given
            and params.number("user_id") not in self.world.users
        )
        return self._send(params, _group_chat(params) if strays else _private_chat(params))

    def _send_either(self, params: ActionParameters) -> Json:
        kind = params.text("message_type", "")
        if not kind:
            private = "group_id" not in params.given or (self.profile.prefers_private and "user_id" in params.given)
            kind = "private" if private else "group"
        return (
            self._send(params, _group_chat(params))
            if kind == "group" and "group_id" in params.given
            else self._send_private(params)
        )

    def _like(self, params: ActionParameters) -> None:
        self.world.check_chat(_private_chat(params))
        self.world.likes[params.number("user_id")] += params.number("times", 1)

    def _recall(self, params: ActionParameters) -> None:
        message = self.world.message(params.number("message_id"))
        if message.chat.kind == "private" and message.user_id != self.world.account:
            raise CallFailed("Recall failed", code="CANNOT_RECALL_FRIEND_MSG")
        self.world.recall(message)

    def _set_card(self, params: ActionParameters) -> None:
        group_id, user_id = _member_ids(params)
        if user_id != self.world.account:
            self.world.managed_group(group_id)
        self.world.member(group_id, user_id).card = params.text("card", "")

    def _rename(self, params: ActionParameters) -> None:
        self.world.managed_group(params.number("group_id")).name = params.text("group_name")

    def _set_title(self, params: ActionParameters) -> None:
        self.world.managed_group(params.number("group_id"), "owner")
        self.world.member(*_member_ids(params)).title = params.text("special_title", "")

    def _kick(self, params: ActionParameters) -> None:
        group_id, user_id = _member_ids(params)
        self.world.managed_member(group_id, user_id, "kick")
        if params.switch("reject_add_request", False):
            self.world.groups[group_id].blocked.add(user_id)
        self.world.remove_member(group_id, user_id, self.world.account)

    def _mute(self, params: ActionParameters) -> None:
        group_id, user_id = _member_ids(params)
        seconds = params.number("duration", self.profile.omitted.get("set_group_ban", 1800))
        if self.profile.longest_mute and seconds > self.profile.longest_mute:
            raise CallFailed("非法的禁言时长", code="DURATION_IS_NOT_IN_RANGE")
        self.world.managed_member(group_id, user_id, "ban").muted_until = seconds and int(time.time()) + seconds
        self._announce_mute(group_id, user_id, seconds)

    def _mute_all(self, params: ActionParameters) -> None:
        enable = params.switch("enable", self.profile.omitted.get("set_group_whole_ban", True))
        self.world.managed_group(params.number("group_id")).all_muted = enable
        self._announce_mute(params.number("group_id"), 0, -1 if enable else 0)

    def _announce_mute(self, group_id: int, user_id: int, seconds: int) -> None:
        ids = {"group_id": group_id, "user_id": user_id, "operator_id": self.world.account}
        self.world.notice("group_ban", sub_type="ban" if seconds else "lift_ban", duration=seconds, **ids)

    def _set_admin(self, params: ActionParameters) -> None:
        group_id, user_id = _member_ids(params)
        enable = params.switch("enable", self.profile.omitted.get("set_group_admin", True))
        self.world.managed_group(group_id, "owner")
        self.world.managed_member(group_id, user_id, "change").role = "admin" if enable else "member"
        self.world.notice("group_admin", sub_type="set" if enable else "unset", group_id=group_id, user_id=user_id)

    def _answer_friend(self, params: ActionParameters) -> None:
        request = self.requests.find(params.text("flag"), to_group=False)
        self.requests.answer(request, params.switch("approve", True), params.text("remark", ""))

    def _answer_join(self, params: ActionParameters) -> None:
        request = self.requests.find(params.text("flag"), to_group=True)
        is_meant_as_invitation = params.text("sub_type", params.text("type", "")) != "add"
        if self.profile.reads_request_type and is_meant_as_invitation != (request.kind == "bot_invited"):
            raise CallFailed("FLAG不存在", code="FLAG_NOT_FOUND")
        self.requests.answer(request, params.switch("approve", True))

    def _delete_friend(self, params: ActionParameters) -> Json | None:
        lenient = self.profile.reports_non_friend
        user_id = params.number("friend_id" if lenient and "friend_id" in params.given else "user_id")
        if self.world.friends.pop(user_id, None) is not None:
            return None
        if lenient:
            return {"valid": False, "message": "不是好友"}
        raise Refusal("不是好友", code="FRIEND_NOT_FOUND")

    def _upload(self, params: ActionParameters, chat: SimulatedChat) -> Json | None:
        self.world.check_chat(chat)
        source, content = params.text("file"), b""
        if not source.startswith("base64://"):
            self.world.files_read.append(source)
        elif self.profile.inline_uploads:
            content = decode_upload(source.removeprefix("base64://"))
        else:
            raise CallFailed("文件不存在", code="FILE_NOT_FOUND")
        file_id = self.world.keep(SimulatedUpload(params.text("name"), content, chat))
        return {"file_id": file_id} if self.profile.inline_uploads else None


def _member_ids(params: ActionParameters) -> tuple[int, int]:
    return params.number("group_id"), params.number("user_id")


def _group_chat(params: ActionParameters) -> SimulatedChat:
    return SimulatedChat("group", params.number("group_id"))


def _private_chat(params: ActionParameters) -> SimulatedChat:
    return SimulatedChat("private", params.number("user_id"))
