"""Connections and queued calls through a restart, a crash and a lockdown."""

import signal
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest
from mcp import Client, StdioServerParameters
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS

from doorward.bridge import stand_in
from doorward.simulator import Simulator
from tests.endpoint.wire import HANDSHAKE, MODERN, Bridge, Http, call, cancel, initialize, request
from tests.support import Daemon, wait_until
from tests.support.daemon import DOORWARD, ERAS
from tests.support.scene import Scene, send

LISTEN = {"notifications": {"toolsListChanged": True}}


@pytest.fixture(scope="module")
def shared_scene(tmp_path_factory):
    """Its own daemon, since these tests stop it."""
    with Simulator() as bot, Simulator() as second, Daemon(tmp_path_factory.mktemp("data"), clients={}) as daemon:
        yield Scene(daemon, bot, second)


def reply_to(bridge, message):
    """Passes over notifications."""
    bridge.write(message)
    return next(reply for reply in iter(bridge.read, None) if "id" in reply)


def outcome(bridge, tool="get_security_policy"):
    return reply_to(bridge, call(tool))["result"]["structuredContent"]


def lock_down(scene):
    scene.api.set_switch("enabled", False)


def end_lockdown(scene):
    scene.api.set_switch("enabled", True)


def held(scene, count):
    wait_until(lambda: sum(bool(card["waiting"]) for card in scene.api.pending()) == count)


