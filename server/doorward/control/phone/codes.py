"""The single-use codes by which a phone names a card.

The redactor masks every text that has the form of a code, live or not. If it masked only live ones, a client could
have a list of guesses echoed and see which comes back masked. So that the form matches next to nothing else, all the
typed codes of one daemon begin with the same three random consonants.
"""

import re
import secrets
import string

from doorward.expiring import ExpiringDict
from doorward.redaction import Redactor

# No Y or N, which begin a reply, and nothing that a phone's font confuses with a digit.
_LETTERS = "CDFGHJKMPRTVWX"
_BUTTON_PREFIX = "DWK"
_REMEMBERED_SECONDS = 2 * 86400
_MOST_REMEMBERED = 16384
_MOST_SPACES = 3  # between two characters of a code
_FULL_WIDTH_OFFSET = 0xFEE0

# As an operator may write one, in a reply that is in NFKC form.
TYPED_FORM = r"(?:[A-Za-z]\s*){4}\d(?:\s*\d){3}"
BUTTON_FORM = _BUTTON_PREFIX + "[0-9A-F]{32}"


class CodeMaker:
    def __init__(self, redactor: Redactor) -> None:
        self._prefix = "".join(secrets.choice(_LETTERS) for _ in range(3))
        self._issued: ExpiringDict[bool] = ExpiringDict(_REMEMBERED_SECONDS, _MOST_REMEMBERED)
        places = [*self._prefix, _LETTERS, *[string.digits] * 4]
        gap = f"(?:[ \t\r\n]|\u00a0|\u3000){{0,{_MOST_SPACES}}}"
        typed = gap.join(map(_any_case_or_width, places))
        start = gap.join(map(_any_case_or_width, self._prefix))
        longest = (1 + _MOST_SPACES) * len(places)
        # One of its ends must be that of a word, or a long base64 text would now and then hold one by chance.
        redactor.add_secret_form(f"({typed})(?:$|[^0-9A-Za-z])", start, longest)
        redactor.add_secret_form(f"(?:^|[^0-9A-Za-z+/])(?i:y|n|yes|no)?({typed})", start, longest)
        redactor.add_secret_form(f"((?i:{BUTTON_FORM}))", f"(?i:{_BUTTON_PREFIX})", len(self.for_button()))

    def typed(self) -> str:
        """Like KXMT4821."""
        while True:
            code = f"{self._prefix}{secrets.choice(_LETTERS)}{secrets.randbelow(10_000):04}"
            if not self.was_issued(code):
                self._issued.put(code, True)
                return code

    def for_button(self) -> str:
        """Too long to guess, since anyone who learns a topic's name can post to it."""
        code = _BUTTON_PREFIX + secrets.token_hex(16).upper()
        self._issued.put(code, True)
        return code

    def was_issued(self, code: str) -> bool:
        return bool(self._issued.get(code))


def is_of_button(code: str) -> bool:
    return re.fullmatch(BUTTON_FORM, code) is not None


def _any_case_or_width(characters: str) -> str:
    narrow = sorted({*characters, *characters.lower()})
    wide = [chr(ord(character) + _FULL_WIDTH_OFFSET) for character in narrow]
    return f"(?:{'|'.join(narrow + wide)})"
