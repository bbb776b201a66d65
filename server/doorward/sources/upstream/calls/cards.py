"""An upstream call as the operator sees it: every argument whole, and an edit as a diff.

A card is made on the event loop. So past the limits here it is laid out more simply, but nothing is ever left out.
"""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from difflib import Match, SequenceMatcher
from typing import Any

from pydantic_core import to_json

from doorward.api.messages import CardField, JsonObject

_OLD = re.compile(r"old(_?(?:text|str|string|content))\Z", re.IGNORECASE)
_PATCHES = ("diff", "patch")
_MOST_FIELDS = 1000
_LARGEST_INDENTED = 32 << 10  # in bytes; indenting can make deep JSON thirty times as long
_MOST_MATCHING_STEPS = 60_000  # for all the diffs of one card


def argument_fields(arguments: JsonObject) -> list[CardField]:
    if len(arguments) > _MOST_FIELDS:
        return [_json_field("arguments", arguments)]
    return list(_CardLayout().fields(arguments))


class _TooMuchMatching(Exception):
    pass


class _CardLayout:
    def __init__(self) -> None:
        self._steps_left = _MOST_MATCHING_STEPS
        self._edit_fields_left = _MOST_FIELDS

    def fields(self, arguments: JsonObject, prefix: str = "") -> Iterator[CardField]:
        old_key, new_key = _edit_keys(arguments) or (None, None)
        for key, value in arguments.items():
            label = prefix + key
            if key == new_key:
                continue  # it is shown with the old text
            if new_key and key == old_key:
                yield {"label": f"{label} → {new_key}", "text": self._diff(value, arguments[new_key]), "form": "diff"}
            elif not prefix and self._take_edits(value):
                for index, edit in enumerate(value):
                    yield from self.fields(edit, f"{label}[{index}].")
            elif isinstance(value, str) and value:
                yield {"label": label, "text": value, "form": "diff" if key in _PATCHES else "text"}
            else:
                yield _json_field(label, value)

    def spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise _TooMuchMatching

    def _take_edits(self, value: Any) -> bool:
        """Whether it is a list of edits, and the card has room to show each by itself."""
        if not isinstance(value, list) or not 0 < len(value) <= self._edit_fields_left:
            return False
        for edit in value:
            self._edit_fields_left -= len(edit) if isinstance(edit, dict) else 1
            if self._edit_fields_left < 0 or not _edit_keys(edit):
                return False
        return True

    def _diff(self, old: str, new: str) -> str:
        """With every line of both, since the card must hold all that is sent."""
        if old and new:
            with suppress(_TooMuchMatching):
                self.spend(4 * (old.count("\n") + new.count("\n")))
                return "\n".join(self._matched_lines(old.split("\n"), new.split("\n")))
        # All out, and all in.
        return "\n".join(sign + text.replace("\n", f"\n{sign}") for sign, text in (("-", old), ("+", new)) if text)

    def _matched_lines(self, before: list[str], after: list[str]) -> Iterator[str]:
        for step, start, end, new_start, new_end in _MeteredMatcher(before, after, self).get_opcodes():
            if step == "equal":
                yield from (f" {line}" for line in before[start:end])
            else:
                yield from (f"-{line}" for line in before[start:end])
                yield from (f"+{line}" for line in after[new_start:new_end])


class _MeteredMatcher(SequenceMatcher[str]):
    """Matching can take cubic time, so each search is paid for before it is made."""

    def __init__(self, before: list[str], after: list[str], layout: _CardLayout) -> None:
        super().__init__(None, before, after)
        counts = Counter(after)
        self._steps_by_line = [1 + counts[line] for line in before]
        self._layout = layout

    def find_longest_match(self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None) -> Match:
        self._layout.spend(sum(self._steps_by_line[alo:ahi]))
        return super().find_longest_match(alo, ahi, blo, bhi)


def _json_field(label: str, value: Any) -> CardField:
    text = to_json(value)
    if len(text) <= _LARGEST_INDENTED:
        text = to_json(value, indent=2)
    return {"label": label, "text": text.decode(), "form": "json"}


def _edit_keys(fields: Any) -> tuple[str, str] | None:
    """Such as `oldText` and `newText`."""
    if not isinstance(fields, dict):
        return None
    for key, value in fields.items():
        old = _OLD.match(key)
        if old and isinstance(value, str) and isinstance(fields.get(f"new{old[1]}"), str):
            return key, f"new{old[1]}"
    return None
