"""The sample people, groups and conversations that every simulator starts with."""

import time
from itertools import count, cycle, islice

from doorward.simulator.profiles import ImplementationProfile, Json
from doorward.simulator.world import SimulatedChat, SimulatedGroup, SimulatedGuild, SimulatedMember, World, segment

FORWARD_ID = "7400000000000000123"

_NICKNAMES = ("小明", "Alice", "李华", "Bob", "阿花🌸", "Carol", "老王", "Dave")
_PICTURE = "https://media.example.com/download?appid=1407&fileid=SAMPLEFILEID&rkey=SAMPLERKEY0123456789"
_VOICE = "/home/sample/.config/QQ/nt_data/Ptt/sample.amr"
_CONVERSATIONS: dict[SimulatedChat, list[tuple[int, str | Json]]] = {
    SimulatedChat("group", 30001): [
        (20001, "大家好，新版本今晚发布。"),
        (20002, "Is the changelog [draft] ready & reviewed?"),
        (20003, segment("image", file="sample.jpg", url=_PICTURE)),
        (20004, segment("forward", id=FORWARD_ID)),
        (World.account, "收到，发布后我会通知大家。"),
    ],
    SimulatedChat("group", 30002): [(20002, "The backup finished."), (20003, "辛苦了！")],
    SimulatedChat("group", 30003): [(20001, "周六去爬山吗？"), (20006, "Count me in.")],
    SimulatedChat("private", 20001): [
        (20001, "在吗？"),
        (20001, segment("record", file="sample.amr", path=_VOICE, url=_VOICE)),
    ],
    SimulatedChat("private", 20002): [(20002, "Hello, bot."), (World.account, "Hello, Alice.")],
    # NapCat tells its own account when it replaces the default WebUI password.
    SimulatedChat("private", World.account): [(World.account, "WebUI 密码：sample-webui-password")],
}


def sample_world(profile: ImplementationProfile) -> World:
    world = World(profile)
    people = dict(enumerate(_NICKNAMES, 20001))
    world.users = {world.account: "Sample Bot", **people}
    world.friends = dict.fromkeys(range(20001, 20005), "")
    for group_id, name, own_role, first_role, others in (
        (30001, "示例开发群", "owner", "admin", range(20002, 20009)),
        (30002, "Sample Ops", "owner", "member", range(20002, 20005)),
        (30003, "周末爬山 Hikers", "admin", "owner", (20002, 20005, 20006)),
    ):
        members = {world.account: SimulatedMember(own_role), 20001: SimulatedMember(first_role)}
        world.groups[group_id] = SimulatedGroup(name, members | {user_id: SimulatedMember() for user_id in others})
    channels = {"channel-1": "general", "channel-2": "公告"}
    world.guilds["guild-1"] = SimulatedGuild("Sample Guild", [world.account, *world.friends], channels)

    moments = count(int(time.time()) - 86400, 60)
    for chat, lines in _CONVERSATIONS.items():
        for user_id, said in lines:
            world.store(chat, user_id, [segment("text", text=said) if isinstance(said, str) else said], next(moments))
    world.forwards[FORWARD_ID] = world.history(group_id=30002)
    return world


def add_members(world: World, group_id: int, total: int) -> None:
    members = world.group(group_id).members
    # Past 2**31, as real QQ numbers can be.
    for user_id in islice((number for number in count(3000000001) if number not in members), total):
        world.meet(user_id)
        members[user_id] = SimulatedMember()


def add_history(world: World, group_id: int, total: int) -> None:
    chat, now = SimulatedChat("group", group_id), int(time.time())
    speakers = cycle(world.group(group_id).members)
    earliest = max((message.time for message in world.chats[chat]), default=0)
    for number in range(1, total + 1):
        moment = max(earliest, now - (total - number) // 3)
        world.store(chat, next(speakers), [segment("text", text=f"message {number}")], moment)
