"""What text search sees of an entry, and the terms that it is found by.

A word of an alphabet is one term. Any other character makes a term with the character after it, which serves
Chinese, emoji and punctuation alike. A term at the end of what was typed is looked up as a prefix.

A long text has nearly as many terms as characters. It is found by *stems* instead: its single characters and the
first letters of its words. Those are few, and rule out most long texts that cannot match.
"""

import re
import unicodedata
from functools import lru_cache
from typing import Any

from doorward.audit.entries import ChainEntry, decode, summary_key
from doorward.audit.pacing import give_way
from doorward.words import translated_words

_ALPHABETS = "a-z\u00df-\u052f"
_LETTER = f"0-9{_ALPHABETS}"
_TERM = re.compile(
    rf"(?=((?<![{_LETTER}])[{_LETTER}]{{1,32}}"
    rf"|[^{_LETTER}].?"
    r"|(?<![0-9])[0-9]{5,32}))"  # the number in "qq20002"
)
_WORD = re.compile(f"[{_LETTER}]+")
_LONG_NUMBER = re.compile("(?<![0-9])[0-9]{5}")
_DIGITS_OR_LETTERS = re.compile(f"[0-9]+|[{_ALPHABETS}]+")
_STEM_LETTERS = 4
_WORD_STEM = re.compile(rf"([{_LETTER}]{{1,{_STEM_LETTERS}}})[{_LETTER}]*")
_NUMBER_STEM = re.compile(rf"([0-9]{{{_STEM_LETTERS}}})[0-9]+")
_CHARACTERS_AT_A_TIME = 1024  # no other thread runs during one call of `findall`
_NORMALISED_AT_A_TIME = 256  # a run of accents takes time by the square of its length
_MOST_ACCENTS = 32
# Normalising is slow on any text that it has to change, and Chinese nearly always has full-width punctuation.
_WIDE_PUNCTUATION = {mark: unicodedata.normalize("NFKC", mark) for mark in "，：；！？（）…\u3000"}


def terms(part: str) -> list[str]:
    return _TERM.findall(part)


def wanted_terms(part: str) -> list[tuple[str, bool]]:
    """Each with whether it may go on."""
    return [(found[1], found.end(1) == len(part)) for found in _TERM.finditer(part)]


def stems(text: str, most: int) -> set[str] | None:
    """None if there are more than `most`."""
    found: set[str] = set()
    for start in range(0, len(text), _CHARACTERS_AT_A_TIME):
        # The slices overlap, so that a word which starts at the end of one has its whole stem there.
        piece = text[start : start + _CHARACTERS_AT_A_TIME + _STEM_LETTERS]
        found.update(piece, _WORD_STEM.findall(piece), _NUMBER_STEM.findall(piece))
        if len(found) > most:
            return None
        give_way()
    return found


def stem_of(term: str) -> str:
    """A long text that has this term has a stem that starts so."""
    if _WORD.match(term):
        return term[:_STEM_LETTERS]
    return term[0]


def occurs(part: str, text: str) -> bool:
    """Whether one space-separated part of a search is in an entry's text. A word or number counts from its start."""
    give_way()
    first_word = _WORD.match(part)
    if not first_word:
        return part in text
    is_number = first_word[0].isdecimal()
    at = text.find(part)
    while at > 0 and _WORD.match(text, at - 1, at):  # found, but inside a word
        if is_number and _LONG_NUMBER.match(text, at):
            return True
        rest = _DIGITS_OR_LETTERS.match(text, at)
        at = text.find(part, rest.end() if rest else at + 1)
        give_way()
    return at >= 0


def fold(text: str) -> str:
    """Case and character width make no difference to a search."""
    if text.isascii():
        return text.lower()
    for wide, narrow in _WIDE_PUNCTUATION.items():
        text = text.replace(wide, narrow)
    pieces, start = [], 0
    while start < len(text):
        end = start + _NORMALISED_AT_A_TIME
        for character in text[end : end + _MOST_ACCENTS]:  # keep an accent with its letter
            if not unicodedata.combining(character):
                break
            end += 1
        pieces.append(unicodedata.normalize("NFKC", text[start:end]).casefold())
        start = end
        give_way()
    return "".join(pieces)


def searchable(entry: ChainEntry) -> str:
    parts = [entry.client, entry.source, entry.tool, entry.operation, entry.summary]
    parts += (entry.fingerprint, entry.decided_by, entry.error, entry.note)
    values: list[Any] = [decode(entry.targets), decode(entry.arguments)]
    for number, value in enumerate(values):  # the list grows as containers are opened
        if isinstance(value, str):
            parts.append(value)
        elif isinstance(value, dict):
            parts += value
            values += value.values()
        elif isinstance(value, list):
            values += value
        elif value is not None:
            parts.append(str(value))
        if number % 256 == 0:
            give_way()
    text = fold(" ".join(filter(None, parts)))
    key = summary_key(entry)
    return f"{text} {_words_on_screen(key)}" if key else text


@lru_cache(maxsize=1024)
def _words_on_screen(key: str) -> str:
    """An operator searches for a summary in the language that shows it. Folded apart, since the rest is often ASCII."""
    return fold(translated_words(key))
