"""`doorward status`."""

from contextlib import suppress
from typing import cast

import click

from doorward import __version__
from doorward.api.client import OperatorApi
from doorward.api.messages import JsonObject, SourceStatus, Status, Switch
from doorward.errors import ConfigError, DaemonUnavailable
from doorward.paths import Paths
from doorward_tui.cli.options import Subcommand, shared_options
from doorward_tui.cli.output import TextTable, counted, report, say, time_left

SOURCE_HEADINGS = ["SOURCE", "KIND", "STATE", "TOOLS", "DETAIL"]
_TRUE = ("true", "t", "yes", "y", "on", "1")  # what the daemon, too, reads as true


@click.command(cls=Subcommand)
@click.option("--short", is_flag=True, help="One line, for a tmux status bar or a prompt.")
def status(short: bool) -> None:
    """Show the mode, the endpoint, the sources and what waits."""
    paths = shared_options().paths
    now = current_status(paths)
    if short or shared_options().json:
        report(now, _one_line(now))
        return
    state = f"running (pid {now['pid']})" if now["running"] else "not running; `doorward start` starts it"
    say(f"Doorward {now['version']} is {state}", bold=True)
    say(f"Folder    {paths.root}")
    say(f"Mode      {describe_mode(now)}")
    if now["running"]:
        say(f"Endpoint  {now['url'] or 'none'}")
        say(f"Pending   {now['pending']}")
    say(f"Clients   {now['clients']}")
    if now["sources"]:
        say()
        TextTable(SOURCE_HEADINGS).print([source_row(source) for source in now["sources"]])
    for problem in now["problems"]:
        say(f"Problem: {problem}", colour="yellow")


def current_status(paths: Paths) -> Status:
    with OperatorApi(paths) as api, suppress(DaemonUnavailable):
        if (now := api.status())["running"]:
            return now
    return _saved_status(paths)


def describe_mode(now: Status) -> str:
    def timed(text: str, switch: Switch) -> str:
        ends_at = now["unlocks"].get(switch)
        return f"{text} for {time_left(ends_at)} more" if ends_at else text

    parts = [timed("on", "enabled") if now["enabled"] else "off"]
    parts.append("read-only" if now["read_only"] else timed("writes allowed", "read_only"))
    if now["allow_dangerous"] and not now["read_only"]:
        parts.append(timed("dangerous calls allowed", "allow_dangerous"))
    return ", ".join(parts)


def source_row(source: SourceStatus) -> list[str]:
    tools = f"{source['tools']} (+{source['withheld']} to trust)" if source["withheld"] else str(source["tools"])
    return [source["name"], source["kind"], source["state"].replace("_", " "), tools, source["detail"]]


def _one_line(now: Status) -> str:
    if not now["running"]:
        return "doorward: stopped"
    loosest = "read-only" if now["read_only"] else "dangerous" if now["allow_dangerous"] else "writes"
    parts = [loosest if now["enabled"] else "off"]
    if now["pending"]:
        parts.append(f"{now['pending']} pending")
    parts += [f"{one['name']} {one['state'].replace('_', ' ')}" for one in now["sources"] if one["state"] != "online"]
    if now["problems"]:
        parts.append(counted(len(now["problems"]), "problem"))
    return f"doorward: {', '.join(parts)}"


def _saved_status(paths: Paths) -> Status:
    from doorward_tui.cli.saved_config import saved_table  # imported late: most calls find a daemon

    problems = []
    try:
        server, policy, clients = (saved_table(paths, name) for name in ("server", "policy", "clients"))
    except ConfigError as error:
        server, policy, clients, problems = {}, {}, {}, [error.message]
    saved: JsonObject = {
        "running": False,
        "pid": None,
        "version": __version__,
        "url": None,
        "enabled": _is_true(server.get("enabled", False)),
        "read_only": _is_true(policy.get("read_only", True)),
        "allow_dangerous": _is_true(policy.get("allow_dangerous", False)),
        "pending": 0,
        "unlocks": {},
        "sources": [],
        "clients": sum(isinstance(scope, dict) and not _is_true(scope.get("revoked")) for scope in clients.values()),
        "secrets": "keyring" if str(server.get("secrets")).strip().lower() == "keyring" else "none",
        "passphrase": paths.passphrase.exists(),
        "problems": problems,
    }
    return cast(Status, saved)


def _is_true(value: object) -> bool:
    return str(value).lower() in _TRUE
