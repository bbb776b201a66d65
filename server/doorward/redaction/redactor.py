"""The one redactor behind results, events, errors, the record and logs."""

import threading
from functools import partial
from typing import Any, NamedTuple

from pydantic_core import to_json

from doorward.redaction import results
from doorward.redaction.bounds import TOOL_BOUNDS, Bounds, fit_bytes, fit_nodes
from doorward.redaction.fields import Rewriter
from doorward.redaction.held import held_rules
from doorward.redaction.names import VALUE_FIELDS, is_sensitive
from doorward.redaction.places import PLACE_RULES
from doorward.redaction.rules import PLAIN, Rule, Style
from doorward.redaction.scanner import Scanner, well_formed
from doorward.redaction.secrets import SECRET_RULES
from doorward.redaction.survey import UNLIMITED, survey

# A result within these is within every upstream limit, whatever its characters.
_SMALL_NODES = 256
_SMALL_CHARACTERS = 8192


class Cleaned(NamedTuple):
    value: Any  # may share parts with the input, or be the input
    masked: bool
    cut: bool


class Redactor:
    """Safe to use from any thread."""

    def __init__(self) -> None:
        self._held: dict[Rule, None] = {}
        self._lock = threading.Lock()
        self._scanner: Scanner | None = None

    def add_secret(self, value: str, *, is_token: bool = False) -> None:
        """Masks `value` from now on. A replaced secret may still be valid somewhere, so none is ever forgotten.

        A stock password such as "postgres" is masked only where it is used as one, unless it `is_token`.
        """
        if secret := well_formed(value).strip():
            rules = dict.fromkeys(held_rules(secret, is_token))
            with self._lock:
                if not rules.keys() <= self._held.keys():
                    self._held |= rules
                    self._scanner = None

    def text(self, text: str, style: Style = PLAIN) -> str:
        changes = (self._scanner or self._build()).changes((text,), style)
        return changes[text] if changes else text

    def clean(self, value: Any, bounds: Bounds = TOOL_BOUNDS, style: Style = PLAIN) -> Cleaned:
        """A JSON value with its secrets masked, and then cut to `bounds`."""
        keys, texts, whole = survey(value, bounds.max_nodes, bounds.max_depth)
        if not whole:
            value = fit_nodes(value, bounds.max_nodes, bounds.max_depth)
            keys, texts, _ = survey(value)
        texts |= keys
        rewriter = self._rewriter(keys, texts, style)
        if rewriter:
            value = rewriter.rewrite(value)
        size = len(to_json(value))
        too_big = size > bounds.max_bytes
        if not too_big and size > bounds.max_text:
            changes = rewriter.changes if rewriter else {}
            if max(map(len, (*texts, *changes.values())), default=0) > bounds.max_text:
                too_big = max(map(len, set.union(*survey(value)[:2])), default=0) > bounds.max_text
        if too_big:
            value = fit_bytes(value, bounds.max_bytes, bounds.max_text)
        return Cleaned(value, rewriter is not None and rewriter.masked, too_big or not whole)

    def clean_result(self, result: dict[str, Any], style: Style = PLAIN) -> Cleaned:
        """An upstream's result in wire form, masked and cut so that it stays valid."""
        if style.code and result.get("isError"):
            style = Style(show_paths=style.show_paths)  # an error is the server's own words, not source code
        keys, texts, small = survey(result, _SMALL_NODES, results.MAX_DEPTH)
        texts |= keys
        small_and_plain = small and "blob" not in keys and sum(map(len, texts)) <= _SMALL_CHARACTERS
        if small_and_plain and not self._rewriter(keys, texts, style):
            return Cleaned(result, False, False)

        too_deep = not small and not survey(result, UNLIMITED, results.MAX_DEPTH)[2]
        if too_deep:
            result = fit_nodes(result, UNLIMITED, results.MAX_DEPTH)
        shell = results.Shell(result, self.holds_own_secret)
        keys, texts, _ = survey(shell.payloads)
        blobs = results.masked_blobs(shell.text_blobs, partial(self.text, style=style))
        rewriter = self._rewriter(keys, (texts - shell.media) | keys, style, blobs)
        result = shell.fill(rewriter.rewrite(shell.payloads) if rewriter else shell.payloads)
        cut = results.bound_result(result)
        return Cleaned(result, rewriter is not None and rewriter.masked, cut or too_deep)

    def holds_own_secret(self, value: Any) -> bool:
        """Whether any text or key in a JSON value holds a client token, or a secret that Doorward holds."""
        keys, texts, _ = survey(value)
        return (self._scanner or self._build()).holds_own_secret(texts | keys)

    def secret_spans(self, text: str) -> list[tuple[int, int]]:
        """Where `text` has something that looks like a secret, in characters. Paths and addresses do not count."""
        return (self._scanner or self._build()).secret_spans(text)

    def _rewriter(
        self, keys: set[str], texts: set[str], style: Style, blobs: dict[str, str] | None = None
    ) -> Rewriter | None:
        """None when a value with these keys and texts needs no change. `blobs` are changes already known."""
        changes = (self._scanner or self._build()).changes(texts, style) | (blobs or {})
        sensitive_keys = set(filter(is_sensitive, keys))
        if changes or sensitive_keys or not keys.isdisjoint(VALUE_FIELDS) or "\n--" in "\n" + "\n".join(texts):
            return Rewriter(changes, sensitive_keys, style, self.holds_own_secret)
        return None

    def _build(self) -> Scanner:
        with self._lock:
            if self._scanner is None:
                self._scanner = Scanner((*SECRET_RULES, *PLACE_RULES, *self._held))
            return self._scanner
