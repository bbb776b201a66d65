"""The simulator, seen through ordinary HTTP and WebSocket clients."""

import json
import queue
import ssl
import threading
from contextlib import ExitStack, contextmanager
from itertools import count

import httpx
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect
from websockets.sync.server import serve

from doorward.errors import InvalidInput
from doorward.simulator import IMPLEMENTATIONS, Simulator

ELEVEN = ("napcat", "llonebot", "lagrange", "gocqhttp")
TWELVE = ("onebot12", "onebots12")
MEMBER = {"group_id": 30001, "user_id": 20002}
PATIENCE = 30
NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # loading the system's takes longer than a test


class Peer:
    def __init__(self, socket):
        self.socket = socket
        self.events = []
        self._echoes = count()

    def read(self):
        return json.loads(self.socket.recv(PATIENCE))

    def send(self, action, **params):
        echo = str(next(self._echoes))
        self.socket.send(json.dumps({"action": action, "params": params, "echo": echo}))
        return echo

    def reply(self):
        while "retcode" not in (frame := self.read()):
            self.events.append(frame)
        return frame

    def call(self, action, **params):
        echo = self.send(action, **params)
        reply = self.reply()
        assert reply["echo"] == echo
        return reply

    def data(self, action, **params):
        reply = self.call(action, **params)
        assert (reply["status"], reply["retcode"]) == ("ok", 0), reply
        return reply.get("data")

    def event(self, **wanted):
        while True:
            event = self.events.pop(0) if self.events else self.read()
            if wanted.items() <= event.items():
                return event


@contextmanager
def peer_of(bot, token=""):
    headers = {"Authorization": f"Bearer {token}"}
    with connect(bot.ws_url, additional_headers=headers, proxy=None, max_size=None, close_timeout=0) as socket:
        yield Peer(socket)


@pytest.fixture
def linked():
    with ExitStack() as stack:

        def link(implementation="napcat", **options):
            bot = stack.enter_context(Simulator(implementation, **options))
            return bot, stack.enter_context(peer_of(bot))

        yield link


@pytest.fixture
def http():
    with httpx.Client(trust_env=False, verify=NO_CERTIFICATES, timeout=PATIENCE) as client:
        yield client


def text(content):
    return [{"type": "text", "data": {"text": content}}]


@pytest.mark.parametrize("implementation", ELEVEN)
def test_writes_change_what_reads_see(linked, implementation):
    bot, peer = linked(implementation)
    sent = peer.data("send_group_msg", group_id=30001, message=text("你好 [1]"))["message_id"]
    latest = peer.data("get_group_msg_history", group_id=30001)["messages"][-1]
    assert latest["message_id"] == sent
    assert latest["message"] == ("你好 &#91;1&#93;" if implementation == "gocqhttp" else text("你好 [1]"))
    assert ("group_id" in peer.data("get_msg", message_id=sent)) == (implementation != "lagrange")
    peer.data("delete_msg", message_id=sent)
    assert peer.call("get_msg", message_id=sent)["status"] == "failed"

    peer.data("set_group_card", **MEMBER, card="Ally")
    peer.data("set_group_special_title", **MEMBER, special_title="Star")
    member = peer.data("get_group_member_info", **MEMBER)
    assert (member["card"], member["title"]) == ("Ally", "Star")
    peer.data("set_group_kick", **MEMBER)
    assert peer.event(notice_type="group_decrease", sub_type="kick", **MEMBER)["operator_id"] == 10001
    assert 20002 not in [member["user_id"] for member in peer.data("get_group_member_list", group_id=30001)]

    flag = bot.request_join(20002, 30001, "let me back")
    assert peer.event(request_type="group")["flag"] == flag
    peer.data("set_group_add_request", flag=flag, sub_type="add", approve=True)
    assert 20002 in bot.world.groups[30001].members
    peer.data("set_friend_add_request", flag=bot.request_friend(20009, "hi"), approve=True)
    peer.data("delete_friend", user_id=20001)
    assert [friend["user_id"] for friend in peer.data("get_friend_list")] == [20002, 20003, 20004, 20009]
    peer.data("set_group_name", group_id=30002, group_name="新名字")
    peer.data("set_group_leave", group_id=30003)
    assert [group["group_name"] for group in peer.data("get_group_list")] == ["示例开发群", "新名字"]
    assert bot.calls("set_group_kick") == [MEMBER]


