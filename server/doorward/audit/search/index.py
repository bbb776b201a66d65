"""The search index. It has a file of its own, so that writing it never holds up a call, and can always be rebuilt."""

import sqlite3
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TypeVar

from doorward.audit.database import SMALL_CACHE, Readers, connect, explain, fetch, is_damage, make_private, transaction
from doorward.audit.entries import encode
from doorward.audit.pacing import give_way
from doorward.audit.search.batch import ANY_TEXT, LATE_WORD, PREFIX, STEM, WORD, BatchSpan, IndexBatch, Posting
from doorward.audit.search.bitmaps import BLOCK, Bitmaps, common, unpack
from doorward.audit.search.terms import stem_of
from doorward.audit.totals.rollups import ROLLUPS_TABLE, make_rollup, runs_ending
from doorward.errors import RecordError
from doorward.words import catalogs_checksum, phrase

_LAYOUT = 4
# An index of any other format is made again. It holds the summaries' translated words, so it depends on those too.
_FORMAT = (_LAYOUT + catalogs_checksum()) % (1 << 31)
_SCHEMA = f"""
BEGIN;
CREATE TABLE batches (first INTEGER, last INTEGER PRIMARY KEY, earliest INTEGER, latest INTEGER, hash BLOB);
CREATE TABLE postings (block INTEGER, key TEXT, batch INTEGER, bits, PRIMARY KEY (block, key, batch)) WITHOUT ROWID;
{ROLLUPS_TABLE};
PRAGMA user_version = {_FORMAT};
COMMIT;
"""
_ENTRIES_AT_A_TIME = 1024
_POSTINGS_AT_A_TIME = 200
# Always this many. The connection would keep a compiled statement for each other number, 5 MB in all.
_SAVE_POSTINGS = "REPLACE INTO postings VALUES " + ", ".join(["(?, ?, ?, ?)"] * _POSTINGS_AT_A_TIME)
_LAST_CHARACTER = "\U0010ffff"

T = TypeVar("T")


class IndexView(NamedTuple):
    """The index as it stood at one moment. It answers for the entries up to `position`, and must be asked no more."""

    file: Readers
    newest: IndexBatch
    newest_span: BatchSpan
    record_hash: object  # of the entry at `position`, which tells whether this is the index of today's record

    @property
    def position(self) -> int:
        return self.newest_span.last

    def with_any(self, found: Bitmaps, keys: list[str]) -> Bitmaps:
        return common(found, *(self._lookup(found, key, key) for key in keys))

    def with_any_start(self, found: Bitmaps, starts: list[str]) -> Bitmaps:
        return common(found, *(self._lookup(found, start, start + _LAST_CHARACTER) for start in starts))

    def with_terms(self, found: Bitmaps, terms: list[tuple[str, bool]]) -> Bitmaps:
        """Those of `found` that may have every term, each whole or as a prefix."""
        any_text = self._lookup(found, ANY_TEXT, ANY_TEXT)
        for term, is_prefix in terms:
            crowded, rest = {}, ""
            if is_prefix:
                crowded, rest = self._lookup(found, PREFIX + term, PREFIX + term), _LAST_CHARACTER
            words = self._lookup(found.keys() - crowded.keys(), WORD + term, WORD + term + rest)
            late_words = self._lookup(found, LATE_WORD + term, LATE_WORD + term + rest)
            stem = STEM + stem_of(term)
            long_texts = self._lookup(found, stem, stem + rest)
            found = common(found, crowded, words, late_words, long_texts, any_text)
        return found

    def spans(self) -> list[BatchSpan]:
        """Of every batch, oldest first. The last is the one in memory."""
        with self.file.lend() as reader:
            saved = fetch(reader, "first, last, earliest, latest", "batches WHERE last < ?", self.newest_span.first)
        return [*map(BatchSpan._make, sorted(saved)), self.newest_span]

    def saved_postings(self, block: int, through: int) -> list[Posting]:
        with self.file.lend() as reader:
            # Leaves out batches saved since `through`, but not a posting that claims a batch which does not exist.
            return reader.execute(
                "SELECT * FROM postings WHERE block = ? AND batch NOT IN (SELECT last FROM batches WHERE last > ?)",
                (block, through),
            ).fetchall()

    def _lookup(self, blocks: Collection[int], low: str, high: str) -> Bitmaps:
        """The union of the keys from `low` to `high`, in each of `blocks` that has any."""
        found: Bitmaps = defaultdict(int)
        if not blocks:
            return found
        columns = "block, CASE typeof(bits) WHEN 'integer' THEN bits ELSE hex(bits) END"
        rest = "postings WHERE block IN (SELECT value FROM json_each(?)) AND key BETWEEN ? AND ?"
        with self.file.lend() as reader:
            for block, packed in fetch(reader, columns, rest, encode(list(blocks)), low, high):
                found[block] |= unpack(packed)
                give_way()
        for block in blocks:
            bits = self.newest.lookup(block, low, high)
            if bits:
                found[block] |= bits
        return found


