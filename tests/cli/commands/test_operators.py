from doorward.simulator import Simulator
from tests.support.phone import OperatorPhone


def test_an_operator_is_added_tested_listed_and_removed_with_no_daemon_running(fresh):
    assert "no bot yet" in fresh.fails("operator", "add", "lin", "--user-id", "20001", status=2)
    with Simulator() as bot:
        phone = OperatorPhone(bot)
        fresh.ok("bot", "add", "main", bot.ws_url)
        assert "guarded bot" in fresh.fails("operator", "add", "lin", "--user-id", str(bot.world.account))
        fresh.ok("operator", "add", "lin", "--user-id", " 20001", "--tiers", "write，Dangerous")
        assert "that lin may decide" in phone.messages[0]
    (listed,) = fresh.json("operator", "list")
    assert (listed["user_id"], listed["tiers"]) == ("20001", ["write", "dangerous"])
    assert "The test failed" in fresh.fails("operator", "test", "lin")
    fresh.ok("operator", "remove", "lin")
    assert "lin" not in fresh.config().get("operators", {})
