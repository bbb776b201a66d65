import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from doorward import __version__
from doorward.paths import spare_folder
from doorward_tui.launch import daemon_for_one_command, is_running, start_daemon
from tests.support.daemon import DOORWARD, NO_KEYRING, Daemon
from tests.support.waiting import wait_until


def write_config(cli, text):
    cli.paths.create()
    cli.paths.config.write_text(text)


def test_status_has_the_same_keys_with_and_without_a_daemon(cli, fresh):
    stopped = fresh.json("status")
    assert not fresh.paths.root.exists()
    assert stopped.keys() == cli.json("status").keys()
    assert [stopped[key] for key in ("running", "pid", "url", "enabled", "read_only")] == [
        False,
        None,
        None,
        False,
        True,
    ]
    write_config(fresh, '\ufeff[server]\r\nenabled = "true"\r\n[policy]\r\nread_only = false\r\n')
    assert fresh.json("status").items() >= {"enabled": True, "read_only": False, "allow_dangerous": False}.items()
    assert fresh.ok("status", "--short").stdout == "doorward: stopped\n"
    assert cli.ok("status", "--short").stdout == "doorward: dangerous\n"


@pytest.mark.parametrize("line", ["grant list", "reload", "set read_only false --for 5m --yes", "history -f"])
def test_what_needs_a_daemon_says_that_none_runs(fresh, line):
    assert "not running" in fresh.fails(*line.split())


def test_racing_starts_wait_for_a_temporary_daemon_and_make_one_lasting_one(fresh):
    write_config(fresh, "[server]\nenabled = true\n")
    with ThreadPoolExecutor() as pool:
        with daemon_for_one_command(fresh.paths):
            starts = [pool.submit(start_daemon, fresh.paths) for _ in range(3)]
            assert fresh.json("status")["running"] is False
        for start in starts:
            start.result()
    status = fresh.json("start")
    assert status["url"].endswith("/mcp")
    assert os.getsid(status["pid"]) == status["pid"]
    assert fresh.json("stop")["stopped"] is True
    assert fresh.json("stop")["stopped"] is False
    wait_until(lambda: not psutil.pid_exists(status["pid"]))


def test_a_faulty_config_fails_start_and_doctor_in_the_daemons_words(fresh):
    write_config(fresh, "[policy]\nread_onyl = true\n")
    assert "policy.read_onyl: unknown key. Did you mean read_only?" in fresh.fails("start")
    assert "policy.read_onyl" in fresh.run("doctor").stdout


def test_a_change_that_no_daemon_would_keep_is_not_called_in_force(fresh):
    write_config(fresh, "[server]\nenabled = true\n")
    (fresh.paths.root / ".config.toml.new").symlink_to(
        fresh.paths.root / "missing/draft"
    )  # saving fails, also for root
    (fresh.paths.root / ".unsaved-changes.new").mkdir()  # so no space can be reserved either
    spare = spare_folder(fresh.paths.root)
    (spare / ".unsaved-changes.new").mkdir(parents=True)
    message = fresh.fails("lockdown")
    assert "nothing was changed" in message
    assert "in force" not in message


def test_a_taken_port_fails_start_and_reload_but_leaves_the_daemon_up(fresh):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        write_config(fresh, f"[server]\nenabled = true\nport = {port}\n")
        assert str(port) in fresh.fails("start")
        assert str(port) in fresh.fails("reload")
        assert f"{port} cannot be used" in fresh.run("doctor").stdout
    assert fresh.json("reload")["url"] == f"http://127.0.0.1:{port}/mcp"


def test_serve_runs_in_the_foreground_until_it_is_stopped(fresh):
    write_config(fresh, "")
    with subprocess.Popen([DOORWARD, "serve", "--data-dir", fresh.paths.root], env=os.environ | NO_KEYRING) as serving:
        wait_until(lambda: is_running(fresh.paths))
        assert fresh.json("status")["pid"] == serving.pid
        fresh.ok("stop")
    assert serving.returncode == 0


OLDER_DAEMON = """
import doorward
doorward.__version__ = "0.0.1"
from doorward import daemon
from doorward.control.operations import OPERATIONS
del OPERATIONS["report"]
daemon.main()
"""


def test_a_daemon_of_another_version_is_named_and_can_be_locked_down(fresh):
    older = Daemon(fresh.paths.root, clients={"ai": {}})
    older.command = [sys.executable, "-c", OLDER_DAEMON]
    advice = f"The daemon is Doorward 0.0.1, but {__version__} is installed"
    with older:
        assert advice in fresh.fails("report")
        assert advice in fresh.ok("status").stdout
        assert advice in fresh.ok("start").stderr
        assert advice in fresh.run("doctor").stdout
        fresh.ok("lockdown")
        assert not older.api.status()["enabled"]
        fresh.ok("stop")


def test_the_package_runs_as_a_module():
    printed = subprocess.check_output([sys.executable, "-m", "doorward_tui", "--version"], text=True)
    assert printed == f"doorward {__version__}\n"
