"""OneBot 12 actions and events: the standard ones only, with every id a string."""

import time
import uuid

from doorward.errors import CallFailed, InvalidArguments
from doorward.simulator.content import as_segments, decode_upload
from doorward.simulator.parameters import ActionParameters
from doorward.simulator.profiles import ImplementationProfile, Json
from doorward.simulator.protocol import Actions, SimulatedProtocol
from doorward.simulator.world import SimulatedChat, SimulatedGuild, SimulatedMessage, SimulatedUpload, World, segment

_NOTICES = {
    "group_increase": "group_member_increase",
    "group_decrease": "group_member_decrease",
    "group_recall": "group_message_delete",
    "friend_recall": "private_message_delete",
    "friend_add": "friend_increase",
}
_SUB_TYPES = {"approve": "join", "kick_me": "kick"}
_FILE_SEGMENTS = {"image", "voice", "audio", "video", "file"}


class SimulatedOneBot12(SimulatedProtocol):
    def __init__(self, profile: ImplementationProfile, world: World) -> None:
        super().__init__(profile, world)
        self._self = {"platform": "qq", "user_id": str(world.account)}

    def event(self, happening: SimulatedMessage | Json) -> Json | None:
        if isinstance(happening, SimulatedMessage):
            return self._message_event(happening)
        if happening.get("notice_type") not in _NOTICES:
            return None
        ids = {key: str(value) for key, value in happening.items() if key.endswith("_id")}
        sub_type = happening.get("sub_type", "recall" if happening["notice_type"] == "group_recall" else "")
        fields = {"sub_type": _SUB_TYPES.get(sub_type, sub_type), "self": self._self, **ids}
        return _event("notice", _NOTICES[happening["notice_type"]], fields)

    def greeting(self) -> list[Json]:
        return [_event("meta", "connect", {"version": self.profile.version}), self.login_event()]

    def heartbeat(self, seconds: float) -> Json:
        return _event("meta", "heartbeat", {"interval": round(seconds * 1000)})

    def login_event(self) -> Json:
        return _event("meta", "status_update", {"status": self._status()})

    def check(self, request: Json) -> None:
        super().check(request)
        if "params" not in request:
            raise CallFailed("params is required", code="malformed")
        if request.get("self", self._self) != self._self:
            raise CallFailed("no such bot account", code="unknown_self")

    def _actions(self) -> Actions:
        world = self.world
        return {
            "get_version": lambda params: self.profile.version,
            "get_status": lambda params: self._status(),
            "get_supported_actions": lambda params: list(self.actions),
            "get_latest_events": self._latest_events,
            "get_self_info": lambda params: self._user(world.account),
            "get_user_info": lambda params: self._contact(params.number("user_id")),
            "get_friend_list": lambda params: [self._contact(user_id) for user_id in world.friends],
            "send_message": self._send,
            "delete_message": lambda params: world.recall(world.message(params.number("message_id"))),
            "upload_file": self._upload,
            "get_group_list": lambda params: [self._group(group_id) for group_id in world.groups],
            "get_group_info": lambda params: self._group(params.number("group_id")),
            "get_group_member_list": self._group_members,
            "get_group_member_info": lambda params: _pick(self._group_members(params), params, "user_id"),
            "set_group_name": self._rename_group,
            "leave_group": lambda params: world.remove_member(params.number("group_id"), world.account, world.account),
            "get_guild_list": lambda params: self._guilds(),
            "get_guild_info": lambda params: _pick(self._guilds(), params, "guild_id"),
            "get_guild_member_list": self._guild_members,
            "get_guild_member_info": lambda params: _pick(self._guild_members(params), params, "user_id"),
            "get_channel_list": self._channels,
            "get_channel_info": self._channel,
            "get_channel_member_list": self._channel_members,
            "get_channel_member_info": lambda params: _pick(self._channel_members(params), params, "user_id"),
        }

    def _status(self) -> Json:
        return {"good": True, "bots": [{"self": self._self, "online": self.world.online}]}

    def _latest_events(self, params: ActionParameters) -> list[Json]:
        limit = params.given.get("limit", 0)
        if type(limit) is not int:
            raise InvalidArguments("limit must be an integer")
        return [self.unpolled.popleft() for _ in range(min(limit or len(self.unpolled), len(self.unpolled)))]

    def _user(self, user_id: int, shown: str = "") -> Json:
        return {"user_id": str(user_id), "user_name": self.world.nickname(user_id), "user_displayname": shown}

    def _contact(self, user_id: int) -> Json:
        return self._user(user_id) | {"user_remark": self.world.friends.get(user_id, "")}

    def _group(self, group_id: int) -> Json:
        return {"group_id": str(group_id), "group_name": self.world.group(group_id).name}

    def _group_members(self, params: ActionParameters) -> list[Json]:
        members = self.world.group(params.number("group_id")).members
        return [self._user(user_id, member.card) for user_id, member in members.items()]

    def _rename_group(self, params: ActionParameters) -> None:
        self.world.managed_group(params.number("group_id")).name = params.text("group_name")

    def _guilds(self) -> list[Json]:
        return [{"guild_id": guild_id, "guild_name": guild.name} for guild_id, guild in self.world.guilds.items()]

    def _guild(self, params: ActionParameters) -> SimulatedGuild:
        return self.world.guilds[_pick(self._guilds(), params, "guild_id")["guild_id"]]

    def _guild_members(self, params: ActionParameters) -> list[Json]:
        return [self._user(user_id) for user_id in self._guild(params).members]

    def _channels(self, params: ActionParameters) -> list[Json]:
        return [{"channel_id": channel, "channel_name": name} for channel, name in self._guild(params).channels.items()]

    def _channel(self, params: ActionParameters) -> Json:
        return _pick(self._channels(params), params, "channel_id")

    def _channel_members(self, params: ActionParameters) -> list[Json]:
        self._channel(params)
        return self._guild_members(params)

    def _upload(self, params: ActionParameters) -> Json:
        kind, content = params.text("type"), b""
        if kind == "data":
            content = decode_upload(params.text("data"))
        else:
            self.world.files_read.append(params.text(kind))
        return {"file_id": self.world.keep(SimulatedUpload(params.text("name"), content))}

    def _send(self, params: ActionParameters) -> Json:
        match params.text("detail_type"):
            case "private":
                chat = SimulatedChat("private", params.number("user_id"))
            case "group":
                chat = SimulatedChat("group", params.number("group_id"))
            case "channel":
                chat = SimulatedChat("channel", self._channel(params)["channel_id"])
            case other:
                raise InvalidArguments(f"unsupported detail_type {other}")
        self.world.check_chat(chat)
        segments = [self._stored_segment(part, chat) for part in as_segments(params.given.get("message"))]
        message = self.world.post(chat, self.world.account, segments)
        return {"message_id": str(message.id), "time": float(message.time)}

    def _stored_segment(self, part: Json, chat: SimulatedChat) -> Json:
        data = ActionParameters(part["data"], self.profile)
        match part["type"]:
            case "text":
                return segment("text", text=data.text("text"))
            case "mention":
                return segment("at", qq=data.text("user_id"))
            case "mention_all":
                return segment("at", qq="all")
            case "reply":
                return segment("reply", id=data.text("message_id"))
            case kind if kind in _FILE_SEGMENTS:
                if data.text("file_id") not in self.world.files:
                    raise CallFailed("no such file")
                self.world.files[data.text("file_id")].chat = chat
                return part
            case kind:
                raise CallFailed(f"unsupported segment {kind}", code="unsupported_segment")

    def _message_event(self, message: SimulatedMessage) -> Json:
        fields = {
            "time": float(message.time),
            "self": self._self,
            "message_id": str(message.id),
            "message": [_wire_segment(part) for part in message.segments],
            "alt_message": message.text,
            "user_id": str(message.user_id),
        }
        if message.chat.kind == "group":
            fields["group_id"] = str(message.chat.id)
        return _event("message", message.chat.kind, fields)


def _event(kind: str, detail: str, fields: Json) -> Json:
    return {"id": str(uuid.uuid4()), "time": time.time(), "type": kind, "detail_type": detail, "sub_type": "", **fields}


def _wire_segment(part: Json) -> Json:
    match part:
        case {"type": "at", "data": {"qq": "all"}}:
            return segment("mention_all")
        case {"type": "at", "data": {"qq": user_id}}:
            return segment("mention", user_id=user_id)
        case {"type": "reply", "data": {"id": message_id}}:
            return segment("reply", message_id=message_id)
    return part


def _pick(items: list[Json], params: ActionParameters, key: str) -> Json:
    wanted = params.text(key)
    for item in items:
        if item[key] == wanted:
            return item
    raise CallFailed(f"no such {key}: {wanted}")
