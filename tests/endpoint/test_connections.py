"""The port, and how many connections it keeps for how long."""

import json
import select
import socket
import tomllib
from contextlib import ExitStack
from http.client import parse_headers
from urllib.parse import urlsplit

import pytest

from tests.endpoint.wire import HANDSHAKE, Bridge, Http, call, initialize, request
from tests.support import Daemon, wait_until
from tests.support.scene import send


def connect(stack, port, data=b""):
    connection = stack.enter_context(socket.create_connection(("127.0.0.1", port), timeout=30))
    connection.sendall(data)
    return connection


def whole_request(http, message):
    body = json.dumps(message)
    headers = {"Host": f"127.0.0.1:{http.port}", "Content-Length": len(body), **http.headers}
    lines = ["POST /mcp HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "", body]
    return "\r\n".join(lines).encode()


def test_idle_and_slow_connections_make_room_and_then_time_out(scene):
    with ExitStack() as stack, Http(scene.daemon) as http:
        listening = http.listen()
        idle = [connect(stack, http.port) for _ in range(64)]
        assert http.call("get_status").status == 200
        assert idle[0].recv(1000).startswith(b"HTTP/1.1 503")
        slow = [connect(stack, http.port, whole_request(http, initialize())[:-5]) for _ in range(64)]
        assert http.call("get_status").status == 200
        silent, slow_head = connect(stack, http.port), connect(stack, http.port, b"POST /mcp HTTP/1.1\r\nHo")
        for connection in slow[-1], silent, slow_head:
            answer = connection.recv(1000)
            assert answer.startswith(b"HTTP/1.1 408")
            assert b"within 10 seconds" in answer
        scene.set(ai={"tiers": ["read"]})
        assert listening.event()["method"] == "notifications/tools/list_changed"


def test_a_connection_is_refused_when_all_the_others_are_at_work(scene):
    scene.set(clients={"other": {}})
    with ExitStack() as stack, Http(scene.daemon) as http, Http(scene.daemon, name="other") as other:
        streams = [http.listen() for _ in range(32)]
        assert http.send("GET", "/sse").status == 429
        streams += [other.listen() for _ in range(16)]
        assert other.send("GET", "/sse").status == 429
        stack.enter_context(scene.daemon.operator_present())
        for each in (http, other) * 8:
            each.call("send_message", send())
        wait_until(lambda: sum(card["waiting"] for card in scene.api.pending()) == 16)
        assert b"All 64 connections are in use" in connect(stack, http.port).recv(1000)
        streams[0].close()
        wait_until(lambda: not select.select([connect(stack, http.port)], [], [], 0.1)[0])
        assert http.call("get_status").status == 200


def test_an_offer_to_upgrade_is_passed_over(scene):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABk"}
    with ExitStack() as stack, Http(scene.daemon, None) as http:
        http.headers |= offer
        assert "result" in http.post(initialize()).json()
        replies = stack.enter_context(connect(stack, http.port, whole_request(http, initialize()) * 2).makefile("rb"))
        for _ in range(2):
            assert replies.readline().startswith(b"HTTP/1.1 200")
            assert "result" in json.loads(replies.read(int(parse_headers(replies)["content-length"])))
        assert http.send("CONNECT").status == 400


def test_a_connection_is_kept_alive_after_a_reply_and_after_a_refusal(scene):
    with Http(scene.daemon, HANDSHAKE) as http:
        sent = http.send("POST", body=b"x" * 2**21)
        assert "1 MiB" in sent.json()["error"]["message"]
        first_socket = sent.connection.sock
        for _ in range(2):
            sent.connection.request("POST", "/mcp", b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}', http.headers)
            assert b'"result":{}' in sent.connection.getresponse().read()
        assert sent.connection.sock is first_socket


def test_pipelined_requests_are_answered_in_order_up_to_a_limit(scene):
    with ExitStack() as stack, Http(scene.daemon, HANDSHAKE) as http:
        pings = [whole_request(http, request("ping", id=number)) for number in range(40)]
        with connect(stack, http.port, b"".join(pings[:3])).makefile("rb") as replies:
            for number in range(3):
                assert replies.readline().startswith(b"HTTP/1.1 200")
                assert json.loads(replies.read(int(parse_headers(replies)["Content-Length"])))["id"] == number
        assert connect(stack, http.port, b"".join(pings)).recv(1000) == b""
        assert http.call("get_status").status == 200
    assert "Traceback" not in scene.daemon.paths.daemon_log.read_text()


def read_reply(replies):
    status = int(replies.readline().split()[1])
    return status, json.loads(replies.read(int(parse_headers(replies)["content-length"])))


def test_a_body_may_be_announced_chunked_or_sent_behind_another_request(scene):
    with ExitStack() as stack, Http(scene.daemon, HANDSHAKE) as http:
        head, body = whole_request(http, request("ping", id=1)).split(b"\r\n\r\n")
        connection = connect(stack, http.port, head + b"\r\nExpect: 100-continue\r\n\r\n")
        replies = stack.enter_context(connection.makefile("rb"))
        assert replies.readline() + replies.readline() == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(body)
        assert read_reply(replies) == (200, {"jsonrpc": "2.0", "id": 1, "result": {}})

        chunked = head.replace(b"Content-Length: %d" % len(body), b"Transfer-Encoding: chunked")
        trailer = b"Origin: http://example.com"  # as a header, it would be refused
        connection.sendall(b"%b\r\n\r\n%x\r\n%b\r\n0\r\n%b\r\n\r\n" % (chunked, len(body), body, trailer))
        assert read_reply(replies)[0] == 200
        connection.sendall(b"%b\r\n\r\n%x\r\n%b\r\n0\r\n\r\n" % (chunked, 2**21, b" " * 2**21))
        assert read_reply(replies)[0] == 413

        large = [request("ping", {"_meta": {"padding": "x" * 300_000}}, id=number) for number in range(4)]
        connection.sendall(b"".join(whole_request(http, each) for each in large))
        assert [read_reply(replies)[1]["id"] for _ in large] == [0, 1, 2, 3]


def test_a_connection_ends_when_its_client_asks_for_that_or_speaks_no_http(scene):
    with ExitStack() as stack, Http(scene.daemon, HANDSHAKE) as http:
        ping = whole_request(http, request("ping", id=1))
        closing = ping.replace(b"HTTP/1.1", b"HTTP/1.1\r\nConnection: close")
        for sent, status in (closing + ping, 200), (ping.replace(b"/1.1", b"/1.0"), 200), (b"hello\r\n\r\n", 400):
            replies = stack.enter_context(connect(stack, http.port, sent).makefile("rb"))
            assert read_reply(replies)[0] == status
            assert replies.read() == b""
        replies = stack.enter_context(connect(stack, http.port, closing.replace(b"POST", b"HEAD")).makefile("rb"))
        assert replies.read().endswith(b"connection: close\r\n\r\n")


def test_endless_headers_are_refused(scene):
    with ExitStack() as stack, Http(scene.daemon) as http:
        connection = connect(stack, http.port, b"POST /mcp HTTP/1.1\r\nPadding: " + b"x" * 2**16)
        assert connection.recv(1000).startswith(b"HTTP/1.1 431")


def test_the_port_follows_the_config(tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as taker,
        Daemon(tmp_path, server={"port": taker.getsockname()[1]}, clients={"ai": {}}) as daemon,
    ):
        port = taker.getsockname()[1]
        [problem] = daemon.api.status()["problems"]
        assert f"port {port}: another program is using it" in problem
        assert daemon.url is None
        with Bridge(daemon) as bridge:
            assert "result" in bridge.ask(initialize())

        taker.close()
        assert wait_until(lambda: daemon.url) == f"http://127.0.0.1:{port}/mcp"
        assert daemon.api.status()["problems"] == []

        with Http(daemon, HANDSHAKE) as http:
            stream = http.listen()
            assert daemon.api.set_switch("enabled", False)["url"] is None
            assert stream.event() is None
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", port))
        assert daemon.api.set_switch("enabled", True)["url"] == f"http://127.0.0.1:{port}/mcp"

        daemon.configure(server={"port": 0}, clients={"ai": {}})
        assert urlsplit(daemon.url).port == tomllib.loads(daemon.paths.config.read_text())["server"]["port"]
        with Http(daemon) as http, Bridge(daemon) as bridge:
            assert http.call("get_security_policy").status == 200
            assert "result" in bridge.ask(initialize())
            stream = http.listen()
            daemon.stop()
            assert stream.event()["result"]["resultType"] == "complete"
            bridge.stdin.close()
            status, said = bridge.ending()
            assert status == 1
            assert "daemon has stopped" in said
        assert "Traceback" not in daemon.paths.daemon_log.read_text()


def test_a_flood_of_tiny_headers_is_refused(scene):
    with ExitStack() as stack, Http(scene.daemon) as http:
        connection = connect(stack, http.port, b"POST /mcp HTTP/1.1\r\n%b\r\n" % (b"a:\r\n" * 201))
        assert b"more than 200 headers" in connection.recv(1000)


def hold_a_call(stack, scene, http):
    """Gives its connection and its card."""
    stack.enter_context(scene.daemon.operator_present())
    http.headers |= {"Mcp-Method": "tools/call", "Mcp-Name": "send_message"}
    connection = connect(stack, http.port, whole_request(http, call("send_message", send(), version=http.version)))
    return connection, wait_until(lambda: next((card for card in scene.api.pending() if card["waiting"]), None))


@pytest.mark.parametrize(
    "later",
    [b"hello\r\n\r\n", b"GET / HTTP/1.1\r\nPadding: " + b"x" * 2**16, b"GET / HTTP/1.1\r\n\r\n" * 20],
    ids=["no HTTP", "long head", "too many"],
)
def test_a_call_gets_its_own_reply_whatever_is_sent_behind_it(scene, later):
    with ExitStack() as stack, Http(scene.daemon) as http:
        connection, card = hold_a_call(stack, scene, http)
        connection.sendall(later)
        assert http.call("get_status", headers={"Mcp-Name": "get_status"}).status == 200
        assert scene.daemon.cli("deny", card["id"]).returncode == 0
        replies = stack.enter_context(connection.makefile("rb"))
        status, reply = read_reply(replies)
        assert (status, reply["result"]["structuredContent"]["error"]) == (200, "denied")
        assert replies.read() == b""


def test_leaving_cancels_a_call_that_has_a_large_request_behind_it(scene):
    with ExitStack() as stack, Http(scene.daemon) as http:
        connection, _ = hold_a_call(stack, scene, http)
        connection.sendall(whole_request(http, request("ping", {"padding": "x" * 300_000})))
        connection.close()
        wait_until(lambda: scene.last_call()["outcome"] == "cancelled", 10)  # before the first ping would show it


def test_a_refusal_reaches_a_client_that_is_still_sending_and_asked_to_close(scene):
    with Http(scene.daemon) as http:
        assert http.send("POST", body=b"x" * 2**24, headers={"Connection": "close"}).status == 413


def test_a_length_may_start_with_any_number_of_zeros(scene):
    with ExitStack() as stack, Http(scene.daemon, HANDSHAKE) as http:
        head, body = whole_request(http, request("ping")).split(b"\r\n\r\n")
        head = head.replace(b"Length: ", b"Length: " + b"0" * 5000)
        connection = connect(stack, http.port, head + b"\r\nExpect: 100-continue\r\n\r\n")
        assert connection.recv(1000).startswith(b"HTTP/1.1 100")
        connection.sendall(body)
        assert connection.recv(1000).startswith(b"HTTP/1.1 200")
