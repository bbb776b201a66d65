"""Cards whose client may no longer want the call."""

from tests.endpoint.wire import HANDSHAKE, Http
from tests.gate.test_queue import ask
from tests.support import wait_until
from tests.support.scene import send


def warnings(scene):
    return " ".join(scene.api.pending()[0]["warnings"])


def test_a_card_says_that_its_client_left_without_an_answer_and_no_grant_settles_it(scene):
    left, wanted = send(), send()
    with scene.daemon.operator_present(), Http(scene.daemon, HANDSHAKE) as http:
        http.call("send_message", left)
        wait_until(lambda: [card for card in scene.api.pending() if card["waiting"]])
        assert warnings(scene) == ""
    wait_until(lambda: not scene.api.pending()[0]["waiting"])
    assert "left without an answer" in warnings(scene)

    scene.api.set_scope("ai", {"hold_seconds": 0})
    ask(scene, "send_message", wanted)
    assert scene.api.approve(scene.api.pending()[1]["id"], grant={})["settled"] == 0
    ask(scene, "send_message", left)  # it is back, and is told that the call is queued
    assert warnings(scene) == "" and scene.times_sent(left) == 0


def test_a_card_never_claims_that_an_app_which_cancels_silently_is_waiting(scene):
    assert scene.daemon.cli("client", "scope", "ai", "--app", "gemini", "--yes").returncode == 0
    cancelled, corrected = send(), send()
    with scene.daemon.operator_present(), Http(scene.daemon, HANDSHAKE) as http:
        http.call("send_message", cancelled)  # its user presses Esc, and nothing is sent
        wait_until(scene.api.pending)
        held = http.call("send_message", corrected)
        wait_until(lambda: len(scene.api.pending()) == 2)
        first, second = scene.api.pending()
        assert not first["waiting"] and "may have cancelled" in warnings(scene)
        assert scene.api.approve(second["id"], grant={})["settled"] == 0
        assert not held.json()["result"].get("isError")
    assert (scene.times_sent(cancelled), scene.times_sent(corrected)) == (0, 1)
