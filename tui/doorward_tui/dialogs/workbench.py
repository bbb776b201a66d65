"""Filling in a call, running it through the gate, and keeping it."""

from contextlib import suppress

from doorward.api.messages import CardField, JsonObject, SavedRequest, WorkbenchResult, WorkbenchTool
from doorward.errors import DoorwardError
from doorward_tui.desk import Desk, Dismissed
from doorward_tui.dialogs.arguments import ArgumentFields
from doorward_tui.dialogs.decisions import Review
from doorward_tui.dialogs.dialog import Confirm, WidePage
from doorward_tui.dialogs.fields import Choice, Text
from doorward_tui.dialogs.form import Form
from doorward_tui.text.wording import as_json
from doorward_tui.widgets.card import field_lines, text_field, value_fields, warning_lines
from doorward_tui.widgets.lines import Line, Span, paragraphs

OPERATOR = "operator"


async def fill_in(desk: Desk, tool: WorkbenchTool, saved: SavedRequest | None = None) -> None:
    """The form comes back after each run, so that a call can be adjusted and run again."""
    arguments = ArgumentFields(tool["schema"], saved["arguments"] if saved else {})

    async def run_it() -> None:
        await run(desk, tool["source"], tool["tool"], arguments.read())
        if arguments.fields:
            raise Dismissed

    async def keep() -> None:
        await _save(desk, tool, arguments.read(), saved)

    title = f"{tool['tool']} on {tool['source']}"
    intro = f"Drafted by {saved['author']}." if saved and saved["author"] != OPERATOR else tool["description"]
    await desk.ask(
        Form(desk, title, arguments.fields, "Run", run_it, intro=intro, busy="Running…", other=("ctrl+s", "Save", keep))
    )


async def run_saved(desk: Desk, saved: SavedRequest) -> None:
    if saved["author"] != OPERATOR:  # a read has no card of its own, so the draft is always shown

        def body(width: int) -> list[Line]:
            warning = warning_lines([f"The client {saved['author']} wrote this. It will run as you."], width)
            return [*warning, *field_lines(saved_fields(saved), width)]

        await desk.ask(Confirm(desk, "Run a client's draft?", body, "Go on"))
    await run(desk, saved["source"], saved["tool"], saved["arguments"])


def saved_fields(saved: SavedRequest) -> list[CardField]:
    call = text_field("Call", f"{saved['tool']} on {saved['source']}")
    return [call, *value_fields(saved["arguments"])]


async def run(desk: Desk, source: str, tool: str, arguments: JsonObject) -> None:
    api = desk.link.api
    result = await desk.call(api.run, source, tool, arguments)
    while card := result["card"]:
        try:
            await desk.ask(Review(desk, card, "Run this call?", "Run"))
            await desk.call(api.approve, card["id"])
        except Dismissed:
            with suppress(DoorwardError):  # it may have expired meanwhile
                await desk.call(api.deny, card["id"], "Cancelled in the workbench.")
            raise
        result = await desk.call(api.run, source, tool, arguments)
    await _show_result(desk, result)


async def _show_result(desk: Desk, result: WorkbenchResult) -> None:
    body = result["body"]
    if result["is_error"] and "error" in body and "message" in body:
        raise DoorwardError(str(body["message"]))
    title = "? Outcome unknown" if body.get("interrupted") else "✕ Failed" if result["is_error"] else "✓ It ran"
    text = as_json(body.get("data", body), 2)
    await desk.ask(WidePage(desk, title, lambda width: paragraphs(text, width, gutter=[Span("│ ", "faint")])))


async def _save(desk: Desk, tool: WorkbenchTool, arguments: JsonObject, saved: SavedRequest | None) -> None:
    name = Text(
        "Name", saved["name"] if saved else "", required=True, hint="It replaces a request of yours with that name."
    )
    kind = Choice("Keep as", ["draft", "favourite"], "favourite" if saved and saved["favourite"] else "draft")

    async def submit() -> None:
        await desk.call(desk.link.api.save_request, name.value, tool["source"], tool["tool"], arguments, bool(kind.at))

    await desk.ask(Form(desk, "Save this request", [name, kind], "Save", submit))
    desk.say("Saved.")
