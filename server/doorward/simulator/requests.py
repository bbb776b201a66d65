"""Friend and join requests: how each implementation announces, lists and finds them."""

import time
from dataclasses import dataclass
from typing import Literal

from doorward.errors import CallFailed, Refusal
from doorward.simulator.profiles import ImplementationProfile, Json
from doorward.simulator.world import SimulatedGroup, SimulatedMember, World

RequestKind = Literal["friend", "join", "bot_invited", "member_invites"]

_EVENT_TYPES = {"join": 1, "bot_invited": 2, "member_invites": 22}  # QQ's numbers


@dataclass
class SimulatedRequest:
    kind: RequestKind
    serial: int  # as QQ's: its time in microseconds
    user_id: int  # who would come in
    group_id: int
    inviter_id: int
    comment: str
    flag: str = ""
    is_open: bool = True


class SimulatedRequests:
    def __init__(self, profile: ImplementationProfile, world: World) -> None:
        self.listed: list[SimulatedRequest] = []  # QQ's own list, newest first, with the answered ones
        self._profile = profile
        self._world = world

    def add(self, kind: RequestKind, user_id: int, group_id: int = 0, inviter_id: int = 0, comment: str = "") -> str:
        profile, world = self._profile, self._world
        if kind == "join" and user_id in world.group(group_id).blocked:
            raise Refusal(f"{user_id} was kicked from {group_id} and may not ask to join again.")
        world.meet(user_id)
        serial = max([time.time_ns() // 1000, *(each.serial + 1 for each in self.listed[:1])])
        request = SimulatedRequest(kind, serial, user_id, group_id, inviter_id, comment)
        is_invite = kind == "bot_invited" or (kind == "member_invites" and profile.request_list == "stateless")
        sub_type, named = ("invite", inviter_id) if is_invite else ("add", user_id)
        form = profile.group_flag if group_id else profile.friend_flag
        request.flag = form.format(serial=serial, group_id=group_id, user_id=named, sub_type=sub_type)
        self.listed.insert(0, request)
        event: Json = {"request_type": "friend"}
        if group_id:
            event = {"request_type": "group", "sub_type": sub_type, "group_id": group_id}
        world.listener({"post_type": "request", **event, "user_id": named, "comment": comment, "flag": request.flag})
        return request.flag

    def find(self, flag: str, *, to_group: bool) -> SimulatedRequest:
        candidates = [each for each in self.listed if bool(each.group_id) == to_group]
        found = [each for each in candidates if flag in (each.flag, str(each.serial))]
        if not found and self._profile.request_list == "stateless":
            # SnowLuma takes the group's newest request for a flag that matches none.
            found = [each for each in candidates if flag.split(":")[1:2] == [str(each.group_id)]]
        if not found:
            raise CallFailed("No such request", code="FLAG_NOT_FOUND")
        return found[0]

    def answer(self, request: SimulatedRequest, approve: bool, remark: str = "") -> None:
        world = self._world
        if not request.is_open:
            raise Refusal("该请求已被处理", code="FLAG_HAS_BEEN_CHECKED")
        request.is_open = False
        if not approve:
            return
        if request.kind == "friend":
            world.friends[request.user_id] = remark
            world.notice("friend_add", user_id=request.user_id)
            return
        if request.kind == "bot_invited":
            members = {request.inviter_id: SimulatedMember("owner"), world.account: SimulatedMember()}
            world.groups[request.group_id] = SimulatedGroup(f"Sample group {request.group_id}", members)
        else:
            world.managed_group(request.group_id).members.setdefault(request.user_id, SimulatedMember())
        ids = {"group_id": request.group_id, "user_id": request.user_id, "operator_id": world.account}
        world.notice("group_increase", sub_type="approve", **ids)

    def system_messages(self, count: int) -> Json | list[Json]:
        """The reply to `get_group_system_msg`."""
        requests = [each for each in self.listed if each.group_id][:count]
        if self._profile.request_list == "stateless":
            return [self._stateless_row(each) for each in requests]
        return {
            "join_requests": [self._row(each) for each in requests if each.kind == "join"],
            "invited_requests": [self._row(each) for each in requests if each.kind == "bot_invited"],
        }

    def _common_keys(self, request: SimulatedRequest) -> Json:
        group = self._world.groups.get(request.group_id)
        return {"request_id": request.serial, "group_id": request.group_id, "group_name": group.name if group else ""}

    def _row(self, request: SimulatedRequest) -> Json:
        name = self._world.nickname
        row = self._common_keys(request) | {"checked": not request.is_open, "actor": 0}
        applicant = {"requester_nick": name(request.user_id), "message": request.comment}
        if self._profile.request_list == "by_position":
            # NapCat names QQ's first and second person alike in every kind of request.
            first = {"invitor_uin": request.user_id, "invitor_nick": name(request.user_id)}
            return row | applicant | first | {"actor": request.inviter_id}
        if request.kind == "bot_invited":
            return row | {"invitor_uin": request.inviter_id, "invitor_nick": name(request.inviter_id)}
        return row | applicant | {"requester_uin": request.user_id}

    def _stateless_row(self, request: SimulatedRequest) -> Json:
        return self._common_keys(request) | {
            "requester_uin": 0,
            "requester_nick": self._world.nickname(request.user_id),
            "message": request.comment,
            "flag": f"{_EVENT_TYPES[request.kind]}:{request.group_id}:u_SAMPLE{request.user_id}",
        }
