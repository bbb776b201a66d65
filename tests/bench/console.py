"""The console on a real terminal, over a large record: `python -m tests.bench.console [CALLS]`."""

import asyncio
import statistics
import sys
import tempfile
import time
from pathlib import Path

import psutil

from doorward.simulator import Simulator
from doorward_tui.console.panels.pending import STEADY_SECONDS
from tests.bench.record import fill
from tests.console.terminal import Terminal
from tests.support import OPEN, Daemon, bot_config
from tests.support.daemon import DOORWARD

MINIMAL_APP = """
from textual.app import App
from textual.widgets import Static
class Minimal(App):
    def compose(self):
        yield Static("Ready")
Minimal().run()
"""
STARTS, IDLE_SECONDS, APPROVALS, TRIES = 7, 20, 40, 5
WIDE = (160, 48)


def report(what, figure, target):
    print(f"{what:<52} {figure:>24}   target: {target}", flush=True)


def paste(text):
    return f"\x1b[200~{text}\x1b[201~".encode()


def settle(terminal):
    while terminal.read(0.3):
        pass
    terminal.output = b""


def milliseconds(terminal, keys, landmark):
    settle(terminal)
    start = time.perf_counter()
    terminal.send(keys)
    terminal.expect(landmark)
    return (time.perf_counter() - start) * 1000


def first_frames(daemon):
    """The console's counts only once it shows what the daemon said."""
    programs = {
        "minimal": ([sys.executable, "-c", MINIMAL_APP], "Ready"),
        "console": ([DOORWARD], "Nothing is waiting"),
    }
    for size in ((80, 24), WIDE):
        times = {name: [] for name in programs}
        for _ in range(STARTS):
            for name, (command, landmark) in programs.items():
                start = time.perf_counter()
                with Terminal(command, daemon.env, size) as terminal:
                    terminal.expect(landmark)
                    times[name].append(time.perf_counter() - start)
        minimal, console = map(statistics.median, times.values())
        report(
            f"first frame at {size[0]}x{size[1]}", f"{console:.2f} s, {console / minimal:.2f}x", "2.5x a minimal app"
        )


def idling(terminal):
    process = psutil.Process(terminal.process.pid)
    settle(terminal)
    before, end, sent = sum(process.cpu_times()[:2]), time.monotonic() + IDLE_SECONDS, 0
    while time.monotonic() < end:
        sent += len(terminal.read(1))
    share = (sum(process.cpu_times()[:2]) - before) / IDLE_SECONDS
    report("idle", f"{share:.2%} CPU, {sent / IDLE_SECONDS:.0f} B/s", "0.5%, 0 B/s")


async def approvals(daemon, bot, terminal):
    to_card, to_bot = [], []
    async with daemon.client() as client:
        await client.list_tools()
        for number in range(APPROVALS):
            arguments = {"scene_type": "group", "scene_id": 30001, "message": f"probe{number}"}
            start = time.perf_counter()
            call = asyncio.ensure_future(client.call_tool("send_message", arguments))
            await asyncio.to_thread(terminal.expect, arguments["message"])
            to_card.append(time.perf_counter() - start)
            await asyncio.sleep(STEADY_SECONDS + 0.1)
            start = time.perf_counter()
            terminal.send(b"a")
            while len(bot.calls("send_group_msg")) <= number:
                terminal.read(0.001)
            to_bot.append(time.perf_counter() - start)
            await call
            await asyncio.to_thread(settle, terminal)
    for what, times in (("call to card", to_card), ("key to bot", to_bot)):
        p50, p95 = (statistics.quantiles(times, n=20)[at] * 1000 for at in (9, 18))
        report(what, f"p50 {p50:.0f} ms, p95 {p95:.0f} ms", "p95 50 ms")


def searches(terminal):
    """The filter's line is drawn together with its rows, so it marks the first page."""
    terminal.send(b"3")
    cases = {
        "search 开会": (b"/", "开会", b"", "“开会”"),
        "search sched": (b"/", "sched", b"", "“sched”"),
        "search with no match": (b"/", "火锅", b"", "Nothing matches"),
        "filter by client": (b"f", "cline", b"\r", "client cline"),
        "filter with no match": (b"f", "nobody", b"\r", "Nothing matches"),
    }
    for what, (opening, text, ending, landmark) in cases.items():
        times = []
        for _ in range(TRIES):
            terminal.send(opening + (paste(text) if ending else b""))
            times.append(milliseconds(terminal, ending or paste(text), landmark))
            terminal.send(b"\x1b")
            settle(terminal)
        report(f"first page of a {what}, key to screen", f"{statistics.median(times):.0f} ms", "50 ms")


def logs(terminal):
    terminal.send(b"4l")
    times = [
        (
            milliseconds(terminal, b"l", "end of small"),
            milliseconds(terminal, b"l", "end of large"),
            milliseconds(terminal, b"hh", "log_file"),
        )
        for _ in range(TRIES)
    ]
    small, large, _ = map(statistics.median, zip(*times, strict=True))
    report("opening a log of 1 KiB, and of 1 GiB", f"{small:.0f} ms, {large:.0f} ms", "alike")


def write_log(path, size):
    """All but the last MiB is a hole, which takes no disk."""
    line = b"01-02 12:00:00 [info] a sample line of an ordinary length\n"
    with path.open("wb") as file:
        file.seek(max(0, size - 2**20))
        file.write(line * (min(size, 2**20) // len(line)) + f"end of {path.stem}\n".encode())
    return str(path)


def main(calls):
    with tempfile.TemporaryDirectory() as folder, Simulator() as bot, Simulator() as other:
        bots = {"main": bot_config(bot)}
        for name, size in (("small", 2**10), ("large", 2**30)):
            bots[name] = bot_config(other, log_file=write_log(Path(folder, f"{name}.log"), size))
        daemon = Daemon(Path(folder, "data"), bots=bots, clients={"ai": {"sources": ["main"]}}, policy=OPEN)
        fill(daemon.paths.record, calls)
        print(f"{calls:,} calls on record")
        with daemon:
            daemon.wait_for_sources()
            first_frames(daemon)
            with Terminal([DOORWARD], daemon.env) as terminal:
                terminal.expect("Nothing is waiting")
                searches(terminal)
                logs(terminal)
            with Terminal([DOORWARD], daemon.env, WIDE) as terminal:
                terminal.expect("Nothing is waiting")
                idling(terminal)
                asyncio.run(approvals(daemon, bot, terminal))
                for keys in (b"3", b"G", b"g", b"5", b"6", b"7"):
                    terminal.send(keys)
                    settle(terminal)
                memory = psutil.Process(terminal.process.pid).memory_info().rss / 2**20
                report("RSS with every panel opened", f"{memory:.0f} MiB", "70 MiB")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
