"""The only writer of the record's file."""

import asyncio
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from doorward.api.messages import Kind, Outcome
from doorward.audit.database import (
    FORMAT,
    MIGRATIONS,
    SCHEMA,
    SMALL_CACHE,
    Readers,
    RecordDamaged,
    connect,
    explain,
    fetch,
    make_private,
    read_floor,
    read_head,
    transaction,
)
from doorward.audit.disk import FreeSpace
from doorward.audit.entries import (
    COLUMNS,
    ORIGIN,
    OUTCOME_COLUMN,
    UNFINISHED,
    CallStep,
    ChainEntry,
    ChainHead,
    RecordedCall,
    Step,
    encode,
    encode_extra,
    well_formed,
)
from doorward.errors import RecordError
from doorward.words import phrase

_ROW = f"({'?, ' * len(ChainEntry._fields)}?)"
INSERT = f"INSERT INTO entries ({COLUMNS}, hash) VALUES {_ROW}"
# One statement for all the calls of a commit: each gives up Python's global lock, and must wait to get it back.
_NOTE_UNFINISHED = (
    "REPLACE INTO unfinished SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]') FROM json_each(?)"
)
_NOTE_FINISHED = "DELETE FROM unfinished WHERE id IN (SELECT value FROM json_each(?))"
_LATEST_STEP = "(SELECT max(position) FROM entries AS step WHERE step.id = call.position AND step.kind IS NULL)"
_TOUCH = f"PRAGMA user_version = {FORMAT}"  # a write that changes nothing
_NO_CALL = (None,) * 11  # a later step leaves the columns from `kind` to `arguments` empty
_ESSENTIAL_EVENTS = ("permission", "token", "daemon")  # written even when the disk is low on space
_ENTRY_OVERHEAD_BYTES = 6000  # the log gains whole pages
_ROW_BYTES = 200  # what an entry takes for good beside its texts: numbers, its hash and its place in indexes
_DELETING_SECONDS = 0.005  # writes wait meanwhile
_LOCKED_OUT_SECONDS = 0.05  # the event loop waits this long for another program's lock
_CHECKED_ON_OPENING_BYTES = 64 << 20  # damage in a larger file is found by the read that meets it, or by `verify`
_LOG_KEPT_BYTES = 32 << 20
_STOPPED_RUNNING = Step(
    "unknown", note=phrase("Doorward stopped while this call was running. It may have taken effect.")
)
_STOPPED_WAITING = Step("expired", note=phrase("Doorward stopped before this call ran."))

WillGoOn = Callable[[int, Outcome], bool]  # of an unfinished call, given its id and its last outcome
_Content = tuple[Any, ...]  # an entry's columns from `kind` on
_NewEntry = tuple[int | None, _Content]  # with the id of its call, for a later step


