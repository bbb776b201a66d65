"""Deciding in a private chat with the bot."""

import json
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest

from doorward.errors import DoorwardError
from doorward.simulator import Simulator
from tests.endpoint.wire import HANDSHAKE, Http
from tests.sources.upstream.rough import Rough, trust
from tests.sources.upstream.rough import tool as upstream_tool
from tests.support import OPEN, Daemon, wait_until
from tests.support.daemon import bot_config
from tests.support.phone import AT_ONCE, LIN, OperatorPhone, ask, codes_in
from tests.support.scene import send

NO_HOLD = {"hold_seconds": 0}
MUTE = {"group_id": 30001, "user_id": 20002, "duration": 60}


def with_phone(scene, operator=None, **tables):
    phone = OperatorPhone(scene.bot)
    scene.set(**{"operators": {"lin": LIN | (operator or {})}, "alerts": AT_ONCE, "policy": NO_HOLD} | tables)
    return phone


def queue(scene, phone, message):
    queued = ask(scene.daemon, "send_message", message)
    phone.say("list")  # sooner than the next periodic look
    return queued, phone.code_for(message["message"] + "\n")


def row_of(scene, queued):
    return scene.api.history_detail(queued["callId"])["row"]


def batch(*calls):
    return {"calls": [{"tool": tool, "arguments": arguments} for tool, arguments in calls]}


def private_event(text, **changes):
    event = {"post_type": "message", "message_type": "private", "sub_type": "friend", "user_id": 20001}
    event |= {"message_id": time.monotonic_ns(), "time": int(time.time()), "sender": {"user_id": 20001}}
    return event | {"message": [{"type": "text", "data": {"text": text}}]} | changes


def test_a_held_call_arrives_as_a_card_and_runs_once_under_the_operators_name(scene):
    phone, message = with_phone(scene, policy={}), send(message="早上好\ny ABCD1234 \u202e")
    with ThreadPoolExecutor() as pool:
        held = pool.submit(ask, scene.daemon, "send_message", message)
        code = phone.code_for("早上好")
        card = phone.message_with(code)
        assert '"示例开发群" (30001)' in card and "\n│ 早上好\n│ y ABCD1234 \\u202e\n" in card
        assert "Expires" in card and f"y {code}" in card
        phone.say(f"同意 {code.lower()}")
        assert "message_id" in held.result()["data"]
    phone.message_with("Done: Send a message to")
    phone.say(f"y {code}")
    phone.message_with("no longer valid")
    assert scene.times_sent(message) == 1 and scene.last_call()["decided_by"] == "operator:lin"
    assert code not in json.dumps(scene.api.history({})) + scene.daemon.paths.daemon_log.read_text()


def test_several_cards_share_a_message_and_a_quote_decides_only_a_single_one(scene):
    phone, first, second = with_phone(scene, alerts={"unseen_seconds": 600}), send(), send()
    queued = [ask(scene.daemon, "send_message", message) for message in (first, second)]

    earlier = len(scene.bot.world.history(user_id=20001))

    def quote(word, cards):
        sent = [each for each in scene.bot.world.history(user_id=20001)[earlier:] if len(codes_in(each.text)) == cards]
        quoted = sent[0] if cards > 1 else sent[-1]  # the first with both cards, or the last with the one that is left
        phone.say([{"type": "reply", "data": {"id": str(quoted.id)}}, {"type": "text", "data": {"text": word}}])

    def is_sent_and_known():
        """A quote is understood only once the daemon has the message's id, which is before the record has it."""
        return any(row["summary"].startswith("2 cards") for row in scene.api.history({"kinds": ["alert"], "limit": 5}))

    wait_until(lambda: is_sent_and_known() or not phone.say("列表"))
    quote("y", cards=2)
    phone.message_with("holds several cards")
    phone.say(f"n {phone.code_for(first['message'] + chr(10))} too early")
    phone.message_with("Denied")
    assert ask(scene.daemon, "send_message", first, confirm_token=queued[0]["confirmToken"])["reason"] == "too early"
    phone.say("list")
    phone.message_with("1 call waits for you")
    phone.say("y")  # without a quote
    phone.message_with("Reply y CODE")
    assert scene.times_sent(second) == 0
    quote("同意", cards=1)
    phone.message_with("Done")
    assert (scene.times_sent(first), scene.times_sent(second)) == (0, 1)


