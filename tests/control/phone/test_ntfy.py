"""Deciding with ntfy's buttons, against the real server."""

import json
import time
from types import SimpleNamespace

import pytest

from doorward.control.outbox import Outbox
from doorward.control.phone.channel import PhoneButton
from doorward.control.phone.ntfy import NtfyChannel, NtfyTopics, PublicServerQuota
from doorward.errors import DoorwardError
from doorward.paths import Paths
from tests.support import wait_until
from tests.support.ntfy import NtfyServer
from tests.support.phone import AT_ONCE, ask
from tests.support.scene import send

TOKEN = "tk_" + "a1b2c3d4e5" * 2 + "f6g7h8i9j"
ACCOUNT = "lin:$2a$10$YLiO8U21sX1uhZamTLJXHuxgVC0Z/GKISibrKCLohPgtG7yIxSk4C:admin"  # no test uses its password


@pytest.fixture(scope="module")
def ntfy(tmp_path_factory):
    with NtfyServer(tmp_path_factory.mktemp("ntfy")) as server:
        yield server


def subscribe(scene, ntfy, alerts=AT_ONCE):
    scene.set(alerts=alerts, policy={"hold_seconds": 0})
    return scene.api.add_operator("lin", {"ntfy": ntfy.url})["subscribe_url"]


def message_with(ntfy, topic, words, token=None):
    def find():
        return next((each for each in reversed(ntfy.messages(topic, token)) if words in each["message"]), None)

    return wait_until(find)


def labels(message):
    return [action["label"] for action in message["actions"]]


def test_a_button_decides_once_and_the_topics_stay_secret(scene, ntfy):
    topic, message = subscribe(scene, ntfy), send(message="早上好")
    message_with(ntfy, topic, "This is a test")
    queued = ask(scene.daemon, "send_message", message)
    card = message_with(ntfy, topic, "早上好")
    assert labels(card) == ["Approve", "Deny"]
    secrets = [url.rpartition("-")[2] for url in (topic, card["actions"][0]["url"])] + [card["actions"][0]["body"][2:]]
    for secret in secrets:
        assert ask(scene.daemon, "send_message", send(message=secret))["error"] == "holds_secret"
    scene.bot.say(20002, " ".join(secrets), group_id=30001)
    ntfy.press(card, "Approve")
    message_with(ntfy, topic, "Done: Send a message")
    ntfy.press(card, "Approve")
    message_with(ntfy, topic, "no longer valid")
    assert scene.times_sent(message) == 1
    assert scene.api.history_detail(queued["callId"])["row"]["decided_by"] == "operator:lin"
    seen = [ask(scene.daemon, "get_message_history", scene_type="group", scene_id=30001), scene.api.history({})]
    seen += [scene.api.operators(), scene.daemon.paths.config.read_text(), scene.daemon.paths.daemon_log.read_text()]
    assert not any(secret in json.dumps(seen) for secret in secrets)
    assert scene.daemon.paths.ntfy_topics.stat().st_mode & 0o777 == 0o600
    scene.api.remove_operator("lin")
    assert scene.api.add_operator("lin", {"ntfy": ntfy.url}, check=False)["subscribe_url"] != topic


def test_cards_share_a_message_within_the_size_limit_and_replies_are_heard_after_an_outage(scene, ntfy):
    topic, messages = subscribe(scene, ntfy), [send(), send()]
    ntfy.stop()
    wait_until(lambda: scene.api.operators()[0]["problem"])
    for message in [*messages, send(message="长" * 1400)]:
        ask(scene.daemon, "send_message", message)
    ntfy.start()
    too_long = message_with(ntfy, topic, "too long")
    shared = message_with(ntfy, topic, messages[0]["message"])
    assert (labels(shared), labels(too_long)) == (["Approve all 2", "Deny all 2", "One by one"], ["Deny"])
    ntfy.press(shared, "One by one")
    ntfy.press(message_with(ntfy, topic, "3 calls wait"), "Deny")
    message_with(ntfy, topic, "Denied")
    ntfy.press(shared, "Approve all 2")
    message_with(ntfy, topic, "Done")
    assert list(map(scene.times_sent, messages)) == [0, 1]
    assert all("attachment" not in each and len(each["message"].encode()) < 4096 for each in ntfy.messages(topic))


def test_a_button_from_before_a_restart_counts_as_one_wrong_code(scene, ntfy):
    topic = subscribe(scene, ntfy)
    ask(scene.daemon, "send_message", send())
    card = message_with(ntfy, topic, "Send a message")
    stale = "y " + " ".join(f"DWK{number:032}" for number in range(6))
    ntfy.press({"actions": [card["actions"][0] | {"body": stale}]}, "Approve")
    ntfy.press(card, "Approve")
    message_with(ntfy, topic, "Done")


