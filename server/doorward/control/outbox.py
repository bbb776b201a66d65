"""Lines that wait to be sent to an operator as one message."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable

from doorward.sources.bots.messages import HEADING
from doorward.words import phrase, translate

_MOST_LINES = 60
_LONGEST_LINE = 300
_HIDING_CATEGORIES = ("Cc", "Cf", "Cs", "Zl", "Zp")
# The rest of Unicode's default-ignorable characters. A run of variation selectors can carry any text unseen.
_DRAWN_AS_NOTHING = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2065\u3164\ufe00-\ufe0f\uffa0\ufff0-\ufff8\U000e0000-\U000e0fff]+"
)
_EMOJI_SELECTOR = "\ufe0f"


class Outbox:
    """They are kept while their channel fails, and only counted once there are too many."""

    def __init__(self) -> None:
        self._lines: Counter[str] = Counter()
        self._more = 0

    def __bool__(self) -> bool:
        return bool(self._lines)

    def add(self, line: str, count: int = 1) -> None:
        if line in self._lines or len(self._lines) < _MOST_LINES:
            self._lines[line] += count
        else:
            self._more += count

    def take(self) -> "Outbox":
        """Moves all its lines to a new one. If they could not be sent, `put_back` returns them."""
        taken = Outbox()
        taken.put_back(self)
        self._lines, self._more = Counter(), 0
        return taken

    def put_back(self, taken: "Outbox") -> None:
        self._more += taken._more
        for line, count in taken._lines.items():
            self.add(line, count)

    def text(self, fits: Callable[[str], bool], language: str) -> str:
        """As many lines as fit, and a count of the others."""
        entries = list(self._lines.items())
        lines = []
        for line, count in entries:
            shown = visible(translate(line, language))[:_LONGEST_LINE]
            if count > 1:
                shown = translate(phrase("{line} ({count} times)", line=shown, count=count), language)
            lines.append(shown)
        left_out = self._more
        while True:
            ending = [translate(phrase("... and {count} more", count=left_out), language)] if left_out else []
            text = "\n".join([HEADING, *lines, *ending])
            if fits(text) or not lines:
                return text
            lines.pop()
            left_out += entries[len(lines)][1]


def visible(text: str) -> str:
    """On one line, with whatever a phone would hide or obey written as an escape."""
    text = _DRAWN_AS_NOTHING.sub(_visible_run, text)
    if text.isprintable():
        return text
    return "".join(map(_visible_character, text))


def _visible_run(run: re.Match[str]) -> str:
    """The one selector that makes a symbol an emoji, as in a red heart, hides nothing."""
    hidden, start = run[0], run.start()
    follows_symbol = start > 0 and unicodedata.category(run.string[start - 1]) == "So"
    if follows_symbol and hidden[0] == _EMOJI_SELECTOR:
        return _EMOJI_SELECTOR + hidden[1:].encode("unicode_escape").decode()
    return hidden.encode("unicode_escape").decode()


def _visible_character(character: str) -> str:
    if character != "\t" and unicodedata.category(character) in _HIDING_CATEGORIES:
        return character.encode("unicode_escape").decode()
    return character
