"""What a history query means. `candidates` narrows the search quickly, and `fits` has the last word on each row."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from doorward.api.messages import TIERS, HistoryQuery
from doorward.audit.chain import Chain
from doorward.audit.database import Readers, fetch
from doorward.audit.entries import (
    MAY_HAVE_RUN,
    UNATTENDED,
    UNFINISHED,
    ChainEntry,
    decode,
    encode,
    microseconds,
    targets_given,
    well_formed,
)
from doorward.audit.search.batch import field_key, target_names
from doorward.audit.search.bitmaps import BLOCK, Bitmaps, between, clip, common, from_positions, offsets
from doorward.audit.search.index import IndexView, SearchIndex
from doorward.audit.search.terms import fold, occurs, searchable, wanted_terms
from doorward.errors import RecordError

_BLOCKS_AT_A_TIME = 32
_MOST_TERMS = 32  # more would hardly narrow the candidates, and each costs several look-ups
# Each field's filter in SQL, for entries that the index has not reached. Those with `instr` let too many through.
_CONDITIONS = {
    "target": "instr(ifnull(targets, '') || ifnull({extra}, ''), ?)",
    "token": "instr(fingerprint, ?)",
    "error": "error = ?",
    "decided_by": "instr(decided_by, ?)",
    "tool": "? IN (tool, operation)",
    "outcome": "outcome = ?",
    "client": "client = ?",
    "source": "source = ?",
    "tier": "tier = ?",
}
_SET_BY_LATER_STEPS = ("outcome", "target", "error", "decided_by")


class FieldFilter(NamedTuple):
    """A row passes if this field has one of the values."""

    name: str
    values: tuple[str, ...]
    are_starts: bool = False

    def passes(self, entries: list[ChainEntry]) -> bool:
        found = _values_of(self.name, entries)
        if self.are_starts:
            return any(value is not None and value.startswith(self.values) for value in found)
        return any(value in self.values for value in found)


def _field_filters(query: HistoryQuery) -> Iterator[FieldFilter]:
    for name in _CONDITIONS:
        value = well_formed(str(query.get(name) or ""))
        if name == "target" and value.endswith("*"):
            yield FieldFilter(name, (value.removesuffix("*"),), are_starts=True)
        elif value:
            is_kind_of_decider = name == "decided_by" and ":" not in value
            yield FieldFilter(name, (value,), are_starts=name == "token" or is_kind_of_decider)
    if query.get("changes") or query.get("unattended"):
        yield FieldFilter("tier", tuple(tier for tier in TIERS if tier != "read"))
        yield FieldFilter("outcome", MAY_HAVE_RUN)
    if query.get("unattended"):
        yield FieldFilter("decided_by", UNATTENDED, are_starts=True)


class RowFilter:
    def __init__(self, chain: Chain, readers: Readers, index: SearchIndex, query: HistoryQuery) -> None:
        self._index = index
        self._readers = readers
        self.head = chain.head.position
        if chain.problem and not self.head:
            raise RecordError(chain.problem)
        self._low = max(chain.floor.position, query.get("after", 0)) + 1
        self._high = min(self.head, query.get("before", self.head + 1) - 1)
        self._fields = list(_field_filters(query))
        self._outcome = query.get("outcome")
        self._kinds = query.get("kinds") or []
        self._times = None
        if "since" in query or "until" in query:
            self._times = microseconds(query.get("since", -1e12)), microseconds(query.get("until", 1e12))
        self._parts = list(dict.fromkeys(fold(well_formed(query.get("search") or "")).split()))
        self._terms = list(dict.fromkeys(term for part in self._parts for term in wanted_terms(part)))[:_MOST_TERMS]
        self._unfinished = None
        if query.get("outcome") in UNFINISHED:  # nearly every call that was once so no longer is
            self._unfinished = self._select("id", "unfinished WHERE outcome = ?", query["outcome"])

    def fits(self, entries: list[ChainEntry]) -> bool:
        """Whether the row of these entries passes every filter but the search. Their long columns may be left out."""
        first = entries[0]
        if self._kinds and first.kind not in self._kinds:
            return False
        if self._times and not self._times[0] <= first.at <= self._times[1]:
            return False
        if any(field.name == "target" for field in self._fields):
            entries = [self._readers.whole(entry, ["extra"]) for entry in entries]
        return all(field.passes(entries) for field in self._fields)

    def fits_search(self, entries: list[ChainEntry]) -> bool:
        if not self._parts:
            return True
        text = " ".join(map(searchable, entries))
        return all(occurs(part, text) for part in self._parts)

    def ids(self, *, oldest_first: bool) -> Iterator[int]:
        """Of every candidate, worked out as they are needed."""
        blocks = self.blocks()
        if not oldest_first:
            blocks = blocks[::-1]
        while blocks:
            some = blocks[:_BLOCKS_AT_A_TIME]
            if max(some) > self._index.view.position // BLOCK:
                some = blocks[:1]  # without the index a block is slow, and this one may be enough
            blocks = blocks[len(some) :]
            found = self.candidates(some)
            for block in some:
                ids = [block * BLOCK + offset for offset in offsets(found.get(block, 0))]
                yield from sorted(ids, reverse=not oldest_first)

    def blocks(self) -> range:
        if self._low > self._high:
            return range(0)
        return range(self._low // BLOCK, self._high // BLOCK + 1)

    def in_range(self, blocks: Iterable[int]) -> Bitmaps:
        return {block: between(block, self._low, self._high) for block in blocks}

    def candidates(self, blocks: Iterable[int]) -> Bitmaps:
        """The ids in `blocks` of all rows that match, and of some that do not."""
        found = self.in_range(blocks)
        if self._unfinished is not None:
            found = common(found, self._unfinished)
        if not found or not (self._fields or self._kinds or self._times or self._terms):
            return found
        indexed, from_index = self._index.ask(partial(self.ask_index, found))
        if indexed >= self.head:
            return from_index
        return common(found, from_index, self._opened_after(indexed, found), self._changed_after(indexed, found))

    def ask_index(self, found: Bitmaps, view: IndexView) -> tuple[int, Bitmaps]:
        """How far the index reaches, and which of `found` it proposes."""
        found = clip(found, 0, view.position)
        if found and self._times:
            found = common(found, self._in_time(found, view, *self._times))
        for field in sorted(self._fields, key=lambda field: field.are_starts):  # a start can mean many keys
            narrow = view.with_any_start if field.are_starts else view.with_any
            found = narrow(found, [field_key(field.name, value) for value in field.values])
        if self._kinds:
            found = view.with_any(found, [field_key("kind", kind) for kind in self._kinds])
        if self._terms:
            found = view.with_terms(found, self._terms)
        return view.position, found

    def _in_time(self, blocks: Iterable[int], view: IndexView, since: int, until: int) -> Bitmaps:
        """The clock may have jumped either way, so no order of times is assumed."""
        found = dict.fromkeys(blocks, 0)
        for first, last, earliest, latest in view.spans():
            block = first // BLOCK
            if block not in found or latest < since or earliest > until:
                continue
            if since <= earliest and latest <= until:
                found[block] |= between(block, first, last)
            else:
                rest = "entries WHERE position BETWEEN ? AND ? AND at BETWEEN ? AND ?"
                found[block] |= self._select("position", rest, first, last, since, until).get(block, 0)
        return found

    def _opened_after(self, indexed: int, found: Bitmaps) -> Bitmaps:
        """Candidates among the calls and events that the index has not reached."""
        conditions = ["position BETWEEN ? AND ?", "kind IS NOT NULL"]
        first, last = _extent(found)
        values: list[object] = [max(first, indexed + 1), last]
        if self._kinds:
            conditions.append(f"kind IN ({', '.join('?' * len(self._kinds))})")
            values += self._kinds
        if self._times:
            conditions.append("at BETWEEN ? AND ?")
            values += self._times
        for name, wanted, _ in self._fields:
            condition = _CONDITIONS[name].format(extra=self._readers.columns()[-1])
            conditions.append(f"({' OR '.join([condition] * len(wanted))})")
            values += (encode(value)[1:-1] if name == "target" else value for value in wanted)  # stored as JSON
        return self._select("position", f"entries WHERE {' AND '.join(conditions)}", *values)

    def _changed_after(self, indexed: int, found: Bitmaps) -> Bitmaps:
        """Calls with a step that the index has not reached. It may have changed their fields or their text."""
        outcome = self._outcome
        if not self._terms and not any(field.name in _SET_BY_LATER_STEPS for field in self._fields):
            return {}
        # Go through the few newest entries if that is all there are, and otherwise through these calls' steps.
        plan = "NOT INDEXED" if self.head - indexed < BLOCK else "INDEXED BY steps"
        rest = f"entries {plan} WHERE kind IS NULL AND id BETWEEN ? AND ? AND position > ?"
        if outcome:
            return self._select("id", f"{rest} AND outcome = ?", *_extent(found), indexed, outcome)
        return self._select("id", rest, *_extent(found), indexed)

    def _select(self, column: str, rest: str, *values: object) -> Bitmaps:
        with self._readers.lend() as reader:
            return from_positions(position for (position,) in fetch(reader, column, rest, *values))


def _extent(found: Bitmaps) -> tuple[int, int]:
    return min(found) * BLOCK, (max(found) + 1) * BLOCK - 1


def _values_of(field: str, entries: list[ChainEntry]) -> Iterable[str | None]:
    first = entries[0]
    if field == "target":
        given = [target for entry in entries for target in targets_given(entry)]
        return target_names([*decode(first.targets, []), *given])
    if field == "token":
        return (first.fingerprint,)
    if field == "decided_by":
        return [entry.decided_by for entry in entries if entry.decided_by][-1:]
    if field == "tool":
        return first.tool, first.operation
    if field in ("outcome", "error"):
        return (getattr(entries[-1], field),)
    return (getattr(first, field),)
