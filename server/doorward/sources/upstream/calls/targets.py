"""Finds what a call acts on from the names of its arguments, so that nobody has to say it for each tool."""

import json
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote

from doorward.api.messages import JsonObject

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PATH_NAME = re.compile(
    r"(?:.*_)?(?:(?:file_?)?paths?|files?|file_?names?|ur[il]s?|dirs?|directory|directories|folders?|cwd|workdir)"
)
# The folder that a call works in. Its other paths are relative to it.
_BASE_NAME = re.compile(r"cwd|workdir|(?:repo|repository|project|work|working|workspace|root|base)_(?:path|dir\w*)")
# These are paths only as a pair: alone, `source` may be code and `target` a branch.
_FROM_NAMES = frozenset({"source", "sources", "src", "from"})
_DESTINATION_NAMES = frozenset({"destination", "dest", "dst"})  # these also pair with a name like `path`
_TO_NAMES = _DESTINATION_NAMES | {"target"}
# Under any other name, one line is taken for a path if it starts like one or has a part that starts with a dot.
_LOOKS_LIKE_A_PATH = re.compile(r"""\A[\s"']*+(?:[/~.]|(?i:file:))|[/\\]\.""")
# What stands under these is text to write or to pass over, however it looks.
_TEXT_NAME = re.compile(
    r"(?:.*_)?(?:contents?|text|str|string|body|message|description|title|comment|code)|(?:exclude|ignore).*"
)
# These say what kind of value they hold, and it is no path.
_OTHER_KIND_NAME = re.compile(
    r"(?:.*_)?(?:encoding|mode|format|type|kind|language|lang|style|colou?r|id|sha|data|values?|rows|formula|cell|range"
    r"|pattern|regex|query|search|replace|replacement|reason|author|email|labels?|tags?|version|date|time|ref|revision"
    r"|(?:branch|sheet|table|column|font|remote|user)(?:_name)?)"
)
_PLACE_NAME = re.compile(r"(?i)out|in(?:put|to)|\Ato\Z|dest|target|source|save|location|archive")
_SPEAKS_OF_A_PATH = re.compile(r"(?i)path|file|folder|director|\bdir\b|locat|where|save|writ|output|dest")
# A server may expand, strip or parse these, so they need not be in the call's working folder.
_MAY_BE_ABSOLUTE = re.compile(r"""[~\s"']|[A-Za-z][\w+.-]*+:""")
# The same path under another of these is another file.
_OWNER_NAMES = ("owner", "repo", "repository", "project", "project_id", "bucket", "host", "container", "pod")
_UNKNOWN_START = re.compile(r"\A(?:~/)?(?:\.\./)*+")
_LONGEST_NAME = 64


class CallTargets(NamedTuple):
    arguments: JsonObject  # those that say what it acts on, for a grant or a rule
    paths: tuple[str, ...]  # every path and URI; a relative one is joined to the call's working folder
    files: tuple[str, ...]  # the same without that folder, each in one spelling: what is remembered of a read
    owners: JsonObject  # the host, bucket or repository that the paths are in
    other_paths: tuple[str, ...] = ()  # what looks like a path, under a name that gives no hint
    decoded_uris: tuple[str, ...] = ()  # the URIs among `paths`, where a server reads one as another text
    base: str | None = None  # the call's working folder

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
    is_move = _is_move(arguments)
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

    named = {*bases, *paths}
    other_paths = [text for text in _texts_like_paths(arguments) if text not in named]
    if not naming and not other_paths and chosen_key is None:
        return NO_TARGETS
    if bases:
        paths = [_joined(bases[0], path) for path in paths]
        other_paths = [_joined(bases[0], path) for path in other_paths]
    decoded_uris = [unquote(path.removeprefix("file://")) for path in paths if "://" in path]
    owners = {key: arguments[key] for key in _OWNER_NAMES if key in arguments} if paths else {}
    files = tuple(dict.fromkeys(_file_name(path, owners) for path in paths))
    if chosen_key is None:
        naming |= owners
    elif arguments.get(chosen_key) is None:
        naming = {}
    else:
        naming = {chosen_key: arguments[chosen_key]}
    all_paths = tuple(dict.fromkeys(bases + paths))
    return CallTargets(
        naming, all_paths, files, owners, tuple(other_paths), tuple(decoded_uris), next(iter(bases), None)
    )


