"""What the record can tell after a token has leaked."""

import time

import httpx
import pytest

from tests.endpoint.wire import Http, request
from tests.support import Daemon
from tests.support.scene import body


def private_reads(scene, since):
    return scene.api.history({"target": "private:*", "client": "ai", "since": since})[::-1]


@pytest.mark.anyio
async def test_a_read_notes_its_size_its_masks_and_the_chats_that_it_gave(scene):
    since = time.time()
    async with scene.client() as ai:
        subscription = (await body(ai, "subscribe_events"))["subscriptionId"]
        scene.bot.say(20002, "password=hunter2secret")
        assert (await body(ai, "poll_events", subscription_id=subscription, wait_seconds=20))["events"]
        await body(ai, "get_message_history", scene_type="private", scene_id=20002)
        await body(ai, "get_message_history", scene_type="group", scene_id=30001)
        message_id = scene.bot.say(20003, "hello")
        await body(ai, "get_message", message_id=message_id)
        scene.bot.request_friend(20009, "hello")
        await body(ai, "poll_events", subscription_id=subscription, wait_seconds=20)
        await body(ai, "list_requests")
    poll, history, message, *_, requests = private_reads(scene, since)
    assert (poll["tool"], poll["facts"]["gave"], poll["facts"]["from"]) == ("poll_events", ["private:20002"], ["main"])
    assert history["target"] == "private:20002" and history["facts"]["masked"] and history["facts"]["bytes"] > 50
    assert "private:20003" in [message["target"], *message["facts"].get("gave", ())]
    assert "masked" not in message["facts"]
    assert requests["facts"]["gave"] == ["private:20009"]


def test_pushed_events_are_on_record_before_they_are_sent(scene):
    scene.set(ai={"push_events": True})
    since = time.time()
    with Http(scene.daemon, None) as http:
        stream, address = http.open_sse()
        for _ in range(2):  # the first reply makes the session start to listen for events
            http.post(request("ping"), address)
            assert "result" in stream.event()
        for user_id in 20004, 20004, 20005:
            scene.bot.say(user_id, "hello")
            assert stream.event()["method"] == "notifications/message"
    rows = private_reads(scene, since)
    assert [(row["tool"], row["target"]) for row in rows] == [("push_events", f"private:{id}") for id in (20004, 20005)]
    assert rows[0]["fingerprint"] == scene.api.permissions()["clients"][0]["tokens"][0]["fingerprint"]


def test_an_ended_token_is_recorded_under_its_client_even_after_a_restart(tmp_path):
    with Daemon(tmp_path, clients={"ai": {}}) as daemon:
        old = daemon.token("ai")
        (token,) = daemon.api.permissions()["clients"][0]["tokens"]
        daemon.api.rotate("ai")
        daemon.stop()
        daemon.start()
        for secret in "a guess", old:
            answer = httpx.post(daemon.url, headers={"Authorization": f"Bearer {secret}"}, trust_env=False)
            assert answer.status_code == 401
        (use,) = daemon.api.history({"token": token["fingerprint"]})
        assert (use["kind"], use["client"], use["arguments"]["count"]) == ("auth", "ai", 1)
