"""Small versioned JSON files in the data folder."""

import json
import os
import zlib
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

from pydantic import TypeAdapter

from doorward.errors import StorageError, cause_of
from doorward.paths import spare_folder, write_private
from doorward.words import phrase

_VERSION = 1
_HALF_BYTES = 64 * 1024

T = TypeVar("T")


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    """Building one takes milliseconds, and the queue has a file for each call."""
    return TypeAdapter(shape)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Leaves the block if there is no file, and makes any other fault a `StorageError`."""
    try:
        yield
    except FileNotFoundError:
        pass
    except OSError as error:
        raise StorageError(phrase("Cannot read {path}: {cause}.", path=str(path), cause=cause_of(error))) from error
    except (ValueError, LookupError, TypeError):
        message = phrase("{path} is damaged. Restore it, or move it away to start afresh.", path=str(path))
        raise StorageError(message) from None


def _check_version(path: Path, version: object) -> None:
    if version != _VERSION:
        message = phrase("{path} was written by a newer Doorward. Upgrade, or move the file away.", path=str(path))
        raise StorageError(message)


class StoredFile(Generic[T]):
    def __init__(self, path: Path, shape: type[T]) -> None:
        self.path = path
        self._shape: TypeAdapter[T] = _adapter(cast(Hashable, shape))

    def read(self) -> T | None:
        """None if there is no file. A damaged one raises `StorageError` and is left as it is."""
        with _reading(self.path):
            stored = json.loads(self.path.read_bytes())
            _check_version(self.path, stored["version"])
            return self._shape.validate_python(stored["content"])
        return None

    def write(self, content: T, *, indent: int | None = 1) -> None:
        """Indenting is for people who read the file. Without it, encoding is several times as fast."""
        stored = {"version": _VERSION, "content": self._shape.dump_python(content, mode="json")}
        write_private(self.path, json.dumps(stored, indent=indent) + "\n")

    def delete(self) -> None:
        try:
            self.path.unlink(missing_ok=True)
        except OSError as error:
            raise StorageError(
                phrase("Cannot remove {path}: {cause}.", path=str(self.path), cause=cause_of(error))
            ) from error


class ReservedFile(Generic[T]):
    """A little content that can be saved on a full disk, since its space is taken ahead and overwritten in place.

    The file has two halves, written in turn, so a write that is cut short leaves the one before it. Each half is a
    line with a checksum and a JSON object, and then padding. While even that file cannot be written, as in a read-only
    folder, the newest line is kept in the spare folder.
    """

    def __init__(self, path: Path, shape: type[T]) -> None:
        self.path = path
        self._spare = spare_folder(path.parent) / path.name
        self._shape = TypeAdapter(shape)
        self._sequence = 0

    def reserve(self) -> None:
        """Takes the space, unless it has it or there is none."""
        if not self.path.exists():
            with suppress(StorageError):
                write_private(self.path, " " * 2 * _HALF_BYTES)

    def read(self) -> T | None:
        """None if nothing was ever written. Call it before `write`."""
        halves = []
        with suppress(OSError, ValueError):  # a service may have no home folder that it can read
            halves.append(_whole_half(self._spare.read_bytes()))
        with _reading(self.path):
            data = self.path.read_bytes()
            halves += [_whole_half(data[start : start + _HALF_BYTES]) for start in (0, _HALF_BYTES)]
        with _reading(self.path):
            newest = max(filter(None, halves), key=lambda half: half["sequence"], default=None)
            if newest is None:
                return None
            _check_version(self.path, newest["version"])
            self._sequence = newest["sequence"]
            return self._shape.validate_python(newest["content"])
        return None

    def write(self, content: T) -> None:
        """On disk before it returns."""
        self.reserve()
        sequence = self._sequence + 1
        stored = {"version": _VERSION, "sequence": sequence, "content": self._shape.dump_python(content, mode="json")}
        text = json.dumps(stored).encode()
        line = b"%08x %s\n" % (zlib.crc32(text), text)
        if len(line) > _HALF_BYTES:
            raise StorageError(
                phrase(
                    "Cannot save {file}: it holds at most {size} KiB.", file=self.path.name, size=_HALF_BYTES // 1024
                )
            )
        try:
            with self.path.open("r+b") as file:
                file.seek(sequence % 2 * _HALF_BYTES)
                file.write(line.ljust(_HALF_BYTES))
                file.flush()
                os.fsync(file.fileno())
        except OSError:
            write_private(self._spare, line.decode(), make_parents=True)
        else:
            with suppress(OSError):
                self._spare.unlink()
        self._sequence = sequence


def _whole_half(half: bytes) -> Any:
    """Its JSON object, or None if it is unused or was cut short."""
    checksum, _, text = half.partition(b"\n")[0].partition(b" ")
    return json.loads(text) if checksum == b"%08x" % zlib.crc32(text) and text else None
