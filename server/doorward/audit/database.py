"""The record's SQLite file: its format, its connections, and what its faults mean."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, cast

from pydantic_core import from_json

from doorward.audit.entries import ORIGIN, ChainEntry, ChainHead, decode
from doorward.errors import RecordError, cause_of
from doorward.words import phrase

FORMAT = 2
ENTRIES_PER_FETCH = 32
_MAY_BE_LONG = ("arguments", "result", "extra")
_LONG_CHARACTERS = 8192
_LEFT_OUT: object = 0  # a text column never holds a number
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
# The entries of the rows whose ids are in the JSON list ?1. A list in the statement's own text would have each
# connection keep a compiled statement for every list.
OF_ROWS = """position IN (
    SELECT value FROM json_each(?1)
    UNION ALL SELECT position FROM entries WHERE id IN (SELECT value FROM json_each(?1)) AND kind IS NULL
)"""
# SQLite's own default lets each connection grow to 2 MB. The system caches the file anyway, and a reader's cache is
# emptied by every write.
SMALL_CACHE = "PRAGMA cache_size = -256;"
_SPARE_READERS = 4


class RecordDamaged(RecordError):
    """The file must not be written until it is replaced."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(
            phrase(
                "The record {path} is damaged ({cause}) and has been left as it is. "
                "Move {name}* to another folder, and a new record starts; or restore a backup.",
                path=str(path),
                cause=cause,
                name=path.name,
            )
        )


def is_damage(error: Exception) -> bool:
    return _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def explain(error: Exception, path: Path) -> RecordError:
    if isinstance(error, RecordError):
        return error
    if is_damage(error):
        return RecordDamaged(path, str(error))
    about = {"path": str(path), "cause": str(error)}
    if isinstance(error, OSError) and error.strerror:
        about["cause"] = cause_of(error)
    if _code(error) == sqlite3.SQLITE_BUSY:
        message = phrase("Cannot use the record {path}: {cause}. Close the other program that has it open.", **about)
    elif _code(error) == sqlite3.SQLITE_FULL:
        message = phrase("Cannot use the record {path}: {cause}. Free some space on its disk.", **about)
    else:
        message = phrase(
            "Cannot use the record {path}: {cause}. "
            "Check that its disk has space, and that this user can write the file and its folder.",
            **about,
        )
    return RecordError(message)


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
    """Rows in no set order, as one JSON value. Row by row, each would wait to get Python's global lock back."""
    (rows,) = connection.execute(f"SELECT json_group_array(json_array({columns})) FROM {rest}", values).fetchone()
    # Values seldom come again, and the parser's cache of them would take over a megabyte for good.
    return cast(list[list[Any]], from_json(rows, cache_strings="keys"))


@cache
def _short_columns(columns: tuple[str, ...], with_result: bool) -> str:
    selected = []
    for column in columns:
        if column == "result" and not with_result:  # only a call's detail shows it
            selected.append("NULL")
        elif column in _MAY_BE_LONG:
            selected.append(f"CASE WHEN length({column}) > {_LONG_CHARACTERS} THEN {_LEFT_OUT} ELSE {column} END")
        else:
            selected.append(column)
    return ", ".join(selected)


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
        self.damage: RecordDamaged | None = None  # found by a read; the writer stops when it sees this
        self.format = FORMAT  # older for as long as the file cannot be written, and so not migrated
        self._spare: list[sqlite3.Connection] = []

    def columns(self) -> list[str]:
        """What to select for a `ChainEntry`."""
        if self.format == 1:
            return [*ChainEntry._fields[:-1], "NULL"]
        return list(ChainEntry._fields)

    def entries(self, where: str, *values: object, with_result: bool = False) -> list[ChainEntry]:
        """In order. Long values are left out, so that one fetch is never large: `whole` fills them in."""
        with self.lend() as reader:
            rows = fetch(reader, _short_columns(tuple(self.columns()), with_result), f"entries WHERE {where}", *values)
        return [ChainEntry._make(row) for row in sorted(rows)]

    def whole(self, entry: ChainEntry, columns: Sequence[str] = _MAY_BE_LONG) -> ChainEntry:
        if _LEFT_OUT not in (entry.arguments, entry.result, entry.extra):
            return entry
        for column in columns:
            if getattr(entry, column) == _LEFT_OUT:
                with self.lend() as reader:
                    found = reader.execute(f"SELECT max({column}) FROM entries WHERE position = ?", (entry.position,))
                    entry = entry._replace(**{column: found.fetchone()[0]})
        return entry

    @contextmanager
    def lend(self) -> Iterator[sqlite3.Connection]:
        spare, connection = self._spare, None
        try:
            try:
                connection = spare.pop()
            except IndexError:
                connection = connect(self.path, "ro")
                connection.execute(SMALL_CACHE)
            yield connection
        except sqlite3.Error as error:
            fault = explain(error, self.path)
            if isinstance(fault, RecordDamaged):
                self.damage = fault
            raise fault from error
        finally:
            if connection and spare is self._spare and len(spare) < _SPARE_READERS:
                spare.append(connection)
            elif connection:
                connection.close()

    def check(self, reader: sqlite3.Connection, pragma: str) -> None:
        if reader.execute(f"PRAGMA {pragma}(1)").fetchall() != [("ok",)]:
            self.damage = RecordDamaged(self.path, phrase("it fails SQLite's own check"))
            raise self.damage

    def close(self) -> None:
        """Those on loan are closed when they come back, so that later reads see whatever file is there by then."""
        spare, self._spare = self._spare, []
        with suppress(IndexError):
            while True:
                spare.pop().close()
