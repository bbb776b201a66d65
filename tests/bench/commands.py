"""How long operator commands take, beside importing click and httpx: `python -m tests.bench.commands`."""

import resource
import statistics
import subprocess
import sys
import tempfile
import time

from doorward.simulator import Simulator
from tests.support.daemon import DOORWARD, OPEN, Daemon, bot_config

ROUNDS = 15
TARGET = 1.5
ROWS = 2000
BASELINE = "import click, httpx"
COMMANDS = [
    "status",
    "status --short",
    "pending",
    "client list",
    "client rotate ai",
    "client config ai --app codex",
    "set read_only false",
    "history",
    "history --limit 500",
    "history --search 20002",
    "logs",
    "policy explain ai get_group_list",
    "audit verify",
    "doctor",
    "mcp --client ai",
]


def measure(command, env):
    """Milliseconds on the clock and on the CPU."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    wall, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall * 1000, (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1000


def main():
    lines = {BASELINE: [sys.executable, "-c", BASELINE]} | {line: [DOORWARD, *line.split()] for line in COMMANDS}
    samples = {name: [] for name in lines}
    with (
        tempfile.TemporaryDirectory() as folder,
        Simulator() as bot,
        Daemon(folder, bots={"main": bot_config(bot)}, clients={"ai": {}}, policy=OPEN) as daemon,
    ):
        daemon.paths.config.chmod(0o600)
        daemon.wait_for_sources()
        for _ in range(ROWS):
            daemon.api.run("main", "get_user_info", {"user_id": 20002})
        for _ in range(ROUNDS):
            for name, command in lines.items():
                samples[name].append(measure(command, daemon.env))
    medians = {
        name: [statistics.median(column) for column in zip(*rows, strict=True)] for name, rows in samples.items()
    }
    base_wall, base_cpu = medians[BASELINE]
    print(f"Median of {ROUNDS} interleaved runs, with {ROWS:,} calls on record. Target: under {TARGET}x the first row.")
    print(f"{'':34}{'wall ms':>9}{'ratio':>7}{'CPU ms':>9}{'ratio':>7}")
    for name, (wall, cpu) in medians.items():
        verdict = "  MISSED" if wall / base_wall >= TARGET else ""
        print(f"{name:34}{wall:9.0f}{wall / base_wall:7.2f}{cpu:9.0f}{cpu / base_cpu:7.2f}{verdict}")


if __name__ == "__main__":
    main()
