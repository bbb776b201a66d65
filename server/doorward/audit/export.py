"""History as JSON Lines or CSV, safe to print in a terminal and to open in a spreadsheet."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator

from doorward.api.messages import HistoryRow
from doorward.audit.entries import encode
from doorward.audit.pacing import give_way
from doorward.errors import InvalidInput
from doorward.words import phrase

_PIECE_CHARACTERS = 64 * 1024
_ESCAPED_AT_A_TIME = 4096
_FIELDS = list(HistoryRow.__annotations__)
# Control and bidirectional characters, which a terminal would obey.
_OBEYED = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")
# What a spreadsheet would read as a formula, number, date or truth value.
_NOT_TEXT = re.compile(
    r"""\s*(?: [-=+@＝＋－＠'\#\d] | [.,(¥￥$€£][\s.,($]*\d | (?:true|false)\s*$
    | (?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-/.\s]*\d )""",
    re.IGNORECASE | re.VERBOSE,
)


def export(rows: Iterable[HistoryRow], form: str) -> Iterator[str]:
    if form not in ("jsonl", "csv"):
        raise InvalidInput(phrase("{form} is not a form of export. Choose jsonl or csv.", form=repr(form)))
    return _pieces(rows, as_csv=form == "csv")


def _pieces(rows: Iterable[HistoryRow], *, as_csv: bool) -> Iterator[str]:
    piece = io.StringIO()
    table = csv.writer(piece, quoting=csv.QUOTE_NONNUMERIC)
    if as_csv:
        piece.write("\ufeff")  # without it, Excel reads the file in the system's code page
        piece.write(",".join(_FIELDS) + "\r\n")
    for row in rows:
        if as_csv:
            table.writerow(_cell(row.get(field)) for field in _FIELDS)
        else:
            piece.write(_escaped(encode(row)) + "\n")
        if piece.tell() >= _PIECE_CHARACTERS:
            yield piece.getvalue()
            piece.seek(0)
            piece.truncate()
    if piece.tell():
        yield piece.getvalue()


def _cell(value: object) -> object:
    if value is None or isinstance(value, int):
        return value
    text = _escaped(value if isinstance(value, str) else encode(value))
    return f"'{text}" if _NOT_TEXT.match(text) else text


def _escaped(text: str) -> str:
    pieces = []
    for start in range(0, len(text), _ESCAPED_AT_A_TIME):
        pieces.append(_OBEYED.sub(_json_escape, text[start : start + _ESCAPED_AT_A_TIME]))
        give_way()
    return "".join(pieces)


def _json_escape(found: re.Match[str]) -> str:
    return json.dumps(found[0])[1:-1].replace("\x7f", r"\u007f")
