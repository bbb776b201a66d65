"""What Doorward has sent to an operator reaches no client, also where the chat itself is open."""

import json

import pytest

from doorward.simulator import Simulator
from tests.control.phone.test_bot_chat import NO_HOLD, private_event
from tests.support import OPEN, Daemon
from tests.support.daemon import bot_config
from tests.support.phone import AT_ONCE, LIN, OperatorPhone, ask
from tests.support.scene import send

CHAT = {"scene_type": "private", "scene_id": 20001}


@pytest.mark.parametrize("implementation", ["napcat", "lagrange"])
def test_cards_stay_hidden_when_their_operator_is_deleted_by_hand(tmp_path, implementation):
    log = tmp_path / "bot.log"
    with Simulator(implementation, log_file=log) as bot:
        tables = {"bots": {"main": bot_config(bot, log_file=str(log))}, "alerts": AT_ONCE, "policy": OPEN | NO_HOLD}
        with Daemon(tmp_path / "data", operators={"lin": LIN}, clients={"ai": {}}, **tables) as daemon:
            phone = OperatorPhone(bot)
            ask(daemon.wait_for_sources(), "send_message", send(30002, message="the merger is off"))
            code = phone.code_for("the merger")
            card, card_id = phone.message_with(code), bot.world.history(user_id=20001)[-1].id
            with log.open("a") as file:  # as a bot that logs every line of a message
                file.write(f"01-04 10:00:00 [info] 发送 -> 私聊 (20001) {card}\n")
            phone.say("good night")
            daemon.stop()
            daemon.write_config(clients={"ai": {}}, **tables)
            daemon.start().wait_for_sources()

            subscription = ask(daemon, "subscribe_events")["subscriptionId"]
            own = {"user_id": bot.world.account}
            bot.emit(private_event(card, post_type="message_sent", sender=own, target_id=20001, **own))
            history, lines = ask(daemon, "get_message_history", CHAT), ask(daemon, "read_logs")
            seen = [
                history,
                lines,
                ask(daemon, "get_message_history", CHAT, compact=True),
                ask(daemon, "get_message", message_id=str(card_id)),
                ask(daemon, "call_action", action="get_friend_msg_history", params={"user_id": 20001}),
                ask(daemon, "poll_events", subscription_id=subscription, wait_seconds=10),
            ]
            assert all("good night" in json.dumps(each) for each in (history, lines))
            assert not any(words in json.dumps(seen) for words in ("merger", code))
            assert ask(daemon, "get_message_history", CHAT, query="merger")["data"] == []


def test_alerts_are_hidden_from_clients_but_a_stranger_cannot_hide_behind_their_heading(scene):
    phone = OperatorPhone(scene.bot, 20002)
    scene.set(alerts=AT_ONCE | {"bot": "main", "user_id": 20002}, policy=NO_HOLD)
    ask(scene.daemon, "send_message", send())
    phone.message_with("waits for approval")
    phone.say("Doorward:\nbuy followers")
    history = str(ask(scene.daemon, "get_message_history", scene_type="private", scene_id=20002))
    assert "waits for approval" not in history and "buy followers" in history
