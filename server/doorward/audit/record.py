"""The record as the rest of Doorward sees it, and the thread that does its slow work."""

import asyncio
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from doorward.api.messages import HistoryDetail, HistoryQuery, HistoryRow, Kind, Outcome, Verification
from doorward.audit.chain import Chain
from doorward.audit.database import Readers
from doorward.audit.entries import RecordedCall, Step
from doorward.audit.export import export
from doorward.audit.history import HistoryReader
from doorward.audit.index import Index
from doorward.audit.retention import prune
from doorward.audit.verification import verify
from doorward.errors import RecordError

logger = logging.getLogger(__name__)

_PAGE_ROWS = 200
_MOST_ROWS = 1000
_IDLE_SECONDS = 2
_PRUNE_EVERY_SECONDS = 3600
_INDEX_EVERY_ENTRIES = 256
_CHECKPOINT_BYTES = 16 << 20
_DELETED_AT_A_TIME = 100


class Record:
    """Writes are for the event loop, and survive the process once they return. Reads are for worker threads."""

    def __init__(self, path: Path, retention_days: int | None = None) -> None:
        path = path.absolute()
        self.retention_days = retention_days
        self._readers = Readers(path)
        self._chain = Chain(path, self._readers)
        self._index = Index(path.with_name(f"{path.name}-index"), self._readers)
        self._history = HistoryReader(self._chain, self._readers, self._index)
        self._floor_lock = threading.Lock()  # nothing is pruned under a verification
        self._pruned: tuple[int | None, float] = (None, 0)  # for what period, and when
        self._wake = threading.Event()
        self._quiet = False
        self._closing = False
        with suppress(RecordError):
            self._chain.check()
        self._thread = threading.Thread(target=self._keep_up, name="record", daemon=True)
        self._thread.start()

    @property
    def problem(self) -> str | None:
        """Why the record cannot be written now."""
        return self._chain.problem

    @property
    def position(self) -> int:
        return self._chain.head.position

    def edition(self) -> int:
        """Changes when the file is opened anew: it may be another, where an id means another call. Can raise."""
        return self._chain.edition()

    def add_call(self, call: RecordedCall, step: Step) -> int:
        call_id = self._chain.add_call(call, step)
        self._nudge()
        return call_id

    def add_step(self, call_id: int, step: Step) -> None:
        self._chain.add_step(call_id, step)
        self._nudge()

    def add_event(
        self,
        kind: Kind,
        summary: str,
        *,
        client: str | None = None,
        source: str | None = None,
        targets: tuple[str, ...] = (),
        details: dict[str, Any] | None = None,
        facts: dict[str, Any] | None = None,
    ) -> int:
        event_id = self._chain.add_event(kind, summary, client, source, targets, details, facts)
        self._nudge()
        return event_id

    async def sync(self) -> None:
        """Make everything added so far survive a power cut too."""
        await asyncio.to_thread(self._chain.sync)

    def rows(self, query: HistoryQuery) -> list[HistoryRow]:
        found = self._history.find(query, oldest_first="after" in query)
        return list(islice(found, min(max(query.get("limit", _PAGE_ROWS), 0), _MOST_ROWS)))

    def detail(self, row_id: int) -> HistoryDetail:
        return self._history.detail(row_id)

    def count_calls(self, since: float) -> dict[Outcome, int]:
        """Calls whose latest step came after `since`, by that step's outcome."""
        return self._history.count_calls(since)

    def export(self, query: HistoryQuery, form: str) -> Iterator[str]:
        limit = max(query["limit"], 0) if "limit" in query else None
        return export(islice(self._history.find(query, oldest_first=True), limit), form)

    def verify(self, against: str | None = None) -> Verification:
        with self._floor_lock:
            return verify(self._chain, self._readers, self._index, against)

    def close(self) -> None:
        self._closing = True
        self._wake.set()
        self._thread.join()
        self._index.close()
        self._chain.close()

    def _nudge(self) -> None:
        if self.position % _INDEX_EVERY_ENTRIES == 0 or self._chain.unsaved_bytes > _CHECKPOINT_BYTES:
            self._wake.set()

    def _keep_up(self) -> None:
        reported: dict[object, str] = {}
        while not self._closing:
            self._wake.clear()
            more = False
            for chore in (self._tend_file, self._update_index, self._prune):
                try:
                    more |= chore()
                    reported.pop(chore, None)
                except Exception as error:  # the other chores must go on, and this one is tried again
                    if reported.get(chore) != str(error):
                        logger.warning("%s", error, exc_info=not isinstance(error, RecordError))
                    reported[chore] = str(error)
            position = self.position
            self._wake.wait(0.002 if more else _IDLE_SECONDS)
            self._quiet = not more and position == self.position and not self._wake.is_set()

    # Each chore does a bounded piece of work, and says whether there is more.

    def _tend_file(self) -> bool:
        try:
            self._chain.check()
        finally:
            # On a full disk, emptying the log may be what makes room.
            if self._chain.unsaved_bytes > (0 if self._quiet else _CHECKPOINT_BYTES) or self.problem:
                self._chain.checkpoint()
        return False

    def _update_index(self) -> bool:
        if self.problem or self._index.position == self.position:
            return False
        return self._index.advance(self._chain.floor.position, self.position)

    def _prune(self) -> bool:
        if self.problem or not self._floor_lock.acquire(blocking=False):
            return False
        try:
            days, (pruned_days, pruned_at) = self.retention_days, self._pruned
            if days and (days != pruned_days or time.monotonic() - pruned_at > _PRUNE_EVERY_SECONDS):
                self._pruned = (days, time.monotonic())
                prune(self._chain, self._readers, days)
            return bool(self._chain.floor.position) and self._chain.delete_pruned(_DELETED_AT_A_TIME)
        finally:
            self._floor_lock.release()
