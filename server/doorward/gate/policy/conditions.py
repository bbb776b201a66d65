"""One condition of a rule's `when`, and the values of a call that it tests.

An allow must hold exactly and for every value. A deny or an ask holds if any value matches in any case.
Each test takes linear time, since a client chooses how long the values are and how many.
"""

import posixpath
import re
from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from math import inf, isnan
from typing import Any

import re2

from doorward.api.messages import JsonObject
from doorward.config.model import ConditionConfig, Pattern
from doorward.errors import Refusal
from doorward.words import phrase

TARGET = "target"  # in `when`: whatever a call acts on, whichever arguments name it
# The arguments by which a rule can name one chat. `user_id` names the private chat with that person.
CHAT_ID_KEYS = frozenset({"scene_id", "group_id", "user_id", "channel_id", "guild_id"})

# Globs run on the values' UTF-8 bytes, with a byte that UTF-8 never uses around each value.
_SEPARATOR = b"\xff"
_ANY_TEXT = rb"[^\xff]*"
_ONE_CHARACTER = rb"[^\x80-\xbf\xff][\x80-\xbf]*"
_WILDCARDS = re.compile(r"([*?])")
_PARENT_FOLDER = rb"(?i)(?:[/\\\xff]|%2f|%5c)(?:\.|%2e){2}(?:[/\\\xff?#]|%2f|%5c)"  # also as a URL may spell it
_UNTIDY_PATH = rb"//|/\.\.?[/\xff]|\xff\./|/\xff"
# A soft hyphen, the characters of no width, and the marks of direction.
_INVISIBLE = re.compile("[\u00ad\u034f\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufeff]+")
_NUMBER = re.compile(r"\s*[-+]?(?:\.?\d[\d_.]*+(?:e[-+]?[\d_]++)?|inf(?:inity)?)\s*", re.IGNORECASE)


def too_long_to_check() -> Refusal:
    message = phrase("The arguments are too long to be checked against the operator's rules. Send less in one call.")
    return Refusal(message, code="unverifiable")


def byte_options() -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.log_errors = False
    return options


_find_parent_folder = re2.compile(_PARENT_FOLDER, byte_options()).search
_find_untidy_path = re2.compile(_UNTIDY_PATH, byte_options()).search


def literal_pattern(text: str) -> bytes:
    return b"".join(b"\\x%02x" % byte for byte in text.encode(errors="surrogatepass"))


def as_text(value: object) -> str:
    """One spelling for `30001`, `30001.0` and `"30001"`, and for `true` and `"true"`."""
    if type(value) is bool:
        return str(value).lower()
    if type(value) is float and value.is_integer():
        return str(int(value))
    return str(value)


class Values:
    """Texts, in each form that a condition needs. A form is made once, however many rules ask for it."""

    def __init__(self, texts: Collection[str], *, has_gap: bool = False) -> None:
        self.texts = texts
        self.has_gap = has_gap  # the value is missing somewhere, as in one item of a list, so no allow can hold

    @cached_property
    def distinct(self) -> frozenset[str]:
        return frozenset(self.texts)

    @cached_property
    def joined(self) -> bytes:
        together = "\0".join(["", *self.texts, ""])
        if together.count("\0") == len(self.texts) + 1:
            return together.encode(errors="surrogatepass").replace(b"\0", _SEPARATOR)
        # A value holds a NUL of its own, so each has to be encoded apart.
        return _SEPARATOR.join([b"", *(text.encode(errors="surrogatepass") for text in self.texts), b""])

    @cached_property
    def encoded(self) -> list[bytes]:
        """Each distinct one."""
        return [text.encode(errors="surrogatepass") for text in self.distinct]

    @cached_property
    def numbers(self) -> list[float]:
        """Those that are numbers, in order."""
        with suppress(ValueError):
            found = list(map(float, self.texts))
            if not any(map(isnan, found)):
                return sorted(found)
        # Some are not numbers. An exception for each would be slow, so most are left out first.
        found = []
        for text in filter(_NUMBER.fullmatch, self.texts):
            try:  # noqa: SIM105  (`suppress` would triple the time of a long list)
                found.append(float(text))
            except ValueError:
                pass
        return sorted(found)

    @cached_property
    def leaves_its_folder(self) -> bool:
        return _find_parent_folder(self.joined) is not None

    @cached_property
    def respelt(self) -> "Values":
        """A value can be respelt to slip past a deny, so its plain forms are tested too."""
        values = self._with_plain_paths()
        if all(map(str.isascii, values.texts)):
            return values
        hiding = filter(_INVISIBLE.search, values.texts)
        visible = [_INVISIBLE.sub("", text) for text in hiding]
        return Values([*values.texts, *visible]) if visible else values

    def _with_plain_paths(self) -> "Values":
        if b"/" not in self.joined or not _find_untidy_path(self.joined):
            return self
        # POSIX lets a path keep two leading slashes, so they are made one first.
        paths = ["/" + text.lstrip("/") if text[0] == "/" else text for text in self.texts if "/" in text]
        return Values([*self.texts, *map(posixpath.normpath, paths)])

    @cached_property
    def caseless(self) -> "Values":
        texts = self.respelt.texts
        folded = list(map(str.casefold, texts))
        return self.respelt if folded == texts else Values(folded)


