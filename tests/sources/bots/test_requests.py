from contextlib import closing

import pytest

from tests.sources.bots.rig import Rig, shared_daemon
from tests.sources.bots.scripted import scripted_bot
from tests.support import wait_until


def test_requests_outlive_the_daemon_and_fill_their_cards(tmp_path):
    with shared_daemon(tmp_path) as parts, closing(Rig(*parts)) as rig:
        bot = rig.bot("main")
        rig.apply(clients={"ai": {}})
        bot.world.users[20009] = "Erin"
        bot.request_join(20009, 30001, "first try")
        flag = bot.request_join(20009, 30001, "I know 小明")
        bot.request_friend(20010)
        bot.emit({"post_type": "notice", "notice_type": "friend_add", "user_id": 20010})
        bot.admin_kicks(20001, 20004, 30001)
        wait_until(lambda: rig.notes("moderation", target="20004"))
        rig.daemon.stop()
        rig.daemon.start().wait_for_sources()

        ai = rig.client()
        [row] = ai.data("list_requests")
        assert {"flag": flag, "type": "request", "user_id": "20009", "group_id": "30001"}.items() <= row.items()
        ai.ask("handle_group_request", flag=flag, type="request", approve=False, reason="full")
        summary = 'Turn down the request of "Erin" (20009) to join "示例开发群" (30001)'
        [card] = wait_until(lambda: [card for card in rig.api.pending() if card["summary"] == summary])
        fields = {field["label"]: field["text"] for field in card["fields"]}
        assert (fields["Applicant"], fields["Comment"], fields["Reason"]) == ('"Erin" (20009)', "I know 小明", "full")
        assert len(rig.notes("request", target="user:20009")) == 2
        assert rig.notes("moderation", target="user:20001") == rig.notes("moderation", target="user:20004")


def test_a_damaged_file_is_reported_and_left_alone(rig):
    path = rig.daemon.paths.requests / "damaged.json"
    path.parent.mkdir(exist_ok=True)
    path.write_text("{")
    bot = rig.bot("damaged")
    rig.apply()
    ai, flag = rig.client(), bot.request_friend(20009)
    wait_until(lambda: rig.notes("request", source="damaged"))
    assert "damaged" in ai.call("list_requests")["message"]
    assert path.read_text() == "{"
    path.unlink()
    assert [row["flag"] for row in ai.data("list_requests")] == [flag]
    wait_until(path.exists)


def flags(ai):
    return [row["flag"] for row in ai.data("list_requests")]


def accept(ai, flag):
    return ai.call("handle_group_request", flag=flag, type="request", approve=True)


@pytest.mark.parametrize("implementation", ["napcat", "llonebot", "gocqhttp"])
def test_missed_requests_are_found_and_answered_ones_closed(rig, implementation):
    name = f"missed-{implementation}"
    bot = rig.bot(name, implementation)
    bot.admin_refuses(bot.request_join(20011, 30001))
    bot.request_join(20009, 30001, "while it was stopped")
    bot.invite(20002, 10001, 30009)
    rig.apply()
    wait_until(lambda: len(rig.notes("request", source=name)) == 2)  # on connecting, before any client asks
    ai = rig.client()
    rows = ai.data("list_requests")
    assert [(row["type"], row["user_id"], row["group_id"], row["comment"]) for row in rows] == [
        ("request", "20009", "30001", "while it was stopped"),
        ("invitation", "20002", "30009", ""),
    ]
    assert accept(ai, rows[1]["flag"])["error"] == "invalid_arguments"
    assert "data" in accept(ai, rows[0]["flag"])
    assert 20009 in bot.world.groups[30001].members

    flag = bot.request_join(20010, 30001)
    wait_until(lambda: rig.notes("request", source=name, target="user:20010"))
    assert flags(ai) == [rows[1]["flag"], flag]
    bot.admin_refuses(flag)
    assert accept(ai, flag)["error"] == "request_closed"
    assert (flags(ai), len(bot.calls("set_group_add_request"))) == ([rows[1]["flag"]], 1)
    assert len(rig.notes("request", source=name)) == 3


def test_snowluma_is_never_given_a_flag_that_it_would_take_for_another(rig):
    bot = rig.bot("guessing", "snowluma")
    rig.apply()
    ai = rig.client()
    first, second = bot.request_join(20009, 30001), bot.request_join(20010, 30001)
    invitation = bot.invite(20002, 20011, 30001)
    wait_until(lambda: len(flags(ai)) == 3)
    bot.requests.listed[:] = [each for each in bot.requests.listed if each.flag == second]
    for flag in first, invitation, "add:30001:u_UNKNOWN", "1:30001:u_SAMPLE20010":
        assert accept(ai, flag)["error"] == "request_closed"
    assert (bot.calls("set_group_add_request"), flags(ai)) == ([], [second])
    assert "data" in accept(ai, second)
    assert bot.world.groups[30001].members.keys() & {20009, 20010, 20011} == {20010}


def test_on_snowluma_an_invitation_to_one_of_the_bots_groups_is_of_someone_else(rig):
    bot = rig.bot("inviting", "snowluma")
    rig.apply(clients={"ai": {}})
    ai = rig.client()
    flag, own_flag = bot.invite(20002, 20011, 30001), bot.invite(20003, 10001, 30009)
    wait_until(lambda: len(flags(ai)) == 2)
    rows = {row["flag"]: row for row in ai.data("list_requests")}
    assert (rows[flag]["type"], rows[flag]["invited_by"], "user_id" in rows[flag]) == ("request", "20002", False)
    assert ai.ask("handle_group_request", flag=flag, type="invitation", approve=True)["error"] == "invalid_arguments"
    ai.ask("handle_group_request", flag=flag, type="request", approve=True)
    summary = 'Accept the invitation of someone unnamed to "示例开发群" (30001) by "Alice" (20002)'
    [card] = wait_until(lambda: [card for card in rig.api.pending() if card["summary"] == summary])
    assert "does not name" in card["warnings"][0]
    rig.api.approve(card["id"])
    ai.ask("handle_group_request", flag=own_flag, type="invitation", approve=True)
    rig.api.approve(rig.api.pending()[-1]["id"])
    wait_until(lambda: 20011 in bot.world.groups[30001].members and 30009 in bot.world.groups)


def test_a_later_snowluma_says_which_requests_are_open(rig):
    rows = [
        {"group_id": 30001, "requester_uin": user, "checked": user == 20010, "flag": f"slreq:1:{user}:30001:1:0"}
        for user in (20009, 20010)
    ]
    with scripted_bot("SnowLuma", get_group_system_msg=lambda _: {"data": rows}) as rig.tables["later"]:
        rig.apply()
        ai = rig.client()
        assert flags(ai) == [rows[0]["flag"]]
        assert accept(ai, rows[1]["flag"])["error"] == "request_closed"
        assert "data" in accept(ai, rows[0]["flag"])
        assert flags(ai) == []
