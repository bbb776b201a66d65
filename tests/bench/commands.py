"""Every operator command, on a usual installation and on one ten times as large: `python -m tests.bench.commands`.

Words after that choose the commands that begin so. `tests/test_benchmarks.py` fails when a command is missing here.
"""

import json
import re
import resource
import shlex
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import ExitStack
from statistics import median

from doorward.simulator import Simulator
from tests.bench.support.installation import CLIENT, Installation, hosted_upstream
from tests.bench.support.usage import cpu_seconds, print_growth, verdict
from tests.interop.test_sign_in import browse
from tests.support.daemon import DOORWARD

ROUNDS = 3
SCALES = 1, 10
TARGET = 1.5
BASELINE = "import click, httpx"

# A {place} is filled by the method of that name in `CommandSite`, before the clock starts.
# These only ask the daemon something, so the target applies to them.
QUICK = [
    "status",
    "status --short",
    "pending",
    "bot list",
    "bot extras main",
    "upstream list",
    "client list",
    "client config {client} --app codex",
    "client scope {client}",
    "client tighten {client} --dry-run",
    "operator list",
    "grant list",
    "policy explain {client} get_group_list",
    "policy tools {client}",
    "report",
    "report --since 7d",
    "metrics",
    "history",
    "history --limit 500",
    "history --search 20002",
    "history --unattended",
    "history --target private:*",
    "history --token 3fa9",
    "logs main",
    "doctor",
    "service",
    "completion bash",
    "mcp --client {client}",
]
# Each round leaves the installation as it found it.
CHANGING = [
    "reload",
    "set read_only false",
    "bot add spare {spare_bot}",
    "bot extras spare --on notices",
    "bot set-token spare --token sample-token --no-check",
    "bot remove spare",
    "bot import {bot_file}",
    "bot remove {imported_bot}",
    "upstream add spare -- {upstream_command}",
    "upstream trust spare --suggested",
    "upstream remove spare",
    "upstream import {servers_file}",
    "upstream remove imported",
    "client add spare",
    "client scope spare --tiers read",
    "client rotate spare --overlap 1h",
    "client end-overlap spare",
    "client revoke spare",
    "operator add spare --bot main --user-id {friend}",
    "operator test spare",
    "operator remove spare",
    "passphrase set --new-file {passphrase_file}",
    "passphrase remove --passphrase-file {passphrase_file}",
    "deny {card}",
    "approve {card} --grant 5m",
    "grant revoke {grant}",
    "undo {sent_batch}",
    "call get_login_info --client {client}",
    "redact {log_file}",
]
SIGNING_IN = ["upstream login hosted", "upstream logout hosted"]
# These read the whole record, or cannot be repeated.
ONCE = [
    "history --after 0",
    "audit export",
    "audit verify",
    "policy replay {draft}",
    "backup {archive}",
    "restore {archive} --revive-all --data-dir {empty_folder}",
    "client tighten {client}",
    "lockdown",
    "stop",
]
NOT_HERE = {
    "tui": "the benchmark `console` times it",
    "start": "the benchmarks `startup` and `pending` time it",
    "serve": "it runs the same daemon as `start`",
    "demo": "it makes its own installation",
}


