"""Sets of positions. Positions are grouped in blocks, and those of one block are the bits of an int.

Any combination of filters is then a few ANDs, however many rows each of them matches.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

BLOCK = 4096

Bitmaps = dict[int, int]  # by block


def from_positions(positions: Iterable[int]) -> Bitmaps:
    found: Bitmaps = defaultdict(int)
    for position in positions:
        block, offset = divmod(position, BLOCK)
        found[block] |= 1 << offset
    return found


def between(block: int, first: int, last: int) -> int:
    """The positions of `block` from `first` to `last`."""
    low = max(first - block * BLOCK, 0)
    high = min(last - block * BLOCK, BLOCK - 1)
    if low > high:
        return 0
    return (1 << high + 1) - (1 << low)


def clip(found: Bitmaps, first: int, last: int) -> Bitmaps:
    return common(found, {block: between(block, first, last) for block in found})


def common(found: Bitmaps, *any_of: Bitmaps) -> Bitmaps:
    """Those of `found` that are in at least one of the others. Blocks with none are left out."""
    narrowed = {block: bits & union(other.get(block, 0) for other in any_of) for block, bits in found.items()}
    return {block: bits for block, bits in narrowed.items() if bits}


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
