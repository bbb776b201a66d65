"""`doorward start`, `stop`, `reload` and `serve`."""

import click

from doorward.api.messages import Status
from doorward.errors import DoorwardError
from doorward.words import _
from doorward_tui.cli.advice import name_next_step, welcome
from doorward_tui.cli.commands.status import describe_mode
from doorward_tui.cli.connection import running_daemon
from doorward_tui.cli.options import Subcommand, shared_options
from doorward_tui.cli.output import report, warn
from doorward_tui.launch import is_running, launch_lock, start_daemon, stop_daemon, version_problem
from doorward_tui.text.wording import sentences


@click.command(cls=Subcommand)
def start() -> None:
    """Start the daemon in the background.

    Returns when it is ready. It goes on running after you log out.
    """
    paths = shared_options().paths
    is_first_run = not paths.config.exists()
    was_running = is_running(paths)
    start_daemon(paths)
    with running_daemon() as api:
        if is_first_run:
            welcome(api)
        status = api.status()
        headline = (
            _("Doorward is already running (pid {pid}).") if was_running else _("Doorward is running (pid {pid}).")
        )
        report_status(status, headline.format(pid=status["pid"]))
        name_next_step(api)


@click.command(cls=Subcommand)
def stop() -> None:
    """Stop the daemon, and wait until it has ended.

    Grants and timed unlocks end with it. Pending calls are kept, but for those that hold a secret.
    """
    was_running = stop_daemon(shared_options().paths)
    message = _("Stopped.") if was_running else _("Doorward was not running.")
    report({"running": False, "stopped": was_running}, message)


@click.command(cls=Subcommand)
def reload() -> None:
    """Apply hand edits of config.toml.

    A faulty file is refused, and the running policy stays.
    """
    with running_daemon() as api:
        report_status(api.reload(), _("Reloaded."))


@click.command(cls=Subcommand)
def serve() -> None:
    """Run the daemon in the foreground, as a service manager wants it."""
    from doorward.daemon import run

    paths = shared_options().paths
    with launch_lock(paths):
        pass  # only waits for another command's temporary daemon; `run` itself refuses beside a lasting one
    run(paths)


def report_status(status: Status, headline: str) -> None:
    """Fails if Doorward should be serving clients and is not."""
    lines = [sentences(headline, _("Mode: {mode}.").format(mode=describe_mode(status)))]
    if status["url"]:
        lines.append(_("Endpoint: {url}").format(url=status["url"]))
    report(status, *lines)
    for problem in filter(None, [version_problem(status), *status["problems"]]):
        warn(problem)
    if status["running"] and status["enabled"] and not status["url"]:
        raise DoorwardError(_("Doorward is on but has no port, so HTTP clients cannot connect."))