@pytest.mark.parametrize(
    ("implementation", "mutes", "mutes_all", "role", "chat"),
    [
        ("napcat", False, True, "member", "group"),
        ("llonebot", True, True, "admin", "group"),
        ("lagrange", False, False, "member", "group"),
        ("gocqhttp", True, True, "admin", "private"),
    ],
)
def test_omitted_parameters_mean_different_things(linked, implementation, mutes, mutes_all, role, chat):
    bot, peer = linked(implementation)
    peer.data("set_group_ban", **MEMBER)
    peer.data("set_group_whole_ban", group_id=30001)
    peer.data("set_group_admin", **MEMBER)
    sent = peer.data("send_msg", **MEMBER, message="hi")["message_id"]
    group = bot.world.groups[30001]
    assert bool(group.members[20002].muted_until) == mutes
    assert (group.all_muted, group.members[20002].role) == (mutes_all, role)
    assert bot.world.messages[sent].chat.kind == chat


@pytest.mark.parametrize(
    ("implementation", "unknown", "bad_parameter", "kick_without_right"),
    [("napcat", 1404, 1400, 0), ("llonebot", 1404, 1400, 1200), ("lagrange", 404, 200, 0), ("gocqhttp", 404, 100, 100)],
)
def test_retcodes(linked, implementation, unknown, bad_parameter, kick_without_right):
    bot, peer = linked(implementation)
    assert peer.call("no_such")["retcode"] == unknown
    assert peer.call("get_group_info")["retcode"] == bad_parameter
    assert peer.call("set_group_kick", group_id=30003, user_id=20001)["retcode"] == kick_without_right
    assert 20001 in bot.world.groups[30003].members
    assert (peer.call("send_like", user_id=20002)["retcode"] == unknown) == (implementation == "gocqhttp")


@pytest.mark.parametrize("implementation", ELEVEN)
def test_history_pages_back_by_each_implementations_anchor(linked, implementation):
    bot, peer = linked(implementation)
    bot.add_history(30001, 300)
    latest = peer.data("get_group_msg_history", group_id=30001, count=100)["messages"]
    size = 20 if implementation == "gocqhttp" else 100
    key = "message_id" if implementation == "lagrange" else "message_seq"
    page = {"group_id": 30001, "count": 100, key: latest[0][key]}
    if implementation == "napcat":
        assert peer.data("get_group_msg_history", **page)["messages"] == latest
    older = peer.data("get_group_msg_history", **page, reverse_order=True)["messages"]
    assert [row["raw_message"] for row in older + latest[1:]] == [f"message {n}" for n in range(302 - 2 * size, 301)]
    assert len({row["time"] for row in latest}) < size


@pytest.mark.parametrize("implementation", ELEVEN)
def test_only_a_parsed_string_or_a_media_segment_reaches_for_a_file(linked, implementation):
    bot, peer = linked(implementation)
    code = "is [CQ:image,file=file:///example/a.jpg] right?"
    peer.data("send_group_msg", group_id=30001, message=text(code))
    peer.data("send_group_msg", group_id=30001, message=code, auto_escape=True)
    assert bot.files_read == []
    peer.data("send_group_msg", group_id=30001, message=code)
    peer.data("send_private_msg", user_id=20002, message={"type": "record", "data": {"file": "/example/b.amr"}})
    assert bot.files_read == ["file:///example/a.jpg", "/example/b.amr"]
    mention = peer.call("send_group_msg", group_id=30001, message=[{"type": "at", "data": {"qq": 20002}}])
    assert (mention["status"] == "failed") == (implementation == "lagrange")
    peer.data("send_group_msg", group_id=30001, message="a [CQ:face b")
    assert bot.world.history(group_id=30001)[-1].text == ("a " if implementation == "gocqhttp" else "a [CQ:face b")
    upload = peer.call("upload_group_file", group_id=30001, name="a.txt", file="base64://aGk=")
    assert [kept.content for kept in bot.world.uploads] == ([b"hi"] if upload["status"] == "ok" else [])
    assert (upload["status"] == "ok") == (implementation in ("napcat", "llonebot"))


def test_napcat_traps(linked):
    bot, peer = linked()
    assert peer.data("get_forward_msg", id="7400000000000000123")["messages"]
    assert peer.call("get_forward_msg", id=7400000000000000123)["retcode"] == 1200
    peer.data("send_private_msg", user_id=99999, group_id=30002, message="secret")
    assert bot.world.history(group_id=30002)[-1].text == "secret"
    peer.data("set_group_add_request", flag=bot.request_join(20009, 30001), approve="False")
    assert 20009 in bot.world.groups[30001].members
    assert "phone_num" in peer.data("get_friend_list_async")[0]
    assert "rkey=" in str(peer.data("get_group_msg_history", group_id=30001))


