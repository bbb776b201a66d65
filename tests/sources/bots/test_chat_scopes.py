import pytest

from doorward.config.parse import parse_config
from doorward.gate.policy.changes import compare
from tests.sources.bots.rig import FORWARD_ID, ONEBOT_11
from tests.support import wait_until

CLIENTS = {"ai": {"confirm": "token", "chats": ["group:30002", "private:20001", "channel:channel-1"]}, "other": {}}


def scoped(rig, implementation):
    bot = rig.bot("main", implementation)
    rig.apply(clients=CLIENTS)
    return bot, rig.client()


def reply_to(message_id):
    message = [{"type": "reply", "data": {"id": message_id}}, {"type": "text", "data": {"text": "yes"}}]
    return {"scene_type": "group", "scene_id": 30002, "message": message}


def test_lists_and_stated_chats(rig):
    bot, ai = scoped(rig, "napcat")
    assert ai.call("get_group_list", query="3000")["total"] == 1
    assert [row["group_id"] for row in ai.act("get_group_list")["data"]] == [30002]
    assert [row["user_id"] for row in ai.data("get_friend_list")] == ["20001"]
    assert "data" in ai.call("get_user_info", user_id=20004)  # a member of 30002
    for reply in (
        ai.call("get_user_info", user_id=20007),
        ai.call("get_friend_info", user_id=20002),
        ai.call("get_group_member_info", group_id=30001, user_id=20001),
        ai.call("get_message_history", scene_type="private", scene_id=30002),
        ai.act("get_friend_msg_history", user_id=10001),
        ai.act("send_msg", message_type="group", group_id=30001, user_id=20001, message="x"),
        ai.act("send_like", user_id=20002),
        ai.call("delete_friend", user_id=20002),
        ai.call("leave_group", group_id=30001),
    ):
        assert reply["error"] == "out_of_scope"
    assert len(bot.calls("get_stranger_info")) == 1


@pytest.mark.parametrize("implementation", [*ONEBOT_11, "onebot12"])
def test_a_message_id_is_placed_or_refused(rig, implementation):
    bot, ai = scoped(rig, implementation)
    outside, private = bot.say(20002, "secret", group_id=30001), bot.say(20002, "secret")
    inside = bot.say(20002, "open", group_id=30002)
    unseen = bot.world.history(group_id=30003)[0].id
    wait_until(lambda: "data" in ai.call("send_message", **reply_to(inside)))
    for message_id in outside, private, unseen, 12345:
        replies = [
            ai.call("delete_message", message_id=message_id, scene_type="group", scene_id=30002),
            ai.call("send_message", **reply_to(message_id)),
            *([ai.act("get_msg", message_id=message_id)] if bot.protocol == 11 else []),
        ]
        assert {reply["error"] for reply in replies} == {"out_of_scope"}
    refused = rig.api.history({"outcome": "refused", "limit": 8})
    assert not {row["target"] for row in refused} & {"group:30001", "private:20002"}
    assert "data" in ai.call("delete_message", message_id=inside)
    assert rig.api.history({"kinds": ["call"], "limit": 1})[0]["target"] == "group:30002"
    assert len(bot.calls("delete_msg", "delete_message")) == 1


def test_a_forward_opens_only_once_seen_inside(rig):
    bot, ai = scoped(rig, "gocqhttp")
    rig.client("other").data("get_message_history", scene_type="group", scene_id=30001)
    assert ai.act("get_forward_msg", id=FORWARD_ID)["error"] == "out_of_scope"
    bot.say(20002, [{"type": "forward", "data": {"id": FORWARD_ID}}], group_id=30002)
    wait_until(lambda: "data" in ai.act("get_forward_msg", message_id=FORWARD_ID))


def test_requests_and_their_flags(rig):
    bot = rig.bot("scoped-requests")
    rig.apply(clients=CLIENTS)
    ai = rig.client()
    outside, friend = bot.request_join(20010, 30001), bot.request_friend(20011)
    inside = bot.request_join(20009, 30002)
    assert [row["flag"] for row in wait_until(lambda: ai.data("list_requests"))] == [inside]
    assert "data" in ai.call("get_user_info", user_id=20009)
    for reply in (
        ai.call("handle_group_request", flag=outside, type="request", approve=True),
        ai.call("handle_group_request", flag="unheard-of", type="request", approve=True),
        ai.call("handle_friend_request", flag=friend, approve=True),
        ai.call("handle_friend_request", flag=inside, approve=True),
    ):
        assert reply["error"] == "out_of_scope"
    assert "data" in ai.call("handle_group_request", flag=inside, type="request", approve=True)


def test_channels(rig):
    bot, ai = scoped(rig, "onebot12")
    guild = bot.world.guilds["guild-1"]
    bot.world.guilds["guild-2"] = type(guild)("Another", [], {"channel-3": "other"})
    assert [row["guild_id"] for row in ai.data("get_guild_list")] == ["guild-1"]
    assert [row["channel_id"] for row in ai.data("get_channel_list", guild_id="guild-1")] == ["channel-1"]
    assert ai.call("get_guild_info", guild_id="guild-2")["error"] == "out_of_scope"
    assert ai.call("get_channel_member_list", channel_id="channel-2")["error"] == "out_of_scope"


def test_a_scope_of_every_group_has_no_private_chat(rig):
    bot = rig.bot("every-group")
    scope = {"chats": ["group:*"], "confirm": "token"}
    rig.apply(clients={"ai": scope}, rules=[{"when": {"group_id": 30003}, "then": "deny"}])
    ai = rig.client()
    assert [group["group_id"] for group in ai.data("get_group_list")] == ["30001", "30002"]
    assert ai.data("get_friend_list") == []
    assert "data" in ai.call("send_message", scene_type="group", scene_id=30002, message="hello")
    assert ai.call("get_message_history", scene_type="private", scene_id=20002)["error"] == "out_of_scope"
    assert ai.call("get_message", message_id=bot.world.history(user_id=20002)[0].id)["error"] == "out_of_scope"
    bot.world.meet(20099)
    assert ["data" in ai.call("get_user_info", user_id=user_id) for user_id in (20008, 20099)] == [True, False]
    subscription = ai.ask("subscribe_events", chats=["group:*"])["subscriptionId"]
    for group_id in None, 30003, 30001:
        bot.say(20002, f"in {group_id}", group_id=group_id)
    assert [event["raw_message"] for event in ai.events(subscription, 1)] == ["in 30001"]


def test_one_group_is_a_tightening_of_every_group():
    every, one = (parse_config({"clients": {"ai": {"chats": [chat]}}}) for chat in ("group:*", "group:30001"))
    assert (compare(every, one).loosens, compare(every, one).tightened) == (False, {"ai"})
    assert (compare(one, every).loosens, compare(one, every).tightened) == (True, set())
