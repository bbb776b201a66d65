import asyncio
import socket
import subprocess
import sys

import pytest

from doorward.api.client import OperatorApi
from doorward.errors import DaemonUnavailable, DoorwardError
from doorward.simulator import Simulator
from tests.support import OPEN, Daemon, bot_config, eventually
from tests.support.scene import body, send

pytestmark = pytest.mark.anyio
ALLOW_SENDS = [{"tool": "send_message", "then": "allow"}]


def failed_start(daemon):
    command = [sys.executable, "-m", "doorward.daemon"]
    finished = subprocess.run(command, env=daemon.env, capture_output=True, text=True, timeout=60, check=False)
    assert finished.returncode == 1 and "Traceback" not in finished.stderr
    return finished.stderr


def test_a_new_installation_is_off_read_only_private_and_alone(tmp_path):
    with Daemon(tmp_path) as daemon:
        status = daemon.api.status()
        assert [status[key] for key in ("enabled", "url", "read_only", "allow_dangerous", "secrets")] == [
            False,
            None,
            True,
            False,
            "none",
        ]
        url = daemon.api.add_client("ai")["url"]
        assert daemon.api.set_switch("enabled", True)["url"] == url
        assert "already running" in failed_start(daemon)
        assert {
            path.name: path.stat().st_mode & 0o077
            for path in [tmp_path, *tmp_path.rglob("*")]
            if path.stat().st_mode & 0o077
        } == {}
    daemon.paths.config.write_text("[policy]\nreadonly = false\n")
    assert "Did you mean read_only?" in failed_start(daemon)


async def test_a_crash_leaves_a_sent_write_unknown_and_its_retry_asks(tmp_path):
    message = send()
    with (
        Simulator() as bot,
        Daemon(tmp_path, bots={"main": bot_config(bot)}, clients={"ai": {}}, rules=ALLOW_SENDS) as daemon,
    ):
        daemon.wait_for_sources().api.set_switch("read_only", False, 600)
        bot.hold("send_group_msg")

        async def call():
            async with daemon.client() as client:
                return await body(client, "send_message", message)

        first = asyncio.create_task(call())
        await eventually(lambda: bot.calls("send_group_msg"))
        daemon.kill()
        await asyncio.gather(first, return_exceptions=True)
        daemon.start().wait_for_sources()
        assert daemon.api.history({"tool": "send_message"})[0]["outcome"] == "unknown"
        assert daemon.api.status()["read_only"] and daemon.api.verify()["ok"]
        daemon.api.set_switch("read_only", False)
        assert (await call())["possibleRepeat"]
        assert len(bot.calls("send_group_msg")) == 1


async def test_with_a_damaged_record_nothing_runs_and_turning_off_works(tmp_path):
    (tmp_path / "record.db").write_bytes(damage := b"not a database" * 1000)
    with Simulator() as bot:
        tables = {"bots": {"main": bot_config(bot)}, "clients": {"ai": {}}, "policy": OPEN, "rules": ALLOW_SENDS}
        with Daemon(tmp_path, **tables) as daemon:
            assert "damaged" in daemon.wait_for_sources().api.status()["problems"][0]
            async with daemon.client() as client:
                assert (await body(client, "send_message", send()))["error"] == "record_unavailable"
                assert (await body(client, "get_group_list"))["error"] == "record_unavailable"
            daemon.api.revoke("ai")
            assert daemon.api.lock_down()["url"] is None
        assert bot.calls("send_group_msg") == []
    assert (tmp_path / "record.db").read_bytes() == damage


