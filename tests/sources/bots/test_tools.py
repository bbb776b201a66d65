"""One suite of tool tests, over each link and each simulated implementation."""

from contextlib import closing
from itertools import product
from types import SimpleNamespace

import pytest

from doorward.simulator import IMPLEMENTATIONS
from tests.sources.bots.rig import FORWARD_ID, ONEBOT_11, Rig
from tests.support import wait_until

LINKS = ("ws", "http", "reverse")
EVERY = [f"{implementation}-{link}" for implementation, link in product(IMPLEMENTATIONS, LINKS)]
WITHOUT_EVENTS = ("snowluma-http", "lagrange-http", "gocqhttp-http")
on_every = pytest.mark.parametrize("one", EVERY, indirect=True)
on_11 = pytest.mark.parametrize("one", [name for name in EVERY if name.startswith(ONEBOT_11)], indirect=True)
on_12 = pytest.mark.parametrize("one", [name for name in EVERY if not name.startswith(ONEBOT_11)], indirect=True)


@pytest.fixture(scope="module")
def fleet(running):
    with closing(Rig(*running)) as rig:
        for name in EVERY:
            rig.bot(name, *name.split("-"), allow_upload=True)
        rig.apply()
        yield rig, rig.client()


@pytest.fixture
def one(fleet, request):
    rig, client = fleet
    name = request.param
    return SimpleNamespace(name=name, rig=rig, bot=rig.bots[name], ai=client.on(name), unscoped=client)


def has_events(one):
    return one.name not in WITHOUT_EVENTS


@on_every
def test_reads_have_one_shape_and_no_personal_data(one):
    ai = one.ai
    assert ai.data("get_login_info") == {"user_id": "10001", "user_name": "Sample Bot"}
    assert ai.data("get_status") == {"online": True, "good": True}
    version = ai.data("get_version")
    assert version.keys() in ({"app_name", "app_version", "protocol_version"}, {"impl", "version", "onebot_version"})
    assert ai.data("get_user_info", user_id=20002) == {"user_id": "20002", "user_name": "Alice"}
    alice = {"user_id": "20002", "user_name": "Alice", "remark": ""}
    assert ai.data("get_friend_info", user_id="20002") == alice
    assert ai.call("get_friend_list", query="ALI") == {"data": [alice], "total": 1, "next_offset": None}
    assert [group["group_id"] for group in ai.data("get_group_list")] == ["30001", "30002", "30003"]
    assert ai.data("get_group_info", group_id=30001)["group_name"] == "示例开发群"
    assert len(ai.data("get_group_member_list", group_id=30001)) == 9
    assert ai.data("get_group_member_info", group_id=30001, user_id=20001)["user_name"] == "小明"
    assert ai.act("get_friend_list")["data"][1].keys() == {"user_id", "nickname", "remark"}


@on_every
def test_a_message_is_sent_once_as_text_and_recalled(one):
    text = "你好 [1] & a.jpg, see https://example.com/a.jpg"
    sent = one.ai.data("send_message", scene_type="group", scene_id=30002, message=text)
    history = one.bot.world.history(group_id=30002)
    assert [str(message.id) for message in history if message.text == text] == [sent["message_id"]]
    segments = [
        {"type": "at", "data": {"qq": 20002}},
        {"type": "reply", "data": {"id": sent["message_id"]}},
        {"type": "text", "data": {"text": " hi"}},
    ]
    assert "data" in one.ai.act("send_msg", group_id="30002", message=segments)
    assert [part["type"] for part in one.bot.world.history(group_id=30002)[-1].segments] == ["reply", "at", "text"]
    assert "data" in one.ai.act("send_msg", message_type="private", user_id=20002, group_id=30002, message="psst")
    assert one.bot.world.history(user_id=20002)[-1].text == "psst"
    assert one.bot.protocol == 12 or one.bot.calls("send_private_msg")[-1]["group_id"] == 30002
    assert one.ai.data("delete_message", **sent)["status"] == "accepted"
    assert len(one.bot.calls("delete_msg", "delete_message")) == 1


@on_11
def test_moderation_does_what_it_says(one):
    ai, group = one.ai, one.bot.world.groups[30001]
    bob = {"group_id": 30001, "user_id": 20004}
    for switch in "true", False:
        ai.data("mute_group_all", group_id=30001, enable=switch)
        ai.data("set_group_admin", **bob, enable=switch)
        assert (group.all_muted, group.members[20004].role) == ((True, "admin") if switch else (False, "member"))
    for seconds in "2592000", 0:
        ai.data("mute_group_member", **bob, duration=seconds)
        assert bool(group.members[20004].muted_until) == bool(seconds)
    ai.data("set_group_card", **bob, card="鲍勃")
    ai.act("set_group_special_title", **bob, special_title="MVP")
    assert (group.members[20004].card, group.members[20004].title) == ("鲍勃", "MVP")
    ai.data("kick_group_member", **bob)
    assert 20004 not in group.members
    assert not group.blocked
    ai.data("delete_friend", user_id=20004)
    assert 20004 not in one.bot.world.friends
    assert ai.call("delete_friend", user_id=20004)["error"] == "bot_error"
    assert ai.act("send_like", user_id=20002).get("error") == ("unsupported" if "gocq" in one.name else None)


@on_11
def test_requests_are_listed_and_answered(one):
    join, friend = one.bot.request_join(20009, 30002, "let me in"), one.bot.request_friend(20010, "hello")
    if has_events(one):
        listed = wait_until(lambda: (rows := one.ai.data("list_requests"))[1:] and rows)
        assert [(row["flag"], row["comment"]) for row in listed] == [(join, "let me in"), (friend, "hello")]
    answered = one.ai.call("handle_group_request", flag=join, type="request", approve="true")
    is_known = one.name != "snowluma-http"  # no event has come, and its list names no account
    assert answered.get("error") == (None if is_known else "request_closed")
    one.ai.data("handle_friend_request", flag=friend, approve="false")
    assert (20009 in one.bot.world.groups[30002].members) == is_known
    assert 20010 not in one.bot.world.friends
    assert one.ai.data("list_requests") == []


