"""What tells of the server without being a secret: its own folders, private addresses and stack frames."""

import re
from collections.abc import Sequence
from functools import lru_cache
from urllib.parse import quote

import re2

from doorward.redaction.detectors.detector import ADDRESS, ESCAPE, FOLDER, ByteSpan, Detector, Evidence, Scan

# The name that follows one of these was chosen on this host. /etc/nginx and /usr/bin are the same everywhere.
_HOMES = "home|Users"
_PARENTS = rf"{_HOMES}|srv|opt|mnt|media|data\d?|work|workspaces?|Volumes|var\\?/www|www\\?/wwwroot"
_POSIX_TRIGGER = rf"/(?:{_PARENTS}|root)\\?/|/tmp/pytest-of-"
_NAME = r"(?:[\w.@%+~-]|[\xc3-\xe1\xe4-\xed][\x80-\xbf]++){1,255}+"
_POSIX_PATH = re.compile(rf"/root(?=\\?/)|(?:/(?:({_HOMES})|{_PARENTS})\\?/|/tmp/pytest-of-)({_NAME})(\\?/)?".encode())
_BEFORE_PATH = re.compile(
    rf"""(?:\A|[\s"'`(=,:;<>\[{{|\x80-\xfe]|{ESCAPE}|file://|\n[-+]|\A[-+]| -[ILv])\\?\Z""".encode()
)
_BEFORE_ROUTE = re.compile(
    rb"""(?:GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS|location|href=|src=|action=|route|\.(?:get|post|put|delete|use))
         [ (]?\\*["']?\Z""",
    re.VERBOSE,
)
# /data/items/42, /media/photos/{id}, /home/index.js
_ROUTE_OR_FILE = re.compile(
    rb"""/(?:data|media|work|workspaces?)/[a-z]{2,40}s/(?:\d{1,20}+(?![\w./-])|[:{<]\w)
       | /home/\w{1,40}+\.(?:[jt]sx?|html|vue|php|css)\b""",
    re.VERBOSE,
)
_LINK_BEFORE = re.compile(rb"""https?://[^\s"'<>,;]*+\Z""")
_WINDOWS_TRIGGER = r"[A-Z]:(?:\\+|/)Users(?:\\|/)|\b[D-Z]:\\+[^\s\\]"
_WINDOWS_PATH = re.compile(rf"[A-Z]:(?:\\++|/)(?:(Users)(?:\\++|/))?+({_NAME})(\\|/)?".encode())
_SAME_EVERYWHERE = re.compile(
    rb"""(?i)(?:my|your|some|the|a)?[_-]?(?:user(?:[_-]?name)?|name|project|path|dir|folder|repo)\d?|me|you|foo|bar|example
       |x+|\.+|[a-z]|homebrew|linuxbrew|local|conda|bin|lib|etc|venv|python[\d.]*|runner|node|html|public|shared|default
       |windows|program|data""",
    re.VERBOSE,
)
_NAME_BYTE = re.compile(rb"[\w@%+~-]|\.\w|[\xc3-\xe2\xe4-\xee]")

_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_NETWORKS = rf"10\.{_OCTET}|172\.(?:1[6-9]|2\d|3[01])|192\.168|169\.254|100\.(?:6[4-9]|[7-9]\d|1[01]\d|12[0-7])"
_WORD_START = r"(?:(?<![\w])|(?<=\\[nrt])|(?<=\\u[0-9a-f]{4})|(?<=%[0-9A-F]{2})|(?<=[\d\[]m))"
_IPV4_TRIGGER = rf"(?:{_NETWORKS})\.\d+\.\d"
_IPV4 = re.compile(rf"(?=1){_WORD_START}(?<!\d\.)(?:{_NETWORKS})\.{_OCTET}\.{_OCTET}\b(?!\.\d)".encode())
# The bounds of the private ranges, and the address that every cloud gives its metadata service
_WELL_KNOWN = frozenset(
    b"10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.0.0 192.168.255.255 169.254.0.0 169.254.255.255"
    b" 100.64.0.0 100.127.255.255 169.254.169.254".split()
)
_IPV6_TRIGGER = r"(?i)(?:f[cd][0-9a-f]{2}|fe80):[0-9a-f:]"
_IPV6 = re.compile(
    rf"(?i){_WORD_START}(?:f[cd][0-9a-f]{{2}}|fe80)(?::[0-9a-f]{{1,4}}){{0,7}}::?[0-9a-f]{{1,4}}(?::[0-9a-f]{{1,4}}){{0,7}}\b".encode()
)
_STRETCH = 512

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
_FRAME_TRIGGER = rf"""(?m)(?:^|\\n){_INDENT}(?:at \S|File \\?"[^<]|[\w./@-]+\.go:\d)"""
_FRAME_START = re.compile(rf"(?:\\n)?{_INDENT}".encode())
_FRAMES = re2.compile(rf"(?:{_FRAME})(?:{_BREAK}{_INDENT}(?:{_FRAME}))*".encode())


