"""Whether a call stays inside a folder, for a grant. What cannot be shown to be inside is outside.

Paths are plain strings here. A batch can name thousands, and pathlib would hold up other clients.
"""

import os
import posixpath
import re
import stat
from pathlib import Path
from weakref import WeakKeyDictionary

from doorward.gate.source import Action

_MOST_PATHS = 50
_LONGEST_PATH = 1024
# A server may read these as another separator, a URI, a variable or a wildcard, which could lead anywhere.
_UNCLEAR_CHARACTER = re.compile(r"[\x00-\x1f\ud800-\udfff\\$*?]")
_UNCLEAR_TEXTS = ("://", "%2e", "%2f")
_DOT_NAME = re.compile(r"/\.[^/]")  # `..` is one too, but not a lone `.`

_known_paths: WeakKeyDictionary[Action, frozenset[str]] = WeakKeyDictionary()


def plain_folder(typed: str) -> str | None:
    """In one spelling. None for one that no grant can cover: the root, or one with a dot-folder in it.

    Also None for a relative one. Only the server knows where that is, so its links cannot be checked.
    """
    path = _plain_path(typed.strip())
    if path is None or not path.startswith(("/", "~/")) or not path.strip("/"):
        return None
    return path


def is_inside(action: Action, folder: str) -> bool:
    """Whether it names a path, and each is in the folder and neither a dot-file nor in a dot-folder."""
    paths = _paths_of(action)
    if not paths or not all(_is_under(path, folder) for path in paths):
        return False
    if folder.startswith("~/"):
        home = str(Path.home())
        folder, paths = home + folder[1:], frozenset(home + path[1:] for path in paths)
    # If the server shares this machine's files, a link could lead out of the folder or into `.git`.
    real_folder = os.path.realpath(folder)
    for path in paths:
        if _has_link(folder, path):
            real_path = os.path.realpath(path)
            if not _is_under(real_path, real_folder) or _DOT_NAME.search(real_path, len(real_folder)):
                return False
    return True


def smallest_folder(action: Action) -> str | None:
    """The folder to suggest on its card."""
    paths = _paths_of(action)
    if len({path.startswith("/") for path in paths}) != 1:  # none, or absolute and relative ones together
        return None
    common = posixpath.commonpath(list(paths))
    if len(paths) == 1 and not os.path.isdir(common):  # noqa: PTH112
        common = posixpath.dirname(common)
    return plain_folder(common)


def _is_under(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")


def _has_link(folder: str, path: str) -> bool:
    """Between the folder and the end of the path. It stops at the first name that is not there."""
    for name in path[len(folder) :].split("/")[1:]:
        folder = f"{folder}/{name}"
        try:
            if stat.S_ISLNK(os.lstat(folder).st_mode):
                return True
        except (OSError, UnicodeError):
            return False
    return False


def _paths_of(action: Action) -> frozenset[str]:
    """Remembered, since a card asks each time that it is shown."""
    if action not in _known_paths:
        _known_paths[action] = _find_paths(action)
    return _known_paths[action]


def _find_paths(action: Action) -> frozenset[str]:
    """Its targets, and whatever else looks like a path under a name that gave no hint. Empty if one is unclear."""
    texts = (*action.targets, *action.other_paths)
    if not action.targets or len(texts) > _MOST_PATHS:
        return frozenset()
    paths = [_plain_path(text) for text in texts]
    if None in paths:
        return frozenset()
    return frozenset(filter(None, paths))


def _plain_path(text: str) -> str | None:
    if len(text) > _LONGEST_PATH or _UNCLEAR_CHARACTER.search(text) or _DOT_NAME.search(f"/{text}"):
        return None
    # Some servers strip spaces and quotes from a path, and would then find a dot-file.
    if text != text.strip().strip("\"'") or any(each in text.lower() for each in _UNCLEAR_TEXTS):
        return None
    return posixpath.normpath(text)
