"""The record as the rest of Doorward sees it, and the thread that does its slow work."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from doorward.api.messages import HistoryDetail, HistoryQuery, HistoryRow, Kind, Outcome, Verification
from doorward.audit.chain import Chain, WillGoOn
from doorward.audit.database import Readers
from doorward.audit.disk import FreeSpace, SharedSync
from doorward.audit.entries import CallStep, RecordedCall, Step, encode, microseconds
from doorward.audit.export import export
from doorward.audit.retention import prune
from doorward.audit.search.history import HistoryReader
from doorward.audit.search.index import IndexView, SearchIndex
from doorward.audit.totals.counting import ALL_TIME, ReadTotals, Totals
from doorward.audit.totals.rollups import EntryRun, add_up
from doorward.audit.verification import verify
from doorward.errors import RecordError

logger = logging.getLogger(__name__)

_PAGE_ROWS = 200
_MOST_ROWS = 1000
_PAGE_CHARACTERS = 2 << 20
_IDLE_SECONDS = 2
_PRUNE_EVERY_SECONDS = 3600
_INDEX_EVERY_ENTRIES = 1024  # beside a busy event loop, starting and stopping costs more than indexing a few
_CHECKPOINT_BYTES = 16 << 20


class HistoryPage(NamedTuple):
    rows: list[HistoryRow]
    is_full: bool  # more may follow


class Record:
    """Writes are for the event loop, and survive the process once they return. Reads are for worker threads."""

    def __init__(self, path: Path, retention_days: int | None = None, will_go_on: WillGoOn = lambda *_: False) -> None:
        path = path.absolute()
        self.retention_days = retention_days
        self._readers = Readers(path)
        self._space = FreeSpace(path)
        self._chain = Chain(path, self._readers, self._space, will_go_on)
        self._sync = SharedSync(self._chain.sync)
        self._index = SearchIndex(path.with_name(f"{path.name}-index"), self._readers)
        self._history = HistoryReader(self._chain, self._readers, self._index)
        self._floor_lock = threading.Lock()  # nothing is pruned under a verification
        self._pruned: tuple[int | None, float] = (None, 0)  # for what period, and when
        self._wake = threading.Event()
        self._quiet = False  # nothing was written during the thread's last wait
        self._closing = False
        with suppress(RecordError):
            self._chain.check()
            self._index.advance(self._chain.floor.position, head=0)  # only opens it, so that the first query can use it
        self.position_at_start = self.position
        self.open_at_start: list[int] = []  # queued calls, which outlive a restart
        with suppress(RecordError), self._readers.lend() as reader:
            self.open_at_start = [call_id for (call_id,) in reader.execute("SELECT id FROM unfinished")]
        self._thread = threading.Thread(target=self._do_chores, name="record", daemon=True)
        self._thread.start()

    @property
    def problem(self) -> str | None:
        """Why the record cannot take a call now."""
        return self._space.problem or self._chain.problem

    @property
    def low_on_space(self) -> bool:
        """If so, only how calls ended and permission, token and daemon events are taken. All else is `LowOnSpace`."""
        return self._space.problem is not None

    @property
    def indexed(self) -> int:
        """How far the search index has come. Entries above this are found too, only more slowly."""
        return self._index.view.position

    @property
    def position(self) -> int:
        return self._chain.head.position

    @property
    def pruned(self) -> int:
        """The position of the last entry that is gone."""
        return self._chain.floor.position

    def is_over_share(self, client: str) -> bool:
        """Whether this client's calls are filling a disk that has little room left."""
        return self._space.is_tight and self._space.is_over_share(client)

    def edition(self) -> int:
        """Changes when the file is opened anew: it may be another, where an id means another call. Can raise."""
        return self._chain.edition()

    def add_call(self, call: RecordedCall, step: Step) -> int:
        return self.add_steps([(call, step)])[0]

    def add_step(self, call_id: int, step: Step) -> None:
        self.add_steps([(call_id, step)])

    def add_steps(self, steps: Sequence[CallStep]) -> range:
        """Of different calls, in one commit: all of them or none. Gives their positions, and a new call's is its id."""
        positions = self._chain.add_steps(steps)
        self._wake_if_due(len(steps))
        return positions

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
        fingerprint: str | None = None,
    ) -> int:
        event_id = self._chain.add_event(kind, summary, client, source, targets, details, facts, None, fingerprint)
        self._wake_if_due()
        return event_id

    async def sync(self) -> None:
        """Make everything added so far survive a power cut too."""
        await self._sync.wait()

    def rows(self, query: HistoryQuery) -> list[HistoryRow]:
        return list(islice(self._history.find(query, oldest_first="after" in query), _limit_of(query)))

    def page(self, query: HistoryQuery) -> HistoryPage:
        """As `rows`, but it ends with the row that takes it past a size. For whatever goes into one message."""
        rows, characters = [], 0
        for row in islice(self._history.find(query, oldest_first="after" in query), _limit_of(query)):
            rows.append(row)
            characters += len(encode(row))
            if characters > _PAGE_CHARACTERS:
                return HistoryPage(rows, is_full=True)
        return HistoryPage(rows, is_full=len(rows) == _limit_of(query))

    def totals(self, since: float, until: float = 1e12, *, reads_of: str | None = None) -> Totals:
        """Of the calls that came in that time, as they stand now. `reads_of` a client may leave out all other calls."""
        head = self.position
        totals = self._add_up(0, head, (microseconds(since), microseconds(until)), reads_of)
        totals.settle(self._readers, head, as_they_stand=True)
        return totals

    def ended_calls(self, after: int, through: int, open_calls: list[int]) -> Totals:
        """Of the calls that ended between two positions, given those that were open at the first."""
        totals = self._add_up(after, through, ALL_TIME)
        totals.open_calls += open_calls
        totals.settle(self._readers, through)
        return totals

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
            return verify(self._chain, self._readers, self._index, against, may_index=not self.low_on_space)

    def close(self) -> None:
        self._closing = True
        self._wake.set()
        self._thread.join()
        self._index.close()
        self._chain.close()

    def _add_up(self, after: int, through: int, times: tuple[int, int], reads_of: str | None = None) -> Totals:
        if self._chain.problem and not through:
            raise RecordError(self._chain.problem)
        wanted = EntryRun(max(after, self.pruned) + 1, through)

        def with_rollups(view: IndexView) -> Totals:
            totals = Totals() if reads_of is None else ReadTotals(reads_of)
            return add_up(self._readers, view.file, view.position, wanted, times, totals)

        return self._index.ask(with_rollups)

    def _wake_if_due(self, added: int = 1) -> None:
        if self.position % _INDEX_EVERY_ENTRIES < added or self._log_is_long():
            self._wake.set()

    def _log_is_long(self) -> bool:
        # Moving the log into the database takes as much space again, which must fit well inside the reserve.
        return self._chain.unsaved_bytes > min(_CHECKPOINT_BYTES, self._space.reserve // 4)

    def _do_chores(self) -> None:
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
        self._space.measure()  # other programs fill and free the disk too
        try:
            self._chain.check()
        finally:
            # On a full disk, emptying the log may be what makes room.
            if self._chain.problem or self._log_is_long() or (self._quiet and self._chain.unsaved_bytes):
                self._chain.checkpoint()
        return False

    def _update_index(self) -> bool:
        if self._chain.problem or not self._index.is_behind(self.position):
            return False
        if self.low_on_space:  # it must not grow, but it must still forget what was pruned
            return self._index.advance(self._chain.floor.position, head=0)
        return self._index.advance(self._chain.floor.position, self.position)

    def _prune(self) -> bool:
        if self._chain.problem or not self._floor_lock.acquire(blocking=False):
            return False
        try:
            days = self.retention_days
            pruned_days, pruned_at = self._pruned
            if days and (days != pruned_days or time.monotonic() - pruned_at > _PRUNE_EVERY_SECONDS):
                self._pruned = (days, time.monotonic())
                prune(self._chain, self._readers, days)
            return bool(self._chain.floor.position) and self._chain.delete_pruned()
        finally:
            self._floor_lock.release()


def _limit_of(query: HistoryQuery) -> int:
    return min(max(query.get("limit", _PAGE_ROWS), 0), _MOST_ROWS)
