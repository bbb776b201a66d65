"""Checking the chain, and everything derived from it that history relies on."""

import re
from collections import Counter

from doorward.api.messages import Verification
from doorward.audit.batch import BLOCK
from doorward.audit.chain import Chain
from doorward.audit.database import Readers, read_floor, read_head, transaction
from doorward.audit.entries import ORIGIN, UNFINISHED, ChainEntry, ChainHead
from doorward.audit.index import Index, rebuild
from doorward.errors import InvalidInput, RecordError

_ENTRIES_AT_A_TIME = 4096  # a long read would keep the write-ahead log from being emptied
_OUTCOME = ChainEntry._fields.index("outcome")


class _Fault(Exception):
    pass


def verify(chain: Chain, readers: Readers, index: Index, against: str | None) -> Verification:
    earlier = [] if against is None else [_parse_head(against)]
    written = chain.head  # catches a tail that was cut, or a chain rebuilt, while the daemon ran
    floor = head = ORIGIN
    fault = None
    readers.close()  # a connection that has been used answers from its cache, whatever has become of the file
    try:
        if chain.problem and not written.position:
            raise _Fault(chain.problem)
        with readers.lend() as reader, transaction(reader):
            floor, head = read_floor(reader), read_head(reader)
            unfinished = dict(reader.execute("SELECT id, outcome FROM unfinished"))
        _check_chain(readers, floor, head, unfinished)
        for known in (*earlier, written):
            _check_head(readers, floor, head, known)
        with readers.lend() as reader:
            readers.check(reader, "integrity_check")
        index.catch_up(floor.position, head.position)
        _check_index(readers, index, floor.position)
    except (_Fault, RecordError) as error:
        fault = str(error)
    return {"ok": fault is None, "entries": head.position - floor.position, "head": str(head), "fault": fault}


def _parse_head(text: str) -> ChainHead:
    if not (parts := re.fullmatch(r"([0-9]{1,18}):([0-9a-fA-F]{64})", text.strip())):
        raise InvalidInput(f"{text!r} is not a head. Give the whole POSITION:HASH that an earlier check printed.")
    return ChainHead(int(parts[1]), bytes.fromhex(parts[2]))


def _check_chain(readers: Readers, floor: ChainHead, head: ChainHead, listed_unfinished: dict[int, str]) -> None:
    link, unfinished = floor, {}
    while link.position < head.position:
        with readers.lend() as reader:
            rows = reader.execute(
                f"SELECT {readers.columns(with_result=True)}, hash FROM entries"
                " WHERE position > ? AND position <= ? ORDER BY position LIMIT ?",
                (link.position, head.position, _ENTRIES_AT_A_TIME),
            )
            start = link
            try:
                for row in rows:
                    if row[0] != link.position + 1:
                        raise _Fault(_missing(link.position + 1, row[0] - 1))
                    link = link.then(row[:-1])
                    if link.digest != row[-1]:
                        raise _Fault(f"Entry {link.position} does not match its hash: it was edited or moved.")
                    if row[_OUTCOME] in UNFINISHED:
                        unfinished[row[1]] = row[_OUTCOME]
                    else:
                        unfinished.pop(row[1], None)
            finally:
                rows.close()
        if link is start:
            raise _Fault(_missing(link.position + 1, head.position))
    if differing := unfinished.items() ^ listed_unfinished.items():
        raise _Fault(f"The list of unfinished calls was edited: it is wrong about entry {min(differing)[0]}.")


def _missing(first: int, last: int) -> str:
    return f"Entry {first} is missing." if first == last else f"Entries {first} to {last} are missing."


def _check_head(readers: Readers, floor: ChainHead, head: ChainHead, known: ChainHead) -> None:
    if known in (ORIGIN, floor):
        return
    if known.position > head.position:
        raise _Fault(f"The end of the record was cut off. {_missing(head.position + 1, known.position)}")
    if known.position < floor.position:
        raise _Fault(
            f"Entry {known.position} was pruned, with all up to entry {floor.position}, so that head can no longer be "
            "checked. The rest of the chain is whole. Check against a later head."
        )
    with readers.lend() as reader:
        found = reader.execute("SELECT hash FROM entries WHERE position = ?", (known.position,)).fetchone()
    if found != (known.digest,):
        raise _Fault(
            f"Entry {known.position} no longer has the hash of that head: "
            "the chain was rebuilt at or before it, or the head is from another record."
        )


def _check_index(readers: Readers, index: Index, floor: int) -> None:
    """Make every batch again. Python's `hash` is keyed afresh in each process, so its sums cannot be forged."""
    *saved, newest = index.spans()
    sums: Counter[int] = Counter()
    last = floor
    for span in saved:
        if span.first != last + 1 or (batch := rebuild(readers, span.first, span.last)).span != span:
            raise _index_fault(index, last + 1)
        for posting in batch.postings():
            sums[posting[0]] += hash(repr(posting))
        last = span.last
    if newest.first != last + 1:
        raise _index_fault(index, last + 1)
    for block in range((floor + 1) // BLOCK, newest.last // BLOCK + 1):
        if sums[block] != sum(hash(repr(posting)) for posting in index.saved_postings(block, last)):
            raise _index_fault(index, max(block * BLOCK, floor + 1))


def _index_fault(index: Index, position: int) -> _Fault:
    return _Fault(
        f"The chain is whole, but the search index is wrong from entry {position} on, so history may leave rows out. "
        f"Stop Doorward and delete {index.path}; it is rebuilt at the next start."
    )
