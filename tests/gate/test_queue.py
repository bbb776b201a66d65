"""Calls that wait for an operator who is away, and run when approved with no caller there."""

import json

import pytest

from doorward.errors import DoorwardError
from doorward.simulator import Simulator
from tests.endpoint.wire import Http
from tests.support import OPEN, Daemon, wait_until
from tests.support.daemon import bot_config
from tests.support.scene import Scene, send


def ask(scene, tool, arguments=None, /, **more):
    """A client that asks once and exits."""
    with Http(scene.daemon) as http:
        return http.call(tool, {**(arguments or {}), **more}).json()["result"]["structuredContent"]


def batch(*messages):
    return {"calls": [{"tool": "send_message", "arguments": message} for message in messages]}


def outcome_of(scene, queued):
    return scene.api.history_detail(queued["callId"])["row"]["outcome"]


def approve_last(scene, queued):
    scene.api.approve(scene.api.pending()[-1]["id"])
    wait_until(lambda: outcome_of(scene, queued) not in ("approved", "running"))


def stored_text(scene):
    return "".join(path.read_text() for path in scene.daemon.paths.pending.glob("call-*"))


def test_an_approval_runs_the_call_and_the_token_collects_its_outcome_once(scene):
    message = send()
    queued = ask(scene, "send_message", message)
    assert "need not repeat" in queued["message"] and message["message"] in stored_text(scene)
    assert {path.stat().st_mode & 0o777 for path in scene.daemon.paths.pending.iterdir()} == {0o600}
    approve_last(scene, queued)
    assert scene.times_sent(message) == 1
    wait_until(lambda: not list(scene.daemon.paths.pending.glob("call-*")))
    scene.api.set_switch("read_only", True)  # the outcome is the client's to hear all the same
    assert "message_id" in ask(scene, "send_message", message, confirm_token=queued["confirmToken"])["data"]
    row, steps = scene.last_call(), scene.api.history_detail(queued["callId"])["steps"]
    assert (row["id"], row["outcome"], row["error"]) == (queued["callId"], "ok", None)
    assert "collected" in steps[-1]["note"] and steps[1]["facts"]["unix_user"]
    assert "error" in ask(scene, "send_message", message, confirm_token=queued["confirmToken"])
    assert scene.times_sent(message) == 1


def test_the_same_call_after_an_unheard_run_is_a_new_card_marked_as_a_repeat(scene):
    message = send()
    queued = ask(scene, "send_message", message)
    approve_last(scene, queued)
    scene.set(rules=[{"tool": "send_message", "then": "allow"}])
    again = ask(scene, "send_message", message)
    assert (again["possibleRepeat"], again["firstCall"]) == (True, {"callId": queued["callId"], "outcome": "ok"})
    assert "Possible repeat" in scene.api.pending()[0]["warnings"][0]
    assert scene.times_sent(message) == 1


def test_a_client_that_has_looked_its_call_up_may_send_the_same_again(scene):
    message = send()
    queued = ask(scene, "send_message", message)
    approve_last(scene, queued)
    assert ask(scene, "get_call", id=queued["callId"])["outcome"] == "ok"
    assert "possibleRepeat" not in ask(scene, "send_message", message)


def test_a_client_withdraws_only_its_own_calls(scene):
    scene.set(clients={"other": {}})
    queued = ask(scene, "send_message", send())
    with Http(scene.daemon, name="other") as other:
        reply = other.call("cancel_call", {"id": queued["callId"]}).json()["result"]["structuredContent"]
    assert reply["error"] == "not_found" and len(scene.api.pending()) == 1
    assert ask(scene, "cancel_call", id=queued["callId"]) == {"ok": True}
    assert (scene.api.pending(), outcome_of(scene, queued), stored_text(scene)) == ([], "cancelled", "")


