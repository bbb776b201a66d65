"""The real command on a real terminal."""

import asyncio
import base64
import re
import shutil
import subprocess
import uuid

import psutil
import pytest

from doorward_tui.console.panels.pending import STEADY_SECONDS
from tests.console.terminal import Terminal
from tests.support import eventually, wait_until
from tests.support.daemon import DOORWARD
from tests.support.scene import body, send

pytestmark = pytest.mark.anyio


class Tmux:
    def __init__(self, env):
        self.command, self._env = ["tmux", "-u", "-f", "/dev/null", "-L", f"doorward-{uuid.uuid4().hex}"], env

    def __call__(self, *arguments):
        return subprocess.run(
            [*self.command, *arguments], env=self._env, capture_output=True, text=True, check=False
        ).stdout

    def open(self):
        self("new-session", "-d", "-s", "console", "-x", "80", "-y", "24", f"exec {DOORWARD}")
        return psutil.Process(int(self("display-message", "-p", "-t", "console", "#{pane_pid}")))

    async def sees(self, text):
        await eventually(lambda: text in self("capture-pane", "-p", "-t", "console"))

    def press(self, key):
        self("send-keys", "-t", "console", key)

    async def approve(self, message):
        await self.sees(message["message"])
        await asyncio.sleep(STEADY_SECONDS)  # a person reads the card
        self.press("a")


@pytest.fixture
def tmux(scene):
    if not shutil.which("tmux"):
        pytest.skip("tmux is not installed")
    server = Tmux(scene.daemon.env)
    server("start-server", ";", "set-option", "-s", "exit-empty", "off")
    yield server
    server("kill-server")


async def test_a_resize_is_followed_although_columns_and_lines_are_exported(tmux):
    tmux("new-session", "-d", "-s", "console", "-x", "100", "-y", "40", f"COLUMNS=100 LINES=40 exec {DOORWARD}")
    await tmux.sees("7 Workbench")
    tmux("resize-window", "-t", "console", "-x", "45", "-y", "20")
    await tmux.sees("1 Pending  2  3  4  5  6  7")
    await tmux.sees("? help")


async def test_a_journey_in_tmux(scene, tmux):
    first, second = send(), send()
    console = tmux.open()
    await tmux.sees("Nothing is waiting")
    async with scene.client() as client:
        call = asyncio.ensure_future(body(client, "send_message", first))
        await tmux.approve(first)
        assert "data" in await call

        call = asyncio.ensure_future(body(client, "send_message", second))
        await tmux.sees(second["message"])
        await eventually(lambda: tmux("display-message", "-p", "-t", "console", "#T") == "(1 pending) Doorward\n")
        tmux("kill-session", "-t", "console")
        await eventually(lambda: not console.is_running() or console.status() == psutil.STATUS_ZOMBIE)

        tmux.open()
        await tmux.approve(second)
        result = await call
        if "confirmToken" in result:  # the hold may have ended with the console
            await body(client, "send_message", second, confirm_token=result["confirmToken"])
    assert (scene.times_sent(first), scene.times_sent(second)) == (1, 1)

    with Terminal([*tmux.command, "attach", "-t", "console"], scene.daemon.env) as outer:
        outer.expect("Pending")
        for key, landmark in (("5", "CLIENT"), ("r", "Overlap"), ("Enter", "only time"), ("y", "clipboard")):
            tmux.press(key)
            await tmux.sees(landmark)
        outer.expect("\x1b]52;")
        copied = wait_until(lambda: outer.read(0.05) is None or re.match(rb"\w*;([\w+/=]+)[\a\x1b]", outer.output))
        token = re.search(r"dwt_[\w-]+", base64.b64decode(copied[1]).decode())[0]
        assert tmux("list-buffers") == ""
        tmux.press("v")
        await tmux.sees("Select it with the mouse")
        assert token in tmux("capture-pane", "-p", "-J", "-t", "console")
        tmux.press("Enter")
        await tmux.sees("Connect ai")
        assert token not in tmux("capture-pane", "-p", "-J", "-S", "-", "-t", "console")


def test_input_that_is_not_utf8_is_survived_and_sigterm_restores_the_terminal(scene):
    with Terminal([DOORWARD], scene.daemon.env) as terminal:
        terminal.expect("Nothing is waiting")
        terminal.send("你好".encode("gbk") + b"?")
        terminal.expect("Everywhere")
        terminal.process.terminate()
        terminal.expect("\x1b[?1049l")
        assert terminal.process.wait(10) == 0


@pytest.mark.parametrize("hangs_up", [True, False], ids=["nohup", "no signal"])
async def test_a_stalled_link_slows_nothing_and_a_dropped_one_leaves_no_process(scene, hangs_up):
    command = ["sh", "-c", f"trap '' HUP; exec {DOORWARD}"]
    with Terminal(command, scene.daemon.env, (160, 48), hangs_up=hangs_up) as terminal:
        terminal.expect("Nothing is waiting")
        terminal.send(b"T" * 60)  # each repaints the screen, and nobody reads
        async with scene.client() as client:
            for _ in range(20):
                assert "data" in await body(client, "get_login_info")
        terminal.hang_up()
        await eventually(lambda: terminal.process.poll() is not None)
