"""Reads config.toml, and changes single keys in it while keeping its comments and order."""

import re
import tomllib
import unicodedata
from collections.abc import MutableMapping, Sequence
from contextlib import suppress
from copy import copy
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any, Literal, NamedTuple

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import AoT, InlineTable

from doorward.api.messages import JsonObject
from doorward.errors import ConfigError, StorageError, cause_of
from doorward.paths import write_private
from doorward.words import Phrase, joined, language_of_environment, phrase

_NAMED_TABLES = ("bots", "upstreams", "clients")
# A heading. One such as [rules.when] belongs to the rule above it.
_SECTION_START = re.compile(r"^(?=[ \t]*\[(?!rules\.))", re.MULTILINE)
_FIRST_CONFIG = """\
# Doorward's settings. After editing by hand, run `doorward reload`.

[server]
enabled = false
port = 0 # 0 picks a free port and saves it here
secrets = "{secrets}"
language = "{language}" # of phone messages and alerts: "en" or "zh"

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

    @property
    def is_switch(self) -> bool:
        return self.how == "set" and isinstance(self.value, bool)

    def value_in(self, values: JsonObject) -> Any:
        found: Any = values
        for name in self.path:
            found = found.get(name) if isinstance(found, dict) else None
        return found

    def applied_to(self, values: JsonObject) -> JsonObject | None:
        """A copy that shares all that it leaves alone. None where `apply` gives False."""
        edited = table = dict(values)
        for name in self.path:
            if not isinstance(table, dict) or name not in table:
                break
            table[name] = copy(table[name])
            table = table[name]
        return edited if self.apply(edited) else None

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
        self._last_read: tuple[str, JsonObject | str] | None = None  # a text, and its values or its fault
        self._last_rewrite: tuple[tuple[str, str], str] | None = None

    def create(self, secrets: str) -> None:
        write_private(self.path, _FIRST_CONFIG.format(secrets=secrets, language=language_of_environment()))

    def read(self) -> JsonObject:
        """The values are shared with later reads, so they must not be changed in place."""
        return self._values_of(self._text())

    def save(self, edits: Sequence[Edit], *, skip_missing: bool) -> None:
        """Other hand edits in the file are kept, and not applied."""
        text = self._text()
        wanted = _wanted_values(self._values_of(text), edits, skip_missing=skip_missing)
        # On a full disk the same save is retried every second, and need not be worked out again.
        attempt = text, repr(edits)
        if self._last_rewrite is None or self._last_rewrite[0] != attempt:
            self._last_rewrite = (
                attempt,
                _flip_switches(text, edits, self._values_of(text))
                or _rewrite_sections(text, edits, self._values_of(text))
                or _rewrite(text, edits, wanted),
            )
        edited = self._last_rewrite[1]
        write_private(self.path, edited)
        self._last_read = edited, wanted

    def _values_of(self, text: str) -> JsonObject:
        """A large file takes long to parse, so that is done only when its text has changed."""
        last_read = self._last_read  # taken once, since a reload reads in another thread
        if last_read is None or last_read[0] != text:
            try:
                last_read = text, parse_toml(text)
            except ConfigError as error:
                last_read = text, error.message
            self._last_read = last_read
        found = last_read[1]
        if isinstance(found, str):
            raise ConfigError(found)
        return found

    def line_of(self, path: tuple[int | str, ...]) -> int | None:
        """The line that holds a key, or the first key of a table. None if the file does not set it."""
        try:
            text = self._text()
        except (ConfigError, StorageError):
            return None
        return _line_in_own_section(text, path) or _line_in(text, path)

    def _text(self) -> str:
        try:
            return self.path.read_bytes().decode("utf-8-sig")
        except UnicodeDecodeError:
            raise ConfigError(phrase("config.toml is not UTF-8 text. Save it again as UTF-8.")) from None
        except OSError as error:
            message = phrase("Cannot read {path}: {cause}.", path=str(self.path), cause=cause_of(error))
            raise StorageError(message) from error


def _line_in(text: str, path: tuple[int | str, ...]) -> int | None:
    marker = "doorward-marks-this-line"
    try:
        document = tomlkit.parse(text)
        *parents, last = path
        parent: Any = document
        for part in parents:
            parent = parent[part]
        while isinstance(parent[last], dict):
            parent, last = parent[last], next(iter(parent[last]))
        # tomlkit keeps no positions, so the value is swapped for a marker in a copy that is never saved.
        parent[last] = marker
    except (TOMLKitError, LookupError, TypeError, StopIteration):
        return None
    return document.as_string().partition(marker)[0].count("\n") + 1


def _line_in_own_section(text: str, path: tuple[int | str, ...]) -> int | None:
    """Spares tomlkit the rest of a large file. None if it is not there, or the file is not laid out plainly enough."""
    if '"""' in text or "'''" in text:
        return None
    sections = _SECTION_START.split(text)
    if path[0] == "rules" and len(path) == 2:
        heading, index, path = "[[rules]]", int(path[1]), ("rules", 0)
    else:
        heading, index = f"[{'.'.join(map(str, path[:-1]))}]", 0
    places = [at for at, section in enumerate(sections) if section.lstrip().startswith(heading)]
    if index >= len(places):
        return None
    line = _line_in(sections[places[index]], path)
    return line and line + "".join(sections[: places[index]]).count("\n")


