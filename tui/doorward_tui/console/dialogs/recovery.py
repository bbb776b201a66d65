"""Undoing rows of the record, and taking a backup."""

import json
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

from doorward.api.messages import UndoPlan
from doorward.errors import DoorwardError, InvalidInput
from doorward.paths import DATA_DIR_VARIABLE, Paths
from doorward.words import _, ngettext
from doorward_tui.console.cards import warning_lines
from doorward_tui.console.dialogs.sources import full_path
from doorward_tui.console.toolkit.dialog import ConfirmDialog, PageDialog
from doorward_tui.console.toolkit.document import Document, for_each, stack, wrapped
from doorward_tui.console.toolkit.fields import TextField
from doorward_tui.console.toolkit.form import FormDialog
from doorward_tui.console.toolkit.lines import Span
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text.backups import backup_lines
from doorward_tui.text.undo import plan_heading, plan_verdict, result_text


async def undo(console: Console, ids: list[int]) -> None:
    console.say(_("Asking the bot how things stand…"), "busy")
    plans = await console.call(console.api.plan_undo, ids)
    console.clear_notice()
    possible = [plan["id"] for plan in plans if plan["undo"]]
    if not possible:
        await PageDialog(console, _("Nothing to undo"), partial(_plan_lines, plans)).ask()
        return
    title = ngettext("Undo {count} call?", "Undo {count} calls?", len(possible)).format(count=len(possible))
    await ConfirmDialog(console, title, partial(_plan_lines, plans), _("Undo"), risky=True).ask()
    results = []
    for number, row_id in enumerate(possible, 1):
        console.say(_("Undoing {number} of {total}…").format(number=number, total=len(possible)), "busy")
        results.append(await console.call(console.api.undo, row_id))
    missed = [result_text(result) for result in results if result["outcome"] != "ok"]
    if missed:
        console.clear_notice()
        title = _("Not undone: {count} of {total}.").format(count=len(missed), total=len(results))
        await PageDialog(console, title, partial(warning_lines, missed)).ask()
    elif len(results) == 1:
        console.say(result_text(results[0]))
    else:
        console.say(_("Undid {count} calls.").format(count=len(results)))


def _plan_lines(plans: list[UndoPlan], width: int) -> Document:
    def lines_of(plan: UndoPlan) -> Document:
        tone, sign = ("bold", "↶ ") if plan["undo"] else ("warn", "✕ ")
        return stack(
            wrapped(plan_heading(plan), width, "muted", [], [Span("  ")]),
            wrapped(plan_verdict(plan), width, tone, [Span(sign, tone)], [Span("  ")]),
            warning_lines(plan["warnings"], width),
        )

    return for_each(plans, lines_of)


async def back_up(console: Console) -> None:
    file = TextField(_("File"), time.strftime("~/doorward-%Y%m%d-%H%M%S.zip"), required=True, hint=_("On this host."))

    async def submit() -> Any:
        path = Path(full_path(file.value))
        if path.exists():
            raise InvalidInput(_("{path} exists already. Choose another name.").format(path=path))
        await console.call(console.api.begin_backup, str(path))
        return await console.call(_save_backup, console.api.paths, path)

    intro = _("The config, the record, the tokens and the secrets, in one file that only you can read.")
    saved = await FormDialog(
        console, _("Back up"), [file], _("Back up"), submit, intro=intro, busy=_("Backing up…")
    ).ask()
    lines = backup_lines(saved)
    await PageDialog(
        console, _("Backup"), lambda width: for_each(lines, lambda line: wrapped(line, width, "", []))
    ).ask()


def _save_backup(paths: Paths, target: Path) -> Any:
    done = subprocess.run(
        [sys.executable, "-P", "-m", "doorward.backup", str(target)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        env={**os.environ, DATA_DIR_VARIABLE: str(paths.root)},
        start_new_session=True,  # it finishes even if the SSH link drops
        check=False,
    )
    if done.returncode:
        raise DoorwardError(done.stderr.strip())
    return json.loads(done.stdout)
