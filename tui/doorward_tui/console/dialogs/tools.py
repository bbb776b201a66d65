"""Ticking single tools: in a scope that is in force, or for a client that is about to be made."""

from functools import partial

from doorward.api.messages import ToolAccess
from doorward.errors import InvalidInput
from doorward_tui.console.toolkit.dialog import Dialog
from doorward_tui.console.toolkit.keys import Key, movement
from doorward_tui.console.toolkit.lines import Line, Span, cell, column_width, muted, spread
from doorward_tui.console.toolkit.prompt import InlinePrompt
from doorward_tui.console.toolkit.scrolling import RowList, padded
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text.wording import TIER_TONES, has_words


class ToolListDialog(Dialog[list[str]]):
    """Here a tick takes effect only when the list is done."""

    def __init__(self, console: Console, title: str, tools: list[ToolAccess]) -> None:
        super().__init__(console, title)
        self.tools = tools
        self.rows: RowList[ToolAccess] = RowList(lambda tool: (tool["source"], tool["tool"]))
        self.refill("")

    def refill(self, text: str) -> None:
        self.filter = text
        self.rows.fill([tool for tool in self.tools if has_words(text, tool["tool"], tool["tier"], tool["source"])])
        self.redraw()

    def draw(self, width: int, height: int) -> list[Line]:
        name_width = column_width((tool["tool"] for tool in self.tools), 36)

        def render(tool: ToolAccess) -> Line:
            tick = Span("[x] ", "good") if tool["allowed"] else muted("[ ] ")
            name = cell(tool["tool"], name_width, "" if tool["allowed"] else "muted")
            return [
                tick,
                *name,
                *cell(tool["tier"], 9, TIER_TONES[tool["tier"]]),
                muted(tool["source"]),
            ]

        ticked = f"{sum(tool['allowed'] for tool in self.tools)} of {len(self.tools)} ticked"
        blocker = self.rows.selected and self.rows.selected["blocked_by"]
        note = muted(f"Closed by {blocker}") if blocker else Span(f"Filter {self.filter}" * bool(self.filter), "warn")
        room = min(height - 1, len(self.tools))
        return [*padded(self.rows.window(render, width, room), room), spread([note], [muted(ticked)], width)]

    def key_map(self) -> list[Key]:
        tool = self.rows.selected
        return [
            Key("space", "tick", "", lambda: tool and self.tick(tool), decides=True),
            Key(
                "/",
                "filter",
                "",
                lambda: InlinePrompt(self.console, "/", self.filter, "enter keeps", self.refill).ask(),
            ),
            Key(
                "enter",
                "done",
                "",
                lambda: self.finish(sorted({each["tool"] for each in self.tools if each["allowed"]})),
            ),
            Key("escape", "clear filter", "", partial(self.refill, ""), bool(self.filter)),
            self.leave_key(""),
            *movement(self.rows.move, self.page),
        ]

    async def tick(self, tool: ToolAccess) -> None:
        allowed = not tool["allowed"]
        for each in self.tools:  # a list names a tool, whichever source has it
            if each["tool"] == tool["tool"]:
                each["allowed"] = allowed


class LiveToolListDialog(ToolListDialog):
    def __init__(self, console: Console, client: str | None, tools: list[ToolAccess]) -> None:
        super().__init__(console, f"Tools of {client or 'all clients'}", tools)
        self._client = client

    async def tick(self, tool: ToolAccess) -> None:
        blocker, own = tool["blocked_by"], f"clients.{self._client}.tools_" if self._client else "policy.tools_"
        if blocker and not blocker.replace('"', "").startswith(own):
            raise InvalidInput(f"It is closed by {blocker}, not by this list. Change that first.")
        try:
            await self.console.call(self.api.set_tool_access, self._client, tool["tool"], not tool["allowed"])
        finally:
            self.tools = _in_order(await self.console.call(self.api.tool_access, self._client))
            self.refill(self.filter)


async def edit_tools(console: Console, client: str | None) -> None:
    await LiveToolListDialog(console, client, _in_order(await console.call(console.api.tool_access, client))).ask()


async def pick_tools(console: Console, sources: list[str], tiers: list[str]) -> list[str]:
    offered: list[ToolAccess] = [
        {**tool, "allowed": False}
        for tool in _in_order(await console.call(console.api.tool_access))
        if tool["allowed"] and tool["source"] in [*sources, "doorward"] and tool["tier"] in tiers
    ]
    if picked := await ToolListDialog(console, "Tick the tools that it needs", offered).ask():
        return picked
    raise InvalidInput("No tool was ticked. Tick at least one, or give it all tools.")


def _in_order(tools: list[ToolAccess]) -> list[ToolAccess]:
    return sorted(tools, key=lambda tool: tool["source"] == "doorward")  # the built-in ones last
