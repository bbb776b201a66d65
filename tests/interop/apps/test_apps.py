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

pytestmark = pytest.mark.timeout(900)

# These pauses are what is tested: they outlast the apps' own patience.
HELD_SECONDS = 65  # Cline's usual time-out is 60
LOCKDOWN_SECONDS = 45  # apps retry a lost stream for up to half a minute; Gemini waits 60 for its model
RETRIES, RETRY_SECONDS = 12, 5
SCENARIOS = ["read", "long pages", "approved while held", "denied", "restart", "lockdown", "approved after the turn"]


class Script:
    """Each scenario yields the model's tool calls, and returns whether it went as it should."""

    def __init__(self, scene, form):
        self.scene = scene
        self.form = form
        self.passed = dict.fromkeys(SCENARIOS, False)
        self.delays = {}  # for how many seconds the app still failed once Doorward was back
        self.transcript = []
        self.queued = send("30001")

    def play(self):
        self.passed["read"] = yield from self.read()
        self.passed["long pages"] = (yield from self.page_of_members()) and (yield from self.page_of_log())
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

    def page_of_members(self):
        """The model must see as many members as the offset of the next page passes over."""
        shown = yield from self.call("get_group_member_list", {"group_id": "30003", "limit": 200})
        next_offset = int(re.search(r"next_offset\W+(\d+)", shown)[1])
        return shown.count("user_id") in (next_offset, 2 * next_offset)  # Cline shows two copies

    def page_of_log(self):
        """The model must see every line from the page's first to the log's last."""
        shown = yield from self.call("read_logs", {"lines": 200})
        numbers = [int(number) for number in re.findall(r"line-(\d+)-", shown)]
        if not numbers:
            return False
        page = list(range(numbers[0], 200))
        return numbers in (page, page * 2)

    def approved_while_held(self):
        message = send("30001")
        reply = yield from self.held_call(message, self.scene.api.approve, HELD_SECONDS)
        return "message_id" in reply and self.scene.times_sent(message) == 1

    def denied(self):
        message = send("30001")
        reply = yield from self.held_call(message, lambda card: self.scene.api.deny(card, "not today"), 0)
        return "not today" in reply and self.scene.times_sent(message) == 0

    def held_call(self, message, decide, seconds):
        def operate():
            # It is None for an app that does not report a cancel.
            [card] = wait_until(lambda: [card for card in self.scene.api.pending() if card["waiting"] is not False])
            time.sleep(seconds)
            decide(card["id"])

        with self.scene.daemon.operator_present(), ThreadPoolExecutor() as operator:
            operator.submit(operate)
            return (yield from self.call("send_message", message))

    def restart(self):
        self.scene.daemon.stop()
        meanwhile = yield from self.call("get_group_list", {})
        self.scene.daemon.start().wait_for_sources()
        return (yield from self.recovers("restart")) and self.was_refused(meanwhile, "doorward start")

    def lockdown(self):
        self.scene.daemon.cli("lockdown")
        meanwhile = yield from self.call("get_group_info", {"group_id": "30001"})
        time.sleep(LOCKDOWN_SECONDS)
        self.scene.api.set_switch("enabled", True)
        self.scene.api.set_switch("read_only", False)
        return (yield from self.recovers("lockdown")) and self.was_refused(meanwhile, "switched off")

    def recovers(self, scenario):
        """An app may reconnect in its own time. The arguments vary, since apps end a run that repeats itself."""
        for attempt in range(RETRIES):
            if "示例开发群" in (yield from self.call("get_group_list", {"limit": 10 + attempt})):
                self.delays[scenario] = attempt * RETRY_SECONDS
                return True
            time.sleep(RETRY_SECONDS)
        return False

    def start_late(self):
        meanwhile = yield from self.call("get_group_list", {})
        self.scene.daemon.start().wait_for_sources()
        has_recovered = yield from self.recovers("started first")
        self.passed = {"started first": has_recovered and self.was_refused(meanwhile, "doorward start")}

    def was_refused(self, reply, cause):
        """Over HTTP the port is closed, so the words are the app's own."""
        return "示例开发群" not in reply and (self.form == "http" or cause in reply)

    def approve_after_the_turn(self):
        cards = self.scene.api.pending()
        if len(cards) == 1 and self.scene.times_sent(self.queued) == 0:
            self.scene.api.approve(cards[0]["id"])
            self.passed["approved after the turn"] = wait_until(lambda: self.scene.times_sent(self.queued)) == 1


def printed_config(daemon, app, form, *options):
    token = json.loads(daemon.cli("--json", "client", "add", "ai", "--app", app, *options).stdout)["token"]
    snippet = json.loads(daemon.cli("--json", "client", "config", "ai", "--app", app, "--form", form).stdout)
    return snippet | {"text": snippet["text"].replace(TOKEN_PLACEHOLDER, token)}


@pytest.fixture
def scene(tmp_path):
    log = tmp_path / "bot.log"
    log.write_text("".join(f"""line-{number}- {'群消息 "quoted" ' * 15}\n""" for number in range(200)))
    with (
        Simulator() as bot,
        Simulator() as unused_bot,
        Daemon(tmp_path / "data", bots={"main": bot_config(bot, log_file=str(log))}, policy=OPEN) as daemon,
    ):
        bot.add_members(30003, 300)
        yield Scene(daemon.wait_for_sources(), bot, unused_bot)


def check(title, script, model, home):
    print(f"{title}: {script.passed}, seconds until it was back: {script.delays}")
    assert all(script.passed.values()), "\n".join(
        [*script.transcript, repr(model.failure), home.log.read_text()[-1500:]]
    )


@pytest.mark.parametrize("form", ["http", "stdio"])
@pytest.mark.parametrize("app", LAUNCHERS)
def test_an_app_gets_through_every_scenario(scene, app, form, tmp_path):
    home, script = AppHome(tmp_path / "home"), Script(scene, form)
    with ScriptedModel(script.play()) as model:
        LAUNCHERS[app](home, printed_config(scene.daemon, app, form), model.url)
    if model.failure is None:
        script.approve_after_the_turn()
    check(f"{app} over {form}", script, model, home)


@pytest.mark.parametrize("app", LAUNCHERS)
def test_an_app_can_be_started_before_the_daemon(scene, app, tmp_path):
    home, script = AppHome(tmp_path / "home"), Script(scene, "stdio")
    snippet = printed_config(scene.daemon, app, "stdio")
    with ScriptedModel(script.read()) as model:  # an earlier run, which leaves the bridge its list of tools
        LAUNCHERS[app](AppHome(tmp_path / "earlier"), snippet, model.url)
    scene.daemon.stop()
    with ScriptedModel(script.start_late()) as model:
        LAUNCHERS[app](home, snippet, model.url)
    check(f"{app} over stdio", script, model, home)


@pytest.mark.parametrize("app", ["codex", "gemini", "opencode"])
def test_in_token_mode_the_app_does_not_call_without_its_user(scene, app, tmp_path):
    """With no screen there is nobody to ask, so an app that would ask sends nothing."""
    script = Script(scene, "http")
    snippet = printed_config(scene.daemon, app, "http", "--confirm", "token")
    with ScriptedModel(script.call("send_message", send("30001"))) as model:
        LAUNCHERS[app](AppHome(tmp_path / "home"), snippet, model.url)
    assert model.is_started
    assert scene.api.permissions()["clients"][0]["last_used_at"]
    assert scene.api.history({"kinds": ["call"]}) == []