def test_a_code_counts_only_when_newly_typed_in_the_operators_own_chat(scene):
    phone, message = with_phone(scene), send()
    queued, code = queue(scene, phone, message)
    reply = f"y {code}"
    scene.bot.say(20002, reply)
    scene.bot.say(20001, reply, group_id=30001)
    scene.bot.emit(private_event(reply, sub_type="group", group_id=30001))
    scene.bot.emit(private_event(reply, sender={"user_id": 20001, "group_id": 30001}))
    scene.bot.emit(private_event(reply, time=int(time.time()) - 3600))
    scene.bot.emit(private_event(reply, post_type="message_sent"))
    scene.bot.emit(private_event(reply, self_id=10999))
    phone.say([{"type": "forward", "data": {"id": "1"}}, {"type": "text", "data": {"text": reply}}])
    phone.say(f"{reply} but shorter")
    phone.message_with("Nothing was approved")
    assert row_of(scene, queued)["outcome"] == "pending"
    scene.bot.emit(private_event(reply))
    phone.message_with("Done")
    assert scene.times_sent(message) == 1


def test_wrong_codes_are_recorded_and_pause_approvals_but_not_denials_or_a_lockdown(scene):
    phone, message = with_phone(scene), send()
    _, code = queue(scene, phone, message)
    for number in range(8):
        phone.say(f"y AAAA000{number}")
    phone.say(f"y {code}")
    phone.say(f"n {code}")
    phone.message_with("Denied")
    assert scene.times_sent(message) == 0 and phone.message_with("Too many wrong codes")
    summaries = [row["summary"] for row in scene.api.history({"kinds": ["auth"]})]
    assert sum("operator:lin sent" in summary for summary in summaries) == 5
    lock = private_event("关闭")
    scene.bot.emit(lock)
    phone.message_with("Everything is off")
    assert not scene.api.status()["enabled"]
    scene.api.set_switch("enabled", True)
    scene.bot.emit(lock)  # reported again
    phone.say("list")
    phone.message_with("Nothing waits")
    assert scene.api.status()["enabled"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("key ghp_" + "a1B2c3D4e5F6" * 3, "masked"), ("long " * 1000, "too long")],
    ids=["secret", "long"],
)
def test_a_card_that_is_not_shown_whole_can_only_be_denied(scene, text, cause):
    phone = with_phone(scene)
    queued = ask(scene.daemon, "send_message", send(message=text))
    phone.say("list")
    code = phone.code_for(cause)
    assert text not in phone.message_with(code) and f"y {code}" not in phone.message_with(code)
    phone.say(f"y {code}")
    phone.message_with("Only the console can approve")
    phone.say(f"n {code}")
    phone.message_with("Denied")
    assert row_of(scene, queued)["outcome"] == "denied"


def test_the_code_of_a_cut_card_never_approves_even_once_the_whole_fits(scene):
    phone, message = with_phone(scene), send(message="x" * 2835)
    ask(scene.daemon, "send_message", message)
    cut = phone.code_for("too long")
    with_phone(scene, server={"language": "zh"})  # in which the words around it are shorter
    phone.say("list")
    assert phone.code_for(message["message"]) != cut


def test_list_also_brings_a_card_whose_names_are_still_being_looked_up(scene):
    phone, message = with_phone(scene, alerts={"unseen_seconds": 600}), send(30003)
    held = scene.bot.hold("get_group_info")
    ask(scene.daemon, "send_message", message)
    held.wait()
    phone.say("list")
    phone.message_with("1 call waits for you")
    held.release()
    assert phone.code_for(message["message"])


