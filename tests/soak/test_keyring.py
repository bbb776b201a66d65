"""A keyring that never answers."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from doorward.errors import DoorwardError
from tests.soak.site import Site
from tests.support import wait_until

AT_ONCE_SECONDS = 5  # half of the keyring's own deadline
ROTATIONS = 8


@pytest.fixture
def frozen(tmp_path):
    (tmp_path / "keyring").mkdir()
    return tmp_path / "keyring" / "frozen"


@pytest.fixture
def site(tmp_path, frozen):
    env = {
        "PYTHON_KEYRING_BACKEND": "tests.soak.freezing_keyring.Keyring",
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[2]), *sys.path]),
        "FREEZING_KEYRING": str(frozen.parent),
    }
    with Site(tmp_path / "data", env=env, server={"secrets": "keyring"}) as site:
        assert site.api.connection("ai")["token"] == site.daemon.token("ai")
        yield site


def test_a_frozen_keyring_holds_up_only_what_needs_it(site, frozen, measured):
    frozen.touch()
    with ThreadPoolExecutor(ROTATIONS) as pool:
        rotations = [pool.submit(site.api.rotate, "ai") for _ in range(ROTATIONS)]
        wait_until(lambda: len(psutil.Process(site.daemon.process.pid).children()) > 1)
        slowest = 0
        while not any(rotation.done() for rotation in rotations):
            began = time.monotonic()
            assert "data" in site.write() and site.api.history({"limit": 1})
            slowest = max(slowest, time.monotonic() - began)
    measured(f"The slowest write and look at the history, beside {ROTATIONS} stuck rotations: {slowest:.2f} s")
    assert slowest < AT_ONCE_SECONDS
    for rotation in rotations:
        with pytest.raises(DoorwardError, match=r"did not answer.*--no-keyring") as fault:
            rotation.result()
    measured(f"The operator hears: {fault.value}")

    site.revoke_and_turn_off()
    stuck, began = psutil.Process(site.daemon.process.pid).children(), time.monotonic()
    site.daemon.stop()
    measured(f"Stopping, with the revoked token's copy still to delete: {(took := time.monotonic() - began):.2f} s")
    assert took < AT_ONCE_SECONDS and not any(process.is_running() for process in stuck)

    frozen.unlink()
    site.check_recovery()
    assert site.api.connection("ai")["token"] == site.daemon.token("ai")
    assert site.api.rotate("ai")["in_keyring"]


def test_a_bot_whose_token_is_in_a_frozen_keyring_connects_after_the_thaw(site, frozen, short, measured):
    site.bot.token = "sample-bot-token"
    assert site.api.set_bot_token("main", site.bot.token)["secret_store"] == "the keyring"
    site.daemon.stop()
    frozen.touch()
    site.daemon.start().wait_for_sources("down")
    refusal = site.write()["message"]
    assert "keyring did not answer" in refusal
    measured(f"A client hears: {refusal}")
    site.revoke_and_turn_off()
    frozen.unlink()
    began = time.monotonic()
    if short:
        site.api.reload()  # spares the wait for the next try
    wait_until(lambda: site.api.status()["sources"][0]["state"] == "online", 60)
    measured(f"Online {time.monotonic() - began:.1f} s after the thaw")
    site.check_recovery()
