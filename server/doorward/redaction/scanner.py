"""Tries every detector's pattern on a text in one pass, and then runs only the detectors that matched."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import re2

from doorward.redaction.detectors.detector import BORDER, MASK, ByteSpan, Detector, Evidence
from doorward.redaction.marks import Detection, DetectionKind, MaskedValue, RedactionStyle

_SURROGATE = re.compile("[\ud800-\udfff]")
_BETWEEN_TEXTS = b"\n" + BORDER + b"\n"  # each text starts and ends a line
_DFA_BYTES = 16 << 20
_SENSITIVITY = {kind: rank for rank, kind in enumerate(DetectionKind)}


def well_formed(text: str) -> str:
    """Lone surrogates, which UTF-8 cannot carry, become U+FFFD."""
    return _SURROGATE.sub("\ufffd", text)


class Scanner:
    """Never changes once built, so threads share it freely."""

    def __init__(self, detectors: Sequence[Detector]) -> None:
        self._detectors = detectors
        self._patterns = _pattern_set(detectors)
        # Every call's arguments are searched for these on the event loop. Apart from the rest, no text slows them.
        self._own_patterns = _pattern_set([detector for detector in detectors if detector.evidence is Evidence.OWN])

    def changes(self, texts: Collection[str], style: RedactionStyle) -> dict[str, str]:
        """The new form of each text that needs one.

        The texts are scanned together: RE2 gives up the interpreter lock on each call, and a worker thread that
        made thousands of calls would wait for it thousands of times.
        """
        try:
            data = _BETWEEN_TEXTS.join(map(str.encode, texts))
        except UnicodeEncodeError:
            mended = {text: well_formed(text) for text in texts}
            masked = self.changes(set(mended.values()), style)
            forms = {old: masked.get(text, text) for old, text in mended.items()}
            return {old: new for old, new in forms.items() if new != old}
        spans = self._spans(data, style)
        if not spans:
            return {}
        pieces = _with_marks(data, spans, style).split(BORDER)
        results = (piece.removeprefix(b"\n").removesuffix(b"\n").decode() for piece in pieces)
        return {old: new for old, new in zip(texts, results, strict=True) if old != new}

    def holds_own_secret(self, texts: Sequence[str]) -> bool:
        return bool(self._own_patterns.Match("\0".join(texts).encode(errors="replace")))

    def find(self, text: str, style: RedactionStyle) -> list[Detection]:
        data = well_formed(text).encode()
        found = []
        bytes_done = characters_done = 0
        for start, end, kind, _ in self._spans(data, style):
            first = characters_done + len(data[bytes_done:start].decode())
            characters_done = first + len(data[start:end].decode())
            bytes_done = end
            found.append(Detection(first, characters_done, kind))
        return found

    def _spans(self, data: bytes, style: RedactionStyle) -> list[ByteSpan]:
        """In order, without overlaps. Every detector reads the original, so none can blind another."""
        hits = self._patterns.Match(data)
        if not hits:
            return []
        ignored = _ignored_evidence(style)
        found: list[ByteSpan] = []
        for index in hits:
            detector = self._detectors[index]
            if detector.evidence not in ignored:
                found += detector.spans(data, style)
        return [span for span in _merged(found) if data[span[0] : span[1]] != MASK]


def _pattern_set(detectors: Sequence[Detector]) -> Any:
    options = re2.Options()
    options.max_mem = _DFA_BYTES
    patterns = re2.Set.SearchSet(options)
    for detector in detectors:
        patterns.Add(detector.pattern)
    patterns.Compile()
    return patterns


def _ignored_evidence(style: RedactionStyle) -> tuple[Evidence, ...]:
    if style.definition:
        return Evidence.CONTEXT, Evidence.PLACE, Evidence.FRAME
    if style.code:
        return Evidence.PLACE, Evidence.FRAME
    return ()


def _merged(spans: list[ByteSpan]) -> list[ByteSpan]:
    merged: list[ByteSpan] = []
    reached = -1
    for span in sorted(spans):
        if span[0] >= reached:
            merged.append(span)
            reached = span[1]
            continue
        start, end, kind, quote = merged[-1]
        if span[1] > end or (span[:2] == (start, end) and span[3]):
            # The quotes stay only if the span that needs them covers the other one.
            quote = span[3] if span[0] == start else b""
        reached = max(end, span[1])
        merged[-1] = start, reached, max(kind, span[2], key=_SENSITIVITY.__getitem__), quote
    return merged


def _with_marks(data: bytes, spans: list[ByteSpan], style: RedactionStyle) -> bytes:
    """With a line break added at each end, so that the first and last texts look like the others."""
    masked = bytearray(b"\n")
    done = 0
    for start, end, kind, quote in spans:
        mark = MASK
        if style.mark:
            mark = style.mark(MaskedValue(kind, data[start:end].decode(), quote.decode())).encode()
        masked += data[done:start]
        masked += quote + mark + quote
        done = end
    return bytes(masked) + data[done:] + b"\n"
