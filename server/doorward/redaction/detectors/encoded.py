"""Base64 that decodes to a key, a connection string or a login."""

import binascii
import re
import string
from base64 import b64encode
from collections.abc import Iterator, Sequence

from doorward.redaction.detectors.detector import (
    KEY,
    NEW_LINE,
    SECRET,
    WORD_START,
    ByteSpan,
    Detector,
    Evidence,
    Scan,
    confirmed_by,
)
from doorward.redaction.detectors.keys import VENDOR_KEYS

# To decode every hash and id would be slow. A run is decoded only if it spells one of these, or starts as a key does.
_TELLING = (
    "://",
    "PRIVATE KEY",
    "assword",
    "PASSWORD",
    "ecret",
    "SECRET",
    "oken",
    "TOKEN",
    "_KEY",
    "_key",
    '"auth"',
    "dwt_",
)
_ALPHABET = (string.ascii_letters + string.digits + "+/").encode()
_RUN = re.compile(rb"[A-Za-z0-9+/]*+")
_NEXT_LINE = re.compile(rf"{NEW_LINE} *+(?=[A-Za-z0-9+/]++=*+(?:[\r\n\"]|\\[rn]|\Z))".encode())
_PADDING = re.compile(rb"={0,2}")
_WRAPPED_AT = (60, 64, 76)
_SHORTEST = 20
_LONGEST = 32 * 1024
_LOGIN = re.compile(rb"[\w.@$+-]{1,128}:[!-~]{3,}\n?")


def _spellings(text: str) -> Iterator[str]:
    """The characters that `text` alone decides, at each of the three places where it can start."""
    for shift, skipped in enumerate((0, 2, 3)):
        data = bytes(shift) + text.encode()
        yield b64encode(data).decode()[skipped : len(data) * 4 // 3]


def _encoded_detector() -> Detector:
    anywhere = [re.escape(spelling) for text in _TELLING for spelling in _spellings(text)]
    prefixes = [prefix for listed, _ in VENDOR_KEYS for prefix in listed.split() if len(prefix) > 2]
    at_start = sorted({re.escape(next(_spellings(prefix))) for prefix in prefixes})
    trigger = rf"{'|'.join(anywhere)}|{WORD_START}(?:{'|'.join(at_start)})"
    # Exceptions are applied to what it decodes to.
    return Detector(trigger, _encoded, cost=8, allows_exceptions=False, cues=(*anywhere, *at_start))


def _decoded(run: bytes) -> bytes:
    """Empty unless it is text."""
    try:
        decoded = binascii.a2b_base64(run[: len(run) - (len(run) % 4 == 1)] + b"==")
        decoded[:-3].decode(errors="ignore" if len(run) >= _LONGEST else "strict")
    except ValueError:
        return b""
    return decoded.decode(errors="ignore").encode()


def _run_start(scan: Scan, position: int) -> int:
    before = scan.before(position, 1024)
    outside = before.rstrip(_ALPHABET)
    start = position - len(before) + len(outside)
    if outside.endswith(b"\\") and scan.data[start] in b"nrt":
        return start + 1
    return start


def _encoded(scan: Scan, start: int, end: int) -> Sequence[ByteSpan]:
    data = scan.data
    start = _run_start(scan, end - 1)
    end = scan.end_of(_RUN, start)
    lines = [data[start:end]]
    while len(lines[-1]) in _WRAPPED_AT and (line := _NEXT_LINE.match(data, end)):
        scan.spend(3)
        end = scan.end_of(_RUN, line.end())
        lines.append(data[line.end() : end])
    scan.judged_to = end = scan.end_of(_PADDING, end)
    run = b"".join(lines)[:_LONGEST]
    if len(run) < _SHORTEST:
        return ()
    # The run may have been entered in its middle, or have a word or a diff's sign stuck to its start.
    for shift in range(4):
        scan.spend(2 + (len(run) >> 7))
        decoded = _decoded(run[shift:])
        if decoded and scan.holds_secret(decoded, scan):
            is_in_a_diff = data.startswith(b"+", start) and shift == 1
            return [(start + is_in_a_diff, end, KEY if b"PRIVATE KEY" in decoded else SECRET, b"")]
    return ()


def _is_login(run: bytes) -> bool:
    decoded = _decoded(run.rstrip(b"="))
    return bool(_LOGIN.fullmatch(decoded)) and not re.fullmatch(rb"user(?:name)?:pass(?:word)?|foo:bar", decoded)


_BEFORE_LOGIN = r"""(?:Basic |(?i:auth)\\*["']? *[:=] *\\*["']?)"""

ENCODED_DETECTORS = (
    _encoded_detector(),
    Detector(
        rf"{_BEFORE_LOGIN}[A-Za-z0-9+/]{{8}}",
        confirmed_by(rf"{_BEFORE_LOGIN}([A-Za-z0-9+/]{{8,1024}}+=*+)", _is_login),
        Evidence.CONTEXT,
        cost=10,
    ),
)
