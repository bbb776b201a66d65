"""What text search sees of an entry, and the terms that it is found by.

A word of an alphabet is one term. Any other character makes a term with the character after it, which serves
Chinese, emoji and punctuation alike. A term at the end of what was typed is looked up as a prefix.
"""

import re
import unicodedata
from typing import Any

from doorward.audit.entries import ChainEntry, decode

_LETTER = "0-9a-z\u00df-\u052f"
_TERM = re.compile(
    rf"(?=((?<![{_LETTER}])[{_LETTER}]{{1,32}}"
    rf"|[^{_LETTER}].?"
    r"|(?<![0-9])[0-9]{5,32}))"  # the number in "qq20002"
)


def terms(piece: str) -> list[str]:
    return _TERM.findall(piece)


def wanted_terms(piece: str) -> list[tuple[str, bool]]:
    """Each with whether it may go on."""
    return [(found[1], found.end(1) == len(piece)) for found in _TERM.finditer(piece)]


def fold(text: str) -> str:
    """Case and character width make no difference to a search."""
    return unicodedata.normalize("NFKC", text).casefold()


def searchable(entry: ChainEntry) -> str:
    parts = [entry.client, entry.source, entry.tool, entry.operation, entry.summary]
    parts += (entry.decided_by, entry.error, entry.note)
    values: list[Any] = [decode(entry.targets), decode(entry.arguments)]
    for value in values:
        if isinstance(value, str):
            parts.append(value)
        elif isinstance(value, dict):
            parts += value
            values += value.values()
        elif isinstance(value, list):
            values += value
        elif value is not None:
            parts.append(str(value))
    return fold(" ".join(filter(None, parts)))
