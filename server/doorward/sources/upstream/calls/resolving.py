"""The other names that a path may have for its server. Deny and ask rules test them all.

Paths are plain strings here: a call can name thousands, and pathlib is slow.
"""

import os
import posixpath
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from urllib.parse import unquote

from doorward.api.messages import JsonObject
from doorward.gate.policy.conditions import TARGET, too_long_to_check
from doorward.gate.source import PathsIn
from doorward.sources.upstream.calls.targets import CallTargets

_MOST_CHARACTERS = 256 << 10  # of one call's paths; each of their parts costs a system call


def tested_paths(targets: CallTargets, keys: Collection[str]) -> dict[str, list[str]]:
    """The paths of a call under each of the keys that rules test. Raises `Refusal`."""
    tested = {}
    for key, value in targets.arguments.items():
        if key in keys and key not in targets.owners:
            tested[key] = [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)]
    if TARGET in keys:
        tested[TARGET] = [*targets.paths, *targets.other_paths]
    if size_of(tested) > _MOST_CHARACTERS:
        raise too_long_to_check()
    return tested


def size_of(tested: dict[str, list[str]]) -> int:
    return sum(len(path) + 16 for paths in tested.values() for path in paths)


class PathResolver:
    """For one call. It takes the server to share this machine's files: if not, it only finds some names too many."""

    def __init__(self, folders: tuple[str, ...], working_folder: str | None) -> None:
        """A relative path counts from the call's own `working_folder`, or else from any of the server's `folders`."""
        self._folders = folders
        self._working_folder = working_folder

    def resolved(self, tested: dict[str, list[str]]) -> JsonObject:
        names = {path: set(self._names(path)) for path in set().union(*tested.values())}
        return {key: list(set(paths).union(*map(names.__getitem__, paths))) for key, paths in tested.items()}

    def resolved_move(self, tested: dict[str, list[str]], paths: Sequence[str], paths_in: PathsIn) -> JsonObject:
        """What rules name inside a folder moves with it: out of the old place, and into the new. Raises `Refusal`.

        `paths` are all the call's, since the one that shows it to be a folder may be under a key that no rule tests.
        """
        if size_of({TARGET: list(paths)}) > _MOST_CHARACTERS:
            raise too_long_to_check()
        resolved = self.resolved(tested)
        if any(map(os.path.isdir, (path for given in set(paths) for path in self._absolute_paths(given)))):
            for names in resolved.values():
                folders = {name.rstrip("/") for name in names}
                names.extend([*(f"{folder}/" for folder in folders), *paths_in(folders)])
        return resolved

    def _names(self, given: str) -> Iterator[str]:
        for path in self._absolute_paths(given):
            yield posixpath.normpath(path)
            with suppress(ValueError, OSError):  # no file has such a name
                real = os.path.realpath(path)
                yield real
                for start, real_folder in self._starts:
                    if real.startswith(f"{real_folder}/"):
                        yield start + real[len(real_folder) + 1 :]

    def _absolute_paths(self, given: str) -> Iterator[str]:
        path = given.strip().strip("\"'")  # as some servers do
        if path.startswith("file://"):
            path = unquote(path.removeprefix("file://"))
        if "://" in path:
            return
        if self._working_folder and not path.startswith("~"):
            path = posixpath.join(self._working_folder, path)
        if path.startswith("~/"):
            path = self._home + path[1:]
        # Some servers and file systems take é and e with a combining accent for the same.
        for form in {path, unicodedata.normalize("NFC", path), unicodedata.normalize("NFD", path)}:
            joined = [form] if form.startswith("/") else [f"{folder}/{form}" for folder in self._folders]
            # A server may take `..` away before it follows links, or after.
            yield from {*joined, *map(posixpath.normpath, joined)}

    @cached_property
    def _home(self) -> str:
        return os.path.expanduser("~")  # noqa: PTH111

    @cached_property
    def _starts(self) -> list[tuple[str, str]]:
        """How a rule may start a path in each of these real folders."""
        starts = [("~/", self._home)]
        for folder in self._folders:
            real = os.path.realpath(folder)
            starts += ("", real), (f"{folder}/", real)
        return starts
