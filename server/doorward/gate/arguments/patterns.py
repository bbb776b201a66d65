"""A schema's regular expressions. They may look around and refer back, so they run on an engine with a time-out."""

import re
from functools import lru_cache
from typing import Any

import regex

from doorward.gate.arguments.deadline import CpuDeadline, OutOfTime

_LONGEST_PATTERN = 20_000
_LARGEST_UNROLLED = 10_000
_MOST_MATCH_SECONDS = 0.5  # this also bounds the memory that backtracking takes
# Work that the time-out cannot stop: compiling, and the scans of the text between two looks at the clock.
_SECONDS_PER_PATTERN_CHARACTER = 5e-6
_SECONDS_PER_TEXT_CHARACTER = 5e-7

_ESCAPE = r"\\[upPx]\{[^{}]*\}|\\k<\w+>|\\c[A-Za-z]|\\."
_TOKEN = re.compile(
    rf"""(?P<escape>{_ESCAPE})
    | (?P<set>\[(?:\\.|[^]\\])*\])
    | (?P<open>\((?!\?) | \(\?(?:[ims]*:|[=!>]|<[=!]|P?<\w+>))
    | (?P<whole_group>\(\?(?:[ims]+|P=\w+)\))
    | (?P<repeat>(?:[*+?]|\{{(?P<least>[0-9]+)(?:,[0-9]*)?\}})[?+]?)
    | .""",
    re.VERBOSE | re.DOTALL,
)
_IN_SET = re.compile(rf"{_ESCAPE}|\[", re.DOTALL)
# JSON Schema's patterns are ECMAScript's. These parts mean something else to the engine, or nothing.
_RESPELT = {"$": r"\Z", "{": r"\{", "[^]": r"[\s\S]", "[]": "(?!)"}
_RESPELT_IN_SET = {"[": r"\["}
_LETTER_CLASS = re.compile(r"\\[wWdDbB]")
_POSIX_CLASS = re.compile(r"\[:\^?[a-z]+:\]")


class SchemaPattern:
    """Raises `ValueError` for one that cannot be used."""

    def __init__(self, text: str) -> None:
        if len(text) > _LONGEST_PATTERN:
            raise ValueError("a pattern is too long")
        if _POSIX_CLASS.search(text):
            raise ValueError(f"the pattern {text[:80]} has a POSIX class, which engines read in different ways")
        self.text = text
        self._has_letter_class = bool(_LETTER_CLASS.search(text))
        self._respelt, unrolled = _respell(text)
        self._compile_seconds = (len(text) + unrolled / 4) * _SECONDS_PER_PATTERN_CHARACTER
        try:
            _compiled(self._respelt, regex.UNICODE)
        except (regex.error, OverflowError) as error:
            raise ValueError(f"the pattern {text[:80]} is not valid: {error}") from None

    def is_found_in(self, text: str, deadline: CpuDeadline) -> bool:
        r"""`\w` and `\d` know every script in Python and only ASCII in JavaScript. The server may be either."""
        if self._search(text, regex.UNICODE, deadline):
            return True
        return self._has_letter_class and not text.isascii() and self._search(text, regex.ASCII, deadline)

    def _search(self, text: str, alphabet: int, deadline: CpuDeadline) -> bool:
        deadline.check(self._compile_seconds + len(text) * _SECONDS_PER_TEXT_CHARACTER)
        seconds = max(0.0, min(deadline.seconds_left(), _MOST_MATCH_SECONDS))
        try:
            # `concurrent` lets the event loop go on while a worker thread matches.
            return bool(_compiled(self._respelt, alphabet).search(text, timeout=seconds, concurrent=True))
        except (TimeoutError, MemoryError):
            raise OutOfTime from None


@lru_cache(maxsize=64)  # a compiled pattern can take 3 MB, so schemas do not keep theirs
def _compiled(pattern: str, alphabet: int) -> Any:
    return regex.compile(pattern, alphabet, cache_pattern=False)


def _respell(pattern: str) -> tuple[str, int]:
    """The pattern in the engine's syntax, and its size there: the engine copies `x{3}` out as `xxx`."""
    parts = []
    group_sizes = [0]  # of each group that is open, the whole pattern first
    last_size = 0  # of what a repeat would apply to
    for token in _TOKEN.finditer(pattern):
        text = token[0]
        if token["open"]:
            group_sizes.append(1)
        elif text in ("(", "["):
            raise ValueError(f"the pattern {pattern[:80]} has an unclosed set or an unknown kind of group")
        elif token["repeat"]:
            more_copies = int(token["least"] or text.startswith("+"))
            group_sizes[-1] += last_size * more_copies
            last_size *= more_copies + 1
        else:
            last_size = 1
            if text == ")" and len(group_sizes) > 1:
                last_size = group_sizes.pop()
            group_sizes[-1] += last_size
        if group_sizes[-1] > _LARGEST_UNROLLED:
            raise ValueError(f"the pattern {pattern[:80]} repeats too much")
        parts.append(_respell_token(token))
    return "".join(parts), group_sizes[0]


def _respell_token(token: re.Match[str]) -> str:
    text = token[0]
    if text in _RESPELT:
        return _RESPELT[text]
    if token["set"]:
        inside = _IN_SET.sub(lambda found: _RESPELT_IN_SET.get(found[0]) or _respell_escape(found[0]), text[1:])
        return f"[{inside}"
    return _respell_escape(text)


def _respell_escape(text: str) -> str:
    if text.startswith((r"\u{", r"\x{")):
        return rf"\U{text[3:-1]:0>8}"
    if text.startswith(r"\k<"):
        return rf"\g{text[2:]}"
    if text.startswith(r"\c") and len(text) == 3:
        return rf"\x{ord(text[2]) % 32:02x}"
    return text