def _wanted_values(values: JsonObject, edits: Sequence[Edit], *, skip_missing: bool) -> JsonObject:
    try:
        for edit in edits:
            name = ".".join(edit.path[:2])
            if edit.adds_a_table and edit.path[1] in values.get(edit.path[0], ()):
                message = phrase("config.toml already has {name}, written by hand. Run `doorward reload`.", name=name)
                raise ConfigError(message)
            edited = edit.applied_to(values)
            if edited is not None:
                values = edited
            elif not skip_missing:
                raise ConfigError(phrase("config.toml no longer has {name}. Run `doorward reload`.", name=name))
    except (TypeError, AttributeError):
        raise ConfigError(phrase("config.toml has faulty hand edits. Run `doorward reload` to see them.")) from None
    return values


def _flip_switches(text: str, edits: Sequence[Edit], values: JsonObject) -> str | None:
    """Sets true and false right in the text, or gives None if the file is not laid out plainly enough for that.

    tomlkit needs seconds for a large config, and a lockdown or a revocation must not wait for it.
    """
    # Only inside a multi-line string could a line look like a heading or a key, and be neither.
    if '"""' in text or "'''" in text or not all(edit.is_switch for edit in edits):
        return None
    line_end = "\r\n" if "\r\n" in text else "\n"
    for edit in edits:
        *table, key = edit.path
        heading = re.search(rf"^[ \t]*\[{re.escape('.'.join(table))}\].*\n", text, re.MULTILINE)
        new_line = f"{key} = {str(edit.value).lower()}{line_end}"
        if heading is None and len(table) == 1 and table[0] not in values:
            text += f"{line_end}[{table[0]}]{line_end}{new_line}"
        elif heading is None:
            return None
        elif edit.value_in(values) is None:
            text = text[: heading.end()] + new_line + text[heading.end() :]
        else:
            # The table has the key, so its line is the first after the heading, unless a new heading comes first.
            setting = re.compile(rf"^[ \t]*(?:\[|{re.escape(key)}[ \t]*=[ \t]*(true|false)?)", re.MULTILINE)
            found = setting.search(text, heading.end())
            if found is None or found[1] is None:
                return None
            text = text[: found.start(1)] + str(edit.value).lower() + text[found.end(1) :]
        values = edit.applied_to(values) or values
    return text


def _rewrite_sections(text: str, edits: Sequence[Edit], values: JsonObject) -> str | None:
    """Gives tomlkit only the table or rule that each edit is about. None if the file is not laid out plainly enough."""
    if '"""' in text or "'''" in text:
        return None
    for edit in edits:
        edited = edit.applied_to(values)
        if edited is None:
            return None
        sections = _SECTION_START.split(text)
        try:
            if edit.path == ("rules",) and edit.how != "set":
                is_done = _edit_rule_sections(sections, edit, values.get("rules", []))
            else:
                is_done = _edit_table_section(sections, edit, values)
        except ConfigError:  # a line inside a list looked like a heading
            return None
        if not is_done:
            return None
        text, values = "".join(sections), edited
    return text


def _edit_table_section(sections: list[str], edit: Edit, values: JsonObject) -> bool:
    heading = f"[{'.'.join(edit.path[:-1])}]"
    found = [at for at, section in enumerate(sections) if section.lstrip().startswith(heading)]
    if len(found) != 1 or edit.adds_a_table:
        return False
    section = sections[found[0]]
    own_values = parse_toml(section)
    if edit.value_in(own_values) != edit.value_in(values):  # the key has a heading of its own
        return False
    sections[found[0]] = _rewrite(section, [edit], edit.applied_to(own_values) or own_values)
    return True


def _edit_rule_sections(sections: list[str], edit: Edit, rules: object) -> bool:
    places = [at for at, section in enumerate(sections) if section.lstrip().startswith("[[rules]]")]
    if not isinstance(rules, list) or not places or len(places) != len(rules):
        return False
    line_end = "\r\n" if "\r\n" in sections[places[0]] else "\n"
    if edit.how == "add":
        if edit.value not in rules:
            written = _rewrite("", [edit], {"rules": [edit.value]}).replace("\n", line_end)
            sections[-1] = sections[-1].rstrip() + 2 * line_end + written
        return True
    for at, rule in zip(places, rules, strict=True):
        if rule == edit.value:
            if parse_toml(sections[at]) != {"rules": [rule]}:  # a part of it stands further down
                return False
            # A comment may be about the table that follows.
            sections[at] = "".join(f"{line}\n" for line in sections[at].split("\n") if line.startswith("#"))
    return True


def _rewrite(text: str, edits: Sequence[Edit], wanted: JsonObject) -> str:
    # A new heading among dotted keys would swallow those below it, so each result is read back before it is saved.
    for headings in True, False:
        with suppress(TOMLKitError, ConfigError, TypeError, ValueError):
            edited = _edit_document(text, edits, headings=headings)
            if _without_empty(parse_toml(edited)) == _without_empty(wanted):
                return edited
    key = ".".join(edits[0].path)
    raise ConfigError(phrase("config.toml is laid out so that {key} must be changed by hand.", key=key))


def _edit_document(text: str, edits: Sequence[Edit], *, headings: bool) -> str:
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


def parse_toml(text: str, name: str = "config.toml") -> JsonObject:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        fault = phrase("{file} is not valid TOML: {cause}.", file=name, cause=str(error))
        raise ConfigError(joined(" ", filter(None, [fault, _odd_character(text, error)]))) from None


def _odd_character(text: str, error: tomllib.TOMLDecodeError) -> Phrase | None:
    """A no-break space, a curly quote or a full-width sign looks right to whoever is sent to that column."""
    place = re.search(r"line (\d+), column (\d+)", str(error))
    if place is None:
        return None
    line, column = int(place[1]), int(place[2])
    found = text.split("\n")[line - 1][column - 1 : column]
    if found.isascii() or found.isalnum():
        return None
    name = unicodedata.name(found, "special character").lower()
    return phrase("That is a {character}; type the plain ASCII one.", character=name)
