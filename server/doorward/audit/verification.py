"""Checking the chain, and everything derived from it that history relies on."""

import re
from collections import Counter
from pathlib import Path

from doorward.api.messages import Verification
from doorward.audit.chain import Chain
from doorward.audit.database import FORMAT, Readers, RecordDamaged, read_floor, read_head, transaction
from doorward.audit.entries import ORIGIN, OUTCOME_COLUMN, UNFINISHED, ChainHead
from doorward.audit.search.bitmaps import BLOCK
from doorward.audit.search.index import SearchIndex, rebuild
from doorward.audit.totals.rollups import make_rollup, runs_ending
from doorward.errors import InvalidInput, RecordError
from doorward.words import phrase

_ENTRIES_AT_A_TIME = 4096  # a long read would keep the write-ahead log from being emptied


class _RecordAltered(RecordError):
    """Something that the check has found."""


def verify(chain: Chain, readers: Readers, index: SearchIndex, against: str | None, *, may_index: bool) -> Verification:
    earlier = [] if against is None else [_parse_head(against)]
    written = chain.head  # catches a tail that was cut, or a chain rebuilt, while the daemon ran
    floor = head = ORIGIN
    fault = None
    readers.close()  # a connection that has been used answers from its cache, whatever has become of the file
    try:
        if chain.problem and not written.position:
            raise _RecordAltered(chain.problem)
        with readers.lend() as reader, transaction(reader):
            floor, head = read_floor(reader), read_head(reader)
            unfinished = dict(reader.execute("SELECT id, outcome FROM unfinished"))
        _check_chain(readers, floor, head, unfinished)
        for known in (*earlier, written):
            _check_head(readers, floor, head, known)
        with readers.lend() as reader:
            readers.check(reader, "integrity_check")
        index.catch_up(floor.position, head.position if may_index else 0)
        _check_index(readers, index, floor.position)
    except RecordError as error:
        fault = error.message
    return {"ok": fault is None, "entries": head.position - floor.position, "head": str(head), "fault": fault}


def verify_copy(path: Path, heads: list[str]) -> Verification:
    """For a file that nothing writes to and that has no search index, as in a backup. It must hold all of `heads`."""
    earlier = [_parse_head(each) for each in heads]
    readers = Readers(path)
    floor = head = ORIGIN
    fault: str | None = None
    try:
        with readers.lend() as reader:
            (readers.format,) = reader.execute("PRAGMA user_version").fetchone()
            if readers.format > FORMAT:
                raise _RecordAltered(phrase("It is from a newer Doorward. Upgrade Doorward to use it."))
            # A trigger could change or drop each entry that is written later.
            if reader.execute("SELECT 1 FROM sqlite_master WHERE type NOT IN ('table', 'index')").fetchall():
                raise _RecordAltered(phrase("It holds a trigger or a view, which Doorward never makes."))
            readers.check(reader, "integrity_check")
            floor, head = read_floor(reader), read_head(reader)
            unfinished = dict(reader.execute("SELECT id, outcome FROM unfinished"))
        _check_chain(readers, floor, head, unfinished)
        for known in earlier:
            _check_head(readers, floor, head, known)
    except RecordDamaged:
        fault = phrase("Its file is damaged.")
    except RecordError as error:
        fault = error.message
    finally:
        readers.close()
    return {"ok": fault is None, "entries": head.position - floor.position, "head": str(head), "fault": fault}


def _parse_head(text: str) -> ChainHead:
    parts = re.fullmatch(r"([0-9]{1,18}):([0-9a-fA-F]{64})", text.strip())
    if not parts:
        raise InvalidInput(
            phrase("{text} is not a head. Give the whole POSITION:HASH that an earlier check printed.", text=repr(text))
        )
    return ChainHead(int(parts[1]), bytes.fromhex(parts[2]))


