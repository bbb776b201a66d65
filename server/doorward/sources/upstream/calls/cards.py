"""An upstream call as the operator sees it: every argument whole, and an edit or a new version as a diff.

A card is first made on the event loop. So past the limits here it is laid out more simply, but nothing is left out.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from difflib import Match, SequenceMatcher
from typing import Any, NamedTuple

from pydantic_core import to_json

from doorward.api.messages import CardField, JsonObject
from doorward.words import phrase

_OLD = re.compile(r"old(_?(?:text|str|string|content))\Z", re.IGNORECASE)
_PATCHES = ("diff", "patch")
_CHANGED_LINE = re.compile(r"\n[-+]")
_LINES_AROUND_A_CHANGE = 3
_FEWEST_FOLDED_LINES = 6
_MOST_FIELDS = 1000
_LARGEST_INDENTED = 32 << 10  # in bytes; indenting can make deep JSON thirty times as long
# For all the diffs of one card.
MATCHING_STEPS_ON_LOOP = 60_000
MATCHING_STEPS_IN_THREAD = 1_000_000


class ReplacedText(NamedTuple):
    """What the client last read of the file that the argument `key` replaces."""

    key: str
    text: str


def argument_fields(
    arguments: JsonObject, replaced: ReplacedText | None = None, steps: int = MATCHING_STEPS_ON_LOOP
) -> list[CardField]:
    if len(arguments) > _MOST_FIELDS:
        return [_json_field("arguments", arguments)]
    return list(_CardLayout(replaced, steps).fields(arguments))


class _TooMuchMatching(Exception):
    pass


class _CardLayout:
    def __init__(self, replaced: ReplacedText | None, steps: int) -> None:
        self._replaced = replaced
        self._steps_left = steps
        self._edit_fields_left = _MOST_FIELDS

    def fields(self, arguments: JsonObject, prefix: str = "") -> Iterator[CardField]:
        old_key, new_key = edit_keys(arguments) or (None, None)
        for key, value in arguments.items():
            label = prefix + key
            if key == new_key:
                continue  # it is shown with the old text
            if new_key and key == old_key:
                yield _diff_field(f"{label} → {new_key}", self._diff(value, arguments[new_key]))
            elif self._replaced and label == self._replaced.key:
                yield _diff_field(phrase("{name} (diff)", name=label), self._diff(self._replaced.text, value))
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
            if self._edit_fields_left < 0 or not edit_keys(edit):
                return False
        return True

    def _diff(self, old: str, new: str) -> str:
        """With every line of both, since the card must hold all that is sent."""
        if not old or not new:
            return "\n".join(_signed(sign, text) for sign, text in (("-", old), ("+", new)) if text)
        if old == new:
            return _signed(" ", new)
        # The lines that both begin and end with need no matching, however many they are.
        start = old.rfind("\n", 0, _shared_start(old, new)) + 1
        shared_end = _shared_start(old[start:][::-1], new[start:][::-1])
        line_break = old.find("\n", len(old) - shared_end)
        end = len(old) - line_break if line_break >= 0 else 0
        parts = [self._changed_part(old[start : len(old) - end], new[start : len(new) - end])]
        if start:
            parts.insert(0, _signed(" ", old[: start - 1]))
        if end:
            parts.append(_signed(" ", old[line_break + 1 :]))
        return "\n".join(parts)

    def _changed_part(self, old: str, new: str) -> str:
        with suppress(_TooMuchMatching):
            self.spend(4 * (old.count("\n") + new.count("\n") + 2))
            return "\n".join(self._matched_lines(old.split("\n"), new.split("\n")))
        return f"{_signed('-', old)}\n{_signed('+', new)}"  # all out, and all in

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
        places = self.b2j  # type: ignore[attr-defined]  # documented: where each line is in `after`
        self._steps_by_line = [1 + len(places.get(line, ())) for line in before]
        self._layout = layout

    def find_longest_match(self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None) -> Match:
        self._layout.spend(sum(self._steps_by_line[alo:ahi]))
        return super().find_longest_match(alo, ahi, blo, bhi)


def _diff_field(label: str, diff: str) -> CardField:
    field: CardField = {"label": label, "text": diff, "form": "diff"}
    folds = list(_folds(diff))
    if folds:
        field["folds"] = folds
    return field


def _folds(diff: str) -> Iterator[tuple[int, int]]:
    """The long runs of unchanged lines, without those that are next to a change."""
    lines = "\n" + diff  # so a line starts in `diff` where the line break before it is here
    start = lines.find("\n ")
    while start >= 0:
        change = _CHANGED_LINE.search(lines, start)
        end = change.start() if change else len(lines)
        following = lines.find("\n ", end)
        kept_before = _LINES_AROUND_A_CHANGE if start else 0
        kept_after = _LINES_AROUND_A_CHANGE if change else 0
        if lines.count("\n", start, end) - kept_before - kept_after >= _FEWEST_FOLDED_LINES:
            for _ in range(kept_before):
                start = lines.index("\n", start + 1)
            for _ in range(kept_after):
                end = lines.rindex("\n", start, end)
            yield start, end - 1
        start = following


def _signed(sign: str, text: str) -> str:
    return sign + text.replace("\n", f"\n{sign}")


def _shared_start(one: str, other: str) -> int:
    """How many characters both begin with."""
    return bisect_left(range(len(one)), True, key=lambda length: not other.startswith(one[: length + 1]))


def _json_field(label: str, value: Any) -> CardField:
    text = to_json(value)
    if len(text) <= _LARGEST_INDENTED:
        text = to_json(value, indent=2)
    return {"label": label, "text": text.decode(), "form": "json"}


def edit_keys(fields: Any) -> tuple[str, str] | None:
    """Such as `oldText` and `newText`."""
    if not isinstance(fields, dict):
        return None
    for key, value in fields.items():
        old = _OLD.match(key)
        if old and isinstance(value, str) and isinstance(fields.get(f"new{old[1]}"), str):
            return key, f"new{old[1]}"
    return None
