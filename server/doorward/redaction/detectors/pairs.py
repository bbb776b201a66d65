"""A sensitive name that leads to its value, in running text: `token=x`, `密码：x`, `--secret x`, `["--token", "x"]`."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from doorward.redaction.detectors.detector import (
    BLANK,
    LINE_BREAK,
    QUOTE,
    ByteSpan,
    Detector,
    Evidence,
    in_any_spelling,
)
from doorward.redaction.detectors.names import CHINESE_NAMES, NAME_ENDING, is_sensitive
from doorward.redaction.detectors.values import NamedValue
from doorward.redaction.marks import RedactionStyle

ENDING = f"(?:{NAME_ENDING}|{in_any_spelling(CHINESE_NAMES)})"
_SEPARATOR = r"(?:=>|:=|[:=：＝>]|\\+uff1a|%3[AD]|[为是][:：]?| is:? )"
_GAP = r"[ \t\x{a0}\x{3000}]*"
_CLOSER = rf"(?:{QUOTE}\]?|\*\*|`)?"
_PAIR = rf"(?i)--[\w-]*{ENDING} +|\\?[\w.-]*{ENDING}{_CLOSER}{_GAP}{_SEPARATOR}(?:\*\* )?{_GAP}"

_HEAD = re.compile(rf"(?i)(?:\\[nrt])?(.*{ENDING})({QUOTE}|)[\]*`]*(.*)".encode())
_LONGEST_HEAD = 160

# A name and its value as neighbours in a list, or as the arguments of a call that sets something.
_FLAG = rf"(--[\w-]*{NAME_ENDING})"
_SETTER = r"\b(?:define|set\w*|put\w*|add\w*header)\( *"
_IN_LIST = rf"(?i)(?:{QUOTE}{_FLAG}|{_SETTER}{QUOTE}([\w.-]*{NAME_ENDING})){QUOTE} *,{BLANK}*"
_IN_YAML_LIST = rf"(?i)- +(?:{QUOTE})?{_FLAG}(?:{QUOTE})? *{LINE_BREAK} *- +"
_NEXT_FLAG = re.compile(rf"(?:{QUOTE})?-(?:-|\w(?![\w-]))".encode())


def names_a_secret(name: bytes) -> bool:
    """For a name that matches `ENDING`."""
    return name[-6:-4] == b"\\u" or is_sensitive(name.decode(errors="replace"))


@lru_cache(maxsize=1024)
def _parse_head(head: bytes) -> tuple[bytes, ...] | None:
    """The name, its closing quote and the separator, if the name is sensitive."""
    found = _HEAD.match(head)
    return found.groups() if found and names_a_secret(found[1]) else None


def _pairs(data: bytes, matches: Iterator[Any], style: RedactionStyle) -> Iterator[ByteSpan]:
    done = 0
    for match in matches:
        start, end = match.span()
        if end <= done:
            continue
        head = _parse_head(data[max(start, end - _LONGEST_HEAD) : end])
        if head and (span := NamedValue(data, start, end, *head).span(style)):
            done = span[1]
            yield span


def _list_items(data: bytes, matches: Iterator[Any], style: RedactionStyle) -> Iterator[ByteSpan]:
    done = 0
    for match in matches:
        (start, end), name = match.span(), match[match.lastindex]
        if end > done and names_a_secret(name) and not _NEXT_FLAG.match(data, end):
            separator = b": " if data.startswith(b"-", start) else b","
            if span := NamedValue(data, start, end, name, b"", separator).span(style):
                done = span[1]
                yield span


PAIR_DETECTORS = (
    Detector(_PAIR, _pairs, Evidence.CONTEXT),
    Detector(_IN_LIST, _list_items, Evidence.CONTEXT),
    Detector(_IN_YAML_LIST, _list_items, Evidence.CONTEXT),
)