async def test_a_planted_secret_is_in_no_reply_record_or_log(tmp_path):
    planted, bot_token = "ghp_" + "aB3" * 12, "bot-token-canary"
    with Simulator(token=bot_token, log_file=tmp_path / "bot.log") as bot:
        (tmp_path / "token").write_text(f"{bot_token}\n")
        main = bot_config(bot, token={"file": str(tmp_path / "token")}, log_file=str(tmp_path / "bot.log"))
        with Daemon(
            tmp_path / "data", bots={"main": main}, clients={"ai": {}}, policy=OPEN, rules=ALLOW_SENDS
        ) as daemon:
            daemon.wait_for_sources()
            async with daemon.client() as client:
                subscription = (await body(client, "subscribe_events"))["subscriptionId"]
                bot.say(20002, f"{planted} and {bot_token}", group_id=30001)
                bot.request_join(20007, 30003, planted)
                replies = [
                    await body(client, "poll_events", subscription_id=subscription, wait_seconds=30),
                    await body(client, "send_message", send(message=planted)),
                    await body(client, "send_message", send(**{planted: planted})),
                    await body(client, "send_message", send(message=bot_token)),
                    await body(client, "call_action", action=planted),
                    await body(client, "get_message_history", scene_type="group", scene_id=30001),
                    await body(client, "list_requests"),
                    await body(client, "read_logs"),
                    await body(client, "list_call_history"),
                ]
            shown = str([replies, daemon.api.history({}), daemon.api.logs("main"), list(daemon.api.export({}, "csv"))])
    stored = b"".join(path.read_bytes() for path in daemon.paths.root.rglob("*") if path.is_file()).decode(
        errors="replace"
    )
    assert "[REDACTED]" in shown
    assert [secret for secret in (planted, bot_token) if secret in shown + stored] == []


async def test_the_live_stream_sends_the_state_and_then_only_changed_cards(scene):
    stream = scene.api.watch()
    news = iter(stream)
    assert [next(news)[0] for _ in range(4)] == ["pending", "status", "permissions", "history"]
    async with scene.client() as client:
        await body(client, "send_message", send())
    (card,) = next(state for topic, state in news if topic == "pending")["cards"]
    scene.api.deny(card["id"])
    assert next(state for topic, state in news if topic == "pending" and not state["order"])["cards"] == []
    stream.close()
    assert all(topic != "pending" for topic, _ in news)


async def test_a_console_learns_what_happened_while_none_was_attached(scene):
    scene.set(ai={"challenge_seconds": 0.05})
    scene.api.attach()
    async with scene.client() as client:
        await body(client, "send_message", message := send())
    await eventually(lambda: not scene.api.pending())
    absence = scene.api.attach()
    assert (absence["calls"], [row["arguments"] for row in absence["expired"]]) == ({"expired": 1}, [message])


def test_a_bad_request_to_the_operator_api_names_its_fault(scene):
    with pytest.raises(DoorwardError, match=r"query\.limt"):
        scene.api.history({"limt": 1})
    with pytest.raises(DoorwardError, match="Only a loosening can be timed"):
        scene.api.set_switch("read_only", True, 60)


def test_removing_a_source_takes_it_out_of_scopes_but_not_out_of_rules(scene):
    scene.set(two_bots=True, ai={"sources": ["main", "second"]}, rules=[{"source": "main", "then": "ask"}])
    scene.api.remove_source("second")
    assert scene.api.permissions()["clients"][0]["scope"]["sources"] == ["main"]
    with pytest.raises(DoorwardError, match="still named elsewhere"):
        scene.api.remove_source("main")


def test_stopping_ends_the_live_streams_without_an_error(tmp_path):
    with Daemon(tmp_path, clients={}) as daemon:
        streams = [iter(daemon.api.watch(console=True)), iter(daemon.api.follow_logs())]
        for stream in streams:
            next(stream)
        daemon.api.stop()
        for stream in streams:
            list(stream)
        assert daemon.process.wait(30) == 0
    assert "[error]" not in daemon.paths.daemon_log.read_text()


def test_a_connection_that_is_closed_while_it_connects_leaves_no_socket(tmp_path, monkeypatch):
    """As when a console closes, and one of its threads has just begun a request."""
    connect, sockets = socket.socket.connect, []

    def close_and_connect(opened, address):
        api.close()
        sockets.append(opened)
        connect(opened, address)

    with Daemon(tmp_path, clients={}) as daemon:
        api = OperatorApi(daemon.paths)
        monkeypatch.setattr(socket.socket, "connect", close_and_connect)
        with pytest.raises(DaemonUnavailable):
            api.status()
    assert [opened.fileno() for opened in sockets] == [-1]
