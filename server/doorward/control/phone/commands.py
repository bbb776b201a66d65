"""Reads what an operator typed. Case, width and spaces do not matter."""

import re
import unicodedata
from typing import Literal, NamedTuple

from doorward.control.phone.codes import BUTTON_FORM, TYPED_FORM

Verb = Literal["approve", "deny", "list", "lock"]

_LONGEST_REPLY = 2000
_LONGEST_REASON = 500
_PUNCTUATION = " \t\r\n.,:;!。、"
_WHOLE_REPLIES: dict[str, Verb] = {"list": "list", "列表": "list", "lock": "lock", "关闭": "lock", "紧急锁定": "lock"}
# The short words come first, so that `yesx1234` is `y` with a code.
_DECIDING_WORDS: dict[str, Verb] = {
    "y": "approve",
    "n": "deny",
    "yes": "approve",
    "no": "deny",
    r"同\s*意": "approve",
    r"批\s*准": "approve",
    r"拒\s*绝": "deny",
}
_CODE = re.compile(rf"[\s,:;、]*({BUTTON_FORM}|{TYPED_FORM})(?!\d)", re.IGNORECASE | re.ASCII)


class PhoneCommand(NamedTuple):
    verb: Verb
    codes: tuple[str, ...] = ()  # in upper case, without spaces
    rest: str = ""  # a denial's reason, or whatever else follows


def read_command(typed: str) -> PhoneCommand | None:
    """None for ordinary chat."""
    text = unicodedata.normalize("NFKC", typed[:_LONGEST_REPLY])
    text = "".join(character for character in text if unicodedata.category(character) != "Cf").strip(_PUNCTUATION)
    whole = "".join(text.lower().split())
    if whole in _WHOLE_REPLIES:
        return PhoneCommand(_WHOLE_REPLIES[whole])
    for word, verb in _DECIDING_WORDS.items():
        start = re.match(word, text, re.IGNORECASE)
        if start is None:
            continue
        codes, rest = _leading_codes(text[start.end() :])
        is_part_of_longer_word = start[0].isascii() and re.match("[A-Za-z'’]", rest)
        if codes or not is_part_of_longer_word:
            return PhoneCommand(verb, codes, rest.lstrip(_PUNCTUATION)[:_LONGEST_REASON])
    return None


def _leading_codes(text: str) -> tuple[tuple[str, ...], str]:
    codes = []
    found = _CODE.match(text)
    while found:
        codes.append("".join(found[1].split()).upper())
        text = text[found.end() :]
        found = _CODE.match(text)
    return tuple(dict.fromkeys(codes)), text