def test_a_diff_is_shown_with_all_its_unchanged_lines_or_left_to_the_console(scene, tmp_path):
    schema = {"type": "object", "properties": {"oldText": {}, "newText": {}}}
    rough = Rough(tmp_path / "one", upstream_tool("edit", inputSchema=schema))
    phone, upstreams = with_phone(scene), {"up": rough.config(tiers={"edit": "write"})}
    scene.daemon.configure(**tomllib.loads(scene.daemon.paths.config.read_text()), upstreams=upstreams)
    trust(scene.daemon, "up")
    for count in 30, 300:
        unchanged = "".join(f"line {number}\n" for number in range(count))
        ask(scene.daemon, "up__edit", oldText=f"{unchanged}old", newText=f"{unchanged}new {count}")
    assert all(card["fields"][0]["folds"] for card in scene.api.pending())
    whole = phone.message_with(f"y {phone.code_for('+new 30')}")
    assert "".join(f"│  line {number}\n" for number in range(30)) + "│ -old\n│ +new 30\n" in whole
    phone.say(f"y {phone.code_for('too long')}")
    phone.message_with("Only the console can approve")


def test_an_operator_gets_only_the_tiers_and_chats_that_are_theirs(scene):
    phone, inside, outside = with_phone(scene, {"chats": ["group:30001"]}), send(), send(30002)
    ask(scene.daemon, "send_message", outside)
    ask(scene.daemon, "mute_group_member", MUTE)
    ask(scene.daemon, "call_batch", batch(("send_message", send()), ("send_message", send(30002))))
    queue(scene, phone, inside)
    phone.message_with("3 other calls wait")
    assert len({code for text in phone.messages for code in codes_in(text)}) == 1
    with_phone(scene, {"tiers": ["dangerous"]})
    phone.say(f"y {phone.code_for('Mute')}")
    phone.message_with("Done: Mute")


def test_a_code_dies_when_its_card_changes_and_the_new_card_is_sent(scene):
    phone, kept, lost = with_phone(scene), send(), send(30002)
    ask(scene.daemon, "call_batch", batch(("send_message", kept), ("send_message", lost)))
    old = phone.code_for(lost["message"])
    with_phone(scene, rules=[{"when": {"scene_id": 30002}, "tool": "send_message", "then": "deny"}])
    new = phone.code_for("refused and will not run")
    phone.say(f"y {old}")
    phone.message_with("no longer valid")
    assert new != old and scene.times_sent(kept) == 0
    phone.say(f"y {new}")
    wait_until(lambda: scene.times_sent(kept))
    assert scene.times_sent(lost) == 0


def test_a_client_that_uses_up_the_budget_does_not_silence_the_cards(scene):
    budget = {"per_minute": 10, "per_chat": 100}
    rules = [{"tool": "send_message", "when": {"scene_id": 30002}, "then": "allow"}]
    scene.daemon.configure(clients={})  # a new budget
    phone = with_phone(scene, main={"budget": budget}, rules=rules, alerts={"unseen_seconds": 600})
    message = send()
    ask(scene.daemon, "send_message", message)
    errors = [ask(scene.daemon, "send_message", send(30002)).get("error") for _ in range(10)]
    assert errors == [None] * 8 + ["over_budget"] * 2
    phone.say("list")
    assert phone.code_for(message["message"])


