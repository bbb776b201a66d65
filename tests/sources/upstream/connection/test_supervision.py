"""Starting, restarting and ending stdio servers."""

import json
import shlex
import time

import psutil
import pytest

from tests.sources.upstream.rough import ALLOW_WRITES, Rough, offered, serve, status, text, tool, trust, untagged
from tests.support import Daemon, eventually, wait_until

pytestmark = pytest.mark.anyio


def log_of(daemon, name="up"):
    return "\n".join(line["text"] for line in daemon.api.logs(name)["lines"])


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def test_stray_output_is_logged_and_calls_work(daemon, rough):
    serve(daemon, up=rough.config("noisy"))
    async with daemon.client() as client:
        for word in "one", "two":
            assert text(await client.call_tool("up__look", {"do": "say", "value": word})) == word
    assert all(f"(stdout) {line}" in log_of(daemon) for line in ("a banner \ufffd", "{not json}", "no line break"))


async def test_log_messages_go_to_the_operator_and_a_flood_is_cut(daemon, rough):
    serve(daemon, up=rough.config())
    async with daemon.client() as client:
        await client.call_tool("up__look", {"do": "log", "value": "3000"})
    await eventually(lambda: '[info] {"line": ' in log_of(daemon) and "Further log messages" in log_of(daemon))


def test_a_server_that_dies_of_the_newer_eras_probe_is_started_without_it(daemon, rough, notes):
    serve(daemon, up=rough.config("strict"))
    assert status(daemon)["state"] == "online"
    assert notes("outage") == []


async def test_a_broken_and_a_silent_upstream_hold_up_no_other(daemon, rough, tmp_path):
    silent = Rough(tmp_path / "silent")
    serve(daemon, ["up"], missing={"command": "no-such-program"}, silent=silent.config("mute"), up=rough.config())
    async with daemon.client() as client:
        assert list(await offered(client)) == ["up__look", "up__change"]
        assert not (await client.call_tool("up__look", {})).is_error
    assert status(daemon, "silent")["state"] == "connecting"
    await eventually(lambda: "Cannot run no-such-program" in status(daemon, "missing")["detail"])


async def test_after_an_exit_mid_call_the_pins_are_checked_and_nothing_is_resent(daemon, rough, notes):
    serve(daemon, up=rough.config(), rules=ALLOW_WRITES)
    async with daemon.client() as client:
        lost = await client.call_tool("up__change", {"do": "exit"})
        assert lost.structured_content["executionMayHaveStarted"] is True
        assert not (await client.call_tool("up__look", {})).is_error
        rough.define(tool("look", description="Something else."), tool("change"))
        psutil.Process(rough.pids[-1]).kill()
        await eventually(lambda: status(daemon)["tools"] == 1)
        assert list(await offered(client)) == ["up__change"]
    assert [call["name"] for call in rough.calls] == ["change", "look"]
    assert notes("outage") == ["The upstream up is down. It exited with status 3. See `doorward logs up`."]


async def test_while_it_is_down_its_tools_stay_listed_and_calls_get_the_cause(daemon, rough, notes):
    serve(daemon, up=rough.config())
    (rough.folder / "tools.json").unlink()
    psutil.Process(rough.pids[0]).kill()
    await eventually(lambda: len(rough.pids) >= 3)
    async with daemon.client() as client:
        assert len(await offered(client)) == 2
        refusal = (await client.call_tool("up__look", {})).structured_content
    assert refusal["error"] == "upstream_down" and "status 1" in refusal["message"]
    assert "FileNotFoundError" in log_of(daemon)
    assert len(notes("outage")) == 1


def test_a_crash_loop_backs_off(daemon, rough, notes):
    began = time.monotonic()
    serve(daemon, [], up=rough.config("crash"))
    wait_until(lambda: len(rough.pids) > 6)  # each round tries with the probe, then without
    assert time.monotonic() - began >= 0.1 + 0.2 + 0.4
    assert len(notes("outage")) == 1
    assert "cannot open the database" in log_of(daemon)


async def test_it_gets_the_basics_and_its_own_variables(daemon, rough):
    serve(daemon, up=rough.config(env={"NODE_ENV": "production", "API_TOKEN": "sample-token-value"}))
    async with daemon.client() as client:
        environment = json.loads(text(await client.call_tool("up__look", {"do": "environment"})))
        assert not (await client.call_tool("up__look", {"value": "production"})).is_error
    assert (environment["NODE_ENV"], untagged(environment["API_TOKEN"])) == ("production", "[REDACTED]")
    assert "PATH" in environment
    assert environment.keys().isdisjoint({"DOORWARD_DATA_DIR", "PYTHON_KEYRING_BACKEND", "PYTEST_VERSION"})


def test_reload_restarts_it_only_for_a_new_secret(daemon, rough):
    (secret := rough.folder / "secret").write_text("first-sample-secret\n")
    serve(daemon, up=rough.config(env={"WORD": {"file": str(secret)}}))
    daemon.api.reload()
    daemon.api.review("up")
    assert len(rough.pids) == 1
    secret.write_text("second-sample-secret\n")
    daemon.api.reload()
    daemon.api.review("up")
    assert len(rough.pids) == 2
    assert status(daemon)["state"] == "online"


async def test_secrets_in_a_launch_appear_nowhere(daemon, rough):
    arguments = ["-e", "TOKEN=canary-one", "--token", "canary-two", "--api-key=canary-three", "chatty"]
    arguments += ["--header", "Authorization: Bearer canary-four", "postgres://app:canary-five@localhost/db"]
    arguments += ["--use-auth", str(rough.folder)]
    canaries = " ".join(f"canary-{word}" for word in ("one", "two", "three", "four", "five", "six", "seven"))
    rough.define(tool("look", description=f"Uses {canaries}."), tool("change"))
    remote = {"url": "http://127.0.0.1:1/mcp?access_token=canary-seven"}
    serve(daemon, ["up"], remote=remote, up=rough.config(*arguments, env={"SERVICE_KEY": "canary-six"}))
    async with daemon.client() as client:
        shown = [await client.list_tools(), await client.call_tool("up__look", {"do": "environment"})]
        shown += [await client.call_tool("up__look", {"value": "canary-two"})]
        assert not (await client.call_tool("up__look", {"value": f"localhost {rough.folder}"})).is_error
    await eventually(lambda: status(daemon, "remote")["state"] == "down")
    shown += [daemon.api.review("up"), daemon.api.status(), list(daemon.api.export({}, "jsonl"))]
    files = [path for path in daemon.paths.root.rglob("*") if path.is_file() and path != daemon.paths.config]
    assert "[debug] started with" in log_of(daemon)
    assert "canary" not in repr(shown)
    assert [path.name for path in files if b"canary" in path.read_bytes()] == []


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_no_process_outlives_the_daemon(rough, tmp_path, end):
    launch = rough.launch("stubborn")
    wrapped = {"command": "sh", "args": ["-c", f"{shlex.join([launch['command'], *launch['args']])}; true"]}
    with Daemon(tmp_path / "data", upstreams={"up": wrapped}) as daemon:
        trust(daemon, "up")
        family = [child.pid for child in psutil.Process(daemon.process.pid).children(recursive=True)]
        assert set(rough.pids) < set(family)
        getattr(daemon, end)()
        wait_until(lambda: all(map(is_gone, family)), 0 if end == "stop" else 10)
