"""The operator's own patterns and exceptions. They are RE2's, so none can take more than linear time."""

from collections.abc import Sequence
from typing import Any

import re2

from doorward.redaction.detectors.detector import SECRET, ByteSpan, Detector, Scan
from doorward.words import phrase


def compile_pattern(pattern: str) -> Any:
    """Raises `ValueError` with the reason."""
    options = re2.Options()
    options.log_errors = False
    try:
        compiled = re2.compile(f"(?m){pattern}".encode(), options)
    except re2.error as error:
        # What follows the colon quotes the pattern, which may itself be a secret.
        reason = error.args[0].decode(errors="replace").partition(":")[0]
        raise ValueError(phrase("RE2 cannot read this pattern ({reason})", reason=reason)) from None
    if compiled.search(b"") or r"\C" in pattern:
        raise ValueError(phrase("a pattern must match at least one character, and only whole ones"))
    return compiled


def custom_detector(pattern: str) -> Detector:
    """Masks the pattern's first group that takes part in a match, or else the whole match."""
    compiled = compile_pattern(pattern)

    def locate(scan: Scan, start: int, end: int) -> Sequence[ByteSpan]:
        if compiled.groups:
            found = compiled.match(scan.data, start)
            groups = (found.span(group) for group in range(1, compiled.groups + 1))
            start, end = next((span for span in groups if span[0] >= 0), (start, end))
        # The line breaks on each side of a border belong to no text.
        start += scan.data.endswith(b"\xff", 0, start)
        end -= scan.data.startswith(b"\xff", end)
        return [(start, end, SECRET, b"")] if start < end else ()

    return Detector(f"(?m){pattern}", locate, cost=10)
