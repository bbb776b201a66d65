"""Upstreams at a URL, served by the SDK."""

import asyncio
import json
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.sources.upstream.rough import ALLOW_WRITES, offered, serve, status, text
from tests.support import eventually, wait_until

pytestmark = pytest.mark.anyio

TIERS = {"work": "write", "look": "read", "long": "read", "wait": "read", "grow": "read"}
VERSIONS = {"/mcp": "2026-07-28", "/old": "2025-11-25", "/sse": "2025-11-25", "/events": "2025-11-25"}


class Web:
    """The socket outlives each server, so that a restart keeps its port."""

    def __init__(self, folder, listener):
        self.folder, self.listener = folder, listener
        self.start("Works.")

    def start(self, description):
        (self.folder / "description").write_text(description)
        script, descriptor = Path(__file__).parents[1] / "web_server.py", self.listener.fileno()
        self.process = subprocess.Popen([sys.executable, script, self.folder, str(descriptor)], pass_fds=[descriptor])

    def stop(self):
        self.process.kill()
        self.process.wait()

    def config(self, path, token="sample-web-token"):
        url = f"http://127.0.0.1:{self.listener.getsockname()[1]}{path}"
        return {"url": url, "headers": {"Authorization": f"Bearer {token}"}, "tiers": TIERS}

    @property
    def events(self):
        return (self.folder / "events").read_text().split()


@pytest.fixture(scope="module")
def running_web(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        web = Web(tmp_path_factory.mktemp("web"), listener)
        yield web
        web.stop()


@pytest.fixture
def web(running_web):
    (running_web.folder / "events").write_text("")
    (running_web.folder / "status").unlink(missing_ok=True)
    return running_web


@pytest.mark.parametrize("path", VERSIONS)
async def test_each_transport_carries_calls_progress_and_cancels(daemon, web, path):
    serve(daemon, up=web.config(path))
    reports = []

    async def hear(*report):
        reports.append(report)

    async with daemon.client() as client:
        await client.list_tools()
        result = await client.call_tool("up__look", {"region": "华东"}, progress_callback=hear)
        assert (text(result), reports) == (f"华东 {VERSIONS[path]}", [(1, 2, "half")])
        call = asyncio.create_task(client.call_tool("up__wait", {}))
        await eventually(lambda: web.events == ["waiting"])
        call.cancel()
        await eventually(lambda: web.events == ["waiting", "cancelled"])


@pytest.mark.parametrize("path", ["/mcp", "/old"])
async def test_long_results_are_cut_with_a_mark(daemon, web, path):
    serve(daemon, up=web.config(path))
    async with daemon.client(era="legacy") as client:
        for size in 5 << 20, 33 << 20:
            assert "[truncated]" in text(await client.call_tool("up__long", {"size": size}))
        assert text(await client.call_tool("up__long", {"size": 5})) == "word "


async def test_a_change_is_heard_in_the_newer_era(daemon, web, notes):
    serve(daemon, up=web.config("/mcp"))
    async with daemon.client() as client:
        await client.call_tool("up__grow", {})
    assert "grown is new" in (await eventually(lambda: notes("definition"), 10))[0]


def test_a_wrong_token_is_named(daemon, web):
    serve(daemon, [], up=web.config("/mcp", "another-sample-token"))
    wait_until(lambda: status(daemon)["state"] == "down")
    assert status(daemon)["detail"] == "It answered HTTP 401. Check the token in `headers`."


async def test_a_gateways_error_leaves_a_writes_outcome_unknown(daemon, web):
    serve(daemon, proxied=web.config("/mcp"), rules=[{"then": "allow"}])
    async with daemon.client() as client:
        (web.folder / "status").write_text("429")
        assert (await client.call_tool("proxied__work", {})).structured_content["error"] == "upstream_error"
        (web.folder / "status").write_text("504")
        assert (await client.call_tool("proxied__work", {})).structured_content["executionMayHaveStarted"] is True


@pytest.mark.parametrize("answer", ["202", "200 done", "200 {"])
async def test_an_unreadable_answer_leaves_a_writes_outcome_unknown(daemon, web, answer):
    name = f"up{len(answer)}"  # or it would be a possible repeat of the last one
    serve(daemon, **{name: web.config("/old")}, rules=[{"then": "allow"}])
    (web.folder / "status").write_text(answer)
    async with daemon.client() as client:
        assert (await client.call_tool(f"{name}__work", {})).structured_content["executionMayHaveStarted"] is True


async def test_another_bad_request_is_not_taken_for_a_restart(daemon, web):
    serve(daemon, up=web.config("/old"), rules=ALLOW_WRITES)
    error = {"jsonrpc": "2.0", "id": None, "error": {"code": -32602, "message": "Invalid session id argument"}}
    async with daemon.client() as client:
        for body, cause in ("Too wide", "HTTP 400"), (json.dumps(error), "id argument"):
            (web.folder / "status").write_text(f"400 {body}")
            failure = (await client.call_tool("up__work", {})).structured_content
            assert (failure["error"], cause in failure["message"]) == ("upstream_error", True)


@pytest.mark.parametrize("code", ["404", "400 Bad Request: No valid session ID provided"])
async def test_on_a_forgotten_session_only_a_read_is_sent_again(daemon, web, code):
    serve(daemon, up=web.config("/old"), rules=ALLOW_WRITES)
    async with daemon.client() as client:
        (web.folder / "status").write_text(code)
        assert text(await client.call_tool("up__long", {"size": 5})) == "word "
        (web.folder / "status").write_text(code)
        assert (await client.call_tool("up__work", {})).structured_content["error"] == "upstream_restarted"
    assert web.events == []


def test_a_frozen_server_does_not_hold_up_its_successor(daemon, web, rough):
    serve(daemon, up=web.config("/old"))
    web.process.send_signal(signal.SIGSTOP)
    try:
        serve(daemon, up=rough.config())
        assert status(daemon)["detail"].startswith("rough")
    finally:
        web.process.send_signal(signal.SIGCONT)


async def test_after_a_restart_the_pins_are_checked_before_any_write(daemon, web):
    serve(daemon, up=web.config("/old"), new=web.config("/mcp"), rules=[{"then": "allow"}])
    web.stop()
    web.start("Works differently.")
    async with daemon.client() as client:
        for name in "up", "new":
            assert text(await client.call_tool(f"{name}__look", {"region": "a"})).startswith("a ")
        await eventually(lambda: [source["tools"] for source in daemon.api.status()["sources"]] == [4, 4])
        assert not {"up__work", "new__work"} & (await offered(client)).keys()
    assert web.events == []
