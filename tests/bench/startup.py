"""How soon the daemon is ready, and how large it is then, beside Python importing the MCP SDK alone."""

import subprocess
import sys
import time
from statistics import median

from doorward.simulator import Simulator
from tests.bench.support.daemons import quiet_daemon
from tests.bench.support.usage import rss_megabytes
from tests.support import bot_config

ROUNDS = 7
# Like a detached daemon, it closes its output once it is ready.
SDK_ALONE = [sys.executable, "-c", "import mcp, os, sys; os.close(1); sys.stdin.read()"]


def measure(command, env):
    began = time.perf_counter()
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.read()
        figures = (time.perf_counter() - began) * 1000, rss_megabytes(process)
        assert process.poll() is None, "it ended"
        process.terminate()
    return figures


def main():
    with Simulator() as bot, quiet_daemon(bots={"main": bot_config(bot)}) as daemon:
        daemon.stop()
        rounds = [[measure(command, daemon.env) for command in (SDK_ALONE, daemon.command)] for _ in range(ROUNDS)]
    print(f"Median of {ROUNDS} interleaved runs.\n{'':24}{'ready ms':>10}{'RSS MB':>8}")
    for name, runs in zip(("import mcp", "the daemon, with a bot"), zip(*rounds, strict=True), strict=True):
        ready, size = map(median, zip(*runs, strict=True))
        print(f"{name:24}{ready:10.0f}{size:8.0f}")


if __name__ == "__main__":
    main()
