"""Finds what a call acts on from the names of its arguments, so that nobody has to say it for each tool."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from doorward.api.messages import JsonObject

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PATH_NAME = re.compile(
    r"(?:.*_)?(?:(?:file_?)?paths?|files?|file_?names?|ur[il]s?|dirs?|directory|directories|folders?|cwd|workdir)"
)
# The folder that a call works in. Its other paths are relative to it.
_BASE_NAME = re.compile(r"cwd|workdir|(?:repo|repository|project|work|working|workspace|root|base)_(?:path|dir\w*)")
# These are paths only as a pair: alone, `source` may be code and `target` a branch.
_FROM_NAMES = frozenset({"source", "sources", "src", "from"})
_TO_NAMES = frozenset({"destination", "dest", "dst", "target"})
# The same path under another of these is another file.
_OWNER_NAMES = ("owner", "repo", "repository", "project", "project_id", "bucket", "host", "container", "pod")
_LONGEST_NAME = 64


class CallTargets(NamedTuple):
    arguments: JsonObject  # those that say what it acts on, for a grant or a rule
    paths: tuple[str, ...]  # every path and URI; a relative one is joined to the call's working folder
    files: tuple[str, ...]  # the same without that folder, each in one spelling: what is remembered of a read
    owners: JsonObject  # the host, bucket or repository that the paths are in

    @property
    def name(self) -> str | None:
        """A text that could be mistaken for a list or an object is quoted, so that no two targets read the same."""
        if not self.arguments:
            return None
        value: Any = self.arguments
        if len(self.arguments) == 1:
            (value,) = self.arguments.values()
        if isinstance(value, str) and value[:1] not in ("", '"', "[", "{"):
            return value
        return json.dumps(value, sort_keys=True, ensure_ascii=False)

    @property
    def only_file(self) -> str | None:
        if len(self.files) == 1:
            return self.files[0]
        return None


NO_TARGETS = CallTargets({}, (), (), {})


def find_targets(arguments: JsonObject, chosen_key: str | None = None) -> CallTargets:
    """`chosen_key` is the argument that the operator named in `targets`. A grant then binds to that alone."""
    is_move = not _FROM_NAMES.isdisjoint(arguments) and not _TO_NAMES.isdisjoint(arguments)
    naming: JsonObject = {}
    bases: list[str] = []
    paths: list[str] = []
    for key, value in arguments.items():
        role = _role_of(key[-_LONGEST_NAME:])
        if role is None and (key == chosen_key or (is_move and (key in _FROM_NAMES or key in _TO_NAMES))):
            role = "path"
        if role == "base" and isinstance(value, str) and value:
            naming[key] = value
            bases.append(value)
        elif isinstance(value, list | dict) or role:
            found = list(_paths_in(value, is_path=role is not None))
            paths += found
            if found:
                naming[key] = value if _is_only_text(value) else found

    if bases:
        paths = [path if "://" in path else posixpath.join(bases[0], path) for path in paths]
    owners = {key: arguments[key] for key in _OWNER_NAMES if key in arguments} if paths else {}
    files = tuple(dict.fromkeys(_file_name(path, owners) for path in paths))
    if chosen_key is None:
        naming |= owners
    elif arguments.get(chosen_key) is None:
        naming = {}
    else:
        naming = {chosen_key: arguments[chosen_key]}
    return CallTargets(naming, tuple(dict.fromkeys(bases + paths)), files, owners)


def may_have_targets(parameters: Mapping[str, JsonObject]) -> bool:
    """Whether any call to a tool with these arguments could have one, for finding a rule that can never match."""
    if not _FROM_NAMES.isdisjoint(parameters) and not _TO_NAMES.isdisjoint(parameters):
        return True
    plain = ("string", "integer", "number", "boolean")
    return any(_role_of(key[-_LONGEST_NAME:]) or each.get("type") not in plain for key, each in parameters.items())


def may_be_same_file(one: str, other: str) -> bool:
    """Only the server knows what a relative path is relative to."""
    shorter, longer = sorted((one, other), key=len)
    return one == other or longer.endswith("/" + shorter.removeprefix("~/"))


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


@lru_cache(maxsize=1024)
def _role_of(key: str) -> str | None:
    name = "_".join(words_of(key))
    if _BASE_NAME.fullmatch(name):
        return "base"
    if _PATH_NAME.fullmatch(name):
        return "path"
    return None


def _paths_in(value: Any, *, is_path: bool) -> Iterator[str]:
    """Also those further in, as in `files: [{"path": ..., "content": ...}]`."""
    waiting = [(value, is_path)]
    while waiting:
        value, is_path = waiting.pop()
        if isinstance(value, list):
            waiting += [(item, is_path) for item in reversed(value)]
        elif isinstance(value, dict):
            waiting += [(item, _role_of(key[-_LONGEST_NAME:]) is not None) for key, item in reversed(value.items())]
        elif is_path and isinstance(value, str) and value:
            yield value


def _is_only_text(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, list) and all(isinstance(item, str) for item in value))


def _file_name(path: str, owners: JsonObject) -> str:
    if path.startswith("file:///"):
        path = path.removeprefix("file://")
    if "://" not in path:
        path = posixpath.normpath(path)
    if owners:
        return json.dumps([owners, path], ensure_ascii=False)
    return path
