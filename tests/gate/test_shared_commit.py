"""The steps of calls that are at work together share a commit of the record."""

import asyncio
from math import inf

import pytest

from doorward.config.file import Edit
from doorward.errors import RecordError
from doorward.gate.caller import Caller, LiveRequest
from doorward.gate.shared_commit import SharedCommit
from tests.support import eventually
from tests.support.bare_gate import Noted, bare_gate

pytestmark = pytest.mark.anyio
CONFIG = {"server": {"enabled": True}, "clients": {"ai": {}}}


@pytest.fixture
def parts(tmp_path, monkeypatch):
    # A client's calls are spread over several passes after a slow one, and the first call of all is slow.
    monkeypatch.setattr("doorward.gate.checks._SLOW_CHECK_SECONDS", inf)
    monkeypatch.setattr("doorward.redaction.workers._SLOW_SECONDS", inf)
    with bare_gate(tmp_path, CONFIG) as (gate, settings, arrivals):
        yield gate, settings, arrivals


def start_read(gate, chat):
    return asyncio.create_task(gate.call(Caller("ai", "stdio"), "look", {"chat": chat}, LiveRequest()))


def rows(gate):
    return gate.checker.recorder.record.rows({"kinds": ["call"]})


def outcomes(gate):
    return sorted((row["arguments"]["chat"], row["outcome"]) for row in rows(gate))


async def test_each_read_is_on_record_before_the_first_reply(parts):
    gate, _, _ = parts
    reads = [start_read(gate, chat) for chat in range(5)]
    await asyncio.wait(reads, return_when=asyncio.FIRST_COMPLETED)
    assert outcomes(gate) == [(chat, "ok") for chat in range(5)]
    assert len({row["time"] for row in rows(gate)}) == 1
    assert [reply.body for reply in await asyncio.gather(*reads)] == [{"data": "done"}] * 5
    assert gate.checker.recorder.record.verify()["ok"]


async def test_writes_share_their_commits_and_one_sync_and_each_is_synced_before_it_is_sent(parts, monkeypatch):
    gate, settings, arrivals = parts
    allow = {"client": "ai", "tool": "post", "then": "allow"}
    settings.edit([Edit(("policy", "read_only"), False), Edit(("rules",), [allow])], lambda: None)
    syncs = []
    monkeypatch.setattr("os.fsync", lambda _: syncs.append((outcomes(gate), len(arrivals))))
    calls = [gate.call(Caller("ai", "stdio"), "post", {"chat": chat}, LiveRequest()) for chat in range(5)]
    assert not any(reply.is_error for reply in await asyncio.gather(*calls))
    assert syncs == [([(chat, "running") for chat in range(5)], 0)]
    assert outcomes(gate) == [(chat, "ok") for chat in range(5)]
    details = [gate.checker.recorder.record.detail(row["id"]) for row in rows(gate)]
    assert len({tuple(step["time"] for step in detail["steps"]) for detail in details}) == 1
    assert gate.checker.recorder.record.verify()["ok"]


async def test_a_read_that_comes_a_moment_later_shares_the_commit_and_one_that_hangs_holds_up_nobody(
    parts, monkeypatch
):
    gate, _, _ = parts
    monkeypatch.setattr("doorward.gate.shared_commit._LONGEST_WAIT_SECONDS", inf)

    async def run(action, context):
        for _ in range(action.arguments["chat"]):
            await asyncio.sleep(0)
        return {"data": "done"}

    monkeypatch.setattr(Noted, "run", run)
    hanging, *reads = (start_read(gate, passes) for passes in (10**9, 1, 4))
    await asyncio.wait(reads)
    assert outcomes(gate) == [(1, "ok"), (4, "ok")]
    assert len({row["time"] for row in rows(gate)}) == 1
    hanging.cancel()
    await asyncio.wait([hanging])


async def test_a_call_that_joins_before_the_first_commit_is_noted(parts):
    gate, settings, arrivals = parts
    allow = {"client": "ai", "tool": "post", "then": "allow"}
    settings.edit([Edit(("policy", "read_only"), False), Edit(("rules",), [allow])], lambda: None)
    await asyncio.gather(*(gate.call(Caller("ai", "stdio"), "post", {"chat": 1}, LiveRequest()) for _ in range(2)))
    (row,) = rows(gate)
    steps = gate.checker.recorder.record.detail(row["id"])["steps"]
    assert [step["outcome"] for step in steps] == ["running", "running", "ok"]
    assert "joined" in steps[1]["note"]
    assert len(arrivals) == 1


async def test_a_read_that_is_cancelled_while_it_waits_has_one_row_and_holds_up_no_other(parts):
    gate, _, arrivals = parts
    reads = [start_read(gate, chat) for chat in range(3)]
    reads[0].get_loop().call_soon(lambda: (reads[0].cancel(), reads[2].cancel()))
    await asyncio.wait(reads)
    assert len(arrivals) == 3
    assert outcomes(gate) == [(0, "cancelled"), (1, "ok"), (2, "cancelled")]


async def test_a_read_is_withheld_if_doorward_is_switched_off_while_it_waits(parts):
    gate, settings, arrivals = parts
    read = start_read(gate, 1)
    read.get_loop().call_soon(settings.edit, [Edit(("server", "enabled"), False)], lambda: None)
    assert (await read).is_error
    assert len(arrivals) == 1
    assert outcomes(gate) == [(1, "refused")]


async def test_no_read_is_answered_if_the_record_cannot_be_written(parts, monkeypatch):
    gate, _, _ = parts

    def fail(*_):
        raise RecordError("The disk is full.")

    monkeypatch.setattr(gate.checker.recorder.record, "add_steps", fail)
    replies = await asyncio.gather(*(start_read(gate, chat) for chat in range(3)))
    assert [reply.body["message"] for reply in replies] == ["The disk is full."] * 3


@pytest.mark.parametrize("passes", [0, 1])
async def test_a_denial_while_the_running_step_waits_is_recorded_after_it_and_nothing_is_sent(
    parts, monkeypatch, passes
):
    gate, settings, arrivals = parts
    settings.edit([Edit(("policy", "read_only"), False)], lambda: None)
    await gate.call(Caller("ai", "stdio"), "post", {"chat": 1}, LiveRequest())
    (challenge,) = gate.challenges
    loop, add = asyncio.get_running_loop(), SharedCommit.add

    def deny_after(passes):
        if passes:
            loop.call_soon(deny_after, passes - 1)
        else:
            gate.decisions.deny(challenge.id)

    def add_and_deny(*arguments, **options):
        loop.call_soon(deny_after, passes)
        return add(*arguments, **options)

    monkeypatch.setattr(SharedCommit, "add", add_and_deny)
    await gate.decisions.approve(challenge.id)
    await eventually(lambda: challenge.call.reply)
    steps = gate.checker.recorder.record.detail(challenge.call.record_id)["steps"]
    assert [step["outcome"] for step in steps] == ["pending", "approved", "running", "approved", "denied"]
    assert not arrivals
