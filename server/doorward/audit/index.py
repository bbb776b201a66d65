"""The search index. It has a file of its own, so that writing it never holds up a call, and can always be rebuilt."""

import sqlite3
import threading
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from doorward.audit.batch import BLOCK, LATE_WORD, PREFIX, WORD, Batch, Posting, Span, union, unpack
from doorward.audit.database import Readers, connect, explain, fetch, is_damage, make_private, transaction
from doorward.errors import RecordError

_FORMAT = 1
_SCHEMA = f"""
BEGIN;
CREATE TABLE batches (first INTEGER, last INTEGER PRIMARY KEY, earliest INTEGER, latest INTEGER, hash BLOB);
CREATE TABLE postings (block INTEGER, key TEXT, batch INTEGER, bits, PRIMARY KEY (block, key, batch)) WITHOUT ROWID;
PRAGMA user_version = {_FORMAT};
COMMIT;
"""
_ENTRIES_AT_A_TIME = 512
_LAST_CHARACTER = "\U0010ffff"

Bitmaps = dict[int, int]  # by block


class Index:
    """Full batches are in the file; the newest is in memory, and is read again from the record after a restart."""

    def __init__(self, path: Path, readers: Readers) -> None:
        self.path = path
        self._readers = readers
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._newest = Batch(1)
        self._newest_hash: object = None

    @property
    def position(self) -> int:
        return self._newest.span.last

    def advance(self, floor: int, head: int) -> bool:
        """Index a few more of the entries above `floor`. Whether that has left any up to `head`."""
        with self._file() as file:
            if self._newest_hash != self._hash_at(self.position) and self.position > floor:
                self._discard()  # it describes some other record
                return True
            self._forget(file, floor)
            if self.position < head:
                if self._newest.full:
                    with transaction(file):
                        self._save(file, self._newest)
                    self._newest = Batch(self.position + 1)
                with self._readers.lend() as reader:
                    last = min(head, self._newest.end, self.position + _ENTRIES_AT_A_TIME)
                    self._newest.read(reader, last, stop_when_full=True)
                self._newest_hash = self._hash_at(self.position)
            return self.position < head

    def catch_up(self, floor: int, head: int) -> None:
        while self.advance(floor, head):
            pass

    def match(self, found: Bitmaps, choices: list[list[str]], terms: list[tuple[str, bool]]) -> Bitmaps:
        """Narrow `found` to the bits with one key of each choice, and each term, whole or as a prefix."""
        for keys in choices:
            found = _common(found, *(self._lookup(found, key, key) for key in keys))
        for term, is_prefix in terms:
            crowded = self._lookup(found, PREFIX + term, PREFIX + term) if is_prefix else {}
            word, late_word, rest = WORD + term, LATE_WORD + term, _LAST_CHARACTER if is_prefix else ""
            words = self._lookup(found.keys() - crowded.keys(), word, word + rest)
            found = _common(found, crowded, words, self._lookup(found, late_word, late_word + rest))
        return found

    def spans(self) -> list[Span]:
        """Of every batch, oldest first. The last is the one in memory."""
        with self._file() as file:
            saved = fetch(file, "first, last, earliest, latest", "batches")
            return [*map(Span._make, sorted(saved)), self._newest.span]

    def saved_postings(self, block: int, through: int) -> list[Posting]:
        with self._file() as file:
            # A batch above `through` is one that was saved meanwhile, or else must not be overlooked.
            return file.execute(
                "SELECT * FROM postings WHERE block = ? AND batch NOT IN (SELECT last FROM batches WHERE last > ?)",
                (block, through),
            ).fetchall()

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
                self._connection = None

    def _lookup(self, blocks: Collection[int], low: str, high: str) -> Bitmaps:
        """The union of the keys from `low` to `high`, in each of `blocks` that has any."""
        found: Bitmaps = defaultdict(int)
        if not blocks:
            return found
        with self._file() as file:
            columns = "block, CASE typeof(bits) WHEN 'integer' THEN bits ELSE hex(bits) END"
            rest = f"postings WHERE block IN ({', '.join(map(str, blocks))}) AND key BETWEEN ? AND ?"
            for block, packed in fetch(file, columns, rest, low, high):
                found[block] |= unpack(packed)
            for block in self._newest.bitmaps.keys() & blocks:
                if bits := self._newest.lookup(block, low, high):
                    found[block] |= bits
        return found

    @contextmanager
    def _file(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                yield self._connection or self._open()
            except (sqlite3.Error, OSError) as error:
                if not is_damage(error):
                    raise explain(error, self.path) from error
                self._discard()
                raise RecordError("The search index was damaged and is being rebuilt. Try again.") from error

    def _open(self) -> sqlite3.Connection:
        make_private(self.path)
        self._connection = file = connect(self.path, "rw")
        try:
            if not self.path.stat().st_size:
                file.executescript(_SCHEMA)
            (version,) = file.execute("PRAGMA user_version").fetchone()
            saved = file.execute("SELECT last, hash FROM batches ORDER BY last DESC LIMIT 1").fetchone()
            file.execute("PRAGMA secure_delete = ON")
        except sqlite3.Error as error:
            self.close()
            if not is_damage(error) and error.sqlite_errorcode != sqlite3.SQLITE_ERROR:
                raise
            version = None
        if version != _FORMAT:
            self._discard()
            return self._open()
        last, self._newest_hash = saved or (0, None)
        self._newest = Batch(last + 1)
        return file

    def _discard(self) -> None:
        self.close()
        self.path.unlink(missing_ok=True)
        self._newest, self._newest_hash = Batch(1), None

    def _forget(self, file: sqlite3.Connection, floor: int) -> None:
        """Drop what was pruned. The batch that holds the floor is made again from the entries that are left."""
        if file.execute("SELECT 1 FROM batches WHERE last <= ? AND first <= ?", (floor + BLOCK, floor)).fetchone():
            block = (floor + 1) // BLOCK
            with transaction(file):
                (last,) = file.execute("SELECT max(last) FROM batches WHERE first <= ?", (floor,)).fetchone()
                file.execute("DELETE FROM postings WHERE block < ?", (block,))
                file.execute("DELETE FROM postings WHERE block = ? AND batch <= ?", (block, last))
                file.execute("DELETE FROM batches WHERE first <= ?", (floor,))
                if last > floor:
                    self._save(file, rebuild(self._readers, floor + 1, last))
        if self._newest.span.first <= floor:
            self._newest = Batch(floor + 1)
            self._newest_hash = self._hash_at(floor)

    def _save(self, file: sqlite3.Connection, batch: Batch) -> None:
        file.executemany("REPLACE INTO postings VALUES (?, ?, ?, ?)", batch.postings())
        file.execute("INSERT INTO batches VALUES (?, ?, ?, ?, ?)", (*batch.span, self._hash_at(batch.span.last)))

    def _hash_at(self, position: int) -> object:
        with self._readers.lend() as reader:
            return reader.execute("SELECT max(hash) FROM entries WHERE position = ?", (position,)).fetchone()[0]


def rebuild(readers: Readers, first: int, last: int) -> Batch:
    batch = Batch(first)
    with readers.lend() as reader:
        batch.read(reader, last, stop_when_full=False)
    return batch


def _common(found: Bitmaps, *any_of: Bitmaps) -> Bitmaps:
    narrowed = {block: bits & union(other.get(block, 0) for other in any_of) for block, bits in found.items()}
    return {block: bits for block, bits in narrowed.items() if bits}
