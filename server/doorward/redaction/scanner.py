"""Runs the detectors that the prefilter names for a text, and puts marks in place of what they find."""

import re
import time
from collections.abc import Collection, Sequence
from contextvars import ContextVar
from functools import cache, partial

from doorward.redaction.cue_database import compile_cues_apart
from doorward.redaction.detectors import DETECTORS
from doorward.redaction.detectors.custom import compile_pattern, custom_detector
from doorward.redaction.detectors.detector import BORDER, MASK, ByteSpan, Detector, Evidence, Scan, Window
from doorward.redaction.marks import TAGGED_MARK, Detection, DetectionKind, MaskedValue, RedactionStyle
from doorward.redaction.prefilter import Prefilter, TriggerSet, window_ends
from doorward.redaction.utf16 import UTF16_CUES, holds_utf16, utf16_spans

_SURROGATE = re.compile("[\ud800-\udfff]")
_BETWEEN_TEXTS = b"\n" + BORDER + b"\n"  # each text starts and ends a line
_TAGGED_MARK = re.compile(TAGGED_MARK.pattern.encode())
_LATE_EVIDENCE = {Evidence.NAME: 1, Evidence.CONTEXT: 2}
_NEARBY = 32  # bytes; a short value does not show its encoding alone
_PLACES = Evidence.PLACE, Evidence.FRAME
# The work that a text may cause, in about microseconds. Real files need a small part of it.
_WORK_PER_KIB = 304
_SMALLEST_PAID_FOR = 256 * 1024
_WORK_ON_THE_LOOP = 1500
_SHORT = 4096  # characters
_SENSITIVITY = {kind: rank for rank, kind in enumerate(DetectionKind)}

Windows = dict[Detector, list[Window]]  # where each may have a candidate

# While it is set, a scan raises `TooSlowForTheLoop` rather than go on much past this time on the monotonic clock.
scan_deadline: ContextVar[float | None] = ContextVar("scan_deadline", default=None)


class TooSlowForTheLoop(Exception):
    pass


def well_formed(text: str) -> str:
    """Lone surrogates, which UTF-8 cannot carry, become U+FFFD."""
    return _SURROGATE.sub("\ufffd", text)


