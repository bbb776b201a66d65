"""Filling in a call, running it through the gate, and keeping it."""

from contextlib import suppress

from doorward.api.messages import CardField, JsonObject, SavedRequest, WorkbenchResult, WorkbenchTool
from doorward.errors import DoorwardError
from doorward_tui.console.cards import field_lines, text_field, value_fields, warning_lines
from doorward_tui.console.dialogs.arguments import ArgumentFields
from doorward_tui.console.dialogs.decisions import CardDialog
from doorward_tui.console.toolkit.dialog import ConfirmDialog, DialogDismissed, WidePageDialog
from doorward_tui.console.toolkit.fields import ChoiceField, TextField
from doorward_tui.console.toolkit.form import FormDialog
from doorward_tui.console.toolkit.lines import Line, Span, paragraphs
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text.wording import as_json

OPERATOR = "operator"


async def fill_in(console: Console, tool: WorkbenchTool, saved: SavedRequest | None = None) -> None:
    """The form comes back after each run, so that a call can be adjusted and run again."""
    arguments = ArgumentFields(tool["schema"], saved["arguments"] if saved else {})

    async def run_it() -> None:
        await run(console, tool["source"], tool["tool"], arguments.read())
        if arguments.fields:
            raise DialogDismissed

    async def keep() -> None:
        await _save(console, tool, arguments.read(), saved)

    title = f"{tool['tool']} on {tool['source']}"
    intro = f"Drafted by {saved['author']}." if saved and saved["author"] != OPERATOR else tool["description"]
    await FormDialog(
        console, title, arguments.fields, "Run", run_it, intro=intro, busy="Running…", other=("ctrl+s", "Save", keep)
    ).ask()


async def run_saved(console: Console, saved: SavedRequest) -> None:
    if saved["author"] != OPERATOR:  # a read has no card of its own, so the draft is always shown

        def body(width: int) -> list[Line]:
            warning = warning_lines([f"The client {saved['author']} wrote this. It will run as you."], width)
            return [*warning, *field_lines(saved_fields(saved), width)]

        await ConfirmDialog(console, "Run a client's draft?", body, "Go on").ask()
    await run(console, saved["source"], saved["tool"], saved["arguments"])


def saved_fields(saved: SavedRequest) -> list[CardField]:
    call = text_field("Call", f"{saved['tool']} on {saved['source']}")
    return [call, *value_fields(saved["arguments"])]


async def run(console: Console, source: str, tool: str, arguments: JsonObject) -> None:
    api = console.api
    result = await console.call(api.run, source, tool, arguments)
    while card := result["card"]:
        try:
            await CardDialog(console, card, "Run this call?", "Run").ask()
            await console.call(api.approve, card["id"])
        except DialogDismissed:
            with suppress(DoorwardError):  # it may have expired meanwhile
                await console.call(api.deny, card["id"], "Cancelled in the workbench.")
            raise
        result = await console.call(api.run, source, tool, arguments)
    await _show_result(console, result)


async def _show_result(console: Console, result: WorkbenchResult) -> None:
    body = result["body"]
    if result["is_error"] and "error" in body and "message" in body:
        raise DoorwardError(str(body["message"]))
    title = "? Outcome unknown" if body.get("interrupted") else "✕ Failed" if result["is_error"] else "✓ It ran"
    text = as_json(body.get("data", body), 2)
    await WidePageDialog(console, title, lambda width: paragraphs(text, width, gutter=[Span("│ ", "faint")])).ask()


async def _save(console: Console, tool: WorkbenchTool, arguments: JsonObject, saved: SavedRequest | None) -> None:
    name = TextField(
        "Name", saved["name"] if saved else "", required=True, hint="It replaces a request of yours with that name."
    )
    kind = ChoiceField("Keep as", ["draft", "favourite"], "favourite" if saved and saved["favourite"] else "draft")

    async def submit() -> None:
        await console.call(console.api.save_request, name.value, tool["source"], tool["tool"], arguments, bool(kind.at))

    await FormDialog(console, "Save this request", [name, kind], "Save", submit).ask()
    console.say("Saved.")
