"""Doorward with its defaults beside FastMCP's proxy and mcp-proxy, each in front of the same stdio echo server."""

import itertools
import os
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

import uvloop

from tests.bench.support.daemons import quiet_daemon
from tests.bench.support.echo_server import SOURCE_FILES, text_for
from tests.bench.support.installs import PEERS, installed
from tests.bench.support.usage import cpu_seconds, rss_megabytes, verdict
from tests.endpoint.wire import HANDSHAKE, MODERN, VERSIONS
from tests.sources.upstream.rough import trust
from tests.support import wait_until
from tests.support.load import run_load

ROUNDS, ROUND_SECONDS, WARM_UP_CALLS = 15, 0.5, 100
TARGET_RATIO, TARGET_MEGABYTES = 2, 110
FILE_NAMES = list(SOURCE_FILES)
SUPPORT = Path(__file__).with_name("support")
ECHO = [sys.executable, "-I", "-S", str(SUPPORT / "echo_server.py")]


class Gateway(NamedTuple):
    name: str
    process: subprocess.Popen
    url: str
    token: str | None
    versions: list[str]


class Figures(NamedTuple):
    rate: float
    p50: float
    p99: float
    cpu: float


class Shape(NamedTuple):
    name: str
    connections: int
    tool: str
    arguments: Callable[[int], dict]  # of the call with this number


def message(number):
    return {"text": f"Sample message {number}"}


def file_to_read(number):
    return {"path": f"src/{FILE_NAMES[number % len(FILE_NAMES)]}"}


def file_to_write(number):
    text, start = SOURCE_FILES["argparse.py"], number * 500 % 60_000
    return {"path": f"src/new_{number}.py", "content": text[start : start + 500]}


SHAPES = [
    Shape("A short read", 10, "echo", message),
    Shape("A short read", 1, "echo", message),
    Shape("Reading a 64 KiB source file", 10, "read_file", file_to_read),
    Shape("Writing 500 characters under an allow rule", 10, "write_file", file_to_write),
]
call_numbers = itertools.count()  # no write repeats an earlier one


@contextmanager
def doorward():
    tiers = {"echo": "read", "read_file": "read", "write_file": "write"}
    upstream = {"command": ECHO[0], "args": ECHO[1:], "prefix": "", "tiers": tiers}
    rule = {"client": "ai", "tool": "write_file", "then": "allow"}
    with quiet_daemon(upstreams={"echo": upstream}, policy={"read_only": False}, rules=[rule]) as daemon:
        trust(daemon, "echo")
        yield Gateway("Doorward", daemon.wait_for_sources().process, daemon.url, daemon.token("ai"), VERSIONS)


@contextmanager
def peer(name, versions):
    python = installed(name) / "python"
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]

    def is_listening():
        assert process.poll() is None, f"{name} ended"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    command = [python, "-I", SUPPORT / "serve_peer.py", name, str(port), *ECHO]
    with subprocess.Popen(command, env={**os.environ, "FASTMCP_LOG_LEVEL": "ERROR"}) as process:
        try:
            wait_until(is_listening)
            yield Gateway(f"{name} {PEERS[name]}", process, f"http://127.0.0.1:{port}/mcp", None, versions)
        finally:
            process.terminate()


def measure(gateway, version, shape, **bound):
    expected = {}

    def nth_call(number):
        arguments = shape.arguments(next(call_numbers))
        expected[number] = text_for(shape.tool, arguments)
        return shape.tool, arguments

    def is_right(number, answer):
        return [block["text"] for block in answer.message["result"]["content"]] == [expected.pop(number)]

    before = cpu_seconds(gateway.process)
    options = {"connections": shape.connections, "version": version, "is_right": is_right}
    report = uvloop.run(run_load(gateway.url, gateway.token, nth_call, **options, **bound))
    assert not report.faults, f"{gateway.name} in {version}: {report.faults}"
    cpu = (cpu_seconds(gateway.process) - before) * 1000 / len(report.latencies)
    return Figures(report.rate, report.milliseconds(50), report.milliseconds(99), cpu)


def compare(gateways, shape):
    runs = [(gateway, version) for version in VERSIONS for gateway in gateways if version in gateway.versions]
    rounds = {(gateway.name, version): [] for gateway, version in runs}
    for gateway, version in runs:
        measure(gateway, version, shape, calls=WARM_UP_CALLS)
    for _ in range(ROUNDS):
        for gateway, version in runs:
            rounds[gateway.name, version].append(measure(gateway, version, shape, seconds=ROUND_SECONDS))
    sizes = {gateway.name: rss_megabytes(gateway.process) for gateway in gateways}

    print(f"\n{shape.name}, {shape.connections} at a time")
    print(f"{'':30}{'calls/s':>9}{'p50 ms':>8}{'p99 ms':>8}{'CPU ms':>8}{'RSS MB':>8}")
    for (name, version), figures in rounds.items():
        rate, p50, p99, cpu = map(median, zip(*figures, strict=True))
        print(f"{name:18}{version:12}{rate:9,.0f}{p50:8.1f}{p99:8.1f}{cpu:8.2f}{sizes[name]:8.0f}")
    ours, *theirs = gateways
    for version in HANDSHAKE, MODERN:
        for other in theirs:
            its_version = version if version in other.versions else HANDSHAKE
            pairs = zip(rounds[ours.name, version], rounds[other.name, its_version], strict=True)
            ratios = [our.rate / their.rate for our, their in pairs]
            print(
                f"{version}: {median(ratios):.2f}x {other.name} in {its_version} ({min(ratios):.1f} to "
                f"{max(ratios):.1f} by round; target: {TARGET_RATIO}x){verdict(median(ratios) >= TARGET_RATIO)}"
            )
    if shape is SHAPES[0]:
        size = sizes[ours.name]
        print(f"RSS: {size:.0f} MB (target: under {TARGET_MEGABYTES}){verdict(size < TARGET_MEGABYTES)}")


def main():
    print(f"Each figure is the median of {ROUNDS} interleaved rounds of {ROUND_SECONDS} s.")
    with ExitStack() as stack:
        gateways = doorward(), peer("fastmcp", VERSIONS), peer("mcp-proxy", [HANDSHAKE])
        gateways = [stack.enter_context(gateway) for gateway in gateways]
        for shape in SHAPES:
            compare(gateways, shape)


if __name__ == "__main__":
    main()