def test_a_bridge_answers_with_the_cause_during_a_lockdown_and_then_announces_the_tools(scene):
    with Bridge(scene.daemon) as bridge, Bridge(scene.daemon) as modern:
        bridge.ask(initialize("2025-06-18"))
        tools = bridge.ask(request("tools/list"))["result"]
        acknowledged = modern.ask(request("subscriptions/listen", LISTEN, version=MODERN))
        lock_down(scene)
        assert b"switched off" in bridge.stderr.readline()
        assert outcome(bridge).items() >= {"error": "disabled"}.items()
        assert bridge.ask(request("tools/list"))["result"] == tools
        assert bridge.ask(request("prompts/get", {"name": "any"}))["error"]["data"] == {"error": "disabled"}
        assert bridge.ask(b"{oops\n")["id"] is None
        assert b"switched off" in modern.stderr.readline()
        end_lockdown(scene)
        changed = {"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}
        assert bridge.read() == changed
        assert outcome(bridge)["enabled"]
        assert bridge.ask(b"{oops\n")["id"] is None  # the daemon was told the version again
        changed["params"] = {"_meta": acknowledged["params"]["_meta"]}
        assert modern.read() == changed
        assert "result" in modern.ask(call("get_status", version=MODERN))
        scene.set(ai={"tiers": ["read"]})
        assert modern.read() == changed


def test_a_bridge_exits_when_its_client_expires(scene):
    with Bridge(scene.daemon) as bridge:
        bridge.ask(initialize())
        scene.set(ai={"expires": datetime.now(UTC) + timedelta(seconds=0.3)})
        status, said = bridge.ending()
    assert status == 1
    assert "expired" in said


@pytest.mark.parametrize("is_off", [False, True])
def test_a_bridge_exits_when_its_client_is_revoked(scene, is_off):
    with Bridge(scene.daemon) as bridge:
        bridge.ask(initialize())
        if is_off:
            lock_down(scene)
        scene.api.revoke("ai")
        status, said = bridge.ending()
    assert status == 1
    assert "revoked" in said


def test_the_bridge_introduces_doorward_as_the_daemon_does(scene):
    assert (*stand_in.HANDSHAKE_VERSIONS, stand_in.MODERN_VERSION) == (
        *HANDSHAKE_PROTOCOL_VERSIONS,
        *MODERN_PROTOCOL_VERSIONS,
    )
    requests = [
        *map(initialize, ["2024-11-05", "1999-01-01", HANDSHAKE]),
        request("ping"),
        request("resources/templates/list"),
        request("server/discover", version=MODERN),
        request("prompts/list", version=MODERN),
        request("subscriptions/listen", LISTEN, version=MODERN),
    ]
    with Bridge(scene.daemon) as bridge:
        by_the_daemon = list(map(bridge.ask, requests))
    lock_down(scene)
    with Bridge(scene.daemon) as bridge:
        assert list(map(bridge.ask, requests)) == by_the_daemon


@pytest.mark.anyio
@pytest.mark.parametrize("era", ERAS)
async def test_the_official_client_can_start_while_doorward_is_off(scene, era):
    scene.set(clients={era: {}})
    lock_down(scene)
    command = StdioServerParameters(command=DOORWARD, args=["mcp", "--client", era], env=scene.daemon.env)
    async with Client(command, mode=era) as client:
        assert (await client.list_tools()).tools == []
        assert "switched off" in (await client.call_tool("get_status")).content[0].text
        end_lockdown(scene)
        tools = (await client.list_tools()).tools
        assert "get_status" in [tool.name for tool in tools]
        assert not (await client.call_tool("get_status")).is_error
    lock_down(scene)
    async with Client(command, mode=era) as client:
        assert (await client.list_tools()).tools == tools


def test_a_crash_sends_nothing_twice_and_nothing_late(scene):
    scene.set(rules=[{"tool": "send_message", "then": "allow"}])
    unread, withdrawn, unsent = send(), call("send_message", send()), send()
    with Bridge(scene.daemon) as bridge:
        bridge.ask(initialize())
        scene.daemon.process.send_signal(signal.SIGSTOP)
        bridge.write(withdrawn, cancel(withdrawn), call("send_message", unread, id="unread"))
        bridge.write(*[b" " * 65535 + b"\n"] * 4)  # more than the pipe holds, so the call has been passed on
        scene.daemon.kill()
        reply = bridge.read()
        assert (reply["id"], reply["result"]["structuredContent"]["retrySafe"]) == ("unread", False)
        refused = bridge.ask(call("send_message", unsent))["result"]["structuredContent"]
        assert refused["error"] == "daemon_unavailable"
        assert "doorward start" in refused["message"]
        absent = scene.daemon.cli("mcp", "--client", "ai")
        assert (absent.returncode, absent.stdout) == (1, "")
        with Bridge(scene.daemon) as late:
            assert late.ask(initialize())["result"]["serverInfo"]["name"] == "doorward"
            scene.daemon.start().wait_for_sources()
            assert late.read()["method"] == "notifications/tools/list_changed"
            assert outcome(late)["enabled"]
        assert "data" in outcome(bridge, "get_status")
        bridge.stdin.close()
        assert bridge.ending()[0] == 0
    assert (scene.times_sent(unread), scene.times_sent(unsent)) == (0, 0)


def test_a_session_outlives_a_lockdown_and_fits_only_its_token(scene):
    scene.set(clients={"other": {}})
    with Http(scene.daemon, "2025-03-26") as http:
        other_token = {"Authorization": f"Bearer {scene.daemon.token('other')}"}
        lock_down(scene)
        end_lockdown(scene)
        session = http.headers["Mcp-Session-Id"]
        for headers in other_token, {"Mcp-Session-Id": session.replace("2025-03-26", HANDSHAKE)}:
            assert http.call("get_status", headers=headers).status == 404
        assert http.listen().event()["method"] == "notifications/tools/list_changed"
        assert http.call("get_status", headers=other_token).status == 404
        tools = http.post(request("tools/list")).json()["result"]["tools"]
        with Http(scene.daemon, "2025-03-26") as fresh:
            assert fresh.post(request("tools/list")).json()["result"]["tools"] == tools
        assert http.send("DELETE").status == 200
        assert http.call("get_status").status == 404


def stop_and_start(scene):
    scene.daemon.stop()
    scene.daemon.start().wait_for_sources()


def move_the_port(scene):
    config = scene.daemon.paths.config
    port = scene.daemon.url.split(":")[2].removesuffix("/mcp")
    config.write_text(config.read_text().replace(f"port = {port}", "port = 0"))
    scene.api.reload()
    held(scene, 1)  # the old port's connections have been dropped, and the bridge is left


def end_the_overlap(scene):
    scene.api.rotate("ai", overlap_seconds=600)
    scene.api.end_overlap("ai")


@pytest.mark.parametrize("interrupt", [stop_and_start, move_the_port, end_the_overlap])
def test_held_calls_stay_queued_on_every_transport(scene, interrupt, tmp_path):
    messages = [send() for _ in range(4)]
    (tmp_path / "token").write_text(scene.daemon.token("ai"))
    with ExitStack() as stack:
        stack.enter_context(scene.daemon.operator_present())
        modern, session, older = (stack.enter_context(Http(scene.daemon, era)) for era in (MODERN, HANDSHAKE, None))
        command = DOORWARD, "mcp", "--client", "ai", "--token-file", tmp_path / "token"
        bridge = stack.enter_context(Bridge(scene.daemon, command))
        modern.call("send_message", messages[0])
        session.call("send_message", messages[1])
        older.post(call("send_message", messages[2]), older.open_sse()[1])
        bridge.write(call("send_message", messages[3]))
        held(scene, 4)
        interrupt(scene)
        if interrupt is stop_and_start:
            assert session.call("get_status").status == 200
            assert bridge.read()["result"]["structuredContent"]["requireConfirmation"]
            assert outcome(bridge)["enabled"]
    held(scene, 0)
    for card in scene.api.pending():
        scene.api.approve(card["id"])
    wait_until(lambda: [scene.times_sent(each) for each in messages] == [1] * 4)


def test_a_call_stays_queued_when_its_session_is_pushed_out_or_its_input_ends(scene):
    with Http(scene.daemon, HANDSHAKE) as http, Bridge(scene.daemon) as bridge:
        http.call("send_message", by_session := send()).json()
        for _ in range(128):
            opened = http.post(initialize())
            assert opened.status == 200
            opened.close()
        bridge.write(call("send_message", by_bridge := send()))
        bridge.stdin.close()
        assert bridge.ending() == (0, "")
    for card in scene.api.pending():
        scene.api.approve(card["id"])
    wait_until(lambda: scene.times_sent(by_session) == scene.times_sent(by_bridge) == 1)
