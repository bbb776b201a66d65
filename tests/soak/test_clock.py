"""A wall clock that jumps, in the daemon's process alone."""

import sys
import time
from pathlib import Path

import pytest

from doorward.paths import write_private
from tests.soak.site import Site, send, texts_sent
from tests.support import wait_until

YEAR = 365 * 86400
BRIEF_SECONDS = 3


@pytest.fixture
def set_clock(tmp_path):
    return lambda skew: write_private(tmp_path / "skew", str(skew))


@pytest.fixture
def site(tmp_path, set_clock):
    set_clock(0)
    command = [sys.executable, "-P", Path(__file__).with_name("skewed_daemon.py"), tmp_path / "skew"]
    clients = {"ai": {}, "job": {}, "guest": {}, "rotated": {}, "hasty": {"challenge_seconds": BRIEF_SECONDS}}
    with Site(tmp_path / "data", command=command, clients=clients, server={"retention_days": 30}) as site:
        yield site


def give_for_a_time(site, seconds):
    """Everything that ends by the clock. Gives a function that names those still in force."""
    site.api.set_scope("guest", {"expires": f"{seconds}s"})
    site.api.rotate("rotated", overlap_seconds=seconds)
    site.api.set_switch("allow_dangerous", True, seconds)
    site.call("send_message", send("to be granted", 30002))
    site.api.approve(site.api.pending()[0]["id"], grant={"seconds": seconds})
    assert site.call("send_message", send("left waiting", 30002), "hasty")["requireConfirmation"]

    def in_force():
        found = {
            "client": "status" not in site.call("get_security_policy", client="guest"),
            "old token": "status" not in site.call("get_security_policy", client="rotated"),
            "unlock": site.api.status()["allow_dangerous"],
            "grant": site.api.permissions()["grants"],
            "challenge": site.api.pending(),
        }
        return {name for name, holds in found.items() if holds}

    assert len(in_force()) == 5
    return in_force


def note_of_the_jump(site):
    return wait_until(lambda: next((note for note in site.summaries("daemon") if "clock jumped" in note), None))


def test_a_clock_set_back_makes_nothing_last_longer(site, set_clock, measured):
    in_force, began = give_for_a_time(site, BRIEF_SECONDS), time.monotonic()
    set_clock(-YEAR)
    assert "data" in site.call("get_status")
    wait_until(lambda: not in_force(), 3 * BRIEF_SECONDS)
    measured(f"A year back, all that was given for {BRIEF_SECONDS} s ended after {time.monotonic() - began:.1f} s")
    assert "data" in site.write("in the past")
    assert site.api.history({"kinds": ["call"], "limit": 1})[0]["arguments"]["message"] == "in the past"
    measured(note_of_the_jump(site))
    site.revoke_and_turn_off()
    set_clock(0)
    site.check_recovery()


def test_a_clock_set_forward_ends_what_was_timed_and_loses_nothing(site, set_clock, measured):
    site.bot.fail_next("send_group_msg", "timeout")
    assert site.write("in doubt")["interrupted"]
    in_force = give_for_a_time(site, 3600)
    set_clock(10 * YEAR)
    assert not in_force()
    assert "data" in site.write()
    assert site.write("in doubt").get("possibleRepeat") and texts_sent(site.bot)["in doubt"] == 1
    site.api.deny(site.api.pending()[0]["id"])
    measured(note_of_the_jump(site))
    set_clock(0)
    assert in_force() == {"client"}  # its expiry is a date, which has not come after all

    set_clock(10 * YEAR)
    site.revoke_and_turn_off()
    site.daemon.stop()
    site.daemon.start()  # which prunes
    set_clock(0)
    site.check_recovery()
    verification = site.api.verify()
    assert verification["head"].startswith(f"{verification['entries']}:")
    measured(f"After ten years forward and back, with 30 days' retention, all {verification['entries']} entries stay")