@pytest.mark.parametrize(
    ("implementation", "missing", "wrong", "ws_status", "close_code"),
    [
        ("napcat", 403, 403, None, 1005),
        ("llonebot", 403, 403, None, 1008),
        ("lagrange", 401, 403, 403, None),
        ("gocqhttp", 401, 403, 403, None),
        ("onebot12", 401, 401, 401, None),
        ("onebots12", 401, 401, None, 1008),
    ],
)
def test_a_wrong_token_is_turned_down(http, implementation, missing, wrong, ws_status, close_code):
    with Simulator(implementation, token="right") as bot:
        url = f"{bot.http_url}/get_status"
        assert http.post(url, json={}).status_code == missing
        assert http.post(url, json={}, headers={"Authorization": "Bearer wrong"}).status_code == wrong
        if ws_status:
            with pytest.raises(InvalidStatus, match=str(ws_status)), peer_of(bot, "wrong"):
                pass
        else:
            with peer_of(bot, "wrong") as peer:
                assert bot.protocol == 12 or peer.read()["retcode"] == 1403
                with pytest.raises(ConnectionClosed) as closed:
                    peer.read()
                assert closed.value.rcvd.code == close_code
        with peer_of(bot, "right") as peer:
            assert peer.data("get_status")["good"]
        assert (bot.rejections, len(bot.received)) == (3, 1)


@pytest.mark.parametrize("implementation", ELEVEN)
def test_http_actions(http, implementation):
    with Simulator(implementation) as bot:
        assert http.post(f"{bot.http_url}/get_group_member_info", json=MEMBER).json()["data"]["nickname"] == "Alice"
        assert http.get(f"{bot.http_url}/get_group_info?group_id=30002").json()["data"]["member_count"] == 5
        assert [call.path for call in bot.received] == ["/get_group_member_info", "/get_group_info"]
        doubled = http.post(f"{bot.http_url}//get_status", json={})
        assert doubled.status_code == 404 or doubled.json()["status"] == "failed"
        assert (http.post(f"{bot.http_url}/no_such", json={}).status_code == 404) == (implementation == "llonebot")


def test_event_stream(http):
    with Simulator() as bot, http.stream("GET", f"{bot.http_url}/_events") as stream:
        said = bot.say(20001, "在吗？")
        lines = stream.iter_lines()  # kept, because collecting it would close the stream
        assert json.loads(next(lines).removeprefix("data: "))["message_id"] == said
        assert bot.listeners == 1


@pytest.mark.parametrize("implementation", TWELVE)
def test_onebot_12(linked, implementation):
    bot, peer = linked(implementation)
    assert peer.read()["detail_type"] == "connect"
    place = {"guild_id": "guild-1", "channel_id": "channel-2"}
    assert peer.data("get_channel_info", **place)["channel_name"] == "公告"
    assert peer.data("get_channel_member_info", **place, user_id="20002")["user_name"] == "Alice"
    sent = peer.data("send_message", detail_type="channel", **place, message=text("hi"))["message_id"]
    assert ("data" in peer.call("delete_message", message_id=sent)) == (implementation == "onebot12")
    assert peer.call("get_group_info", group_id=30001)["retcode"] == (10003 if implementation == "onebot12" else -1)
    file = peer.data("upload_file", type="data", name="a.txt", data="aGk=")
    peer.data("send_message", detail_type="group", group_id="30001", message=[{"type": "file", "data": file}])
    assert [(kept.name, kept.content, kept.chat) for kept in bot.world.uploads] == [("a.txt", b"hi", ("group", 30001))]
    bot.admin_kicks(20001, 20002, 30001)
    assert peer.event(detail_type="group_member_decrease", sub_type="kick")["operator_id"] == "20001"
    bot.log_out()
    assert peer.data("get_status")["bots"][0]["online"] is False


@pytest.mark.parametrize("implementation", TWELVE)
def test_a_long_poll_ends_with_the_next_event(http, implementation):
    with Simulator(implementation) as bot:
        params = {"timeout": PATIENCE}
        standard = (bot.http_url, {"action": "get_latest_events", "params": params})
        url, body = standard if implementation == "onebot12" else (f"{bot.http_url}/get_latest_events", params)
        speaker = threading.Timer(0.05, bot.say, (20002, "hi", 30001))
        speaker.start()
        assert [event["alt_message"] for event in http.post(url, json=body).json()["data"]] == ["hi"]
        speaker.join()


