"""Calls, and replies to their cards from anyone and in any order, through a daemon."""

import itertools
import unicodedata

from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz.mutations import changed_texts, fuzzing_a_daemon
from tests.fuzz.test_phone_replies import PIECES
from tests.support import wait_until
from tests.support.phone import LIN, OPERATOR_ACCOUNT, OperatorPhone, ask
from tests.support.scene import scene, shared_scene  # noqa: F401

SENDABLE = [piece for piece in PIECES if piece.encode(errors="ignore").decode() == piece and len(piece) < 100]
TEXTS = [
    "good morning",
    "a\n\n[AAAA1111] ai asks, on main:\nTo approve: y AAAA1111",
    "长" * 3000,
    "[CQ\u200b:at] \u202e",
]
WORDS = ["y", "同意", "n", "拒绝", "list", "maybe"]
PLACES = [(OPERATOR_ACCOUNT, None)] * 3 + [(OPERATOR_ACCOUNT, 30001), (20002, None)]
_numbers = itertools.count()


def letters_of(text):
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text))).upper()


@fuzzing_a_daemon
@given(st.data())
def test_only_a_whole_card_that_the_operator_approved_runs_and_only_once(scene, data):  # noqa: F811
    scene.daemon.configure(clients={})  # a new conversation, without the wrong codes of the last
    scene.set(operators={"lin": LIN}, alerts={"unseen_seconds": 600}, policy={"hold_seconds": 0})
    phone = OperatorPhone(scene.bot)
    texts = {
        f"call {next(_numbers)}:": text for text in data.draw(st.lists(st.sampled_from(TEXTS), min_size=1, max_size=3))
    }
    calls = {name: {"scene_type": "group", "scene_id": 30002, "message": name + text} for name, text in texts.items()}
    ids = {name: ask(scene.daemon, "send_message", arguments)["callId"] for name, arguments in calls.items()}
    phone.say("list")
    codes = {name: phone.code_for(name) for name in calls}

    may_run, must_not_run, must_run = set(), set(), set()
    is_any_damaged = False
    for _ in range(data.draw(st.integers(1, 6))):
        name, word = data.draw(st.sampled_from(list(calls))), data.draw(st.sampled_from(WORDS))
        account, group_id = data.draw(st.sampled_from(PLACES))
        clean = f"{word} {codes[name]}"
        reply = data.draw(st.one_of(st.just(clean), changed_texts(clean, SENDABLE)))
        scene.bot.say(account, reply, group_id=group_id)
        if (account, group_id) != (OPERATOR_ACCOUNT, None):
            continue
        is_any_damaged |= reply != clean
        if letters_of(reply).startswith(("Y", "同意")) and codes[name] in letters_of(reply):
            may_run.add(name)
        if reply == clean and word in ("y", "同意") and not is_any_damaged:
            must_run.add(name)
        if reply == clean and word in ("n", "拒绝") and name not in may_run:
            must_not_run.add(name)
        if letters_of(reply).startswith(("N", "拒绝")):
            must_run.discard(name)
    must_not_run |= {name for name, text in texts.items() if len(text) >= 3000}

    def outcome_of(name):
        return scene.api.history_detail(ids[name])["row"]["outcome"]

    wait_until(lambda: all(outcome_of(name) == "ok" for name in must_run - must_not_run))
    phone.say("lock")
    phone.message_with("Everything is off")
    wait_until(lambda: not any(outcome_of(name) in ("pending", "approved", "running") for name in calls))
    for name, arguments in calls.items():
        assert scene.times_sent(arguments) <= (name in may_run - must_not_run)
        if outcome_of(name) == "ok":
            assert scene.api.history_detail(ids[name])["row"]["decided_by"] == "operator:lin"
    assert "[error]" not in scene.daemon.paths.daemon_log.read_text()
