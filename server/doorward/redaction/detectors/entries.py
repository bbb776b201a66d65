"""An entry that names a secret in one field and holds it in another, written as JSON, YAML, XML or the like.

{"name": "API_KEY", "value": "x"}        <add key="ApiKey" value="x"/>
"""

import re
from bisect import bisect
from collections.abc import Iterator
from typing import Any

from doorward.redaction.detectors.detector import (
    LINE_BREAK,
    QUOTE,
    WORD_START,
    ByteSpan,
    Detector,
    Evidence,
)
from doorward.redaction.detectors.names import LABEL_FIELDS, VALUE_FIELDS
from doorward.redaction.detectors.pairs import ENDING, names_a_secret
from doorward.redaction.detectors.values import NamedValue
from doorward.redaction.marks import RedactionStyle

_LABEL = (
    rf"{WORD_START}(?:{'|'.join(LABEL_FIELDS)})(?:{QUOTE})? *(?:=>|[:=>]) *(?:{QUOTE})?"
    rf"""((?:[^\n\\"',:=<>{{}}]|\\+u\w{{4}})*(?i:{ENDING}))(?:{QUOTE}|</|,| +#|{LINE_BREAK}|$)"""
)
_VALUE_FIELD = re.compile(
    rf"(?:(?<![\w-])|(?<=\\[nt]))(?:{'|'.join(VALUE_FIELDS)})({QUOTE}|) *+((?:=>|[:=>]) *+)".encode()
)
# Between two fields of one entry may stand other fields: strings, and objects and elements that close again.
_WITHIN_ENTRY = re.compile(rb"""[:=] ?(\\*+["'])[^\n\xff]*?(?<!\\)\1|\{[^{}\xff]*+\}|</\w++>|<\w*+>?(?![\w ])""")
_ENTRY_END = re.compile(rb"[{}<>\xff](?<!=>)|\n\s*+- |\n\r?\n|:\r?\n")
_ESCAPED_BREAK = re.compile(rb"(?<!\\)(?:\\++r)?\\++n")
_LONGEST_GAP = 512


def _entries(data: bytes, matches: Iterator[Any], style: RedactionStyle) -> Iterator[ByteSpan]:
    fields = [field for field in _VALUE_FIELD.finditer(data)]  # noqa: C416 - list() keeps the interpreter lock
    masked = 0  # nothing before this needs a look
    looked_back = 0  # nor does a value before this that precedes its name, so none is read twice
    for label in matches:
        start, end = label.span(1)
        if start < masked or not names_a_secret(label[1]):
            continue
        after = bisect(fields, start, key=re.Match.start)
        if after < len(fields) and _is_one_entry(data, end, fields[after].start()):
            masked = fields[after].end()
            if span := _value(data, fields[after], label[1], style):
                masked = span[1]
                yield span
        elif after and fields[after - 1].start() >= max(masked, looked_back):
            span = _value(data, fields[after - 1], label[1], style)
            looked_back = span[1] if span else start
            if span and _is_one_entry(data, span[1], start):
                yield span


def _is_one_entry(data: bytes, start: int, end: int) -> bool:
    if not 0 <= end - start <= _LONGEST_GAP:
        return False
    return not _ENTRY_END.search(_WITHIN_ENTRY.sub(b"", _ESCAPED_BREAK.sub(b"\n", data[start:end])))


def _value(data: bytes, field: re.Match[bytes], name: bytes, style: RedactionStyle) -> ByteSpan | None:
    return NamedValue(data, field.start(), field.end(), name, field[1], field[2]).span(style)


ENTRY_DETECTOR = Detector(_LABEL, _entries, Evidence.CONTEXT)