class RuleArguments:
    """A call's arguments as rules look them up: a dotted key looks inside objects, and a list gives each item."""

    def __init__(self, arguments: JsonObject, parameters: Mapping[str, JsonObject] | None = None) -> None:
        self._arguments = arguments
        self._parameters = parameters or {}
        self._found: dict[tuple[str, bool], Values] = {}

    def given(self, key: str) -> Values:
        return self._values(key, with_defaults=False)

    def in_effect(self, key: str) -> Values:
        """What was given, and the schema's default wherever a value was left out."""
        return self._values(key, with_defaults=True)

    def replacing(self, others: JsonObject) -> "RuleArguments":
        changed = RuleArguments(self._arguments | others, self._parameters)
        for (key, with_defaults), values in self._found.items():
            if key not in others and key.partition(".")[0] not in others:
                changed._found[key, with_defaults] = values
        return changed

    def _values(self, key: str, *, with_defaults: bool) -> Values:
        found = self._found.get((key, with_defaults))
        if found is None:
            path = [key] if key in self._parameters else key.split(".")
            defaults = _defaults_along(path, self._parameters) if with_defaults else [None] * len(path)
            if with_defaults and all(default is None for default in defaults):
                found = self.given(key)
            else:
                found = _values_at(self._arguments, path, defaults)
                if len(path) > 1 and key in self._arguments:
                    # An undeclared argument named "options.force" must not stand in for the `force` in `options`.
                    undeclared = _values_at(self._arguments, [key], [None])
                    found = Values([*found.texts, *undeclared.texts], has_gap=True)
            self._found[key, with_defaults] = found
        return found


def _values_at(arguments: JsonObject, path: list[str], defaults: list[Any]) -> Values:
    found: list[Any] = [arguments]
    has_gap = False
    for name, default in zip(path, defaults, strict=True):
        # Inside an object that was left out, every value is left out too.
        parents = [item or {} for item in found if item is None or type(item) is dict]
        has_gap |= len(parents) < len(found)
        found = [parent.get(name) for parent in parents]
        if default is not None:
            found = [default if value is None else value for value in found]
        while list in map(type, found):
            has_gap |= [] in found
            found = _one_level_flatter(found)
    kinds = set(map(type, found))
    if kinds <= {str, int}:
        return Values(list(map(str, found)), has_gap=has_gap)
    texts = [as_text(value) for value in found if value is not None]
    return Values(texts, has_gap=has_gap or len(texts) < len(found))


def _one_level_flatter(values: list[Any]) -> list[Any]:
    flatter = []
    for value in values:
        if type(value) is list:
            flatter += value
        else:
            flatter.append(value)
    return flatter


def _defaults_along(path: list[str], parameters: Mapping[str, JsonObject]) -> list[Any]:
    defaults = []
    schemas: list[JsonObject] = [{"properties": parameters}]
    for name in path:
        properties = [schema["properties"] for schema in schemas if isinstance(schema.get("properties"), Mapping)]
        schemas = [form for each in properties for form in schema_forms(each.get(name))]
        defaults.append(next((schema["default"] for schema in schemas if "default" in schema), None))
    return defaults


def schema_forms(schema: object) -> Iterator[JsonObject]:
    """A schema, each of its alternatives, and the schema of its items."""
    if not isinstance(schema, dict):
        return
    yield schema
    yield from schema_forms(schema.get("items"))
    for keyword in "anyOf", "oneOf", "allOf":
        if isinstance(schema.get(keyword), list):
            for alternative in schema[keyword]:
                yield from schema_forms(alternative)


