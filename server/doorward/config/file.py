"""Reads config.toml, and changes single keys in it while keeping its comments and order."""

import re
import tomllib
import unicodedata
from collections.abc import MutableMapping, Sequence
from contextlib import suppress
from copy import deepcopy
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any, Literal, NamedTuple

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import AoT, InlineTable

from doorward.api.messages import JsonObject
from doorward.errors import ConfigError, StorageError
from doorward.paths import write_private

_NAMED_TABLES = ("bots", "upstreams", "clients")
_FIRST_CONFIG = """\
# Doorward's settings. After editing by hand, run `doorward reload`.

[server]
enabled = false
port = 0 # 0 picks a free port and saves it here
secrets = "{secrets}"

[policy]
read_only = true
allow_dangerous = false
"""


class Edit(NamedTuple):
    """Sets a key (None removes it), or adds an item to a list, or removes one."""

    path: tuple[str, ...]
    value: Any
    how: Literal["set", "add", "remove"] = "set"

    @property
    def adds_a_table(self) -> bool:
        return len(self.path) == 2 and self.path[0] in _NAMED_TABLES and self.value is not None

    def apply(self, document: MutableMapping[str, Any], *, headings: bool = False) -> bool:
        """False if the bot, upstream or client that it changes is not there: an edit never brings one back."""
        *parents, key = self.path
        table = document
        for depth, parent in enumerate(parents):
            if parent not in table:
                if self.path[0] in _NAMED_TABLES and len(self.path) > 2 and depth < 2:
                    return False
                table[parent] = {}
            table = table[parent]
        if self.how != "set":
            self._change_list(table, key)
        elif self.value is None:
            table.pop(key, None)
        else:
            table[key] = self._styled(table, as_table=headings and self.adds_a_table)
        return True

    def _change_list(self, table: MutableMapping[str, Any], key: str) -> None:
        if isinstance(table.get(key), str):
            table[key] = [table[key]]
        items = table.get(key, [])
        found = [at for at, item in enumerate(items) if (item.strip() if isinstance(item, str) else item) == self.value]
        if self.how == "remove":
            for at in reversed(found):
                del items[at]
        elif not found and len(items):
            items.append(self._styled(table, as_table=isinstance(items, AoT)))
        elif not found:
            table[key] = [self._styled(table, as_table=True)]

    def _styled(self, parent: object, *, as_table: bool) -> Any:
        """A bot, client or rule gets a heading of its own; whatever is inside one stays on its line."""
        if type(parent) is dict or not isinstance(self.value, dict):
            return self.value
        if not as_table or isinstance(parent, InlineTable):
            return _inline(self.value)
        table = tomlkit.table()
        table.update({key: _inline(value) for key, value in self.value.items()})
        return table


def _inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(item) for key, item in value.items()})
    return table


class ConfigFile:
    def __init__(self, path: Path) -> None:
        self.path = path

    def create(self, secrets: str) -> None:
        write_private(self.path, _FIRST_CONFIG.format(secrets=secrets))

    def read(self) -> JsonObject:
        return _values(self._text())

    def save(self, edits: Sequence[Edit], *, skip_missing: bool) -> None:
        text = self._text()
        wanted = _values(text)
        try:
            for edit in deepcopy(edits):
                name = ".".join(edit.path[:2])
                if edit.adds_a_table and edit.path[1] in wanted.get(edit.path[0], ()):
                    raise ConfigError(f"config.toml already has {name}, written by hand. Run `doorward reload`.")
                if not edit.apply(wanted) and not skip_missing:
                    raise ConfigError(f"config.toml no longer has {name}. Run `doorward reload`.")
        except (TypeError, AttributeError):
            raise ConfigError("config.toml has faulty hand edits. Run `doorward reload` to see them.") from None
        # A new heading among dotted keys would swallow those below it, so each result is read back before it is saved.
        for headings in True, False:
            with suppress(TOMLKitError, ConfigError, TypeError, ValueError):
                edited = _rewrite(text, edits, headings=headings)
                if _without_empty(_values(edited)) == _without_empty(wanted):
                    return write_private(self.path, edited)
        raise ConfigError(f"config.toml is laid out so that {'.'.join(edits[0].path)} must be changed by hand.")

    def line_of(self, path: tuple[int | str, ...]) -> int | None:
        """The line that holds a key, or the first key of a table. None if the file does not set it."""
        marker = "doorward-marks-this-line"
        try:
            document = tomlkit.parse(self._text())
            *parents, last = path
            parent: Any = document
            for part in parents:
                parent = parent[part]
            while isinstance(parent[last], dict):
                parent, last = parent[last], next(iter(parent[last]))
            # tomlkit keeps no positions, so the value is swapped for a marker in a copy that is never saved.
            parent[last] = marker
        except (ConfigError, StorageError, TOMLKitError, LookupError, TypeError, StopIteration):
            return None
        return document.as_string().partition(marker)[0].count("\n") + 1

    def _text(self) -> str:
        try:
            return self.path.read_bytes().decode("utf-8-sig")
        except UnicodeDecodeError:
            raise ConfigError("config.toml is not UTF-8 text. Save it again as UTF-8.") from None
        except OSError as error:
            raise StorageError(f"Cannot read {self.path}: {error.strerror}.") from error


def _rewrite(text: str, edits: Sequence[Edit], *, headings: bool) -> str:
    plain = text.replace("\r\n", "\n")
    document = tomlkit.parse(plain)
    for edit in edits:
        edit.apply(document, headings=headings)
    old, new, lines = plain.split("\n"), document.as_string().split("\n"), []
    # To tomlkit, the comment above a table belongs to the table before it, and would be removed with that.
    for change, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        lines += new[new_start:new_end]
        if change in ("delete", "replace"):
            lines += [line for line in old[start:end] if line.startswith("#") and line not in new]
    return ("\r\n" if "\r\n" in text else "\n").join(lines)


def _without_empty(values: JsonObject) -> JsonObject:
    """When the last rule or bot goes, so does its heading."""
    return {key: value for key, value in values.items() if value not in ([], {})}


def _values(text: str) -> JsonObject:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"config.toml is not valid TOML: {error}.{_odd_character(text, error)}") from None


def _odd_character(text: str, error: tomllib.TOMLDecodeError) -> str:
    """A no-break space, a curly quote or a full-width sign looks right to whoever is sent to that column."""
    if place := re.search(r"line (\d+), column (\d+)", str(error)):
        found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
        if not found.isascii() and not found.isalnum():
            return f" That is a {unicodedata.name(found, 'special character').lower()}; type the plain ASCII one."
    return ""
