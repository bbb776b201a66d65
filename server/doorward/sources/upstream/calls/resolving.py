"""The other names that a path may have for its server. Deny and ask rules test them all.

Paths are plain strings here: a call can name thousands, and pathlib is slow.
"""

import os
import posixpath
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from urllib.parse import unquote

from doorward.api.messages import JsonObject
from doorward.errors import Refusal
from doorward.gate.policy.conditions import TARGET
from doorward.sources.upstream.calls.targets import CallTargets
from doorward.words import phrase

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
        message = phrase(
            "The arguments are too long to be checked against the operator's rules. Send less in one call."
        )
        raise Refusal(message, code="unverifiable")
    return tested


def size_of(tested: dict[str, list[str]]) -> int:
    return sum(len(path) + 16 for paths in tested.values() for path in paths)


class PathResolver:
    """For one call. It takes the server to share this machine's files: if not, it only finds some names too many."""

    def __init__(self, folders: tuple[str, ...], working_folder: str | None, *, is_move: bool) -> None:
        """A relative path counts from the call's own `working_folder`, or else from any of the server's `folders`."""
        self._folders = folders
        self._working_folder = working_folder
        self._is_move = is_move

    def resolved(self, tested: dict[str, list[str]]) -> JsonObject:
        names = {path: set(self._names(path)) for path in set().union(*tested.values())}
        return {key: list(set(paths).union(*map(names.__getitem__, paths))) for key, paths in tested.items()}

    def _names(self, given: str) -> Iterator[str]:
        for path in self._absolute_paths(given):
            yield posixpath.normpath(path)
            with suppress(ValueError, OSError):  # no file has such a name
                real = os.path.realpath(path)
                names = [real]
                for start, real_folder in self._starts:
                    if real.startswith(f"{real_folder}/"):
                        names.append(start + real[len(real_folder) + 1 :])
                yield from names
                if self._is_move and os.path.isdir(real):  # noqa: PTH112
                    yield from (f"{name}/" for name in names)  # all that is in it moves too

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
