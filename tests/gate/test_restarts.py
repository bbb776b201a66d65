"""What a stop or a kill leaves of calls that were being ended, or that could not be stored."""

import errno
from pathlib import Path

import pytest

from doorward.errors import RecordError
from doorward.simulator import Simulator
from tests.gate.test_interleavings import POST, running
from tests.gate.test_queue import ask, batch, outcome_of, stored_text
from tests.support import OPEN, Daemon, wait_until
from tests.support.daemon import bot_config
from tests.support.scene import Scene, send

KEY = "sk-proj-" + "Zq7" * 16


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    with Simulator() as bot, Daemon(folder, bots={"main": bot_config(bot)}, clients={"ai": {}}, policy=OPEN) as daemon:
        yield Scene(daemon.wait_for_sources(), bot, bot)


def restart(scene, how):
    getattr(scene.daemon, how)()
    scene.daemon.start().wait_for_sources()


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_the_client_and_the_operator_learn_that_a_restart_dropped_a_call_with_a_secret(scene, how):
    message = send(message=f"{how}: the key is {KEY}")
    queued = ask(scene, "send_message", message)
    restart(scene, how)
    reply = ask(scene, "send_message", message, confirm_token=queued["confirmToken"])
    assert reply["error"] == "dropped" and "Call again" in reply["message"]
    assert "restart" in queued["message"]
    assert (outcome_of(scene, queued), scene.api.pending()) == ("voided", [])
    (alert,) = [
        row for row in scene.api.history({"kinds": ["outage"]}) if row["arguments"] == {"call": queued["callId"]}
    ]
    assert "dropped" in alert["summary"]
    wait_until(lambda: stored_text(scene) == "")


def test_a_batch_that_was_denied_while_a_row_was_in_flight_reads_denied_after_a_kill(scene):
    calls = batch(first := send(), second := send())
    queued = ask(scene, "call_batch", calls)
    (card,) = scene.api.pending()
    held = scene.bot.hold("send_group_msg")
    scene.api.approve(card["id"])
    held.wait()
    scene.api.deny(card["id"], "enough")
    scene.daemon.kill()
    held.release()
    scene.daemon.start().wait_for_sources()
    row = scene.api.history_detail(queued["callId"])["row"]
    assert (row["outcome"], row["decided_by"], scene.api.pending()) == ("denied", "operator", [])
    reply = ask(scene, "call_batch", calls, confirm_token=queued["confirmToken"])
    assert reply["error"] == "denied" and "enough" in reply["message"] and "had been sent" in reply["message"]
    assert [params["message"][0]["data"]["text"] for params in scene.bot.calls("send_group_msg")] == [first["message"]]
    assert second["message"] not in stored_text(scene)


class Killed(BaseException):
    pass


async def outcome_after_a_start(folder, challenge):
    async with running(folder) as rig:
        assert list(rig.gate.challenges) == [] and rig.arrivals == []
        return rig.gate.checker.recorder.record.detail(challenge.call.record_id)["row"]["outcome"]


@pytest.mark.anyio
async def test_a_kill_just_after_a_denied_call_is_erased_leaves_it_denied(tmp_path, monkeypatch):
    async with running(tmp_path) as rig:
        challenge, store = await rig.queue("post", POST), rig.gate.challenges.store
        await store.flush()
        erase = store.erase_call

        def erase_and_die(*arguments, **options):
            erase(*arguments, **options)
            raise Killed

        monkeypatch.setattr(store, "erase_call", erase_and_die)
        with pytest.raises(Killed):
            rig.gate.decisions.deny(challenge.id)
        rig.gate.challenges.forget_all()
    assert await outcome_after_a_start(tmp_path, challenge) == "denied"


@pytest.mark.anyio
async def test_an_approval_that_was_taken_back_in_a_read_only_folder_stays_so(tmp_path, monkeypatch):
    def refuse_to_record(*_):
        raise RecordError("Read-only file system")

    def refuse_to_erase(path, missing_ok=False):
        raise OSError(errno.EROFS, "Read-only file system")

    with monkeypatch.context() as read_only:
        async with running(tmp_path) as rig:
            challenge = await rig.queue("post", POST)
            rig.set_up(False)
            await rig.gate.decisions.approve(challenge.id)
            read_only.setattr(rig.gate.checker.recorder.record, "add_steps", refuse_to_record)
            read_only.setattr(Path, "unlink", refuse_to_erase)
            rig.gate.decisions.deny(challenge.id)
    assert await outcome_after_a_start(tmp_path, challenge) == "expired"
    assert not list(tmp_path.glob("pending/call-*"))
