"""Ticking single tools: in a scope that is in force, or for a client that is about to be made."""

import time
from functools import partial

from doorward.api.messages import ToolAccess
from doorward.defaults import USE_SECONDS
from doorward.errors import DoorwardError, InvalidInput
from doorward.words import _, ngettext
from doorward_tui.console.toolkit.dialog import Dialog
from doorward_tui.console.toolkit.keys import Key, movement
from doorward_tui.console.toolkit.lines import Line, Span, cell, column_width, muted, spread
from doorward_tui.console.toolkit.prompt import InlinePrompt
from doorward_tui.console.toolkit.scrolling import RowList, padded
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text.terms import term
from doorward_tui.text.wording import TIER_TONES, has_words


class ToolListDialog(Dialog[list[str]]):
    """Here a tick takes effect only when the list is done."""

    def __init__(self, console: Console, title: str, tools: list[ToolAccess], uses: dict[str, int]) -> None:
        super().__init__(console, title)
        self._uses = uses
        self.tools = tools
        self.rows: RowList[ToolAccess] = RowList(lambda tool: (tool["source"], tool["tool"]))
        self.refill("")

    def refill(self, text: str) -> None:
        self.filter = text
        self.rows.fill([tool for tool in self.tools if has_words(text, tool["tool"], tool["tier"], tool["source"])])
        self.redraw()

    def draw(self, width: int, height: int) -> list[Line]:
        name_width = column_width((tool["tool"] for tool in self.tools), min(36, width - 18))
        source_width = column_width((tool["source"] for tool in self.tools), 0 if self.is_on_phone else 12)

        def render(tool: ToolAccess) -> Line:
            tick = Span("[x] ", "good") if tool["allowed"] else muted("[ ] ")
            name = cell(tool["tool"], name_width, "" if tool["allowed"] else "muted")
            return [
                tick,
                *name,
                *cell(term(tool["tier"]), 9, TIER_TONES[tool["tier"]]),
                *cell(tool["source"], source_width, "muted"),
                Span("" if self.is_on_phone else self._use_text(tool)),
            ]

        ticked = _("{count} of {total} ticked").format(
            count=sum(tool["allowed"] for tool in self.tools), total=len(self.tools)
        )
        blocker = self.rows.selected and self.rows.selected["blocked_by"]
        note = muted(_("Uses are of the last 7 days."))
        if self.is_on_phone and self.rows.selected:  # what its row has no room for
            note = muted(f"{self.rows.selected['source']}  {self._use_text(self.rows.selected)}")
        if blocker:
            note = muted(_("Closed by {blocker}").format(blocker=blocker))
        elif self.filter:
            note = Span(_("Filter {filter}").format(filter=self.filter), "warn")
        room = min(height - 1, len(self.tools))
        return [*padded(self.rows.window(render, width, room), room), spread([note], [muted(ticked)], width)]

    def _use_text(self, tool: ToolAccess) -> str:
        count = self._uses.get(tool["tool"], 0)
        return ngettext("{count:,} use", "{count:,} uses", count).format(count=count) if count else ""

    def key_map(self) -> list[Key]:
        tool = self.rows.selected
        return [
            Key("space", _("tick"), "", lambda: tool and self.tick(tool), decides=True),
            Key("/", _("filter"), "", self._type_filter),
            Key("enter", _("done"), "", self._finish_with_ticked),
            Key("escape", _("clear filter"), "", partial(self.refill, ""), bool(self.filter)),
            self.leave_key(_("close")),
            *movement(self.rows.move, self.page),
        ]

    async def _type_filter(self) -> None:
        await InlinePrompt(self.console, "/", self.filter, _("keep"), self.refill).ask()

    def _finish_with_ticked(self) -> None:
        self.finish(sorted({tool["tool"] for tool in self.tools if tool["allowed"]}))

    async def tick(self, tool: ToolAccess) -> None:
        allowed = not tool["allowed"]
        for each in self.tools:  # a list names a tool, whichever source has it
            if each["tool"] == tool["tool"]:
                each["allowed"] = allowed


class LiveToolListDialog(ToolListDialog):
    """Here each tick goes to the daemon at once."""

    def __init__(self, console: Console, client: str | None, tools: list[ToolAccess], uses: dict[str, int]) -> None:
        title = _("Tools of {name}").format(name=client) if client else _("Tools of all clients")
        super().__init__(console, title, tools, uses)
        self._client = client

    async def tick(self, tool: ToolAccess) -> None:
        blocker = tool["blocked_by"]
        # How the config keys of this scope's own two lists begin.
        own = f"clients.{self._client}.tools_" if self._client else "policy.tools_"
        if blocker and not blocker.replace('"', "").startswith(own):
            raise InvalidInput(
                _("It is closed by {blocker}, not by this list. Change that first.").format(blocker=blocker)
            )
        try:
            await self.console.call(self.api.set_tool_access, self._client, tool["tool"], not tool["allowed"])
        finally:
            self.tools = _in_order(await self.console.call(self.api.tool_access, self._client))
            self.refill(self.filter)


async def edit_tools(console: Console, client: str | None) -> None:
    tools = _in_order(await console.call(console.api.tool_access, client))
    await LiveToolListDialog(console, client, tools, await _recent_uses(console, client)).ask()


async def pick_tools(console: Console, sources: list[str], tiers: list[str]) -> list[str]:
    offered: list[ToolAccess] = [
        {**tool, "allowed": False}
        for tool in _in_order(await console.call(console.api.tool_access))
        if tool["allowed"] and tool["source"] in [*sources, "doorward"] and tool["tier"] in tiers
    ]
    picked = await ToolListDialog(
        console, _("Tick the tools that it needs"), offered, await _recent_uses(console)
    ).ask()
    if picked:
        return picked
    raise InvalidInput(_("No tool was ticked. Tick at least one, or give it all tools."))


async def _recent_uses(console: Console, client: str | None = None) -> dict[str, int]:
    try:
        return await console.call(console.api.tool_uses, time.time() - USE_SECONDS, client)
    except DoorwardError:  # closing a tool must work whatever has become of the record
        return {}


def _in_order(tools: list[ToolAccess]) -> list[ToolAccess]:
    return sorted(tools, key=lambda tool: tool["source"] == "doorward")  # the built-in ones last
