"""The official conformance suite, through Doorward, in both eras."""

import asyncio
import json
import re
import sys
from fnmatch import fnmatch
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support import Daemon

pytestmark = pytest.mark.anyio

HERE = Path(__file__).parent
SUITE = HERE / "../../.tools/interop/node_modules/@modelcontextprotocol/conformance"
# The manual is the list, so that it cannot fall behind.
DECLINED = re.findall(
    r"`([a-z0-9*]+(?:-[a-z0-9*]+)+)`", (HERE / "../../docs/reference/upstreams.md").read_text().split("| Declined |")[1]
)


@pytest.fixture
def daemon(tmp_path):
    upstream = {"command": sys.executable, "args": [str(HERE / "conformance_server.py")]}
    upstream |= {"prefix": "", "resources": True, "prompts": True}
    with Daemon(tmp_path / "data", upstreams={"suite": upstream}, clients={"ai": {}}) as daemon:
        review = daemon.api.review("suite")
        reads = {tool["name"]: {"tier": "read", "digest": tool["digest"]} for tool in review["tools"]}
        daemon.api.trust("suite", review["launch_digest"], reads)
        yield daemon


@pytest.fixture
async def url(daemon):
    """The suite cannot send a token, so a relay adds one. It changes the port in Host and Origin, and nothing else."""
    port, authorization = urlsplit(daemon.url).port, f"\r\nAuthorization: Bearer {daemon.token('ai')}\r\n".encode()

    async def carry(reader, writer, change):
        try:
            while data := await reader.read(1 << 16):
                writer.write(change(data))
        finally:
            writer.close()

    def signed(data):
        if not re.match(rb"[A-Z]+ /mcp", data):
            return data
        return data.replace(b"\r\n", authorization, 1).replace(b":%d\r\n" % own_port, b":%d\r\n" % port)

    async def relay(reader, writer):
        replies, requests = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(carry(reader, requests, signed), carry(replies, writer, bytes), return_exceptions=True)

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as server:
        own_port = server.sockets[0].getsockname()[1]
        yield f"http://127.0.0.1:{own_port}/mcp"


@pytest.mark.parametrize("version", ["2025-11-25", "2026-07-28"])
async def test_every_required_scenario_passes_unless_it_is_declined(url, tmp_path, version):
    required = re.search(r"(?m)^server:\n((?:  - .*\n)+)", (SUITE / f"requirements/{version}.yaml").read_text())[1]
    arguments = "server", "--url", url, "--requirements", version, "--timeout", "10000", "--output-dir", tmp_path
    suite = await asyncio.create_subprocess_exec("node", SUITE / "dist/index.js", *arguments)
    await suite.wait()
    failures = {}
    for scenario in re.findall(r"- (\S+)", required):
        (report,) = tmp_path.glob(f"server-{scenario}-2*/checks.json")
        checks = json.loads(report.read_text())
        faults = [check.get("errorMessage") for check in checks if check["status"] == "FAILURE"]
        if (faults or not checks) and not any(fnmatch(scenario, pattern) for pattern in DECLINED):
            failures[scenario] = faults
    assert failures == {}
