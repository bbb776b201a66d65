"""A record that is damaged by accident, or changed on purpose."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.soak.site import Site, send, texts_sent
from tests.support import Daemon, wait_until

PAGE_BYTES = 4096


def scribble(path, first_page):
    with path.open("r+b") as file:
        file.seek(first_page * PAGE_BYTES)
        file.write(b"\xa5" * (path.stat().st_size - file.tell()))


def move_record_away(site):
    (aside := site.paths.root / "aside").mkdir()
    for file in site.paths.root.glob("record.db*"):
        file.rename(aside / file.name)
    return aside / "record.db"


def check_damage_is_met(site, measured):
    damaged, sent = site.paths.record.read_bytes(), texts_sent(site.bot)
    refusal = site.write()
    assert refusal["error"] == "record_unavailable" and "is damaged" in refusal["message"]
    assert texts_sent(site.bot) == sent
    assert "is damaged" in site.problems()
    measured(f"Status: {site.problems()}")
    site.revoke_and_turn_off()
    assert move_record_away(site).read_bytes() == damaged
    wait_until(lambda: not site.problems())
    site.check_recovery()


@pytest.mark.parametrize("first_page", [0, 2])
def test_a_record_found_damaged_at_the_start(site, measured, first_page):
    for _ in range(50):
        site.write()
    site.daemon.stop()
    scribble(site.paths.record, first_page)
    site.daemon.start().wait_for_sources()
    check_damage_is_met(site, measured)


def test_a_record_damaged_while_it_is_in_use(site, measured):
    for _ in range(50):
        site.write()
    site.daemon.stop()  # so that the entries are in the file itself, not in its log
    site.daemon.start().wait_for_sources()
    assert site.call("send_message", send("waiting", 30002))["requireConfirmation"]
    assert site.cli("audit", "verify").returncode == 0
    scribble(site.paths.record, 2)
    verifying = site.cli("audit", "verify")
    assert verifying.returncode == 1 and "is damaged" in verifying.stdout + verifying.stderr
    check_damage_is_met(site, measured)
    assert [row["arguments"]["message"] for row in site.api.history({"outcome": "voided"})] == ["waiting"]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A stopped installation's folder, and the head that `verify` printed for it."""
    with Site(tmp_path_factory.mktemp("original")) as site:
        for _ in range(20):
            site.write()
        site.daemon.stop()
        return site.paths.root, json.loads(site.cli("audit", "verify", "--json").stdout)["head"]


@pytest.fixture
def tampered(original, tmp_path):
    """Runs SQL on a copy, and gives that copy's `doorward` command."""

    def tamper(script):
        for name in "config.toml", "record.db", "record.db-index":
            shutil.copy(original[0] / name, tmp_path)
        with closing(sqlite3.connect(tmp_path / "record.db")) as connection:
            connection.executescript(script)
        return Daemon(tmp_path).cli

    return tamper


SWAP = """
UPDATE entries SET position = -1 WHERE position = 20;
UPDATE entries SET position = 20 WHERE position = 22;
UPDATE entries SET position = 22 WHERE position = -1;
"""


@pytest.mark.parametrize(
    ("script", "place"),
    [
        pytest.param("UPDATE entries SET outcome = 'denied' WHERE position = 20", "Entry 20 does not", id="edited"),
        pytest.param("DELETE FROM entries WHERE position IN (20, 21)", "Entries 20 to 21 are missing", id="deleted"),
        pytest.param(SWAP, "Entry 20 does not", id="reordered"),
    ],
)
def test_verify_names_the_place_of_a_change(tampered, measured, script, place):
    verifying = tampered(script)("audit", "verify")
    assert verifying.returncode == 1 and place in verifying.stderr
    measured(verifying.stderr)


def test_an_earlier_head_catches_a_cut_tail(tampered, original, measured):
    head = original[1]
    assert tampered("")("audit", "verify", "--against", head).returncode == 0
    cli = tampered("DELETE FROM entries WHERE position > (SELECT max(position) FROM entries WHERE outcome = 'ok') - 4")
    verifying = cli("audit", "verify", "--against", head)
    assert verifying.returncode == 1 and "cut off" in verifying.stderr and head.partition(":")[0] in verifying.stderr
    measured(verifying.stderr)