class CommandSite:
    """An installation, what the commands need on it, and what has been measured there."""

    def __init__(self, stack, scale):
        self.installation = Installation(stack, scale)
        self.installation.fill_queue()
        self.daemon, self.api = self.installation.daemon, self.installation.api
        self.samples = defaultdict(list)  # by line: milliseconds on the clock, of its own CPU, and of the daemon's
        self._spare_bot = stack.enter_context(Simulator())

    def measure(self, line):
        command = [sys.executable, "-c", BASELINE]
        if line != BASELINE:
            filled = re.sub(r"{(\w+)}", lambda place: str(getattr(self, place[1])()), line)
            command = [DOORWARD, "--yes", *shlex.split(filled)]
        daemon_before, own_before, began = cpu_seconds(self.daemon.process), _children_cpu(), time.perf_counter()
        _run(command, self.daemon.env)
        took = time.perf_counter() - began
        figures = took, _children_cpu() - own_before, cpu_seconds(self.daemon.process) - daemon_before
        self.samples[line].append([seconds * 1000 for seconds in figures])

    def figures(self, line):
        return [median(column) for column in zip(*self.samples[line], strict=True)]

    # The places

    def client(self):
        return CLIENT

    def spare_bot(self):
        return self._spare_bot.ws_url

    def bot_file(self):
        server = {"enable": True, "host": "127.0.0.1", "port": int(self.spare_bot().rpartition(":")[2])}
        return self.installation.write("onebot11_10001.json", json.dumps({"network": {"websocketServers": [server]}}))

    def imported_bot(self):
        (name,) = {source["name"] for source in self.api.status()["sources"]} - {"main", "files"}
        return name

    def upstream_command(self):
        launch = self.installation.upstream.launch()
        return shlex.join([launch["command"], *launch["args"]])

    def servers_file(self):
        servers = {"mcpServers": {"imported": self.installation.upstream.launch()}}
        return self.installation.write("servers.json", json.dumps(servers))

    def friend(self):
        return self.installation.work.new_friend()

    def passphrase_file(self):
        file = self.installation.write("passphrase", "a sample passphrase\n")
        file.chmod(0o600)
        return file

    def card(self):
        """In a chat of its own, so that a grant covers no other."""
        arguments = self.installation.message() | {"scene_type": "private", "scene_id": self.friend()}
        return self.installation.ask("send_message", arguments)["id"]

    def grant(self):
        return self.api.permissions()["grants"][0]["id"]

    def sent_batch(self):
        return self.installation.sent_batch()

    def log_file(self):
        return self.installation.folder / "bot.log"

    def draft(self):
        return self.installation.draft

    def archive(self):
        return self.installation.folder / "backup.zip"

    def empty_folder(self):
        return self.installation.folder / "restored"


def _children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _run(command, env):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=env, **pipes) as process:
        typed = b""
        if "login" in command:  # the time includes this stand-in for a browser
            address = next(line for line in process.stdout if line.startswith(b"http"))
            typed = browse(address.decode().strip()).encode() + b"\n"
        _, errors = process.communicate(typed)
    assert process.returncode == 0, (command, errors.decode())


def print_table(usual, large):
    base_wall = usual.figures(BASELINE)[0]
    print(f"Milliseconds, median of {ROUNDS} interleaved runs, or of one. The ratio is to the first row's time.")
    print(f"{'':58}{'usual':>28}{'ten times the usual':>28}{'CPU':>8}")
    print(f"{'':58}" + f"{'time':>7}{'ratio':>7}{'CPU':>7}{'daemon':>7}" * 2 + f"{'grows':>8}")
    growth = {}
    for line in usual.samples:
        both = usual.figures(line), large.figures(line)
        cells = "".join(f"{wall:7.0f}{wall / base_wall:7.2f}{own:7.0f}{daemon:7.0f}" for wall, own, daemon in both)
        growth[line] = sum(both[1][1:]) / sum(both[0][1:])
        print(f"{line:58}{cells}{growth[line]:7.1f}x{verdict(line not in QUICK or both[0][0] < TARGET * base_wall)}")
    print(f"The target for those down to `{QUICK[-1]}` is a ratio under {TARGET} at the usual size.")
    print_growth(growth)


def main(beginnings):
    with ExitStack() as stack:
        sites = [CommandSite(stack, scale) for scale in SCALES]

        def measure(lines):
            for line in lines:
                if line == BASELINE or line.startswith(beginnings):
                    for site in sites:
                        site.measure(line)

        measure([BASELINE, *QUICK, BASELINE, *CHANGING] * ROUNDS)
        with hosted_upstream([site.api for site in sites]) as is_there:
            if is_there:
                measure(SIGNING_IN * ROUNDS)
        measure(ONCE)
    print_table(*sites)


if __name__ == "__main__":
    main(tuple(sys.argv[1:]) or ("",))
