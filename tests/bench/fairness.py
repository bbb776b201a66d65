"""What one client at its worst, on 32 connections, does to `doorward lockdown` and to another client's calls."""

import asyncio
import itertools
import multiprocessing
import sys
import time
from collections.abc import Callable
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median, quantiles
from typing import NamedTuple

import psutil
import uvloop

from tests.bench.support.daemons import quiet_daemon
from tests.bench.support.far_bot import far_bot
from tests.bench.support.usage import rss_megabytes, verdict
from tests.sources.upstream.rough import trust
from tests.support.load import Connection

CONNECTIONS, ROUNDS, ROUND_SECONDS, CALLS_A_SECOND = 32, 3, 2, 50
MEMORY_CAP_BYTES = 512 << 20
TARGET_RATIO, TARGET_MS = 2, 100
SERVER = str(Path(__file__).with_name("support") / "awkward_server.py")


def wrong_filter(depth):
    return {"equals": 5} if not depth else {"not": wrong_filter(depth - 1)}


def send(text):
    return "send_message", {"scene_type": "group", "scene_id": 30001, "message": text}


class Case(NamedTuple):
    name: str
    nth_call: Callable  # gives a tool and its arguments; None for the tool lists them
    is_writable: bool = False
    tools: int = 0


CASES = [
    Case("A recursive filter with a wrong leaf", lambda _: ("one__search", {"filter": wrong_filter(24)})),
    Case("Refused 1 MB calls of `pwd=1 `", lambda _: send("pwd=1 " * 170_000)),
    Case("Cards of 500,000 newlines", lambda n: ("one__echo", {"text": str(n) + "\n" * 500_000}), is_writable=True),
    Case("Refused 240 KB calls in Chinese", lambda n: send(f"{n}明天上午开会讨论发布" * 8000)),
    Case("Slow reads", lambda _: ("one__slow", {})),
    Case("Listing 3,000 tools under 1,000 rules", lambda _: (None, None), tools=3000),
]


def upstream(case):
    further = [f"tool_{number}" for number in range(max(1, case.tools // 2))]
    tiers = {"echo": "write", "slow": "read", "search": "read", **dict.fromkeys(further, "read")}
    return {"command": sys.executable, "args": ["-I", SERVER, str(len(further))], "tiers": tiers}


@contextmanager
def installation(case):
    rules = [
        {"tool": f"one__tool_{number}", "when": {"text": {"glob": f"*word {number}*"}}, "then": "deny"}
        for number in range(case.tools // 3)
    ]
    tables = {"upstreams": {"one": upstream(case), "two": upstream(case)}, "clients": {"ai": {}, "other": {}}}
    with far_bot(10) as bot, quiet_daemon(bots={"main": bot.config}, rules=rules, **tables) as daemon:
        for name in tables["upstreams"]:
            trust(daemon, name)
        daemon.wait_for_sources()
        if sys.platform == "linux":
            psutil.Process(daemon.process.pid).rlimit(psutil.RLIMIT_DATA, (MEMORY_CAP_BYTES,) * 2)
        yield daemon


def flood(case, url, token, has_begun):
    """In a process of its own, until the lockdown closes the port."""
    numbers, ends = itertools.count(), time.monotonic() + 60

    async def keep_calling():
        with suppress(OSError):
            async with Connection(url, token) as link:
                while time.monotonic() < ends:
                    tool, arguments = case.nth_call(next(numbers))
                    has_begun.set()
                    await (link.call(tool, arguments) if tool else link.ask("tools/list"))

    async def on_every_connection():
        await asyncio.gather(*(keep_calling() for _ in range(CONNECTIONS)))

    uvloop.run(on_every_connection())


async def other_clients_waits(daemon):
    """Milliseconds from when each call was due, so that a stall counts for every call that it holds up."""
    waits = []
    async with Connection(daemon.url, daemon.token("other")) as link:
        began = time.perf_counter()
        for number in range(ROUND_SECONDS * CALLS_A_SECOND):
            due = began + number / CALLS_A_SECOND
            await asyncio.sleep(due - time.perf_counter())
            due = min(due, time.perf_counter())  # a timer may fire early
            answer = await link.call("one__tool_0", {"text": "hello"})
            waits.append((time.perf_counter() - due) * 1000)
            assert not answer.fault, answer
    return waits


def open_up(daemon, case):
    daemon.api.set_switch("enabled", True)
    daemon.api.set_switch("read_only", not case.is_writable)


def lockdown_ms(daemon):
    began = time.perf_counter()
    assert daemon.cli("lockdown").returncode == 0
    return (time.perf_counter() - began) * 1000


def measure(case):
    quiet, busy, waits, megabytes = [], [], [], 0
    with installation(case) as daemon:
        for _ in range(ROUNDS):
            open_up(daemon, case)
            quiet.append(lockdown_ms(daemon))
            open_up(daemon, case)
            daemon.token("other")
            has_begun = multiprocessing.Event()
            flooder = multiprocessing.Process(target=flood, args=(case, daemon.url, daemon.token("ai"), has_begun))
            flooder.start()
            has_begun.wait()
            waits += uvloop.run(other_clients_waits(daemon))
            megabytes = max(megabytes, rss_megabytes(daemon.process))
            busy.append(lockdown_ms(daemon))
            flooder.terminate()
            flooder.join()
        written = sum(path.stat().st_size for path in daemon.paths.root.glob("record.db*")) / 1e6
    ratio, p99 = median(busy) / median(quiet), quantiles(waits, n=100)[98]
    print(
        f"{case.name}: lockdown {median(busy):.0f} ms, {ratio:.1f}x its quiet time{verdict(ratio <= TARGET_RATIO)}; "
        f"the other client's p99 {p99:.0f} ms{verdict(p99 < TARGET_MS)}; "
        f"RSS {megabytes:.0f} MB; record {written:.0f} MB"
    )


def main():
    multiprocessing.set_start_method("fork")
    print(
        f"Targets: at most {TARGET_RATIO}x, and under {TARGET_MS} ms. The daemon may use {MEMORY_CAP_BYTES >> 20} MiB."
    )
    chosen = [int(number) for number in sys.argv[1:]] or range(len(CASES))
    for number in chosen:
        measure(CASES[number])


if __name__ == "__main__":
    main()
