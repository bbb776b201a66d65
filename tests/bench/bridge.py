"""How soon the bridge answers, beside mcp-proxy: `python -m tests.bench.bridge`.

Both are started as a client would start them, in front of the same daemon, and timed to their first reply.
"""

import json
import statistics
import time

from doorward.simulator import Simulator
from tests.bench.support.daemons import quiet_daemon
from tests.bench.support.installs import installed
from tests.bench.support.usage import verdict
from tests.endpoint.wire import Bridge, call, initialize
from tests.support.daemon import DOORWARD, bot_config

ROUNDS = 9
CALLS = 300
TARGET = 0.5


def measure(daemon, command):
    """Milliseconds to the first reply, and for each call after it."""
    started = time.perf_counter()
    with Bridge(daemon, command) as bridge:
        assert "result" in bridge.ask(initialize())
        answered = time.perf_counter()
        bridge.write({"jsonrpc": "2.0", "method": "notifications/initialized"})
        for _ in range(CALLS):
            reply = bridge.ask(call("get_login_info"))
            assert not reply["result"]["isError"], json.dumps(reply)
        return (answered - started) * 1000, (time.perf_counter() - answered) * 1000 / CALLS


def main():
    peer = installed("mcp-proxy") / "python", "-m", "mcp_proxy"
    with Simulator() as bot, quiet_daemon(bots={"main": bot_config(bot)}) as daemon:
        daemon.wait_for_sources()
        # mcp-proxy logs each request unless told not to, and would fill its pipe.
        options = ["--transport", "streamablehttp", "--log-level", "ERROR"]
        commands = {
            "doorward mcp": [DOORWARD, "mcp", "--client", "ai"],
            "mcp-proxy": [*peer, *options, "--headers", "Authorization", f"Bearer {daemon.token('ai')}", daemon.url],
        }
        samples = {name: [] for name in commands}
        for _ in range(ROUNDS):
            for name, command in commands.items():
                samples[name].append(measure(daemon, command))
    medians = {name: [statistics.median(each) for each in zip(*rows, strict=True)] for name, rows in samples.items()}
    print(f"Median of {ROUNDS} interleaved runs.\n{'':14}{'first reply ms':>16}{'ms a call':>11}")
    for name, (first, each) in medians.items():
        print(f"{name:14}{first:16.0f}{each:11.2f}")
    ratio = medians["doorward mcp"][0] / medians["mcp-proxy"][0]
    print(f"First reply: {ratio:.2f} of mcp-proxy's time. Target: under {TARGET}.{verdict(ratio < TARGET)}")


if __name__ == "__main__":
    main()
