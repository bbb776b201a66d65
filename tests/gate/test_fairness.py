"""One client can use up neither the disk nor the calls at work."""

import asyncio
import hashlib
import json
import shutil
from types import SimpleNamespace

import pytest

from doorward.gate.caller import Caller, LiveRequest
from doorward.gate.execution.limits import has_room
from doorward.gate.refusals import ALLOWANCE
from tests.support import OPEN, eventually
from tests.support.bare_gate import bare_gate
from tests.support.scene import body, send

pytestmark = pytest.mark.anyio


async def test_a_refused_call_leaves_an_excerpt_and_a_digest(scene):
    scene.set(policy={"read_only": True})
    message = send(message="开会 pwd=hunter2secret " * 10_000)
    async with scene.client() as client:
        assert (await body(client, "send_message", message))["error"] == "read_only"
    row = scene.last_call()
    whole = json.dumps(message, ensure_ascii=False, separators=(",", ":")).encode()
    assert row["facts"] == {"arguments_bytes": len(whole), "arguments_sha256": hashlib.sha256(whole).hexdigest()}
    assert row["arguments"]["message"].startswith("开会 pwd=[REDACTED]")
    assert len(json.dumps(row, ensure_ascii=False).encode()) < 4096 and "hunter2" not in str(row)


async def test_a_batch_of_refused_rows_is_not_kept_whole(scene):
    calls = [{"tool": "nothing", "arguments": {"text": "x" * 100_000}}] * 5
    async with scene.client() as client:
        assert (await body(client, "call_batch", calls=calls))["error"] == "batch_failed"
    assert len(json.dumps(scene.api.history({"limit": 6}))) < 6 * 4096


async def test_endless_refusals_are_counted_and_raise_an_alert_while_good_calls_go_on(tmp_path):
    ai, other = Caller("ai", "http"), Caller("other", "http")
    with bare_gate(tmp_path, {"server": {"enabled": True}, "clients": {"ai": {}, "other": {}}}) as (gate, _, arrivals):
        record, notes = gate.checker.recorder.record, []
        gate.decisions.events.notes.listen(notes.append)
        for _ in range(ALLOWANCE):
            await gate.call(ai, "post", {"chat": 1}, LiveRequest())
        position = record.position
        delayed = [asyncio.create_task(gate.call(ai, "post", {"chat": 1}, LiveRequest())) for _ in range(50)]
        await asyncio.sleep(0)
        assert not (await gate.call(ai, "look", {"chat": 1}, LiveRequest())).is_error
        assert (await gate.call(other, "post", {"chat": 1}, LiveRequest())).body["error"] == "read_only"
        waiting = sum(not task.done() for task in delayed)  # a slow machine regains a few meanwhile
        assert waiting > 40 and record.position == position + 2 + (50 - waiting) and len(arrivals) == 1
        assert {reply.body["error"] for reply in await asyncio.gather(*delayed)} == {"read_only"}
        gate.sweep()
        assert [note.alarming for note in notes] == [True, True]  # for the switch, and for the count
        assert record.rows({"kinds": ["auth"]})[0]["arguments"] == {"count": waiting, "errors": {"read_only": waiting}}
        await gate.stop()


async def test_queueing_and_cancelling_large_calls_is_stopped(tmp_path):
    with bare_gate(tmp_path, {"server": {"enabled": True}, "policy": OPEN, "clients": {"ai": {}}}) as (gate, _, _):
        gate.presence.consoles = 1
        gate.presence.touch()
        arguments = {"chat": 1, "text": "x " * 400_000}
        held = asyncio.create_task(gate.call(Caller("ai", "http"), "post", arguments, LiveRequest()))
        await eventually(gate.challenges.pending)
        held.cancel()
        await asyncio.wait([held])
        reply = await gate.call(Caller("ai", "http"), "post", arguments, LiveRequest())
        assert reply.body["error"] == "too_many_challenges"
        await gate.stop()


async def test_one_clients_slow_reads_leave_room_on_the_source(scene):
    scene.set(clients={"other": {}})
    held, before = scene.bot.hold("get_group_info"), len(scene.bot.calls("get_group_info"))
    async with scene.client() as client, scene.client("other") as other:
        reads = [asyncio.create_task(client.call_tool("get_group_info", {"group_id": 30001})) for _ in range(13)]
        await eventually(lambda: any(read.done() for read in reads))
        await eventually(lambda: len(scene.bot.calls("get_group_info")) == before + 9)
        assert "data" in await body(other, "get_friend_list")
        held.release()
        results = await asyncio.gather(*reads, return_exceptions=True)
    assert sum(not isinstance(result, Exception) and not result.is_error for result in results) == 12


def test_among_many_clients_one_can_still_use_half_of_a_limit():
    clients = [str(number) for number in range(40)]
    assert has_room(12, {"0": 5}, "0", clients) and not has_room(12, {"0": 6}, "0", clients)
    assert has_room(12, {"0": 6, "1": 1}, "2", clients)


async def test_the_client_that_fills_the_disk_is_refused_alone_until_there_is_room(tmp_path, monkeypatch):
    disk = SimpleNamespace(total=20 << 20)  # so its reserve is 1 MiB

    def usage(_):
        return SimpleNamespace(total=disk.total, free=disk.free)

    async def read(client):
        reply = await gate.call(Caller(client, "http"), "look", {"chat": 1, "text": "word " * 1500}, LiveRequest())
        if not reply.is_error:
            disk.free -= 8192
        return reply.body.get("error")

    monkeypatch.setattr(shutil, "disk_usage", usage)
    monkeypatch.setattr("doorward.gate.refusals._DELAY_SECONDS", 0)
    disk.free = 19 << 20
    with bare_gate(tmp_path, {"server": {"enabled": True}, "clients": {"ai": {}, "other": {}}}) as (gate, _, _):
        record, notes = gate.checker.recorder.record, []
        gate.decisions.events.notes.listen(notes.append)
        error = None
        while error is None:
            error = await read("ai")
        assert error == "over_disk_share" and 3 << 20 < disk.free < 5 << 20

        position = record.position
        for _ in range(200):
            assert await read("ai") == "over_disk_share"
            gate.sweep()
        assert record.position == position
        assert [await read("other") for _ in range(20)] == [None] * 20

        disk.free = 19 << 20
        assert await read("ai") is None
        await gate.stop()
        (alert,) = [note.summary for note in notes if note.alarming]
        assert alert.startswith("ai is filling") and "201 more refusals" in notes[-1].summary
