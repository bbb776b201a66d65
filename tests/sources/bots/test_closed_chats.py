"""A deny rule that names only a chat closes it on every route, for a client with no `chats` of its own."""

import json

import pytest

from tests.sources.bots.rig import FORWARD_ID, ONEBOT_11
from tests.support import wait_until

RULES = [{"when": {"group_id": 30003}, "then": "deny"}]
SECRET = "only for the hikers"


def reply_in_30001(message_id):
    message = [{"type": "reply", "data": {"id": message_id}}, {"type": "text", "data": {"text": "yes"}}]
    return {"scene_type": "group", "scene_id": 30001, "message": message}


@pytest.mark.parametrize("implementation", [*ONEBOT_11, "onebot12"])
def test_nothing_of_a_denied_group_reaches_the_client(rig, implementation):
    bot = rig.bot(f"closed-{implementation}", implementation)
    rig.apply(rules=RULES)
    ai = rig.client()
    subscription = ai.call("subscribe_events")["subscriptionId"]
    closed = bot.say(20002, SECRET, group_id=30003)
    bot.admin_kicks(20001, 20006, 30003)
    opened = bot.say(20002, "for everyone", group_id=30001)
    events = ai.events(subscription, 1)
    assert len(events) == 1
    assert "for everyone" in json.dumps(events)

    groups = [ai.call("get_group_list"), ai.act("get_group_list")]
    assert [[int(row["group_id"]) for row in reply["data"]] for reply in groups] == [[30001, 30002]] * 2
    assert ai.call("get_group_list", query="30003")["total"] == 0
    refusals = [
        ai.call("get_group_info", group_id=30003),
        ai.call("get_group_member_list", group_id=30003),
        ai.act("get_group_member_info", group_id=30003, user_id=20002),
        ai.call("send_message", **reply_in_30001(closed)),
        ai.act("send_group_msg", group_id=30001, message=reply_in_30001(closed)["message"]),
        ai.call("delete_message", message_id=closed),
    ]
    if bot.protocol == 11:
        refusals += [
            ai.call("get_message", message_id=closed, scene_type="group", scene_id=30001),
            ai.act("get_msg", message_id=closed),
            ai.call("get_message_history", scene_type="group", scene_id=30003),
            ai.act("get_group_msg_history", group_id=30003),
        ]
    assert {reply["error"] for reply in refusals} == {"denied_by_rule"}
    assert not bot.calls("send_group_msg", "send_message")
    replies = [events, groups, refusals]
    if bot.protocol == 11:
        replies.append(ai.call("get_message_history", scene_type="group", scene_id=30001, cursor=closed))
        assert ai.data("get_message", message_id=opened)["text"] == "for everyone"
        assert ai.data("get_message_history", scene_type="group", scene_id=30001)[-1]["text"] == "for everyone"
    everything = json.dumps(replies, ensure_ascii=False)
    assert SECRET not in everything
    assert bot.world.groups[30003].name not in everything

    assert "message_id" in ai.data("send_message", **reply_in_30001(opened))
    assert ai.call("get_group_member_list", group_id=30001)["total"] == len(bot.world.groups[30001].members)
    assert ai.call("get_friend_list")["total"] == 4
    assert ai.data("get_user_info", user_id=20007)["user_id"] == "20007"


def test_its_applicants_and_forwards_are_closed_too(rig):
    bot = rig.bot("closed-requests")
    rig.apply(rules=RULES)
    ai = rig.client()
    forward = [{"type": "forward", "data": {"id": FORWARD_ID}}]
    bot.say(20002, forward, group_id=30003)
    closed, opened = bot.request_join(20010, 30003), bot.request_join(20009, 30001)
    assert [row["flag"] for row in wait_until(lambda: ai.data("list_requests"))] == [opened]
    assert ai.call("handle_group_request", flag=closed, type="request", approve=True)["error"] == "denied_by_rule"
    assert ai.act("get_forward_msg", id=FORWARD_ID)["error"] == "denied_by_rule"
    assert ai.act("get_forward_msg", id="never-seen")["error"] == "unverifiable"
    assert not bot.calls("get_forward_msg", "set_group_add_request")
    assert "data" in ai.call("handle_group_request", flag=opened, type="request", approve=True)


def test_a_denied_guild_takes_its_channels_with_it(rig):
    bot = rig.bot("main", "onebot12")
    bot.world.guilds["guild-2"] = type(bot.world.guilds["guild-1"])("Another", [], {"channel-3": "other"})
    rig.apply(rules=[{"when": {"guild_id": "guild-1"}, "then": "deny"}])
    ai = rig.client()
    subscription = ai.call("subscribe_events")["subscriptionId"]
    for number, guild, channel in (1, "guild-1", "channel-1"), (2, "guild-2", "channel-3"):
        event = {"guild_id": guild, "user_id": "20002", "time": 1}
        bot.emit(event | {"id": f"n{number}", "type": "notice", "detail_type": "guild_member_increase"})
        message = {"channel_id": channel, "message_id": f"m{number}", "message": f"in {guild}"}
        bot.emit(event | message | {"id": f"e{number}", "type": "message", "detail_type": "channel"})
    events = ai.events(subscription, 2)
    assert len(events) == 2
    assert "in guild-2" in json.dumps(events)
    assert [row["guild_id"] for row in ai.data("get_guild_list")] == ["guild-2"]
    for reply in (
        ai.call("get_channel_list", guild_id="guild-1"),
        ai.call("get_channel_member_list", channel_id="channel-1"),
        ai.call("send_message", **reply_in_30001("m1")),
    ):
        assert reply["error"] == "denied_by_rule"
    assert ai.data("get_channel_info", channel_id="channel-3")["channel_name"] == "other"