def test_a_change_of_permissions_voids_only_what_it_would_refuse(scene):
    kept, closed = ask(scene, "send_message", send()), ask(scene, "send_message", refused := send(30002))
    kick = ask(scene, "kick_group_member", group_id=30001, user_id=20008)
    scene.api.set_tool_access("ai", "leave_group", False)
    scene.api.set_switch("allow_dangerous", False)
    assert outcome_of(scene, kick) == "voided"
    scene.api.add_rule({"when": {"group_id": 30002}, "then": "deny"})
    wait_until(lambda: outcome_of(scene, closed) == "voided")
    assert [card["call_id"] for card in scene.api.pending()] == [kept["callId"]]
    assert ask(scene, "send_message", refused, confirm_token=closed["confirmToken"])["error"] == "permissions_changed"
    scene.api.lock_down()
    assert (scene.api.pending(), stored_text(scene)) == ([], "")


def test_a_batch_loses_the_rows_that_a_change_refuses_and_must_be_seen_again(scene):
    kept, closed = send(), send(30002)
    queued = ask(scene, "call_batch", batch(closed, kept))
    (card,) = scene.api.pending()
    scene.api.set_scope("ai", {"chats": ["group:30001"]})
    wait_until(lambda: len(scene.api.pending()[0]["rows"]) == 1)
    with pytest.raises(DoorwardError, match="card has changed"):
        scene.api.approve(card["id"], revision=card["revision"])
    scene.api.set_scope("ai", {"chats": None})
    approve_last(scene, queued)
    assert (scene.times_sent(kept), scene.times_sent(closed)) == (1, 0)


def test_the_rows_of_a_batch_that_ended_early_stay_in_doubt(scene):
    scene.set(main={"budget": {"per_minute": 1}})
    calls = batch(first := send(), send())
    queued = ask(scene, "call_batch", calls)
    (card,) = scene.api.pending()
    scene.api.approve(card["id"])
    wait_until(
        lambda: scene.api.history({"tool": "send_message", "limit": 1, "after": queued["callId"], "outcome": "ok"})
    )
    scene.api.deny(card["id"])  # while its second row waits for the budget
    reply = ask(scene, "call_batch", calls, confirm_token=queued["confirmToken"])
    assert (reply["error"], [row["ok"] for row in reply["outcomes"]]) == ("denied", [True])
    assert ask(scene, "call_batch", calls)["possibleRepeat"] and scene.times_sent(first) == 1


def test_the_end_of_an_overlap_keeps_a_call_and_a_rotation_without_one_voids_it(scene):
    queued = ask(scene, "send_message", send())
    scene.api.rotate("ai", overlap_seconds=60)
    scene.api.end_overlap("ai")
    assert outcome_of(scene, queued) == "pending"
    scene.api.rotate("ai")
    assert outcome_of(scene, queued) == "voided"


def test_a_call_that_holds_a_secret_stays_off_the_disk(scene):
    ask(scene, "send_message", send(message="the key is sk-proj-" + "Zq7" * 16))
    assert "memory only" in scene.api.pending()[0]["warnings"][-1]
    stored = json.loads(stored_text(scene))["content"]
    assert (stored["arguments"], stored["key"], stored["parts"]["0"]["key"]) == ({}, "", "")
    assert "Zq7" not in stored_text(scene)


def test_the_queue_holds_a_bounded_number_of_bytes(scene):
    scene.set(main={"allow_upload": True}, clients={"other": {}})
    upload = {"scene_type": "group", "scene_id": 30001, "content": "x" * 700_000}
    replies = [ask(scene, "upload_file", upload, name=f"{number}.txt") for number in range(36)]
    assert [reply.get("error") for reply in replies[-2:]] == [None, "too_many_challenges"]


@pytest.fixture
def own_scene(tmp_path):
    """For a test that stops its daemon or its bot."""
    with (
        Simulator() as bot,
        Daemon(tmp_path, bots={"main": bot_config(bot)}, clients={"ai": {}}, policy=OPEN) as daemon,
    ):
        daemon.wait_for_sources()
        yield Scene(daemon, bot, bot)


