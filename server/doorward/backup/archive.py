"""The backup's file: a zip archive of a manifest and the carried files. An archive that is read is outside input."""

import os
import shutil
import stat
import time
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

from pydantic import BaseModel, Field, ValidationError

from doorward.backup.contents import CONFIG, RECORD, is_carried
from doorward.errors import InvalidInput, StorageError, cause_of
from doorward.words import phrase

FORMAT = 1
MANIFEST = "doorward-backup.json"
_MOST_FILES = 10_000
_LARGEST_FILE_BYTES = 64 << 20  # but for the record
_PIECE_BYTES = 1 << 20


class Manifest(BaseModel):
    format: int
    version: str
    created_at: float = Field(ge=0, le=1e11)
    head: str  # of the record's chain
    files: list[str]


def write_archive(file: IO[bytes], manifest: Manifest, files: Mapping[str, bytes], record: Path) -> None:
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
        for name, content in {MANIFEST: manifest.model_dump_json(indent=1).encode(), **files}.items():
            entry = ZipInfo(name, time.localtime(manifest.created_at)[:6])
            entry.external_attr = (stat.S_IFREG | 0o600) << 16
            archive.writestr(entry, content, ZIP_DEFLATED)
        archive.write(record, RECORD)


def extract_archive(path: Path, folder: Path) -> Manifest:
    """Into an empty folder. Nothing is written until every name and size has been checked."""
    try:
        with ZipFile(path) as archive:
            _check_entries(archive.infolist())
            manifest = _read_manifest(archive)
            check_free_space(folder, sum(entry.file_size for entry in archive.infolist()))
            for name in manifest.files:
                _extract_file(archive, name, folder / name)
    except (BadZipFile, EOFError, zlib.error, UnicodeDecodeError, NotImplementedError) as error:
        raise InvalidInput(
            phrase("{file} is not a backup, or is damaged ({cause}).", file=str(path), cause=cause_of(error))
        ) from None
    return manifest


def check_free_space(folder: Path, needed_bytes: int) -> None:
    free_bytes = shutil.disk_usage(folder).free
    if needed_bytes > free_bytes:
        raise StorageError(
            phrase(
                "This needs {needed} MiB, and the disk of {folder} has {free} MiB free.",
                needed=(needed_bytes >> 20) + 1,
                folder=str(folder.parent),
                free=free_bytes >> 20,
            )
        )


def _check_entries(entries: list[ZipInfo]) -> None:
    names = {entry.filename for entry in entries}
    if MANIFEST not in names:
        raise BadZipFile(phrase("it has no {manifest}", manifest=MANIFEST))
    if len(entries) > _MOST_FILES or len(names) < len(entries):
        raise BadZipFile(phrase("it has too many files, or one twice"))
    for entry in entries:
        name = repr(entry.filename[:200])
        if stat.S_IFMT(entry.external_attr >> 16) not in (0, stat.S_IFREG):
            raise InvalidInput(phrase("The archive's {name} is a link, or not a plain file.", name=name))
        if entry.filename != RECORD and entry.file_size > _LARGEST_FILE_BYTES:
            raise InvalidInput(phrase("The archive's {name} is too large for what it is.", name=name))
        if entry.flag_bits & 1 or entry.compress_type > ZIP_DEFLATED:
            raise BadZipFile(phrase("it was encrypted or packed again"))


def _read_manifest(archive: ZipFile) -> Manifest:
    try:
        with archive.open(MANIFEST) as file:
            manifest = Manifest.model_validate_json(file.read(_LARGEST_FILE_BYTES))
    except ValidationError:
        raise BadZipFile(phrase("{manifest} cannot be read", manifest=MANIFEST)) from None
    if manifest.format > FORMAT:
        raise InvalidInput(phrase("This backup was made by a newer Doorward. Upgrade to restore it."))
    names = [name for name in archive.namelist() if name != MANIFEST]
    for name in names:
        if not is_carried(name):
            raise InvalidInput(phrase("The archive holds {name}, which no backup does.", name=repr(name[:200])))
    # Without `ended-tokens` or `passphrase.json`, say, more would be open than was.
    if sorted(names) != sorted(manifest.files) or not {CONFIG, RECORD} <= set(names):
        raise BadZipFile(phrase("files were added or removed"))
    return manifest


def _extract_file(archive: ZipFile, name: str, target: Path) -> None:
    for parent in reversed(target.parents[: name.count("/")]):
        parent.mkdir(mode=0o700, exist_ok=True)
    with archive.open(name) as source, open(target, "xb", opener=open_private) as file:
        shutil.copyfileobj(source, file, _PIECE_BYTES)
        file.flush()
        os.fsync(file.fileno())


def open_private(name: str, flags: int) -> int:
    return os.open(name, flags, 0o600)
