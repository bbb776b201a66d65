"""`doctor` and `service`."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from doorward.paths import Paths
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


def test_a_user_unit_is_installed_and_not_replaced_unasked(fresh, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    unit = Path(fresh.json("service", "--install")["path"])
    assert unit == tmp_path / "systemd/user/doorward.service"
    assert unit.read_text() == fresh.ok("service").stdout
    assert f"--data-dir {fresh.paths.root} serve" in unit.read_text()
    assert "Replace" in fresh.fails("service", "--install", "--credential", "bot=/etc/bot-token")


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_accepts_the_system_unit_for_an_awkward_folder(fresh, tmp_path):
    fresh.paths = Paths(tmp_path / '100% "my" $data')
    unit = tmp_path / "doorward.service"
    unit.write_text(fresh.ok("service", "--system", "--run-as", "root", "--credential", "bot=/etc/bot-token").stdout)
    assert r'100%% \"my\" $$data" serve' in unit.read_text()
    checked = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True, check=False)
    assert checked.returncode == 0
    assert "doorward.service" not in checked.stderr
