"""The one redactor behind results, events, errors, the record and logs."""

import threading
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any, NamedTuple, TypeVar

from pydantic_core import to_json

from doorward.redaction import results
from doorward.redaction.detectors.detector import Detector
from doorward.redaction.detectors.held import form_detector, held_detectors
from doorward.redaction.excerpts import EXCERPT_BOUNDS, Excerpter
from doorward.redaction.fields import FieldMasker, may_hide_fields
from doorward.redaction.limits import TOOL_BOUNDS, UNLIMITED, Bounds, all_texts, fit_bytes, fit_nodes, survey
from doorward.redaction.marks import PLAIN, SECRETS_ONLY, Detection, RedactionStyle
from doorward.redaction.phrases import masked_phrase, outside_texts
from doorward.redaction.scanner import Scanner, well_formed
from doorward.redaction.workers import RedactionWorkers
from doorward.words import Phrase

T = TypeVar("T")

# A result within these is within every upstream limit, whatever its characters.
_SMALL_NODES = 256
_SMALL_CHARACTERS = 8192


class Cleaned(NamedTuple):
    value: Any  # may share parts with the input, or be the input
    masked: bool
    cut: bool


class Redactor:
    """Safe to use from any thread. On the event loop, text from outside goes through `run` or an `_async` method."""

    def __init__(self) -> None:
        self._held: dict[str, Detector] = {}  # by trigger
        self._patterns: tuple[str, ...] = ()
        self._exceptions: tuple[str, ...] = ()
        self._longest_held = 0
        self._lock = threading.Lock()
        self._workers = RedactionWorkers()
        self._scanner: Scanner | None = None

    def add_secret(self, value: str, *, is_token: bool = False) -> None:
        """Masks `value` from now on. A replaced secret may still be valid somewhere, so none is ever forgotten.

        A stock password such as "postgres" is masked only where it is used as one, unless it `is_token`.
        """
        secret = well_formed(value).strip()
        if not secret:
            return
        detectors = {detector.trigger: detector for detector in held_detectors(secret, is_token)}
        with self._lock:
            if not detectors.keys() <= self._held.keys():
                self._held |= detectors
                self._longest_held = max(self._longest_held, len(secret))
                self._scanner = None  # built again at its next use

    def add_secret_form(self, pattern: str, cue: str, longest: int) -> None:
        """Treats the one group of each match as a secret of Doorward's own. It is at most `longest` characters.

        Each match must contain one of `cue`, as for any `Detector`.
        """
        with self._lock:
            self._held[pattern] = form_detector(pattern, cue)
            self._longest_held = max(self._longest_held, longest)
            self._scanner = None

    def use_patterns(self, patterns: tuple[str, ...], exceptions: tuple[str, ...]) -> None:
        """The operator's, in place of the last ones. `config` has checked them."""
        with self._lock:
            if (patterns, exceptions) != (self._patterns, self._exceptions):
                self._patterns, self._exceptions = patterns, exceptions
                self._scanner = None

    def text(self, text: str, style: RedactionStyle = PLAIN) -> str:
        """A `Phrase` stays one, unless its parameters cannot be masked in the same way as its English text."""
        scanner = self._scanner or self._built_scanner()
        if isinstance(text, Phrase):
            texts = text, *outside_texts(text.wording)
            if scanner.is_short_and_plain("\n".join(texts), style):
                return text
            return masked_phrase(text, scanner.changes(set(texts), style))
        if scanner.is_short_and_plain(text, style):
            return text
        changes = scanner.changes((text,), style)
        return changes[text] if changes else text

    def clean(self, value: Any, bounds: Bounds = TOOL_BOUNDS, style: RedactionStyle = PLAIN) -> Cleaned:
        """A JSON value with its secrets masked, and then cut to `bounds`."""
        keys, texts, whole = survey(value, bounds.max_nodes, bounds.max_depth)
        if not whole:
            value = fit_nodes(value, bounds.max_nodes, bounds.max_depth)
            keys, texts, _ = survey(value)
        texts |= keys
        masker = self._masker(keys, texts, style)
        if masker:
            value = masker.rewrite(value)
        size = len(to_json(value))
        too_big = size > bounds.max_bytes
        if not too_big and size > bounds.max_text:
            # The texts at hand usually rule out a long one. If not, it may yet have been masked away.
            masked_texts = masker.changes.values() if masker else ()
            if _longest((*texts, *masked_texts)) > bounds.max_text:
                too_big = _longest(all_texts(value)) > bounds.max_text
        if too_big:
            value = fit_bytes(value, bounds.max_bytes, bounds.max_text)
        return Cleaned(value, masker is not None and masker.masked, too_big or not whole)

    def clean_result(self, result: dict[str, Any], style: RedactionStyle = PLAIN) -> Cleaned:
        """An upstream's result in wire form, masked and cut so that it stays valid."""
        text = results.only_text(result)
        if text is not None:
            return self._clean_only_text(result, text, style)
        keys, texts, small = survey(result, _SMALL_NODES, results.MAX_DEPTH)
        texts |= keys
        small_and_plain = small and "blob" not in keys and sum(map(len, texts)) <= _SMALL_CHARACTERS
        if small_and_plain and not style.known and not style.find_more and not self._masker(keys, texts, PLAIN):
            return Cleaned(result, False, False)

        style = _style_for(result, style)
        too_deep = not small and not survey(result, UNLIMITED, results.MAX_DEPTH)[2]
        if too_deep:
            result = fit_nodes(result, UNLIMITED, results.MAX_DEPTH)
        parts = results.ResultParts(result, self.holds_own_secret)
        keys, texts, _ = survey(parts.payloads)
        blobs = results.masked_blobs(parts.text_blobs, partial(self.text, style=style))
        masker = self._masker(keys, (texts - parts.media) | keys, style, blobs)
        result = parts.fill(masker.rewrite(parts.payloads) if masker else parts.payloads)
        cut = results.bound_result(result)
        return Cleaned(result, masker is not None and masker.masked, cut or too_deep)

    def excerpt(self, value: Any, style: RedactionStyle = PLAIN) -> Cleaned:
        """At most 2 KiB from the start of a JSON value, masked. Quick enough for the loop, whatever the value."""
        excerpter = Excerpter(partial(self.find, style=style), self._longest_held)
        start = self.clean(excerpter.copy(value), EXCERPT_BOUNDS, style)
        return Cleaned(start.value, start.masked or excerpter.is_masked, start.cut or excerpter.is_cut)

    def holds_own_secret(self, value: Any) -> bool:
        """Whether any text or key in a JSON value holds a client token, or a secret that Doorward holds."""
        return (self._scanner or self._built_scanner()).holds_own_secret(all_texts(value))

    def find(self, text: str, style: RedactionStyle = PLAIN) -> list[Detection]:
        """What `text` would mask, in order."""
        return (self._scanner or self._built_scanner()).find(text, style)

    def secret_spans(self, text: str) -> list[tuple[int, int]]:
        """Where `text` has something that looks like a secret, in characters. Paths and addresses do not count."""
        return [(start, end) for start, end, _ in self.find(text, SECRETS_ONLY)]

    async def run(self, owner: str, value: Any, job: Callable[[], T]) -> T:
        """Does `job`, which redacts `value`: at once if that is small, or else on a thread.

        `owner` names the client or source whose work it is. Owners take turns.
        """
        return await self._workers.run(owner, value, job)

    def run_scans(self, owner: str, result: dict[str, Any], job: Callable[[], T]) -> Awaitable[T]:
        """As `run`, for a job that only cleans a call's result. It may be stopped in a scan and started again."""
        return self._workers.run_scans(owner, result, job)

    async def text_async(self, owner: str, text: str, style: RedactionStyle = PLAIN) -> str:
        return await self.run(owner, text, partial(self.text, text, style))

    async def clean_async(
        self, owner: str, value: Any, bounds: Bounds = TOOL_BOUNDS, style: RedactionStyle = PLAIN
    ) -> Cleaned:
        return await self.run(owner, value, partial(self.clean, value, bounds, style))

    async def secret_spans_async(self, owner: str, text: str) -> list[tuple[int, int]]:
        return await self.run(owner, text, partial(self.secret_spans, text))

    def _clean_only_text(self, result: dict[str, Any], text: str, style: RedactionStyle) -> Cleaned:
        scanner = self._scanner or self._built_scanner()
        if scanner.is_short_and_plain(text, style):
            return Cleaned(result, False, False)
        changes = scanner.changes((text,), _style_for(result, style))
        if not changes:
            return Cleaned(result, False, False)
        result = result | {"content": [{"type": "text", "text": changes[text]}]}
        return Cleaned(result, changes[text] != well_formed(text), results.bound_result(result))

    def _masker(
        self, keys: set[str], texts: set[str], style: RedactionStyle, blobs: dict[str, str] | None = None
    ) -> FieldMasker | None:
        """None when a value with these keys and texts needs no change. `blobs` are changes already known."""
        scanner = self._scanner or self._built_scanner()
        changes = blobs or {}
        if len(texts) > _SMALL_NODES or not scanner.is_short_and_plain("\n".join(texts), style):
            changes = scanner.changes(texts, style) | changes
        if changes or may_hide_fields(keys, texts):
            return FieldMasker(changes, keys, style, scanner)
        return None

    def _built_scanner(self) -> Scanner:
        with self._lock:
            if self._scanner is None:
                self._scanner = Scanner(tuple(self._held.values()), self._patterns, self._exceptions)
            return self._scanner


def _style_for(result: dict[str, Any], style: RedactionStyle) -> RedactionStyle:
    """An error is the server's own words, not a file that it was asked for. Its frames are what explains it."""
    return style._replace(keep_frames=True, secrets_only=style.secrets_only and not result.get("isError"))


def _longest(texts: Iterable[str]) -> int:
    return max(map(len, texts), default=0)
