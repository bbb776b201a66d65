"""`doorward undo`."""

import click

from doorward.api.messages import UndoPlan, UndoResult
from doorward.errors import DoorwardError
from doorward.words import _, ngettext, translate
from doorward_tui.cli.connection import any_daemon, settled_sources
from doorward_tui.cli.options import Subcommand
from doorward_tui.cli.output import report, say, warn
from doorward_tui.cli.questions import confirm
from doorward_tui.text.undo import plan_heading, plan_verdict, result_text


@click.command(cls=Subcommand)
@click.argument("ids", metavar="ID...", type=click.IntRange(1, 2**62), nargs=-1, required=True)
@click.option("--dry-run", is_flag=True, help="Only show what it would do.")
def undo(ids: tuple[int, ...], dry_run: bool) -> None:
    """Reverse a send, a mute, a card, a group's name or an admin change, even during a lockdown.

    Each ID is a row of `doorward history`. It shows what it will do and asks, and refuses a call whose effect has been
    changed since.
    """
    with any_daemon() as api:
        if not api.status()["running"]:
            settled_sources(api)
        plans = api.plan_undo(list(ids))
        for plan in plans:
            _print_plan(plan)
        if dry_run:
            report(plans)
            return
        count = sum(plan["undo"] is not None for plan in plans)
        if count:
            confirm(ngettext("Undo {count} call?", "Undo {count} calls?", count).format(count=count))
        results = []
        try:
            for plan in plans:
                if plan["undo"] is None:
                    results.append(
                        UndoResult(id=plan["id"], outcome="refused", call_id=None, message=plan["refusal"] or "")
                    )
                    continue
                results.append(api.undo(plan["id"]))
                say(result_text(results[-1]), colour=None if results[-1]["outcome"] == "ok" else "red")
        finally:
            if results:
                report(results)
    missed = sum(result["outcome"] != "ok" for result in results)
    if missed:
        raise DoorwardError(_("Not undone: {count} of {total}.").format(count=missed, total=len(results)))


def _print_plan(plan: UndoPlan) -> None:
    say(plan_heading(plan), bold=True)
    say(f"  {plan_verdict(plan)}", colour=None if plan["undo"] else "yellow")
    for warning in plan["warnings"]:
        warn(translate(warning))
