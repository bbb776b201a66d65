import os
import resource
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from doorward.audit import Step
from doorward.errors import RecordError
from tests.audit.samples import OK, call, edit, ids, wait_for, wait_for_index

WRITER = """
import pathlib, sys
from doorward.audit import RecordedCall, Record, Step
record = Record(pathlib.Path(sys.argv[1]))
call = RecordedCall("cursor", "http", None, "main", "send_message", None, "write", (), "Send", {})
for outcome in ("pending", "approved", "running"):
    record.add_call(call, Step(outcome))
for _ in range(100_000):
    print(record.add_call(call, Step("ok")), flush=True)
"""


def test_a_kill_loses_nothing_and_open_calls_are_settled(path, open_record):
    with subprocess.Popen([sys.executable, "-c", WRITER, path], stdout=subprocess.PIPE) as writer:
        answered = [writer.stdout.readline() for _ in range(500)]
        writer.kill()
        answered += writer.stdout.readlines()
    record = open_record()
    assert record.detail(int(answered[-1]))["row"]["outcome"] == "ok"
    settled = [record.detail(call_id)["steps"][-1] for call_id in (1, 2, 3)]
    assert [step["outcome"] for step in settled] == ["expired", "expired", "unknown"]
    assert all("stopped" in step["note"] for step in settled)
    assert record.verify()["ok"]
    position = record.position
    assert open_record().position == position


@pytest.mark.anyio
async def test_files_are_private(record, path):
    record.add_call(call(), OK)
    await record.sync()
    wait_for_index(record)
    assert {file.name: file.stat().st_mode & 0o777 for file in path.parent.iterdir()} == {
        f"record.db{side}": 0o600 for side in ("", "-wal", "-shm", "-index", "-index-wal", "-index-shm")
    }


@pytest.mark.parametrize("place", ["header", "middle", "end"])
def test_a_damaged_file_is_left_alone_until_it_is_moved(record, path, open_record, place):
    for _ in range(200):
        record.add_call(call(), OK)
    record.close()
    whole = path.read_bytes()
    start = {"header": 0, "middle": 6 * 4096, "end": len(whole) // 2}[place]
    damaged = whole[:start] + (b"" if place == "end" else b"junk" * 1024 + whole[start + 4096 :])
    path.write_bytes(damaged)

    record = open_record()
    assert "is damaged" in record.problem
    for attempt in (lambda: record.add_call(call(), OK), lambda: record.rows({})):
        with pytest.raises(RecordError, match="is damaged"):
            attempt()
    assert "is damaged" in record.verify()["fault"]
    record = open_record()
    assert path.read_bytes() == damaged

    path.rename(path.with_name("aside"))
    wait_for(lambda: record.problem is None)
    assert record.add_call(call(), OK) == 1
    assert ids(record, search="send") == [1]


def test_damage_that_only_a_read_meets_stops_the_writing(record, path, open_record, monkeypatch):
    monkeypatch.setattr("doorward.audit.chain._CHECKED_ON_OPENING_BYTES", 0)
    for _ in range(200):
        record.add_call(call(), OK)
    record.close()
    whole = path.read_bytes()
    path.write_bytes(damaged := whole[: 6 * 4096] + bytes(4096) + whole[7 * 4096 :])

    record = open_record()
    assert "is damaged" in record.verify()["fault"]
    for _ in range(2):
        with pytest.raises(RecordError, match="is damaged"):
            record.add_call(call(), OK)
    record.close()
    assert path.read_bytes() == damaged


def test_a_newer_format_is_left_alone(record, path, open_record):
    record.close()
    edit(path, "PRAGMA user_version = 3")
    before = path.read_bytes()
    record = open_record()
    assert "newer Doorward" in record.problem
    record.close()
    assert path.read_bytes() == before


def test_a_damaged_index_is_rebuilt(record, path, open_record):
    record.add_call(call(), OK)
    record.close()
    path.with_name("record.db-index").write_bytes(b"junk" * 2000)
    assert ids(open_record(), search="send") == [1]


def test_a_full_disk_is_reported_and_passes(record):
    record.add_call(call(), OK)
    wait_for_index(record)
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1, limits[1]))
    try:
        with pytest.raises(RecordError, match="space"):
            record.add_call(call(), Step("running"))
        problem, found = record.problem, ids(record, search="send")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert "space" in problem
    assert found == [1]
    wait_for(lambda: record.problem is None)
    assert record.add_call(call(), OK) == 2
    assert record.verify()["ok"]


def test_a_folder_that_cannot_be_written_is_reported_and_passes(path, open_record):
    path.parent.rmdir()
    record = open_record()
    with pytest.raises(RecordError, match="can write the file and its folder"):
        record.add_event("daemon", "Started")
    path.parent.mkdir()
    assert record.add_event("daemon", "Started") == 1
    assert record.problem is None


@pytest.mark.skipif(os.geteuid() == 0, reason="file modes do not bind root")
def test_a_read_only_record_is_reported_and_passes(record, path, open_record):
    record.add_call(call(), OK)
    record.close()
    path.chmod(0o400)
    record = open_record()
    assert "can write the file" in record.problem
    assert ids(record) == [1]
    path.chmod(0o600)
    wait_for(lambda: record.problem is None)
    assert record.add_call(call(), OK) == 2


def test_another_programs_lock_is_reported_and_passes(record, path):
    with closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(RecordError, match="other program"):
            record.add_call(call(), OK)
    assert record.add_call(call(), OK) == 1


def test_a_record_moved_while_in_use_stays_whole_and_a_new_one_starts(record, path):
    record.add_call(call(), OK)
    aside = path.rename(path.with_name("aside"))
    wait_for(lambda: path.exists() and record.position == 0)
    assert record.add_call(call(client="other"), OK) == 1
    assert ids(record, client="other") == [1]
    with closing(sqlite3.connect(aside)) as moved:
        assert moved.execute("SELECT client FROM entries").fetchall() == [("cursor",)]


def test_the_log_stays_small_under_steady_writes(record, path, monkeypatch):
    monkeypatch.setattr("doorward.audit.record._CHECKPOINT_BYTES", 1 << 18)
    for _ in range(20):
        size = path.stat().st_size
        for _ in range(10):
            record.add_call(call(), Step("ok", result="x" * 30_000))
        wait_for(lambda: path.stat().st_size > size)  # noqa: B023
    assert path.with_name("record.db-wal").stat().st_size < 3 << 20
