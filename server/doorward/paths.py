"""Where things are in the data folder, and how a file there is replaced."""

import os
from pathlib import Path

from doorward.errors import StorageError, cause_of
from doorward.words import phrase

DATA_DIR_VARIABLE = "DOORWARD_DATA_DIR"
_LONGEST_SOCKET_PATH = 100  # sun_path holds 104 bytes on macOS and 108 on Linux


class Paths:
    def __init__(self, data_dir: str | Path | None = None) -> None:
        chosen = data_dir or os.environ.get(DATA_DIR_VARIABLE)
        if not chosen:
            import platformdirs  # imported late: it is a measurable part of a command's start-up

            chosen = platformdirs.user_data_dir("doorward")
        self.root = Path(chosen).expanduser().resolve()
        self.config = self.root / "config.toml"
        self.record = self.root / "record.db"
        self.tokens = self.root / "tokens.json"
        self.passphrase = self.root / "passphrase.json"
        self.pins = self.root / "pins.json"
        self.saved_requests = self.root / "saved-requests.json"
        self.pending = self.root / "pending"
        self.rule_uses = self.root / "rule-uses.json"
        self.requests = self.root / "requests"
        self.tool_lists = self.root / "tool-lists"
        self.last_visit = self.root / "last-visit"
        self.secrets = self.root / "secrets"
        self.ntfy_topics = self.secrets / "ntfy-topics.json"
        self.ntfy_sends = self.root / "ntfy-sends.json"
        self.last_report = self.root / "last-report.json"
        self.lock = self.root / "daemon.lock"
        self.logs = self.root / "logs"
        self.daemon_log = self.root / "daemon.log"

    @property
    def control_socket(self) -> Path:
        return self._socket("control.sock")

    @property
    def bridge_socket(self) -> Path:
        return self._socket("bridge.sock")

    def create(self) -> None:
        try:
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            if self.root.stat().st_mode & 0o077:
                self.root.chmod(0o700)
        except OSError as error:
            raise StorageError(
                phrase("Cannot use {folder} as the data folder: {cause}.", folder=str(self.root), cause=cause_of(error))
            ) from error

    def _socket(self, name: str) -> Path:
        if len(os.fsencode(self.root / "control.sock")) <= _LONGEST_SOCKET_PATH:
            return self.root / name
        return self._short_folder() / name

    def _short_folder(self) -> Path:
        """A private stand-in for a data folder whose path is too long for a socket."""
        folder = Path(f"/tmp/doorward-{os.getuid()}-{_short_name(self.root)}")
        folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
        if found.st_uid != os.getuid() or found.st_mode & 0o077:
            raise StorageError(
                phrase(
                    "{folder} is not private to this user. Remove it, or use a shorter data folder.", folder=str(folder)
                )
            )
        return folder


def _short_name(data_folder: Path) -> str:
    import hashlib

    return hashlib.sha256(os.fsencode(data_folder)).hexdigest()[:16]


def spare_folder(data_folder: Path) -> Path:
    """Where a tightening is kept while the data folder cannot be written at all. It is made only then."""
    import platformdirs

    return platformdirs.user_state_path("doorward") / _short_name(data_folder)


def write_private(path: Path, text: str, *, make_parents: bool = False) -> None:
    """Replace `path` with a 0600 file, all or nothing, and on disk before returning."""
    path = path.resolve()  # a symlinked file stays a symlink
    draft = path.with_name(f".{path.name}.new")
    try:
        path.parent.mkdir(mode=0o700, parents=make_parents, exist_ok=True)
        try:
            with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
                file.write(text.encode())
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        except OSError:
            draft.unlink(missing_ok=True)
            raise
        sync_folder(path.parent)
    except OSError as error:
        raise StorageError(phrase("Cannot save {file}: {cause}.", file=path.name, cause=cause_of(error))) from error


def sync_folder(path: Path) -> None:
    """Makes the renaming of a file in it survive a power cut."""
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
