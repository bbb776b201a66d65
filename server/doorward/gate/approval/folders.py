"""Whether a call stays inside a folder, for a grant. What cannot be shown to be inside is outside."""

import os
import posixpath
import re
from pathlib import PurePosixPath

from doorward.gate.source import Action

_MOST_PATHS = 100
_LONGEST_PATH = 1024
_MOST_NAMES = 40
# A server may read these as another separator, a URI, a variable or a wildcard, which could lead anywhere.
_UNCLEAR = re.compile(r"[\x00-\x1f\\$*?]|://|%2[ef]", re.IGNORECASE)
_LOOKS_LIKE_A_PATH = re.compile(r"(?:/|~/|\.\./)\S+")


def plain_folder(typed: str) -> str | None:
    """In one spelling. None for one that no grant can cover: the root, or one with a dot-folder in it."""
    path = _plain_path(typed.strip())
    if path is None or path.name in ("", "~"):
        return None
    return str(path)


def is_inside(action: Action, folder: str) -> bool:
    """Whether it names a path, and each is in the folder and neither a dot-file nor in a dot-folder."""
    paths = _paths_of(action)
    if not paths or not all(path.is_relative_to(folder) for path in paths):
        return False
    if not posixpath.isabs(folder):
        return True
    # If the server shares this machine's files, a link could lead out of the folder or into `.git`.
    real_folder = os.path.realpath(folder)
    for path in paths:
        real_path = PurePosixPath(os.path.realpath(path))
        if not real_path.is_relative_to(real_folder) or _has_dot_name(real_path.relative_to(real_folder)):
            return False
    return True


def smallest_folder(action: Action) -> str | None:
    """The folder to suggest on its card."""
    paths = _paths_of(action)
    if not paths or len({path.is_absolute() for path in paths}) > 1:
        return None
    common = posixpath.commonpath(paths)
    if len(paths) == 1 and not os.path.isdir(common):  # noqa: PTH112  (`Path.is_dir` can raise)
        common = posixpath.dirname(common)
    return plain_folder(common)


def _paths_of(action: Action) -> set[PurePosixPath] | None:
    """Its targets, and whatever else looks like a path under a name that gave no hint. None if one is unclear."""
    if not 0 < len(action.targets) <= _MOST_PATHS:
        return None
    texts = list(action.targets)
    for value in action.arguments.values():
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, str) and len(item) <= _LONGEST_PATH and _LOOKS_LIKE_A_PATH.fullmatch(item):
                texts.append(item)
    if len(texts) > 2 * _MOST_PATHS:
        return None
    paths = set()
    for text in texts:
        path = _plain_path(text)
        if path is None:
            return None
        paths.add(path)
    return paths


def _plain_path(text: str) -> PurePosixPath | None:
    # Some servers strip spaces and quotes from a path, and would then find a dot-file.
    if len(text) > _LONGEST_PATH or _UNCLEAR.search(text) or text != text.strip().strip("\"'"):
        return None
    try:
        text.encode()
    except UnicodeEncodeError:
        return None
    path = PurePosixPath(text)
    if len(path.parts) > _MOST_NAMES or _has_dot_name(path):
        return None
    return path


def _has_dot_name(path: PurePosixPath) -> bool:
    """`..` is one too. A lone `.` is not among a path's parts."""
    return any(name.startswith(".") for name in path.parts)
