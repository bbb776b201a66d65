"""`doorward logs`."""

from contextlib import closing, suppress

import click

from doorward.api.client import OperatorApi
from doorward.api.messages import LogLine
from doorward.errors import DaemonUnavailable, StorageError
from doorward.words import _
from doorward_tui.cli.connection import any_daemon, running_daemon
from doorward_tui.cli.options import Subcommand, shared_options
from doorward_tui.cli.output import print_json, remark, say, warn
from doorward_tui.cli.parameters import configured

_MOST_LINES = 200
_COLOURS = {"warning": "yellow", "error": "red"}


@click.command(cls=Subcommand)
@click.argument("source", required=False, shell_complete=configured("bots", "upstreams"))
@click.option("--lines", "-n", type=click.IntRange(1, _MOST_LINES), default=_MOST_LINES, help="The last so many.")
@click.option("--contains", default="", help="Only lines that hold this text.")
@click.option("--level", type=click.Choice(["debug", "info", "warning", "error"]), help="Only this level and above.")
@click.option("--follow", "-f", is_flag=True, help="Go on printing new lines.")
def logs(source: str | None, lines: int, contains: str, level: str | None, follow: bool) -> None:
    """Show the end of the daemon's log, or of a source's, redacted."""
    if follow:
        with running_daemon() as api, suppress(KeyboardInterrupt):
            _follow(api, source, lines, contains, level or "")
        return
    with any_daemon() as api:
        tail = api.logs(source, lines=lines, contains=contains, level=level or "")
    if tail["problem"]:
        raise StorageError(tail["problem"])
    if shared_options().json:
        print_json(tail)
        return
    if tail["truncated"] and lines == _MOST_LINES:
        remark(_("[cut to the last {count} lines or 64 KiB]").format(count=_MOST_LINES))
    _print(tail["lines"])
    if not tail["lines"]:
        remark(_("No line matches.") if contains or level else _("The log is empty."))


def _follow(api: OperatorApi, source: str | None, count: int, contains: str, level: str) -> None:
    """The daemon sends the whole tail again at each change, so the new lines are found by comparing."""
    before: list[LogLine] | None = None
    problem = None
    with closing(api.follow_logs(source, contains=contains, level=level)) as tails:
        for tail in tails:
            if tail["problem"] and tail["problem"] != problem:
                warn(tail["problem"])
            new = tail["lines"][-count:] if before is None else added_lines(before, tail["lines"])
            if before and tail["truncated"] and len(new) == len(tail["lines"]):
                remark(_("[the log grew faster than it can be followed; lines may be missing here]"))
            _print(new)
            before, problem = tail["lines"], tail["problem"]
    raise DaemonUnavailable(_("The daemon has stopped."))


def added_lines(before: list[LogLine], now: list[LogLine]) -> list[LogLine]:
    """What follows the part that two tails of one log share. A last line that has since grown counts as new."""
    for shared in range(min(len(before), len(now)), 0, -1):
        *whole, last = (line["text"] for line in before[-shared:])
        last_now = now[shared - 1]["text"]
        if last_now.startswith(last) and whole == [line["text"] for line in now[: shared - 1]]:
            return now[shared:] if last_now == last else now[shared - 1 :]
    return now


def _print(lines: list[LogLine]) -> None:
    for line in lines:
        if shared_options().json:
            print_json(line)
        else:
            say(line["text"], colour=_COLOURS.get(line["level"]))