def unexplained_texts(arguments: JsonObject, parameters: JsonObject, targets: CallTargets) -> tuple[str, ...]:
    """Beside a call's paths, the values that may be relative paths for all that is known, as in `output: "b"`."""
    if not targets.paths or "://" in targets.paths[0]:
        return ()
    found = []
    waiting = [(key, value, parameters.get(key)) for key, value in arguments.items() if key not in targets.owners]
    while waiting:
        key, value, schema = waiting.pop()
        if not isinstance(schema, dict):
            schema = {}
        if isinstance(value, dict):
            properties = schema.get("properties", {})
            waiting += [(name, item, properties.get(name)) for name, item in value.items()]
        elif not _may_name_a_path(key[-_LONGEST_NAME:]) and _is_only_text(value):
            continue
        elif isinstance(value, list):
            items = schema.get("items")
            waiting += [(key, item, items if isinstance(item, dict) else schema) for item in value]
        elif isinstance(value, str) and value and "\n" not in value.strip() and not _says_it_is_no_path(key, schema):
            found.append(_joined(targets.base, value) if targets.base else value)
    named = {*targets.paths, *targets.other_paths}
    return tuple(text for text in dict.fromkeys(found) if text not in named)


def may_have_targets(parameters: Mapping[str, JsonObject]) -> bool:
    """Whether any call to a tool with these arguments could have one, for finding a rule that can never match."""
    if _is_move(parameters):
        return True
    plain = ("string", "integer", "number", "boolean")
    return any(_role_of(key[-_LONGEST_NAME:]) or each.get("type") not in plain for key, each in parameters.items())


def may_be_same_file(one: str, other: str) -> bool:
    """Only the server knows what a relative path is relative to."""
    one, other = ("/" + _UNKNOWN_START.sub("", path) for path in (one, other))
    return one.endswith(other) or other.endswith(one)


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def _is_move(names: Collection[str]) -> bool:
    if _TO_NAMES.isdisjoint(names):
        return False
    if not _FROM_NAMES.isdisjoint(names):
        return True
    return not _DESTINATION_NAMES.isdisjoint(names) and any(_role_of(name[-_LONGEST_NAME:]) for name in names)


def _joined(base: str, path: str) -> str:
    if "://" in path or _MAY_BE_ABSOLUTE.match(path):
        return path
    return posixpath.join(base, path)


def _texts_like_paths(arguments: JsonObject) -> Iterator[str]:
    """At any depth. Names count too, as in `files: {"../a": "text"}`."""
    waiting: list[Any] = [arguments]
    while waiting:
        value = waiting.pop()
        if isinstance(value, list):
            waiting += value
        elif isinstance(value, dict):
            waiting += value
            waiting += [item for key, item in value.items() if not _is_free_text(key, item)]
        elif isinstance(value, str) and "\n" not in value.strip() and _LOOKS_LIKE_A_PATH.search(value):
            yield value


def _is_free_text(key: str, value: Any) -> bool:
    return _is_only_text(value) and _is_text_name(key[-_LONGEST_NAME:])


@lru_cache(maxsize=1024)
def _is_text_name(key: str) -> bool:
    return _TEXT_NAME.fullmatch("_".join(words_of(key))) is not None


@lru_cache(maxsize=1024)
def _role_of(key: str) -> str | None:
    name = "_".join(words_of(key))
    if _BASE_NAME.fullmatch(name):
        return "base"
    if _PATH_NAME.fullmatch(name):
        return "path"
    return None


@lru_cache(maxsize=1024)
def _may_name_a_path(key: str) -> bool:
    """False also for a name that is known to, since its value is among the targets."""
    return not (_role_of(key) or _is_text_name(key) or _OTHER_KIND_NAME.fullmatch("_".join(words_of(key))))


def _says_it_is_no_path(key: str, schema: JsonObject) -> bool:
    if "enum" in schema or "const" in schema:
        return True
    description = schema.get("description")
    if not isinstance(description, str) or not description or _PLACE_NAME.search(key[-_LONGEST_NAME:]):
        return False
    return _is_english_without_paths(description)


@lru_cache(maxsize=256)
def _is_english_without_paths(description: str) -> bool:
    return description.isascii() and not _SPEAKS_OF_A_PATH.search(description)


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
