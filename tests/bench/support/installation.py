"""A running installation after a week of use, at a given scale: what the commands and the console are timed on."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from doorward.simulator import Simulator
from tests.bench.record import CLIENTS, fill
from tests.bench.support.workload import GROUP, LOG_LINE, Workload
from tests.endpoint.wire import Http
from tests.interop import test_sign_in
from tests.sources.upstream.rough import Rough, tool, trust
from tests.support import OPEN, Daemon, bot_config, wait_until

# What a scale of 1 stands for, beside the bots' sizes in `workload.py`.
USUAL = {
    "calls in the week": 10_000,
    "clients": len(CLIENTS),
    "rules": 10,
    "operators": 2,
    "upstream tools": 30,
    "pending calls": 10,
}
CLIENT = CLIENTS[0]
DRAFT = '[[rules]]\ntool = "send_message"\nwhen = { target = "group:30001" }\nthen = "allow"\nlimit = "10/1h"\n'


class Installation:
    """It has the bot `main` and the upstream `files`, and ends with `stack`. `folder` is for files."""

    def __init__(self, stack, scale):
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.bot = stack.enter_context(Simulator())
        self.work = Workload(scale, self.bot)
        self.size = self.work.size | {name: max(1, usual * scale) for name, usual in USUAL.items()}
        self.draft = self.write("draft.toml", DRAFT)
        log = self.write("bot.log", LOG_LINE * self.size["log lines"])
        names = ["read_text_file", *(f"read_{number}" for number in range(1, self.size["upstream tools"]))]
        self.upstream = Rough(self.folder / "upstream", *map(tool, names))
        more_clients = [f"client{number}" for number in range(len(CLIENTS), self.size["clients"])]
        self.daemon = Daemon(
            self.folder / "data",
            bots={"main": bot_config(self.bot, log_file=str(log))},
            upstreams={"files": self.upstream.config(tiers=dict.fromkeys(names, "read"))},
            clients={name: {"sources": ["main", "files"]} for name in (*CLIENTS, *more_clients)},
            operators={f"operator{number}": self._operator() for number in range(self.size["operators"])},
            rules=[_rule(number) for number in range(self.size["rules"])],
            policy={**OPEN, "hold_seconds": 0},
        )
        self.daemon.paths.config.chmod(0o600)
        self.daemon.command.append("detached")
        fill(self.daemon.paths.record, self.size["calls in the week"], days=6.9)
        self.api = stack.enter_context(self.daemon).api
        trust(self.daemon, "files")
        self.daemon.wait_for_sources()
        for _ in range(self.size["requests"]):
            self.work.friend_request()

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name

    def fill_queue(self):
        for number in range(self.size["pending calls"]):
            self.ask("send_message", self.message(), CLIENTS[number % len(CLIENTS)])

    def message(self):
        return {"scene_type": "group", "scene_id": GROUP, "message": self.work.text()}

    def batch(self):
        return {
            "calls": [{"tool": "send_message", "arguments": self.message()} for _ in range(self.size["batch rows"])]
        }

    def ask(self, tool, arguments, client=CLIENT):
        """Leaves a pending call, and gives its card."""
        with Http(self.daemon, name=client) as http:
            call_id = http.call(tool, arguments).json()["result"]["structuredContent"]["callId"]
        return next(card for card in self.api.pending() if card["call_id"] == call_id)

    def sent_batch(self):
        """The id of a batch of messages that has just run."""
        card = self.ask("call_batch", self.batch())
        self.api.approve(card["id"])
        wait_until(lambda: self.api.history_detail(card["call_id"])["row"]["outcome"] == "ok")
        return card["call_id"]

    def _operator(self):
        return {"bot": "main", "user_id": self.work.new_friend()}


@contextmanager
def hosted_upstream(apis):
    """Gives these daemons the upstream `hosted`, on loopback, which asks for OAuth. False if it is not installed."""
    modules = test_sign_in.MODULES
    if not (modules / "oidc-provider").exists():
        print("Signing in is not timed: run scripts/interop once, to install its server.")
        yield False
        return
    node = shutil.which("node", path=f"{modules.parents[1] / 'node/bin'}{os.pathsep}{os.environ['PATH']}")
    command = [node, Path(test_sign_in.__file__).with_name("hosted_server.mjs"), modules]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            url = next(line for line in process.stdout if line.startswith("http")).strip()
            for api in apis:
                api.add_upstream("hosted", {"url": url})
            yield True
            for api in apis:
                api.remove_source("hosted")
        finally:
            process.kill()


def _rule(number):
    """It concerns the tool that is called, but another chat."""
    return {"tool": "send_message", "when": {"scene_id": 900_000 + number}, "then": ("allow", "ask")[number % 2]}