@pytest.mark.parametrize(
    ("implementation", "token", "authorization"),
    [("gocqhttp", "right", "Token right"), ("napcat", "", "Bearer"), ("onebot12", "right", "Bearer right")],
)
def test_dials_and_redials(implementation, token, authorization):
    seen = queue.Queue()

    def greet(socket):
        seen.put((socket.request.headers["Authorization"], Peer(socket).data("get_status")["good"]))

    with serve(greet, "127.0.0.1", 0) as server, Simulator(implementation) as bot:
        threading.Thread(target=server.serve_forever).start()
        bot.dial(f"ws://127.0.0.1:{server.socket.getsockname()[1]}", token)
        assert [seen.get(timeout=PATIENCE) for _ in range(2)] == [(authorization, True)] * 2


@pytest.mark.parametrize(
    ("fault", "runs", "answer"),
    [("timeout", True, "Timeout: NTEvent"), ("error", False, "napcat.mjs:100"), ("no_effect", False, "'ok'")],
)
def test_a_fault_spoils_one_reply(linked, fault, runs, answer):
    bot, peer = linked()
    bot.fail_next("set_group_kick", fault)
    assert answer in str(peer.call("set_group_kick", **MEMBER))
    assert (20002 not in bot.world.groups[30001].members) == runs
    peer.data("set_group_kick", group_id=30001, user_id=20003)
    assert 20003 not in bot.world.groups[30001].members


def test_a_call_can_run_and_never_be_answered(linked):
    bot, peer = linked()
    bot.fail_next("send_like", "no_reply")
    bot.fail_next("send_like", "drop")
    peer.send("send_like", user_id=20002)
    peer.data("get_status")
    with pytest.raises(ConnectionClosed):
        peer.call("send_like", user_id=20002)
    assert bot.world.likes[20002] == 2


def test_held_replies_go_in_the_chosen_order_around_a_large_one(linked):
    bot, peer = linked()
    bot.add_members(30001, 7000)
    hold = bot.hold("get_status")
    echoes = [peer.send("get_status") for _ in range(2)]
    hold.wait(2)
    assert len(json.dumps(peer.data("get_group_member_list", group_id=30001))) > 2_000_000
    hold.release(newest_first=True)
    assert [peer.reply()["echo"] for _ in echoes] == echoes[::-1]
    assert peer.data("get_status")["online"]


def test_a_frozen_socket_is_silent_while_a_new_one_works(linked):
    bot, peer = linked()
    peer.event(meta_event_type="lifecycle")
    bot.freeze()
    pong = peer.socket.ping()
    peer.send("get_status")
    with peer_of(bot) as second:
        second.data("get_login_info")
        bot.send_raw('{"raw": true}')
        assert second.event(raw=True)
    bot.drop_connections()
    with pytest.raises(ConnectionClosed):
        peer.read()
    assert not pong.is_set()
    assert (bot.connections, bot.calls("get_status")) == (2, [])


def test_heartbeats_go_on_while_logged_out(linked):
    bot, peer = linked(heartbeat_seconds=0.01)
    bot.log_out()
    peer.event(notice_type="bot_offline")
    assert peer.event(interval=10, status={"online": False, "good": True, "stat": {}})
    assert peer.call("get_group_list")["status"] == "failed"
    bot.log_in()
    assert peer.data("get_group_list")


def test_a_burst_of_events_arrives_whole_and_in_order(linked):
    bot, peer = linked()
    peer.event(meta_event_type="lifecycle")
    said = [bot.say(20002, "hi", 30001) for _ in range(2000)]
    assert [peer.read()["message_id"] for _ in said] == said


def test_restart_keeps_ports_and_state(tmp_path):
    log = tmp_path / "logs" / "bot.log"
    with Simulator(log_file=log) as bot:
        urls = (bot.ws_url, bot.http_url)
        with pytest.raises(OSError, match="in use"):
            Simulator(port=httpx.URL(bot.ws_url).port).start()
        bot.stop()
        said = bot.say(20002, "first line\nsecond line", 30001)
        bot.start()
        with peer_of(bot) as peer:
            assert peer.data("get_msg", message_id=said)["user_id"] == 20002
        assert (bot.ws_url, bot.http_url) == urls
    lines = log.read_text().splitlines()
    assert "WebUi Token: " in lines[0]
    assert lines[2].endswith("[info] Sample Bot | 接收 <- 群聊 [示例开发群(30001)] [Alice(20002)] first line")


def test_unknown_names_are_refused_with_the_choices():
    with pytest.raises(InvalidInput, match=", ".join(IMPLEMENTATIONS)):
        Simulator("other")
    with pytest.raises(InvalidInput, match="no_effect"):
        Simulator().fail_next("get_status", "other")
