"""Puts masked values back in place of their marks."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from doorward.api.messages import JsonObject
from doorward.errors import Refusal
from doorward.redaction import MaskedValue
from doorward.redaction.limits import all_texts
from doorward.redaction.marks import (
    REDACTED,
    REDACTED_HOST,
    REDACTED_IN_URI,
    TAGGED_MARK,
    TRUNCATED,
    TRUNCATED_KEY,
)
from doorward.sources.upstream.marks.memory import MarkMemory, Meaning

_MOST_RESTORED = 4 << 20  # characters; a short mark can stand for a long value
_UNRESTORABLE = (TRUNCATED, TRUNCATED_KEY, REDACTED_IN_URI, REDACTED_HOST)
# Also one that was shortened, escaped or URL-encoded.
_REST_OF_A_MARK = re.compile(r"REDACTED(?::|%3[Aa])(?:secret|key|address|folder)[\w:%]{0,16}")
# It starts with one digit, which lets `re` skip other text quickly: no other thread runs during a search.
_TAG = re.compile(r"[0-9A-Fa-f](?<![0-9A-Fa-f]{2})[0-9A-Fa-f]{11}(?![0-9A-Fa-f])")


class RestoredText(NamedTuple):
    text: str
    spans: list[tuple[int, int]]  # where the values now stand


@dataclass
class Restorer:
    """For one call. Addresses and folders come first, since the call's target may be made of them."""

    memory: MarkMemory
    client: str
    values: dict[str, bool] = field(default_factory=dict)  # each text that was put back, and whether it is a secret
    secret_marks: set[str] = field(default_factory=set)
    _room: int = _MOST_RESTORED

    def restore_places(self, arguments: JsonObject) -> JsonObject:
        restored: JsonObject = self._rewrite(arguments, self._place)
        return restored

    def restore_secrets(self, arguments: JsonObject, file: str | None, in_file: set[str]) -> JsonObject:
        """`file` is the target that may take its secrets back. `in_file` are mere texts there that look like marks."""

        def secret(mark: str) -> MaskedValue | None:
            if mark in in_file:
                return None
            meaning = self.memory.meaning(self.client, mark)
            if meaning is None or meaning.file is None or meaning.file != file:
                raise _misplaced(mark, meaning)
            self.secret_marks.add(mark)
            return meaning.masked

        restored: JsonObject = self._rewrite(arguments, secret)
        return restored

    def with_secrets(self, text: str) -> RestoredText:
        """A text with the secrets that `restore_secrets` has let through."""

        def secret(mark: str) -> MaskedValue | None:
            meaning = self.memory.meaning(self.client, mark) if mark in self.secret_marks else None
            return meaning.masked if meaning else None

        self._room = _MOST_RESTORED
        return self._restore_text(text, secret)

    def _place(self, mark: str) -> MaskedValue | None:
        meaning = self.memory.meaning(self.client, mark)
        if meaning is None or meaning.masked.kind.is_secret:
            return None
        return meaning.masked

    def _rewrite(self, value: Any, look_up: Callable[[str], MaskedValue | None]) -> Any:
        if isinstance(value, dict):
            rewritten = {self._restore_text(key, look_up).text: self._rewrite(value[key], look_up) for key in value}
            if len(rewritten) < len(value):
                raise Refusal("Two keys of one object are the same once their marks are put back.", code="holds_mark")
            return rewritten
        if isinstance(value, list):
            return [self._rewrite(item, look_up) for item in value]
        if not isinstance(value, str):
            return value
        whole = look_up(value) if TAGGED_MARK.fullmatch(value) else None
        if whole is not None and not isinstance(whole.value, str):  # a field's number, list or object
            self._spend(len(str(whole.value)))
            self.values |= dict.fromkeys(all_texts(whole.value), True)
            return whole.value
        return self._restore_text(value, look_up).text

    def _restore_text(self, text: str, look_up: Callable[[str], MaskedValue | None]) -> RestoredText:
        pieces: list[str] = []
        spans = []
        done = length = 0
        for match in TAGGED_MARK.finditer(text):
            masked = look_up(match[0])
            if masked is None:
                continue
            _, value, quote, is_utf16 = masked
            if not isinstance(value, str):
                raise Refusal(f"{match[0]} stands for a whole JSON value, not for part of a text.", code="holds_mark")
            if is_utf16:
                raise Refusal(
                    f"{match[0]} cannot be put back: it is from a file in UTF-16, which a write as UTF-8 would "
                    "damage. Ask the operator to save the file as UTF-8.",
                    code="holds_mark",
                )
            start, end = match.span()
            if quote and text.endswith(quote, done, start) and text.startswith(quote, end):
                start, end = start - len(quote), end + len(quote)  # they came with the mark
            self._spend(len(value))
            self.values[value] = masked.kind.is_secret
            pieces += text[done:start], value
            length += start - done + len(value)
            spans.append((length - len(value), length))
            done = end
        return RestoredText("".join(pieces) + text[done:], spans)

    def _spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            message = f"The marks stand for more than {_MOST_RESTORED >> 20} MiB. Send less in one call."
            raise Refusal(message, code="holds_mark")


def check_other_marks(written: str, file_text: str, is_own_tag: Callable[[str], bool]) -> bool:
    """Refuses a non-read with a mark that cannot be put back, unless its file really has that text.

    Says whether it holds one all the same, or the plain mark. A person must then confirm that it is meant.
    """
    marks = {mark for mark in _UNRESTORABLE if mark in written}
    if not all(mark in file_text for mark in marks):
        raise Refusal(
            "The arguments hold a mark that stands for cut or masked text, and would write it over the real text. "
            "Change only the parts that you saw whole.",
            code="holds_mark",
        )
    unmarked = TAGGED_MARK.sub("", written)
    damaged = set(_REST_OF_A_MARK.findall(unmarked))
    # A mark whose words were changed or translated is still known by its tag.
    damaged.update(filter(is_own_tag, set(_TAG.findall(unmarked))))
    if damaged and not damaged <= {*_REST_OF_A_MARK.findall(file_text), *_TAG.findall(file_text)}:
        message = "The arguments hold a changed mark. Copy each mark exactly as you read it, with its brackets."
        raise Refusal(message, code="holds_mark")
    return bool(marks or damaged) or REDACTED in written


def _misplaced(mark: str, meaning: Meaning | None) -> Refusal:
    if meaning is None:
        message = (
            f"{mark} cannot be put back: it is from another upstream, from before a restart, or a secret from a call "
            "without a single target. Read that one target again with this upstream, and use the marks that you get."
        )
    else:
        message = (
            f"{mark} stands for a secret, which goes back only into the one target that it was read from, under the "
            "same path, and never into a read or a command. Leave it out, or ask the operator to copy the secret."
        )
    return Refusal(message, code="holds_mark")
