"""A bot's open requests, and turning its extras on."""

from functools import partial

from doorward.api.messages import JsonObject
from doorward.errors import DoorwardError
from doorward.words import _
from doorward_tui.console.cards import field_lines, text_field
from doorward_tui.console.dialogs.sources import full_path
from doorward_tui.console.dialogs.workbench import run_with_confirmation
from doorward_tui.console.toolkit.dialog import Dialog
from doorward_tui.console.toolkit.document import first_lines, paragraphs
from doorward_tui.console.toolkit.fields import ChoiceField, TextField
from doorward_tui.console.toolkit.form import FormDialog
from doorward_tui.console.toolkit.keys import Key, movement
from doorward_tui.console.toolkit.lines import BLANK, Line, Span, cell, muted
from doorward_tui.console.toolkit.prompt import InlinePrompt
from doorward_tui.console.toolkit.scrolling import RowList, padded
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text.extras import extra_descriptions
from doorward_tui.text.wording import clock

_DETAIL_LINES = 5


class RequestsDialog(Dialog[None]):
    """It makes the operator's own calls, so the switches, rules and record apply as in the workbench."""

    DEFAULT_CLASSES = "roomy"

    def __init__(self, console: Console, bot: str) -> None:
        super().__init__(console, _("Requests to {name}").format(name=bot))
        self._bot = bot
        self._rows: RowList[JsonObject] = RowList(lambda request: (request["flag"], request["request_type"]))
        self._count = 0

    async def load(self) -> None:
        requests: list[JsonObject] = []
        offset = 0
        while offset is not None:
            page = await self._call("list_requests", {"offset": offset, "limit": 1000})
            requests += page["data"]
            offset = page["next_offset"]
        self._rows.fill(requests)
        self._count = len(requests)
        self.redraw()

    def draw(self, width: int, height: int) -> list[Line]:
        request = self._rows.selected
        if request is None:
            return first_lines(paragraphs(_("No friend or join request is open."), width), height)
        column = (width - 14) // 3

        def render(each: JsonObject) -> Line:
            if self.is_on_phone:
                return [*cell(_who(each), width // 2, "bold"), Span(_wish(each))]
            return [
                *cell(clock(each["time"]), 12, "muted"),
                *cell(_who(each), column, "bold"),
                *cell(_wish(each), column),
                muted(each.get("comment", "")),
            ]

        room = max(1, min(height - _DETAIL_LINES - 1, self._count))
        fields = [text_field(_("From"), _who(request)), text_field(_("Wants"), _wish(request))]
        if request.get("comment"):
            fields.append(text_field(_("Comment"), request["comment"]))
        details = first_lines(field_lines(fields, width), _DETAIL_LINES)
        return [*padded(self._rows.window(render, width, room), room), BLANK, *padded(details, _DETAIL_LINES)]

    def key_map(self) -> list[Key]:
        request = self._rows.selected
        answer = partial(self._answer_request, request or {})
        return [
            Key("a", _("accept"), "", partial(answer, approve=True), bool(request), decides=True),
            Key("d", _("refuse"), "", partial(answer, approve=False), bool(request), decides=True),
            Key("r", _("refresh"), "", self.load),
            self.leave_key(_("close")),
            *movement(self._rows.move, self.page),
        ]

    async def _answer_request(self, request: JsonObject, *, approve: bool) -> None:
        arguments = {"flag": request["flag"], "approve": approve}
        if request["request_type"] == "group":
            arguments["type"] = request["type"]
            if not approve:
                prompt = InlinePrompt(self.console, _("Reason shown to them:"), "", _("refuse"))
                arguments["reason"] = await prompt.ask()
        try:
            await self._call(f"handle_{request['request_type']}_request", arguments)
        finally:
            await self.load()
        self.console.say(_("Accepted.") if approve else _("Refused."))

    async def _call(self, tool: str, arguments: JsonObject) -> JsonObject:
        result = await run_with_confirmation(self.console, self._bot, tool, arguments)
        if result["is_error"]:
            raise DoorwardError(str(result["body"].get("message") or _("Outcome unknown")))
        return result["body"]


def _named(name: str | None, key: str) -> str:
    return f"{key} {name}" if name else key  # the id first, so that a long name cannot push it out of sight


def _who(request: JsonObject) -> str:
    if "invited_by" in request:
        return _("a guest of {user}").format(user=request["invited_by"])
    return _named(request.get("user_name"), request.get("user_id", "?"))


def _wish(request: JsonObject) -> str:
    if request["request_type"] == "friend":
        return _("to be a friend")
    group = _named(request.get("group_name"), request["group_id"])
    if request["type"] == "invitation":
        return _("the bot in {group}").format(group=group)
    return _("to join {group}").format(group=group)


async def show_requests(console: Console, bot: str) -> None:
    dialog = RequestsDialog(console, bot)
    await dialog.load()
    await dialog.ask()


async def edit_extras(console: Console, bot: str) -> None:
    current = await console.call(console.api.bot_extras, bot)
    switches = {}
    for extra, (label, description) in extra_descriptions().items():
        hint = description
        if extra not in current["served"]:
            hint = _("This bot cannot serve it, so no client would see it.")
        state = "on" if extra in current["extras"] else "off"
        switches[extra] = ChoiceField(label, {"off": _("off"), "on": _("on")}, state, hint=hint)
    folder = TextField(
        _("Image folder"),
        current["image_folder"] or "",
        example=_("none"),
        hint=_("With images on, clients can ask to send the pictures in it."),
    )

    async def submit() -> None:
        extras = [extra for extra, switch in switches.items() if switch.value == "on"]
        path = folder.value
        if path and path != current["image_folder"]:
            path = full_path(path)
        await console.call(console.api.set_bot_extras, bot, extras, path or None)

    title = _("Extras of {name}").format(name=bot)
    await FormDialog(console, title, [*switches.values(), folder], _("Save"), submit).ask()
    console.say(_("Saved. Clients see the change at once."))