def test_a_private_server_gets_the_token_and_no_card_does(scene, tmp_path):
    private = ["--auth-file", tmp_path / "users.db", "--auth-default-access", "deny-all"]
    private += ["--auth-users", ACCOUNT, "--auth-tokens", f"lin:{TOKEN}"]
    scene.set(alerts=AT_ONCE, policy={"hold_seconds": 0})
    with NtfyServer(tmp_path, *private) as ntfy:
        with pytest.raises(DoorwardError, match="Check the token"):
            scene.api.add_operator("lin", {"ntfy": ntfy.url})
        with pytest.raises(DoorwardError, match="ntfy access everyone"):
            scene.api.add_operator("lin", {"ntfy": ntfy.url, "token": TOKEN})
    assert not scene.api.operators()
    with NtfyServer(tmp_path, *private, "--auth-access", "everyone:doorward-reply-*:write-only") as ntfy:
        topic = scene.api.add_operator("lin", {"ntfy": ntfy.url, "token": TOKEN})["subscribe_url"]
        ask(scene.daemon, "send_message", send())
        card = message_with(ntfy, topic, "Send a message", TOKEN)
        ntfy.press(card, "Approve")
        message_with(ntfy, topic, "Done", TOKEN)
        assert TOKEN not in json.dumps(card) + scene.daemon.paths.config.read_text()


def test_the_public_server_gets_under_250_messages_a_day_and_is_never_silent_for_long(tmp_path, monkeypatch):
    """Only the counting: nothing is sent."""
    public, now, sent_at = "https://ntfy.sh/topic", 1e9, []
    monkeypatch.setattr(time, "time", lambda: now)
    while now < 1e9 + 1.5 * 86400:
        quota = PublicServerQuota(Paths(tmp_path))  # as after a restart
        wait = quota.seconds_until_free(public)
        assert wait < 660 and quota.seconds_until_free("http://127.0.0.1:8080") == 0
        now += wait + 1
        quota.spend(public)
        sent_at.append(now)
    assert 200 < max(sum(start <= at < start + 86400 for at in sent_at) for start in sent_at) < 250


@pytest.mark.parametrize("character", ["a", "长", "<", '"'])
@pytest.mark.parametrize("cards", [1, 4])
def test_what_fits_the_public_server_is_not_cut_on_its_way_to_android(character, cards):
    """Only the measuring: nothing is sent. The form is that of ntfy's `toFirebaseMessage`."""
    topics = NtfyTopics("https://ntfy.sh", "doorward-" + "a" * 24, "doorward-reply-" + "b" * 24)
    channel = NtfyChannel(topics, None, None, SimpleNamespace(secrets=None))
    buttons = [PhoneButton("Approve all 4", "y" + f" DWK{0:032}" * cards)] * min(3, cards + 1)
    text = character * max(length for length in range(4000) if channel.fits(character * length, buttons))

    def as_go(value):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")

    action = {"id": "i" * 10, "action": "http", "clear": True, "url": f"{topics.server}/{topics.replies}"}
    data = dict.fromkeys(("sequence_id", "tags", "click", "icon", "title", "content_type", "encoding"), "")
    data |= {"id": "i" * 12, "time": "1" * 10, "event": "message", "topic": topics.cards, "priority": "0"}
    data |= {"message": text, "actions": as_go([action | {"label": label, "body": body} for label, body in buttons])}
    aps = {"alert": {"body": text.encode()[:100].decode(errors="ignore")}, "mutable-content": 1}
    pushed = {"topic": topics.cards, "data": data, "apns": {"payload": data | {"aps": aps}}}
    assert 3000 < len(as_go(pushed).encode()) <= 4000


def test_no_alert_or_answer_is_lost_to_a_long_report_or_to_a_small_message():
    outbox, texts, lines = Outbox(), [], [f"alert {number} {'长' * 100}" for number in range(12)]
    for number in range(100):
        outbox.add(f"report {number}", is_of_report=True)
    for line in lines:
        outbox.add(line)

    def fits(text):
        return len(text.encode()) < 1000

    while outbox:
        texts.append(outbox.take_fitting(fits, "en").text(fits, "en"))
    assert [line for text in texts for line in text.split("\n") if line.startswith("alert")] == lines


def test_lines_that_do_not_fit_are_counted():
    outbox = Outbox()
    for number in range(100):
        outbox.add(f"{number} {'长' * 200}")
    text = outbox.text(lambda text: len(text.encode()) < 4096, "en")
    assert len(text.encode()) < 4096 and text.endswith("... and 94 more") and text.count("\n") == 7
