"""What has changed while a call waited, and which dangerous calls a rule may run unattended."""

import time

import pytest

from tests.support import wait_until

BOB = {"group_id": 30001, "user_id": 20004}


def queue(rig, ai, tool, **arguments):
    """Waits until the facts are stored, so that what happens next is a change."""
    queued = ai.ask(tool, **arguments)
    wait_until(lambda: any('"account"' in path.read_text() for path in rig.daemon.paths.pending.glob("call-*")))
    return queued


def member_leaves(bot):
    return "mute_group_member", BOB | {"duration": 60}, lambda: bot.admin_kicks(20001, 20004, 30001)


def member_is_promoted(bot):
    return "kick_group_member", BOB, lambda: setattr(bot.world.groups[30001].members[20004], "role", "admin")


def request_is_answered(bot):
    flag = bot.request_join(20009, 30001)
    return "handle_group_request", {"flag": flag, "type": "request", "approve": True}, lambda: bot.admin_refuses(flag)


def message_is_recalled(bot):
    message_id = bot.say(20004, "spam", group_id=30001)
    return "delete_message", {"message_id": message_id}, lambda: bot.world.recall(bot.world.messages[message_id])


def account_changes(bot):
    def change():
        bot.world.account = 20008

    return "send_message", {"scene_type": "group", "scene_id": 30001, "message": "hello"}, change


@pytest.mark.parametrize(
    ("case", "warning"),
    [
        (member_leaves, "no longer in the group"),
        (member_is_promoted, "become an admin"),
        (request_is_answered, "has been answered"),
        (message_is_recalled, "is gone"),
        (account_changes, "Another account is logged in now: 20008, not 10001"),
    ],
)
def test_a_change_sends_an_approved_call_back_to_pending(rig, case, warning):
    bot = rig.bot(case.__name__)
    rig.apply(clients={"ai": {}})
    tool, arguments, change = case(bot)
    queue(rig, rig.client(), tool, **arguments)
    bot.stop()
    rig.wait_for(case.__name__, "down")
    assert rig.api.approve(rig.api.pending()[0]["id"])["waits_for"] == "source"
    change()
    bot.start()

    def warned_cards():
        return [card for card in rig.api.pending() if warning in str(card["warnings"]) and not card["approved_by"]]

    wait_until(warned_cards, 5)
    assert not [call.action for call in bot.received if not call.action.startswith("get_")]


@pytest.mark.parametrize("implementation", ["napcat", "snowluma"])
def test_a_capped_rule_spares_admins_operators_and_longer_mutes(rig, implementation):
    bot = rig.bot(implementation, implementation)
    tools = ["mute_group_member", "kick_group_member", "delete_message", "mute_group_all", "handle_group_request"]
    rule = {"client": "ai", "tool": tools, "when": {"group_id": 30001}, "then": "allow", "limit": "100/1h"}
    rig.apply(
        clients={"ai": {}}, rules=[rule], alerts={"bot": implementation, "user_id": 20008, "unseen_seconds": 3600}
    )
    ai, group = rig.client(), bot.world.groups[30001]
    group.members[20005].muted_until = int(time.time()) + 3600
    flag = bot.request_join(20009, 30001)
    wait_until(lambda: flag in str(ai.data("list_requests")))

    def mute(user_id, duration=60):
        return "mute_group_member", {"group_id": 30001, "user_id": user_id, "duration": duration}

    def recall(user_id):
        return "delete_message", {"message_id": bot.say(user_id, "hello", group_id=30001)}

    for (tool, arguments), reason in (
        (mute(20001), "owner or admin"),
        (mute(20008), "an operator"),
        (mute(20005), "shorten a mute"),
        (mute(20005, 0), "shorten a mute"),
        (mute(20099), "does not say"),
        (recall(20001), "owner or admin"),
        (recall(20008), "an operator"),
        (("kick_group_member", {"group_id": 30001, "user_id": 10001}), "the bot itself"),
        (("mute_group_all", {"group_id": 30001, "enable": False}), "lift a mute"),
    ):
        assert ai.ask(tool, **arguments)["requireConfirmation"], arguments
        card = rig.api.pending()[-1]
        assert reason in str(card["warnings"]), card
        rig.api.deny(card["id"])
    answer = "handle_group_request", {"flag": flag, "type": "request", "approve": True}
    for tool, arguments in mute(20004), mute(20005, 7200), recall(20004), ("kick_group_member", BOB), answer:
        assert "data" in ai.ask(tool, **arguments), arguments
    assert (20004 in group.members, 20009 in group.members) == (False, True)


def test_a_capped_rule_goes_by_notices_where_the_member_list_lags(rig):
    bot = rig.bot("main", "snowluma")
    rule = {"client": "ai", "tool": "mute_group_member", "when": {"group_id": 30001}, "then": "allow", "limit": "9/1h"}
    rig.apply(clients={"ai": {}}, rules=[rule])
    ai, notice = rig.client(), {"post_type": "notice", "group_id": 30001, "operator_id": 20001}
    subscription = ai.ask("subscribe_events")["subscriptionId"]
    # The simulated list is left as it was, as SnowLuma's is for up to a minute.
    bot.emit(notice | {"notice_type": "group_admin", "sub_type": "set", "user_id": 20004})
    bot.emit(notice | {"notice_type": "group_ban", "sub_type": "ban", "user_id": 20005, "duration": 3600})
    ai.events(subscription, 2)
    for user_id, reason in (20004, "owner or admin"), (20005, "shorten a mute"):
        assert ai.ask("mute_group_member", group_id=30001, user_id=user_id, duration=60).get("requireConfirmation")
        assert reason in str(rig.api.pending()[-1]["warnings"])