class SearchIndex:
    """Full batches are in the file; the newest is in memory, and is read again from the record after a restart.

    Only those who extend it take its lock. A query uses the latest `view`, so it never waits for them.
    """

    def __init__(self, path: Path, record: Readers) -> None:
        self.path = path
        self._record = record
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self.view = self._empty_view()

    def ask(self, question: Callable[[IndexView], T]) -> T:
        """Puts `question` to the latest view, or to one that covers nothing if that cannot be relied on."""
        view = self.view
        with suppress(RecordError):
            if view.record_hash == self._hash_at(view.position):
                answer = question(view)
                if self.view.file is view.file:  # otherwise the file was discarded under the question
                    return answer
        return question(self._empty_view())

    def is_behind(self, head: int) -> bool:
        return self.view.position != head or self.view.file.damage is not None

    def advance(self, floor: int, head: int) -> bool:
        """Index a few more of the entries above `floor`. Whether that has left any up to `head`."""
        with self._file() as file:
            view = self.view
            is_of_another_record = view.position > floor and view.record_hash != self._hash_at(view.position)
            if is_of_another_record or view.file.damage:
                self._discard()
                return True
            self._forget(file, floor)
            if self.view.position < head:
                self._extend(file, floor, head)
            return self.view.position < head

    def catch_up(self, floor: int, head: int) -> None:
        while self.advance(floor, head):
            pass

    def close(self) -> None:
        with self._lock:
            self.view.file.close()
            if self._connection:
                self._connection.close()
                self._connection = None

    def _extend(self, file: sqlite3.Connection, floor: int, head: int) -> None:
        newest = self.view.newest
        if newest.full:
            with transaction(file):
                self._save(file, newest)
            newest = IndexBatch(newest.span.last + 1)
            self._publish(newest)
        last = min(head, newest.end, newest.span.last + _ENTRIES_AT_A_TIME)
        newest.extend(self._record, last, may_stop_early=True)
        for run in runs_ending(self.view.position, newest.span.last, floor):
            file.execute("REPLACE INTO rollups VALUES (?, ?, ?, ?, ?)", make_rollup(self._record, file, run))
        self._publish(newest)

    def _publish(self, newest: IndexBatch) -> None:
        self.view = IndexView(self.view.file, newest, newest.span, self._hash_at(newest.span.last))

    def _empty_view(self) -> IndexView:
        nothing = IndexBatch(1)
        return IndexView(Readers(self.path), nothing, nothing.span, None)

    @contextmanager
    def _file(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                yield self._connection or self._open()
            except (sqlite3.Error, OSError) as error:
                if not is_damage(error):
                    raise explain(error, self.path) from error
                self._discard()
                raise RecordError(phrase("The search index was damaged and is being rebuilt. Try again.")) from error

    def _open(self) -> sqlite3.Connection:
        make_private(self.path)
        self._connection = file = connect(self.path, "rw")
        try:
            if not self.path.stat().st_size:
                file.executescript(_SCHEMA)
            (version,) = file.execute("PRAGMA user_version").fetchone()
            saved = file.execute("SELECT last, hash FROM batches ORDER BY last DESC LIMIT 1").fetchone()
            # With a write-ahead log, queries go on while a batch is being saved.
            file.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 0;"
                f"PRAGMA secure_delete = ON; {SMALL_CACHE}"
            )
            # Nothing shows that the rollups past the last batch are of this record. They are made again with it.
            file.execute("DELETE FROM rollups WHERE last > (SELECT ifnull(max(last), 0) FROM batches)")
        except sqlite3.Error as error:
            self.close()
            if not is_damage(error) and error.sqlite_errorcode != sqlite3.SQLITE_ERROR:
                raise
            version = None
        if version != _FORMAT:
            self._discard()
            return self._open()
        last, record_hash = saved or (0, None)
        newest = IndexBatch(last + 1)
        self.view = IndexView(self.view.file, newest, newest.span, record_hash)
        return file

    def _discard(self) -> None:
        discarded, self.view = self.view, self._empty_view()  # first, so that a query under way can tell
        discarded.file.close()
        self.close()
        for side in ("", "-wal", "-shm"):
            Path(f"{self.path}{side}").unlink(missing_ok=True)

    def _forget(self, file: sqlite3.Connection, floor: int) -> None:
        """Drop what was pruned. The batch that holds the floor is made again from the entries that are left."""
        has_dropped = file.execute("DELETE FROM rollups WHERE first <= ?", (floor,)).rowcount > 0
        if file.execute("SELECT 1 FROM batches WHERE last <= ? AND first <= ?", (floor + BLOCK, floor)).fetchone():
            block = (floor + 1) // BLOCK
            with transaction(file):
                (last,) = file.execute("SELECT max(last) FROM batches WHERE first <= ?", (floor,)).fetchone()
                file.execute("DELETE FROM postings WHERE block < ?", (block,))
                file.execute("DELETE FROM postings WHERE block = ? AND batch <= ?", (block, last))
                file.execute("DELETE FROM batches WHERE first <= ?", (floor,))
                if last > floor:
                    self._save(file, rebuild(self._record, floor + 1, last))
            has_dropped = True
        if has_dropped:
            file.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()  # or the pruned words would stay on the disk
        if self.view.newest_span.first <= floor:
            self._publish(IndexBatch(floor + 1))

    def _save(self, file: sqlite3.Connection, batch: IndexBatch) -> None:
        # Many to a statement: each statement gives up Python's global lock, and must wait to get it back.
        postings = batch.postings()
        while some := list(islice(postings, _POSTINGS_AT_A_TIME)):
            some += some[-1:] * (_POSTINGS_AT_A_TIME - len(some))  # a row that is saved again replaces itself
            file.execute(_SAVE_POSTINGS, list(chain.from_iterable(some)))
        file.execute("INSERT INTO batches VALUES (?, ?, ?, ?, ?)", (*batch.span, self._hash_at(batch.span.last)))

    def _hash_at(self, position: int) -> object:
        with self._record.lend() as reader:
            return reader.execute("SELECT max(hash) FROM entries WHERE position = ?", (position,)).fetchone()[0]


def rebuild(record: Readers, first: int, last: int) -> IndexBatch:
    batch = IndexBatch(first)
    batch.extend(record, last, may_stop_early=False)
    return batch
