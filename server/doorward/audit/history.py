"""Reading the record. The index proposes rows; what is shown always comes from the chain's own entries."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import get_args

from doorward.api.messages import HistoryDetail, HistoryQuery, HistoryRow, Outcome
from doorward.audit.batch import BLOCK, EVERY, STEP, SUPERSEDED, field_key, offsets, union
from doorward.audit.chain import Chain
from doorward.audit.database import Readers
from doorward.audit.entries import (
    COLUMNS,
    UNFINISHED,
    WITHOUT_RESULT,
    Entry,
    as_row,
    as_steps,
    microseconds,
    well_formed,
)
from doorward.audit.index import Index
from doorward.audit.words import fold, searchable, terms
from doorward.errors import NotFound, RecordError

_ROWS_AT_A_TIME = 25


class History:
    def __init__(self, chain: Chain, readers: Readers, index: Index) -> None:
        self._chain = chain
        self._readers = readers
        self._index = index

    def catch_up(self) -> tuple[int, int]:
        """The first and last position, once the index holds them."""
        if self._chain.problem and not self._chain.head.position:
            raise RecordError(self._chain.problem)
        head = self._chain.head.position
        while self._index.advance(self._chain.floor.position, head):
            pass
        return self._chain.floor.position + 1, head

    def find(self, query: HistoryQuery, *, oldest_first: bool) -> Iterator[HistoryRow]:
        """Holds no connection between rows, so it may be left unfinished or go on in another thread."""
        first, head = self.catch_up()
        low, high = max(first, query.get("after", 0) + 1), min(head, query.get("before", head + 1) - 1)
        pieces = fold(well_formed(query.get("search") or "")).split()
        matching = _Filter(self._index, self._readers, query, pieces, low, high)
        if "changed_after" in query:
            changes = self._changes(matching, max(first, query["changed_after"] + 1), head)
        else:
            changes = ((row_id, None) for row_id in matching.ids(oldest_first))
        while wanted := list(islice(changes, _ROWS_AT_A_TIME)):
            loaded = self._load([row_id for row_id, _ in wanted], WITHOUT_RESULT)
            for row_id, position in wanted:
                entries = loaded.get(row_id)
                if not entries or position not in (None, entries[-1].position):
                    continue
                if query.get("outcome") and query["outcome"] != entries[-1].outcome:
                    continue
                text = " ".join(map(searchable, entries)) if pieces else ""
                if all(piece in text for piece in pieces):
                    yield as_row(entries)

    def detail(self, row_id: int) -> HistoryDetail:
        kept = self._chain.floor.position < row_id <= self._chain.head.position
        if not kept or not (entries := self._load([row_id], COLUMNS).get(row_id)):
            raise NotFound(f"There is no call or event {row_id} on the record.")
        return {"row": as_row(entries), "steps": as_steps(entries)}

    def count_calls(self, since: float) -> dict[Outcome, int]:
        recent = _Filter(self._index, self._readers, {"since": since}, [], *self.catch_up())
        counts: Counter[Outcome] = Counter()
        for block in recent.blocks:
            if left := recent.bits(block):
                left &= ~self._index.match(block, left, [[SUPERSEDED]], [])
                for outcome in get_args(Outcome):
                    counts[outcome] += self._index.match(block, left, [[STEP + outcome]], []).bit_count()
        return dict(+counts)

    def _changes(self, matching: "_Filter", first: int, last: int) -> Iterator[tuple[int, int | None]]:
        """The id and position of each entry whose row may match, in the order of the chain."""
        bits_of = lru_cache(maxsize=64)(matching.bits)
        for start in range(first, last + 1, BLOCK):
            with self._readers.lend() as reader:
                found = reader.execute(
                    "SELECT id, position FROM entries WHERE position BETWEEN ? AND ?",
                    (start, min(last, start + BLOCK - 1)),
                ).fetchall()
            yield from (change for change in found if bits_of(change[0] // BLOCK) >> change[0] % BLOCK & 1)

    def _load(self, ids: list[int], columns: str) -> dict[int, list[Entry]]:
        listed = ", ".join(f"?{number}" for number in range(1, len(ids) + 1))
        with self._readers.lend() as reader:
            found = reader.execute(
                f"SELECT {columns} FROM entries WHERE position IN ({listed}) AND kind IS NOT NULL"
                f" UNION ALL SELECT {columns} FROM entries WHERE id IN ({listed}) AND kind IS NULL",
                ids,
            ).fetchall()
        loaded: dict[int, list[Entry]] = {}
        for entry in map(Entry._make, sorted(found)):
            if entry.kind:
                loaded[entry.position] = [entry]
            elif entry.id in loaded:
                loaded[entry.id].append(entry)
        return loaded


class _Filter:
    """A query as bitmaps over the ids from `low` to `high`. For outcome and text, they may hold too many."""

    def __init__(
        self, index: Index, readers: Readers, query: HistoryQuery, pieces: list[str], low: int, high: int
    ) -> None:
        self._index = index
        self._readers = readers
        self._low, self._high = low, high
        self.blocks = range(low // BLOCK, high // BLOCK + 1) if low <= high else range(0)
        self._choices = [
            [field_key(name, well_formed(str(value)))]
            for name in ("target", "tool", "outcome", "client", "source", "tier")
            if (value := query.get(name))
        ]
        if kinds := query.get("kinds"):
            self._choices.append([field_key("kind", kind) for kind in kinds])
        self._terms = sorted({term for piece in pieces for term in terms(piece)}, key=len, reverse=True)
        self._times = microseconds(query.get("since", -1e12)), microseconds(query.get("until", 1e12))
        self._spans = index.spans() if "since" in query or "until" in query else None
        self._unfinished = None
        if query.get("outcome") in UNFINISHED:  # nearly every call that was once so no longer is
            with readers.lend() as reader:
                found = reader.execute("SELECT id FROM unfinished WHERE outcome = ?", (query["outcome"],))
                self._unfinished = [row_id for (row_id,) in found]

    def ids(self, oldest_first: bool) -> Iterator[int]:
        for block in self.blocks if oldest_first else reversed(self.blocks):
            found = offsets(self.bits(block))
            for offset in reversed(list(found)) if oldest_first else found:
                yield block * BLOCK + offset

    def bits(self, block: int) -> int:
        bits = _between(block, self._low, self._high)
        if self._unfinished is not None:
            bits &= _bitmap(block, self._unfinished)
        if bits and self._spans is not None:
            bits &= self._in_time(block)
        if bits and (self._choices or self._terms):
            bits = self._index.match(block, bits, self._choices, self._terms)
        return bits

    def _in_time(self, block: int) -> int:
        """The clock may have jumped either way, so no order of times is assumed."""
        (since, until), bits, start = self._times, 0, block * BLOCK
        for first, last, earliest, latest in self._spans or ():
            if not start <= first < start + BLOCK or latest < since or earliest > until:
                continue
            if since <= earliest and latest <= until:
                bits |= _between(block, first, last)
                continue
            with self._readers.lend() as reader:
                found = reader.execute(
                    "SELECT position FROM entries WHERE position BETWEEN ? AND ? AND at BETWEEN ? AND ?",
                    (first, last, since, until),
                )
                bits |= _bitmap(block, (position for (position,) in found))
        return bits


def _between(block: int, first: int, last: int) -> int:
    low, high = max(first - block * BLOCK, 0), min(last - block * BLOCK, BLOCK - 1)
    return EVERY >> (BLOCK - 1 - high + low) << low if low <= high else 0


def _bitmap(block: int, positions: Iterable[int]) -> int:
    return union(1 << position % BLOCK for position in positions if position // BLOCK == block)
