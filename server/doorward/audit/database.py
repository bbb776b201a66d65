"""The record's SQLite file: its format, its connections, and what its faults mean."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, cast

from pydantic_core import from_json

from doorward.audit.entries import COLUMNS, ORIGIN, ChainHead, decode
from doorward.errors import RecordError

FORMAT = 2
ENTRIES_PER_FETCH = 32  # each may hold a megabyte
# Only pruning writes an event with a `note`.
_PRUNINGS = "kind = 'daemon' AND note IS NOT NULL"
SCHEMA = f"""
BEGIN;
CREATE TABLE entries (
    position INTEGER PRIMARY KEY, id INTEGER NOT NULL, follows INTEGER, at INTEGER NOT NULL,
    kind TEXT, client TEXT, transport TEXT, fingerprint TEXT, source TEXT, tool TEXT, operation TEXT, tier TEXT,
    targets TEXT, summary TEXT, arguments TEXT, outcome TEXT, decided_by TEXT, error TEXT, note TEXT, result TEXT,
    hash BLOB NOT NULL, extra TEXT
);
CREATE INDEX steps ON entries (id) WHERE kind IS NULL;
CREATE INDEX prunings ON entries (position) WHERE {_PRUNINGS};
CREATE TABLE unfinished (id INTEGER PRIMARY KEY, outcome TEXT NOT NULL);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
# From each older format to the next. One transaction each, so a kill leaves either format whole. SQLite adds a
# column without touching the rows, so this takes the same time for a record of any size.
MIGRATIONS = {1: "BEGIN; ALTER TABLE entries ADD COLUMN extra TEXT; PRAGMA user_version = 2; COMMIT;"}
_SPARE_READERS = 4


class Damaged(RecordError):
    """The file must not be written until it is replaced."""

    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(
            f"The record {path} is damaged ({cause}) and has been left as it is. "
            f"Move {path.name}* to another folder, and a new record starts; or restore a backup."
        )


def is_damage(error: Exception) -> bool:
    return _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def explain(error: Exception, path: Path) -> RecordError:
    if isinstance(error, RecordError):
        return error
    if is_damage(error):
        return Damaged(path, error)
    cause = error.strerror if isinstance(error, OSError) else error
    if _code(error) == sqlite3.SQLITE_BUSY:
        remedy = "Close the other program that has it open"
    elif _code(error) == sqlite3.SQLITE_FULL:
        remedy = "Free some space on its disk"
    else:
        remedy = "Check that its disk has space, and that this user can write the file and its folder"
    return RecordError(f"Cannot use the record {path}: {cause}. {remedy}.")


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def make_private(path: Path) -> None:
    """SQLite gives side files the mode of the database, so that must be right before it is opened."""
    # Never open a file that exists: closing it would drop the locks that SQLite holds on it.
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
    # Side files made while the database was read-only must follow it when it becomes writable again.
    mode = path.stat().st_mode & 0o600
    for file in (path, Path(f"{path}-wal"), Path(f"{path}-shm")):
        with suppress(FileNotFoundError):
            if file.stat().st_mode & 0o777 != mode:
                file.chmod(mode)


def connect(path: Path, mode: str, wait_seconds: float = 5) -> sqlite3.Connection:
    connection = sqlite3.connect(
        f"{path.as_uri()}?mode={mode}", uri=True, timeout=wait_seconds, isolation_level=None, check_same_thread=False
    )
    connection.text_factory = partial(str, encoding="utf-8", errors="replace")
    return connection


@contextmanager
def transaction(connection: sqlite3.Connection) -> Iterator[None]:
    connection.execute("BEGIN")
    with connection:
        yield


def fetch(connection: sqlite3.Connection, columns: str, rest: str, *values: object) -> list[list[Any]]:
    """Rows in no set order, in one step: each step gives up the GIL, and a busy event loop is slow to hand it back."""
    (rows,) = connection.execute(f"SELECT json_group_array(json_array({columns})) FROM {rest}", values).fetchone()
    return cast(list[list[Any]], from_json(rows))


def read_head(connection: sqlite3.Connection) -> ChainHead:
    last = connection.execute("SELECT position, CAST(hash AS BLOB) FROM entries ORDER BY position DESC LIMIT 1")
    return ChainHead(*(last.fetchone() or ORIGIN))


def read_floor(connection: sqlite3.Connection) -> ChainHead:
    """The last entry that pruning has given up. The chain is checked, and history shown, from there."""
    for (details,) in connection.execute(
        f"SELECT arguments FROM entries INDEXED BY prunings WHERE {_PRUNINGS} ORDER BY position DESC LIMIT 1"
    ).fetchall():
        with suppress(KeyError, TypeError, ValueError):
            pruned = decode(details)
            return ChainHead(int(pruned["through"]), bytes.fromhex(pruned["hash"]))
    return ORIGIN


class Readers:
    """Read-only connections, lent to one thread at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.damage: Damaged | None = None  # found by a read; the writer stops when it sees this
        self.format = FORMAT  # older for as long as the file cannot be written, and so not migrated
        self._spare: list[sqlite3.Connection] = []

    def columns(self, *, with_result: bool) -> str:
        """Those of a `ChainEntry`. A result can be large, and only a call's detail shows it."""
        columns = COLUMNS
        if self.format == 1:
            columns = columns.replace("extra", "NULL")
        if not with_result:
            columns = columns.replace("result", "NULL")
        return columns

    @contextmanager
    def lend(self) -> Iterator[sqlite3.Connection]:
        spare, connection = self._spare, None
        try:
            try:
                connection = spare.pop()
            except IndexError:
                connection = connect(self.path, "ro")
            yield connection
        except sqlite3.Error as error:
            fault = explain(error, self.path)
            if isinstance(fault, Damaged):
                self.damage = fault
            raise fault from error
        finally:
            if connection and spare is self._spare and len(spare) < _SPARE_READERS:
                spare.append(connection)
            elif connection:
                connection.close()

    def check(self, reader: sqlite3.Connection, pragma: str) -> None:
        if reader.execute(f"PRAGMA {pragma}(1)").fetchall() != [("ok",)]:
            self.damage = Damaged(self.path, "it fails SQLite's own check")
            raise self.damage

    def close(self) -> None:
        """Those on loan are closed when they come back, so that later reads see whatever file is there by then."""
        spare, self._spare = self._spare, []
        with suppress(IndexError):
            while True:
                spare.pop().close()
