"""Runs every rule over a text in one pass, and then only those rules that matched."""

import re
from collections.abc import Collection, Sequence

import re2

from doorward.redaction.rules import BORDER, MASK, PLAIN, Kind, Rule, Span, Style

_SURROGATE = re.compile("[\ud800-\udfff]")
_BETWEEN = b"\n" + BORDER + b"\n"  # each text starts and ends a line
_DFA_BYTES = 16 << 20


def well_formed(text: str) -> str:
    """Lone surrogates, which UTF-8 cannot carry, become U+FFFD."""
    return _SURROGATE.sub("\ufffd", text)


def _spared(style: Style) -> tuple[Kind, ...]:
    if style.definition:
        return Kind.CONTEXT, Kind.PLACE
    return (Kind.PLACE,) if style.code else ()


class Scanner:
    """Never changes once built, so threads share it freely."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules
        options = re2.Options()
        options.max_mem = _DFA_BYTES
        self._set = re2.Set.SearchSet(options)
        for rule in rules:
            self._set.Add(rule.pattern)
        self._set.Compile()

    def changes(self, texts: Collection[str], style: Style) -> dict[str, str]:
        """The new form of each text that needs one.

        The texts are scanned together: RE2 gives up the interpreter lock on each call, and a worker thread that
        made thousands of calls would wait for it thousands of times.
        """
        try:
            data = _BETWEEN.join(map(str.encode, texts))
        except UnicodeEncodeError:
            mended = {text: well_formed(text) for text in texts}
            masked = self.changes(set(mended.values()), style)
            return {old: new for old, text in mended.items() if (new := masked.get(text, text)) != old}
        if not (hits := self._set.Match(data)) or not (spans := self._spans(data, hits, style, _spared(style))):
            return {}
        pieces, done = [b"\n"], 0
        for start, end, replacement in spans:
            pieces += data[done:start], replacement
            done = end
        pieces += data[done:], b"\n"
        results = (piece.removeprefix(b"\n").removesuffix(b"\n").decode() for piece in b"".join(pieces).split(BORDER))
        return {old: new for old, new in zip(texts, results, strict=True) if old != new}

    def holds_own_secret(self, texts: Collection[str]) -> bool:
        hits = self._set.Match(_BETWEEN.join(text.encode(errors="replace") for text in texts))
        return any(self._rules[index].kind is Kind.OWN for index in hits or ())

    def secret_spans(self, text: str) -> list[tuple[int, int]]:
        data = well_formed(text).encode()
        found, done, characters = [], 0, 0
        for start, end, _ in self._spans(data, self._set.Match(data) or (), PLAIN, (Kind.PLACE,)):
            first = characters + len(data[done:start].decode())
            done, characters = end, first + len(data[start:end].decode())
            if data[start:end] != MASK:
                found.append((first, characters))
        return found

    def _spans(self, data: bytes, hits: Sequence[int], style: Style, spared: tuple[Kind, ...]) -> list[Span]:
        """In order, with overlapping spans merged. Every rule reads the original, so none can blind another."""
        found: list[Span] = []
        for index in hits:
            if (rule := self._rules[index]).kind not in spared:
                found += rule.spans(data, style)
        found.sort(key=lambda span: (span[0], -span[1], span[2]))
        merged: list[Span] = []
        for span in found:
            if not merged or span[0] >= merged[-1][1]:
                merged.append(span)
            elif span[1] > merged[-1][1]:
                merged[-1] = merged[-1][0], span[1], MASK
        return merged
