"""`doorward upstream`."""

import os
from pathlib import Path

import click

from doorward.api.messages import UpstreamSetup
from doorward.words import _
from doorward_tui.cli.commands.sources import describe_added, list_sources, remove_source, report_imported
from doorward_tui.cli.commands.trust import trust
from doorward_tui.cli.connection import any_daemon
from doorward_tui.cli.options import SubcommandGroup, has_terminal
from doorward_tui.cli.output import remark, report
from doorward_tui.cli.parameters import configured
from doorward_tui.cli.questions import ask_secret, read_secret


@click.group(cls=SubcommandGroup)
def upstream() -> None:
    """Put other MCP servers behind the gate."""


@upstream.command()
@click.argument("name")
@click.argument("command", nargs=-1, metavar="[-- COMMAND [ARG]...]")
@click.option("--url", help="Instead of a command: a Streamable HTTP or SSE address.")
@click.option("--env", multiple=True, metavar="KEY[=VALUE]", help="A variable for the command.")
@click.option("--header", multiple=True, metavar="KEY[:VALUE]", help="A header for --url.")
@click.option("--cwd", type=click.Path(exists=True, file_okay=False, resolve_path=True), help="The command's folder.")
def add(
    name: str, command: tuple[str, ...], url: str | None, env: tuple[str, ...], header: tuple[str, ...], cwd: str | None
) -> None:
    """Add an MCP server. None of its tools is offered until you trust it.

    For a KEY with no value, the value is asked for, or read as a line of stdin. That keeps a secret out of the
    process list and the shell's history.

    \b
    Examples:
      doorward upstream add files -- npx -y @modelcontextprotocol/server-filesystem ~/docs
      doorward upstream add wiki --url http://127.0.0.1:8000/mcp --header Authorization
    """
    if len(command) == 1 and url is None and command[0].startswith(("http://", "https://")):
        url, command = command[0], ()  # an address typed without --url
    if bool(command) == bool(url):
        raise click.UsageError(_("Give either a command after --, or --url."))
    if (url and (env or cwd)) or (command and header):
        raise click.UsageError(_("--env and --cwd go with a command, and --header with --url."))
    setup: UpstreamSetup = {"url": url} if url else _launch(command, cwd)
    if env:
        setup["env"] = _values(env, "=")
    if header:
        setup["headers"] = {key: value.strip() for key, value in _values(header, ":").items()}
    with any_daemon() as api:
        added = api.add_upstream(name, setup)
    report(added, *describe_added(added))
    _advise_trust([name])


@upstream.command("import")
@click.argument("path", type=click.Path(exists=True, dir_okay=False, resolve_path=True))
def import_upstreams(path: str) -> None:
    """Add the servers in the mcpServers JSON of Claude, Cursor or Cline."""
    with any_daemon() as api:
        imported = api.import_upstreams(path)
    _advise_trust(report_imported(imported))
    remark(_("Then remove them from that file: an app that still has them can go round the gate."))


@upstream.command("list")
def list_upstreams() -> None:
    """List the upstreams and their state."""
    list_sources("upstream")


upstream.add_command(trust)


@upstream.command()
@click.argument("name", shell_complete=configured("upstreams"))
def remove(name: str) -> None:
    """Remove an upstream and its stored secrets."""
    remove_source("upstream", name)


def _launch(command: tuple[str, ...], cwd: str | None) -> UpstreamSetup:
    setup: UpstreamSetup = {"command": command[0], "args": list(command[1:])}
    if cwd:
        setup["cwd"] = cwd
    elif _names_relative_path(command):  # the daemon runs elsewhere, where that would mean another file
        setup["cwd"] = str(Path.cwd())
    return setup


def _names_relative_path(command: tuple[str, ...]) -> bool:
    program, *words = command
    if "/" in program:  # a bare name is looked up in PATH
        words.append(program)
    values = [word.rpartition("=")[2] for word in words]  # also the path in --root=docs
    return any(value and not Path(value).is_absolute() and os.path.lexists(value) for value in values)


def _values(pairs: tuple[str, ...], separator: str) -> dict[str, str]:
    values = {}
    for pair in pairs:
        key, has_value, value = pair.partition(separator)
        if not key.strip() or " " in key.strip():
            message = _("Write it as KEY{separator}VALUE, or just KEY to be asked for the value.")
            raise click.UsageError(message.format(separator=separator))
        if not has_value:
            value = ask_secret(key) if has_terminal() else read_secret("-")
        values[key.strip()] = value
    return values


def _advise_trust(names: list[str]) -> None:
    commands = _(" and ").join(f"`doorward upstream trust {name}`" for name in names)
    remark(_("Next: read and choose the tools with {commands}.").format(commands=commands))