@on_11
def test_history_pages_back_without_a_repeat(one):
    one.bot.add_history(30003, 300)
    texts, cursor, sizes = [], None, []
    while cursor or not sizes:
        page = one.ai.call("get_message_history", scene_type="group", scene_id=30003, cursor=cursor)
        texts, cursor = [row["text"] for row in page["data"]] + texts, page["next_cursor"]
        sizes.append(len(page["data"]))
    assert sizes == [100, 100, 100, 2]
    assert texts[2:] == [f"message {number}" for number in range(1, 301)]

    latest = one.ai.act("get_group_msg_history", group_id=30003, count=100)["data"]["messages"]
    older = one.ai.act("get_group_msg_history", group_id=30003, count=3, message_seq=latest[0]["message_seq"])
    assert [row["raw_message"] for row in older["data"]["messages"]] == ["message 198", "message 199", "message 200"]

    yesterday = one.ai.data("get_message_history", scene_type="group", scene_id=30003, until="1h")
    assert [row["text"] for row in yesterday] == ["周六去爬山吗？", "Count me in."]


@on_11
def test_messages_and_forwards_are_read_as_known_segments(one):
    rows = one.ai.data("get_message_history", scene_type="group", scene_id=30001)
    expected = ["Is the changelog [draft] ready & reviewed?", "[image]", f"[forward {FORWARD_ID}]"]
    assert [row["text"] for row in rows[1:4]] == expected
    picture = one.ai.data("get_message", message_id=rows[2]["id"])
    assert (picture["scene_id"], picture["message"][0]["data"].keys()) == ("30001", {"url"})
    assert "SAMPLERKEY" not in str(picture)
    forward = one.ai.act("get_forward_msg", id=int(FORWARD_ID))["data"]["messages"]
    assert forward[0]["message"] == [{"type": "text", "data": {"text": "The backup finished."}}]
    assert one.bot.calls("get_forward_msg") == [{"id": FORWARD_ID}]
    voice = one.ai.act("get_msg", message_id=one.bot.world.history(user_id=20001)[-1].id)["data"]
    assert voice["message"] == [{"type": "record", "data": {}}]


@on_12
def test_guilds_and_channels(one):
    ai = one.ai
    assert ai.data("get_guild_list") == [ai.data("get_guild_info", guild_id="guild-1")]
    assert ai.data("get_channel_list", guild_id="guild-1")[1] == ai.data("get_channel_info", channel_id="channel-2")
    alice = ai.data("get_guild_member_info", guild_id="guild-1", user_id=20002)
    assert alice in ai.data("get_channel_member_list", channel_id="channel-1")
    ai.data("send_message", scene_type="channel", scene_id="channel-2", message="hi")
    assert one.bot.calls("send_message")[-1]["guild_id"] == "guild-1"
    assert "get_channel_list" in ai.call("get_channel_info", channel_id="channel-9")["message"]


@on_every
def test_what_a_protocol_cannot_express_is_not_offered(one):
    supported, is_11 = one.ai.data("get_supported_actions"), one.bot.protocol == 11
    assert ("kick_group_member" in supported, "get_guild_list" in supported) == (is_11, not is_11)
    assert (one.name in one.ai.tools()["get_guild_list"].input_schema["properties"]["bot"]["enum"]) != is_11
    assert one.ai.act("can_send_image").get("error") == (None if is_11 else "unsupported")


@on_every
def test_an_upload_is_inline(one):
    reply = one.ai.call("upload_file", scene_type="group", scene_id=30001, name="a.txt", content="/etc/hosts")
    if one.name.startswith(("lagrange", "gocqhttp")):
        assert reply["error"] == "out_of_scope"
        assert "upload_file" not in one.ai.data("get_supported_actions")
    else:
        assert [(file.name, file.content) for file in one.bot.world.uploads] == [("a.txt", b"/etc/hosts")]
    assert one.bot.files_read == []


@pytest.mark.parametrize("one", [name for name in EVERY if name not in WITHOUT_EVENTS], indirect=True)
def test_events_reach_a_subscriber_and_a_kick_the_record(one):
    subscription = one.ai.ask("subscribe_events", chats=["group:30003"])["subscriptionId"]
    one.ai.data("get_group_member_list", group_id=30003)
    one.ai.data("get_group_list")
    message_id = one.bot.say(20002, "a [b]\u2028& c", group_id=30003)
    one.bot.admin_kicks(20001, 20005, 30003)
    message, notice = one.unscoped.events(subscription, 2)
    assert (message["message_id"], message["raw_message"]) == (str(message_id), "a [b]\u2028& c")
    assert (message["sender"], message["account_id"]) == ({"id": "20002", "name": "Alice"}, one.name)
    assert (notice["notice_type"], notice["operator"]) == ("group_decrease", {"id": "20001", "name": "小明"})
    [kick] = one.rig.notes("moderation", source=one.name, target="user:20005")
    assert kick["summary"] == '"小明" (20001) kicked "阿花🌸" (20005) from "周末爬山 Hikers" (30003)'


@on_every
def test_a_group_is_renamed_and_left(one):
    one.ai.data("set_group_name", group_id=30002, group_name="新名字")
    assert one.bot.world.groups[30002].name == "新名字"
    one.ai.data("leave_group", group_id=30003)
    assert [group["group_id"] for group in one.ai.data("get_group_list")] == ["30001", "30002"]