@lru_cache(maxsize=256)
def _spellings(folders: tuple[str, ...]) -> tuple[bytes, ...]:
    plain = [folder.rstrip("/").encode(errors="replace") for folder in folders]
    return tuple({*plain, *(quote(folder).encode() for folder in plain)})


def _folder(scan: Scan, path: re.Match[bytes]) -> Sequence[ByteSpan]:
    """A path up to the name that tells the user or the installation. A file's own name always stays."""
    data, start = scan.data, path.start()
    name = path[2] and path[2].rstrip(b".")
    if name is not None and (not (path[1] or path[3]) or _SAME_EVERYWHERE.fullmatch(path[2])):
        return ()
    for folder in _spellings(scan.show_paths):
        if data.startswith(folder, start) and not _NAME_BYTE.match(data, start + len(folder)):
            return ()
    end = path.end() if name is None else path.start(2) + len(name)
    is_escaped = data.endswith(b"\\", 0, start)
    return [(start - is_escaped, end, FOLDER, b"")]


def _posix_path(scan: Scan, start: int, end: int) -> Sequence[ByteSpan]:
    path = _POSIX_PATH.match(scan.data, start)
    if not path or _ROUTE_OR_FILE.match(scan.data, start):
        return ()
    before = scan.before(start, 12)
    if before and not before.endswith(b"\n"):
        scan.spend(2)
        if not _BEFORE_PATH.search(before) or _BEFORE_ROUTE.search(before):
            return ()
        if not before.endswith(b" ") and _LINK_BEFORE.search(scan.before(start, 256)):
            return ()
    return _folder(scan, path)


def _windows_path(scan: Scan, start: int, end: int) -> Sequence[ByteSpan]:
    path = _WINDOWS_PATH.match(scan.data, start)
    is_line_break = scan.data.startswith((b":\\n", b":\\t", b":\\r"), start + 1)
    return _folder(scan, path) if path and not is_line_break else ()


def _ipv4(scan: Scan, start: int, end: int) -> Sequence[ByteSpan]:
    """Takes all those in the next stretch at once, which is much cheaper in a long list of addresses."""
    spans: list[ByteSpan] = []
    for found in _IPV4.finditer(scan.data, start, start + _STRETCH + 20):
        if found.start() < start + _STRETCH and found[0] not in _WELL_KNOWN:
            spans.append((*found.span(), ADDRESS, b""))
    scan.judged_to = start + _STRETCH
    scan.spend(len(spans) * 3 // 2)
    return spans


def _ipv6(scan: Scan, start: int, end: int) -> Sequence[ByteSpan]:
    found = _IPV6.match(scan.data, start)
    if found and (b"::" in found[0] or found[0].count(b":") == 7):
        return [(*found.span(), ADDRESS, b"")]
    return ()


def _frames(scan: Scan, start: int, end: int) -> Sequence[ByteSpan]:
    start = scan.end_of(_FRAME_START, start)
    found = _FRAMES.match(scan.data, start, start + 16 * 1024)
    return [(start, found.end(), FOLDER, b"")] if found else ()


PLACE_DETECTORS = (
    Detector(_POSIX_TRIGGER, _posix_path, Evidence.PLACE, cost=5),
    Detector(_WINDOWS_TRIGGER, _windows_path, Evidence.PLACE),
    Detector(_IPV4_TRIGGER, _ipv4, Evidence.PLACE, cost=16),
    Detector(_IPV6_TRIGGER, _ipv6, Evidence.PLACE),
    Detector(_FRAME_TRIGGER, _frames, Evidence.FRAME, cost=12),
)
