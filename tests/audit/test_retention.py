import pytest

from doorward.audit import Step
from doorward.errors import NotFound
from tests.audit.samples import OK, call, edit, ids, wait_for

DAY = 86400


def add_days(record, clock, days):
    """Ten calls a day; the one with id N says `noteN`."""
    for _ in range(days * 10):
        clock.now += DAY / 10
        record.add_call(call(summary=f"note{record.position + 1}x"), OK)


def daemon_event(record):
    wait_for(lambda: ids(record, kinds=["daemon"]))
    return record.rows({"kinds": ["daemon"]})[0]["summary"]


def test_pruning_is_recorded_and_keeps_the_chain_checkable(small_blocks, record, open_record, clock, path):
    add_days(record, clock, 1)
    pruned_head = record.verify()["head"]
    add_days(record, clock, 14)
    kept_head = record.verify()["head"]
    clock.now += 1
    record.retention_days = 7

    assert daemon_event(record) == "Pruned entries 1 to 80, older than 7 days"
    wait_for(lambda: b"note80x" not in b"".join(file.read_bytes() for file in path.parent.glob("*-index*")))
    record = open_record()
    assert ids(record, client="cursor") == list(range(150, 80, -1))
    assert ids(record, search="note81x") == [81]
    with pytest.raises(NotFound):
        record.detail(80)
    checked = record.verify(kept_head)
    assert (checked["fault"], checked["entries"]) == (None, 71)
    assert "Entry 10 was pruned" in record.verify(pruned_head)["fault"]
    record.close()
    assert b"note80x" not in b"".join(file.read_bytes() for file in path.parent.iterdir())

    edit(path, "DELETE FROM entries WHERE position = 81")
    assert open_record().verify()["fault"] == "Entry 81 is missing."


def test_an_unfinished_call_is_kept(record, clock):
    add_days(record, clock, 1)
    waiting = record.add_call(call(), Step("pending"))
    add_days(record, clock, 5)
    record.retention_days = 2
    assert daemon_event(record).startswith("Pruned entries 1 to 10,")
    record.add_step(waiting, Step("expired"))
    assert record.verify()["ok"]


def test_a_clock_far_ahead_prunes_nothing_early(record, open_record, clock):
    add_days(record, clock, 5)
    clock.now += 3650 * DAY
    record = open_record(retention_days=7)
    assert "jump of the clock" in daemon_event(record)
    assert len(ids(record, kinds=["call"])) == 50
