"""`doctor` and `service`."""

import shutil
import subprocess
from pathlib import Path

import pytest

from doorward.paths import Paths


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