def texts_sent(scene):
    return [params["message"][0]["data"]["text"] for params in scene.bot.calls("send_group_msg")]


def test_approved_calls_wait_for_their_source_through_a_restart_and_can_be_taken_back(own_scene):
    scene, messages = own_scene, [send() for _ in range(4)]
    queued = [ask(scene, "send_message", message) for message in messages]
    scene.bot.stop()
    wait_until(lambda: "refused" in scene.api.status()["sources"][0]["detail"])
    first, second, third, _ = scene.api.pending()
    assert [scene.api.approve(card["id"])["waits_for"] for card in (first, second, third)] == ["source"] * 3
    scene.daemon.kill()
    scene.daemon.start()
    assert [card["approved_by"] for card in wait_until(scene.api.pending)] == ["operator"] * 3 + [None]
    assert scene.api.status()["pending"] == 1
    scene.api.deny(second["id"])
    scene.bot.start()
    scene.api.reload()
    wait_until(lambda: outcome_of(scene, queued[2]) == "ok")
    assert texts_sent(scene) == [messages[0]["message"], messages[2]["message"]]

    # Stopped, it can be decided but not run. Outcomes and doubts outlive the restart too.
    (last,) = scene.api.pending()
    scene.daemon.stop()
    assert json.loads(scene.daemon.cli("approve", last["id"], "--yes", "--json").stdout)["waits_for"] == "daemon"
    assert len(texts_sent(scene)) == 2
    scene.daemon.start()
    wait_until(lambda: outcome_of(scene, queued[3]) == "ok")
    assert "message_id" in ask(scene, "send_message", messages[0], confirm_token=queued[0]["confirmToken"])["data"]
    assert ask(scene, "send_message", messages[1], confirm_token=queued[1]["confirmToken"])["error"] == "denied"
    assert ask(scene, "send_message", messages[2])["firstCall"]["callId"] == queued[2]["callId"]
    assert len(texts_sent(scene)) == 3 and scene.api.verify()["ok"]


def test_after_a_crash_a_batch_goes_on_and_the_row_in_flight_is_reported(own_scene):
    scene, messages, alone = own_scene, [send() for _ in range(4)], send()
    queued, single = ask(scene, "call_batch", batch(*messages)), ask(scene, "send_message", alone)
    held = scene.bot.hold("send_group_msg")
    scene.api.approve(scene.api.pending()[0]["id"], skip_rows=[2])
    scene.api.approve(scene.api.pending()[0]["id"])
    wait_until(lambda: len(texts_sent(scene)) == 2)
    scene.daemon.kill()
    held.release()
    scene.daemon.start()
    wait_until(lambda: outcome_of(scene, queued) == "ok")
    assert sorted(texts_sent(scene)) == sorted(each["message"] for each in (*messages[:2], messages[3], alone))
    reply = ask(scene, "call_batch", batch(*messages), confirm_token=queued["confirmToken"])
    assert [row["ok"] for row in reply["data"]["outcomes"]] == [False, True, False, True]
    assert reply["data"]["outcomes"][0]["result"]["executionMayHaveStarted"]
    assert ask(scene, "send_message", alone, confirm_token=single["confirmToken"])["executionMayHaveStarted"]
    reported = {row["arguments"].get("call") for row in scene.api.history({"kinds": ["outage"]})}
    assert reported >= {reply["data"]["outcomes"][0]["callId"], single["callId"]}


def test_a_call_whose_record_was_replaced_needs_a_new_decision(own_scene):
    scene = own_scene
    ask(scene, "send_message", send())
    (card,) = scene.api.pending()
    scene.daemon.stop()
    assert scene.daemon.cli("approve", card["id"], "--yes").returncode == 0
    for path in scene.daemon.paths.root.glob("record.db*"):
        path.unlink()
    scene.daemon.start().wait_for_sources()
    (card,) = wait_until(scene.api.pending)
    assert card["approved_by"] is None and "Possible repeat" in card["warnings"][0]
    assert texts_sent(scene) == []
