"""What tells of the server without being a secret: paths, private addresses and stack frames."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from doorward.redaction.detectors.detector import (
    ADDRESS,
    ESCAPE,
    FOLDER,
    WORD_START,
    ByteSpan,
    Detector,
    Evidence,
    last_group,
)
from doorward.redaction.marks import RedactionStyle

_ROOTS = "srv|home|Users|root|opt|var|etc|usr|mnt|media|tmp|app|data|private|run|www|work|workspaces?|Volumes|nix|snap"
_NAME = r"[\pL\pN_.@%+~-]+"
_PATH_START = rf"""(?:^|[\s"'`(=,:;<>\[{{|]|[^\x00-\x7f]|{ESCAPE}|file://)"""
_POSIX_PATH = rf"{_PATH_START}((\\?/(?:{_ROOTS}))(\\?/{_NAME})(\\?/)?)"
_WINDOWS_PATH = rf"{WORD_START}(([A-Z]:(?:\\+|/)(?:Program Files(?: \(x86\))?|{_NAME}))((?:\\+|/){_NAME})([\\/])?)"
_LINK_BEFORE = re.compile(rb"""://(?:(?<=http://)|(?<=https://))[^\s"'<>,;\xff]*+\Z""")
_NAME_BYTE = re.compile(rb"[\w@%+~-]|\.\w|[\xc3-\xe2\xe4-\xee]")

_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_NETWORKS = rf"10\.{_OCTET}|172\.(?:1[6-9]|2\d|3[01])|192\.168|169\.254|100\.(?:6[4-9]|[7-9]\d|1[01]\d|12[0-7])"
_IPV4 = rf"{WORD_START}((?:{_NETWORKS})\.{_OCTET}\.{_OCTET})\b"
_IPV6 = rf"(?i){WORD_START}((?:f[cd][0-9a-f]{{2}}|fe80)(?::[0-9a-f]{{1,4}})*::?[0-9a-f]{{1,4}}(?::[0-9a-f]{{1,4}})*)\b"

# Lines end in a real break, or in an escaped one inside JSON.
_BREAK = r"(?:\r?\n|(?:\\r)?\\n)"
_INDENT = r"(?:[ \t]|\\t)+"
_REST = r"""(?:[^\r\n\\"]|\\\\|\\[^nr\\\r\n])"""
_FRAME = "|".join(
    (
        rf"at {_REST}*(?:[^\d\s:T]\d*:\d+:\d+\)?|\((?:native|<anonymous>|index \d+)\))",  # JavaScript
        r"at [\w$./<>]+\([\w$. ]*(?:\.\w+:\d+|Native Method|Unknown Source)\)",  # JVM
        rf"at [\w.`<>+\[\],]+\.[\w`<>\[\],]+\([\w\[\]`&,. ]*\)(?: in {_REST}*:line \d+)?",  # .NET
        r"[\w./@-]+\.go:\d+ \+0x[0-9a-f]+",  # Go
        r"""File "[^"\n]+", line \d+(?:, in [\w<>.]+)?(?:\r?\n    [^\r\n]*)*""",  # Python, with its source lines
        rf"""File \\"[^"\n]+", line \d+(?:, in [\w<>.]+)?(?:\\n    {_REST}*)*""",
    )
)
_FRAMES = rf"(?m)(?:^|\\n){_INDENT}((?:{_FRAME})(?:{_BREAK}{_INDENT}(?:{_FRAME}))*)"


@lru_cache(maxsize=256)
def _spellings(folders: tuple[str, ...]) -> tuple[bytes, ...]:
    plain = [folder.rstrip("/").encode(errors="replace") for folder in folders]
    return tuple({*plain, *(quote(folder).encode() for folder in plain)})


def _paths(data: bytes, matches: Iterator[Any], style: RedactionStyle) -> Iterator[ByteSpan]:
    """Masks the first two names, which tell the user or the installation. A file's own name always stays."""
    shown = _spellings(style.show_paths)
    for match in matches:
        start = match.start(1)
        if data.startswith(b"/usr/bin/", start) or _LINK_BEFORE.search(data, max(start - 256, 0), start):
            continue
        if any(data.startswith(folder, start) and not _NAME_BYTE.match(data, start + len(folder)) for folder in shown):
            continue
        is_folder = match[4] or match[2].endswith((b"home", b"Users"))
        yield start, match.end(3 if is_folder else 2), FOLDER, b""


def _ipv4(data: bytes, matches: Iterator[Any], style: RedactionStyle) -> Iterator[ByteSpan]:
    for match in matches:
        start, end = match.span(1)
        before, after = data[max(start - 2, 0) : start], data[end : end + 2]
        if not (re.fullmatch(rb"\d\.", before) or re.fullmatch(rb"\.\d", after)):  # part of a longer dotted number
            yield start, end, ADDRESS, b""


def _ipv6(data: bytes, matches: Iterator[Any], style: RedactionStyle) -> Iterator[ByteSpan]:
    for match in matches:
        if b"::" in match[1] or match[1].count(b":") == 7:
            yield match.start(1), match.end(1), ADDRESS, b""


PLACE_DETECTORS = (
    Detector(f"(?m){_POSIX_PATH}", _paths, evidence=Evidence.PLACE),
    Detector(_WINDOWS_PATH, _paths, evidence=Evidence.PLACE),
    Detector(_IPV4, _ipv4, evidence=Evidence.PLACE),
    Detector(_IPV6, _ipv6, evidence=Evidence.PLACE),
    Detector(_FRAMES, last_group(FOLDER), Evidence.FRAME),
)
