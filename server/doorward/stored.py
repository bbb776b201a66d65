"""A small versioned JSON file in the data folder."""

import json
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import TypeAdapter

from doorward.errors import StorageError
from doorward.paths import write_private

_VERSION = 1

T = TypeVar("T")


class StoredFile(Generic[T]):
    def __init__(self, path: Path, shape: type[T]) -> None:
        self.path = path
        self._shape = TypeAdapter(shape)

    def read(self) -> T | None:
        """None if there is no file. A damaged one raises `StorageError` and is left as it is."""
        try:
            stored = json.loads(self.path.read_bytes())
            if stored["version"] != _VERSION:
                raise StorageError(f"{self.path} was written by a newer Doorward. Upgrade, or move the file away.")
            return self._shape.validate_python(stored["content"])
        except FileNotFoundError:
            return None
        except OSError as error:
            raise StorageError(f"Cannot read {self.path}: {error.strerror}.") from error
        except (ValueError, LookupError, TypeError):
            raise StorageError(f"{self.path} is damaged. Restore it, or move it away to start afresh.") from None

    def write(self, content: T) -> None:
        stored = {"version": _VERSION, "content": self._shape.dump_python(content, mode="json")}
        write_private(self.path, json.dumps(stored, indent=1) + "\n")

    def delete(self) -> None:
        try:
            self.path.unlink(missing_ok=True)
        except OSError as error:
            raise StorageError(f"Cannot remove {self.path}: {error.strerror}.") from error
