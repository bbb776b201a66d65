"""Reading the record and the logs. Each read runs in a thread, so that calls never wait for one."""

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Literal

from doorward.api.messages import HistoryDetail, HistoryQuery, HistoryRow, LogTail, Verification
from doorward.config.model import BUILTIN_SOURCE
from doorward.control.auth import Actor, Needs
from doorward.control.components import Components
from doorward.control.operations.registry import operation
from doorward.errors import NotFound, StorageError
from doorward.logs import log_version, read_tail
from doorward.redaction import WITH_FRAMES

_LOG_POLL_SECONDS = 0.3


@operation(Needs.NOTHING)
async def history(daemon: Components, actor: Actor, query: HistoryQuery) -> list[HistoryRow]:
    page = await asyncio.to_thread(daemon.services.recorder.record.page, query)
    return page.rows


@operation(Needs.NOTHING)
async def record_extent(daemon: Components, actor: Actor) -> list[int]:
    record = daemon.services.recorder.record
    return [record.pruned, record.position]


@operation(Needs.NOTHING)
async def history_detail(daemon: Components, actor: Actor, id: int) -> HistoryDetail:
    return await asyncio.to_thread(daemon.services.recorder.record.detail, id)


@operation(Needs.NOTHING)
async def export(
    daemon: Components, actor: Actor, query: HistoryQuery, form: Literal["jsonl", "csv"]
) -> AsyncIterator[str]:
    pieces = daemon.services.recorder.record.export(query, form)
    while True:
        piece = await asyncio.to_thread(lambda: next(pieces, None))
        if piece is None:
            return
        yield piece


@operation(Needs.NOTHING)
async def verify(daemon: Components, actor: Actor, against: str | None = None) -> Verification:
    return await asyncio.to_thread(daemon.services.recorder.record.verify, against)


def _log_path(daemon: Components, source: str | None) -> Path:
    if source in (None, BUILTIN_SOURCE):
        return daemon.services.paths.daemon_log
    return daemon.source_manager.get(source or "").log_path()


@operation(Needs.NOTHING)
async def logs(
    daemon: Components, actor: Actor, source: str | None = None, lines: int = 200, contains: str = "", level: str = ""
) -> LogTail:
    if source not in (None, BUILTIN_SOURCE):
        daemon.source_manager.get(source or "")
    try:
        path, redactor = _log_path(daemon, source), daemon.services.redactor
        if source not in daemon.settings.config.bots and not log_version(path):  # nothing was logged yet
            return {"lines": [], "truncated": False, "problem": None}
        tail = await asyncio.to_thread(
            read_tail, path, redactor, lines=lines, contains=contains, level=level, style=WITH_FRAMES
        )
    except (NotFound, StorageError) as error:
        return {"lines": [], "truncated": False, "problem": error.message}
    return {"lines": tail.lines, "truncated": tail.truncated, "problem": None}


@operation(Needs.NOTHING)
async def follow_logs(
    daemon: Components, actor: Actor, source: str | None = None, contains: str = "", level: str = ""
) -> AsyncIterator[LogTail]:
    seen: object = None
    sent = None
    while not daemon.stopping.is_set():
        try:
            path = _log_path(daemon, source)
            version: object = path, log_version(path)
        except (NotFound, StorageError) as error:
            version = error.message
        if version != seen:
            seen, tail = version, await logs(daemon, actor, source, contains=contains, level=level)
            if tail != sent:
                sent = tail
                yield tail
        await asyncio.sleep(_LOG_POLL_SECONDS)
