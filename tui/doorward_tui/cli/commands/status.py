"""`doorward status`."""

from typing import cast

import click

from doorward import __version__, defaults
from doorward.api.messages import JsonObject, SourceStatus, Status, Switch
from doorward.errors import ConfigError
from doorward.paths import Paths
from doorward.words import _, ngettext, translate
from doorward_tui.cli.options import Subcommand, shared_options
from doorward_tui.cli.output import TextTable, labelled, report, say, time_until
from doorward_tui.launch import running_status, version_problem
from doorward_tui.text.terms import term
from doorward_tui.text.wording import listed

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
    if now["running"]:
        headline = _("Doorward {version} is running (pid {pid})").format(version=now["version"], pid=now["pid"])
    else:
        headline = _("Doorward {version} is not running; `doorward start` starts it").format(version=now["version"])
    say(headline, bold=True)
    for line in labelled(_facts(now, paths)).values():
        say(line)
    if now["sources"]:
        say()
        TextTable(source_headings()).print([source_row(source) for source in now["sources"]])
    for problem in now["problems"]:
        say(_("Problem: {text}").format(text=translate(problem)), colour="yellow")


def current_status(paths: Paths) -> Status:
    now = running_status(paths)
    if now is None:
        return _saved_status(paths)
    problem = version_problem(now)
    if problem:
        now["problems"].append(problem)
    return now


def describe_mode(now: Status) -> str:
    def timed(text: str, switch: Switch) -> str:
        ends_at = now["unlocks"].get(switch)
        if not ends_at:
            return text
        return _("{state} for {duration} more").format(state=text, duration=time_until(ends_at))

    parts = [timed(_("on"), "enabled") if now["enabled"] else _("off")]
    if now["read_only"]:
        parts.append(_("read-only"))
    else:
        parts.append(timed(_("writes allowed"), "read_only"))
        if now["allow_dangerous"]:
            parts.append(timed(_("dangerous calls allowed"), "allow_dangerous"))
    return listed(parts)


def source_headings() -> list[str]:
    return [_("SOURCE"), _("KIND"), _("STATE"), _("TOOLS"), _("DETAIL")]


def source_row(source: SourceStatus) -> list[str]:
    tools = str(source["tools"])
    if source["withheld"]:
        tools = _("{tools} (+{withheld} to trust)").format(tools=tools, withheld=source["withheld"])
    return [source["name"], term(source["kind"]), term(source["state"]), tools, source["detail"]]


def _facts(now: Status, paths: Paths) -> dict[str, str | None]:
    endpoint = pending = None
    if now["running"]:
        endpoint = now["url"] or _("none")
        pending = str(now["pending"])
    return {
        _("Folder"): str(paths.root),
        _("Mode"): describe_mode(now),
        _("Endpoint"): endpoint,
        _("Pending"): pending,
        _("Clients"): str(now["clients"]),
    }


def _one_line(now: Status) -> str:
    if not now["running"]:
        return _("doorward: stopped")
    parts = [_mode_in_a_word(now)]
    if now["pending"]:
        parts.append(_("{count} pending").format(count=now["pending"]))
    parts += [f"{source['name']} {term(source['state'])}" for source in now["sources"] if source["state"] != "online"]
    problems = len(now["problems"])
    if problems:
        parts.append(ngettext("{count:,} problem", "{count:,} problems", problems).format(count=problems))
    return _("doorward: {state}").format(state=listed(parts))


def _mode_in_a_word(now: Status) -> str:
    if not now["enabled"]:
        return _("off")
    if now["read_only"]:
        return _("read-only")
    return _("dangerous") if now["allow_dangerous"] else _("writes")


def _saved_status(paths: Paths) -> Status:
    """What config.toml says, in the form of a running daemon's status."""
    from doorward_tui.cli.saved_config import saved_table  # imported late: most calls find a daemon

    problems = []
    try:
        server, policy, clients, operators = (
            saved_table(paths, name) for name in ("server", "policy", "clients", "operators")
        )
    except ConfigError as error:
        server, policy, clients, operators, problems = {}, {}, {}, {}, [error.message]
    secrets = str(server.get("secrets", defaults.SECRETS)).strip().lower()
    saved: JsonObject = {
        "running": False,
        "pid": None,
        "version": __version__,
        "url": None,
        "enabled": _is_true(server.get("enabled", defaults.ENABLED)),
        "read_only": _is_true(policy.get("read_only", defaults.READ_ONLY)),
        "allow_dangerous": _is_true(policy.get("allow_dangerous", defaults.ALLOW_DANGEROUS)),
        "pending": len(list(paths.pending.glob("call-*.json"))),
        "operators": len(operators),
        "unlocks": {},
        "sources": [],
        "clients": sum(isinstance(scope, dict) and not _is_true(scope.get("revoked")) for scope in clients.values()),
        "secrets": "keyring" if secrets == "keyring" else "none",
        "passphrase": paths.passphrase.exists(),
        "problems": problems,
    }
    return cast(Status, saved)


def _is_true(value: object) -> bool:
    return str(value).lower() in _TRUE
