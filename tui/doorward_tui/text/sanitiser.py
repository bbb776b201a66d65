"""Untrusted text made safe to show: whatever a terminal would obey or hide becomes a visible escape."""

import re

_CONTROLS_BUT_NEWLINE = r"\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff"
_FORMATS = (
    r"\xad\u0600-\u0605\u061c\u06dd\u070f\u0890\u0891\u08e2\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufeff\ufff0-\ufffb"
    r"\U000110bd\U000110cd\U00013430-\U0001343f\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
)
# Letters, marks and symbols by category, yet drawn as nothing: fillers, joiners, variation selectors, blanks.
_BLANKS = r"\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U0001d159"
_MISMEASURED = r"\u3248-\u324f"  # twice as wide on screen as the width tables say

HIDDEN = re.compile(rf"([\n{_CONTROLS_BUT_NEWLINE}{_FORMATS}{_BLANKS}{_MISMEASURED}]+)")


def one_line(text: str) -> str:
    return HIDDEN.sub(_escape, text)


def block(text: str) -> str:
    """Keeps newlines."""
    return "\n".join(map(one_line, text.split("\n")))


def _escape(found: re.Match[str]) -> str:
    return found[0].encode("unicode_escape").decode()
