"""`doorward start`, `stop`, `reload` and `serve`."""

import click

from doorward.api.messages import Status
from doorward.errors import DoorwardError
from doorward_tui.cli.advice import name_next_step, welcome
from doorward_tui.cli.commands.status import describe_mode
from doorward_tui.cli.connection import running_daemon
from doorward_tui.cli.options import Subcommand, shared_options
from doorward_tui.cli.output import report, warn
from doorward_tui.launch import is_running, launch_lock, start_daemon, stop_daemon


@click.command(cls=Subcommand)
def start() -> None:
    """Start the daemon in the background.

    Returns when it is ready. It goes on running after you log out.
    """
    paths = shared_options().paths
    is_first_run, was_running = not paths.config.exists(), is_running(paths)
    start_daemon(paths)
    with running_daemon() as api:
        if is_first_run:
            welcome(api)
        status = api.status()
        report_status(status, f"Doorward is {'already ' if was_running else ''}running (pid {status['pid']})")
        name_next_step(api)


@click.command(cls=Subcommand)
def stop() -> None:
    """Stop the daemon, and wait until it has ended.

    Pending challenges, grants and timed unlocks end with it.
    """
    was_running = stop_daemon(shared_options().paths)
    report({"running": False, "stopped": was_running}, "Stopped." if was_running else "Doorward was not running.")


@click.command(cls=Subcommand)
def reload() -> None:
    """Apply hand edits of config.toml.

    A faulty file is refused, and the running policy stays.
    """
    with running_daemon() as api:
        report_status(api.reload(), "Reloaded")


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
    endpoint = [f"Endpoint: {status['url']}"] if status["url"] else []
    report(status, f"{headline}. Mode: {describe_mode(status)}.", *endpoint)
    for problem in status["problems"]:
        warn(problem)
    if status["running"] and status["enabled"] and not status["url"]:
        raise DoorwardError("Doorward is on but has no port, so HTTP clients cannot connect.")
