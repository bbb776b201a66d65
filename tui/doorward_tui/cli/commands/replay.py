"""`doorward policy replay`."""

import sys
from typing import BinaryIO

import click

from doorward.api.messages import ReplayReport
from doorward.errors import DaemonUnavailable, InvalidInput
from doorward.times import parse_moment
from doorward.words import _, translate
from doorward_tui.cli.connection import any_daemon, settled_sources
from doorward_tui.cli.options import Subcommand, shared_options
from doorward_tui.cli.output import remark, report, report_table, say
from doorward_tui.cli.parameters import ParsedValue
from doorward_tui.text.replay import change_text, replay_progress, replay_summary

_PROGRESS_STEP = 0.1  # between lines, where there is no terminal to write over


@click.command(cls=Subcommand)
@click.argument("file", type=click.File("rb"))
@click.option(
    "--since", type=ParsedValue("time", parse_moment), default="7d", help="From this time on, like 2h or 2027-01-31."
)
@click.option("--limit", type=click.IntRange(0, 100_000), default=50, help="List at most this many calls of each kind.")
@click.option("--ignore-switches", is_flag=True, help="Judge as if enabled, writes and dangerous calls were all on.")
def replay(file: BinaryIO, since: float, limit: int, ignore_switches: bool) -> None:
    """Run the recorded calls through a draft config, and list those that would have gone differently.

    FILE is a whole config, or only [[rules]] to add to the one in force. Nothing is changed or sent. Without --since,
    it takes the last 7 days.
    """
    try:
        draft = file.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidInput(_("{file} is not UTF-8 text. Save it again as UTF-8.").format(file=file.name)) from None
    shown = 0.0
    with any_daemon() as api:
        if not api.status()["running"]:
            settled_sources(api)
        for found in api.replay(draft, since, most=limit, ignore_switches=ignore_switches):
            if sys.stderr.isatty():
                line = "" if found["finished"] else replay_progress(found)
                click.echo(f"\r\x1b[K{line}", nl=False, err=True)
            elif not found["finished"] and found["progress"] >= shown:
                remark(replay_progress(found))
                shown = found["progress"] + _PROGRESS_STEP
            if found["finished"]:
                _print_report(found)
                return
    raise DaemonUnavailable(_("The daemon stopped before the replay was done."))


def _print_report(found: ReplayReport) -> None:
    if shared_options().json:
        report({key: value for key, value in found.items() if key not in ("finished", "progress")})
        return
    if found["differences"]:
        listed = sorted(found["differences"], key=lambda each: each["would"] == "unknown")
        rows = ([str(each["id"]), each["client"] or "", change_text(each), each["summary"]] for each in listed)
        report_table(None, [_("ID"), _("CLIENT"), _("CHANGE"), _("CALL")], rows, empty="")
        left_out = found["changed"] + found["unjudged"] - len(listed)
        if left_out:
            say(_("... and {count:,} more. --limit lists them.").format(count=left_out))
        say()
    for reason in found["reasons"]:
        say(f"{reason['count']:>7,}  {change_text(reason)}: {translate(reason['reason'])}")
    say(replay_summary(found), bold=True)
