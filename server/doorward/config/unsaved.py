"""Tightenings that could not go into config.toml, kept beside it so that a restart does not undo them."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from doorward.config.file import ConfigFile, Edit
from doorward.errors import ConfigError, StorageError
from doorward.stored import ReservedFile

FILE_NAME = "unsaved-changes"


class UnsavedChanges:
    """Each change is the edits of one command, oldest first."""

    def __init__(self, folder: Path) -> None:
        self._file = ReservedFile(folder / FILE_NAME, list[list[Edit]])
        self._kept = self._file.read() or []
        self.changes = list(self._kept)
        self._file.reserve()

    @property
    def edits(self) -> list[Edit]:
        return [edit for change in self.changes for edit in change]

    @property
    def outlive_a_restart(self) -> bool:
        return self.changes == self._kept

    def add(self, edits: Sequence[Edit]) -> None:
        """A command that is repeated takes no more room."""
        change = list(edits)
        self.changes = [*(each for each in self.changes if each != change), change]

    def save_into(self, config_file: ConfigFile) -> None:
        """Raises if config.toml cannot take them. They are then kept here, if that is possible."""
        try:
            if self.edits:
                config_file.save(self.edits, skip_missing=True)
        except (ConfigError, StorageError):
            with suppress(StorageError):
                self._keep()
            raise
        self.changes = []
        # This must not fail unnoticed: a change left here would undo a later loosening at the next start.
        self._keep()
        self._file.reserve()

    def _keep(self) -> None:
        if self.changes != self._kept:
            self._file.write(self.changes)
            self._kept = list(self.changes)
