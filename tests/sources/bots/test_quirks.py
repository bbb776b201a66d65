"""What real implementations do, and the simulator does not."""

import pytest

from doorward.errors import CallFailed, OutcomeUnknown
from doorward.sources.bots.dialects.replies import data_of
from tests.sources.bots.scripted import scripted_bot
from tests.support import wait_until


def said(message_id, sender, text, **more):
    return {"message_id": message_id, "time": 1800000000, "sender": {"user_id": sender}, "message": text, **more}


def test_a_cursor_from_another_private_chat_opens_nothing(rig):
    chats = {1: said(1, 10001, "for 20001", message_type="private"), 2: said(2, 10001, "x", message_type="private")}
    actions = {
        "get_friend_msg_history": lambda p: {"data": {"messages": list(chats.values()) if "message_id" in p else []}},
        "get_msg": lambda p: {"data": chats[p["message_id"]]},
    }
    with scripted_bot("Lagrange.OneBot", **actions) as rig.tables["main"]:
        rig.apply(clients={"ai": {"chats": ["private:20002"]}})
        reply = rig.client().call("get_message_history", scene_type="private", scene_id=20002, cursor=2)
    assert "not known to be from this chat" in reply["message"]


def test_history_loses_nothing_to_a_slow_clock_or_to_a_failure_at_its_start(rig):
    group = {"message_type": "group", "group_id": 30001}
    posts = [said(900 - n, 20002, str(n), real_seq=str(n), time=1800000000 + n % 2, **group) for n in range(1, 10)]

    def history(params):
        end = 900 - params["message_seq"] if "message_seq" in params else len(posts)
        if end == 1:
            return {"status": "failed", "retcode": 1200, "message": f"消息{params['message_seq']}不存在"}
        return {"data": {"messages": posts[:end][-params["count"] :]}}

    with scripted_bot("NapCat.Onebot", get_group_msg_history=history) as rig.tables["main"]:
        rig.apply()
        ai, texts, cursor = rig.client(), [], None
        while cursor or not texts:
            page = ai.call("get_message_history", scene_type="group", scene_id=30001, limit=2, cursor=cursor)
            texts, cursor = [row["text"] for row in page["data"]] + texts, page["next_cursor"]
    assert texts == list("123456789")


@pytest.mark.parametrize(
    "reply",
    [
        {"retcode": 200},
        {"retcode": 1200, "message": "设置群名片未生效"},
        {"retcode": 100, "msg": "SEND_MSG_API_ERROR", "wording": "请参考 go-cqhttp 端输出"},
        {"retcode": -1, "msg": "socket hang up"},
        {"retcode": -1, "message": "read ECONNRESET"},
    ],
)
def test_a_failure_that_can_follow_the_effect_leaves_a_write_unknown(reply):
    with pytest.raises(OutcomeUnknown):
        data_of("set_group_card", {"status": "failed", **reply})
    with pytest.raises(CallFailed):
        data_of("get_msg", {"status": "failed", **reply})


def test_a_temporary_chat_renames_nobody(rig):
    bot = rig.bot("main")
    rig.apply()
    ai = rig.client()
    ai.data("get_friend_list")
    subscription = ai.ask("subscribe_events")["subscriptionId"]
    temporary = {"post_type": "message", "message_type": "private", "sub_type": "group", "group_id": 30001}
    bot.emit(said(1, 20002, "hi", **temporary) | {"sender": {"user_id": 20002, "nickname": "临时会话"}})
    [event] = ai.events(subscription, 1)
    assert (event["chat"], event["sender"]["name"]) == ("private:20002", "Alice")


def test_the_password_that_napcat_sends_to_itself_is_masked(rig):
    bot = rig.bot("main")
    rig.apply()
    ai = rig.client()
    subscription = ai.ask("subscribe_events")["subscriptionId"]
    note = said(1, 10001, "WebUI密码为默认密码，已进行强制修改\n新密码: c4nary9f2", target_id=10001)
    bot.emit(note | {"post_type": "message_sent", "message_type": "private"})
    assert "c4nary9f2" not in str(ai.events(subscription, 1))


def test_asking_again_under_the_same_flag_is_a_new_request(rig):
    bot = rig.bot("asked-again", "llonebot")
    rig.apply()
    request = {"post_type": "request", "request_type": "friend", "user_id": 20009, "flag": "u_sample"}
    for comment in "hello", "hello", "it is Erin":
        bot.emit(request | {"comment": comment})
    wait_until(lambda: len(rig.notes("request", source="asked-again")) == 2)
    assert [row["comment"] for row in rig.client().data("list_requests")] == ["it is Erin"]


def test_a_reply_of_too_many_values_costs_only_its_own_call(rig):
    actions = {"get_group_list": lambda _: {"data": [{}] * 100_001}, "get_friend_list": lambda _: {"data": []}}
    with scripted_bot("NapCat.Onebot", **actions) as table:
        rig.tables["crowded"] = table
        rig.apply()
        ai = rig.client()
        assert "100,000 objects and lists" in str(ai.call("get_group_list"))
        assert ai.data("get_friend_list") == []
        assert not rig.notes("outage", source="crowded")


def test_snowlumas_made_up_rows_are_nobody(rig):
    rig.bot("main", "snowluma")
    rig.apply(clients={"ai": {"chats": ["group:30002"]}, "all": {}})
    ai, unscoped = rig.client(), rig.client("all")
    assert ai.data("get_user_info", user_id=20002)["user_name"] == "Alice"
    assert ai.call("get_user_info", user_id=20008)["error"] == "out_of_scope"
    assert ai.call("get_group_member_info", group_id=30002, user_id=20008)["error"] == "bot_error"
    assert unscoped.call("get_group_info", group_id=30099)["error"] == "bot_error"
    assert unscoped.call("get_user_info", user_id=20099)["error"] == "bot_error"


def test_a_temporary_chat_names_its_group_and_never_strays_into_it(rig):
    bot = rig.bot("main")
    rule = {"client": "asked", "tool": "send_message", "when": {"group_id": 30001}, "then": "allow"}
    rig.apply(clients={"ai": {"confirm": "token"}, "asked": {}, "narrow": {"chats": ["private:20007"]}}, rules=[rule])
    temporary = {"action": "send_private_msg", "params": {"user_id": 20007, "group_id": 30001, "message": "x"}}
    assert rig.client("narrow").ask("call_action", **temporary)["error"] == "out_of_scope"
    assert rig.client().act("send_private_msg", user_id=20099, group_id=30001, message="x")["error"] == "not_found"
    assert bot.calls("send_private_msg") == []
    assert rig.client("asked").ask("call_action", **temporary)["requireConfirmation"]
    summary = 'Send a message to "老王" (20007), in a temporary chat from "示例开发群" (30001)'
    [card] = wait_until(lambda: [card for card in rig.api.pending() if card["summary"] == summary])
    rig.api.approve(card["id"])
    assert wait_until(lambda: bot.calls("send_private_msg"))[0]["group_id"] == 30001


def test_a_hint_never_names_an_action_that_does_something_else(rig):
    rig.bot("main")
    rig.apply()
    ai = rig.client()
    for action in "_send_group_notice", "get_group_name", "set_group_unban", "get_group_shut_list", "set_group_sign":
        assert ai.act(action)["message"].endswith("opens another.")
    for action in "SendGroupMsg", "send_grop_msg":
        assert ai.act(action)["message"].endswith("Did you mean send_group_msg?")
