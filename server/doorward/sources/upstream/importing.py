"""Reads the `mcpServers` JSON that Claude, Cursor and Cline keep."""

import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import json5

from doorward.api.messages import UpstreamSetup
from doorward.errors import InvalidInput
from doorward.words import phrase

_LARGEST_FILE = 16 << 20
_VARIABLE = re.compile(r"\$\{(?:env:)?([\w:./]+?)(?::-([^}]*))?\}")


class ImportedServer(NamedTuple):
    name: str
    fields: Any
    folder: Path  # what its relative paths start from


def read_entries(path: Path) -> Iterator[ImportedServer]:
    try:
        if not path.is_file() or path.stat().st_size > _LARGEST_FILE:
            raise InvalidInput(
                phrase(
                    "{path} is not a file of up to {size} MiB. Check the path.",
                    path=str(path),
                    size=_LARGEST_FILE >> 20,
                )
            )
        document = _parse(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InvalidInput(
            phrase("Cannot read {path}: {reason}.", path=str(path), reason=str(error.strerror))
        ) from None
    except UnicodeDecodeError:
        raise InvalidInput(phrase("{path} is not UTF-8 text. Save it as UTF-8.", path=str(path))) from None
    except (ValueError, RecursionError) as error:
        reason = str(error).replace("<string>:", "line ").rstrip(".")
        raise InvalidInput(phrase("{path} is not valid JSON: {reason}.", path=str(path), reason=reason)) from None
    folder = path.parent.parent if path.parent.name in (".cursor", ".vscode") else path.parent
    tables = [(_table(document, key), folder) for key in ("mcpServers", "servers")]
    tables += [(_table(fields, "mcpServers"), Path(name)) for name, fields in _table(document, "projects").items()]
    if not any(table for table, _ in tables):
        raise InvalidInput(phrase("{path} has no servers under `mcpServers`.", path=str(path)))
    return (ImportedServer(name, fields, base) for table, base in tables for name, fields in table.items())


def source_name(name: str) -> str:
    """As near to the entry's name as a source's may be."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("-_")[:32]
    if plain:
        return plain
    raise InvalidInput(phrase("its name has no ASCII letter or digit. Rename it."))


def setup_of(entry: ImportedServer) -> UpstreamSetup:
    """Raises `InvalidInput` with the reason to skip it."""
    fields = entry.fields
    if not isinstance(fields, dict):
        raise InvalidInput(phrase("it is not a JSON object."))
    if str(fields.get("disabled")).lower() == "true" or str(fields.get("enabled")).lower() == "false":
        raise InvalidInput(phrase("it is disabled."))
    if fields.get("envFile"):
        raise InvalidInput(phrase("`envFile` is not read. Move its variables to `env`."))

    def text(value: Any) -> str:
        if value is None or isinstance(value, dict | list):
            raise InvalidInput(phrase("it has a null, a list or an object where a text belongs."))
        plain = str(value).lower() if isinstance(value, bool) else str(value)
        return _VARIABLE.sub(lambda found: _variable(found, entry.folder), plain)

    def texts(key: str) -> dict[str, str]:
        table = fields.get(key) or {}
        if not isinstance(table, dict):
            raise InvalidInput(phrase("its `{field}` is not a JSON object.", field=key))
        return {name.strip(): text(value) for name, value in table.items()}

    url = fields.get("url") or fields.get("serverUrl") or fields.get("httpUrl")
    if url:
        return {"url": text(url).strip(), "headers": texts("headers")}
    if not fields.get("command"):
        raise InvalidInput(phrase("it has neither `command` nor `url`."))
    given = fields.get("args") or []
    if not isinstance(given, list):
        raise InvalidInput(phrase("its `args` is not a list."))
    command, *args = [*_words(text(fields["command"]).strip()), *map(text, given)]
    setup: UpstreamSetup = {"command": command, "args": args, "env": texts("env")}
    if fields.get("cwd") or any(word == "." or word.startswith(("./", "../")) for word in (command, *args)):
        setup["cwd"] = str(entry.folder / os.path.expanduser(text(fields.get("cwd") or "")))  # noqa: PTH111
    return setup


def _parse(text: str) -> Any:
    """json5 takes comments, but would need minutes for the megabytes that Claude Code keeps in its file."""
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError:
        return json5.loads(text, object_pairs_hook=_without_repeats)


def _without_repeats(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    table = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f"{key} stands twice in one object")
        table[key] = value
    return table


def _words(command: str) -> list[str]:
    """Cursor takes a whole command line as `command`. A path may have spaces of its own."""
    if " " not in command or "/" in command.split()[0]:
        return [command]
    try:
        return shlex.split(command)
    except ValueError:
        raise InvalidInput(phrase("its `command` has an unclosed quote.")) from None


def _variable(found: re.Match[str], folder: Path) -> str:
    known = {**os.environ, "userHome": str(Path.home()), "workspaceFolder": str(folder)}
    value = known.get(found[1], found[2])
    if value is None:
        raise InvalidInput(
            phrase(
                "the daemon has no value for {variable}. Write the value in its place.", variable="${" + found[1] + "}"
            )
        )
    return value


def _table(document: Any, key: str) -> dict[str, Any]:
    table = document.get(key) if isinstance(document, dict) else None
    return table if isinstance(table, dict) else {}
