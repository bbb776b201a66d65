"""A held call whose client cancels, goes away or loses its access."""

import pytest

from tests.endpoint.wire import HANDSHAKE, MODERN, VERSIONS, Bridge, Http, call, cancel, initialize, request
from tests.support import wait_until
from tests.support.scene import send


@pytest.fixture(autouse=True)
def operator(scene):
    with scene.daemon.operator_present():
        yield


def held_card(scene):
    return wait_until(lambda: [card for card in scene.api.pending() if card["waiting"]])[0]


def assert_withdrawn(scene, arguments):
    wait_until(lambda: not scene.api.pending())
    assert scene.last_call()["outcome"] == "cancelled"
    assert scene.times_sent(arguments) == 0


def assert_stays_queued_and_runs_when_approved(scene, arguments):
    [card] = wait_until(lambda: [card for card in scene.api.pending() if not card["waiting"]])
    scene.api.approve(card["id"])
    wait_until(lambda: scene.last_call()["outcome"] == "ok")
    assert scene.times_sent(arguments) == 1


@pytest.mark.parametrize("padding", [0, 900_000])
def test_in_the_modern_era_a_dropped_connection_is_a_cancel(scene, padding):
    arguments = send()
    params = {"name": "send_message", "arguments": arguments, "_meta": {"padding": "x" * padding}}
    with Http(scene.daemon) as http:
        sent = http.post(request("tools/call", params, version=MODERN))
        held_card(scene)
        sent.close()
        assert_withdrawn(scene, arguments)


def test_in_the_handshake_era_a_dropped_connection_only_detaches(scene):
    arguments = send()
    with Http(scene.daemon, HANDSHAKE) as http:
        sent = http.call("send_message", arguments)
        held_card(scene)
        sent.close()
        assert_stays_queued_and_runs_when_approved(scene, arguments)


def test_a_cancel_reaches_only_its_own_session(scene):
    message = call("send_message", arguments := send())
    with Http(scene.daemon, HANDSHAKE) as http, Http(scene.daemon, HANDSHAKE) as other:
        sent = http.post(message)
        held_card(scene)
        assert other.post(cancel(message)).status == 202
        assert held_card(scene)
        assert http.post(cancel(message)).status == 202
        assert sent.json()["error"]["code"] == -32800
        assert_withdrawn(scene, arguments)


def test_ending_a_session_leaves_its_calls_queued(scene):
    with Http(scene.daemon, HANDSHAKE) as http:
        http.call("send_message", arguments := send())
        held_card(scene)
        assert http.send("DELETE").status == 200
        assert_stays_queued_and_runs_when_approved(scene, arguments)


def test_a_clients_own_hold_overrides_the_usual_one(scene):
    scene.set(ai={"hold_seconds": 0}, policy={"hold_seconds": 3600})
    with Http(scene.daemon) as http:
        assert http.call("send_message", send()).json()["result"]["structuredContent"]["requireConfirmation"]
        assert http.call("get_security_policy").json()["result"]["structuredContent"]["limits"]["holdSeconds"] == 0


def test_over_sse_a_cancel_withdraws_and_a_closed_stream_detaches(scene):
    with Http(scene.daemon, None) as http:
        stream, address = http.open_sse()
        http.post(message := call("send_message", arguments := send()), address)
        held_card(scene)
        http.post(cancel(message), address)
        assert_withdrawn(scene, arguments)
        http.post(call("send_message", arguments := send()), address)
        held_card(scene)
        stream.close()
        assert_stays_queued_and_runs_when_approved(scene, arguments)


@pytest.mark.parametrize("version", VERSIONS)
def test_over_the_bridge_a_cancel_withdraws_and_a_killed_bridge_detaches(scene, version):
    with Bridge(scene.daemon) as bridge:
        bridge.write(message := call("send_message", arguments := send(), version=version))
        held_card(scene)
        bridge.write(cancel(message))
        assert_withdrawn(scene, arguments)
        assert bridge.ask(call("get_status", id="next", version=version))["id"] == "next"
        bridge.write(call("send_message", arguments := send(), version=version))
        held_card(scene)
        bridge.kill()
        assert_stays_queued_and_runs_when_approved(scene, arguments)


def test_a_client_that_dies_is_not_mistaken_for_one_that_has_finished_writing(scene):
    with Bridge(scene.daemon) as bridge:
        bridge.write(call("send_message", arguments := send()))
        bridge.stdin.close()
        held_card(scene)
        bridge.stdout.close()
        assert bridge.ending() == (0, "")
        assert_stays_queued_and_runs_when_approved(scene, arguments)


@pytest.mark.parametrize("version", VERSIONS)
def test_progress_turns_the_reply_into_a_stream(scene, version):
    params = {"name": "send_message", "arguments": send(), "_meta": {"progressToken": "p"}}
    with Http(scene.daemon, version) as http:
        plain = http.post(request("tools/call", {**params, "name": "get_status", "arguments": {}}, version=version))
        assert plain.response.headers["Content-Type"] == "application/json"
        sent = http.post(request("tools/call", params, version=version))
        assert sent.event()["params"]["progressToken"] == "p"
        scene.api.approve(held_card(scene)["id"])
        *_, last = iter(sent.event, None)
        assert not last["result"]["isError"]


def test_revoking_answers_held_calls_and_then_ends_every_connection(scene):
    with (
        Http(scene.daemon) as modern,
        Http(scene.daemon, HANDSHAKE) as handshake,
        Http(scene.daemon, None) as older,
        Bridge(scene.daemon) as bridge,
    ):
        listen, get, (sse, address) = modern.listen(), handshake.listen(), older.open_sse()
        bridge.ask(initialize())
        posts = [each.call("send_message", send()) for each in (modern, handshake)]
        older.post(call("send_message", send()), address)
        bridge.write(call("send_message", send()))
        wait_until(lambda: len(scene.api.pending()) == 4)
        scene.api.revoke("ai")
        for reply in *(sent.json() for sent in posts), sse.event(), bridge.read():
            assert reply["result"]["structuredContent"]["error"] == "permissions_changed"
        assert "result" in listen.event()
        assert [stream.event() for stream in (listen, get, sse)] == [None] * 3
        status, said = bridge.ending()
        assert status == 1
        assert "revoked" in said
        assert modern.call("get_status").status == 401


def test_rotation_ends_the_old_tokens_streams_and_leaves_the_bridge(scene):
    with Http(scene.daemon, HANDSHAKE) as http, Bridge(scene.daemon) as bridge:
        stream = http.listen()
        bridge.ask(initialize())
        scene.api.rotate("ai")
        assert stream.event() is None
        assert http.call("get_status").status == 401
        assert not bridge.ask(call("get_status"))["result"]["isError"]
