"""What a backup does with each file of the data folder. A test fails for a file of `Paths` that is not named here."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from doorward.paths import Paths

CONFIG = "config.toml"
RECORD = "record.db"

# A name is relative to the data folder. A folder's name covers what is in it.
CARRIED = (
    CONFIG,
    "unsaved-changes",  # tightenings that config.toml could not take
    "tokens.json",
    "ended-tokens",  # revocations that tokens.json could not take
    "ended-sign-ins",  # sign-outs whose tokens could not be deleted
    "former-tokens.json",
    "passphrase.json",
    "pins.json",
    "saved-requests.json",
    "rule-uses.json",  # or a restore would give each limit its whole count again
    "ntfy-sends.json",
    "last-report.json",
    "requests",  # a bot cannot list its open friend requests again
    "secrets",
    RECORD,
)
SIGN_INS = "secrets/upstream.*.oauth"
LEFT_OUT = (
    "pending",  # a call may have run, or been denied, since
    SIGN_INS,  # a refresh token is replaced as it is used, and a server takes the old one's return for theft
    "record.db-*",  # the log is folded into the copy, and the search index is rebuilt
    "tool-lists",
    "last-visit",
    "daemon.log*",
    "logs",
    "daemon.lock",
    "control.sock",
    "bridge.sock",
    ".*.new",  # a file that is being replaced
    "*/.*.new",
)
_FOLDERS = ("requests", "secrets")


def is_carried(name: str) -> bool:
    """Also false for a name that is not plain, such as one with `..` or one from the root."""
    parts = name.split("/")
    if any(part in ("", ".", "..") or "\\" in part or not part.isprintable() for part in parts):
        return False
    if parts[0] not in CARRIED or (parts[0] in _FOLDERS) != (len(parts) > 1):
        return False
    return not is_left_out(name)


def is_left_out(name: str) -> bool:
    path = PurePosixPath(name)
    return any(fnmatchcase(str(each), pattern) for each in (path, *path.parents) for pattern in LEFT_OUT)


def carried_files(paths: Paths) -> list[str]:
    """A link that stands for one of Doorward's own files is read through. One among the secrets is not followed."""
    return [
        name
        for name, path in _listed(paths)
        if is_carried(name) and path.is_file() and not ("/" in name and path.is_symlink())
    ]


def other_files(paths: Paths) -> list[str]:
    """What is in the data folder, and is neither carried nor known to be of no use in a backup."""
    carried = set(carried_files(paths))
    return [name for name, _ in _listed(paths) if name not in carried and not is_left_out(name)]


def _listed(paths: Paths) -> Iterator[tuple[str, Path]]:
    for top in sorted(paths.root.iterdir()):
        if top.name not in _FOLDERS:
            yield top.name, top
            continue
        for path in sorted(top.rglob("*")):
            if path.is_symlink() or not path.is_dir():
                yield path.relative_to(paths.root).as_posix(), path
