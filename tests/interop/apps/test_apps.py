"""Real AI apps on a scripted model. Each app is started once, and goes through every scenario in that one run."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from doorward.simulator import Simulator
from doorward_tui.text.client_config import TOKEN_PLACEHOLDER
from tests.interop.apps.launchers import LAUNCHERS, AppHome
from tests.interop.apps.scripted_model import ScriptedModel
from tests.support import Daemon, wait_until
from tests.support.daemon import OPEN, bot_config
from tests.support.scene import Scene, send

# These pauses are what is tested: they outlast the apps' own patience.
HELD_SECONDS = 65  # Cline's usual time-out is 60
LOCKDOWN_SECONDS = 45  # apps retry a lost stream for up to half a minute; Gemini waits 60 for its model
SCENARIOS = ["read", "long page", "approved while held", "denied", "restart", "lockdown", "approved after the turn"]


class Script:
    """Each scenario yields the model's tool calls, and returns whether it went as it should."""

    def __init__(self, scene, form):
        self.scene = scene
        self.form = form
        self.passed = dict.fromkeys(SCENARIOS, False)
        self.transcript = []
        self.queued = send()

    def play(self):
        self.passed["read"] = yield from self.read()
        self.passed["long page"] = yield from self.long_page()
        self.passed["approved while held"] = yield from self.approved_while_held()
        self.passed["denied"] = yield from self.denied()
        self.passed["restart"] = yield from self.restart()
        self.passed["lockdown"] = yield from self.lockdown()
        reply = yield from self.call("send_message", self.queued)
        assert "queued" in reply

    def call(self, tool, arguments):
        result = yield tool, arguments
        self.transcript.append(f"{tool} ({len(result)} characters): {result[:300]}")
        return result

    def read(self):
        return "示例开发群" in (yield from self.call("get_group_list", {}))

    def long_page(self):
        """The model must see every line from the page's first to the log's last."""
        shown = yield from self.call("read_logs", {"lines": 200})
        numbers = [int(number) for number in re.findall(r"line-(\d+)-", shown)]
        if not numbers:
            return False
        page = list(range(numbers[0], 200))
        return numbers in (page, page * 2)  # Cline shows two copies

    def approved_while_held(self):
        message = send()
        reply = yield from self.held_call(message, self.scene.api.approve, HELD_SECONDS)
        return "message_id" in reply and self.scene.times_sent(message) == 1

    def denied(self):
        message = send()
        reply = yield from self.held_call(message, lambda card: self.scene.api.deny(card, "not today"), 0)
        return "not today" in reply and self.scene.times_sent(message) == 0

    def held_call(self, message, decide, seconds):
        def operate():
            [card] = wait_until(lambda: [card for card in self.scene.api.pending() if card["waiting"]])
            time.sleep(seconds)
            decide(card["id"])

        with self.scene.daemon.operator_present(), ThreadPoolExecutor() as operator:
            operator.submit(operate)
            return (yield from self.call("send_message", message))

    def restart(self):
        self.scene.daemon.stop()
        meanwhile = yield from self.call("get_group_list", {})
        self.scene.daemon.start().wait_for_sources()
        return (yield from self.read()) and self.was_refused(meanwhile, "doorward start")

    def lockdown(self):
        self.scene.daemon.cli("lockdown")
        meanwhile = yield from self.call("get_group_info", {"group_id": 30001})
        time.sleep(LOCKDOWN_SECONDS)
        self.scene.api.set_switch("enabled", True)
        self.scene.api.set_switch("read_only", False)
        return (yield from self.read()) and self.was_refused(meanwhile, "switched off")

    def was_refused(self, reply, cause):
        """Over HTTP the port is closed, so the words are the app's own."""
        return "示例开发群" not in reply and (self.form == "http" or cause in reply)

    def approve_after_the_turn(self):
        cards = self.scene.api.pending()
        if len(cards) == 1 and self.scene.times_sent(self.queued) == 0:
            self.scene.api.approve(cards[0]["id"])
            self.passed["approved after the turn"] = wait_until(lambda: self.scene.times_sent(self.queued)) == 1


def printed_config(daemon, app, form):
    token = json.loads(daemon.cli("--json", "client", "add", "ai", "--app", app).stdout)["token"]
    snippet = json.loads(daemon.cli("--json", "client", "config", "ai", "--app", app, "--form", form).stdout)
    return snippet | {"text": snippet["text"].replace(TOKEN_PLACEHOLDER, token)}


@pytest.mark.parametrize("form", ["http", "stdio"])
@pytest.mark.parametrize("app", LAUNCHERS)
def test_an_app_gets_through_every_scenario(app, form, tmp_path):
    home = AppHome(tmp_path / "home")
    log = tmp_path / "bot.log"
    log.write_text("".join(f"""line-{number}- {'群消息 "quoted" ' * 15}\n""" for number in range(200)))
    with (
        Simulator() as bot,
        Simulator() as unused_bot,
        Daemon(tmp_path / "data", bots={"main": bot_config(bot, log_file=str(log))}, policy=OPEN) as daemon,
    ):
        script = Script(Scene(daemon.wait_for_sources(), bot, unused_bot), form)
        with ScriptedModel(script.play()) as model:
            LAUNCHERS[app](home, printed_config(daemon, app, form), model.url)
        if model.failure is None:
            script.approve_after_the_turn()
    print(f"{app} over {form}: {script.passed}")
    details = "\n".join([*script.transcript, repr(model.failure), home.log.read_text()[-1500:]])
    (tmp_path / "transcript.txt").write_text(details)
    assert all(script.passed.values()), details
