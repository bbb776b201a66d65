import time

import pytest

from doorward.audit import Record


@pytest.fixture
def path(tmp_path):
    return tmp_path / "record.db"


@pytest.fixture
def open_record(path, monkeypatch):
    """Opens the record, as a restart does: the one before is closed first."""
    monkeypatch.setattr("doorward.audit.record._IDLE_SECONDS", 0.02)
    opened = []

    def reopen(**options):
        while opened:
            opened.pop().close()
        opened.append(Record(path, **options))
        return opened[0]

    yield reopen
    for record in opened:
        record.close()


@pytest.fixture
def record(open_record):
    return open_record()


@pytest.fixture
def small_blocks(monkeypatch):
    """A few hundred entries then fill many batches of the index."""
    for module in ("batch", "history", "index", "verification"):
        monkeypatch.setattr(f"doorward.audit.{module}.BLOCK", 32)
    monkeypatch.setattr("doorward.audit.history.EVERY", (1 << 32) - 1)
    monkeypatch.setattr("doorward.audit.batch._MANY_WORDS", 3)
    monkeypatch.setattr("doorward.audit.history._BLOCKS_AT_A_TIME", 3)


@pytest.fixture
def clock(monkeypatch):
    class Clock:
        now = 1_800_000_000.0

    monkeypatch.setattr(time, "time", lambda: Clock.now)
    return Clock