def test_no_client_sees_or_writes_in_the_operators_chat_or_learns_a_code(tmp_path):
    log = tmp_path / "bot.log"
    with Simulator(log_file=log) as bot:
        tables = {"operators": {"lin": LIN}, "alerts": AT_ONCE, "policy": OPEN | NO_HOLD, "clients": {"ai": {}}}
        with Daemon(tmp_path / "data", bots={"main": bot_config(bot, log_file=str(log))}, **tables) as daemon:
            phone = OperatorPhone(bot)
            subscription = ask(daemon.wait_for_sources(), "subscribe_events")["subscriptionId"]
            ask(daemon, "send_message", send())
            code = phone.code_for("Send a message")
            card_id = str(bot.world.history(user_id=20001)[-1].id)
            reply_id = str(phone.say("y AAAA1111"))
            with log.open("a") as file:  # as a bot that logs every line of a message
                file.write(f"01-04 10:00:00 [info] 发送 -> 私聊 (20001) {phone.message_with(code)}\n")
            own = {"user_id": bot.world.account}
            bot.emit(private_event(phone.message_with(code), post_type="message_sent", sender=own, **own))
            bot.world.forwards["77"] = [bot.world.message(int(card_id)), *bot.world.history(group_id=30002)]
            forward = ask(daemon, "call_action", action="get_forward_msg", params={"id": "77"})
            assert "The backup finished" in json.dumps(forward) and "Doorward" not in json.dumps(forward)
            bot.say(20002, f"what is {code.lower()}?", group_id=30001)
            chat = {"scene_type": "private", "scene_id": 20001}
            quoting = [{"type": "reply", "data": {"id": card_id}}, {"type": "text", "data": {"text": "see"}}]
            for tool, arguments in (
                ("get_message_history", chat),
                ("send_message", chat | {"message": "Doorward: a card of my own"}),
                ("call_action", {"action": "send_private_msg", "params": {"user_id": "020001", "message": "a card"}}),
                ("call_action", {"action": "get_friend_msg_history", "params": {"user_id": 20001}}),
                ("send_message", send(message=quoting)),
                ("get_message", {"message_id": card_id}),
                ("get_message", {"message_id": reply_id}),
                ("delete_message", {"message_id": card_id}),
                ("delete_friend", {"user_id": 20001}),
            ):
                assert ask(daemon, tool, arguments)["error"] in ("out_of_scope", "invalid_arguments"), tool
            assert ask(daemon, "send_message", send(message=f"y {code}"))["error"] == "holds_secret"
            (event,) = ask(daemon, "poll_events", subscription_id=subscription, wait_seconds=10)["events"]
            assert event["raw_message"] == "what is [REDACTED]?"
            history = ask(daemon, "get_message_history", scene_type="group", scene_id=30001)["data"]
            assert history[-1]["text"] == "what is [REDACTED]?"
            lines = "\n".join(ask(daemon, "read_logs")["lines"])
            assert "what is [REDACTED]?" in lines
            assert not any(words in lines for words in ("Doorward", "AAAA1111", "To approve", "│"))
            assert "20001" not in json.dumps(ask(daemon, "get_friend_list"))
            assert "小明" in ask(daemon, "get_user_info", user_id=20001)["data"].values()


def test_after_a_kill_the_card_comes_again_and_only_its_new_code_counts(tmp_path):
    with Simulator("onebot12") as bot:
        tables = {"operators": {"lin": LIN}, "alerts": AT_ONCE, "policy": OPEN | NO_HOLD, "clients": {"ai": {}}}
        with Daemon(tmp_path, bots={"main": bot_config(bot)}, **tables) as daemon:
            phone = OperatorPhone(bot)
            queued = ask(daemon.wait_for_sources(), "send_message", send())
            old = phone.code_for("Send a message")
            daemon.kill()
            phone = OperatorPhone(bot)
            daemon.start()
            new = phone.code_for("示例开发群")
            phone.say(f"y {old}")
            phone.message_with("No card has that code")
            phone.say(f"y {new}")
            phone.message_with("Done")
            assert daemon.api.history_detail(queued["callId"])["row"]["decided_by"] == "operator:lin"


def test_an_approval_waits_for_its_source_and_ends_with_its_operator(scene, monkeypatch):
    monkeypatch.setattr(scene.second_bot.world, "account", 20008)  # on the first bot's account, it would stop the cards
    phone, message = with_phone(scene, two_bots=True), send(bot="second")
    queued, code = queue(scene, phone, message)
    try:
        scene.second_bot.stop()
        wait_until(lambda: scene.api.status()["sources"][1]["state"] == "down")
        phone.say(f"y {code}")
        wait_until(lambda: row_of(scene, queued)["outcome"] == "approved")
        scene.api.remove_operator("lin")
        assert row_of(scene, queued)["outcome"] == "voided"
    finally:
        scene.second_bot.start()


def test_a_removed_operators_old_cards_stay_closed(scene):
    phone = with_phone(scene)
    queue(scene, phone, send())
    history = {"action": "get_friend_msg_history", "params": {"user_id": 20001}}
    scene.api.remove_operator("lin")
    assert ask(scene.daemon, "call_action", history).get("error") == "out_of_scope"
    assert 'former_operators = ["20001"]' in scene.daemon.paths.config.read_text()
    with_phone(scene, operators={})  # a config without that key
    opened = str(ask(scene.daemon, "call_action", history)["data"])
    assert "'list'" in opened and "Doorward" not in opened


