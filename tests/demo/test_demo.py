import os
import subprocess

import psutil
import pytest

from doorward.api.client import OperatorApi
from doorward_tui.demo import running_demo
from tests.cli.terminal import Terminal
from tests.support.daemon import DOORWARD
from tests.support.waiting import wait_until


def environment(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("demo")
    return scratch, {**os.environ, "TMPDIR": str(scratch), "DOORWARD_DATA_DIR": str(scratch / "own")}


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(("language", "passed"), [("en", "ok"), ("zh", "成功")])
def test_without_a_terminal_it_checks_itself_and_leaves_nothing(tmp_path_factory, language, passed):
    scratch, env = environment(tmp_path_factory)
    env["DOORWARD_LANG"] = language
    finished = subprocess.run([DOORWARD, "demo"], env=env, input="", capture_output=True, text=True, check=False)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert [line.split()[0] for line in finished.stdout.splitlines()] == [passed] * 11
    assert not list(scratch.iterdir())


def test_the_story_goes_on_after_decisions_and_a_lockdown():
    def waiting(tool):
        return wait_until(lambda: [card for card in api.pending() if card["tool"] == tool and card["waiting"]])[0]

    with running_demo(pace=0.01) as demo, OperatorApi(demo.paths) as api:
        api.deny(waiting("mute_group_member")["id"])
        assert "10 minutes" in waiting("mute_group_member")["summary"]
        api.lock_down()
        api.set_switch("read_only", False)
        api.set_switch("enabled", True)
        api.approve(waiting("send_message")["id"])
        wait_until(lambda: any("Thanks" in message.text for message in demo.bot.world.history(group_id=30001)))
    assert not demo.paths.root.exists()


def test_killing_the_console_leaves_no_process_and_no_folder(tmp_path_factory):
    scratch, env = environment(tmp_path_factory)
    with Terminal([DOORWARD, "demo"], env) as terminal:
        terminal.expect("Send a message")
        started = psutil.Process(terminal.process.pid).children(recursive=True)
        terminal.process.kill()
    assert len(started) >= 3  # the supervisor, the daemon and the notes server
    wait_until(lambda: not any(map(is_alive, started)) and not list(scratch.iterdir()))