class Chain:
    """Appends entries. After any fault the next use tries again, and opens the file anew if it has to."""

    def __init__(self, path: Path, readers: Readers, space: FreeSpace, will_go_on: WillGoOn) -> None:
        self._will_go_on = will_go_on
        self.head = ORIGIN
        self.floor = ORIGIN  # the last entry that was pruned
        self.problem: str | None = None  # why the last write failed
        self._space = space
        self.unsaved_bytes = 0  # roughly what the write-ahead log has gained since the last checkpoint
        self._path = path
        self._log_path = Path(f"{path}-wal")
        self._sync_thread = ThreadPoolExecutor(1, "record-sync")  # its own, so that no read can be in a sync's way
        self._readers = readers
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._inode = 0
        self._openings = 0
        self._refused: tuple[object, RecordError] | None = None  # the state of a file that is no use, and why
        self._found_sound: object = None  # the state of the file when it passed its check, which a retry then skips
        self._closed = False

    def add_steps(self, steps: Sequence[CallStep]) -> range:
        """In one commit, so all of them or none. Gives their positions."""
        entries: list[_NewEntry] = []
        is_essential = True
        for call, step in steps:
            if isinstance(call, int):
                entries.append((call, (*_NO_CALL, *_stored(step))))
                # How a call ended is always worth the space. A step towards running it is not.
                is_essential = is_essential and step.outcome not in UNFINISHED
            else:
                entries.append((None, _opening(call, step)))
                is_essential = False
        last = self._write(entries, essential=is_essential)
        if self._space.is_tight:
            for (call, _), (_, content) in zip(steps, entries, strict=True):
                if not isinstance(call, int):
                    size = sum(len(text.encode(errors="replace")) for text in content if isinstance(text, str))
                    self._space.charge(call.client, _ROW_BYTES + size)
        return range(last - len(entries) + 1, last + 1)

    def add_event(
        self,
        kind: Kind,
        summary: str,
        client: str | None = None,
        source: str | None = None,
        targets: tuple[str, ...] = (),
        details: dict[str, Any] | None = None,
        facts: dict[str, Any] | None = None,
        note: str | None = None,
        fingerprint: str | None = None,
    ) -> int:
        about = (kind, client, None, fingerprint, source, None, None, None, encode(targets), summary)
        content = (*about, encode(details or {}), None, None, None, note, None, encode_extra(summary, facts))
        return self._write([(None, content)], essential=kind in _ESSENTIAL_EVENTS)

    def mark_pruned(self, through: ChainHead, summary: str) -> None:
        """Record that entries up to `through` are pruned. From then on they count as gone, deleted yet or not."""
        details = {"through": through.position, "hash": through.digest.hex()}
        self.add_event("daemon", summary, details=details, note="pruned")
        self.floor = through

    def delete_pruned(self) -> bool:
        """Delete some of what was pruned. Whether there may be more."""
        oldest = "DELETE FROM entries WHERE position = (SELECT min(position) FROM entries) AND position <= ?"
        with self._writer() as connection, transaction(connection):
            # Bounded by time, not by count: an entry is overwritten as it is deleted, and may hold megabytes.
            deadline = time.monotonic() + _DELETING_SECONDS
            while connection.execute(oldest, (self.floor.position,)).rowcount:
                self.unsaved_bytes += 1024
                if time.monotonic() > deadline:
                    self.unsaved_bytes += 1 << 20
                    return True
        return False

    def edition(self) -> int:
        """How many times the file has been opened, after opening it if need be."""
        if not self._connection or self._readers.damage:
            with self._writer():
                pass
        return self._openings

    def check(self) -> None:
        """Open the file if need be, notice if it was moved or found damaged, and see if a fault has passed."""
        with self._lock:
            if self._connection and self._moved():
                with suppress(sqlite3.Error):  # the log belongs to the file that has gone, not to its successor
                    self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
                self._disconnect()
        with self._writer() as connection:
            if self.problem:
                connection.execute(_TOUCH)
                self.problem = None

    async def sync(self) -> None:
        """Takes no lock unless it fails, so writes go on meanwhile. Only `fsync` itself runs in the thread.

        Each further system call there would have to win Python's global lock back from the busy event loop.
        """
        if not self._connection:
            raise RecordError(self.problem or phrase("The record is closed."))
        # What has left the log was synced by the checkpoint that moved it. SQLite holds no lock on the log's file.
        try:
            if self._moved():
                raise RecordError(
                    phrase("The record {path} was moved or deleted while in use. Try again.", path=str(self._path))
                )
            with self._log_path.open("rb", buffering=0) as log:
                await asyncio.get_running_loop().run_in_executor(self._sync_thread, os.fsync, log.fileno())
        except (OSError, RecordError) as error:
            with self._lock:
                raise self._fail(error) from error

    def checkpoint(self) -> None:
        """Move the log into the database. Writers wait only for what they added while the bulk was being moved."""
        if not self._connection or self._readers.damage:
            return
        self.unsaved_bytes = 0
        try:
            with closing(connect(self._path, "rw", 0)) as mover:
                for _ in range(3):
                    mover.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
                    if self.unsaved_bytes < 1 << 18:
                        break
                    self.unsaved_bytes = 0
                with self._lock:
                    mover.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
                    if self._connection:
                        # The first write after a checkpoint restarts the log with an fsync: spare the callers that.
                        self._connection.execute(_TOUCH)
        except sqlite3.Error as error:
            with self._lock:
                raise self._fail(error) from error

    def close(self) -> None:
        self._sync_thread.shutdown()
        with self._lock:
            self._closed = True
            if self._connection and not self._readers.damage:
                self._readers.close()
                self._connection.close()  # as the last connection, it folds the log into the database
                self._connection = None
            self._disconnect()

    def _write(self, entries: list[_NewEntry], *, essential: bool) -> int:
        """Gives the last one's position."""
        size = _ENTRY_OVERHEAD_BYTES * len(entries)
        for _, content in entries:
            arguments, _, _, _, _, result, extra = content[-7:]
            for text in arguments, result, extra:
                if text:
                    size += len(text) if text.isascii() else 3 * len(text)
        if not essential:
            self._space.claim(size)
        with self._lock:  # not `_writer`: a generator costs too much on every call's path
            try:
                self._append(self._ready(), entries)
            except (sqlite3.Error, OSError) as error:
                raise self._fail(error) from error
            self.problem = None
            self.unsaved_bytes += size
            return self.head.position

    @contextmanager
    def _writer(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                yield self._ready()
            except (sqlite3.Error, OSError) as error:
                raise self._fail(error) from error

    def _append(self, connection: sqlite3.Connection, entries: list[_NewEntry]) -> None:
        head, now = self.head, round(time.time() * 1e6)
        values: list[Any] = []
        unfinished, finished = [], []
        latest_steps = _latest_steps(connection, [call_id for call_id, _ in entries if call_id is not None])
        for call_id, content in entries:
            position = head.position + 1
            follows = None if call_id is None else latest_steps[call_id]
            fields = (position, call_id or position, follows, now, *content)
            try:
                head = head.then(fields)
            except ValueError:  # a lone surrogate
                fields = tuple(well_formed(field) if isinstance(field, str) else field for field in fields)
                head = head.then(fields)
            values += fields
            values.append(head.digest)
            if fields[OUTCOME_COLUMN] in UNFINISHED:
                unfinished.append((call_id or position, fields[OUTCOME_COLUMN]))
            elif call_id is not None:
                finished.append(call_id)
        insert = INSERT + f", {_ROW}" * (len(entries) - 1)
        if unfinished or finished:
            with transaction(connection):
                connection.execute(insert, values)
                if unfinished:
                    connection.execute(_NOTE_UNFINISHED, (encode(unfinished),))
                if finished:
                    connection.execute(_NOTE_FINISHED, (encode(finished),))
        else:  # as for plain reads: one statement, which is its own transaction
            connection.execute(insert, values)
        self.head = head

    def _ready(self) -> sqlite3.Connection:
        """The connection, opened if need be. A file that was found damaged is not tried again until it changes."""
        if self._connection and not self._readers.damage:
            return self._connection
        if self._closed:
            raise RecordError(phrase("The record is closed."))
        if self._connection and self._readers.damage:
            raise self._fail(self._readers.damage)
        if self._refused and self._refused[0] == self._file_state():
            raise RecordError(self._refused[1].message)
        try:
            return self._open()
        except (sqlite3.Error, OSError, RecordError) as error:
            self._disconnect()
            raise self._fail(error) from error

    def _open(self) -> sqlite3.Connection:
        self._readers.close()
        self._refused = self._readers.damage = None
        make_private(self._path)
        is_new = self._inspect()
        if is_new:
            self.head = self.floor = ORIGIN
            self._readers.format = FORMAT
        self._connection = connection = connect(self._path, "rw", _LOCKED_OUT_SECONDS)
        self._inode = self._path.stat().st_ino
        self._openings += 1
        connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 0;"
            f"PRAGMA journal_size_limit = {_LOG_KEPT_BYTES}; PRAGMA secure_delete = ON; {SMALL_CACHE}"
        )
        while self._readers.format < FORMAT:
            connection.executescript(MIGRATIONS[self._readers.format])
            self._readers.format += 1
        connection.executescript(SCHEMA if is_new else _TOUCH)
        self._settle_unfinished(connection)
        return connection

    def _settle_unfinished(self, connection: sqlite3.Connection) -> None:
        """Calls that were open when the file was last in use will get no other step, unless they are queued."""
        left = "SELECT * FROM unfinished WHERE (SELECT kind FROM entries WHERE position = unfinished.id) = 'call'"
        for call_id, outcome in connection.execute(left).fetchall():
            if self._will_go_on(call_id, outcome):
                continue
            step = _STOPPED_RUNNING if outcome == "running" else _STOPPED_WAITING
            self._append(connection, [(call_id, (*_NO_CALL, *_stored(step)))])

    def _inspect(self) -> bool:
        """Whether the file is new. Looks through a read-only connection, which cannot change a damaged one."""
        size = self._path.stat().st_size
        if not size:
            return True
        with self._readers.lend() as reader:
            (version,) = reader.execute("PRAGMA user_version").fetchone()
            tables = {name for (name,) in reader.execute("SELECT name FROM sqlite_master")}
            if version > FORMAT:
                raise RecordError(
                    phrase(
                        "The record {path} has format {version}, from a newer Doorward. Upgrade Doorward to use it.",
                        path=str(self._path),
                        version=version,
                    )
                )
            if not tables and not version:
                return True
            if version < 1 or not tables >= {"entries", "unfinished", "steps", "prunings"}:
                raise RecordDamaged(self._path, phrase("it lacks the record's tables"))
            if size <= _CHECKED_ON_OPENING_BYTES and self._found_sound != self._file_state():
                self._readers.check(reader, "quick_check")
                self._found_sound = self._file_state()
            self._readers.format = version
            self.head, self.floor = read_head(reader), read_floor(reader)  # history is readable even if writing fails
        return False

    def _fail(self, error: Exception) -> RecordError:
        fault = explain(error, self._path)
        if isinstance(fault, RecordDamaged):
            self._disconnect()
            self._refused = (self._file_state(), fault)
        elif isinstance(error, sqlite3.IntegrityError):  # somebody else has appended: read the head again
            self._disconnect()
        self.problem = fault.message
        return fault

    def _disconnect(self) -> None:
        """Close without touching the file: only the last connection checkpoints, and a read-only one cannot."""
        connection, self._connection = self._connection, None
        if connection:
            with suppress(sqlite3.Error), closing(connect(self._path, "ro", 0)) as last:
                last.execute("PRAGMA user_version").fetchall()
                connection.close()
            connection.close()
        self._readers.close()

    def _moved(self) -> bool:
        try:
            return self._path.stat().st_ino != self._inode
        except FileNotFoundError:
            return True
        except OSError:
            return False

    def _file_state(self) -> object:
        with suppress(OSError):
            found = self._path.stat()
            return found.st_ino, found.st_size, found.st_mtime_ns
        return None


def _opening(call: RecordedCall, step: Step) -> _Content:
    targets = encode(call.targets) if call.targets else None
    if call.facts:
        step = step._replace(facts=call.facts | (step.facts or {}))
    return ("call", *call[:7], targets, call.summary, encode(call.arguments), *_stored(step, call.summary))


def _stored(step: Step, summary: str | None = None) -> tuple[str | None, ...]:
    result = None if step.result is None else encode(step.result)
    return (*step[:4], result, encode_extra(summary, step.facts, step.note))


def _latest_steps(connection: sqlite3.Connection, call_ids: list[int]) -> dict[int, int]:
    """The position of each call's last entry, by its id."""
    if not call_ids:
        return {}
    calls = "entries AS call WHERE position IN (SELECT value FROM json_each(?)) AND kind = 'call'"
    found = dict(fetch(connection, f"position, coalesce({_LATEST_STEP}, position)", calls, encode(call_ids)))
    for call_id in call_ids:
        if call_id not in found:
            raise RecordError(phrase("Call {id} is not on the record.", id=call_id))
    return found
