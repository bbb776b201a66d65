"""Takes a backup, whether or not a daemon is writing to the folder."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypedDict

from doorward import __version__
from doorward.audit.database import connect, explain, make_private, read_head, transaction
from doorward.audit.verification import verify_copy
from doorward.backup.archive import FORMAT, Manifest, check_free_space, open_private, write_archive
from doorward.backup.contents import CONFIG, RECORD, SIGN_INS, carried_files, other_files
from doorward.config.file import parse_toml
from doorward.config.model import SecretReference, Section
from doorward.config.parse import key_name, parse_config
from doorward.credentials import Token
from doorward.errors import InvalidInput, StorageError, cause_of
from doorward.paths import Paths, sync_folder
from doorward.stored import StoredFile
from doorward.words import phrase

_MOST_TRIES = 200
_PAGES_PER_STEP = 512
_PAUSE_SECONDS = 0.01
_LOWEST_PRIORITY = 19


class LeftOut(TypedDict):
    """What a restored installation needs or had, and the archive lacks."""

    keyring: list[str]  # keys of the config whose secret is there
    keyring_tokens: list[str]  # clients whose token has a copy there. The token works without it
    environment: list[str]  # keys whose secret is in a variable
    secret_files: list[str]  # keys whose secret is in a file that is not carried
    sign_ins: list[str]  # upstreams
    other_files: list[str]  # in the data folder, but not Doorward's


class SavedBackup(TypedDict):
    path: str
    bytes: int
    entries: int
    head: str
    fault: str | None  # of the record's chain. The archive is written all the same, but cannot be restored
    left_out: LeftOut


def check_destination(paths: Paths, target: Path) -> None:
    if target.is_relative_to(paths.root):
        raise InvalidInput(phrase("Put the backup outside the data folder, {folder}.", folder=str(paths.root)))
    if not target.parent.is_dir():
        raise InvalidInput(phrase("There is no folder {folder}.", folder=str(target.parent)))
    if target.exists() and not target.is_file():
        raise InvalidInput(phrase("{path} is not a plain file.", path=str(target)))


def yield_to_calls() -> None:
    """Lowers this process's priority for good."""
    os.nice(_LOWEST_PRIORITY)


def save_backup(paths: Paths, target: Path) -> SavedBackup:
    """`target` is a resolved path. It appears whole or not at all."""
    check_destination(paths, target)
    try:
        with TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as name:
            record, draft = Path(name, RECORD), Path(name, "archive")
            check_free_space(Path(name), 2 * paths.record.stat().st_size)  # the copy, and then the archive of it
            files = _snapshot(paths, record)
            found = verify_copy(record, [])
            manifest = Manifest(
                format=FORMAT, version=__version__, created_at=time.time(), head=found["head"], files=[*files, RECORD]
            )
            left_out = _left_out(paths, files)
            with open(draft, "xb", opener=open_private) as file:
                write_archive(file, manifest, files, record)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        sync_folder(target.parent)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else cause_of(error)
        raise StorageError(phrase("No backup was made. {cause}.", cause=cause)) from error
    except sqlite3.Error as error:
        raise explain(error, paths.record) from error
    return {
        "path": str(target),
        "bytes": target.stat().st_size,
        "entries": found["entries"],
        "head": found["head"],
        "fault": found["fault"],
        "left_out": left_out,
    }


def _snapshot(paths: Paths, record_copy: Path) -> dict[str, bytes]:
    """The small files and the record as they all were at one moment. The daemon's writes never wait for it."""
    make_private(record_copy)
    with closing(connect(paths.record, "ro")) as reader, closing(connect(record_copy, "rw")) as writer:
        writer.execute("PRAGMA synchronous = OFF")
        for _ in range(_MOST_TRIES):
            files = _small_files(paths)
            with transaction(reader):
                read_head(reader)  # the first read fixes what the transaction sees
                if _small_files(paths) == files:
                    _copy_in_steps(reader, writer, record_copy)
                    return files
    raise StorageError(phrase("The data folder kept changing, so no backup was made. Try again."))


def _copy_in_steps(reader: sqlite3.Connection, writer: sqlite3.Connection, copy: Path) -> None:
    """Each step goes to disk before the next, or the daemon's own syncs would wait behind the whole copy."""
    with copy.open("rb") as file:

        def finish_step(*_progress: int) -> None:
            os.fsync(file.fileno())
            time.sleep(_PAUSE_SECONDS)

        reader.backup(writer, pages=_PAGES_PER_STEP, progress=finish_step)


def _small_files(paths: Paths) -> dict[str, bytes]:
    files = {}
    for name in carried_files(paths):
        if name != RECORD:
            with suppress(FileNotFoundError):
                files[name] = (paths.root / name).read_bytes()
    return files


def _left_out(paths: Paths, files: dict[str, bytes]) -> LeftOut:
    config = parse_config(parse_toml(files[CONFIG].decode("utf-8-sig")))
    references = dict(_secret_references(config, ()))
    tokens = StoredFile(paths.tokens, list[Token]).read() or []
    return {
        "keyring": [key for key, secret in references.items() if secret.keyring],
        "keyring_tokens": sorted({token.client for token in tokens if token.in_keyring}),
        "environment": [key for key, secret in references.items() if secret.env],
        "secret_files": [
            key for key, secret in references.items() if secret.file and os.path.normpath(secret.file) not in files
        ],
        "sign_ins": sorted(each.name.split(".")[1] for each in paths.root.glob(SIGN_INS)),
        "other_files": other_files(paths),
    }


def _secret_references(value: object, key: tuple[int | str, ...]) -> Iterator[tuple[str, SecretReference]]:
    if isinstance(value, SecretReference):
        yield key_name(key), value
    elif isinstance(value, tuple):
        for position, item in enumerate(value):
            yield from _secret_references(item, (*key, position))
    elif isinstance(value, dict | Section):
        for name, item in dict(value).items():
            yield from _secret_references(item, (*key, name))
