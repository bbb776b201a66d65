"""The objects in OneBot 11 replies and events, in each implementation's form."""

from doorward.simulator.content import to_cq
from doorward.simulator.profiles import SAMPLE_TIME, ImplementationProfile, Json
from doorward.simulator.world import SimulatedMember, SimulatedMessage, World, segment


class OneBot11Objects:
    def __init__(self, profile: ImplementationProfile, world: World) -> None:
        self._profile = profile
        self._world = world

    def status(self) -> Json:
        return {"online": self._world.online or self._profile.always_online, "good": True, **self._extras("status")}

    def user(self, user_id: int) -> Json:
        return {"user_id": user_id, "nickname": self._world.nickname(user_id)}

    def friend(self, user_id: int) -> Json:
        return self.user(user_id) | {"remark": self._world.friends[user_id]} | self._extras("friend")

    def stranger(self, user_id: int) -> Json:
        if self._profile.invents_rows and user_id not in self._world.users:
            return {"user_id": user_id, "nickname": "", "sex": "unknown", "age": 0}
        return self.user(user_id) | {"sex": "unknown", "age": 27} | self._extras("stranger")

    def group(self, group_id: int) -> Json:
        if self._profile.invents_rows and group_id not in self._world.groups:
            return {"group_id": group_id, "group_name": "", "member_count": 0, "max_member_count": 0}
        group = self._world.group(group_id)
        size = {"member_count": len(group.members), "max_member_count": max(200, len(group.members))}
        muted = self._extras("muted_group") if group.all_muted else {}
        return {"group_id": group_id, "group_name": group.name, **size, **self._extras("group"), **muted}

    def member(self, group_id: int, user_id: int) -> Json:
        group = self._world.groups.get(group_id)
        if self._profile.invents_rows and not (group and user_id in group.members):
            return {"group_id": group_id, "user_id": user_id, "nickname": "", "role": "member", "join_time": 0}
        member = self._world.member(group_id, user_id)
        return {
            "group_id": group_id,
            **self.user(user_id),
            "role": member.role,
            "card": "",
            "title": "",
            "sex": "unknown",
            "age": 0,
            "area": "",
            "level": "3",
            "join_time": SAMPLE_TIME,
            "last_sent_time": SAMPLE_TIME,
            "unfriendly": False,
            "title_expire_time": 0,
            "card_changeable": True,
            **({"shut_up_timestamp": member.muted_until} if self._profile.shows_mutes else {}),
            **self._extras("member"),
            **{key: value for key, value in (("card", member.card), ("title", member.title)) if value},
        }

    def message(self, message: SimulatedMessage) -> Json:
        profile, chat = self._profile, message.chat
        event = {
            "time": message.time,
            "self_id": self._world.account,
            "post_type": profile.own_post_type if message.user_id == self._world.account else "message",
            "message_type": chat.kind,
            "message_id": self._world.hand_out(message),
            "user_id": message.user_id,
            "message": self._content(message),
            "raw_message": to_cq(message.segments),
            "font": 0,
            "sender": self.user(message.user_id),
            **self._extras("message"),
        }
        if profile.sequence == "true":
            event["message_seq"] = message.sequence
        elif profile.sequence == "message_id":
            event |= {"message_seq": message.id, "real_id": message.id, "real_seq": str(message.sequence)}
        if chat.kind == "private":
            return event | {"sub_type": "friend" if chat.id in self._world.friends else "other", "target_id": chat.id}
        group = self._world.groups.get(chat.id)
        member = (group and group.members.get(message.user_id)) or SimulatedMember()
        event["sender"] |= {"card": member.card, "role": member.role}
        if group and "message_format" in event:
            event["group_name"] = group.name
        return event | {"sub_type": "normal", "group_id": chat.id}

    def history_message(self, message: SimulatedMessage) -> Json:
        row = self.message(message)
        if self._profile.names_recipient != "always":
            row.pop("target_id", None)
        return row

    def fetched_message(self, message: SimulatedMessage) -> Json:
        event = {"real_id": message.sequence} | self.message(message)
        if self._profile.names_recipient == "in_events":
            event.pop("target_id", None)
        if self._profile.get_msg == "event":
            return event
        keys = ["time", "message_type", "message_id", "real_id", "message"]
        if self._profile.get_msg == "placed":
            keys += ["group_id", "message_seq"]
        return {key: event[key] for key in keys if key in event} | {"sender": self.user(message.user_id)}

    def forward(self, messages: list[SimulatedMessage]) -> Json:
        if self._profile.forward == "events":
            return {"messages": [self.message(message) for message in messages]}
        items = [{"sender": self.user(m.user_id), "time": m.time, "content": self._content(m)} for m in messages]
        if self._profile.forward == "contents":
            return {"messages": items}
        return {
            "message": [
                segment("node", user_id=str(m.user_id), nickname=self._world.nickname(m.user_id), content=m.segments)
                for m in messages
            ]
        }

    def _content(self, message: SimulatedMessage) -> str | list[Json]:
        return to_cq(message.segments) if self._profile.string_messages else message.segments

    def _extras(self, kind: str) -> Json:
        return self._profile.extras.get(kind, {})
