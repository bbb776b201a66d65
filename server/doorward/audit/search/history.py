"""Reading the record. The index proposes rows; what is shown always comes from the chain's own entries."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import get_args

from doorward.api.messages import HistoryDetail, HistoryQuery, HistoryRow, Outcome
from doorward.audit.chain import Chain
from doorward.audit.database import ENTRIES_PER_FETCH, OF_ROWS, Readers, fetch
from doorward.audit.entries import ChainEntry, as_row, as_step, encode, microseconds
from doorward.audit.pacing import give_way
from doorward.audit.search.batch import STEP, SUPERSEDED
from doorward.audit.search.bitmaps import BLOCK, from_positions
from doorward.audit.search.filters import RowFilter
from doorward.audit.search.index import IndexView, SearchIndex
from doorward.errors import NotFound
from doorward.words import phrase

_COUNT_LATEST_STEPS = """
SELECT outcome, count(*) FROM entries AS step
WHERE position > ? AND id > ? AND at >= ? AND outcome IS NOT NULL
AND NOT EXISTS (SELECT 1 FROM entries WHERE id = step.id AND kind IS NULL AND position > step.position)
GROUP BY outcome
"""


class HistoryReader:
    def __init__(self, chain: Chain, readers: Readers, index: SearchIndex) -> None:
        self._chain = chain
        self._readers = readers
        self._index = index

    def find(self, query: HistoryQuery, *, oldest_first: bool) -> Iterator[HistoryRow]:
        """Holds no connection between rows, so it may be left unfinished or go on in another thread."""
        wanted = RowFilter(self._chain, self._readers, self._index, query)
        if "changed_after" in query:
            candidates = self._changed_rows(wanted, query["changed_after"])
        else:
            candidates = self._rows(wanted.ids(oldest_first=oldest_first))
        for candidate in candidates:
            give_way()
            if not wanted.fits(candidate):
                continue
            if query.get("search") or not query.get("brief"):
                candidate = [self._readers.whole(entry) for entry in candidate]
            if not wanted.fits_search(candidate):
                continue
            if query.get("brief"):
                candidate = [self._readers.whole(entry._replace(arguments=None)) for entry in candidate]
            yield as_row(candidate)

    def detail(self, row_id: int) -> HistoryDetail:
        found = None
        if self._chain.floor.position < row_id <= self._chain.head.position:
            found = self._load([row_id], with_result=True).get(row_id)
        if not found:
            raise NotFound(phrase("There is no call or event {id} on the record.", id=row_id))
        entries = [self._readers.whole(entry) for entry in found]
        return {"row": as_row(entries), "steps": [as_step(entry, entry.outcome) for entry in entries if entry.outcome]}

    def count_calls(self, since: float) -> dict[Outcome, int]:
        recent = RowFilter(self._chain, self._readers, self._index, {"since": since})
        indexed, counts = self._index.ask(partial(self._count_indexed, recent))
        floor = self._chain.floor.position
        with self._readers.lend() as reader:
            counts.update(dict(reader.execute(_COUNT_LATEST_STEPS, (max(indexed, floor), floor, microseconds(since)))))
        return {outcome: counts[outcome] for outcome in get_args(Outcome) if counts[outcome]}

    def _count_indexed(self, recent: RowFilter, view: IndexView) -> tuple[int, Counter[Outcome]]:
        """How far the index reaches, and the outcomes of the recent steps up to there that no other step follows."""
        _, latest = recent.ask_index(recent.in_range(recent.blocks()), view)
        if not latest:
            return view.position, Counter()
        with self._readers.lend() as reader:
            followed = fetch(reader, "follows", "entries WHERE position > ?1 AND follows <= ?1", view.position)
        for superseded in view.with_any(latest, [SUPERSEDED]), from_positions(position for (position,) in followed):
            latest = {block: bits & ~superseded.get(block, 0) for block, bits in latest.items()}
        counts: Counter[Outcome] = Counter()
        for outcome in get_args(Outcome):
            counts[outcome] = sum(bits.bit_count() for bits in view.with_any(latest, [STEP + outcome]).values())
        return view.position, counts

    def _rows(self, ids: Iterator[int]) -> Iterator[list[ChainEntry]]:
        while some := list(islice(ids, ENTRIES_PER_FETCH)):
            loaded = self._load(some)
            yield from (loaded[row_id] for row_id in some if row_id in loaded)

    def _changed_rows(self, wanted: RowFilter, after: int) -> Iterator[list[ChainEntry]]:
        """The candidates whose latest entry is above `after`, in the order of those entries."""
        for start in range(max(after, self._chain.floor.position) + 1, wanted.head + 1, BLOCK):
            last = min(wanted.head, start + BLOCK - 1)
            with self._readers.lend() as reader:
                changes = fetch(reader, "position, id", "entries WHERE position BETWEEN ? AND ?", start, last)
            latest = {row_id: position for position, row_id in sorted(changes)}
            found = wanted.candidates({row_id // BLOCK for row_id in latest})
            ids = [row_id for row_id in latest if found.get(row_id // BLOCK, 0) >> row_id % BLOCK & 1]
            for entries in self._rows(iter(sorted(ids, key=latest.__getitem__))):
                if entries[-1].position == latest[entries[0].position]:  # otherwise its turn comes later
                    yield entries

    def _load(self, ids: list[int], *, with_result: bool = False) -> dict[int, list[ChainEntry]]:
        """The entries of each row, oldest first. An id that is a step's position has no row."""
        loaded: dict[int, list[ChainEntry]] = {}
        for entry in self._readers.entries(OF_ROWS, encode(ids), with_result=with_result):
            if entry.kind:
                loaded[entry.position] = [entry]
            elif entry.id in loaded:
                loaded[entry.id].append(entry)
        return loaded
