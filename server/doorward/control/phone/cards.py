"""A card as text for a phone. It can be approved there only if it shows the whole call, with nothing masked."""

import json
import time
from collections.abc import Callable
from typing import NamedTuple

from doorward.api.messages import Card, CardField, CardRow
from doorward.control.outbox import visible
from doorward.gate.approval.challenge import LiveChallenge
from doorward.redaction import Redactor
from doorward.redaction.marks import REDACTED
from doorward.times import describe_duration
from doorward.words import phrase, translate

_MARK_START = REDACTED.removesuffix("]")  # also that of a mark with a tag
_BAR = "│ "
_LONGEST_SCANNED = 16_000  # characters: far more than any channel takes, so a secret at the cut is still seen whole
_SHOWN_OF_LONG_CARD = 500


class PhoneCard(NamedTuple):
    text: str
    can_approve: bool


class PhoneCardWriter:
    def __init__(self, redactor: Redactor, fits: Callable[[str], bool], language: str) -> None:
        self._redactor = redactor
        self._fits = fits
        self._language = language

    async def write(self, challenge: LiveChallenge, card: Card, typed_code: str | None) -> PhoneCard:
        """`typed_code` is None where buttons carry the code."""
        head = self._say(_heading(card))
        if typed_code:
            head = f"[{typed_code}] {head}"  # at both ends, so that no text inside can pose as the start of a card
        body = self._body(challenge, card)
        can_fit = len(body) < _LONGEST_SCANNED
        # Paths and addresses stay: they are the operator's own, and part of what is approved.
        body = _masked(body, await self._redactor.secret_spans_async(card["client"], body))
        is_masked = challenge.has_secret or _MARK_START in body
        if can_fit and not is_masked:
            text = self._framed(head, body, card, _how_to_decide(typed_code))
            if self._fits(text):
                return PhoneCard(text, True)
        if can_fit and is_masked:
            why = phrase("Part of it is masked, so only the console can approve it.")
            text = self._framed(head, body, card, [why, *_how_to_deny(typed_code)])
            if self._fits(text):
                return PhoneCard(text, False)
        why = phrase("It is too long to show whole, so only the console can approve it.")
        shown = _SHOWN_OF_LONG_CARD
        while True:
            text = self._framed(head, body[:shown] + "…", card, [why, *_how_to_deny(typed_code)])
            if self._fits(text) or not shown:
                return PhoneCard(text, False)
            shown //= 2

    def _framed(self, head: str, body: str, card: Card, advice: list[str]) -> str:
        deadline = phrase(
            "Asked {age} ago. Expires {time}.",
            age=describe_duration(_rounded(time.time() - card["created_at"])),
            time=time.strftime("%m-%d %H:%M %Z", time.localtime(card["expires_at"])),
        )
        return "\n".join([head, body, *map(self._say, [deadline, *advice])])

    def _body(self, challenge: LiveChallenge, card: Card) -> str:
        """Every line starts with Doorward's own words or a bar, so that outside text cannot pose as either."""
        # A secret that only its key gives away, as in {"password": ...}, would not be found in a field's text.
        with_fields = not challenge.has_secret
        lines = self._part_lines(card, with_fields)
        lines[1:1] = [f"⚠ {self._say(warning)}" for warning in _other_chats_read(card)]
        size = 0
        has_several_sources = len(_sources_of(card)) > 1
        for number, row in enumerate(card["rows"], 1):
            summary, *details = self._part_lines(row, with_fields)
            if has_several_sources:
                summary = f"{row['source']}: {summary}"
            lines += [f"{number}. {summary}", *details]
            size += len(summary) + sum(map(len, details))
            if size > _LONGEST_SCANNED:
                break
        if not with_fields:
            masked = json.dumps(self._redactor.excerpt(card["arguments"]).value, ensure_ascii=False)
            lines += self._field_lines({"label": phrase("Arguments"), "text": masked, "form": "json"})
        return "\n".join(lines)[:_LONGEST_SCANNED]

    def _part_lines(self, part: Card | CardRow, with_fields: bool) -> list[str]:
        lines = [visible(self._say(part["summary"])[:_LONGEST_SCANNED])]
        lines += [f"⚠ {visible(self._say(warning))}" for warning in part["warnings"]]
        size = 0
        for field in part["fields"] if with_fields else ():
            if size > _LONGEST_SCANNED:
                break
            more = self._field_lines(field)
            lines += more
            size += sum(map(len, more))
        return lines

    def _field_lines(self, field: CardField) -> list[str]:
        # These secrets were found in the whole text. The bars could hide one that spans lines from a later search.
        text = _masked(self._say(field["text"]), field.get("secrets", []))
        label = visible(self._say(field["label"])[:_LONGEST_SCANNED])
        lines = [_BAR + visible(line) for line in text[:_LONGEST_SCANNED].split("\n")]
        if len(lines) == 1:
            return [f"· {label} {lines[0]}"]
        return [f"· {label}", *lines]

    def _say(self, text: str) -> str:
        return translate(text, self._language)


def _other_chats_read(card: Card) -> list[str]:
    """Without their names, since an operator may be limited to some chats."""
    reads = card.get("recent_reads")
    if not reads or not reads["other_chats"]:
        return []
    if reads["private_chat_count"]:
        return [phrase("Just before it asked, it read another chat, a private one.")]
    return [phrase("Just before it asked, it read another chat.")]


def _sources_of(card: Card) -> list[str]:
    return sorted({part["source"] for part in card["rows"]} or {card["source"]})


def _heading(card: Card) -> str:
    client, sources = card["client"], ", ".join(_sources_of(card))
    if card["tier"] == "dangerous":
        return phrase("{client} asks, on {source} (dangerous):", client=client, source=sources)
    return phrase("{client} asks, on {source}:", client=client, source=sources)


def _masked(text: str, spans: list[tuple[int, int]]) -> str:
    pieces = []
    done = 0
    for start, end in spans:
        pieces += [text[done:start], REDACTED]
        done = end
    return "".join(pieces) + text[done:]


def _rounded(seconds: float) -> float:
    if seconds < 60:
        return max(1, round(seconds))
    return seconds // 60 * 60


def _how_to_decide(code: str | None) -> list[str]:
    if code is None:
        return []
    return [phrase("To approve: y {code}", code=code), *_how_to_deny(code)]


def _how_to_deny(code: str | None) -> list[str]:
    if code is None:
        return []
    return [phrase("To deny: n {code} reason", code=code)]
