"""UTF-16 that was read as UTF-8: its ASCII letters have zero bytes between them, and its other letters are garbled.

UTF-32 differs only in having three zeros for one, so all that is said of UTF-16 here holds for it too.
"""

import json
import re
from collections.abc import Callable

import re2

from doorward.redaction.detectors.detector import SECRET, ByteSpan
from doorward.redaction.detectors.names import CHINESE_NAMES

_ESCAPED_ZERO = rb"\u0000"  # in JSON carried as text
UTF16_CUES = (r"[\t\r\n -~]\x00(?:\x00\x00)?[\t\r\n -~]", r"\\u0000")
_LETTERS = re2.compile(rb"(?:[\t\r\n -~](?:(?:\x00|\\u0000){3}|\x00|\\u0000)){4}")
_BYTE_ORDER_MARK = re.compile(rb"(?m)(?:^|(?<=^\x00\x00))\xef\xbf\xbd\xef\xbf\xbd")
# A garbled letter is two bytes without a zero. Those that end a mark or an escaped quote are not one.
_GARBLED_NAME = rb'[^\x00][^\x00\]"]\x00*(?:(?: |\\?")\x00+)?[:=]\x00'
_FULL_WIDTH_COLON = rb"(?:\x1a|\\u001a)(?:\x{fffd}|\\ufffd)|(?:\x{fffd}|\\ufffd)(?:\x1a|\\u001a)\x00"
_REST_OF_LINE = rb'(?:(?:\\["\\]|[ -~])\x00+){3,}[!#-\[\]-~]?'
# Nothing tells whether a garbled name is 密码, so its value counts as a secret.
_AFTER_A_GARBLED_NAME = re2.compile(rb"(?:%s|%s)\x00*(%s)" % (_GARBLED_NAME, _FULL_WIDTH_COLON, _REST_OF_LINE))


def _garbled(word: str) -> str:
    """A pattern for what becomes of it, also in JSON carried as text."""
    forms = {word.encode(f"utf-{bits}-{order}").decode(errors="replace") for bits in (16, 32) for order in ("le", "be")}
    letters = [form.replace("\0", "") for form in sorted(forms)]
    spelt = [
        [f"(?:{re2.escape(letter)}|{re2.escape(json.dumps(letter)[1:-1])})" for letter in form]
        for form in dict.fromkeys(letters)
    ]
    return "|".join(r"\x00*".join(form) for form in spelt)


_CHINESE_NAME = "|".join(map(_garbled, CHINESE_NAMES))
_DELIMITER = r"""(?:[,;|\t]|\\t)"""
_PADDING = r"""[\x00 "\\]*"""
_ANY_LETTER = r"(?:\x00+|\\u[0-9a-f]{4}|\\[^un]|[^\n\\])"
_ASCII_WORD = r"(?:[!#-\[\]-~]\x00+){4,}[!#-\[\]-~]?"
_IN_A_SENTENCE = re2.compile(rf"(?:{_CHINESE_NAME}){_ANY_LETTER}*?({_ASCII_WORD})".encode())
# Garbled cells may hold any byte, a comma too, so the columns below such a heading cannot be told apart.
_BELOW_A_HEADING = re2.compile(
    rf"(?:{_DELIMITER}{_PADDING}(?:{_CHINESE_NAME}){_PADDING}(?:{_DELIMITER}.*?|\r\x00+|\\r\x00+)?"
    rf"|(?:{_CHINESE_NAME}){_PADDING}{_DELIMITER}.*?)(?:\n|\\n)\x00*((?s:.*)[^\n])".encode()
)


def holds_utf16(data: bytes) -> bool:
    """A list such as `find -print0` gives has zero bytes too, but not after every letter."""
    return (0 in data or _ESCAPED_ZERO in data) and _LETTERS.search(data) is not None


def utf16_spans(data: bytes, find: Callable[[bytes], list[ByteSpan]]) -> list[ByteSpan]:
    """Where `data` has what `find` sees once the zeros are gone. `find` gives its spans in order, without overlaps."""
    # All that is to be left out becomes as many zero bytes, so that positions stay.
    data = _BYTE_ORDER_MARK.sub(bytes(6), data).replace(_ESCAPED_ZERO, bytes(6))
    patterns = _AFTER_A_GARBLED_NAME, _IN_A_SENTENCE, _BELOW_A_HEADING
    matches = (at for pattern in patterns for at in pattern.finditer(data))
    spans: list[ByteSpan] = [(at.start(1), at.end(1), SECRET, b"") for at in matches]
    position = done = 0
    for start, end, kind, quote in find(data.translate(None, b"\0")):
        first = _past(data, position, start - done + 1) - 1
        position = _past(data, first, end - start)
        done = end
        spans.append((first, position, kind, quote))
    return spans


def _past(data: bytes, position: int, count: int) -> int:
    """The position after the next `count` bytes that are not zero."""
    while count > 0:
        end = position + count
        position, count = end, data.count(0, position, end)
    return position
