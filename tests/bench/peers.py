"""Doorward with its defaults beside FastMCP's proxy and mcp-proxy, each in front of the same stdio echo server."""

import os
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

import uvloop

from tests.bench.support.daemons import quiet_daemon
from tests.bench.support.installs import PEERS, installed
from tests.bench.support.usage import cpu_seconds, rss_megabytes, verdict
from tests.endpoint.wire import HANDSHAKE, MODERN, VERSIONS
from tests.sources.upstream.rough import trust
from tests.support import wait_until
from tests.support.load import run_load

ROUNDS, ROUND_SECONDS, WARM_UP_CALLS, CONNECTIONS = 7, 2, 500, 10
TARGET_RATIO, TARGET_MEGABYTES = 2, 110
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


@contextmanager
def doorward():
    upstream = {"command": ECHO[0], "args": ECHO[1:], "prefix": "", "tiers": {"echo": "read"}}
    with quiet_daemon(upstreams={"echo": upstream}) as daemon:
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


def nth_call(number):
    return "echo", {"text": f"Sample message {number}"}


def is_echo(number, answer):
    return [block["text"] for block in answer.message["result"]["content"]] == [nth_call(number)[1]["text"]]


def measure(gateway, version, **bound):
    before = cpu_seconds(gateway.process)
    options = {"connections": CONNECTIONS, "version": version, "is_right": is_echo}
    report = uvloop.run(run_load(gateway.url, gateway.token, nth_call, **options, **bound))
    assert not report.faults, f"{gateway.name} in {version}: {report.faults}"
    cpu = (cpu_seconds(gateway.process) - before) * 1000 / len(report.latencies)
    return Figures(report.rate, report.milliseconds(50), report.milliseconds(99), cpu)


def main():
    with ExitStack() as stack:
        gateways = doorward(), peer("fastmcp", VERSIONS), peer("mcp-proxy", [HANDSHAKE])
        ours, *theirs = gateways = [stack.enter_context(gateway) for gateway in gateways]
        runs = [(gateway, version) for version in VERSIONS for gateway in gateways if version in gateway.versions]
        rounds = {(gateway.name, version): [] for gateway, version in runs}
        for run in runs:
            measure(*run, calls=WARM_UP_CALLS)
        for _ in range(ROUNDS):
            for gateway, version in runs:
                rounds[gateway.name, version].append(measure(gateway, version, seconds=ROUND_SECONDS))
        sizes = {gateway.name: rss_megabytes(gateway.process) for gateway in gateways}

    print(f"Median of {ROUNDS} interleaved rounds of {ROUND_SECONDS} s on {CONNECTIONS} connections.")
    print(f"{'':30}{'calls/s':>9}{'p50 ms':>8}{'p99 ms':>8}{'CPU ms':>8}{'RSS MB':>8}")
    for (name, version), figures in rounds.items():
        rate, p50, p99, cpu = map(median, zip(*figures, strict=True))
        print(f"{name:18}{version:12}{rate:9,.0f}{p50:8.1f}{p99:8.1f}{cpu:8.2f}{sizes[name]:8.0f}")
    for version in HANDSHAKE, MODERN:
        for other in theirs:
            its_version = version if version in other.versions else HANDSHAKE
            pairs = zip(rounds[ours.name, version], rounds[other.name, its_version], strict=True)
            ratios = [our.rate / their.rate for our, their in pairs]
            print(
                f"{version}: {median(ratios):.1f}x {other.name} in {its_version} ({min(ratios):.1f} to "
                f"{max(ratios):.1f} by round; target: {TARGET_RATIO}x){verdict(median(ratios) >= TARGET_RATIO)}"
            )
    size = sizes[ours.name]
    print(f"RSS: {size:.0f} MB (target: under {TARGET_MEGABYTES}){verdict(size < TARGET_MEGABYTES)}")


if __name__ == "__main__":
    main()
