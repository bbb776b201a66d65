"""Two simulated bots filled to a given scale, and arguments of that scale for any tool."""

from itertools import count

from doorward.simulator.samples import FORWARD_ID
from doorward.simulator.world import SimulatedGroup, SimulatedGuild, SimulatedMember

GROUP, USER = 30001, 20002
# What a scale of 1 stands for.
USUAL = {
    "members": 500,
    "friends": 100,
    "groups": 20,
    "channels": 20,
    "messages": 200,
    "rows": 100,
    "characters": 200,
    "upload characters": 20_000,
    "requests": 10,
    "events": 20,
    "batch rows": 5,
    "saved requests": 9,
    "log lines": 1000,
    "calls on record": 1000,
}
_TEXT = "明天下午三点开会, please review the notes. "


class Workload:
    """`qq` speaks OneBot 11 and `guilds` OneBot 12. At scale 0 there is one of everything."""

    def __init__(self, scale, qq, guilds):
        self.size = {name: max(1, usual * scale) for name, usual in USUAL.items()}
        self.qq = qq
        self._ids = count(400_000)
        for bot in qq, guilds:
            bot.add_members(GROUP, self.size["members"])
        qq.add_history(GROUP, self.size["messages"])
        for _ in range(self.size["friends"]):
            self._new_friend()
        for _ in range(self.size["groups"]):
            self._new_group()
        people = list(guilds.world.groups[GROUP].members)
        channels = {f"channel-{number + 1}": f"Channel {number}" for number in range(self.size["channels"])}
        guilds.world.guilds = {
            f"guild-{n + 2}": SimulatedGuild(f"Guild {n}", [], {}) for n in range(self.size["groups"])
        }
        guilds.world.guilds["guild-1"] = SimulatedGuild("Sample Guild", people, channels)

    def text(self, kind="characters"):
        """Never the same twice, since identical writes are joined."""
        return f"{next(self._ids)} {(_TEXT * self.size[kind])[: self.size[kind]]}"

    def arguments(self, name, schema):
        """The required ones and those that size the reply. What a call uses up is made anew."""
        usual = {
            "group_id": self._new_group if "leave" in name else GROUP,
            "user_id": self._new_member if "kick" in name else self._new_friend if "delete" in name else USER,
            "guild_id": "guild-1",
            "channel_id": "channel-1",
            "scene_type": "group",
            "scene_id": GROUP,
            "message_id": lambda: self.qq.say(USER, self.text(), GROUP),
            "flag": self.friend_request if "friend" in name else self._join_request,
            "message": self.text,
            "content": lambda: self.text("upload characters"),
            "duration": 0,
            "enable": False,
            "approve": False,
            "type": "request",
            "action": "send_msg",
            **dict.fromkeys(("card", "group_name", "special_title", "name"), "sample"),
        }
        chosen = {key: usual[key] for key in schema.get("required", ()) if key != "bot"}
        for key in {"limit", "count", "lines"} & schema["properties"].keys():
            chosen[key] = min(self.size["rows"], schema["properties"][key]["maximum"])
        chosen |= {
            "send_msg": {"group_id": GROUP},
            "get_forward_msg": {"id": FORWARD_ID},
            "set_group_add_request": {"sub_type": "add"},
            "read_logs": {"source": "qq"},
        }.get(name, {})
        return {key: value() if callable(value) else value for key, value in chosen.items()}

    def _new_friend(self):
        self.qq.world.meet(user_id := next(self._ids))
        self.qq.world.friends[user_id] = ""
        return user_id

    def _new_member(self):
        self.qq.world.meet(user_id := next(self._ids))
        self.qq.world.groups[GROUP].members[user_id] = SimulatedMember()
        return user_id

    def _new_group(self):
        group_id = next(self._ids)
        self.qq.world.groups[group_id] = SimulatedGroup(f"Group {group_id}", {self.qq.world.account: SimulatedMember()})
        return group_id

    def friend_request(self):
        return self.qq.request_friend(next(self._ids), "hello")

    def _join_request(self):
        return self.qq.request_join(next(self._ids), GROUP, "let me in")
