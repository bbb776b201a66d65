"""OneBot 11 actions and events."""

import time
from bisect import bisect_right
from functools import cached_property
from typing import Any

from doorward.errors import CallFailed, Refusal
from doorward.simulator.content import decode_upload, outgoing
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

    def presence(self) -> Json | None:
        if self.world.online or not self.profile.offline_notice:
            return None
        notice = {"notice_type": "bot_offline", "tag": "下线通知", "message": "登录已失效"}
        return self.event({"post_type": "notice", "user_id": self.world.account, **notice})

    def _meta(self, kind: str, **fields: Any) -> Json:
        return self.event({"post_type": "meta_event", "meta_event_type": kind, **fields})

    def _actions(self) -> Actions:
        world, objects = self.world, self._objects
        return {
            "get_login_info": lambda p: objects.user(world.account),
            "get_status": lambda p: objects.status(),
            "get_version_info": lambda p: self.profile.version,
            "get_friend_list": lambda p: [objects.friend(user_id) for user_id in world.friends],
            "get_stranger_info": lambda p: objects.stranger(p.number("user_id")),
            "get_group_list": lambda p: [objects.group(group_id) for group_id in world.groups],
            "get_group_info": lambda p: objects.group(p.number("group_id")),
            "get_group_member_info": lambda p: objects.member(*_member_ids(p)),
            "get_group_member_list": self._members,
            "get_msg": lambda p: objects.fetched_message(world.message(p.number("message_id"))),
            "get_forward_msg": self._forward,
            "get_group_msg_history": lambda p: self._history(p, _group_chat(p)),
            "get_friend_msg_history": lambda p: self._history(p, _private_chat(p)),
            "can_send_image": lambda p: {"yes": True},
            "can_send_record": lambda p: {"yes": True},
            "send_group_msg": lambda p: self._send(p, _group_chat(p)),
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
            "set_group_leave": lambda p: world.remove_member(p.number("group_id"), world.account, world.account),
            "set_friend_add_request": self._answer_friend,
            "set_group_add_request": self._answer_join,
            "delete_friend": self._delete_friend,
            "upload_group_file": lambda p: self._upload(p, _group_chat(p)),
            "upload_private_file": lambda p: self._upload(p, _private_chat(p)),
        }

    def _members(self, p: ActionParameters) -> list[Json]:
        group_id = p.number("group_id")
        return [self._objects.member(group_id, user_id) for user_id in self.world.group(group_id).members]

    def _forward(self, p: ActionParameters) -> Json:
        forward_id = p.text("message_id" if "message_id" in p.given and self.profile.forward != "nodes" else "id")
        if forward_id not in self.world.forwards:
            raise CallFailed("消息已过期或者为内层消息", code="MSG_NOT_FOUND")
        return self._objects.forward(self.world.forwards[forward_id])

    def _history(self, p: ActionParameters, chat: SimulatedChat) -> Json:
        profile = self.profile
        self.world.check_chat(chat)
        messages = self.world.chats[chat]
        size = max(1, profile.history_page or p.number("count", 20))
        reverse = p.switch("reverse_order", False) or p.switch("reverseOrder", False)
        end = len(messages)
        if anchor := p.number(profile.history_anchor, 0):
            sequence = anchor if profile.sequence == "true" else self.world.message(anchor).sequence
            end = bisect_right(messages, sequence, key=lambda message: message.sequence)
        if anchor and profile.history_runs_forward and not reverse:
            page = messages[end - 1 : end - 1 + size]
        else:
            page = messages[max(0, end - size) : end]
        if not page and profile.empty_history_fails:
            raise CallFailed(f"消息{anchor or 'undefined'}不存在", code="MSG_NOT_FOUND")
        if profile.history_flips and p.switch("reverseOrder", False):
            page.reverse()
        return {"messages": [self._objects.message(message) for message in page]}

    def _send(self, p: ActionParameters, chat: SimulatedChat) -> Json:
        segments = outgoing(p.given.get("message"), p.switch("auto_escape", False), self.profile, self.world)
        return {"message_id": self.world.post(chat, self.world.account, segments).id}

    def _send_private(self, p: ActionParameters) -> Json:
        strays = self.profile.strays_to_group and "group_id" in p.given and p.number("user_id") not in self.world.users
        return self._send(p, _group_chat(p) if strays else _private_chat(p))

    def _send_either(self, p: ActionParameters) -> Json:
        kind = p.text("message_type", "")
        if not kind:
            private = "group_id" not in p.given or (self.profile.prefers_private and "user_id" in p.given)
            kind = "private" if private else "group"
        return self._send(p, _group_chat(p)) if kind == "group" and "group_id" in p.given else self._send_private(p)

    def _like(self, p: ActionParameters) -> None:
        self.world.check_chat(_private_chat(p))
        self.world.likes[p.number("user_id")] += p.number("times", 1)

    def _recall(self, p: ActionParameters) -> None:
        message = self.world.message(p.number("message_id"))
        if message.chat.kind == "private" and message.user_id != self.world.account:
            raise CallFailed("Recall failed", code="CANNOT_RECALL_FRIEND_MSG")
        self.world.recall(message)

    def _set_card(self, p: ActionParameters) -> None:
        group_id, user_id = _member_ids(p)
        if user_id != self.world.account:
            self.world.managed_group(group_id)
        self.world.member(group_id, user_id).card = p.text("card", "")

    def _rename(self, p: ActionParameters) -> None:
        self.world.managed_group(p.number("group_id")).name = p.text("group_name")

    def _set_title(self, p: ActionParameters) -> None:
        self.world.managed_group(p.number("group_id"), "owner")
        self.world.member(*_member_ids(p)).title = p.text("special_title", "")

    def _kick(self, p: ActionParameters) -> None:
        group_id, user_id = _member_ids(p)
        self.world.managed_member(group_id, user_id, "kick")
        if p.switch("reject_add_request", False):
            self.world.groups[group_id].blocked.add(user_id)
        self.world.remove_member(group_id, user_id, self.world.account)

    def _mute(self, p: ActionParameters) -> None:
        group_id, user_id = _member_ids(p)
        seconds = p.number("duration", self.profile.omitted.get("set_group_ban", 1800))
        if self.profile.longest_mute and seconds > self.profile.longest_mute:
            raise CallFailed("非法的禁言时长", code="DURATION_IS_NOT_IN_RANGE")
        self.world.managed_member(group_id, user_id, "ban").muted_until = seconds and int(time.time()) + seconds
        self._announce_mute(group_id, user_id, seconds)

    def _mute_all(self, p: ActionParameters) -> None:
        enable = p.switch("enable", self.profile.omitted.get("set_group_whole_ban", True))
        self.world.managed_group(p.number("group_id")).all_muted = enable
        self._announce_mute(p.number("group_id"), 0, -1 if enable else 0)

    def _announce_mute(self, group_id: int, user_id: int, seconds: int) -> None:
        ids = {"group_id": group_id, "user_id": user_id, "operator_id": self.world.account}
        self.world.notice("group_ban", sub_type="ban" if seconds else "lift_ban", duration=seconds, **ids)

    def _set_admin(self, p: ActionParameters) -> None:
        group_id, user_id = _member_ids(p)
        enable = p.switch("enable", self.profile.omitted.get("set_group_admin", True))
        self.world.managed_group(group_id, "owner")
        self.world.managed_member(group_id, user_id, "change").role = "admin" if enable else "member"
        self.world.notice("group_admin", sub_type="set" if enable else "unset", group_id=group_id, user_id=user_id)

    def _answer_friend(self, p: ActionParameters) -> None:
        self.world.answer(p.text("flag"), p.switch("approve", True), to_group=False, remark=p.text("remark", ""))

    def _answer_join(self, p: ActionParameters) -> None:
        # Anything but "add" is looked for among the invitations, and the world holds none.
        if self.profile.reads_request_type and p.text("sub_type", p.text("type", "")) != "add":
            raise CallFailed("FLAG不存在", code="FLAG_NOT_FOUND")
        self.world.answer(p.text("flag"), p.switch("approve", True), to_group=True)

    def _delete_friend(self, p: ActionParameters) -> Json | None:
        lenient = self.profile.reports_non_friend
        user_id = p.number("friend_id" if lenient and "friend_id" in p.given else "user_id")
        if self.world.friends.pop(user_id, None) is not None:
            return None
        if lenient:
            return {"valid": False, "message": "不是好友"}
        raise Refusal("不是好友", code="FRIEND_NOT_FOUND")

    def _upload(self, p: ActionParameters, chat: SimulatedChat) -> Json | None:
        self.world.check_chat(chat)
        source, content = p.text("file"), b""
        if not source.startswith("base64://"):
            self.world.files_read.append(source)
        elif self.profile.inline_uploads:
            content = decode_upload(source.removeprefix("base64://"))
        else:
            raise CallFailed("文件不存在", code="FILE_NOT_FOUND")
        file_id = self.world.keep(SimulatedUpload(p.text("name"), content, chat))
        return {"file_id": file_id} if self.profile.inline_uploads else None


def _member_ids(p: ActionParameters) -> tuple[int, int]:
    return p.number("group_id"), p.number("user_id")


def _group_chat(p: ActionParameters) -> SimulatedChat:
    return SimulatedChat("group", p.number("group_id"))


def _private_chat(p: ActionParameters) -> SimulatedChat:
    return SimulatedChat("private", p.number("user_id"))