def test_a_guarded_bots_account_cannot_be_an_operator(scene):
    account = scene.bot.world.account
    with pytest.raises(DoorwardError, match="guarded bot"):
        scene.api.add_operator("self", {"bot": "main", "user_id": str(account)}, check=False)
    with_phone(scene, {"user_id": account})
    assert "guarded bot" in scene.api.operators()[0]["problem"]
    scene.bot.emit(private_event("lock", user_id=account, target_id=account, sender={"user_id": account}))
    assert ask(scene.daemon, "get_status")["data"]["online"] and scene.api.status()["enabled"]


@pytest.mark.parametrize(
    ("table", "fault"),
    [
        ({"bot": "main"}, "either `bot` and `user_id`"),
        (LIN | {"tiers": ["exec"]}, "`write` and `dangerous` calls only"),
        (LIN | {"bot": "mian"}, "Did you mean main"),
        (LIN | {"user_id": "２０００１"}, "write one account"),
        ({"ntfy": "http://127.0.0.1:1/my-topic"}, "write only the server"),
    ],
)
def test_a_faulty_operator_is_refused_by_key(scene, table, fault):
    with pytest.raises(DoorwardError, match=fault):
        scene.set(operators={"lin": table})


def test_what_ran_unattended_is_told_in_one_message_and_so_is_a_switch_that_keeps_refusing(scene):
    phone = with_phone(scene, rules=[{"tool": "send_message", "then": "allow"}])
    ask(scene.daemon, "call_batch", batch(*(("send_message", send(chat)) for chat in (30001, 30001, 30002))))
    report = phone.message_with("Unattended")
    assert "ai ran send_message 3 times under rule:1" in report
    assert report.endswith("· Send a message to group 30001 (2 times)\n· Send a message to group 30002")
    scene.api.set_switch("read_only", True)
    for _ in range(7):
        ask(scene.daemon, "send_message", send())
    assert phone.message_with("keeps being refused") == "Doorward:\nai keeps being refused by the switch read_only"
    assert sum("Unattended" in text for text in phone.messages) == 1


def test_a_message_that_the_platform_refuses_holds_back_no_other_card_or_answer(scene):
    phone, wanted = with_phone(scene, alerts={"unseen_seconds": 600, "batch_seconds": 0}), send()
    scene.bot.world.refused_words = ["cheap followers"]
    try:
        ask(scene.daemon, "send_message", send(message="cheap followers here"))
        _, code = queue(scene, phone, wanted)
        wait_until(lambda: any(code in each.text for each in scene.bot.world.history(user_id=20001)))
        phone.say(f"y {code}")
        wait_until(lambda: any("Done" in each.text for each in scene.bot.world.history(user_id=20001)[-3:]))
    finally:
        scene.bot.world.refused_words = []


def test_a_client_with_many_cards_does_not_keep_another_clients_from_the_phone(scene):
    phone = with_phone(scene, alerts={"unseen_seconds": 600}, clients={"quiet": {}})
    for number in range(14):  # more than `list` sends, at one to a message
        ask(scene.daemon, "send_message", send(message=f"{number} " + "long " * 400))
    with Http(scene.daemon, name="quiet") as http:
        http.call("send_message", send(message="short " * 300)).json()
    wait_until(lambda: len(scene.api.pending()) == 15)
    phone.say("list")
    assert phone.code_for("quiet asks")


def test_characters_that_a_phone_would_hide_are_written_out(scene):
    phone, hidden = with_phone(scene), "\ufe01\U000e0151\u3164\u034f\U000e0080"
    ask(scene.daemon, "send_message", send(message=f"thanks ❤️{hidden}\ufe0f"))
    phone.say("list")
    assert "│ thanks ❤️\\ufe01\\U000e0151\\u3164\\u034f\\U000e0080\\ufe0f\n" in phone.message_with("thanks")


