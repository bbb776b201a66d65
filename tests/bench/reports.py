"""Reports and the Activity view over 1,000,000 calls made in one day: `python -m tests.bench.reports [FOLDER]`.

A FOLDER keeps the record for the next run.
"""

import asyncio
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

from doorward.simulator import Simulator
from tests.bench.record import DAY, fill
from tests.support.daemon import Daemon, bot_config
from tests.support.load import run_load

CALLS = 1_000_000
LOAD_SECONDS = 4


def milliseconds(question):
    start = time.perf_counter()
    question()
    return (time.perf_counter() - start) * 1e3


def load(daemon):
    token, read = daemon.token("ai"), ("get_group_info", {"group_id": 30001})
    return asyncio.run(run_load(daemon.url, token, lambda _: read, seconds=LOAD_SECONDS, connections=4))


def load_beside(daemon, question):
    """The question is asked without a pause, which no operator does."""
    done, times = threading.Event(), []

    def keep_asking():
        while not done.is_set():
            times.append(milliseconds(question))

    asker = threading.Thread(target=keep_asking)
    asker.start()
    try:
        return load(daemon), times
    finally:
        done.set()
        asker.join()


def main(folder):
    record = Path(folder, "record.db")
    if not record.exists():
        fill(record, CALLS, days=0.9)
    with Simulator() as bot:
        daemon = Daemon(folder, bots={"main": bot_config(bot)}, clients={"ai": {}})
        daemon.command.append("detached")
        with daemon:
            api = daemon.wait_for_sources().api
            questions = {
                "a day's report": lambda: api.report(time.time() - DAY),
                "a report cut at both ends": lambda: api.report(time.time() - 0.8 * DAY, time.time() - 0.1 * DAY),
                "the Activity view": lambda: api.activity(DAY),
            }
            print(f"{sum(api.activity(DAY)['outcomes'].values()):,} calls in the last day")
            for name, question in questions.items():
                times = [milliseconds(question) for _ in range(9)]
                print(f"{name}: {statistics.median(times):.0f} ms, at most {max(times):.0f} (target 200)")
            print(f"reads alone: {load(daemon)}")
            for name in "a day's report", "the Activity view":
                reads, times = load_beside(daemon, questions[name])
                print(f"beside {name}, {statistics.median(times):.0f} ms each: {reads} (target: p99 up by under 10)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1] if sys.argv[1:] else temporary)
