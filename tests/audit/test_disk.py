import asyncio
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from doorward.audit import LowOnSpace, Step
from doorward.audit.disk import SharedSync
from doorward.errors import RecordError
from tests.audit.samples import OK, call, ids, wait_for
from tests.support import eventually

MIB = 1 << 20


@pytest.fixture
def disk(monkeypatch):
    """What the system reports. The soak tests use a disk that really fills."""
    usage = SimpleNamespace(total=100_000 * MIB, free=1000 * MIB)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    return usage


def test_the_reserve_goes_only_to_outcomes_and_the_operators_changes(disk, record):
    sent, waiting = record.add_call(call(), Step("running")), record.add_call(call(), Step("pending"))
    disk.free = 255 * MIB
    wait_for(lambda: record.low_on_space)
    assert "less than 256 MiB free" in record.problem
    for refused in (
        lambda: record.add_call(call(), OK),
        lambda: record.add_step(waiting, Step("running")),
        lambda: record.add_event("auth", "A wrong token"),
    ):
        with pytest.raises(LowOnSpace, match="Free some space"):
            refused()

    record.add_step(sent, OK)
    revoked = record.add_event("token", "Revoked")
    assert (ids(record, outcome="ok"), ids(record, search="revoked")) == ([sent], [revoked])
    assert record.verify()["ok"] and record.problem

    disk.free = 257 * MIB
    record.add_call(call(), OK)
    assert record.problem is None


def test_quick_writes_cannot_overrun_the_reserve_between_two_looks(disk, record, monkeypatch):
    monkeypatch.setattr("doorward.audit.record._IDLE_SECONDS", 1000)
    disk.free = 260 * MIB
    with pytest.raises(LowOnSpace):
        for _ in range(30):
            record.add_call(call(), Step("ok", result="x" * MIB))
            disk.free -= MIB
    assert disk.free >= 247 * MIB


@pytest.mark.parametrize(("total", "free", "is_low"), [(200, 11, False), (200, 9, True), (0, 0, False)])
def test_a_small_disk_has_a_small_reserve(disk, open_record, total, free, is_low):
    disk.total, disk.free = total * MIB, free * MIB
    assert open_record().low_on_space == is_low


@pytest.mark.anyio
async def test_a_sync_does_not_wait_for_the_threads_that_read(record):
    reading = threading.Event()
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
    read = asyncio.create_task(asyncio.to_thread(reading.wait))
    await asyncio.sleep(0)
    try:
        record.add_call(call(), Step("running"))
        await asyncio.wait_for(record.sync(), 30)
        assert not read.done()
    finally:
        reading.set()
        await read
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor())


@pytest.mark.anyio
async def test_writes_share_the_next_sync_and_never_one_that_has_begun():
    begun, may_end = [], asyncio.Semaphore(0)

    async def sync():
        begun.append(True)
        await may_end.acquire()
        if len(begun) == 2:
            raise RecordError("The disk failed.")

    shared = SharedSync(sync)
    first = shared.wait()
    await eventually(lambda: begun)
    cancelled, *later = [shared.wait() for _ in range(10)]
    await asyncio.sleep(0)
    cancelled.cancel()
    may_end.release()
    await first
    assert not any(task.done() for task in later)
    may_end.release()
    assert [str(error) for error in await asyncio.gather(*later, return_exceptions=True)] == ["The disk failed."] * 9
    assert len(begun) == 2
