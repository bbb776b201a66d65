"""Knows a file's lines that hold secrets again when they stand alone, as a table's row does without its header."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

Span = tuple[int, int]

_PREFIX = re.compile(rb" *+\d++(?:[\t:|]|\xe2\x86\x92)|[-+ ]")  # a line's number, or its sign in a diff
_WORD = re.compile(r"\w")


class SecretLines:
    def __init__(self) -> None:
        self._spans: dict[bytes, set[Span]] = defaultdict(set)  # by line, in bytes

    def __bool__(self) -> bool:
        return bool(self._spans)

    def add(self, text: str, secrets: Iterable[Span]) -> None:
        """`secrets` are in order, and do not overlap."""
        pieces = _by_line(text, secrets)
        line_end = done = -1
        for start, end in pieces:
            if start > line_end:
                done = text.rfind("\n", 0, start) + 1
                line_end = text.find("\n", start)
                if line_end < 0:
                    line_end = len(text)
                spans = self._spans[_encoded(text[done:line_end].removesuffix("\r"))]
                bytes_done = 0
            first = bytes_done + len(_encoded(text[done:start]))
            done, bytes_done = end, first + len(_encoded(text[start:end]))
            spans.add((first, bytes_done))

    def find(self, data: bytes) -> Iterator[Span]:
        """The secrets on those of its lines that are known."""
        line_start = 0
        for raw_line in data.split(b"\n"):
            line, start = raw_line.removesuffix(b"\r"), line_start
            prefix = _PREFIX.match(line)
            if prefix and line not in self._spans:
                line, start = line[prefix.end() :], start + prefix.end()
            for first, last in self._spans.get(line, ()):
                yield start + first, start + last
            line_start += len(raw_line) + 1


def _by_line(text: str, secrets: Iterable[Span]) -> Iterator[Span]:
    """A secret of several lines comes in pieces. One such as `}` is left out, since any file has that line."""
    for start, end in secrets:
        lines = text[start:end].split("\n")
        for line in lines:
            piece = line.removesuffix("\r")
            if piece and (len(lines) == 1 or _WORD.search(piece)):
                yield start, start + len(piece)
            start += len(line) + 1


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")  # as long as the U+FFFD that a lone surrogate is scanned as
