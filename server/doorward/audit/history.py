"""Reading the record. The index proposes rows; what is shown always comes from the chain's own entries."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import get_args

from doorward.api.messages import HistoryDetail, HistoryQuery, HistoryRow, Outcome
from doorward.audit.batch import BLOCK, EVERY, STEP, SUPERSEDED, Span, field_key, offsets, union
from doorward.audit.chain import Chain
from doorward.audit.database import ENTRIES_PER_FETCH, Readers, fetch
from doorward.audit.entries import (
    UNFINISHED,
    ChainEntry,
    as_row,
    as_step,
    microseconds,
    well_formed,
)
from doorward.audit.index import Bitmaps, Index
from doorward.audit.words import fold, searchable, wanted_terms
from doorward.errors import NotFound, RecordError

_BLOCKS_AT_A_TIME = 32


class HistoryReader:
    def __init__(self, chain: Chain, readers: Readers, index: Index) -> None:
        self._chain = chain
        self._readers = readers
        self._index = index

    def find(self, query: HistoryQuery, *, oldest_first: bool) -> Iterator[HistoryRow]:
        """Holds no connection between rows, so it may be left unfinished or go on in another thread."""
        matching = _Filter(self._chain, self._readers, self._index, query)
        if "changed_after" in query:
            changes = self._changes(matching, query["changed_after"])
        else:
            changes = ((row_id, None) for row_id in matching.ids(oldest_first))
        while wanted := list(islice(changes, ENTRIES_PER_FETCH)):
            loaded = self._load([row_id for row_id, _ in wanted], self._readers.columns(with_result=False))
            for row_id, position in wanted:
                entries = loaded.get(row_id)
                if not entries or position not in (None, entries[-1].position):
                    continue
                if query.get("outcome") and query["outcome"] != entries[-1].outcome:
                    continue
                text = " ".join(map(searchable, entries)) if matching.pieces else ""
                if all(piece in text for piece in matching.pieces):
                    yield as_row(entries)

    def detail(self, row_id: int) -> HistoryDetail:
        kept = self._chain.floor.position < row_id <= self._chain.head.position
        if not kept or not (entries := self._load([row_id], self._readers.columns(with_result=True)).get(row_id)):
            raise NotFound(f"There is no call or event {row_id} on the record.")
        return {"row": as_row(entries), "steps": [as_step(entry, entry.outcome) for entry in entries if entry.outcome]}

    def count_calls(self, since: float) -> dict[Outcome, int]:
        recent = _Filter(self._chain, self._readers, self._index, {"since": since})
        latest = recent.match(recent.blocks)
        for block, bits in self._index.match(latest, [[SUPERSEDED]], []).items():
            latest[block] &= ~bits
        found = {outcome: self._index.match(latest, [[STEP + outcome]], []) for outcome in get_args(Outcome)}
        return {outcome: sum(map(int.bit_count, bitmaps.values())) for outcome, bitmaps in found.items() if bitmaps}

    def _changes(self, matching: "_Filter", after: int) -> Iterator[tuple[int, int | None]]:
        """The id and position of each entry whose row may match, in the order of the chain."""
        for start in range(max(after, self._chain.floor.position) + 1, matching.head + 1, BLOCK):
            last = min(matching.head, start + BLOCK - 1)
            with self._readers.lend() as reader:
                changes = fetch(reader, "position, id", "entries WHERE position BETWEEN ? AND ?", start, last)
            found = matching.match({row_id // BLOCK for _, row_id in changes})
            for position, row_id in sorted(changes):
                if found.get(row_id // BLOCK, 0) >> row_id % BLOCK & 1:
                    yield row_id, position

    def _load(self, ids: list[int], columns: str) -> dict[int, list[ChainEntry]]:
        listed = ", ".join(f"?{number}" for number in range(1, len(ids) + 1))
        steps = f"SELECT position FROM entries WHERE id IN ({listed}) AND kind IS NULL"
        with self._readers.lend() as reader:
            found = fetch(reader, columns, f"entries WHERE position IN ({listed}) OR position IN ({steps})", *ids)
        loaded: dict[int, list[ChainEntry]] = {}
        for entry in map(ChainEntry._make, sorted(found)):
            if entry.kind:
                loaded[entry.position] = [entry]
            elif entry.id in loaded:
                loaded[entry.id].append(entry)
        return loaded


class _Filter:
    """A query as bitmaps of ids. For outcome and text they may hold too many, so those are checked on the rows."""

    def __init__(self, chain: Chain, readers: Readers, index: Index, query: HistoryQuery) -> None:
        self._index = index
        self._readers = readers
        self.head = chain.head.position
        if chain.problem and not self.head:
            raise RecordError(chain.problem)
        self._low = max(chain.floor.position, query.get("after", 0)) + 1
        self._high = min(self.head, query.get("before", self.head + 1) - 1)
        self.blocks = range(self._low // BLOCK, self._high // BLOCK + 1) if self._low <= self._high else range(0)
        self.pieces = fold(well_formed(query.get("search") or "")).split()
        self._choices = [
            [field_key(name, well_formed(str(value)))]
            for name in ("target", "tool", "outcome", "client", "source", "tier")
            if (value := query.get(name))
        ]
        if kinds := query.get("kinds"):
            self._choices.append([field_key("kind", kind) for kind in kinds])
        self._terms = list(dict.fromkeys(term for piece in self.pieces for term in wanted_terms(piece)))
        self._times = microseconds(query.get("since", -1e12)), microseconds(query.get("until", 1e12))
        by_time = "since" in query or "until" in query
        if by_time or self._choices or self._terms:
            index.catch_up(chain.floor.position, self.head)
        self._spans = index.spans() if by_time else None
        self._unfinished = None
        if query.get("outcome") in UNFINISHED:  # nearly every call that was once so no longer is
            with readers.lend() as reader:
                found = reader.execute("SELECT id FROM unfinished WHERE outcome = ?", (query["outcome"],))
                self._unfinished = [row_id for (row_id,) in found]

    def ids(self, oldest_first: bool) -> Iterator[int]:
        blocks = self.blocks if oldest_first else self.blocks[::-1]
        for start in range(0, len(blocks), _BLOCKS_AT_A_TIME):
            found = self.match(blocks[start : start + _BLOCKS_AT_A_TIME])
            for block in sorted(found, reverse=not oldest_first):
                ids = (block * BLOCK + offset for offset in offsets(found[block]))
                yield from sorted(ids) if oldest_first else ids

    def match(self, blocks: Iterable[int]) -> Bitmaps:
        found = {block: _between(block, self._low, self._high) for block in blocks}
        if self._unfinished is not None:
            found = {block: bits & _bitmap(block, self._unfinished) for block, bits in found.items()}
        if self._spans is not None:
            in_time = self._in_time(found, self._spans)
            found = {block: bits & in_time[block] for block, bits in found.items()}
        return self._index.match({block: bits for block, bits in found.items() if bits}, self._choices, self._terms)

    def _in_time(self, blocks: Iterable[int], spans: list[Span]) -> Bitmaps:
        """The clock may have jumped either way, so no order of times is assumed."""
        (since, until), found = self._times, dict.fromkeys(blocks, 0)
        for first, last, earliest, latest in spans:
            if (block := first // BLOCK) not in found or latest < since or earliest > until:
                continue
            if since <= earliest and latest <= until:
                found[block] |= _between(block, first, last)
                continue
            with self._readers.lend() as reader:
                rest = "entries WHERE position BETWEEN ? AND ? AND at BETWEEN ? AND ?"
                inside = fetch(reader, "position", rest, first, last, since, until)
            found[block] |= _bitmap(block, (position for (position,) in inside))
        return found


def _between(block: int, first: int, last: int) -> int:
    low, high = max(first - block * BLOCK, 0), min(last - block * BLOCK, BLOCK - 1)
    return EVERY >> (BLOCK - 1 - high + low) << low if low <= high else 0


def _bitmap(block: int, positions: Iterable[int]) -> int:
    return union(1 << position % BLOCK for position in positions if position // BLOCK == block)
