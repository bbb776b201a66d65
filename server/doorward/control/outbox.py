"""Lines that wait to be sent to an operator as one message."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable

from doorward.sources.bots.messages import HEADING
from doorward.words import phrase, translate

GIVEN_UP = phrase("Some answers or alerts could not be sent. The console's history has them.")
_MOST_LINES = 60
_LONGEST_LINE = 300
_HIDING_CATEGORIES = ("Cc", "Cf", "Cs", "Zl", "Zp")
# The rest of Unicode's default-ignorable characters. A run of variation selectors can carry any text unseen.
_DRAWN_AS_NOTHING = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2065\u3164\ufe00-\ufe0f\uffa0\ufff0-\ufff8\U000e0000-\U000e0fff]+"
)
_EMOJI_SELECTOR = "\ufe0f"


class Outbox:
    """They are kept while their channel fails, and only counted once there are too many.

    The lines of a report, of which a client can cause any number, go last and take no room from the others.
    """

    def __init__(self) -> None:
        self._lines: Counter[str] = Counter()
        self._report: Counter[str] = Counter()
        self._more = 0

    def __bool__(self) -> bool:
        return bool(self._lines or self._report)

    @property
    def has_report(self) -> bool:
        return bool(self._report)

    def add(self, line: str, count: int = 1, *, is_of_report: bool = False) -> None:
        lines = self._report if is_of_report else self._lines
        if line in lines or len(lines) < _MOST_LINES:
            lines[line] += count
        else:
            self._more += count

    def take(self) -> "Outbox":
        """Moves all its lines to a new one. If they could not be sent, `put_back` returns them."""
        taken = Outbox()
        taken.put_back(self)
        self._lines, self._report, self._more = Counter(), Counter(), 0
        return taken

    def take_fitting(self, fits: Callable[[str], bool], language: str) -> "Outbox":
        """As `take`, but an answer or alert that one message has no room for stays for the next."""
        taken = self.take()
        shown = max(1, taken._fitted(fits, language)[1])
        for line in list(taken._lines)[shown:]:
            self.add(line, taken._lines.pop(line))
        return taken

    def put_back(self, taken: "Outbox") -> None:
        self._more += taken._more
        for line, count in taken._lines.items():
            self.add(line, count)
        for line, count in taken._report.items():
            self.add(line, count, is_of_report=True)

    def text(self, fits: Callable[[str], bool], language: str) -> str:
        """As many lines as fit, and a count of the others."""
        return self._fitted(fits, language)[0]

    def _fitted(self, fits: Callable[[str], bool], language: str) -> tuple[str, int]:
        """The text, and how many lines it shows."""
        entries = [*self._lines.items(), *self._report.items()]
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
                return text, len(lines)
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
