"""Simulated bots filled to a given scale, and arguments of that scale for any tool."""

import random
import time
from functools import partial
from itertools import count

from doorward.simulator.samples import FORWARD_ID
from doorward.simulator.world import SimulatedGroup, SimulatedGuild, SimulatedMember, SimulatedNotice, segment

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
    "notices": 5,
    "essence messages": 5,
    "muted members": 20,
    "pictures": 30,
    "picture bytes": 300_000,
}
LOG_LINE = "01-02 15:04:05 [info] sample | 接收 <- 群聊 [Sample(30001)] [Member(20002)] hello there\n"
_TEXT = "明天下午三点开会, please review the notes. "


class Workload:
    """`qq` speaks OneBot 11. At scale 0 there is one of everything."""

    def __init__(self, scale, qq):
        self.size = {name: max(1, usual * scale) for name, usual in USUAL.items()}
        self.qq = qq
        self._ids = count(400_000)
        qq.add_members(GROUP, self.size["members"])
        qq.add_history(GROUP, self.size["messages"])
        self._fill_extras(qq.world.groups[GROUP])
        self.picture = b"\x89PNG\r\n\x1a\n" + random.Random(7).randbytes(self.size["picture bytes"])
        for _ in range(self.size["friends"]):
            self.new_friend()
        for _ in range(self.size["groups"]):
            self._new_group()

    def fill_guilds(self, guilds):
        """For a bot that speaks OneBot 12."""
        guilds.add_members(GROUP, self.size["members"])
        people = list(guilds.world.groups[GROUP].members)
        channels = {f"channel-{number + 1}": f"Channel {number}" for number in range(self.size["channels"])}
        guilds.world.guilds = {
            f"guild-{n + 2}": SimulatedGuild(f"Guild {n}", [], {}) for n in range(self.size["groups"])
        }
        guilds.world.guilds["guild-1"] = SimulatedGuild("Sample Guild", people, channels)

    def _fill_extras(self, group):
        group.notices += [SimulatedNotice(_TEXT * 8, False, False)] * self.size["notices"]
        group.essence += self.qq.world.history(group_id=GROUP)[-self.size["essence messages"] :]
        for member in list(group.members.values())[-self.size["muted members"] :]:
            member.muted_until = int(time.time()) + 3600

    def fill_image_folder(self, folder):
        """Only the first picture is ever sent, so the others are small."""
        folder.mkdir()
        (folder / "0.png").write_bytes(self.picture)
        for number in range(1, self.size["pictures"]):
            (folder / f"{number}.png").write_bytes(self.picture[:100])

    def post_picture(self, url):
        return self.qq.say(USER, [segment("image", file="sample", url=url)], GROUP)

    def text(self, kind="characters"):
        """Never the same twice, since identical writes are joined."""
        return f"{next(self._ids)} {(_TEXT * self.size[kind])[: self.size[kind]]}"

    def arguments(self, name, schema):
        """The required ones and those that size the reply. What a call uses up is made anew."""
        usual = {
            "group_id": self._new_group if "leave" in name else GROUP,
            "user_id": self._new_member if "kick" in name else self.new_friend if "delete" in name else USER,
            "guild_id": "guild-1",
            "channel_id": "channel-1",
            "scene_type": "group",
            "scene_id": GROUP,
            "message_id": lambda: self.qq.say(USER, self.text(), GROUP),
            "flag": self.friend_request if "friend" in name else self._join_request,
            "message": self.text,
            "content": partial(self.text, "upload characters" if "upload" in name else "characters"),
            "emoji": "👍",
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
            "send_image": {"name": "0.png", "text": self.text, "scene_id": self._new_group},  # out of the history
            "set_essence_message": {"enable": True},
            "react_to_message": {"enable": True},
        }.get(name, {})
        return {key: value() if callable(value) else value for key, value in chosen.items()}

    def new_friend(self):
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
