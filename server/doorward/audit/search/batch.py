"""The index of one run of entries. It depends on those entries alone, so `verify` can make it again and compare."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from doorward.audit.database import Readers
from doorward.audit.entries import ChainEntry, decode, targets_given
from doorward.audit.pacing import give_way
from doorward.audit.search.bitmaps import BLOCK, pack, union
from doorward.audit.search.terms import searchable, stems, terms

# A key is one of these marks and a value. Bits stand for ids, except under STEP and SUPERSEDED: there, for positions.
FIELD = "="
WORD = "w"
LATE_WORD = "l"  # from a step that was indexed in a later block than its call
PREFIX = "p"  # all the words that start so, where those are many
STEM = "t"  # from a long text, in place of its words
ANY_TEXT = "a"  # a text with too many stems to list: every search reads it
STEP = "s"  # an entry with this outcome
SUPERSEDED = "x"  # an entry that a later step follows

_LONG_TEXT = 1000  # characters
_MOST_STEMS = 8192
_MOST_KEYS = 30_000  # bounds the memory of a batch
_NEW_CHARACTERS_AT_A_TIME = 30_000  # each may become a key
_MANY_WORDS = 16
_ENTRIES_PER_FETCH = 128  # each fetch hands Python's global lock to the event loop and back

Posting = tuple[int, str, int, int | bytes]  # block, key, the batch's last position, packed bitmap
_KeysByBlock = defaultdict[int, defaultdict[str, int]]
_fields_of = attrgetter(
    "kind", "client", "source", "tool", "operation", "tier", "fingerprint", "error", "decided_by", "outcome"
)
# An operation is filed under "tool", since that filter takes either.
_FILED_UNDER = ("kind", "client", "source", "tool", "tool", "tier", "token", "error", "decided_by")


class BatchSpan(NamedTuple):
    """The positions that a batch covers, and the range of their times."""

    first: int
    last: int
    earliest: int
    latest: int


def field_key(name: str, value: object) -> str:
    return f"{FIELD}{name} {value}"


def target_names(targets: Iterable[object]) -> Iterator[str]:
    """What a filter may call these targets: "group:30001" is also "30001"."""
    for target in map(str, targets):
        yield target
        kind, colon, bare = target.partition(":")
        if colon and kind.isidentifier():
            yield bare


class IndexBatch:
    """Never reaches across the end of a block, though its steps may belong to calls in earlier ones.

    One thread extends it while others look things up. That needs no lock, because bits are only ever added.
    """

    def __init__(self, first: int) -> None:
        self.span = BatchSpan(first, first - 1, earliest=1 << 62, latest=-(1 << 62))
        self.block = first // BLOCK
        self._bitmaps: _KeysByBlock = defaultdict(lambda: defaultdict(int))

    @property
    def end(self) -> int:
        return (self.block + 1) * BLOCK - 1

    @property
    def full(self) -> bool:
        return self.span.last == self.end or len(self._bitmaps[self.block]) > _MOST_KEYS

    def extend(self, readers: Readers, last: int, *, may_stop_early: bool) -> None:
        """Take in the entries up to `last`."""
        earliest, latest = self.span.earliest, self.span.latest
        # Most fields and words repeat from call to call, so they are gathered first and turned into keys only once.
        fields: defaultdict[tuple[object, ...], int] = defaultdict(int)
        targets: defaultdict[str | None, int] = defaultdict(int)
        parts: _KeysByBlock = defaultdict(lambda: defaultdict(int))
        new_characters = 0
        for entry in _entries(readers, self.span.last + 1, last):
            block, offset = divmod(entry.id, BLOCK)
            bit = 1 << offset
            earliest, latest = min(earliest, entry.at), max(latest, entry.at)
            if entry.kind:
                fields[_fields_of(entry)] |= bit
                targets[entry.targets] |= bit
            else:
                self._add_later_step(entry, block, bit)
            for name in target_names(targets_given(entry)):
                self._bitmaps[block][field_key("target", name)] |= bit
            text = searchable(entry)
            if len(text) > _LONG_TEXT:
                self._add_long_text(text, block, bit)
                new_characters += len(text)
            else:
                parts_in_block = parts[block]
                for part in text.split():
                    if part not in parts_in_block:
                        new_characters += len(part)
                    parts_in_block[part] |= bit
            if may_stop_early and new_characters > _NEW_CHARACTERS_AT_A_TIME:
                last = entry.position
                break
        self._add_fields(fields, targets)
        self._add_words(parts)
        self.span = BatchSpan(self.span.first, last, earliest, latest)

    def lookup(self, block: int, low: str, high: str) -> int:
        """The union of the keys from `low` to `high`."""
        bitmaps = self._bitmaps.get(block)
        if not bitmaps:
            return 0
        if low == high:
            return bitmaps.get(low, 0)
        keys = list(bitmaps)  # a copy, since another thread may be adding to it
        return union(bitmaps[key] for key in keys if low <= key <= high)

    def postings(self) -> Iterator[Posting]:
        is_whole_block = self.span.first <= max(self.block * BLOCK, 1) and self.span.last == self.end
        for block, bitmaps in sorted(self._bitmaps.items()):
            keys = sorted(bitmaps)
            if block == self.block and is_whole_block:  # a PREFIX key answers for its whole block
                words = [key for key in keys if key[0] == WORD]
                for prefix, bits in _crowded_prefixes(words, bitmaps, 2):
                    yield block, PREFIX + prefix, self.span.last, pack(bits)
            for key in keys:
                yield block, key, self.span.last, pack(bitmaps[key])
                give_way()

    def _add_later_step(self, step: ChainEntry, block: int, bit: int) -> None:
        for name, value in ("outcome", step.outcome), ("error", step.error), ("decided_by", step.decided_by):
            if value is not None:
                self._bitmaps[block][field_key(name, value)] |= bit
        self._bitmaps[self.block][f"{STEP}{step.outcome}"] |= 1 << step.position % BLOCK
        earlier_block, earlier_offset = divmod(step.follows or 0, BLOCK)
        self._bitmaps[earlier_block][SUPERSEDED] |= 1 << earlier_offset

    def _add_long_text(self, text: str, block: int, bit: int) -> None:
        bitmaps = self._bitmaps[block]
        found = stems(text, _MOST_STEMS)
        if found is None:
            bitmaps[ANY_TEXT] |= bit
            return
        for stem in found:
            bitmaps[STEM + stem] |= bit
            give_way()

    def _add_fields(self, fields: dict[tuple[object, ...], int], targets: dict[str | None, int]) -> None:
        bitmaps = self._bitmaps[self.block]
        for values, bits in fields.items():
            for key in _field_keys(values):
                bitmaps[key] |= bits
        for listed, bits in targets.items():
            for name in target_names(decode(listed, [])):
                bitmaps[field_key("target", name)] |= bits
            give_way()

    def _add_words(self, parts: _KeysByBlock) -> None:
        for block, parts_in_block in parts.items():
            mark = WORD if block == self.block else LATE_WORD
            bitmaps = self._bitmaps[block]
            for part, bits in parts_in_block.items():
                for term in terms(part):
                    bitmaps[mark + term] |= bits
                give_way()


def _field_keys(fields: tuple[object, ...]) -> Iterator[str]:
    """Takes what `_fields_of` gave."""
    *named, outcome = fields
    for name, value in zip(_FILED_UNDER, named, strict=True):
        if value is not None:
            yield field_key(name, value)
    if outcome:
        yield field_key("outcome", outcome)
        yield f"{STEP}{outcome}"


def _entries(readers: Readers, first: int, last: int) -> Iterator[ChainEntry]:
    for start in range(first, last + 1, _ENTRIES_PER_FETCH):
        end = min(last, start + _ENTRIES_PER_FETCH - 1)
        for entry in readers.entries("position BETWEEN ? AND ?", start, end):
            yield readers.whole(entry)


def _crowded_prefixes(keys: list[str], bitmaps: dict[str, int], length: int) -> Iterator[tuple[str, int]]:
    for prefix, group in groupby(keys, lambda key: key[:length]):
        alike = list(group)
        give_way()
        if len(alike) > _MANY_WORDS:
            yield prefix[1:], union(bitmaps[key] for key in alike)
            yield from _crowded_prefixes(alike, bitmaps, length + 1)
