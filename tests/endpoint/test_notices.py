"""List changes and pushed events, and the HTTP+SSE paths that OneBots' clients use for them."""

import time
from contextlib import closing

import psutil
import pytest

from doorward.simulator import Simulator
from tests.endpoint.wire import HANDSHAKE, MODERN, VERSIONS, Bridge, Http, call, initialize, request
from tests.support import Daemon, wait_until
from tests.support.daemon import bot_config

CHANGED = "notifications/tools/list_changed"


@pytest.mark.parametrize("version", VERSIONS)
def test_only_a_client_whose_list_changed_is_told(scene, version):
    scene.set(clients={"other": {}})
    with Http(scene.daemon, version) as http, Http(scene.daemon, version, "other") as other:
        concerned, spared = http.listen(), other.listen()
        scene.set(ai={"tiers": ["read"]}, clients={"other": {}})
        assert concerned.event()["method"] == CHANGED
        tools = http.post(request("tools/list", version=version)).json()["result"]["tools"]
        assert "send_message" not in [tool["name"] for tool in tools]
        scene.api.revoke("other")
        assert CHANGED not in [event.get("method") for event in iter(spared.event, None)]


def test_a_change_is_kept_for_a_stream_that_opens_later(scene):
    with Http(scene.daemon, HANDSHAKE) as http:
        replaced = http.listen()
        http.listen().close()
        assert replaced.event() is None
    with Http(scene.daemon, HANDSHAKE) as http:
        scene.set(ai={"tiers": ["read"]})
        assert http.listen().event()["method"] == CHANGED


def test_the_bridge_announces_changes_in_both_eras(scene):
    with Bridge(scene.daemon) as handshake, Bridge(scene.daemon) as modern:
        assert handshake.ask(initialize())["result"]["capabilities"]["tools"] == {"listChanged": True}
        modern.ask(request("subscriptions/listen", {"notifications": {"toolsListChanged": True}}, id=7, version=MODERN))
        scene.set(ai={"tiers": ["read"]})
        assert handshake.read() == {"jsonrpc": "2.0", "method": CHANGED}
        assert modern.read()["params"] == {"_meta": {"io.modelcontextprotocol/subscriptionId": 7}}


def test_events_are_pushed_redacted_in_onebots_form_to_those_who_asked(scene):
    scene.set(ai={"push_events": True}, two_bots=True, clients={"other": {}})
    with Http(scene.daemon, None) as http, Http(scene.daemon, None, "other") as other:
        (stream, _), (quiet, address) = http.open_sse("/qq/main/mcp/v1"), other.open_sse()
        scene.second_bot.say(20002, "for another bot", group_id=30001)
        scene.bot.say(20002, "你好 password=hunter2secret", group_id=30001)
        message = stream.event()
        params = message["params"]
        assert (message["method"], params["level"]) == ("notifications/message", "info")
        assert params["raw_message"] == params["data"]["raw_message"] == "你好 password=[REDACTED]"
        assert (params["platform"], params["group"]["id"], params["sender"]["id"]) == ("qq", "30001", "20002")

        scene.bot.admin_kicks(20001, 20008, 30001)
        flag = scene.bot.request_join(20007, 30002, "let me in")
        notice, asking = stream.event(), stream.event()
        assert (notice["method"], notice["params"]["operator"]["id"]) == ("notifications/notice", "20001")
        assert (asking["params"]["notice_type"], asking["params"]["flag"]) == ("request", flag)

        other.post(request("ping", id="first"), address)
        assert quiet.event()["id"] == "first"


def test_a_gap_is_pushed_once_the_bot_is_back_also_to_a_client_with_few_chats(tmp_path):
    clients = {"ai": {"push_events": True, "chats": ["group:30001"]}}
    with (
        Simulator() as bot,
        Daemon(tmp_path, bots={"main": bot_config(bot)}, clients=clients) as daemon,
        Http(daemon.wait_for_sources(), None) as http,
    ):
        stream, _ = http.open_sse()
        bot.stop()
        wait_until(lambda: daemon.api.status()["sources"][0]["state"] == "down")
        bot.say(20002, "unheard", group_id=30001)
        said_at = time.time()
        bot.start()
        notice = stream.event()
        gap = notice["params"]
        assert (notice["method"], gap["notice_type"], gap["account_id"]) == ("notifications/notice", "gap", "main")
        assert gap["since"] <= said_at <= gap["until"]
        bot.say(20002, "heard", group_id=30001)
        assert stream.event()["params"]["raw_message"] == "heard"


def test_sse_replies_come_on_the_stream_and_only_for_its_own_token_and_path(scene):
    scene.set(two_bots=True, clients={"other": {}})
    with Http(scene.daemon, None) as http, Http(scene.daemon, None, "other") as other:
        stream, address = http.open_sse("/qq/second/mcp/v1")
        assert address.startswith("/qq/second/mcp/v1/message?")
        posted = http.post(call("get_status"), address)
        assert (posted.status, posted.response.read()) == (202, b"")
        assert not stream.event()["result"]["isError"]
        assert (scene.last_call()["source"], scene.last_call()["transport"]) == ("second", "sse")
        assert other.post(call("get_status"), address).status == 404
        assert http.post(call("get_status"), address.removeprefix("/qq/second/mcp/v1")).status == 404
        assert http.post(call("get_status"), "/message").status == 404
        assert http.send("POST", address, b"[]").status == 400
        assert http.send("GET", "/telegram/second/mcp/v1/sse").status == 404
        assert http.post(initialize(), "/sse").status == 405


def test_a_stalled_reader_costs_no_memory_and_delays_nobody(scene):
    scene.set(ai={"push_events": True})
    daemon = psutil.Process(scene.daemon.process.pid)
    with Http(scene.daemon, None) as http:
        _, address = http.open_sse()
        before = daemon.memory_info().rss
        for _ in range(2000):
            with closing(http.post(request("tools/list"), address)) as posted:
                if posted.status != 202:
                    break
        assert posted.status == 429
        assert daemon.memory_info().rss - before < 30 * 2**20
        with Http(scene.daemon) as other:
            assert other.call("get_status").status == 200
