from contextlib import closing

from tests.sources.bots.rig import Rig, shared_daemon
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
