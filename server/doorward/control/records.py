"""Reading the record and the logs. Each read runs in a thread, so that calls never wait for one."""

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Literal

from doorward.api.messages import HistoryDetail, HistoryQuery, HistoryRow, LogTail, Verification
from doorward.config.model import BUILTIN_SOURCE
from doorward.control.parts import Desk
from doorward.errors import NotFound, StorageError
from doorward.logs import log_version, read_tail

_LOG_POLL_SECONDS = 0.3


async def history(desk: Desk, query: HistoryQuery) -> list[HistoryRow]:
    return await asyncio.to_thread(desk.parts.services.recorder.record.rows, query)


async def history_detail(desk: Desk, id: int) -> HistoryDetail:
    return await asyncio.to_thread(desk.parts.services.recorder.record.detail, id)


async def export(desk: Desk, query: HistoryQuery, form: Literal["jsonl", "csv"]) -> AsyncIterator[str]:
    pieces = desk.parts.services.recorder.record.export(query, form)
    while (piece := await asyncio.to_thread(lambda: next(pieces, None))) is not None:
        yield piece


async def verify(desk: Desk, against: str | None = None) -> Verification:
    return await asyncio.to_thread(desk.parts.services.recorder.record.verify, against)


def _log_path(desk: Desk, source: str | None) -> Path:
    if source in (None, BUILTIN_SOURCE):
        return desk.parts.services.paths.daemon_log
    return desk.parts.source_manager.get(source or "").log_path()


async def logs(desk: Desk, source: str | None = None, lines: int = 200, contains: str = "", level: str = "") -> LogTail:
    if source not in (None, BUILTIN_SOURCE):
        desk.parts.source_manager.get(source or "")
    try:
        path, redactor = _log_path(desk, source), desk.parts.services.redactor
        if source not in desk.parts.settings.config.bots and not log_version(path):  # nothing was logged yet
            return {"lines": [], "truncated": False, "problem": None}
        tail = await asyncio.to_thread(read_tail, path, redactor, lines=lines, contains=contains, level=level)
    except (NotFound, StorageError) as error:
        return {"lines": [], "truncated": False, "problem": error.message}
    return {"lines": tail.lines, "truncated": tail.truncated, "problem": None}


async def follow_logs(
    desk: Desk, source: str | None = None, contains: str = "", level: str = ""
) -> AsyncIterator[LogTail]:
    seen: object = None
    sent = None
    while not desk.parts.stopping.is_set():
        try:
            version: object = (path := _log_path(desk, source)), log_version(path)
        except (NotFound, StorageError) as error:
            version = error.message
        if version != seen:
            seen, tail = version, await logs(desk, source, contains=contains, level=level)
            if tail != sent:
                yield (sent := tail)
        await asyncio.sleep(_LOG_POLL_SECONDS)


OPERATIONS = history, history_detail, export, verify, logs, follow_logs
