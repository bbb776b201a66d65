"""The longest that the daemon keeps others waiting while the operator works on 3,000 tools and 1,000 rules."""

import tempfile
import threading
import time
from pathlib import Path

from doorward.api.client import OperatorApi
from tests.bench.support.daemons import quiet_daemon
from tests.bench.support.usage import verdict
from tests.endpoint.wire import HANDSHAKE, Http, request
from tests.sources.upstream.rough import Rough, serve, tool

UPSTREAMS, TOOLS_EACH, RULES = 20, 150, 1000
TARGET_MS = 50


def rule(number):
    name = f"up{number % UPSTREAMS}__tool{number % TOOLS_EACH}"
    return {"tool": name, "when": {"path": {"glob": f"folder{number}/*"}}, "then": ("allow", "ask", "deny")[number % 3]}


def measure(daemon, name, work):
    """Beside the work, and for a moment after it, a request that does nothing is made again and again."""
    waits, done = [], threading.Event()

    def probe():
        with OperatorApi(daemon.paths) as api:
            api.touch()
            while not done.is_set():
                began = time.perf_counter()
                api.touch()
                waits.append(time.perf_counter() - began)
                time.sleep(0.001)

    thread = threading.Thread(target=probe)
    thread.start()
    time.sleep(0.1)
    began = time.perf_counter()
    work()
    took = (time.perf_counter() - began) * 1000
    time.sleep(0.3)
    done.set()
    thread.join()
    longest = max(waits) * 1000
    print(f"{name:28}{took:8.0f}{longest:16.0f}{verdict(longest < TARGET_MS)}")


def main():
    with tempfile.TemporaryDirectory() as folder, quiet_daemon() as daemon:
        names = [f"tool{number}" for number in range(TOOLS_EACH)]
        rough = Rough(Path(folder, "up"), *map(tool, names))
        upstreams = {f"up{number}": rough.config(tiers=dict.fromkeys(names, "write")) for number in range(UPSTREAMS)}
        serve(daemon, rules=map(rule, range(RULES)), **upstreams)
        api, config = daemon.api, daemon.paths.config
        print(f"{'ms':28}{'takes':>8}{'longest wait':>16}  (target: under {TARGET_MS})")
        with Http(daemon, HANDSHAKE) as http:
            measure(daemon, "the first tools/list", lambda: http.post(request("tools/list")).json()["result"])
            measure(daemon, "add a rule", lambda: api.add_rule(rule(RULES)))
            measure(daemon, "edit a rule", lambda: api.add_rule(rule(RULES + 1), replacing=rule(500)))
            measure(daemon, "remove a rule", lambda: api.remove_rule(rule(501)))
            measure(daemon, "close a tool", lambda: api.set_tool_access("ai", "up0__tool7", False))
            config.write_text(config.read_text().replace("folder9", "other9"))
            measure(daemon, "reload", api.reload)
            measure(daemon, "tools/list after that", lambda: http.post(request("tools/list")).json()["result"])
            measure(daemon, "explain", lambda: api.explain("ai", "up2__tool2", {"path": "folder2/a"}))


if __name__ == "__main__":
    main()
