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
_MOST_MOVED_PATHS = 20_000  # that rules name in the folders of one move


def tested_paths(targets: CallTargets, keys: Collection[str]) -> dict[str, list[str]]:
    """The paths of a call under each of the keys that rules test. Raises `Refusal`."""
    tested = {}
    for key, value in targets.arguments.items():
        if key in keys and key not in targets.owners:
            tested[key] = [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)]
    if TARGET in keys:
        tested[TARGET] = [*targets.paths, *targets.other_paths]
    if size_of(tested) > _MOST_CHARACTERS:
        raise _too_long()
    return tested


def _too_long() -> Refusal:
    message = phrase("The arguments are too long to be checked against the operator's rules. Send less in one call.")
    return Refusal(message, code="unverifiable")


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

    def resolved_move(self, tested: dict[str, list[str]], below: dict[str, set[str]]) -> JsonObject:
        """What rules name inside a folder moves with it: out of the old place, and into the new. Raises `Refusal`."""
        resolved = self.resolved(tested)
        if not any(name.startswith("/") and os.path.isdir(name) for names in resolved.values() for name in names):  # noqa: PTH112
            return resolved
        room = _MOST_MOVED_PATHS
        for names in resolved.values():
            for folder in {name.rstrip("/") for name in names}:
                inside = below.get(posixpath.basename(folder).casefold(), ())
                room -= len(inside)
                if room < 0:
                    raise _too_long()
                names.extend(f"{folder}/{path}" for path in ("", *inside))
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
