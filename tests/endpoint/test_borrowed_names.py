"""With a passphrase set, the bridge takes a client's name only with its token or the passphrase."""

import json
import re
import subprocess

import pytest

from doorward.client import connect_stdio
from doorward.errors import DoorwardError
from tests.endpoint.wire import Bridge, call
from tests.support import Daemon
from tests.support.daemon import DOORWARD
from tests.support.scene import send

PASSPHRASE = "correct horse 电池"


@pytest.fixture
def guarded(scene):
    scene.set(ai={"confirm": "token"}, clients={"other": {}})
    scene.api.set_passphrase(PASSPHRASE)
    yield scene
    scene.api.set_passphrase(None)


def is_served(bridge):
    return not bridge.ask(call("get_status"))["result"]["isError"]


def test_call_needs_the_token_or_the_passphrase(guarded, tmp_path, monkeypatch):
    def sending(*options):
        arguments = send()
        done = guarded.daemon.cli("call", "--client", "ai", "send_message", json.dumps(arguments), "--yes", *options)
        return done.returncode, guarded.times_sent(arguments), done.stderr

    status, times, said = sending()
    assert (status, times) == (1, 0)
    assert "needs its token" in said

    (tmp_path / "passphrase").write_text(PASSPHRASE + "\n")
    assert sending("--passphrase-file", tmp_path / "passphrase") == (0, 1, "")
    monkeypatch.setitem(guarded.daemon.env, "DOORWARD_TOKEN", guarded.daemon.token("ai"))
    assert sending() == (0, 1, "")
    assert guarded.last_call()["fingerprint"]


@pytest.mark.anyio
async def test_a_wrong_proof_is_refused(guarded):
    root = guarded.daemon.paths.root
    for proof, code in [
        ({}, "passphrase_required"),
        ({"token": ""}, "unauthorized"),
        ({"token": "dwt_wrong"}, "unauthorized"),
        ({"token": guarded.daemon.token("other")}, "unauthorized"),
        ({"passphrase": ""}, "wrong_passphrase"),
    ]:
        with pytest.raises(DoorwardError) as refusal:
            async with connect_stdio("ai", root, **proof):
                pass
        assert refusal.value.code == code
    async with connect_stdio("ai", root, token=guarded.daemon.token("ai")) as doorward:
        assert (await doorward.call("get_status")).ok


@pytest.mark.anyio
async def test_a_damaged_passphrase_file_accepts_no_passphrase(tmp_path):
    (tmp_path / "passphrase.json").write_text("{")
    with Daemon(tmp_path, clients={"ai": {}}), pytest.raises(DoorwardError, match="damaged"):
        async with connect_stdio("ai", tmp_path, passphrase="anything"):
            pass


def test_the_printed_form_works_and_ends_with_its_token(guarded, tmp_path, monkeypatch):
    monkeypatch.setitem(guarded.daemon.env, "HOME", str(tmp_path))
    done = guarded.daemon.cli("client", "config", "ai", "--app", "cursor", "--form", "stdio", "--json")
    printed = json.loads(done.stdout)
    token = guarded.api.rotate("ai")["token"]
    saving = re.search(r"\(umask .*\)", printed["note"]).group()
    subprocess.run(["sh", "-c", saving], input=f"{token}\n", text=True, check=True)
    entry = json.loads(printed["text"])["mcpServers"]["doorward"]
    with Bridge(guarded.daemon, [entry["command"], *entry["args"]]) as bridge:
        assert is_served(bridge)
        guarded.api.set_passphrase("another passphrase")
        assert is_served(bridge)
        guarded.api.rotate("ai")
        assert bridge.ending()[0] == 1


def test_a_new_passphrase_ends_the_bridges_that_have_no_token(scene, tmp_path):
    (tmp_path / "passphrase").write_text(PASSPHRASE)
    with_passphrase = DOORWARD, "mcp", "--client", "ai", "--passphrase-file", tmp_path / "passphrase"
    try:
        for command, passphrase in (with_passphrase[:4], PASSPHRASE), (with_passphrase, "another passphrase"):
            with Bridge(scene.daemon, command) as bridge:
                assert is_served(bridge)
                scene.api.set_passphrase(passphrase)
                status, said = bridge.ending()
                assert status == 1
                assert "set a new passphrase" in said
    finally:
        scene.api.set_passphrase(None)
