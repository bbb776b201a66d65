"""`doorward upstream`."""

import os
from pathlib import Path

import click

from doorward.api.messages import UpstreamSetup
from doorward.words import _, translate
from doorward_tui.cli.commands.sources import (
    describe_added,
    list_sources,
    remove_source,
    report_imported,
    require_source,
)
from doorward_tui.cli.commands.trust import trust
from doorward_tui.cli.connection import any_daemon
from doorward_tui.cli.options import SubcommandGroup, has_terminal
from doorward_tui.cli.output import remark, report, say
from doorward_tui.cli.parameters import configured
from doorward_tui.cli.questions import ask_secret, read_secret
from doorward_tui.text.wording import listed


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
@click.option(
    "--root",
    "roots",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, resolve_path=True),
    help="A folder to name when the server asks for its roots.",
)
def add(
    name: str,
    command: tuple[str, ...],
    url: str | None,
    env: tuple[str, ...],
    header: tuple[str, ...],
    cwd: str | None,
    roots: tuple[str, ...],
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
    if roots:
        setup["roots"] = list(roots)
    if env:
        setup["env"] = _values(env, "=")
    if header:
        setup["headers"] = {key: value.strip() for key, value in _values(header, ":").items()}
    if command and has_terminal():
        remark(_("Starting it. That may take a minute, if it has to be downloaded."))
    with any_daemon() as api:
        added = api.add_upstream(name, setup)
        state = require_source(api, "upstream", name)["state"]
    report(added, *describe_added(added))
    if state != "needs_sign_in":  # its detail names that step
        _advise_trust([name])


@upstream.command("import")
@click.argument("path", type=click.Path(exists=True, dir_okay=False, resolve_path=True))
def import_upstreams(path: str) -> None:
    """Add the servers in an AI app's config: Claude, Cursor, Cline, VS Code, Gemini, opencode or Codex."""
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
def login(name: str) -> None:
    """Sign in to a hosted server with OAuth. This host needs no browser.

    It prints an address to open on any device. That browser ends at a page that does not load: paste its address
    here, or give it as a line of stdin. Doorward then renews the token by itself.
    """
    with any_daemon() as api:
        require_source(api, "upstream", name)
        request = api.start_sign_in(name)
        say(_("Issuer: {issuer}").format(issuer=request["issuer"]))
        say(_("Scopes: {scopes}").format(scopes=listed(request["scopes"]) or _("the server's default")))
        say(_("Open this address on any device, and sign in:"))
        say()
        say(request["url"])
        say()
        remark(_("The browser ends at a page that does not load. Paste that page's whole address."))
        address = ask_secret(_("Address (not shown)")) if has_terminal() else read_secret("-")
        done = api.finish_sign_in(name, address)
        state = require_source(api, "upstream", name)["state"]
    report(done, _("Signed in to {name}. {detail}").format(name=name, detail=translate(done["detail"])))
    if state == "untrusted":
        _advise_trust([name])


@upstream.command()
@click.argument("name", shell_complete=configured("upstreams"))
def logout(name: str) -> None:
    """Delete an upstream's OAuth tokens from this host."""
    with any_daemon() as api:
        require_source(api, "upstream", name)
        api.sign_out(name)
    report({"name": name}, _("Signed out of {name}.").format(name=name))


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
