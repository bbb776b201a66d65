"""Reads beside a backup of 1,000,000 calls: `python -m tests.bench.backup [FOLDER]`. A FOLDER keeps the record."""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from doorward.simulator import Simulator
from tests.bench.record import fill
from tests.bench.reports import CALLS, load
from tests.support.daemon import Daemon, bot_config


def main(folder, scratch):
    if not Path(folder, "record.db").exists():
        fill(Path(folder, "record.db"), CALLS, days=0.9)
    archive = Path(scratch, "backup.zip")
    with Simulator() as bot, ThreadPoolExecutor(1) as thread:
        daemon = Daemon(folder, bots={"main": bot_config(bot)}, clients={"ai": {}})
        daemon.command.append("detached")
        with daemon:
            print(f"reads alone: {load(daemon.wait_for_sources())}", flush=True)
            start = time.perf_counter()
            backup = thread.submit(daemon.cli, "backup", archive)
            while not backup.done():  # so that each of its stages is measured
                print(f"beside the backup: {load(daemon)} (target: p99 up by under 10)", flush=True)
            backup.result().check_returncode()
    print(f"the backup: at most {time.perf_counter() - start:.0f} s, {archive.stat().st_size >> 20} MiB", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as data, tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1] if sys.argv[1:] else data, temporary)
