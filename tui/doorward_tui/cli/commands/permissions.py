"""`doorward set`, `lockdown` and `policy`."""

import click

from doorward.api.client import OperatorApi
from doorward.api.messages import SWITCHES, JsonObject, Switch
from doorward.words import _, phrase, translate
from doorward_tui.cli.advice import name_next_step
from doorward_tui.cli.commands.daemon import report_status
from doorward_tui.cli.commands.replay import replay
from doorward_tui.cli.connection import any_daemon, running_daemon, settled_sources
from doorward_tui.cli.options import Subcommand, SubcommandGroup
from doorward_tui.cli.output import labelled, remark, report, report_table
from doorward_tui.cli.parameters import DURATION, JSON_OBJECT, configured
from doorward_tui.cli.questions import confirm
from doorward_tui.text.terms import term
from doorward_tui.text.wording import duration_text

# For each switch, the value that loosens it and what that allows.
_LOOSENINGS: dict[tuple[Switch, bool], str] = {
    ("enabled", True): phrase("Serve clients"),
    ("read_only", False): phrase("Let clients ask for writes, such as sending messages"),
    ("allow_dangerous", True): phrase("Let clients ask for dangerous calls, such as kicks and running commands"),
}
_VERDICTS = {
    "run": phrase("It would run."),
    "ask": phrase("It would wait for confirmation."),
    "refuse": phrase("It would be refused."),
}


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
        message = _("--for goes with a loosening only: `set {key} {value} --for 15m`.")
        raise click.UsageError(message.format(key=key, value=str(not value).lower()))
    with running_daemon() if seconds else any_daemon() as api:
        before = api.status()
        is_saved_already = before[key] == value and key not in before["unlocks"]
        if effect and (seconds or not is_saved_already):
            confirm(_loosening_question(effect, seconds))
        status = api.set_switch(key, value, seconds)
        report_status(status, _("Done.") if status["running"] else _("Saved for the next start."))
        if key == "allow_dangerous" and value and status["read_only"]:
            remark(_("Next: it has no effect while Doorward is read-only. Run `doorward set read_only false`."))
        elif effect:
            name_next_step(api)


@click.command(cls=Subcommand)
def lockdown() -> None:
    """Turn everything off at once: off, read-only, no dangerous calls."""
    with any_daemon() as api:
        report_status(api.lock_down(), _("Locked down."))


@click.group(cls=SubcommandGroup)
def policy() -> None:
    """See what the policy does with a call, without making it."""


policy.add_command(replay)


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
    facts = {
        _("Source"): found["source"],
        _("Tier"): term(found["tier"] or ""),
        _("Error"): found["error"],
        _("Decided by"): _deciding_key(found["key"], found["line"]),
    }
    reason = translate(found["reason"]).split("\n")
    report(found, _VERDICTS[found["verdict"]], *reason, *labelled(facts, "  ").values())


@policy.command()
@click.argument("client", required=False, shell_complete=configured("clients"))
def tools(client: str | None) -> None:
    """List every tool, and whether CLIENT's scope (or [policy]) lets it through."""
    with any_daemon() as api:
        _let_sources_connect(api)
        found = api.tool_access(client)
    rows = []
    for one in found:
        in_scope = _("yes") if one["allowed"] else _("no: {key}").format(key=one["blocked_by"])
        rows.append([one["source"], one["tool"], term(one["tier"]), in_scope])
    report_table(found, [_("SOURCE"), _("TOOL"), _("TIER"), _("IN SCOPE")], rows, empty=_("There are no tools."))


def _loosening_question(effect: str, seconds: float | None) -> str:
    if seconds:
        return _("{effect}, for {duration}?").format(effect=translate(effect), duration=duration_text(seconds))
    return _("{effect}, from now on?").format(effect=translate(effect))


def _deciding_key(key: str | None, line: int | None) -> str | None:
    if not key:
        return None
    if line:
        return _("{key} (config.toml line {line})").format(key=key, line=line)
    return _("{key} (not in config.toml)").format(key=key)


def _let_sources_connect(api: OperatorApi) -> None:
    if not api.status()["running"]:
        settled_sources(api)
