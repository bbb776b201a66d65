"""Reads the servers in an AI app's config: the JSON of most apps, and Codex's TOML."""

import json
import os
import re
import shlex
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import json5

from doorward.api.messages import UpstreamSetup
from doorward.errors import InvalidInput, cause_of
from doorward.words import phrase

_LARGEST_FILE = 16 << 20
_VARIABLE = re.compile(r"\$\{(?:env:)?([\w.:/-]+?|input:[^}]*)(?::-([^}]*))?\}|\{env:(\w+)\}|\{file:[^}]+\}")
_BARE_VARIABLE = re.compile(r"\$([A-Za-z_]\w*)")
_TOML_TABLE = re.compile(r"""^\s*\[\s*["']?mcp_servers\b""", re.MULTILINE)
_NOT_A_CHARACTER = re.compile(r"[\0\ud800-\udfff]")  # JSON can spell these, but no command line or config holds them
_APP_FOLDERS = (".cursor", ".vscode", ".gemini", ".qwen", ".codex", ".roo")


class ImportedServer(NamedTuple):
    name: str
    fields: Any
    folder: Path  # what its relative paths start from
    starts_in_folder: bool  # it belongs to a project, and its app starts it there
    has_bare_variables: bool  # its app fills in `$NAME` too


def read_entries(path: Path) -> list[ImportedServer]:
    try:
        if not path.is_file() or path.stat().st_size > _LARGEST_FILE:
            raise InvalidInput(
                phrase(
                    "{path} is not a file of up to {size} MiB. Check the path.",
                    path=str(path),
                    size=_LARGEST_FILE >> 20,
                )
            )
        text = path.read_text(encoding="utf-8-sig")
        is_toml = path.suffix.lower() == ".toml" or _TOML_TABLE.search(text)
        document = tomllib.loads(text) if is_toml else _parse(text)
    except OSError as error:
        raise InvalidInput(phrase("Cannot read {path}: {reason}.", path=str(path), reason=cause_of(error))) from None
    except UnicodeDecodeError:
        raise InvalidInput(phrase("{path} is not UTF-8 text. Save it as UTF-8.", path=str(path))) from None
    except tomllib.TOMLDecodeError as error:
        raise InvalidInput(phrase("{path} is not valid TOML: {reason}.", path=str(path), reason=str(error))) from None
    except (ValueError, RecursionError) as error:
        reason = str(error).replace("<string>:", "line ").rstrip(".")
        raise InvalidInput(phrase("{path} is not valid JSON: {reason}.", path=str(path), reason=reason)) from None
    folder = path.parent.parent if path.parent.name in _APP_FOLDERS else path.parent
    # Cursor starts a project's servers in the home folder, so it is not among these.
    is_project = path.name == ".mcp.json" or (path.parent.name in _APP_FOLDERS[1:] and folder != Path.home())
    has_bare_variables = path.parent.name in (".gemini", ".qwen")
    vs_code_settings = _table(_table(document, "mcp"), "servers")
    tables = [_table(document, key) for key in ("mcpServers", "servers", "mcp_servers", "context_servers")]
    tables.append(vs_code_settings or _table(document, "mcp"))
    entries = [
        ImportedServer(name, fields, folder, is_project, has_bare_variables)
        for table in tables
        for name, fields in table.items()
    ]
    for project, settings in _table(document, "projects").items():
        servers = _table(settings, "mcpServers")
        entries += [ImportedServer(name, fields, Path(project), True, False) for name, fields in servers.items()]
    if not entries:
        raise InvalidInput(phrase("{path} has no servers under `mcpServers` or `mcp_servers`.", path=str(path)))
    return entries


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
        if entry.has_bare_variables:
            plain = _BARE_VARIABLE.sub(r"${\1}", plain)
        return _checked(_VARIABLE.sub(lambda found: _variable(found, entry.folder), plain))

    def texts(key: str) -> dict[str, str]:
        table = fields.get(key) or {}
        if not isinstance(table, dict):
            raise InvalidInput(phrase("its `{field}` is not a JSON object.", field=key))
        return {_checked(name.strip()): text(value) for name, value in table.items()}

    url = fields.get("url") or fields.get("serverUrl") or fields.get("httpUrl")
    if url:
        headers = texts("headers") | texts("http_headers")
        headers |= {name: text("${" + variable + "}") for name, variable in texts("env_http_headers").items()}
        if fields.get("bearer_token_env_var"):
            headers["Authorization"] = text("Bearer ${" + text(fields["bearer_token_env_var"]) + "}")
        return {"url": text(url).strip(), "headers": headers}
    if not fields.get("command"):
        raise InvalidInput(phrase("it has neither `command` nor `url`."))
    given = fields.get("args") or []
    if not isinstance(given, list):
        raise InvalidInput(phrase("its `args` is not a list."))
    if isinstance(fields["command"], list):  # opencode's way
        command, *args = map(text, [*fields["command"], *given])
    else:
        command, *args = [*_words(text(fields["command"]).strip()), *map(text, given)]
    passed_on = fields.get("env_vars") or []  # Codex passes these on from its own environment
    if not isinstance(passed_on, list):
        raise InvalidInput(phrase("its `env_vars` is not a list."))
    env = {name: text("${" + name + "}") for name in map(text, passed_on)}
    setup: UpstreamSetup = {"command": command, "args": args, "env": env | texts("environment") | texts("env")}
    if fields.get("cwd") or entry.starts_in_folder or _names_relative_path(command, args, entry.folder):
        setup["cwd"] = _checked(str(entry.folder / os.path.expanduser(text(fields.get("cwd") or ""))))  # noqa: PTH111
    return setup


def _checked(text: str) -> str:
    if _NOT_A_CHARACTER.search(text):
        raise InvalidInput(phrase("it has a zero byte or half of a character. Retype that value."))
    return text


def _names_relative_path(command: str, args: list[str], folder: Path) -> bool:
    words = [word.rpartition("=")[2] for word in args]  # also the path in --root=docs
    if "/" in command:  # a bare name is looked up in PATH
        words.append(command)
    relative = [word for word in words if word and not word.startswith("/")]
    return any(word.startswith(("./", "../")) or os.path.lexists(folder / word) for word in relative)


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
    known |= {"workspaceFolderBasename": folder.name, "pathSeparator": "/", "/": "/"}
    value = known.get(found[1] or found[3], found[2])
    if value is None and found[0].startswith("${input:"):
        raise InvalidInput(phrase("its app asks you for {variable}. Write the value in its place.", variable=found[0]))
    if value is None:
        raise InvalidInput(
            phrase("the daemon has no value for {variable}. Write the value in its place.", variable=found[0])
        )
    return value


def _table(document: Any, key: str) -> dict[str, Any]:
    table = document.get(key) if isinstance(document, dict) else None
    return table if isinstance(table, dict) else {}
