"""The index of one run of entries. It depends on those entries alone, so `verify` can make it again and compare.

Positions are grouped in blocks. Within a block a key maps to a bitmap, held as an int, so that any combination of
filters is a few ANDs however many rows each of them matches.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from doorward.audit.database import ENTRIES_PER_FETCH, fetch
from doorward.audit.entries import COLUMNS, ChainEntry, decode
from doorward.audit.words import searchable, terms

BLOCK = 4096
EVERY = (1 << BLOCK) - 1

# A key is one of these marks and a value. Bits stand for ids, except under STEP and SUPERSEDED: there, for positions.
FIELD = "="
WORD = "w"
LATE_WORD = "l"  # from a step that was indexed in a later block than its call
PREFIX = "p"  # all the words that start so, where those are many
STEP = "s"
SUPERSEDED = "x"

_MOST_KEYS = 30_000  # bounds the memory of a batch
_MANY_WORDS = 16

Posting = tuple[int, str, int, int | bytes]  # block, key, the batch's last position, packed bitmap


class Span(NamedTuple):
    first: int
    last: int
    earliest: int
    latest: int


def field_key(name: str, value: object) -> str:
    return f"{FIELD}{name} {value}"


class Batch:
    """Never reaches across the end of a block, though its steps may belong to calls in earlier ones."""

    def __init__(self, first: int) -> None:
        self.span = Span(first, first - 1, 1 << 62, -(1 << 62))
        self.block = first // BLOCK
        self.bitmaps: defaultdict[int, defaultdict[str, int]] = defaultdict(lambda: defaultdict(int))

    @property
    def end(self) -> int:
        return (self.block + 1) * BLOCK - 1

    @property
    def full(self) -> bool:
        return self.span.last == self.end or len(self.bitmaps[self.block]) > _MOST_KEYS

    def read(self, reader: sqlite3.Connection, last: int, *, stop_when_full: bool) -> None:
        """Take in the entries up to `last`."""
        first, after, earliest, latest = self.span
        # Most fields and words repeat from call to call, so each is turned into keys only once.
        fields: defaultdict[tuple[object, ...], int] = defaultdict(int)
        pieces: defaultdict[int, defaultdict[str, int]] = defaultdict(lambda: defaultdict(int))
        own, characters = self.bitmaps[self.block], 0
        for entry in _entries(reader, after + 1, last):
            block, offset = divmod(entry.id, BLOCK)
            bit = 1 << offset
            earliest, latest = min(earliest, entry.at), max(latest, entry.at)
            if entry.kind:
                fields[entry[4:6] + entry[8:13] + (entry.outcome,)] |= bit
            else:
                self.bitmaps[block][field_key("outcome", entry.outcome)] |= bit
                own[f"{STEP}{entry.outcome}"] |= 1 << entry.position % BLOCK
                earlier_block, earlier_offset = divmod(entry.follows or 0, BLOCK)
                self.bitmaps[earlier_block][SUPERSEDED] |= 1 << earlier_offset
            text, found = searchable(entry), pieces[block]
            for piece in text.split():
                found[piece] |= bit
            characters += len(text)
            if stop_when_full and characters > _MOST_KEYS:
                last = entry.position
                break
        for values, bits in fields.items():
            for key in _field_keys(*values):
                own[key] |= bits
        for block, found in pieces.items():
            mark, bitmaps = WORD if block == self.block else LATE_WORD, self.bitmaps[block]
            for piece, bits in found.items():
                for term in terms(piece):
                    bitmaps[mark + term] |= bits
        self.span = Span(first, last, earliest, latest)

    def lookup(self, block: int, low: str, high: str) -> int:
        bitmaps = self.bitmaps[block]
        if low == high:
            return bitmaps.get(low, 0)
        return union(bits for key, bits in bitmaps.items() if low <= key <= high)

    def postings(self) -> Iterator[Posting]:
        for block, bitmaps in sorted(self.bitmaps.items()):
            keys = sorted(bitmaps)
            if block == self.block and self.span.first <= max(block * BLOCK, 1) and self.span.last == self.end:
                # A PREFIX key answers for its whole block, so only a batch that is the whole block has any.
                for prefix, bits in _crowded_prefixes([key for key in keys if key[0] == WORD], bitmaps, 2):
                    yield block, PREFIX + prefix, self.span.last, pack(bits)
            for key in keys:
                yield block, key, self.span.last, pack(bitmaps[key])


def _entries(reader: sqlite3.Connection, first: int, last: int) -> Iterator[ChainEntry]:
    for start in range(first, last + 1, ENTRIES_PER_FETCH):
        end = min(last, start + ENTRIES_PER_FETCH - 1)
        rows = fetch(
            reader,
            COLUMNS.replace("result", "NULL").replace("extra", "NULL"),
            "entries WHERE position BETWEEN ? AND ?",
            start,
            end,
        )
        yield from map(ChainEntry._make, sorted(rows))


def _field_keys(*values: object) -> Iterator[str]:
    *named, targets, outcome = values
    for name, value in zip(("kind", "client", "source", "tool", "tool", "tier"), named, strict=True):
        if value is not None:
            yield field_key(name, value)
    for target in decode(str(targets), []) if targets else ():
        yield field_key("target", target)
        kind, colon, bare = str(target).partition(":")
        if colon and kind.isidentifier():
            yield field_key("target", bare)
    if outcome:
        yield field_key("outcome", outcome)
        yield f"{STEP}{outcome}"


def _crowded_prefixes(keys: list[str], bitmaps: dict[str, int], length: int) -> Iterator[tuple[str, int]]:
    for prefix, group in groupby(keys, lambda key: key[:length]):
        if len(alike := list(group)) > _MANY_WORDS:
            yield prefix[1:], union(bitmaps[key] for key in alike)
            yield from _crowded_prefixes(alike, bitmaps, length + 1)


def union(bitmaps: Iterable[int]) -> int:
    bits = 0
    for bitmap in bitmaps:
        bits |= bitmap
    return bits


def offsets(bits: int) -> Iterator[int]:
    """Of the set bits, highest first."""
    while bits:
        offset = bits.bit_length() - 1
        yield offset
        bits ^= 1 << offset


def pack(bits: int) -> int | bytes:
    """Most keys are rare: up to four offsets fit in an integer, as digits in base BLOCK + 1."""
    if bits.bit_count() > 4:
        return bits.to_bytes((bits.bit_length() + 7) // 8, "little")
    packed = 0
    for offset in offsets(bits):
        packed = packed * (BLOCK + 1) + offset + 1
    return packed


def unpack(packed: int | str) -> int:
    """Takes the bytes that `pack` gave in hexadecimal."""
    if isinstance(packed, str):
        return int.from_bytes(bytes.fromhex(packed), "little")
    bits = 0
    while packed > 0:
        packed, digit = divmod(packed, BLOCK + 1)
        bits |= 1 << digit >> 1
    return bits
