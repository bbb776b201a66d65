"""Denying, locking down and removing an operator work late, after an outage and after an approval."""

import time

import pytest

from doorward.simulator import Simulator
from tests.control.phone.test_bot_chat import NO_HOLD, batch, private_event, queue, row_of, with_phone
from tests.support import OPEN, Daemon, wait_until
from tests.support.daemon import bot_config
from tests.support.phone import AT_ONCE, LIN, OperatorPhone, ask
from tests.support.scene import send


@pytest.fixture
def approved(scene, monkeypatch):
    """A call that was approved from a phone while its bot is down, with its code."""
    monkeypatch.setattr(scene.second_bot.world, "account", 20008)  # on the first bot's account, it would stop the cards
    phone = with_phone(scene, two_bots=True)
    queued, code = queue(scene, phone, send(bot="second"))
    scene.second_bot.stop()
    try:
        wait_until(lambda: scene.api.status()["sources"][1]["state"] == "down")
        phone.say(f"y {code}")
        wait_until(lambda: row_of(scene, queued)["outcome"] == "approved")
        yield phone, queued, code
    finally:
        scene.second_bot.start()


def test_a_denial_takes_back_an_approval_that_has_not_run(scene, approved):
    phone, queued, code = approved
    phone.say(f"n {code} wrong group")
    phone.message_with("Denied")
    assert row_of(scene, queued)["outcome"] == "denied"


def test_moving_an_operator_to_another_account_voids_what_the_old_one_approved(scene, approved):
    scene.daemon.paths.config.write_text(scene.daemon.paths.config.read_text().replace("20001", "20003"))
    scene.api.reload()
    assert row_of(scene, approved[1])["outcome"] == "voided"


def test_an_approval_ends_with_an_operator_who_was_deleted_while_no_daemon_ran(tmp_path):
    with Simulator() as bot, Simulator() as second:
        second.world.account = 20008
        bots = {"main": bot_config(bot), "second": bot_config(second)}
        tables = {"bots": bots, "alerts": AT_ONCE, "policy": OPEN | NO_HOLD, "clients": {"ai": {}}}
        with Daemon(tmp_path, operators={"lin": LIN}, **tables) as daemon:
            phone = OperatorPhone(bot)
            queued = ask(daemon.wait_for_sources(), "send_message", send(bot="second"))
            code = phone.code_for("Send a message")
            second.stop()
            wait_until(lambda: daemon.api.status()["sources"][1]["state"] == "down")
            phone.say(f"y {code}")
            wait_until(lambda: row_of(daemon, queued)["outcome"] == "approved")
            daemon.stop()
            daemon.write_config(**tables)
            second.start()
            daemon.start().wait_for_sources()
            assert row_of(daemon, queued)["outcome"] == "voided" and not second.calls("send_group_msg")


def test_the_code_of_a_card_that_has_changed_still_denies(scene):
    phone, lost = with_phone(scene), send(30002)
    queued = ask(scene.daemon, "call_batch", batch(("send_message", send()), ("send_message", lost)))
    old = phone.code_for(lost["message"])
    with_phone(scene, rules=[{"when": {"scene_id": 30002}, "tool": "send_message", "then": "deny"}])
    phone.code_for("refused and will not run")
    phone.say(f"n {old}")
    phone.message_with("Denied")
    assert row_of(scene, queued)["outcome"] == "denied"


def test_a_late_reply_denies_and_locks_down_but_does_not_approve(scene):
    phone, an_hour_ago = with_phone(scene), int(time.time()) - 3600
    queued, code = queue(scene, phone, send())
    scene.bot.emit(private_event(f"y {code}", time=an_hour_ago))
    phone.message_with("came late")
    scene.bot.emit(private_event(f"n {code}", time=an_hour_ago))
    phone.message_with("Denied")
    assert row_of(scene, queued)["outcome"] == "denied"
    scene.bot.emit(private_event("lock", time=an_hour_ago))
    phone.message_with("Everything is off")


def test_a_lockdown_that_was_typed_while_the_link_was_down_is_obeyed_once(scene):
    phone = with_phone(scene)

    def type_during_an_outage(text):
        scene.bot.stop()
        phone.say(text)
        scene.bot.start()

    type_during_an_outage("lock")
    phone.message_with("Everything is off")
    scene.api.set_switch("enabled", True)
    type_during_an_outage("list")
    phone.message_with("Nothing waits")
    assert scene.api.status()["enabled"]
