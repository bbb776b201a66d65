"""Printing. Results go to stdout and remarks to stderr, and whatever is printed is made harmless here."""

import json
import re
import shutil
import sys
import time
from collections.abc import Iterable, Sequence
from unicodedata import combining, east_asian_width

import click

from doorward.times import describe_duration
from doorward_tui.cli.options import shared_options
from doorward_tui.text.sanitiser import block, one_line

_BEYOND_ASCII = re.compile(r"[^\x00-\x7e]+")
_NARROWEST_LAST_COLUMN = 30
_DIFF_COLOURS = {"+": "green", "-": "red"}


def say(text: str = "", *, bold: bool = False, colour: str | None = None, aside: bool = False) -> None:
    """One line. With --json, stdout is kept for JSON, so it goes to stderr."""
    line = one_line(text)
    click.echo(click.style(line, fg=colour, bold=bold) if bold or colour else line, err=aside or shared_options().json)


def say_block(text: str, *, aside: bool = False) -> None:
    click.echo(block(text), err=aside or shared_options().json)


def say_quoted(text: str, indent: str, *, is_diff: bool = False) -> None:
    for line in block(text).split("\n"):
        say(f"{indent}| {line}", colour=_DIFF_COLOURS.get(line[:1]) if is_diff else None)


def remark(text: str = "") -> None:
    say_block(text, aside=True)


def warn(text: str) -> None:
    say(f"Warning: {text}", colour="yellow", aside=True)


def harmless_json(text: str) -> str:
    """The same JSON, readable in any script, with whatever a terminal would obey or hide as an escape."""

    def escaped(run: re.Match[str]) -> str:
        return run[0] if one_line(run[0]) == run[0] else json.dumps(run[0])[1:-1]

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


def report_table(value: object, headings: Sequence[str], rows: Iterable[Sequence[str]], *, empty: str) -> None:
    if shared_options().json:
        print_json(value)
    elif rows := list(rows):
        TextTable(headings).print(rows)
    else:
        say(empty)


class TextTable:
    """Aligned columns, which may be printed in several goes. On a terminal the last one is cut to fit."""

    def __init__(self, headings: Sequence[str]) -> None:
        self._headings = [headings]
        self._widths = [0] * (len(headings) - 1)

    def print(self, rows: Sequence[Sequence[str]]) -> None:
        cells = [[one_line(cell) for cell in row] for row in (*self._headings, *rows)]
        self._widths = [max([width, *(_cells(row[at]) for row in cells)]) for at, width in enumerate(self._widths)]
        room = shutil.get_terminal_size().columns - sum(self._widths) - 2 * len(self._widths)
        is_fitted = sys.stdout.isatty()
        lines = []
        for *first, last in cells:
            padded = [cell + " " * (width - _cells(cell)) for cell, width in zip(first, self._widths, strict=True)]
            lines.append("  ".join([*padded, _cut(last, max(room, _NARROWEST_LAST_COLUMN)) if is_fitted else last]))
        if self._headings:
            lines[0], self._headings = click.style(lines[0], bold=True), []
        if lines:
            click.echo("\n".join(line.rstrip() for line in lines))


def local_time(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment))


def time_left(ends_at: float) -> str:
    return describe_duration(max(ends_at - time.time(), 0))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _cells(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if east_asian_width(character) in "WF" else 0 if combining(character) else 1 for character in text)


def _cut(text: str, room: int) -> str:
    if _cells(text[: room + 1]) <= room and len(text) <= room:
        return text
    text = text[:room]
    while _cells(text) >= room:
        text = text[:-1]
    return text + "…"
