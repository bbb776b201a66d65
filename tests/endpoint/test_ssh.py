"""The bridge behind a real sshd on loopback, which has its own keys and config."""

import getpass
import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.endpoint.wire import Bridge, call, initialize
from tests.support import wait_until
from tests.support.daemon import DOORWARD
from tests.support.ports import free_port
from tests.support.scene import send

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
pytestmark = pytest.mark.skipif(not (SSHD and shutil.which("ssh")), reason="needs OpenSSH's server and client")


def make_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", path], check=True)
    return path.with_suffix(".pub").read_text()


@pytest.fixture
def ssh(scene, tmp_path):
    """Gives the command that logs in with the key `plain`, or with `forced`, whose line `client config` printed."""
    scene.set(clients={"other": {}})
    printed = scene.daemon.cli("client", "config", "ai", "--app", "claude", "--form", "ssh", "--json")
    [line] = [line.strip() for line in json.loads(printed.stdout)["note"].splitlines() if "restrict," in line]
    forced = line.replace("PASTE_THE_PUBLIC_KEY_HERE", make_key(tmp_path / "forced"))
    (tmp_path / "authorized_keys").write_text(forced + make_key(tmp_path / "plain"))
    (tmp_path / "known_hosts").write_text(f"sample-host {make_key(tmp_path / 'host')}")
    port = free_port()
    (tmp_path / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {tmp_path}/host\nAuthorizedKeysFile {tmp_path}/authorized_keys\n"
        "PidFile none\nStrictModes no\nUsePAM no\nAuthenticationMethods publickey\n"
    )
    if os.getuid() == 0:
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)  # which the system's own service would have made
    options = ["BatchMode=yes", "IdentitiesOnly=yes", "IdentityAgent=none", "HostKeyAlias=sample-host"]
    options += [f"UserKnownHostsFile={tmp_path}/known_hosts", f"User={getpass.getuser()}", f"Port={port}"]
    log = tmp_path / "sshd.log"
    with subprocess.Popen([SSHD, "-D", "-f", tmp_path / "sshd_config", "-E", log]) as sshd:
        try:
            wait_until(lambda: sshd.poll() is not None or (log.exists() and "listening" in log.read_text()))
            assert sshd.poll() is None, log.read_text()
            common = ["ssh", "-T", "-F", "none", *(f"-o{option}" for option in options)]
            yield lambda key, *command: [*common, "-i", tmp_path / key, "127.0.0.1", shlex.join(command)]
        finally:
            sshd.terminate()


def test_the_bridge_works_over_ssh_and_a_forced_key_gets_nothing_else(scene, ssh):
    as_other = DOORWARD, "--data-dir", str(scene.daemon.paths.root), "mcp", "--client", "other"
    for key, client in ("plain", "other"), ("forced", "ai"):
        with scene.daemon.operator_present(), Bridge(scene.daemon, ssh(key, *as_other)) as bridge:
            assert bridge.ask(initialize())["result"]["serverInfo"]["name"] == "doorward"
            bridge.write(call("send_message", arguments := send()))
            bridge.stdin.close()
            [card] = wait_until(scene.api.pending)
            assert (card["client"], card["transport"]) == (client, "stdio")
            scene.api.approve(card["id"])
            assert not bridge.read()["result"]["isError"]
            assert bridge.wait(30) == 0
            assert scene.times_sent(arguments) == 1

    with scene.daemon.operator_present(), Bridge(scene.daemon, ssh("forced")) as bridge:
        bridge.write(call("send_message", send()))
        wait_until(lambda: [card for card in scene.api.pending() if card["waiting"]])
        bridge.kill()
        assert wait_until(lambda: [card for card in scene.api.pending() if not card["waiting"]])


@pytest.fixture
def token_file(scene, tmp_path, monkeypatch):
    """Sets a passphrase, and gives the file that `client config` then names."""
    monkeypatch.setitem(scene.daemon.env, "HOME", str(tmp_path))
    scene.api.set_passphrase("correct horse")
    yield tmp_path / ".doorward-ai.token"
    scene.api.set_passphrase(None)


def test_the_printed_key_line_works_with_a_passphrase_set(scene, token_file, ssh):
    token_file.write_text(scene.api.rotate("ai")["token"] + "\n")
    with Bridge(scene.daemon, ssh("forced")) as bridge:
        assert not bridge.ask(call("get_status"))["result"]["isError"]
