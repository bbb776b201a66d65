"""The start of a JSON value of any size, taken at a fixed cost and without showing half of a secret."""

import re
from collections.abc import Callable
from itertools import islice
from typing import Any

from doorward.redaction.fields import depends_on_another_field
from doorward.redaction.limits import CONTAINERS, Bounds
from doorward.redaction.marks import REDACTED, TRUNCATED, TRUNCATED_KEY, Detection

EXCERPT_BOUNDS = Bounds(max_bytes=2048, max_nodes=96, max_depth=8, max_text=2048)

_MOST_ITEMS = 24  # of one container
_LONGEST_TEXT = 512
_LONGEST_KEY = 128
# Read but not shown after a cut, since a secret's name may follow its value.
_LOOK_AHEAD = 640
# On reversed text: the word that a cut has split, and the lines of a private key that may lead up to it.
_UNFINISHED = re.compile(r"""[^\s"\u2e80-\uffef]*+(?:\s++[A-Za-z0-9+/=]{16,}+)*+""")


class Excerpter:
    """Copies the start of one value. Texts that it cuts are masked here; the copy as a whole still has to be."""

    def __init__(self, find: Callable[[str], list[Detection]], longest_held_secret: int) -> None:
        self.is_cut = False
        self.is_masked = False
        self._find = find
        self._look_ahead = _LOOK_AHEAD + longest_held_secret
        self._nodes_left = EXCERPT_BOUNDS.max_nodes
        self._characters_left = EXCERPT_BOUNDS.max_bytes

    def copy(self, value: Any, depth: int = EXCERPT_BOUNDS.max_depth) -> Any:
        self._nodes_left -= 1
        if isinstance(value, str):
            return self._text(value)
        if not isinstance(value, CONTAINERS):
            return value
        if depth < 1:
            self.is_cut = True
            return TRUNCATED
        if isinstance(value, dict):
            return self._object(value, depth - 1)
        kept = [self.copy(item, depth - 1) for item in value[:_MOST_ITEMS] if self._has_room()]
        if len(kept) < len(value):
            self.is_cut = True
            kept.append(TRUNCATED)
        return kept

    def _has_room(self) -> bool:
        return self._nodes_left > 0 and self._characters_left > 0

    def _object(self, fields: dict[str, Any], depth: int) -> dict[str, Any]:
        kept: dict[str, Any] = {}
        for key, value in islice(fields.items(), _MOST_ITEMS):
            if len(key) <= _LONGEST_KEY and self._has_room():
                self._characters_left -= len(key)
                if depends_on_another_field(key, fields):  # which may be among what is cut
                    self.is_masked = True
                    value = REDACTED
                kept[key] = self.copy(value, depth)
        if len(kept) < len(fields):
            self.is_cut = True
            kept[TRUNCATED_KEY] = True
        return kept

    def _text(self, text: str) -> str:
        shown = max(min(self._characters_left, _LONGEST_TEXT), 0)
        self._characters_left -= min(len(text), shown)
        if len(text) <= shown:
            return text
        self.is_cut = True
        window = text[: shown + self._look_ahead]
        if len(window) < len(text):
            finished = _UNFINISHED.sub("", window[::-1], count=1)
            shown = min(shown, len(finished))
        pieces: list[str] = []
        done = 0
        for start, end, _ in self._find(window):
            if start >= shown:
                break
            pieces += text[done:start], REDACTED
            done = end
            self.is_masked = True
        return "".join(pieces) + text[done:shown] + f" {TRUNCATED}"
