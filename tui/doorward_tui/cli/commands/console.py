"""`doorward tui` and `doorward demo`."""

import sys

import click

from doorward.errors import DoorwardError
from doorward.words import _
from doorward_tui.cli.options import Subcommand, has_terminal, shared_options
from doorward_tui.cli.output import padded, remark, report, width_of
from doorward_tui.launch import running_status, start_daemon, version_problem


@click.command(cls=Subcommand)
def tui() -> None:
    """Open the console, starting the daemon if needed."""
    if not _has_screen():
        raise DoorwardError(
            _("The console needs a terminal; over SSH, use `ssh -t`. `doorward --help` lists commands.")
        )
    from doorward_tui.console.app import run_console

    paths = shared_options().paths
    start_daemon(paths)
    problem = version_problem(running_status(paths))
    if problem:
        raise DoorwardError(problem)
    sys.exit(run_console(paths))


@click.command(cls=Subcommand)
def demo() -> None:
    """Try everything on a simulated bot, in a throw-away folder.

    Scripted AI clients make calls for you to decide on. Nothing real is touched, and nothing is left behind.
    Without a terminal it plays the operator too, checks each outcome and prints what happened.
    """
    remark(_("Starting a daemon, a simulated bot and a notes server in a throw-away folder..."))
    if _has_screen() and not shared_options().json:
        _open_demo()
    else:
        _check_demo()


def _open_demo() -> None:
    from doorward_tui.console.app import run_console
    from doorward_tui.demo import running_demo

    with running_demo() as running:
        sys.exit(run_console(running.paths))


def _check_demo() -> None:
    from doorward_tui.demo.self_check import run_self_check

    checks = run_self_check()
    verdicts = {True: _("ok"), False: _("FAILED")}
    width = max(map(width_of, verdicts.values()))
    lines = [f"{padded(verdicts[check.passed], width)}  {check.claim}" for check in checks]
    report([check._asdict() for check in checks], *lines)
    if not all(check.passed for check in checks):
        raise DoorwardError(_("The demo did not go as it should."))
    remark(_("Run it on a terminal to decide these calls yourself."))


def _has_screen() -> bool:
    return has_terminal() and sys.stdout.isatty()