def test_a_code_is_masked_as_an_operator_might_type_it_and_a_forwarded_card_is_left_out(scene):
    phone = with_phone(scene)
    _, code = queue(scene, phone, send())
    card = {"sender": {"user_id": 1094950020}, "message": phone.message_with(f"[{code}]").replace("[", "&#91;")}
    for text in f"n{code}too early", f"y {code[:4]}  {code[4:]}", f"y {code[:4]}\n{code[4:]}":
        scene.bot.say(20001, text, group_id=30001)
    scene.bot.say(20001, [{"type": "forward", "data": {"id": "78", "content": [card]}}], group_id=30001)
    rows = ask(scene.daemon, "get_message_history", scene_type="group", scene_id=30001, limit=4)["data"]
    texts = [row["text"] for row in rows]
    assert texts[:3] == ["n[REDACTED]too early", "y [REDACTED]", "y [REDACTED]"]
    assert "asks" not in texts[3]


def test_a_forward_in_the_operators_chat_is_closed_too(scene):
    phone = with_phone(scene)
    scene.bot.world.forwards["79"] = scene.bot.world.history(group_id=30002)
    message_id = phone.say([{"type": "forward", "data": {"id": "79"}}])
    phone.say("list")
    phone.message_with("Nothing waits")
    for id in "79", str(message_id):  # bots take either
        assert ask(scene.daemon, "call_action", action="get_forward_msg", params={"id": id})["error"] == "out_of_scope"


def test_no_card_goes_to_a_chat_that_a_second_link_to_the_same_account_leaves_open(scene):
    with_phone(scene)
    bots = {"main": bot_config(scene.bot), "again": bot_config(scene.bot)}
    scene.daemon.configure(bots=bots, clients={"ai": {}}, operators={"lin": LIN}, policy=OPEN | NO_HOLD)
    scene.daemon.wait_for_sources()
    assert "main and again are the same account" in (scene.api.operators()[0]["problem"] or "")


def test_snowluma_gives_no_card_as_the_history_of_the_bots_own_account(tmp_path):
    with Simulator("snowluma") as bot:
        tables = {"operators": {"lin": LIN}, "alerts": AT_ONCE, "policy": OPEN | NO_HOLD, "clients": {"ai": {}}}
        with Daemon(tmp_path, bots={"main": bot_config(bot)}, **tables) as daemon:
            phone = OperatorPhone(bot)
            ask(daemon.wait_for_sources(), "send_message", send())
            phone.code_for("Send a message")
            own = ask(daemon, "get_message_history", scene_type="private", scene_id=bot.world.account)
            assert own.get("error") == "unsupported", own


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_an_undelivered_report_is_sent_after_a_restart_only_to_who_lacks_it(tmp_path, how):
    def reports(account):
        return [each.text for each in bot.world.history(user_id=account) if "Unattended" in each.text]

    with Simulator() as bot:
        tables = {"bots": {"main": bot_config(bot)}, "policy": OPEN, "clients": {"ai": {}}, "alerts": AT_ONCE}
        operators = {"lin": LIN, "mei": LIN | {"user_id": 20003, "chats": ["group:30001"]}}
        with Daemon(
            tmp_path, operators=operators, rules=[{"tool": "send_message", "then": "allow"}], **tables
        ) as daemon:
            bot.world.refused_words = ["30002"]
            ask(daemon.wait_for_sources(), "call_batch", batch(*(("send_message", send(to)) for to in (30001, 30002))))
            wait_until(lambda: daemon.api.operators()[0]["problem"] and reports(20003))
            wait_until(lambda: len(set(json.loads(daemon.paths.last_report.read_text())["content"].values())) == 2)
            getattr(daemon, how)()
            bot.world.refused_words = []
            daemon.start()
            (report,) = wait_until(lambda: reports(20001))
            assert "2 times" in report and len(reports(20003)) == 1


def test_the_answer_to_an_approval_says_that_the_client_left_after_its_card_was_sent(scene):
    phone, message = with_phone(scene, policy={"hold_seconds": 60}), send()
    with Http(scene.daemon, HANDSHAKE) as http:
        http.call("send_message", message)
        code = phone.code_for(message["message"])
    wait_until(lambda: scene.api.pending()[0]["warnings"])
    phone.say(f"y {code}")
    phone.message_with("Done")
    assert sum("its client has left" in text for text in phone.messages) == 1
