"""Asking the operator. Questions go to stderr, so that they are seen when stdout is a pipe."""

import sys
from pathlib import Path

import click

from doorward.errors import DoorwardError, InvalidInput, PassphraseRequired
from doorward_tui.cli.options import has_terminal, shared_options
from doorward_tui.text.sanitiser import one_line


def confirm(question: str, *, default: bool = False) -> None:
    """Returns only if the answer is yes."""
    if shared_options().yes:
        return
    require_terminal(question)
    if not click.confirm(one_line(question), default=default, err=True):
        raise DoorwardError("Nothing was changed.", code="declined")


def require_terminal(question: str) -> None:
    if not has_terminal():
        raise DoorwardError(f"{question} There is no terminal to ask on, so nothing was changed. Add --yes to agree.")


def ask_secret(prompt: str, *, twice: bool = False, optional: bool = False) -> str:
    default = "" if optional else None
    return str(click.prompt(prompt, default, hide_input=True, confirmation_prompt=twice, show_default=False, err=True))


def read_secret(file: str) -> str:
    """The first line of a file, or the next line of stdin for `-`."""
    try:
        text = sys.stdin.buffer.readline().decode("utf-8-sig") if file == "-" else Path(file).read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidInput(f"{_named(file)} is not UTF-8 text.") from None
    if not (secret := text.partition("\n")[0].removesuffix("\r")).strip():
        raise InvalidInput(f"{_named(file)} has nothing on its first line.")
    return secret


def ask_passphrase() -> str:
    if file := shared_options().passphrase_file:
        return read_secret(file)
    if not has_terminal():
        raise PassphraseRequired("This needs the operator passphrase. Run it on a terminal, or add --passphrase-file.")
    return ask_secret("Operator passphrase")


def _named(file: str) -> str:
    return "Standard input" if file == "-" else file