class Scanner:
    """Never changes once built, so threads share it freely."""

    def __init__(self, held: Sequence[Detector], patterns: Sequence[str], exceptions: Sequence[str]) -> None:
        """`held` are for the secrets that Doorward holds. `patterns` and `exceptions` are the operator's."""
        detectors = (*DETECTORS, *held)
        self._built_in = _built_in_prefilter()
        self._held = Prefilter([held]) if held else None
        # Nothing is known of their cues, so each makes a pass of its own.
        self._custom = [custom_detector(pattern) for pattern in patterns]
        # If the work runs out, it is those that guess most that go without.
        in_order = sorted(detectors, key=lambda detector: _LATE_EVIDENCE.get(detector.evidence, 0))
        self._ranks = {detector: rank for rank, detector in enumerate((*in_order, *self._custom))}
        # Every call's arguments are searched for these on the event loop. Apart from the rest, no text slows them.
        self._own_triggers = TriggerSet([detector for detector in detectors if detector.evidence is Evidence.OWN])
        self._never_excepted = TriggerSet([detector for detector in detectors if not detector.allows_exceptions])
        self._exceptions = [compile_pattern(exception) for exception in exceptions]

    def is_short_and_plain(self, text: str, style: RedactionStyle) -> bool:
        """The quick answer for most texts. If it is False, there may still be nothing to mask."""
        if len(text) > _SHORT or style.known or style.find_more or self._custom:
            return False
        try:
            data = text.encode()
        except UnicodeEncodeError:
            return False
        return not (self._built_in.cues_in(data) or (self._held and self._held.cues_in(data)))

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
        return bool(self._own_triggers.compiled.Match("\0".join(texts).encode(errors="replace")))

    def find(self, text: str, style: RedactionStyle) -> list[Detection]:
        if self.is_short_and_plain(text, style):
            return []
        data = well_formed(text).encode()
        found = []
        bytes_done = characters_done = 0
        for start, end, kind, _ in self._spans(data, style):
            first = characters_done + len(data[bytes_done:start].decode())
            characters_done = first + len(data[start:end].decode())
            bytes_done = end
            found.append(Detection(first, characters_done, kind))
        return found

    def is_excepted(self, value: bytes) -> bool:
        if not any(exception.fullmatch(value) for exception in self._exceptions):
            return False
        # A short secret that Doorward holds is recognised only after a name, so the value is given one.
        return not self._never_excepted.triggered(b'token="%s"' % value)

    def _spans(self, data: bytes, style: RedactionStyle) -> list[ByteSpan]:
        """In order, without overlaps."""
        windows, has_sign = self._windows(data)
        if (has_sign or style.known or style.find_more) and scan_deadline.get():
            raise TooSlowForTheLoop  # the work that these cause is not counted
        if not has_sign:
            return _with_known(data, self._detected(data, windows, style), style)
        spans = self._utf8_spans(data, style, windows)
        if not holds_utf16(data):
            return spans
        style = style._replace(known=tuple(secret.replace("\0", "") for secret in style.known))
        return _merged(spans + utf16_spans(data, partial(self._utf8_spans, style=style)))

    def _utf8_spans(self, data: bytes, style: RedactionStyle, windows: Windows | None = None) -> list[ByteSpan]:
        # Without its colons, a tagged mark does not read as a name and a value.
        judged, marks = _TAGGED_MARK.subn(lambda mark: mark[0].replace(b":", b"-"), data)
        if marks or windows is None:
            windows, _ = self._windows(judged)
        found = self._detected(judged, windows, style)
        if marks:
            found = [span for span in found if not _TAGGED_MARK.fullmatch(data, span[0], span[1])]
        return _with_known(data, found, style)

    def _detected(self, data: bytes, windows: Windows, style: RedactionStyle) -> list[ByteSpan]:
        """Every detector reads the original, so none can blind another."""
        detectors = self._in_order(windows, _ignored_evidence(style))
        if not detectors:
            return []
        deadline = scan_deadline.get()
        work = _WORK_ON_THE_LOOP if deadline else max(len(data), _SMALLEST_PAID_FOR) * _WORK_PER_KIB // 1024
        scan = Scan(data, work, style.show_paths, self._decodes_to_secret)
        found: list[ByteSpan] = []
        for detector in detectors:
            spans: list[ByteSpan] = []
            stopped_at = detector.add_spans(scan, windows[detector], spans)
            if deadline and (stopped_at is not None or time.monotonic() > deadline):
                raise TooSlowForTheLoop
            found += self._without_exceptions(data, detector, spans)
            if stopped_at is not None:
                found += detector.unjudged_spans(data, stopped_at)
        if style.secrets_only or style.definition:
            found = [span for span in found if span[2].is_secret]  # the host of a connection string stays too
        return found

    def _windows(self, data: bytes) -> tuple[Windows, bool]:
        """And whether `data` may hold UTF-16 or a tagged mark."""
        # An operator's pattern or a held secret may span any lines.
        windows: Windows = dict.fromkeys(self._custom, [(0, len(data))])  # noqa: RUF024
        if self._held:
            self._held.add_windows(data, [len(data)], windows)
        return windows, self._built_in.add_windows(data, window_ends(data), windows)

    def _in_order(self, windows: Windows, ignored: tuple[Evidence, ...]) -> list[Detector]:
        return [each for each in sorted(windows, key=self._ranks.__getitem__) if each.evidence not in ignored]

    def _without_exceptions(self, data: bytes, detector: Detector, spans: list[ByteSpan]) -> list[ByteSpan]:
        if not self._exceptions or not detector.allows_exceptions:
            return spans
        return [span for span in spans if not self.is_excepted(data[span[0] : span[1]])]

    def _decodes_to_secret(self, decoded: bytes, outer: Scan) -> bool:
        """Spends the work of the `outer` scan. What is encoded twice is not decoded again."""
        scan = Scan(decoded, outer.work_left, (), lambda *_: False)
        windows, _ = self._windows(decoded)
        for detector in self._in_order(windows, _PLACES):
            spans: list[ByteSpan] = []
            scan.work_left -= 4
            detector.add_spans(scan, windows[detector], spans)
            outer.spend(outer.work_left - scan.work_left)
            if any(span[2].is_secret for span in self._without_exceptions(decoded, detector, spans)):
                return True
        return False


@cache
def _built_in_prefilter() -> Prefilter:
    """Takes about 0.1 s, so the secrets that come and go have a prefilter of their own."""
    groups: dict[tuple[str, ...], list[Detector]] = {}
    for detector in DETECTORS:
        groups.setdefault(detector.all_cues, []).append(detector)
    return Prefilter(list(groups.values()), signs=(*UTF16_CUES, r"\[REDACTED:"), compiler=compile_cues_apart)


def _ignored_evidence(style: RedactionStyle) -> tuple[Evidence, ...]:
    if style.definition:
        return Evidence.NAME, Evidence.CONTEXT, *_PLACES
    if style.secrets_only:
        return _PLACES
    if style.keep_frames:
        return (Evidence.FRAME,)
    return ()


def _with_known(data: bytes, found: list[ByteSpan], style: RedactionStyle) -> list[ByteSpan]:
    """In order, without overlaps."""
    if style.known:
        found += _known_spans(data, style.known)
    if style.find_more:
        found += [(start, end, DetectionKind.SECRET, b"") for start, end in style.find_more(data)]
    if not found:
        return []
    return [span for span in _merged(found) if data[span[0] : span[1]] != MASK]


def _known_spans(data: bytes, known: Sequence[str]) -> list[ByteSpan]:
    spans: list[ByteSpan] = []
    for secret in known:
        wanted = well_formed(secret).encode()
        if not wanted.strip():
            continue  # it could match the line break between two texts
        start = data.find(wanted)
        while start >= 0:
            spans.append((start, start + len(wanted), DetectionKind.SECRET, b""))
            start = data.find(wanted, start + len(wanted))
    return spans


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
    has_utf16 = holds_utf16(data)
    done = 0
    for start, end, kind, quote in spans:
        mark = MASK
        if style.mark:
            is_utf16 = has_utf16 and holds_utf16(data[max(start - _NEARBY, 0) : end + _NEARBY])
            mark = style.mark(MaskedValue(kind, data[start:end].decode(), quote.decode(), is_utf16)).encode()
        masked += data[done:start]
        masked += quote + mark + quote
        done = end
    return bytes(masked) + data[done:] + b"\n"
