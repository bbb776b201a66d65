"""`doctor` and `service`."""

import json

from doorward.simulator import Simulator
from tests.support.daemon import bot_config


def test_doctor_names_each_fault_with_its_remedy(cli, daemon, bot):
    daemon.paths.config.chmod(0o600)
    assert cli.json("doctor")["ok"]
    with Simulator(token="another-token") as locked:
        daemon.configure(bots={"main": bot_config(bot, token=bot.token), "locked": bot_config(locked, token="wrong")})
        daemon.paths.config.chmod(0o644)
        result = cli.run("doctor", "--json")
    found = {check["check"]: check for check in json.loads(result.stdout)["checks"]}
    assert result.exit_code == 1
    assert {name for name, check in found.items() if check["state"] == "fail"} == {"files", "bot locked"}
    assert f"chmod go= {daemon.paths.config}" in found["files"]["remedy"]
    assert "set-token locked" in found["bot locked"]["remedy"]
    assert "fileLog" in found["log of main"]["remedy"]
    assert {"keyring", "port", "lingering", "clipboard"} <= found.keys()


def test_doctor_finds_a_keyring_that_does_not_work(cli, daemon):
    daemon.configure(server={"secrets": "keyring"})
    assert "fail  keyring" in cli.run("doctor").stdout
