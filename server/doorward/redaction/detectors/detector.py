"""What a detector is, and the pieces that patterns share.

Detectors read UTF-8 bytes, since RE2 would otherwise encode the text again for each of them.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any

import re2

from doorward.redaction.marks import REDACTED, DetectionKind, RedactionStyle

MASK = REDACTED.encode()
SECRET = DetectionKind.SECRET
KEY = DetectionKind.KEY
ADDRESS = DetectionKind.ADDRESS
FOLDER = DetectionKind.FOLDER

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


class Evidence(Enum):
    """What a detector goes by. A style leaves some of them out."""

    OWN = auto()  # the text holds one of Doorward's own secrets
    FORM = auto()  # a secret by its very characters
    CONTEXT = auto()  # a secret by what stands beside it, such as its name
    PLACE = auto()  # a path or an address, which only tells of the server
    FRAME = auto()  # a stack frame


# Start and end in bytes, the kind, and the quote that the mark needs around it. There may be tens of thousands in one
# text, so this is a plain tuple.
ByteSpan = tuple[int, int, DetectionKind, bytes]
Locator = Callable[[bytes, Iterator[Any], RedactionStyle], Iterable[ByteSpan]]


def last_group(kind: DetectionKind) -> Locator:
    """Masks a pattern's last group, or its whole match when it has none."""

    def locate(data: bytes, matches: Iterator[Any], style: RedactionStyle) -> Iterator[ByteSpan]:
        for match in matches:
            start, end = match.span(match.re.groups)
            yield start, end, kind, b""

    return locate


as_secret = last_group(SECRET)
as_key = last_group(KEY)


@dataclass(frozen=True)
class Detector:
    """`pattern` finds candidates in linear time, and `locate` decides what to mask at each."""

    pattern: str
    locate: Locator = as_secret
    evidence: Evidence = Evidence.FORM

    @cached_property
    def _compiled(self) -> Any:
        return re2.compile(self.pattern.encode())

    def spans(self, data: bytes, style: RedactionStyle) -> Iterable[ByteSpan]:
        return self.locate(data, self._compiled.finditer(data), style)
