import json
import subprocess

from tests.support.daemon import DOORWARD, OPEN
from tests.support.waiting import wait_until

SEND = "call", "send_message", '{"scene_type": "group", "scene_id": 30002, "message": "from a script"}'


def test_a_read_goes_over_the_bridge_or_over_http(cli, daemon, monkeypatch):
    printed = cli.ok("call", "get_group_info", "-", input='{"group_id": 30002}').stdout
    assert json.loads(printed)["data"]["group_name"] == "Sample Ops"
    assert "group_id" in cli.fails("call", "get_group_info")
    issued = cli.json("client", "add", "second")
    assert "--client: ai, second" in cli.fails("call", "get_login_info", status=2)
    assert "DOORWARD_TOKEN" in cli.fails("call", "get_login_info", "--url", issued["url"], status=2)
    monkeypatch.setenv("DOORWARD_TOKEN", issued["token"])
    assert str(cli.json("call", "get_login_info", "--url", issued["url"])["data"]["user_id"]) == "10001"
    cli.ok("client", "revoke", "second")
    assert "revoked" in cli.fails("call", "get_login_info", "--url", issued["url"])


def test_yes_does_not_stand_in_for_the_operator(daemon):
    with subprocess.Popen([DOORWARD, *SEND, "--yes", "--json"], env=daemon.env, stdout=subprocess.PIPE) as calling:
        [card] = wait_until(lambda: [card for card in daemon.api.pending() if card["waiting"]])
        daemon.api.deny(card["id"], "No")
        assert json.load(calling.stdout)["error"] == "denied"
    assert calling.returncode == 1


def test_a_call_that_is_held_for_the_operator_says_so_at_once(daemon):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with daemon.operator_present(), subprocess.Popen([DOORWARD, *SEND], env=daemon.env, **pipes) as calling:
        assert calling.stderr.readline() == "Waiting for the operator's decision.\n"
        [card] = daemon.api.pending()
        daemon.api.deny(card["id"], "No")
        assert "Waiting" not in calling.stderr.read()
    steps = daemon.api.history_detail(card["call_id"])["steps"]
    assert [step["outcome"] for step in steps] == ["pending", "denied"]


def test_a_client_that_confirms_its_own_calls_needs_a_yes(cli, daemon, shared, bot):
    daemon.configure(bots={"main": shared[2]}, clients={"ai": {"confirm": "token"}}, policy=OPEN)
    sent = len(bot.world.history(group_id=30002))
    assert "Add --yes" in cli.fails(*SEND)
    cli.ok(*SEND, "--yes")
    assert [message.text for message in bot.world.history(group_id=30002)[sent:]] == ["from a script"]