class Choices:
    """`key = value` or `key = [values]`."""

    def __init__(self, key: str, texts: frozenset[str]) -> None:
        self.key = key
        self.texts = texts
        self.caseless = frozenset(map(str.casefold, texts))

    def holds_for_all(self, values: Values) -> bool:
        return values.distinct <= self.texts

    def holds_for_any(self, values: Values) -> bool:
        return not self.caseless.isdisjoint(values.caseless.distinct)


class NumberRange:
    """`key = { min =, max = }`."""

    def __init__(self, key: str, lowest: float | None, highest: float | None) -> None:
        self.key = key
        self.lowest = -inf if lowest is None else lowest
        self.highest = inf if highest is None else highest

    def holds_for_all(self, values: Values) -> bool:
        numbers = values.numbers
        return len(numbers) == len(values.texts) and self.lowest <= numbers[0] and numbers[-1] <= self.highest

    def holds_for_any(self, values: Values) -> bool:
        with suppress(IndexError):
            return values.numbers[bisect_left(values.numbers, self.lowest)] <= self.highest
        return False


class Glob:
    """`key = { glob = }`, on RE2, which never backtracks."""

    def __init__(self, key: str, glob: str) -> None:
        self.key = key
        self.glob = glob
        self.literal = max(re.split(r"[*?]", glob.casefold()), key=len)  # any match holds this text

    def holds_for_all(self, values: Values) -> bool:
        return not values.leaves_its_folder and self._each_value.fullmatch(values.joined) is not None

    def holds_for_any(self, values: Values) -> bool:
        if self._one_caseless_value.fullmatch(values.caseless.joined):
            return True
        # Without case, ß is the two characters ss, which one `?` would no longer match.
        return "?" in self.glob and self._one_value.fullmatch(values.respelt.joined) is not None

    @cached_property
    def _each_value(self) -> Any:
        return re2.compile(rb"(?:\xff%s)+\xff" % _glob_pattern(self.glob), byte_options())

    @cached_property
    def _one_value(self) -> Any:
        return _compile_for_one_value(self.glob)

    @cached_property
    def _one_caseless_value(self) -> Any:
        return _compile_for_one_value(self.glob.casefold())


def _compile_for_one_value(glob: str) -> Any:
    return re2.compile(rb"(?s).*\xff%s\xff.*" % _glob_pattern(glob), byte_options())


def _glob_pattern(glob: str) -> bytes:
    wildcards = {"*": _ANY_TEXT, "?": _ONE_CHARACTER}
    return b"".join(wildcards.get(part) or literal_pattern(part) for part in _WILDCARDS.split(glob))


class Regex:
    """`key = { regex = }`, on RE2. For an allow it must match the whole text; a deny or an ask looks anywhere in it."""

    literal = ""  # no text is known that every match holds

    def __init__(self, key: str, regex: str) -> None:
        self.key = key
        self.regex = regex

    @property
    def syntax_error(self) -> str | None:
        try:
            self._exact, self._caseless  # noqa: B018  (they are compiled on first use)
        except re2.error as error:
            cause = error.args[0]
            return cause.decode(errors="replace") if isinstance(cause, bytes) else str(cause)
        return None

    def holds_for_all(self, values: Values) -> bool:
        return not values.leaves_its_folder and all(map(self._exact.fullmatch, values.encoded))

    def holds_for_any(self, values: Values) -> bool:
        return any(map(self._caseless.search, values.respelt.encoded))

    @cached_property
    def _exact(self) -> Any:
        return self._compile(is_generous=False)

    @cached_property
    def _caseless(self) -> Any:
        return self._compile(is_generous=True)

    def _compile(self, *, is_generous: bool) -> Any:
        options = re2.Options()
        options.log_errors = False
        options.never_capture = True
        options.case_sensitive = not is_generous
        options.dot_nl = is_generous  # a line break must neither hide text from a deny nor add any to an allow
        return re2.compile(self.regex.encode(errors="surrogatepass"), options)


Condition = Choices | NumberRange | Glob | Regex


def condition_of(key: str, written: ConditionConfig) -> Condition:
    if isinstance(written, tuple):
        return Choices(key, frozenset(map(as_text, written)))
    if not isinstance(written, Pattern):
        return Choices(key, frozenset({as_text(written)}))
    if written.glob is not None:
        return Glob(key, written.glob)
    if written.regex is not None:
        return Regex(key, written.regex)
    return NumberRange(key, written.min, written.max)
