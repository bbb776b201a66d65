"""Filling in a call, running it through the gate, and keeping it."""

from contextlib import suppress
from functools import partial

from doorward.api.messages import CardField, JsonObject, SavedRequest, WorkbenchResult, WorkbenchTool
from doorward.errors import DoorwardError
from doorward.words import _
from doorward_tui.console.cards import field_lines, text_field, value_fields, warning_lines
from doorward_tui.console.daemon_link import in_thread
from doorward_tui.console.dialogs.arguments import ArgumentFields
from doorward_tui.console.dialogs.decisions import CardDialog
from doorward_tui.console.toolkit.dialog import ConfirmDialog, DialogDismissed, WidePageDialog
from doorward_tui.console.toolkit.document import Document, paragraphs, stack
from doorward_tui.console.toolkit.fields import ChoiceField, TextField
from doorward_tui.console.toolkit.form import FormDialog
from doorward_tui.console.toolkit.lines import Span
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text.wording import as_json

OPERATOR = "operator"
_REASON = "Cancelled in the workbench."  # a denial's reason is for the caller, so it stays English


async def fill_in(console: Console, tool: WorkbenchTool, saved: SavedRequest | None = None) -> None:
    """The form comes back after each run, so that a call can be adjusted and run again."""
    arguments = ArgumentFields(tool["schema"], saved["arguments"] if saved else {})

    async def run_it() -> None:
        await run(console, tool["source"], tool["tool"], arguments.read())
        if arguments.fields:
            raise DialogDismissed  # which leaves the form open

    async def keep() -> None:
        await _save(console, tool, arguments.read(), saved)

    title = _("{tool} on {source}").format(tool=tool["tool"], source=tool["source"])
    intro = tool["description"]
    if saved and saved["author"] != OPERATOR:
        intro = _("Drafted by {author}.").format(author=saved["author"])
    await FormDialog(
        console,
        title,
        arguments.fields,
        _("Run"),
        run_it,
        intro=intro,
        busy=_("Running…"),
        other=("ctrl+s", _("Save"), keep),
    ).ask()


async def run_saved(console: Console, saved: SavedRequest) -> None:
    if saved["author"] != OPERATOR:  # a read has no card of its own, so the draft is always shown
        warning = _("The client {author} wrote this. It will run as you.").format(author=saved["author"])
        fields = await in_thread(partial(saved_fields, saved))

        def body(width: int) -> Document:
            return stack(warning_lines([warning], width), field_lines(fields, width))

        await ConfirmDialog(console, _("Run a client's draft?"), body, _("Go on")).ask()
    await run(console, saved["source"], saved["tool"], saved["arguments"])


def saved_fields(saved: SavedRequest, indent: int | None = 2) -> list[CardField]:
    call = text_field(_("Call"), _("{tool} on {source}").format(tool=saved["tool"], source=saved["source"]))
    return [call, *value_fields(saved["arguments"], indent)]


async def run(console: Console, source: str, tool: str, arguments: JsonObject) -> None:
    await _show_result(console, await run_with_confirmation(console, source, tool, arguments))


async def run_with_confirmation(console: Console, source: str, tool: str, arguments: JsonObject) -> WorkbenchResult:
    api = console.api
    result = await console.call(api.run, source, tool, arguments)
    while result["card"]:
        card = result["card"]
        try:
            await CardDialog(console, card, _("Run this call?"), _("Run")).ask()
            await console.call(api.approve, card["id"])
        except DialogDismissed:
            with suppress(DoorwardError):  # it may have expired meanwhile
                await console.call(api.deny, card["id"], _REASON)
            raise
        result = await console.call(api.run, source, tool, arguments)
    return result


async def _show_result(console: Console, result: WorkbenchResult) -> None:
    body = result["body"]
    if result["is_error"] and "error" in body and "message" in body:
        raise DoorwardError(str(body["message"]))
    if body.get("interrupted"):
        title = "? " + _("Outcome unknown")
    elif result["is_error"]:
        title = "✕ " + _("Failed")
    else:
        title = "✓ " + _("It ran")
    text = await in_thread(partial(as_json, body.get("data", body), 2))  # indenting a large result is slow
    await WidePageDialog(console, title, lambda width: paragraphs(text, width, gutter=[Span("│ ", "faint")])).ask()


async def _save(console: Console, tool: WorkbenchTool, arguments: JsonObject, saved: SavedRequest | None) -> None:
    name = TextField(
        _("Name"),
        saved["name"] if saved else "",
        required=True,
        hint=_("It replaces a request of yours with that name."),
    )
    kind = ChoiceField(
        _("Keep as"),
        {"draft": _("draft"), "favourite": _("favourite")},
        "favourite" if saved and saved["favourite"] else "draft",
    )

    async def submit() -> None:
        await console.call(console.api.save_request, name.value, tool["source"], tool["tool"], arguments, bool(kind.at))

    await FormDialog(console, _("Save this request"), [name, kind], _("Save"), submit).ask()
    console.say(_("Saved."))
