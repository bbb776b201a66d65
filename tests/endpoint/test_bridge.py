"""`doorward mcp`, with a script at its pipes."""

import json

import psutil
import pytest

from tests.endpoint.wire import MODERN, Bridge, Http, call, initialize, request
from tests.support import wait_until
from tests.support.scene import send

ALLOW_SENDING = [{"tool": "send_message", "then": "allow"}]


def replies_to(scene, *lines, arguments=()):
    text = "\n".join(line if isinstance(line, str) else json.dumps(line) for line in lines)
    done = scene.daemon.cli("mcp", "--client", "ai", *arguments, input=text)
    assert (done.returncode, done.stderr) == (0, "")
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_it_finishes_what_it_has_received_in_the_order_it_came(scene):
    scene.set(rules=ALLOW_SENDING)
    messages = [send() for _ in range(40)]
    listen = request("subscriptions/listen", {"notifications": {"toolsListChanged": True}}, version=MODERN)
    calls = [call("send_message", each) for each in messages]
    replies = {reply.get("id"): reply for reply in replies_to(scene, initialize(), listen, *calls)}
    assert not any(replies[each["id"]]["result"]["isError"] for each in calls)
    sent = [params["message"][0]["data"]["text"] for params in scene.bot.calls("send_group_msg")[-40:]]
    assert sent == [each["message"] for each in messages]


def test_a_write_waits_behind_a_held_one_and_a_read_does_not(scene):
    scene.set(rules=[{"tool": "send_message", "when": {"scene_id": 30002}, "then": "allow"}])
    held, allowed = send(), send(30002)
    with scene.daemon.operator_present(), Bridge(scene.daemon) as bridge:
        bridge.write(call("send_message", held, id=1), call("send_message", allowed, id=2), call("get_status", id=3))
        assert bridge.read()["id"] == 3
        assert "still open" in bridge.ask(call("get_status", id=1))["error"]["message"]
        assert scene.times_sent(allowed) == 0
        bridge.stdin.close()
        scene.api.approve(scene.api.pending()[0]["id"])
        assert [bridge.read()["id"], bridge.read()["id"]] == [1, 2]
        assert bridge.ending() == (0, "")


def test_bad_lines_get_errors_and_the_next_line_works(scene):
    no_id = {"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "get_status"}}
    large = call("get_status", {"long": "x" * 3 * 2**20})
    good = "\ufeff" + json.dumps(call("get_status")) + "\r"
    *errors, reply = replies_to(scene, "null", "", "{oops", [request("ping")], no_id, large, good)
    causes = ["JSON-RPC object", "not valid JSON", "batches", "integer id", "1 MiB"]
    for error, cause in zip(errors, causes, strict=True):
        assert cause in error["error"]["message"]
    assert not reply["result"]["isError"]


def test_a_request_that_cannot_be_read_is_refused_by_its_id(scene):
    lines = []
    for value in "x" * 1_100_000, "cut \ud83d":
        for order in ("jsonrpc", "id", "method", "params"), ("method", "params", "jsonrpc", "id"):
            for request_id in len(lines), f'a"{len(lines)}':
                message = call("get_status", {"text": value, "id": -1}, id=request_id)
                lines.append({key: message[key] for key in order})
    lines.append({"jsonrpc": "2.0", "id": "no method"})
    assert [reply["id"] for reply in replies_to(scene, *lines) if "error" in reply] == [line["id"] for line in lines]


def test_open_requests_are_bounded(scene):
    with scene.daemon.operator_present(), Bridge(scene.daemon) as bridge:
        scene.set(rules=[{"tool": "send_message", "when": {"scene_id": 30002}, "then": "allow"}])
        bridge.write(call("send_message", send()), *(call("send_message", send(30002)) for _ in range(127)))
        refused = bridge.ask(call("get_status", id="one more"))
        assert (refused["id"], refused["error"]["data"]) == ("one more", {"error": "busy"})


def test_a_client_that_does_not_read_is_not_read_from(scene, tmp_path):
    script = tmp_path / "requests"
    script.write_text("".join(json.dumps(request("tools/list")) + "\n" for _ in range(20_000)))
    daemon = psutil.Process(scene.daemon.process.pid)
    before = daemon.memory_info().rss
    with script.open() as requests, Bridge(scene.daemon, stdin=requests) as bridge:
        while "result" not in (reply := bridge.read()):  # requests past the limit may be refused before any is done
            assert reply["error"]["data"] == {"error": "busy"}
        wait_until(lambda: daemon.cpu_percent(0.2) < 10)
        assert daemon.memory_info().rss - before < 30 * 2**20


def test_an_account_narrows_it_to_one_bot(scene):
    scene.set(two_bots=True)
    [either] = replies_to(scene, call("get_status"))
    assert "bot is missing" in either["result"]["structuredContent"]["message"]
    for account in "qq/second", "second":
        replies = replies_to(
            scene,
            call("get_status", id=1),
            call("get_status", {"bot": "main"}, id=2),
            arguments=["--account", account],
        )
        assert {reply["id"]: reply["result"]["isError"] for reply in replies} == {1: False, 2: True}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--client", "nobody"], "no client nobody"),
        (["--client", "operator"], "console's name"),
        (["--client", "ai", "--account", "telegram/main"], "Its bots are: qq/main."),
        (["--client", "ai", "--account", "second"], "Its bots are: qq/main."),
    ],
)
def test_a_refusal_goes_to_stderr(scene, arguments, cause):
    scene.set(two_bots=True, ai={"sources": ["main"]})
    done = scene.daemon.cli("mcp", *arguments, input=json.dumps(initialize()))
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("opening", "without_id"),
    [(initialize("2025-06-18"), False), (initialize(), True), (request("server/discover", version=MODERN), True)],
)
def test_an_unreadable_request_gets_a_null_id_only_where_the_version_has_one(scene, opening, without_id):
    with Bridge(scene.daemon) as bridge, Http(scene.daemon, None) as http:
        version = bridge.ask(opening)["result"].get("protocolVersion", MODERN)
        over_http = http.send("POST", body=b"{oops", headers={"MCP-Protocol-Version": version}).json()
        for error in bridge.ask(b"{oops\n"), over_http:
            assert error["error"]["code"] == -32700
            assert error.get("id", "absent") == ("absent" if without_id else None)
