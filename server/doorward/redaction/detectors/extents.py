"""Where a value ends: a bare word, a string, a JSON container or a block of YAML."""

import re

from doorward.redaction.detectors.detector import NEW_LINE, Scan
from doorward.redaction.detectors.literals import ENOUGH_TO_JUDGE

# A bare value ends at a space, a quote, Chinese punctuation, an escaped line break or the next `name=`.
_STOP = rb"""\\++["nr]|\\++u(?:300[0-2]|ff0c)|\xe3\x80[\x80-\x91]|\xef\xbc[\x81\x88\x89\x8c\x9b\x9f]|'(?![\w])|\x1b"""
BARE = re.compile(rb"""(?:\w++|(?!%s|(?:[,;&]|&amp;)[\w-]{1,40}=|</|<br)(?:\\++|[^\s"`\xff]))++""" % _STOP)
IN_QUERY = re.compile(rb"""(?:\w++|(?!%s|,[\w-]{1,40}=)[^\s"`&#<>\]\\\xff])++""" % _STOP)
TO_LINE_END = re.compile(rb"""(?:\w++|(?!%s|\ \#)(?:="[^"\s\xff]*+"|\\++|[^\r\n"`\xff]))++""" % _STOP)
REST_OF_LINE = re.compile(rb"[^\r\n\xff]*+")
REST_OF_ESCAPED_LINE = re.compile(rb"""(?:[^\r\n"\\\xff]++|\\++[^rn\r\n\xff])*+""")  # in a string of JSON
_NEW_LINE = re.compile(NEW_LINE.encode())
_CLOSING_PUNCTUATION = b" ,;.)]}"

# A template or a tag, which may have spaces in it and so is no bare value.
TEMPLATE = re.compile(rb"\{[{%][^\n\xff]{0,200}|<[^<>\n\xff]{1,60}+>|\$\(|<%|![A-Za-z]{3,12} |\([a-z ]{3,30}\)")
_UP_TO_QUOTE = re.compile(rb"""(?:[^\\"'`\n\xff]++|\\++(?!["'`]))*+""")
_QUOTE = re.compile(rb"""(\\*+)(["'`])""")
_TIMESTAMP = re.compile(rb"\[?\d\d+[-:/]\d\d")
# Strangers write into chat logs. A bracket or quote that one of them opens must not hide the lines below.
_UP_TO_BRACKET = re.compile(rb"""(?:[^\[\]{}\\"'\n\xff]++|\\++(?!["'])|\n(?=[\s"'{}\]]))*+""")


def head(extent: re.Pattern[bytes], data: bytes, start: int) -> bytes:
    """Enough of a bare value to judge it by."""
    found = extent.match(data, start, start + ENOUGH_TO_JUDGE)
    return found[0].rstrip(_CLOSING_PUNCTUATION) if found else b""


def value_end(scan: Scan, extent: re.Pattern[bytes], start: int, keeps_punctuation: bool) -> int:
    end = scan.end_of(extent, start)
    if keeps_punctuation and scan.data[end : end + 1] in b"\r\n":
        return end
    return start + len(scan.data[start:end].rstrip(_CLOSING_PUNCTUATION))


def string_end(scan: Scan, start: int, escapes: int, quote: bytes) -> int:
    """Where a string closes or is cut off. In JSON within JSON, `escapes` backslashes precede its quotes."""
    data, at = scan.data, start
    while True:
        at = scan.end_of(_UP_TO_QUOTE, at)
        found = _QUOTE.match(data, at)
        if found:
            backslashes = len(found[1])
            if data.startswith(quote, found.start(2)) and backslashes % (2 * escapes + 2) <= escapes:
                return found.start(2) - min(escapes, backslashes)
            at = found.end()
        elif len(quote) == 3 and _goes_on_below(data, at):
            at += 1
        else:
            return at - 1 if data[at - 1 : at + 1] == b"\r\n" and at > start else at
        scan.spend(2)


def _goes_on_below(data: bytes, at: int) -> bool:
    return data.startswith(b"\n", at) and not data.startswith(b"\xff", at + 1) and not _TIMESTAMP.match(data, at + 1)


def container_end(scan: Scan, start: int) -> int:
    data, at, depth = scan.data, start, 0
    while True:
        scan.spend(2)
        at = scan.end_of(_UP_TO_BRACKET, at)
        quote = _QUOTE.match(data, at)
        if quote:
            at = string_end(scan, quote.end(), len(quote[1]), quote[2])
            if data.startswith(quote[0], at):
                at += len(quote[0])
        elif data.startswith((b"[", b"{"), at):
            at, depth = at + 1, depth + 1
        elif data.startswith((b"]", b"}"), at):
            at, depth = at + 1, depth - 1
            if depth == 0:
                return at
        else:
            return start + len(data[start:at].rstrip())


def block_end(scan: Scan, opening: re.Match[bytes]) -> int:
    """The end of the lines that are indented as the first. `opening` has that line's break and its indent."""
    rest = REST_OF_LINE if b"\n" in opening[1] else REST_OF_ESCAPED_LINE
    indent = opening[2]
    end = scan.end_of(rest, opening.end())
    while True:
        scan.spend(2)
        below = _NEW_LINE.match(scan.data, end)
        if not below or not scan.data.startswith(indent, below.end()):
            return end
        end = scan.end_of(rest, below.end())
