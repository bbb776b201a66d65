"""`doorward set`, `lockdown` and `policy`."""

import click

from doorward.api.client import OperatorApi
from doorward.api.messages import SWITCHES, JsonObject, Switch
from doorward.times import describe_duration
from doorward_tui.cli.advice import name_next_step
from doorward_tui.cli.commands.daemon import report_status
from doorward_tui.cli.connection import any_daemon, running_daemon, settled_sources
from doorward_tui.cli.options import Subcommand, SubcommandGroup
from doorward_tui.cli.output import remark, report, report_table
from doorward_tui.cli.parameters import DURATION, JSON_OBJECT, configured
from doorward_tui.cli.questions import confirm

_LOOSENINGS: dict[tuple[Switch, bool], str] = {
    ("enabled", True): "Serve clients",
    ("read_only", False): "Let clients ask for writes, such as sending messages",
    ("allow_dangerous", True): "Let clients ask for dangerous calls, such as kicks and running commands",
}
_VERDICTS = {"run": "It would run.", "ask": "It would wait for confirmation.", "refuse": "It would be refused."}


@click.command("set", cls=Subcommand)
@click.argument("key", type=click.Choice(SWITCHES, case_sensitive=False))
@click.argument("value", type=bool, metavar="true|false")
@click.option("--for", "seconds", type=DURATION, help="Loosen only for this long, like 15m. It is never saved.")
def set_switch(key: Switch, value: bool, seconds: float | None) -> None:
    """Turn a switch on or off.

    \b
    enabled          whether clients are served at all
    read_only        refuse everything but reads
    allow_dangerous  let dangerous and exec calls ask for approval

    Loosening asks first. Tightening acts at once, and ends grants, challenges and calls in flight.
    """
    effect = _LOOSENINGS.get((key, value))
    if seconds and not effect:
        raise click.UsageError(f"--for goes with a loosening only: `set {key} {str(not value).lower()} --for 15m`.")
    with running_daemon() if seconds else any_daemon() as api:
        before = api.status()
        if effect and (seconds or before[key] != value or key in before["unlocks"]):
            confirm(f"{effect}, {f'for {describe_duration(seconds)}' if seconds else 'from now on'}?")
        status = api.set_switch(key, value, seconds)
        report_status(status, "Done" if status["running"] else "Saved for the next start")
        if key == "allow_dangerous" and value and status["read_only"]:
            remark("Next: it has no effect while Doorward is read-only. Run `doorward set read_only false`.")
        elif effect:
            name_next_step(api)


@click.command(cls=Subcommand)
def lockdown() -> None:
    """Turn everything off at once: off, read-only, no dangerous calls."""
    with any_daemon() as api:
        report_status(api.lock_down(), "Locked down")


@click.group(cls=SubcommandGroup)
def policy() -> None:
    """See what the policy does with a call, without making it."""


@policy.command()
@click.argument("client", shell_complete=configured("clients"))
@click.argument("tool")
@click.argument("arguments", metavar="[JSON]", type=JSON_OBJECT, default="{}")
def explain(client: str, tool: str, arguments: JsonObject) -> None:
    """Say what would happen to a call, and which line of config decides.

    \b
    Example:
      doorward policy explain cursor kick_group_member '{"group_id": 30001, "user_id": 20002}'
    """
    with any_daemon() as api:
        _let_sources_connect(api)
        found = api.explain(client, tool, arguments)
    lines = [_VERDICTS[found["verdict"]], *found["reason"].split("\n")]
    place = f"config.toml line {found['line']}" if found["line"] else "not in config.toml"
    facts = {
        "Source": found["source"],
        "Tier": found["tier"],
        "Error": found["error"],
        "Decided by": found["key"] and f"{found['key']} ({place})",
    }
    report(found, *lines, *(f"  {label:12}{fact}" for label, fact in facts.items() if fact))


@policy.command()
@click.argument("client", required=False, shell_complete=configured("clients"))
def tools(client: str | None) -> None:
    """List every tool, and whether CLIENT's scope (or [policy]) lets it through."""
    with any_daemon() as api:
        _let_sources_connect(api)
        found = api.tool_access(client)
    rows = (
        [one["source"], one["tool"], one["tier"], "yes" if one["allowed"] else f"no: {one['blocked_by']}"]
        for one in found
    )
    report_table(found, ["SOURCE", "TOOL", "TIER", "IN SCOPE"], rows, empty="There are no tools.")


def _let_sources_connect(api: OperatorApi) -> None:
    if not api.status()["running"]:
        settled_sources(api)
