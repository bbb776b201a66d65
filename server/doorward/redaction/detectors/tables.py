"""A table with a sensitive column: CSV, Markdown, what database shells print, lists of rows, `INSERT` and `COPY`."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from doorward.redaction.detectors import extents
from doorward.redaction.detectors.detector import (
    BLANK,
    GREPPED,
    LINE_BREAK,
    NEW_LINE,
    NUMBERED,
    QUOTE,
    SECRET,
    ByteSpan,
    Scan,
)
from doorward.redaction.detectors.literals import is_secret_string, is_unlike_a_word
from doorward.redaction.detectors.names import is_password, is_sensitive
from doorward.redaction.detectors.pairs import ENDING, name_detector

_LONGEST_HEADER = 1000
_LONGEST_ROW = 16 * 1024
_MOST_STRAY_LINES = 3  # such as a hunk's heading in a diff, or the rest of a cell with a line break

_AFTER_NAME = r"""[\\"'`*]*"""
_IN_HEADER = rf"{ENDING}{_AFTER_NAME}(?: *(?:[,;|\t│]|\\t|\r?\n|\\+[rn])|  )"
_LINE_START = re.compile(rb"""(?s:.*)(?:\n|\\n|: ?"(?=[^"]*+\Z))""")
_LINE_BREAK = re.compile(LINE_BREAK.encode())
_PREFIXES = [re.compile(prefix.encode()) for prefix in (NUMBERED, GREPPED, r"[-+ ]", "(?:\ufeff)?")]
_DELIMITERS = [delimiter.encode() for delimiter in ("|", "│", "\t", "\\t", ",", ";", "  ")]
_HEADING = re.compile(rb"""[ \\"'`*]*+(?:[\w#\x80-\xfe][\w .()/#\x80-\xfe-]{0,47}+)?[ \\"'`*]*+""")
_RULE = re.compile(rb"(?:[-+=:| ]|\xe2[\x94\x95].)++")
_WORD_ABOVE_NO_RULE = re.compile(rb"\w++\r?\n(?: *+[A-Za-z#@]|\r?\n)")
_AROUND_A_CELL = b" \\\"'`"

_IN_BRACKETS = rf"""{ENDING}{_AFTER_NAME}\}}?(?:\s|\\+n)*[,)\]]"""
_SPACE = rf"(?:{NEW_LINE}|{BLANK}){{0,200}}+"
_UP_TO_ROWS = re.compile(
    rf"[^()\[\]\xff]{{0,{_LONGEST_HEADER}}}+()[)\]]{_SPACE}"
    rf"(?:(?i:values){_SPACE}(?=\()|(FROM stdin;)|,{_SPACE}(?=[\[(])"
    rf"|,[^\[\]\xff]{{0,120}}?(?:rows|data|values|records|results){QUOTE}: ?\[{_SPACE}(?=[\[(]))".encode()
)
_NAMED_COLUMN = re.compile(rf"""name{QUOTE}: ?{QUOTE}([^"'\\]*+)""".encode())
_STRING = r"[ENb]?'((?:[^'\\\xff]++|''|\\[^\xff])*+)'" r'|"((?:[^"\\\xff]++|\\[^\xff])*+)"'
_ESCAPED_STRING = r"""\\"([^\xff]*?)\\"(?<!\\\\\\")"""
_NO_STRING = r"\w*+\([^()\xff]*+\)|\[[^\[\]\xff]*+\]|\{[^{}\xff]*+\}|[^,()\[\]\s\\\xff]++"
_ITEM = re.compile(rf"{_SPACE}(?:{_STRING}|{_ESCAPED_STRING}|{_NO_STRING})(?:::\w++)?{_SPACE}([,)\]])".encode())
_NEXT_ROW = re.compile(rf"{_SPACE},{_SPACE}(?=[\[(])".encode())


class SecretColumn(NamedTuple):
    position: int
    name: bytes
    takes_words: bool  # a column of tokens may be a parser's, so there only what is no word is a secret

    def is_secret(self, value: bytes) -> bool:
        is_possible = len(value) > 1 if self.takes_words else b" " not in value and is_unlike_a_word(value[:256])
        return is_possible and is_secret_string(self.name, value)


def secret_columns(headings: Sequence[str]) -> list[SecretColumn]:
    return [
        SecretColumn(position, name.encode(errors="replace"), is_password(name) and name.lower() != "pass")
        for position, name in enumerate(headings)
        if is_sensitive(name)
    ]


def _columns(scan: Scan, headings: Sequence[bytes]) -> list[SecretColumn]:
    scan.spend(10 * len(headings))
    return secret_columns([name.strip(_AROUND_A_CELL + b"*\r\n\t").decode(errors="replace") for name in headings])


@lru_cache
def _cell_pattern(delimiter: bytes) -> re.Pattern[bytes]:
    if delimiter == b"  ":
        return re.compile(rb"(\S++(?: \S++)*+) *+")
    quoted = rb"""(?: *+\\?"(?:[^"]++|"\\?")*+")?+""" if delimiter in b",;" else b""
    return re.compile(rb"(?s)(%s.*?)(?:%s|\Z)" % (quoted, re.escape(delimiter)))


def _cells(scan: Scan, start: int, end: int, delimiter: bytes) -> list[tuple[int, bytes]]:
    """Each cell of a line, with where it starts."""
    line = scan.data[start : min(end, start + _LONGEST_ROW)]
    if delimiter == b"  " or b'"' in line:
        cells = [(start + cell.start(), cell[1]) for cell in _cell_pattern(delimiter).finditer(line)]
        if delimiter != b"  " and not line.endswith(delimiter):
            cells.pop()  # the empty match at the end
        scan.spend(len(cells) + (len(line) >> 5))
        return cells
    cells = []
    for cell in line.split(delimiter):
        cells.append((start, cell))
        start += len(cell) + len(delimiter)
    scan.spend(len(cells) >> 2)
    return cells


def _lines_below(scan: Scan, at: int, prefix: re.Pattern[bytes]) -> Iterator[tuple[int, int]]:
    """Up to a blank line, and without their prefixes."""
    data = scan.data
    rest = extents.REST_OF_ESCAPED_LINE if data.startswith(b"\\", at) else extents.REST_OF_LINE
    while line_break := _LINE_BREAK.match(data, at):
        scan.spend(3)
        at = scan.end_of(rest, line_break.end())
        prefixed = prefix.match(data, line_break.end(), at)
        start = prefixed.end() if prefixed else line_break.end()
        if start == at:
            return
        yield start, at


def _rows(
    scan: Scan, at: int, prefix: re.Pattern[bytes], delimiter: bytes, width: int, columns: list[SecretColumn]
) -> list[ByteSpan]:
    spans: list[ByteSpan] = []
    strays = 0
    for start, end in _lines_below(scan, at, prefix):
        if _RULE.fullmatch(scan.data, start, min(end, start + _LONGEST_ROW)):
            continue
        cells = _cells(scan, start, end, delimiter)
        if len(cells) != width:
            strays += 1
            if strays > _MOST_STRAY_LINES or not spans:
                break
            continue
        strays = 0
        scan.judged_to = end  # a row is no header, even if it has a sensitive word
        for column in columns:
            cell_start, cell = cells[column.position]
            value = cell.strip(_AROUND_A_CELL)
            scan.spend(2 if value.isalnum() else 5 + len(value[:256]) // 4)
            if column.is_secret(value):
                value_start = cell_start + cell.index(value)
                spans.append((value_start, value_start + len(value), SECRET, b""))
    return spans


def _delimited(scan: Scan, start: int, end: int) -> Sequence[ByteSpan]:
    data = scan.data
    nearby = scan.before(start, 64).rpartition(b"\n")[2].rpartition(b"\\n")[2]
    if nearby.rfind(b"(") > nearby.rfind(b")"):
        return ()  # an argument of a call
    if len(nearby) < 64 and not nearby.strip(b" ") and _WORD_ABOVE_NO_RULE.match(data, start, end + 80):
        return ()  # such as Python's `pass`. The heading of a single column has a rule below it.
    scan.spend(20)
    before = scan.before(start, _LONGEST_HEADER)
    above = _LINE_START.match(before)
    line_start = start - len(before) + (above.end() if above else 0)
    line_break = _LINE_BREAK.search(data, start, start + _LONGEST_HEADER)
    line_end = line_break.start() if line_break else start + _LONGEST_HEADER
    scan.spend((line_end - line_start) >> 4)
    scan.judged_to = min(line_end, start + len(scan.after(start, _LONGEST_HEADER)))
    if not line_break:
        return ()
    prefix, line_start = next((each, found.end()) for each in _PREFIXES if (found := each.match(data, line_start)))
    line = data[line_start:line_end]
    delimiter = next((each for each in _DELIMITERS if each in line.strip()), b"|")
    if delimiter in b",;" and (line.startswith((b" ", b"\t")) or line.endswith(delimiter)):
        return ()  # a program's list of names
    headings = [cell for _, cell in _cells(scan, line_start, line_end, delimiter)]
    if not all(map(_HEADING.fullmatch, headings)):
        return ()
    columns = _columns(scan, headings)
    is_one_column = sum(1 for heading in headings if heading.strip()) == 1
    if is_one_column:
        below = next(_lines_below(scan, line_end, prefix), None)
        if not below or not _RULE.fullmatch(data, *below):
            return ()
    if is_one_column or delimiter == b"  " or b", " in line:  # prose and headings may look so too
        columns = [column._replace(takes_words=False) for column in columns]
    return _rows(scan, line_end, prefix, delimiter, len(headings), columns) if columns else ()


def _bracketed(scan: Scan, start: int, end: int) -> Sequence[ByteSpan]:
    data = scan.data
    header = _UP_TO_ROWS.match(data, start)
    if not header:
        return ()
    scan.spend(12)
    before = scan.before(start, _LONGEST_HEADER)
    opening = max(before.rfind(b"("), before.rfind(b"["))
    listed = before[opening + 1 :] + data[start : header.start(1)]
    headings = _NAMED_COLUMN.findall(listed) or [name.rpartition(b"\\n")[2] for name in listed.split(b",")]
    scan.judged_to = header.start(1) + 1
    if not all(_HEADING.fullmatch(name.strip()) for name in headings):
        return ()
    columns = _columns(scan, headings)
    if header[2]:
        line_start = _LINE_START.match(before)
        prefix = next(each for each in _PREFIXES if each.match(before, line_start.end() if line_start else 0))
        tab = b"\\t" if data.startswith(b"\\", header.end()) else b"\t"
        return _rows(scan, header.end(), prefix, tab, len(headings), columns)
    between = data[header.start(1) : header.end()].lower()
    if b"values" not in between and b":" not in between:  # any two lists in a program look so
        if not before[: max(opening, 0)].rstrip().removesuffix(b"\\n").endswith(b"["):
            return ()
        columns = [column._replace(takes_words=False) for column in columns]
    return _bracketed_rows(scan, header.end(), columns) if columns else ()


def _bracketed_rows(scan: Scan, at: int, columns: list[SecretColumn]) -> list[ByteSpan]:
    data = scan.data
    by_position = {column.position: column for column in columns}
    spans: list[ByteSpan] = []
    position, at = 0, at + 1
    while item := _ITEM.match(data, at, at + _LONGEST_ROW):
        scan.spend(2 + (len(item[0]) >> 5))
        string = next((group for group in (1, 2, 3) if item[group]), None) if position in by_position else None
        if string:
            scan.spend(6)
            if by_position[position].is_secret(item[string]):
                spans.append((*item.span(string), SECRET, b""))
        position, at = position + 1, item.end()
        if item[4] != b",":
            next_row = _NEXT_ROW.match(data, at)
            if not next_row:
                break
            position, at = 0, next_row.end() + 1
            scan.judged_to = next_row.start()
    return spans


TABLE_DETECTORS = (
    name_detector(_IN_HEADER, _delimited, cost=4),
    name_detector(_IN_BRACKETS, _bracketed, cost=4),
)
