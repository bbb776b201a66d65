"""Printing. Results go to stdout and remarks to stderr, and whatever is printed is made harmless here.

A line or table cell that is a phrase, as the daemon's own words are, is translated on the way.
"""

import json
import os
import re
import shutil
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from unicodedata import combining, east_asian_width

import click

from doorward.errors import StorageError, cause_of
from doorward.words import _, phrase, translate
from doorward_tui.cli.options import shared_options
from doorward_tui.text.sanitiser import block, one_line
from doorward_tui.text.wording import duration_text

_BEYOND_ASCII = re.compile(r"[^\x00-\x7e]+")
_GAP = "  "
_NARROWEST_LAST_COLUMN = 30
_DIFF_COLOURS = {"+": "green", "-": "red"}


def say(text: str = "", *, bold: bool = False, colour: str | None = None, aside: bool = False) -> None:
    """One line. With --json, stdout is kept for JSON, so it goes to stderr."""
    line = one_line(translate(text))
    if bold or colour:
        line = click.style(line, fg=colour, bold=bold)
    click.echo(line, err=aside or shared_options().json)


def say_block(text: str, *, aside: bool = False) -> None:
    """As `say`, but newlines are kept."""
    click.echo(block(translate(text)), err=aside or shared_options().json)


def say_quoted(text: str, indent: str, *, is_diff: bool = False) -> None:
    """Outside text, behind a bar, so that it cannot pass for Doorward's own words."""
    for line in block(text).split("\n"):
        say(f"{indent}| {line}", colour=_DIFF_COLOURS.get(line[:1]) if is_diff else None)


def remark(text: str = "") -> None:
    say_block(text, aside=True)


def warn(text: str) -> None:
    say(_("Warning: {text}").format(text=translate(text)), colour="yellow", aside=True)


def harmless_json(text: str) -> str:
    """The same JSON, readable in any script, with whatever a terminal would obey or hide as an escape."""

    def escaped(run: re.Match[str]) -> str:
        if one_line(run[0]) == run[0]:
            return run[0]
        return json.dumps(run[0])[1:-1]

    return _BEYOND_ASCII.sub(escaped, text)


def to_json(value: object, *, indent: int | None = None) -> str:
    return harmless_json(json.dumps(value, ensure_ascii=False, indent=indent))


def print_json(value: object, *, indent: int | None = None) -> None:
    click.echo(to_json(value, indent=indent).encode())


def report(value: object, *lines: str) -> None:
    """A command's result: `value` with --json, else the lines."""
    if shared_options().json:
        print_json(value)
    else:
        for line in lines:
            say(line)


def report_table(
    value: object, headings: Sequence[str], rows: Iterable[Sequence[str]], *, empty: str, wraps: bool = False
) -> None:
    if shared_options().json:
        print_json(value)
        return
    rows = list(rows)
    if rows:
        TextTable(headings, wraps=wraps).print(rows)
    else:
        say(empty)


def save_file(path: Path, pieces: Iterable[bytes], mode: int = 0o600) -> None:
    """A file appears whole or not at all; a pipe or device is simply written to."""
    if path.exists() and not path.is_file():
        with path.open("wb") as stream:
            stream.writelines(pieces)
        return
    path = path.resolve()
    draft = path.with_name(f"{path.name}.{os.getpid()}.partial")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.writelines(pieces)
        draft.chmod(mode)  # whatever the umask
        draft.replace(path)
    except OSError as error:
        raise StorageError(phrase("Cannot write {path}: {cause}.", path=str(path), cause=cause_of(error))) from error
    finally:
        draft.unlink(missing_ok=True)


def labelled(facts: Mapping[str, str | None], indent: str = "") -> dict[str, str]:
    """For each label that has a fact, a line with both. The facts start in one column, whichever are left out."""
    width = max(map(width_of, facts))
    return {label: f"{indent}{padded(label, width)}{_GAP}{fact}" for label, fact in facts.items() if fact}


class TextTable:
    """Aligned columns, which may be printed in several goes. On a terminal the last one is cut to fit.

    With `wraps` it may take a second line, and keeps its end: there a call names its file, or who decided it.
    """

    def __init__(
        self, headings: Sequence[str], narrowest_last_column: int = _NARROWEST_LAST_COLUMN, *, wraps: bool = False
    ) -> None:
        self._wraps = wraps
        self._headings = headings
        self._narrowest_last_column = narrowest_last_column
        self._has_begun = False
        self._widths = [0] * (len(headings) - 1)  # of all columns but the last; they only ever grow

    def print(self, rows: Sequence[Sequence[str]]) -> None:
        if not self._has_begun:
            rows = [self._headings, *rows]
        if not rows:
            return
        cells = [[one_line(translate(cell)) for cell in row] for row in rows]
        for column, width in enumerate(self._widths):
            self._widths[column] = max(width, *(width_of(row[column]) for row in cells))
        room = self._room_for_last_column()
        lines = [self._line(row, room) for row in cells]
        if not self._has_begun:
            lines[0] = click.style(lines[0], bold=True)
            self._has_begun = True
        click.echo("\n".join(lines))

    def _room_for_last_column(self) -> int | None:
        """None for a pipe or file, which gets everything."""
        if not sys.stdout.isatty():
            return None
        used = sum(self._widths) + len(_GAP) * len(self._widths)
        return max(shutil.get_terminal_size().columns - used, self._narrowest_last_column)

    def _line(self, row: list[str], room: int | None) -> str:
        *first, last = row
        start = _GAP.join([*map(padded, first, self._widths), ""])
        if room is not None and self._wraps:
            indent = " " * width_of(start)
            last = f"\n{indent}".join(_two_lines(last, room))
        elif room is not None:
            last = _cut(last, room)
        return (start + last).rstrip()


def time_until(moment: float) -> str:
    return duration_text(max(moment - time.time(), 0))


def padded(text: str, width: int) -> str:
    return text + " " * (width - width_of(text))


def width_of(text: str) -> int:
    """In a terminal's cells. Rich can measure this too, but takes longer to load than a command takes to run."""
    if text.isascii():
        return len(text)
    return sum(map(_character_width, text))


def _character_width(character: str) -> int:
    if east_asian_width(character) in "WF":
        return 2
    return 0 if combining(character) else 1


def _cut(text: str, room: int) -> str:
    if width_of(text[: room + 1]) <= room and len(text) <= room:
        return text
    return _start_within(text, room - 1) + "…"


def _two_lines(text: str, room: int) -> list[str]:
    """One line if that is enough. What fits in neither is left out between them."""
    first = _start_within(text, room)
    if first == text:
        return [text]
    space = text.rfind(" ", len(first) // 2, len(first) + 1)
    if space > 0:
        first = text[:space]
    rest = text[len(first) :].lstrip()
    if _start_within(rest, room) != rest:
        rest = "…" + _start_within(rest[::-1], room - 1)[::-1]
    return [first, rest]


def _start_within(text: str, room: int) -> str:
    text = text[:room]
    while width_of(text) > room:
        text = text[:-1]
    return text