def _check_chain(readers: Readers, floor: ChainHead, head: ChainHead, listed_unfinished: dict[int, str]) -> None:
    checked, unfinished = floor, {}
    while checked.position < head.position:
        with readers.lend() as reader:
            rows = reader.execute(
                f"SELECT {', '.join(readers.columns())}, hash FROM entries"
                " WHERE position > ? AND position <= ? ORDER BY position LIMIT ?",
                (checked.position, head.position, _ENTRIES_AT_A_TIME),
            )
            start = checked
            try:
                for row in rows:
                    if row[0] != checked.position + 1:
                        raise _RecordAltered(_missing(checked.position + 1, row[0] - 1))
                    checked = checked.then(row[:-1])
                    if checked.digest != row[-1]:
                        raise _RecordAltered(
                            phrase(
                                "Entry {position} does not match its hash: it was edited or moved.",
                                position=checked.position,
                            )
                        )
                    if row[OUTCOME_COLUMN] in UNFINISHED:
                        unfinished[row[1]] = row[OUTCOME_COLUMN]
                    else:
                        unfinished.pop(row[1], None)
            finally:
                rows.close()
        if checked is start:
            raise _RecordAltered(_missing(checked.position + 1, head.position))
    differing = unfinished.items() ^ listed_unfinished.items()
    if differing:
        raise _RecordAltered(
            phrase(
                "The list of unfinished calls was edited: it is wrong about entry {position}.",
                position=min(differing)[0],
            )
        )


def _missing(first: int, last: int) -> str:
    if first == last:
        return phrase("Entry {position} is missing.", position=first)
    return phrase("Entries {first} to {last} are missing.", first=first, last=last)


def _check_head(readers: Readers, floor: ChainHead, head: ChainHead, known: ChainHead) -> None:
    if known in (ORIGIN, floor):
        return
    if known.position > head.position:
        raise _RecordAltered(
            phrase("The end of the record was cut off. {missing}", missing=_missing(head.position + 1, known.position))
        )
    if known.position < floor.position:
        raise _RecordAltered(
            phrase(
                "Entry {position} was pruned, with all up to entry {floor}, so that head can no longer be "
                "checked. The rest of the chain is whole. Check against a later head.",
                position=known.position,
                floor=floor.position,
            )
        )
    with readers.lend() as reader:
        found = reader.execute("SELECT hash FROM entries WHERE position = ?", (known.position,)).fetchone()
    if found != (known.digest,):
        raise _RecordAltered(
            phrase(
                "Entry {position} no longer has the hash of that head: "
                "the chain was rebuilt at or before it, or the head is from another record.",
                position=known.position,
            )
        )


def _check_index(readers: Readers, index: SearchIndex, floor: int) -> None:
    """Make every batch again. Python's `hash` is keyed afresh in each process, so its sums cannot be forged."""
    view = index.view
    view.file.close()  # as for the record, so that nothing is answered from a cache
    *saved, newest = view.spans()
    sums: Counter[int] = Counter()
    last = floor
    for span in saved:
        if span.first != last + 1:
            raise _index_fault(index, last + 1)
        batch = rebuild(readers, span.first, span.last)
        if batch.span != span:
            raise _index_fault(index, last + 1)
        for posting in batch.postings():
            sums[posting[0]] += hash(repr(posting))
        last = span.last
    if newest.first != last + 1:
        raise _index_fault(index, last + 1)
    for block in range((floor + 1) // BLOCK, newest.last // BLOCK + 1):
        if sums[block] != sum(hash(repr(posting)) for posting in view.saved_postings(block, last)):
            raise _index_fault(index, max(block * BLOCK, floor + 1))
    for run in runs_ending(floor, newest.last, floor):
        with view.file.lend() as file:
            rollups = file.execute("SELECT * FROM rollups WHERE first = ? AND last = ?", run).fetchall()
            if rollups and rollups != [make_rollup(readers, file, run)]:
                raise _index_fault(index, run.first)


def _index_fault(index: SearchIndex, position: int) -> _RecordAltered:
    return _RecordAltered(
        phrase(
            "The chain is whole, but the search index is wrong from entry {position} on, "
            "so history may leave rows out. "
            "Stop Doorward and delete {path}; it is rebuilt at the next start.",
            position=position,
            path=str(index.path),
        )
    )
