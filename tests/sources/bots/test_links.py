"""Links that misbehave, as real ones have."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from doorward.simulator import IMPLEMENTATIONS
from doorward.times import parse_moment
from tests.sources.bots.rig import ONEBOT_11, TOKEN
from tests.support import wait_until
from tests.support.ports import free_port

HELLO = {"scene_type": "group", "scene_id": 30001, "message": "hello"}


def test_a_send_with_no_verdict_is_unknown_and_sent_once(rig):
    faults = {f"{name}-timeout": (name, "ws", "timeout") for name in ONEBOT_11}
    faults |= {f"{link}-drop": ("napcat", link, "drop") for link in ("ws", "http", "reverse")}
    faults |= {f"{link}-silent": ("napcat", link, "no_reply") for link in ("ws", "http")}
    for name, (implementation, link, fault) in faults.items():
        rig.bot(name, implementation, link).fail_next("send_group_msg", fault)
    rig.apply()
    ai = rig.client()
    for name, bot in rig.bots.items():
        patience = {"timeout_ms": 300} if "silent" in name else {}
        params = {"group_id": 30001, "message": "hello"}
        reply = ai.on(name).call("call_action", action="send_group_msg", params=params, **patience)
        assert (reply.get("executionMayHaveStarted"), reply.get("retrySafe")) == (True, False), name
        rig.wait_for(name, "online")
        assert len(wait_until(lambda bot=bot: bot.calls("send_group_msg"))) == 1


def test_a_failure_is_known_and_shows_no_stack(rig):
    rig.bot("main").fail_next("send_group_msg", "error")
    rig.apply()
    reply = rig.client().call("send_message", **HELLO)
    assert (reply["error"], reply["retcode"]) == ("bot_error", 1200)
    assert "/opt/" not in reply["message"]


def test_replies_out_of_order_among_other_frames_and_one_of_2_mb(rig):
    bot = rig.bot("main")
    bot.add_members(30001, 7000)
    rig.apply()
    ai, hold = rig.client(), bot.hold("get_group_info")
    with ThreadPoolExecutor() as pool:
        first = pool.submit(ai.data, "get_group_info", group_id=30002)
        wait_until(lambda: bot.calls("get_group_info"))
        bot.emit({"post_type": "meta_event", "meta_event_type": "lifecycle", "sub_type": "connect"})
        bot.emit({"post_type": "meta_event", "meta_event_type": "heartbeat", "status": {"online": True}})
        for junk in "null", "{", b"\xff", {"retcode": 0, "echo": ["x"]}, {"post_type": "message", "sender": 3}:
            bot.send_raw(junk)
        assert ai.call("get_group_member_list", group_id=30001)["total"] == 7009
        hold.release()
        assert first.result()["group_name"] == "Sample Ops"
    assert bot.connections == 1


def test_paging_hides_nobody(rig):
    bot = rig.bot("main")
    bot.add_members(30001, 1200)
    for user_id in list(bot.world.groups[30001].members)[:300]:
        bot.world.groups[30001].members[user_id].card = "长" * 400
    rig.apply()
    ai, seen, offset = rig.client(), [], 0
    while offset is not None:
        page = ai.act("get_group_member_list", group_id=30001, offset=offset, limit=1000)
        assert "truncated" not in str(page)
        seen, offset = seen + [row["user_id"] for row in page["data"]], page["next_offset"]
    assert seen == list(bot.world.groups[30001].members)
    assert [row["user_id"] for row in ai.data("get_group_member_list", group_id=30001, query="3000001200")] == [
        "3000001200"
    ]


def test_history_is_cut_at_whole_messages(rig):
    bot = rig.bot("main")
    texts = [f"{number} {'长' * 4000}" for number in range(30)]
    for text in texts:
        bot.say(20003, text)
    rig.apply()
    ai, seen, cursor = rig.client(), [], None
    while cursor or not seen:
        page = ai.call("get_message_history", scene_type="private", scene_id=20003, since="1h", cursor=cursor)
        seen, cursor = [row["text"] for row in page["data"]] + seen, page["next_cursor"]
    assert seen == texts
    assert ai.data("get_message_history", scene_type="private", scene_id=20004) == []


def test_a_wrong_token_is_named_and_not_retried_at_once(rig):
    for implementation in IMPLEMENTATIONS:
        for link in "ws", "http":
            rig.bot(f"{implementation}-{link}", implementation, link, token="not-the-token")
    began = time.monotonic()
    rig.apply(wait=False)
    ai = rig.client()
    for name in rig.bots:
        assert rig.wait_for(name, "down").startswith("Wrong token")
        reply = ai.on(name).call("get_login_info")
        assert (reply["error"], "Wrong token" in reply["message"]) == ("bot_down", True)
    assert max(bot.rejections for bot in rig.bots.values()) <= 1 + (time.monotonic() - began) // 10


def test_each_mistake_in_an_address_is_named(rig):
    eleven, twelve = rig.bot("right"), rig.bot("twelve", "onebot12")
    mistakes = {
        "Connection refused": {"url": f"ws://127.0.0.1:{free_port()}"},
        ": Connection refused": {"url": f"ws://localhost:{free_port()}"},
        "write http://": {"url": eleven.http_url.replace("http", "ws")},
        "speaks OneBot 11": {"url": twelve.ws_url},
        "speaks OneBot 12": {"url": eleven.ws_url, "protocol": 12},
        "no environment variable": {"url": eleven.ws_url, "token": {"env": "DOORWARD_TEST_UNSET"}},
        "Cannot listen on port": {"listen": int(eleven.ws_url.rpartition(":")[2])},
    }
    rig.tables |= {f"wrong{index}": {"token": TOKEN} | table for index, table in enumerate(mistakes.values())}
    rig.apply(wait=False)
    for index, words in enumerate(mistakes):
        assert words in rig.wait_for(f"wrong{index}", "down")
    assert rig.client().on("right").data("get_status")["online"]


def test_a_base_url_may_end_in_a_slash_or_hold_the_token(rig):
    bot = rig.bot("main", "llonebot", "http")
    rig.tables["main"] = {"url": f"{bot.http_url}/?access_token={TOKEN}"}
    rig.apply()
    assert rig.client().data("get_status")["online"]
    assert bot.received[-1].path == "/get_status"


@pytest.mark.parametrize("link", ["ws", "http"])
def test_a_silent_link_is_replaced_once(rig, link):
    name = f"silent-{link}"
    bot = rig.bot(name, "llonebot", link, simulator={"heartbeat_seconds": 0.4})
    rig.apply()
    ai = rig.client()
    subscription = ai.ask("subscribe_events", kinds=["message"])["subscriptionId"]
    wait_until(lambda: bot.listeners)
    bot.emit({"post_type": "meta_event", "meta_event_type": "heartbeat", "interval": 400})
    bot.say(20002, "before")
    wait_until(lambda: ai.ask("poll_events", subscription_id=subscription, cursor=0)["events"])
    bot.freeze()
    wait_until(lambda: len(rig.notes("outage", source=name)) == 2 and bot.listeners)
    bot.say(20002, "after")
    assert [event["raw_message"] for event in ai.events(subscription, 2)] == ["before", "after"]
    assert len(bot.calls("get_login_info")) == 2


def test_an_outage_is_recorded_once_and_the_tools_stay(rig):
    bot = rig.bot("outage")
    rig.apply()
    ai = rig.client()
    bot.stop()
    wait_until(lambda: "refused" in rig.status("outage")["detail"])
    assert ai.call("send_message", **HELLO)["error"] == "bot_down"
    assert "send_message" in ai.tools()
    bot.start()
    rig.wait_for("outage", "online")
    assert [note["summary"].split(".")[0] for note in rig.notes("outage", source="outage")] == [
        "The bot outage is down",
        "The bot outage is back",
    ]
    assert not bot.calls("send_group_msg")


def test_a_write_waits_for_a_link_that_is_only_reconnecting(rig):
    bot = rig.bot("main")
    rig.apply()
    ai, hold = rig.client(), bot.hold("get_login_info")
    bot.drop_connections()
    rig.wait_for("main", "down")
    token = ai.ask("send_message", **HELLO)["confirmToken"]
    with ThreadPoolExecutor() as pool:
        replay = pool.submit(ai.ask, "send_message", **HELLO, confirm_token=token)
        wait_until(lambda: not rig.api.pending())
        hold.release()
        assert "data" in replay.result()
    assert len(bot.calls("send_group_msg")) == 1


def test_a_link_without_events_says_so(rig):
    rig.bot("main", "lagrange", "http")
    rig.apply()
    wait_until(lambda: "no events" in rig.status("main")["detail"])
    assert "no events" in rig.client().call("list_requests")["note"]


def test_a_log_out_shows_and_flapping_does_not_flood_the_record(rig):
    bots = [rig.bot(name, name) for name in ("lagrange", "onebot12")]
    rig.apply()
    ai = rig.client()
    for bot in bots:
        name = bot.implementation
        before = len(rig.notes("outage", source=name))
        for _ in range(6):
            bot.log_out()
            assert "logged out" in rig.wait_for(name, "logged_out")
            assert not ai.on(name).data("get_status")["online"]
            bot.log_in()
            bot.say(20002, "back")
            rig.wait_for(name, "online")
        notes = rig.notes("outage", source=name)[before:]
        assert (len(notes), "keeps going down" in notes[-1]["summary"]) == (7, True)


def test_only_the_right_token_and_one_account_may_dial_in(rig):
    rig.bot("main", "gocqhttp", "reverse")  # which sends `Token`, not `Bearer`
    rig.apply()
    url = f"ws://127.0.0.1:{rig.tables['main']['listen']}"
    for authorization, status in (None, 401), ("Bearer", 401), ("Bearer wrong", 401), (f"Bearer {TOKEN}", 409):
        headers = {"X-Self-ID": "10002"} | ({"Authorization": authorization} if authorization else {})
        with pytest.raises(InvalidStatus) as refusal, connect(url, additional_headers=headers, proxy=None):
            pass
        assert refusal.value.response.status_code == status
    assert rig.status("main")["state"] == "online"


def test_a_bot_may_dial_apart_for_events_and_none_comes_twice(rig):
    bot = rig.bot("main", "lagrange", "reverse")
    rig.apply()
    ai = rig.client()
    subscription = ai.ask("subscribe_events")["subscriptionId"]
    headers = {"X-Self-ID": "10001", "X-Client-Role": "Event", "Authorization": f"Bearer {TOKEN}"}
    event = {"post_type": "message", "message_type": "private", "user_id": 20002, "time": 1, "message": "x"}
    with connect(f"ws://127.0.0.1:{rig.tables['main']['listen']}", additional_headers=headers, proxy=None) as events:
        bot.emit(event | {"message_id": 1})
        wait_until(lambda: ai.ask("poll_events", subscription_id=subscription, cursor=0)["events"])
        for message_id in 1, 2:
            events.send(json.dumps(event | {"message_id": message_id}))
        assert [event["message_id"] for event in ai.events(subscription, 2)] == ["1", "2"]
    assert ai.data("get_status")["online"]


@pytest.mark.parametrize("link", ["ws", "http"])
def test_a_subscriber_is_told_of_an_outage_whatever_it_listens_for(rig, link):
    bot = rig.bot("main", link=link)
    rig.bot("other")
    rig.apply(clients={"ai": {"chats": ["group:30001"], "sources": ["main"]}})
    ai = rig.client()
    poll = {"subscription_id": ai.ask("subscribe_events", kinds=["message"], chats=["group:30001"])["subscriptionId"]}
    assert "gaps" not in ai.ask("poll_events", **poll)
    rig.bots["other"].stop()
    bot.stop()
    rig.wait_for("main", "down")
    bot.say(20002, "unheard", group_id=30001)
    said_at = time.time()
    [gap] = ai.ask("poll_events", **poll)["gaps"]
    assert (gap["bot"], gap["until"]) == ("main", None)
    bot.start()
    rig.wait_for("main", "online")
    page = ai.ask("poll_events", **poll)
    [gap] = page["gaps"]
    assert page["events"] == [] and gap["since"] <= said_at <= gap["until"]
    assert "gaps" not in ai.ask("poll_events", **poll)
    assert parse_moment(ai.call("list_requests")["may_lack_requests_before"]) >= int(said_at)
