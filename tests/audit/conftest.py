import time
from types import SimpleNamespace

import pytest

from doorward.audit import Record
from doorward.audit.search.index import SearchIndex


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
    for module in (
        "search.bitmaps",
        "search.batch",
        "search.filters",
        "search.history",
        "search.index",
        "verification",
    ):
        monkeypatch.setattr(f"doorward.audit.{module}.BLOCK", 32)
    monkeypatch.setattr("doorward.audit.totals.rollups.SHORTEST_RUN", 8)
    monkeypatch.setattr("doorward.audit.search.batch._MANY_WORDS", 3)
    monkeypatch.setattr("doorward.audit.search.filters._BLOCKS_AT_A_TIME", 3)


@pytest.fixture
def index_limit(monkeypatch):
    """Set `position`, and the index gets no further."""
    limit, advance = SimpleNamespace(position=1 << 62), SearchIndex.advance
    monkeypatch.setattr(
        SearchIndex, "advance", lambda index, floor, head: advance(index, floor, min(head, limit.position))
    )
    return limit


@pytest.fixture
def clock(monkeypatch):
    class Clock:
        now = 1_800_000_000.0

    monkeypatch.setattr(time, "time", lambda: Clock.now)
    return Clock
