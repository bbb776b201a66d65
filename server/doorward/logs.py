"""Writing the daemon's and the upstreams' logs, and reading the end of any log. All of it is redacted."""

import contextlib
import glob
import logging
import os
import re
import stat
import sys
import threading
import time
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from doorward.api.messages import LogLine
from doorward.errors import InvalidInput, StorageError, cause_of
from doorward.redaction import PLAIN, WITH_FRAMES, RedactionStyle, Redactor
from doorward.redaction.detectors.keys import KEY_MARKER
from doorward.redaction.limits import cut_to_bytes
from doorward.redaction.marks import REDACTED
from doorward.redaction.utf16 import holds_utf16
from doorward.words import phrase

MAX_LINES = 200
MAX_LINE_BYTES = 2048
MAX_TAIL_BYTES = 64 * 1024
MAX_SCAN_BYTES = 2 << 20
ROTATE_AT_BYTES = 5 << 20
OLD_FILES = 2

_MAX_STORED_LINE_BYTES = 16 * 1024
_FIRST_WINDOW_BYTES = 48 * 1024
_MARGIN = 16 * 1024  # read but not shown at a window's edge: more than the longest private key

_LEVELS = ("debug", "info", "warning", "error")
_LEVEL_WORDS = {
    **{level: level for level in _LEVELS},
    "trace": "debug",
    "notice": "info",
    "warn": "warning",
    "fatal": "error",
    "critical": "error",
}
_WORD = "|".join(_LEVEL_WORDS)
# Only a line's prefix counts: strangers write the rest of a chat log.
_LEVEL = re.compile(
    rf"""(?:[-\d\s:.,/TZ+|]|\[[-\d\s:.,/TZ+]++\])*+(?i:\[\s*({_WORD})\s*\]|({_WORD}):)
      | [\w\s:.,/+|\[\]-]{{0,60}}?\b({_WORD.upper()})\b
      | .{{0,80}}?\blevel"?[=:]\ ?"?(?i:({_WORD}))\b""",
    re.VERBOSE | re.ASCII,
)
_COLOUR = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\))")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029]")
_ENTRY_START = re.compile(r"(?m)^(?=[^\s│·⚠]{0,12}?\d\d[-/:]\d\d[-/:. T]\d)")
_KEY_MARKER = re.compile(KEY_MARKER)
_KEY_LINE = re.compile(r"[A-Za-z0-9+/=]{16}|^\s*[A-Za-z0-9+/=]*\s*$|(?:Proc-Type|DEK-Info|Version|Comment): ")


class Tail(NamedTuple):
    lines: list[LogLine]
    truncated: bool


