"""What a detector is, and the pieces that patterns share.

Detectors read UTF-8 bytes, since RE2 would otherwise encode the text again for each of them.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import chain
from typing import Any

import re2

from doorward.redaction.marks import REDACTED, DetectionKind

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
QUOTE = r"""\\{0,15}["']"""
LINE_BREAK = r"(?:\r?\n|(?:\\{1,8}r)?\\{1,8}n)"
BLANK = r"(?:\s|\\{1,8}[nrt])"

# What `cat -n`, `grep -n` and `git diff` put before a line. A dash and one space are left to YAML.
NUMBERED = r" {1,8}\d{1,7}(?:\t|\\{1,8}t|→)"
GREPPED = r"(?:[\w./@-]{1,160}?[:-])?\d{1,7}[:-]"
DIFFED = r"\+|-(?! [^ -])"
NEW_LINE = rf"{LINE_BREAK}(?:{NUMBERED}|{GREPPED}|{DIFFED})?+"  # for `re` only

# Start and end in bytes, the kind, and the quote that the mark needs around it. There may be tens of thousands in one
# text, so this is a plain tuple.
ByteSpan = tuple[int, int, DetectionKind, bytes]
Window = tuple[int, int]  # the start and end of a part of the data

_LONGEST_STEP = 32 * 1024  # `re` keeps the interpreter lock while it matches, so it gets a long text in pieces
_LONGEST_TRIGGER = 160
_CACHED_NAMES = 1024
_LOOK_BACK = 1024  # no detector masks anything further than this before its trigger, but for the end of a private key


class Evidence(Enum):
    """What a detector goes by. A style leaves some of them out."""

    OWN = auto()  # the text holds one of Doorward's own secrets
    FORM = auto()  # a secret by its very characters
    NAME = auto()  # a secret by a sensitive name
    CONTEXT = auto()  # a secret by where it stands, such as in a command
    PLACE = auto()  # a path or an address, which only tells of the server
    FRAME = auto()  # a stack frame


class TooDense(Exception):
    """A text has more candidates than can be judged in the time that its size allows."""


class Scan:
    """One pass of the detectors over some bytes.

    Work is counted in units of about a microsecond rather than timed, so that a text always gets the same result.
    """

    def __init__(
        self, data: bytes, work: int, show_paths: tuple[str, ...], holds_secret: Callable[[bytes, "Scan"], bool]
    ) -> None:
        self.data = data
        self.work_left = work
        self.show_paths = show_paths
        self.holds_secret = holds_secret  # scans what a detector has decoded
        self.judged_to = 0  # the current detector needs no more candidates that end before this
        self.masked_pairs: set[bytes] = set()  # names with their quoted values, which need not be judged again
        self._paid_for: set[bytes] = set()

    def spend(self, work: int) -> None:
        self.work_left -= work
        if self.work_left < 0:
            raise TooDense

    def pay_once_for(self, name: bytes) -> None:
        """A name is slow to judge the first time, and then the answer is cached."""
        if name not in self._paid_for:
            if len(self._paid_for) >= _CACHED_NAMES:
                self._paid_for.clear()
            self._paid_for.add(name)
            self.spend(6 + len(name) // 4)

    def before(self, position: int, size: int) -> bytes:
        """Up to `size` bytes of the same text."""
        return self.data[max(position - size, 0) : position].rpartition(BORDER)[2]

    def after(self, position: int, size: int) -> bytes:
        return self.data[position : position + size].partition(BORDER)[0]

    def end_of(self, run: re.Pattern[bytes], start: int) -> int:
        """Where a run of any length ends. `run` must be able to go on from anywhere within it."""
        while True:
            limit = start + _LONGEST_STEP
            found = run.match(self.data, start, limit)
            if not found:
                return start
            self.spend((found.end() - start) >> 4)
            if found.end() < limit - _LONGEST_TRIGGER:
                return found.end()
            start = found.end()


Locator = Callable[[Scan, int, int], Sequence[ByteSpan]]


def whole_trigger(scan: Scan, start: int, end: int) -> Sequence[ByteSpan]:
    return [(start, end, SECRET, b"")]


def confirmed_by(pattern: str, judge: Callable[[bytes], object] = bool, kind: DetectionKind = SECRET) -> Locator:
    """Matches `pattern` with `re` where the trigger starts, and masks its last group if `judge` agrees."""
    compiled = re.compile(f"(?:{ESCAPE})??(?:{pattern})".encode())

    def locate(scan: Scan, start: int, end: int) -> Sequence[ByteSpan]:
        found = compiled.match(scan.data, start, start + _LONGEST_STEP)
        if not found or not found.lastindex or not judge(found[found.lastindex]):
            return ()
        return [(*found.span(found.lastindex), kind, b"")]

    return locate


@dataclass(frozen=True, eq=False)
class Detector:
    """RE2 finds each `trigger`, and `locate` decides what to mask there.

    A trigger is tried only in the lines around its cues, so a match must not go on past `prefilter.WINDOW_END`.
    Each match must contain a match of a cue. Cues are for Hyperscan, which reads bytes: their character classes hold
    only ASCII. It is quick where each has a literal of a few characters, so a long list is given as many cues.
    """

    trigger: str
    locate: Locator = whole_trigger
    evidence: Evidence = Evidence.FORM
    cost: int = 6  # the work of one candidate, besides what `locate` spends itself
    allows_exceptions: bool = True
    cues: tuple[str, ...] = ()  # if there are none, the trigger is its own cue

    @property
    def all_cues(self) -> tuple[str, ...]:
        return self.cues or (self.trigger.removeprefix(WORD_START),)

    @cached_property
    def _compiled(self) -> Any:
        return re2.compile(self.trigger.encode())

    def add_spans(self, scan: Scan, windows: Sequence[Window], found: list[ByteSpan]) -> int | None:
        """Returns where the work ran out, if it did."""
        scan.judged_to = start = 0
        candidates = self._candidates(scan.data, windows, 0)
        try:
            while candidate := next(candidates, None):
                start, end = candidate.span()
                if end <= scan.judged_to:
                    scan.spend(3)
                    continue
                scan.spend(self.cost)
                spans = self.locate(scan, start, end)
                if spans:
                    found += spans
                    scan.judged_to = max(scan.judged_to, spans[-1][1])
                if scan.judged_to > end + 2 * _LONGEST_TRIGGER:
                    candidates = self._candidates(scan.data, windows, scan.judged_to - _LONGEST_TRIGGER)
        except TooDense:
            return start
        return None

    def _candidates(self, data: bytes, windows: Sequence[Window], position: int) -> Iterator[Any]:
        find = self._compiled.finditer
        return chain.from_iterable(find(data, max(start, position), end) for start, end in windows if end > position)

    def unjudged_spans(self, data: bytes, position: int) -> list[ByteSpan]:
        """For when the work has run out: each text that has a candidate is masked from a little before it."""
        spans: list[ByteSpan] = []
        while candidate := self._compiled.search(data, position):
            at = candidate.end() - 1
            border = data.rfind(BORDER, 0, at)
            text_start = border + 2 if border >= 0 else 0  # a border has a line break on each side
            line_start = data.rfind(b"\n", text_start, max(candidate.start() - _LOOK_BACK, 0)) + 1
            position = data.find(BORDER, at)
            if position < 0:
                return [*spans, (max(text_start, line_start), len(data), SECRET, b"")]
            spans.append((max(text_start, line_start), position - 1, SECRET, b""))
        return spans


def in_any_spelling(words: Iterable[str]) -> str:
    """A pattern for Chinese words, which JSON may spell as \\uXXXX."""
    return "|".join(word + "|" + "".join(rf"\\+u{ord(letter):x}" for letter in word) for word in words)
