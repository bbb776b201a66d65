"""Asking the operator. Questions go to stderr, so that they are seen when stdout is a pipe."""

import sys
from pathlib import Path

import click

from doorward.errors import DoorwardError, InvalidInput, PassphraseRequired
from doorward.words import _
from doorward_tui.cli.options import has_terminal, shared_options
from doorward_tui.text.sanitiser import one_line


def confirm(question: str, *, default: bool = False) -> None:
    """Returns only if the answer is yes."""
    if shared_options().yes:
        return
    if not has_terminal():
        message = _("{question} There is no terminal to ask on, so nothing was changed. Add --yes to agree.")
        raise DoorwardError(message.format(question=question))
    if not click.confirm(one_line(question), default=default, err=True):
        raise DoorwardError(_("Nothing was changed."), code="declined")


def ask_secret(prompt: str, *, twice: bool = False, optional: bool = False) -> str:
    default = "" if optional else None
    return str(click.prompt(prompt, default, hide_input=True, confirmation_prompt=twice, show_default=False, err=True))


def read_secret(file: str) -> str:
    """The first line of a file, or the next line of stdin for `-`."""
    name = _("Standard input") if file == "-" else file
    try:
        line = _first_line(file)
    except UnicodeDecodeError:
        raise InvalidInput(_("{file} is not UTF-8 text.").format(file=name)) from None
    if not line.strip():
        raise InvalidInput(_("{file} has nothing on its first line.").format(file=name))
    return line


def ask_passphrase() -> str:
    file = shared_options().passphrase_file
    if file:
        return read_secret(file)
    if not has_terminal():
        raise PassphraseRequired(
            _("This needs the operator passphrase. Run it on a terminal, or add --passphrase-file.")
        )
    return ask_secret(_("Operator passphrase"))


def _first_line(file: str) -> str:
    text = sys.stdin.buffer.readline().decode("utf-8-sig") if file == "-" else Path(file).read_text("utf-8-sig")
    return text.partition("\n")[0].removesuffix("\r")
