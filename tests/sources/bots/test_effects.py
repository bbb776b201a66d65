"""What a bot gets wrong without a word is not passed on as true."""

import time
from concurrent.futures import ThreadPoolExecutor

from doorward.simulator.profiles import PROFILES
from tests.sources.bots.scripted import scripted_bot
from tests.support import wait_until

MEMBER = {"group_id": 30001, "user_id": 20002}
CHANGES = {
    "set_group_kick": MEMBER | {"user_id": 20003},
    "set_group_ban": MEMBER | {"duration": 600},
    "set_group_whole_ban": {"group_id": 30001, "enable": True},
    "set_group_admin": MEMBER | {"enable": True},
    "set_group_card": MEMBER | {"card": "new"},
    "set_group_name": {"group_id": 30001, "group_name": "new"},
    "set_group_special_title": MEMBER | {"special_title": "new"},
}


def test_a_change_that_qq_refused_is_never_reported_as_done(rig):
    calls = []
    for implementation in "napcat", "lagrange", "gocqhttp":
        for action in PROFILES[implementation].unchecked & CHANGES.keys():
            name = f"{implementation}-{action}".replace("_", "-")
            rig.bot(name, implementation).world.groups[30001].members[10001].role = "member"
            calls.append((name, action, CHANGES[action]))
    rig.bot("staying").fail_next("set_group_leave", "no_effect")
    calls.append(("staying", "set_group_leave", {"group_id": 30001}))
    asked = rig.bot("unanswered")
    asked.fail_next("set_group_add_request", "no_effect")
    flag = asked.request_join(20009, 30001)
    calls.append(("unanswered", "set_group_add_request", {"flag": flag, "approve": True, "type": "add"}))
    asked.fail_next("set_friend_add_request", "no_effect")
    rig.apply()
    calls.append(("unanswered", "set_friend_add_request", {"flag": asked.request_friend(20010), "approve": True}))
    ai = rig.client()
    wait_until(lambda: len(ai.on("unanswered").data("list_requests")) == 2)
    with ThreadPoolExecutor(16) as pool:
        replies = pool.map(lambda call: ai.on(call[0]).act(call[1], **call[2]), calls)
        for (name, action, _), reply in zip(calls, replies, strict=True):
            assert reply.get("interrupted") and "QQ may have refused" in reply["message"], (name, reply)
            assert len(rig.bots[name].calls(action)) == 1
    assert len(ai.on("unanswered").data("list_requests")) == 2


def test_a_notice_confirms_a_kick_that_the_bots_old_list_does_not_show(rig):
    bot = rig.bot("main")
    bot.fail_next("set_group_kick", "no_effect")
    rig.apply()
    with ThreadPoolExecutor() as pool:
        held = bot.hold("set_group_kick")
        kick = pool.submit(rig.client().data, "kick_group_member", **MEMBER)
        held.wait()
        bot.emit({"post_type": "notice", "notice_type": "group_decrease", "sub_type": "kick", **MEMBER})
        held.release()
        assert kick.result()["status"] == "accepted"


def test_napcats_failed_mute_list_is_made_up_for_by_its_members(rig):
    until = int(time.time()) + 600
    actions = {
        "get_group_shut_list": lambda _: {"data": []},
        "get_group_member_list": lambda _: {"data": [{"user_id": id, "shut_up_timestamp": until} for id in (2, 3)]},
        "get_group_member_info": lambda params: {"data": {"shut_up_timestamp": until * (params["user_id"] == 2)}},
    }
    with scripted_bot("NapCat.Onebot", **actions) as table:
        rig.tables["main"] = table | {"extras": ["mutes"]}
        rig.apply()
        assert [row["user_id"] for row in rig.client().data("get_muted_members", group_id=30001)] == ["2"]


def test_snowlumas_old_mute_list_is_corrected_by_its_notices(rig):
    bot = rig.bot("lagging", "snowluma", extras=["mutes"])
    bot.world.groups[30001].members[20003].muted_until = int(time.time()) + 600
    rig.apply()
    notice = {"post_type": "notice", "notice_type": "group_ban", "group_id": 30001}
    bot.emit(notice | {"sub_type": "lift_ban", "user_id": 20003})
    bot.emit(notice | {"sub_type": "ban", "user_id": 20002, "duration": 600})
    wait_until(lambda: len(rig.notes("moderation", source="lagging")) == 2)
    assert [row["user_id"] for row in rig.client().data("get_muted_members", group_id=30001)] == ["20002"]


def test_snowluma_gets_no_temporary_chat_to_ignore_and_its_notices_card_warns(rig):
    bot = rig.bot("main", "snowluma", extras=["notices"])
    rig.apply()
    ai = rig.client()
    assert ai.act("send_private_msg", user_id=20007, group_id=30001, message="x")["error"] == "unsupported"
    ai.ask("send_group_notice", group_id=30001, content="rules")
    [card] = rig.api.pending()
    assert "edit their group card" in card["warnings"][0] and not bot.calls("send_private_msg")
