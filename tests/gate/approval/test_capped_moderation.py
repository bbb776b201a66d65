"""Dangerous calls to a bot under a capped rule, and those that still need a person."""

import pytest

from doorward.errors import DoorwardError
from tests.gate.approval.test_allow_rules import last_warnings, verdict
from tests.gate.test_queue import ask

MUTES = {
    "client": "ai",
    "tool": "mute_group_member",
    "when": {"group_id": 30001, "duration": {"min": 1, "max": 600}},
    "then": "allow",
    "limit": "100/1h",
}


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"limit": None}, "needs a `limit`"),
        ({"client": None}, "needs a `limit`, a client"),
        ({"tool": None, "when": {"reject_add_request": True}}, "kick_group_member is dangerous"),
        ({"when": {"duration": 60}}, "a chat or `target`"),
        ({"when": {"target": {"glob": "group:*"}}}, "a chat or `target`"),
        ({"when": {"group_id": {"min": 1}}}, "a chat or `target`"),
        ({"when": {"target": "30001"}}, "is its chat"),
        ({"tool": "leave_group", "when": {"group_id": 30001}}, "always needs a person"),
        ({"tool": "set_group_admin", "when": {"group_id": 30001}}, "always needs a person"),
        ({"tool": "delete_friend", "when": {"user_id": 20002}}, "always needs a person"),
        ({"then": "ask"}, "only an `allow` rule"),
        ({"limit": "10"}, "10/1h"),
        ({"limit": "0/1h"}, "10/1h"),
        ({"limit": "10/1y"}, "10/1h"),
    ],
)
def test_a_rule_that_is_not_bounded_is_refused(scene, change, fault):
    with pytest.raises(DoorwardError, match=fault):
        scene.api.add_rule(MUTES | change)


def test_a_capped_rule_mutes_only_ordinary_members(scene):
    def mute(user_id, duration=600, group_id=30001):
        return verdict(scene, "mute_group_member", {"group_id": group_id, "user_id": user_id, "duration": duration})

    scene.set(
        rules=[MUTES, {"client": "ai", "then": "allow", "limit": "9/1h"}], alerts={"bot": "main", "user_id": 20008}
    )
    assert mute(20005) == "ran" and scene.last_call()["decided_by"] == "rule:1"
    assert '" (20005) in "示例开发群" (30001)' in scene.last_call()["summary"]
    assert mute(20004, group_id=30002) == mute(20004, 601) == "asked"
    for user_id, duration in (20001, 60), (20008, 60), (20005, 5):  # an admin, an operator, and a shorter mute
        assert mute(user_id, duration) == "asked" and "Rule 1 does not cover this call." in last_warnings(scene)
    scene.bot.fail_next("get_group_member_info", "error")
    assert mute(20006) == "asked" and "Rule 1 does not cover this call." in last_warnings(scene)
    scene.api.set_switch("allow_dangerous", False)
    assert mute(20007) == "dangerous_disabled"


def test_a_mute_that_would_shorten_one_of_the_same_batch_is_not_sent(scene):
    scene.set(rules=[MUTES])
    mutes = [{"group_id": 30001, "user_id": 20003, "duration": duration} for duration in (600, 1)]
    reply = ask(scene, "call_batch", calls=[{"tool": "mute_group_member", "arguments": each} for each in mutes])
    assert [each["result"].get("error") for each in reply["data"]["outcomes"]] == [None, "needs_operator"]


def test_a_message_whose_chat_cannot_be_found_gets_a_card(scene):
    scene.set(rules=[{**MUTES, "tool": "delete_message", "when": {"target": "group:30001"}}])
    assert verdict(scene, "delete_message", {"message_id": scene.bot.say(20004, "spam", 30001)}) == "ran"
    assert verdict(scene, "delete_message", {"message_id": 987654}) == "asked"
    assert "a look-up failed" in last_warnings(scene)


def test_three_like_mutes_bring_the_offer_of_a_capped_rule(scene):
    offers = []
    for user_id, duration in (20002, 60), (20003, 300), (20004, 60):
        ask(scene, "mute_group_member", group_id=30002, user_id=user_id, duration=duration)
        offers.append(scene.api.approve(scene.api.pending()[-1]["id"])["offered_rule"])
    assert offers[:2] == [None, None] and offers[2]["limit"] == "10/1h"
    assert offers[2]["when"] == {"group_id": "30002", "duration": {"min": 1, "max": 300}}
    scene.api.add_rule(offers[2])
    assert verdict(scene, "mute_group_member", {"group_id": 30002, "user_id": 20002, "duration": 200}) == "ran"
