"""A disk that is really full or read-only: a small tmpfs."""

import errno
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.soak.site import Site, send, texts_sent
from tests.support import wait_until


class Disk:
    def __init__(self, root):
        self.root = root
        self._filler = root / "filler"

    def free_bytes(self):
        return shutil.disk_usage(self.root).free

    @contextmanager
    def leaving(self, free_bytes):
        self._filler.write_bytes(bytes(self.free_bytes() - free_bytes))
        try:
            yield
        finally:
            self._filler.unlink()

    @contextmanager
    def full(self):
        with self._filler.open("wb", buffering=0) as filler, pytest.raises(OSError) as fault:
            for _ in range(2 * os.statvfs(self.root).f_blocks):
                filler.write(bytes(4096))
        assert fault.value.errno == errno.ENOSPC
        try:
            yield
        finally:
            self._filler.unlink()

    @contextmanager
    def read_only(self):
        """A mount with files open for writing cannot be remounted, so a read-only view is laid over it."""
        subprocess.run(["mount", "--bind", self.root, self.root], check=True)
        try:
            subprocess.run(["mount", "-o", "remount,bind,ro", self.root], check=True)
            yield
        finally:
            subprocess.run(["umount", "--lazy", self.root], check=True)


@pytest.fixture
def disk():
    # A short path, so that the daemon's sockets are on this disk too.
    with tempfile.TemporaryDirectory(prefix="doorward-soak-", dir="/tmp") as root:
        command = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", root]
        mounting = subprocess.run(command, capture_output=True, text=True, check=False)
        if mounting.returncode:
            pytest.skip(f"A tmpfs cannot be mounted here: {mounting.stderr.strip()}")
        try:
            yield Disk(Path(root))
        finally:
            subprocess.run(["umount", "--lazy", root], check=True)


@pytest.fixture
def site(disk):
    with Site(disk.root / "data") as site:
        yield site


def first_refused_write(site):
    """The record's files may have room left inside them."""
    return wait_until(lambda: (answer := site.write()).get("error") and answer)


def test_a_disk_that_fills_up(site, disk, measured):
    held = site.bot.hold("send_group_msg")
    under_way = site.http["ai"].call("send_message", send("under way"))
    held.wait()
    with disk.full():
        wait_until(lambda: site.call("get_status").get("error") == "record_unavailable")
        held.release()
        assert "data" in under_way.json()["result"]["structuredContent"]
        refusal = first_refused_write(site)
        assert refusal["error"] == "record_unavailable" and "Free some space" in refusal["message"]
        measured(f"A client hears: {refusal['message']}")
        assert "Free some space" in "".join((status := site.cli("status")).stdout + status.stderr)
        rotation = site.cli("client", "rotate", "ai", "--yes")
        assert rotation.returncode == 1 and "No space left" in rotation.stderr
    assert "data" in site.write()
    wait_until(lambda: not site.problems())
    wait_until(lambda: not site.api.history({"outcome": "running"}))
    ran = [row["arguments"]["message"] for row in site.api.history({"tier": "write", "outcome": "ok", "limit": 1000})]
    assert sorted(ran) == sorted(texts_sent(site.bot))
    assert site.api.history({"tier": "write", "outcome": "refused"})

    with disk.full():
        first_refused_write(site)
        measured(f"The operator hears: {site.revoke_and_turn_off(saved=False)}")
        assert site.cli("set", "enabled", "true", "--yes").returncode == 1 and not site.is_listening()
    site.check_recovery()


def test_the_last_free_space_is_left_to_the_host(site, disk, measured):
    reserve = shutil.disk_usage(disk.root).total // 20
    held = site.bot.hold("send_group_msg")
    under_way = site.http["ai"].call("send_message", send("under way"))
    held.wait()
    with disk.leaving(reserve * 3 // 4):
        refusal = wait_until(lambda: (answer := site.call("get_status")).get("error") and answer)
        assert refusal["error"] == "record_unavailable" and "MiB free" in refusal["message"]
        assert site.write()["error"] == "record_unavailable" and "MiB free" in site.problems()
        measured(f"A client hears: {refusal['message']}")

        held.release()
        assert "data" in under_way.json()["result"]["structuredContent"]
        assert site.api.history({"search": "under way"})[0]["outcome"] == "ok"
        site.api.revoke("job")
        assert site.api.history({"client": "job", "search": "revoked"})
        assert disk.free_bytes() > reserve // 4 and list(texts_sent(site.bot)) == ["under way"]
    assert "data" in site.write()


def test_a_daemon_started_on_a_full_disk(site, disk, measured):
    site.daemon.stop()
    with disk.full():
        unsaved = site.cli("set", "allow_dangerous", "false")
        assert (
            unsaved.returncode == 1 and "No space left" in unsaved.stderr and "also after a restart" in unsaved.stderr
        )
        measured(f"While it is stopped: {unsaved.stderr}")
        site.daemon.start().wait_for_sources()
        assert site.write()["error"] == "record_unavailable" and not texts_sent(site.bot)
        assert "space" in site.problems() and not site.api.status()["allow_dangerous"]
        measured(f"Status: {site.problems()}")
        site.revoke_and_turn_off(saved=False)
    site.check_recovery()


def test_a_tightening_on_a_full_disk_outlives_a_kill(site, disk):
    with disk.full():
        assert "also after a restart" in site.revoke_and_turn_off(saved=False)
        site.daemon.kill()
        site.daemon.start()
        assert not site.api.status()["enabled"]
        site.daemon.kill()
    site.daemon.start().api.set_switch("enabled", True)
    assert site.call("get_security_policy", client="job") == {"status": 401}
    assert "revoked = true" in site.daemon.paths.config.read_text()


def test_a_token_ended_on_a_full_disk_stays_ended_after_a_kill(site, disk):
    site.api.rotate("job", overlap_seconds=3600)
    assert site.call("get_security_policy", client="job") != {"status": 401}
    with disk.full():
        site.api.end_overlap("job")
        site.daemon.kill()
        site.daemon.start()
        assert site.call("get_security_policy", client="job") == {"status": 401}


def test_a_write_in_doubt_stays_so_through_a_start_on_a_full_disk(site, disk):
    held = site.bot.hold("send_group_msg")
    site.http["ai"].call("send_message", send("under way"))
    held.wait()
    site.daemon.kill()
    held.release()
    with disk.full():
        site.daemon.start().wait_for_sources()
        first_refused_write(site)
    assert site.write("under way").get("possibleRepeat") and texts_sent(site.bot)["under way"] == 1


def test_a_folder_that_turns_read_only(site, disk, measured):
    with disk.read_only():
        site.write()
        said = site.revoke_and_turn_off(saved=False)
        assert "Read-only file system" in said and "Read-only file system" in site.problems()
        measured(f"The operator hears: {said}")
        assert site.cli("set", "enabled", "true", "--yes").returncode == 1 and not site.is_listening()
    wait_until(lambda: not site.problems())
    site.check_recovery()


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_a_daemon_started_on_a_read_only_folder(site, disk, measured, ending):
    site.revoke_and_turn_off()
    getattr(site.daemon, ending)()
    subprocess.run(["mount", "-o", "remount,ro", disk.root], check=True)
    for command in ["start"], ["set", "enabled", "true", "--yes"]:
        refusal = site.cli(*command)
        assert refusal.returncode == 1 and "Read-only file system" in refusal.stderr and "writable" in refusal.stderr
    measured(refusal.stderr)
    subprocess.run(["mount", "-o", "remount,rw", disk.root], check=True)
    site.check_recovery()
