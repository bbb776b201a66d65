"""A server that answers one request several times."""

import sys

from tests.support import Daemon

SERVER = """
import json, sys
results = {
    "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "a", "version": "1"}},
    "tools/list": {"tools": []},
}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = results.get(request["method"])
        outcome = {"result": result} if result else {"error": {"code": -32601, "message": "No such method."}}
        print(3 * (json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}) + "\\n"), end="", flush=True)
"""  # noqa: E501


def test_the_later_replies_are_passed_over(tmp_path):
    with Daemon(tmp_path, upstreams={"up": {"command": sys.executable, "args": ["-c", SERVER]}}) as daemon:
        daemon.wait_for_sources("untrusted")
        assert "is down" not in daemon.paths.daemon_log.read_text()