class _RotatingFile:
    """Appends lines to a private file. A log that cannot be written must not stop the work, so such lines are lost."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._torn = False  # a full disk cut the last line short, so the next must start a new one

    def append(self, line: str) -> None:
        # Opening for each line means that a file which someone deletes or rotates simply comes back.
        with self._lock, contextlib.suppress(OSError):
            descriptor = self._open()
            try:
                data = b"\n" * self._torn + line.encode() + b"\n"
                self._torn = os.write(descriptor, data) < len(data)
                found = os.fstat(descriptor)
                if stat.S_ISREG(found.st_mode) and found.st_mode & 0o077:
                    os.fchmod(descriptor, 0o600)
            finally:
                os.close(descriptor)

    def _open(self) -> int:
        try:
            if self._path.stat().st_size >= ROTATE_AT_BYTES:
                self._rotate()
        except FileNotFoundError:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        return os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK, 0o600)

    def _rotate(self) -> None:
        names = [self._path, *(Path(f"{self._path}.{number}") for number in range(1, OLD_FILES + 1))]
        for index in reversed(range(OLD_FILES)):
            with contextlib.suppress(FileNotFoundError):
                names[index].replace(names[index + 1])


def _stored_form(text: str, redactor: Redactor) -> str:
    """One harmless line, redacted before it is escaped or cut."""
    masked = redactor.text(_COLOUR.sub("", text), WITH_FRAMES)
    return _within(_CONTROL.sub(lambda found: repr(found[0])[1:-1], masked), _MAX_STORED_LINE_BYTES)


def _within(text: str, size: int) -> str:
    return text if len(text.encode()) <= size else cut_to_bytes(text, size)


def _stamp(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment))


class _DaemonLog(logging.Handler):
    def __init__(self, path: Path, redactor: Redactor, also_stderr: bool) -> None:
        super().__init__()
        self._file = _RotatingFile(path)
        self._redactor = redactor
        self._also_stderr = also_stderr

    def emit(self, record: logging.LogRecord) -> None:
        try:
            text = record.getMessage()
        except (TypeError, ValueError):  # arguments that do not fit the format
            text = str(record.msg)
        if record.exc_info and record.exc_info[1]:
            text = f"{text.rstrip('.')}: {_describe(record.exc_info[1])}"
        level = _LEVELS[min(max(record.levelno // 10, 1), len(_LEVELS)) - 1]
        line = f"{_stamp(record.created)} [{level}] {_stored_form(text, self._redactor)}"
        self._file.append(line)
        if self._also_stderr:
            with contextlib.suppress(OSError, ValueError):  # the terminal has gone
                print(line, file=sys.stderr, flush=True)


def _describe(error: BaseException) -> str:
    """The error and the line that raised it, which is enough to find a fault without showing a path."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    places = [
        f" ({Path(frame.f_code.co_filename).name}:{line})" for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    return "".join([*traceback.format_exception_only(error)[-1:], *places[-1:]]).replace("\n (", " (").strip()


def setup_logging(path: Path, redactor: Redactor, *, also_stderr: bool) -> None:
    """Sends Doorward's own records from `info` up, and libraries' from `warning` up, to `path`."""
    logging.basicConfig(handlers=[_DaemonLog(path, redactor, also_stderr)], level=logging.WARNING, force=True)
    logging.getLogger("doorward").setLevel(logging.INFO)
    logging.captureWarnings(True)


class SourceLog:
    """An upstream's stderr. It comes a line at a time, so what spans lines is followed here."""

    def __init__(self, path: Path, redactor: Redactor) -> None:
        self._file: _RotatingFile | None = _RotatingFile(path)
        self._redactor = redactor
        self._in_key = 0  # how many lines that look like no key may yet end one

    def write(self, line: str) -> None:
        for part in _COLOUR.sub("", line).rstrip("\r\n").split("\n"):
            text = self._outside_keys(part.rstrip("\r"))
            if self._file and text.strip():
                self._file.append(f"{_stamp(time.time())} {_stored_form(text, self._redactor)}")

    def close(self) -> None:
        self._file = None

    def _outside_keys(self, line: str) -> str:
        markers = list(_KEY_MARKER.finditer(line))
        if not markers:
            if self._in_key:  # a key's last line is short, and may look like anything
                self._in_key = 2 if _KEY_LINE.search(line) else self._in_key - 1
            return "" if self._in_key else line
        start = markers[0].end() if self._in_key and markers[0][1] == "END" else 0
        self._in_key = int(markers[-1][1] == "BEGIN")
        return line[start : markers[-1].start()] + REDACTED if self._in_key else line[start:]


def resolve_log(pattern: str, root: Path) -> Path | None:
    """The file that `pattern` names, or the newest that it matches."""
    expanded = os.path.expanduser(pattern)  # noqa: PTH111 - Path.expanduser raises for an unknown user
    if os.path.exists(root / expanded):  # noqa: PTH110 - Path.exists raises for a folder that cannot be entered
        return root / expanded
    found = []
    for name in glob.iglob(expanded, root_dir=root):  # noqa: PTH207 - Path.glob refuses absolute patterns
        with contextlib.suppress(OSError):  # rotated away meanwhile
            status = (root / name).stat()
            if stat.S_ISREG(status.st_mode):
                found.append((status.st_mtime_ns, name))
    return root / max(found)[1] if found else None


def log_version(path: Path) -> tuple[int, ...]:
    """Changes when the file is appended to, truncated or replaced."""
    try:
        found = path.stat()
    except OSError:
        return ()
    return found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns


