"""HTTP to a real daemon's port and lines to its bridge socket, whole or damaged, and cut at random places."""

import json
import socket
from contextlib import suppress
from http.client import parse_headers
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from doorward.bridge import SIGNAL
from tests.endpoint.wire import MODERN, Http, call, initialize, request
from tests.fuzz.mutations import changed_json, changed_texts, fuzzing
from tests.fuzz.test_framing import REQUESTS
from tests.support import Daemon

PIECES = [b"", b"\r\n", b"\n", b"\r\n\r\n", b"\0", b"\xff", b" ", b":", b"%", b"-1", b"0" * 5000, b"x" * 70_000]
PIECES += [b"\r\nContent-Length: 3", b"\r\nTransfer-Encoding: chunked", b"\r\nHost: a", b"\r\na:" * 300]
PIECES += [b"\r\nConnection: close", b"\r\nConnection: upgrade\r\nUpgrade: h2c", b"CONNECT ", b"HEAD ", b"http://["]
EXTRAS = [b"", b"Expect: 100-continue\r\n", b"Connection: Upgrade\r\nUpgrade: h2c\r\n"]
# Of one request: its padding, the size of its chunks if it has any, and a further header.
SHAPES = st.tuples(st.sampled_from([0, 0, 3000, 400_000]), st.sampled_from([0, 0, 700, 2**16]), st.sampled_from(EXTRAS))
CUTS = st.lists(st.integers(0, 1000), max_size=12)  # in thousandths of the whole
MESSAGES = [*REQUESTS, initialize(), call("get_security_policy", id=5), request("tools/list", id=6, version=MODERN)]


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("data"), clients={"ai": {}}) as daemon:
        yield daemon


@pytest.fixture(scope="module")
def http(daemon):
    with Http(daemon, "2025-11-25") as http:
        yield http


def ping(http, number, padding=0, chunk_size=0, extra=b""):
    body = json.dumps(request("ping", id=number)).encode() + b" " * padding
    headers = {"Host": f"127.0.0.1:{http.port}", **http.headers}
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items()).encode() + extra
    if not chunk_size:
        return b"POST /mcp HTTP/1.1\r\n%bContent-Length: %d\r\n\r\n%b" % (head, len(body), body)
    chunks = [body[start : start + chunk_size] for start in range(0, len(body), chunk_size)]
    body = b"".join(b"%x\r\n%b\r\n" % (len(chunk), chunk) for chunk in [*chunks, b""])
    return b"POST /mcp HTTP/1.1\r\n%bTransfer-Encoding: chunked\r\n\r\n%b" % (head, body)


def connect(http):
    connection = socket.create_connection(("127.0.0.1", http.port), timeout=30)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def send_in_parts(connection, data, cuts, http):
    for start, end in pairwise(sorted({len(data) * cut // 1000 for cut in [0, *cuts, 1000]})):
        connection.sendall(data[start:end])
        check_that_it_answers(http)  # which also gives it time to read this part by itself


def check_that_it_answers(http):
    with connect(http) as connection, connection.makefile("rb") as stream:
        connection.sendall(ping(http, "other"))
        assert next(replies_in(stream)) == (200, {"jsonrpc": "2.0", "id": "other", "result": {}})


def replies_in(stream):
    while line := stream.readline():
        version, status, _ = line.split(b" ", 2)
        assert version == b"HTTP/1.1"
        body = stream.read(int(parse_headers(stream).get("content-length", 0)))
        if status != b"100":
            yield int(status), json.loads(body or "{}")


@fuzzing
@given(st.lists(SHAPES, min_size=1, max_size=6), CUTS)
def test_valid_requests_are_answered_in_order_however_they_are_cut(http, shapes, cuts):
    data = b"".join(ping(http, number, *shape) for number, shape in enumerate(shapes))
    with connect(http) as connection, connection.makefile("rb") as stream:
        send_in_parts(connection, data, cuts, http)
        replies = replies_in(stream)
        for number in range(len(shapes)):
            assert next(replies) == (200, {"jsonrpc": "2.0", "id": number, "result": {}})


@fuzzing
@given(st.data(), st.sampled_from([0, 20]), st.sampled_from(EXTRAS), CUTS)
def test_damaged_requests_get_proper_replies_or_none_and_hurt_nobody(daemon, http, data, chunk_size, extra, cuts):
    damaged = data.draw(changed_texts(ping(http, 1, 0, chunk_size, extra), PIECES))
    replies = []
    with connect(http) as connection, connection.makefile("rb") as stream:
        with suppress(OSError):  # the daemon has hung up already
            send_in_parts(connection, ping(http, 0) + damaged + ping(http, 2), cuts, http)
            connection.shutdown(socket.SHUT_WR)
        with suppress(ConnectionResetError):
            if b"HEAD" in damaged:  # its reply has a length and no body
                stream.read()
            replies.extend(replies_in(stream))
    assert len(replies) <= 4
    assert all(status < 300 or (status < 500 and reply["error"]["message"]) for status, reply in replies)
    check_that_it_answers(http)
    assert "Traceback" not in daemon.paths.daemon_log.read_text()


@fuzzing
@given(st.lists(st.one_of(changed_json(MESSAGES), st.just(b"x" * 2**21)), min_size=1, max_size=5), CUTS)
def test_a_bad_line_to_the_bridge_socket_does_not_cost_the_next(daemon, http, lines, cuts):
    last = json.dumps(request("ping", id="last")).encode()
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as stream:
        connection.settimeout(30)
        connection.connect(str(daemon.paths.bridge_socket))
        connection.sendall(b'{"client": "ai", "account": null}\n')
        assert stream.readline() == SIGNAL + b"\n"
        send_in_parts(connection, b"\n".join([*lines, last, SIGNAL, b""]), cuts, http)
        *replies, farewell = stream.readlines()
    assert farewell == SIGNAL + b"\n"
    assert {"jsonrpc": "2.0", "id": "last", "result": {}} in [json.loads(reply) for reply in replies]
    assert "Traceback" not in daemon.paths.daemon_log.read_text()
