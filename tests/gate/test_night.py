"""A night with no console: a client that asks once and exits, two capped rules, a phone, and a crash."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException

import pytest

from doorward.simulator import Simulator
from tests.support import OPEN, Daemon, wait_until
from tests.support.daemon import bot_config
from tests.support.phone import AT_ONCE, LIN, OperatorPhone, ask

GROUP = 30001
RULES = [
    {"client": "ai", "tool": "delete_message", "when": {"group_id": GROUP}, "then": "allow", "limit": "30/1h"},
    {
        "client": "ai",
        "tool": "mute_group_member",
        "when": {"group_id": GROUP, "duration": {"min": 1, "max": 600}},
        "then": "allow",
        "limit": "10/1h",
    },
]


def batch(*groups):
    return {"calls": [{"tool": tool, "arguments": each} for tool, arguments in groups for each in arguments]}


def night_daemon(folder, bot):
    operators = {"lin": LIN | {"tiers": ["write", "dangerous"]}}
    tables = {"clients": {"ai": {"hold_seconds": 0}}, "operators": operators, "alerts": AT_ONCE, "rules": RULES}
    return Daemon(folder, bots={"main": bot_config(bot)}, policy=OPEN, **tables)


def spam_wave(bot):
    """The batch that clears it."""
    bot.add_members(GROUP, 5)
    spammers = list(bot.world.groups[GROUP].members)[-5:]
    recalls = [{"message_id": bot.say(user, "spam", GROUP)} for user in spammers * 6]
    mutes = [{"group_id": GROUP, "user_id": user, "duration": 600} for user in spammers]
    return batch(("delete_message", recalls), ("mute_group_member", mutes))


def interrupt_at_first_recall(daemon, bot, calls, interrupt):
    held = bot.hold("delete_msg")
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(ask, daemon, "call_batch", calls)
        held.wait()
        interrupt()
        held.release()
        try:
            return asking.result()
        except (OSError, HTTPException):
            return None


def rows_of(daemon):
    rows = map(json.loads, "".join(daemon.api.export({"kinds": ["call"]}, "jsonl")).splitlines())
    return [row for row in rows if row["tier"] != "read"]


def test_every_wanted_action_runs_once_and_the_record_says_who_decided(tmp_path):
    with Simulator() as bot, night_daemon(tmp_path, bot) as daemon:
        phone = OperatorPhone(bot)
        daemon.wait_for_sources()
        flags = [bot.request_join(20200 + number, GROUP, "你好") for number in range(12)]
        wait_until(lambda: len(ask(daemon, "list_requests")["data"]) == 12)
        answers = [{"flag": flag, "type": "request", "approve": True} for flag in flags]
        ask(daemon, "call_batch", batch(("handle_group_request", answers)))
        ask(daemon, "send_message", scene_type="group", scene_id=GROUP, message="早上好")
        interrupt_at_first_recall(daemon, bot, spam_wave(bot), daemon.kill)
        phone = OperatorPhone(bot)  # the codes from before the crash are dead
        daemon.start()
        phone.say(f"y {phone.code_for('handle_group_request')}")
        phone.say(f"同意 {phone.code_for('早上好')}")
        wait_until(lambda: sum(row["outcome"] in ("ok", "unknown") for row in rows_of(daemon)) == 48)
        phone.message_with("may have taken effect")

        actions = "set_group_add_request", "delete_msg", "set_group_ban", "send_group_msg"
        sent = [[json.dumps(params) for params in bot.calls(action)] for action in actions]
        assert [len(each) for each in sent] == [len(set(each)) for each in sent] == [12, 30, 5, 1]
        assert Counter((row["tool"], row["outcome"], row["decided_by"]) for row in rows_of(daemon)) == {
            ("handle_group_request", "ok", "operator:lin"): 12,
            ("send_message", "ok", "operator:lin"): 1,
            ("delete_message", "unknown", "rule:1"): 1,
            ("delete_message", "ok", "rule:1"): 29,
            ("mute_group_member", "ok", "rule:2"): 5,
        }
        assert [limit["used"] for limit in daemon.api.permissions()["limits"]] == [30, 5]


@pytest.mark.parametrize("is_rule_kept", [True, False])
def test_a_batch_with_no_card_goes_on_after_a_stop_only_while_its_rules_stand(tmp_path, is_rule_kept):
    with Simulator() as bot, night_daemon(tmp_path, bot) as daemon:
        daemon.wait_for_sources()
        assert "goes on" in interrupt_at_first_recall(daemon, bot, spam_wave(bot), daemon.stop)["message"]
        if not is_rule_kept:
            daemon.paths.config.write_text(daemon.paths.config.read_text().replace("max = 600", "max = 60"))
        daemon.start()
        if is_rule_kept:
            wait_until(lambda: len(bot.calls("set_group_ban")) == 5)
        else:
            (card,) = wait_until(lambda: [card for card in daemon.api.pending() if not card["approved_by"]])
            assert len(card["rows"]) == 34
        assert len(bot.calls("delete_msg")) == (30 if is_rule_kept else 1)