def read_tail(
    path: Path,
    redactor: Redactor,
    *,
    lines: int = MAX_LINES,
    contains: str = "",
    level: str = "",
    style: RedactionStyle = PLAIN,
    hidden_words: Sequence[str] = (),
) -> Tail:
    """The last lines that are at `level` or above and hold `contains` once redacted, oldest first."""
    if level and level.lower() not in _LEVEL_WORDS:
        raise InvalidInput(
            phrase("{level} is not a log level. Use one of {levels}.", level=repr(level), levels=", ".join(_LEVELS))
        )
    levels = _LEVELS[_LEVELS.index(_LEVEL_WORDS[level.lower()]) :] if level else ("", *_LEVELS)
    needle = contains.casefold()
    try:
        # Without O_NONBLOCK, opening a named pipe waits for a writer.
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        try:
            found = os.fstat(descriptor)
            if not stat.S_ISREG(found.st_mode):
                raise StorageError(
                    phrase("Cannot read the log {name}: it is not a regular file. Name a log file.", name=path.name)
                )
            window = _FIRST_WINDOW_BYTES
            while True:
                start = max(found.st_size - window, 0)
                text = _redacted(os.pread(descriptor, found.st_size - start, start), redactor, style)
                if any(word in text for word in hidden_words):
                    text = _without_entries_that_hold(hidden_words, text)
                rows = _rows(text, margin=_MARGIN if start else 0) if needle in text.casefold() else []
                tail, full = _select(rows, min(lines, MAX_LINES), needle, levels)
                if full or start == 0 or window == MAX_SCAN_BYTES:
                    return Tail(tail.lines, tail.truncated or start > 0)
                window = min(window * 8, MAX_SCAN_BYTES)
        finally:
            os.close(descriptor)
    except OSError as error:
        raise StorageError(
            phrase("Cannot read the log {name}: {cause}.", name=path.name, cause=cause_of(error))
        ) from error


def _redacted(window: bytes, redactor: Redactor, style: RedactionStyle) -> str:
    text = window.decode("utf-8-sig", errors="replace")
    if holds_utf16(window):  # the redactor goes by its zeros, but they would blind the filters
        text = redactor.text(text, style).replace("\0", "")
    text = _COLOUR.sub("", text)
    return redactor.text(text.replace("\r\n", "\n").replace("\r", "\n"), style)


def _without_entries_that_hold(words: Sequence[str], text: str) -> str:
    """An entry runs from one line with a time to the next. A card that begins before `text` ends in the margin."""
    holds_one = re.compile(rf"(?<![0-9A-Za-z])(?:{'|'.join(map(re.escape, words))})(?![0-9A-Za-z])")
    entries = _ENTRY_START.split(text)
    for at, entry in enumerate(entries):
        if holds_one.search(entry):
            entries[at] = " " * len(entry) + "\n"  # as long as it was, since the margin is counted in characters
    return "".join(entries)


def _rows(text: str, margin: int) -> list[tuple[str, str]]:
    """Each line that starts past the margin, with its level."""
    rows, level = [], ""
    for line in text.split("\n"):
        found = _LEVEL.match(line, 0, 120)
        if found:
            level = _LEVEL_WORDS[found[found.lastindex or 0].lower()]
        if margin > 0:
            margin -= len(line) + 1
        elif line.strip():
            rows.append((line.rstrip(), level))
    return rows


def _select(rows: list[tuple[str, str]], count: int, needle: str, levels: tuple[str, ...]) -> tuple[Tail, bool]:
    """The newest rows that pass the filters, and whether a cap left older ones out."""
    chosen: list[LogLine] = []
    room, shortened = MAX_TAIL_BYTES, False
    for line, level in reversed(rows):
        if level in levels and needle in line.casefold():
            text = _within(line, MAX_LINE_BYTES)
            room -= len(text.encode()) + 1
            if room < 0 or len(chosen) >= count:
                return Tail(chosen[::-1], True), True
            shortened = shortened or text != line
            chosen.append({"text": text, "level": level})
    return Tail(chosen[::-1], shortened), False
