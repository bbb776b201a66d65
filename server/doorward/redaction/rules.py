"""What a rule is. Rules read UTF-8 bytes, since RE2 would otherwise encode the text again for each of them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any

import re2

from doorward.redaction.marks import REDACTED

MASK = REDACTED.encode()

# Many texts are scanned at once, joined by a byte that UTF-8 never holds. RE2 cannot match across it. A pattern for
# `re` has to leave \xff out of its character classes.
BORDER = b"\xff"

# These end in a letter or digit, but part words all the same: an escape of JSON or of a URL, and a colour code.
ESCAPE = r"\\[nrt]|\\u[0-9a-f]{4}|%[0-9A-F]{2}|\x1b\[[\d;]*m"
WORD_START = rf"(?:\b|{ESCAPE})"

# In JSON carried as text, each of these may be escaped.
QUOTE = r"""\\*["']"""
LINE_BREAK = r"(?:\r?\n|(?:\\+r)?\\+n)"
BLANK = r"(?:\s|\\+[nrt])"


def in_any_spelling(words: Iterable[str]) -> str:
    """A pattern for Chinese words, which JSON may spell as \\uXXXX."""
    return "|".join(word + "|" + "".join(rf"\\+u{ord(letter):x}" for letter in word) for word in words)


@dataclass(frozen=True)
class Style:
    code: bool = False  # source code: mask literal secrets only
    show_paths: tuple[str, ...] = ()  # folders whose paths stay whole
    definition: bool = False  # a tool's definition, which speaks of secrets: mask only what proves to be one

    @property
    def has_placeholders(self) -> bool:
        return self.code or self.definition


class Kind(Enum):
    OWN = auto()  # proves that the text holds one of Doorward's own secrets
    FORM = auto()  # a secret by its very characters
    CONTEXT = auto()  # a secret by what stands beside it, such as its name
    PLACE = auto()  # only tells of the server: a path, an address, a stack frame


PLAIN = Style()

Span = tuple[int, int, bytes]  # start, end, replacement
Locator = Callable[[bytes, Iterator[Any], Style], Iterable[Span]]


def last_group(data: bytes, matches: Iterator[Any], style: Style) -> Iterator[Span]:
    """Masks a pattern's last group, or its whole match when it has none."""
    for match in matches:
        start, end = match.span(match.re.groups)
        yield start, end, MASK


@dataclass(frozen=True)
class Rule:
    """`pattern` finds candidates in linear time, and `locate` decides what to mask at each."""

    pattern: str
    locate: Locator = last_group
    kind: Kind = Kind.FORM

    @cached_property
    def _compiled(self) -> Any:
        return re2.compile(self.pattern.encode())

    def spans(self, data: bytes, style: Style) -> Iterable[Span]:
        return self.locate(data, self._compiled.finditer(data), style)
