"""`doorward tui` and `doorward demo`."""

import sys

import click

from doorward.errors import DoorwardError
from doorward_tui.cli.invocation import Command, has_terminal, invocation
from doorward_tui.launch import start_daemon


@click.command(cls=Command)
def tui() -> None:
    """Open the console, starting the daemon if needed."""
    if not _has_screen():
        raise DoorwardError("The console needs a terminal; over SSH, use `ssh -t`. `doorward --help` lists commands.")
    from doorward_tui.app import run_console

    start_daemon(invocation().paths)
    sys.exit(run_console(invocation().paths))


def _has_screen() -> bool:
    return has_terminal() and sys.stdout.isatty()
