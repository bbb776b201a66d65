"""The operator's own calls: saved requests first, then every tool of every source."""

from functools import partial
from typing import NamedTuple

from doorward.api.messages import SavedRequest, Topic, WorkbenchTool
from doorward.errors import DoorwardError, NotFound
from doorward_tui.console.cards import field_lines, text_field
from doorward_tui.console.dialogs.workbench import OPERATOR, fill_in, run_saved, saved_fields
from doorward_tui.console.toolkit.dialog import ConfirmDialog
from doorward_tui.console.toolkit.keys import Key, movement
from doorward_tui.console.toolkit.lines import Line, Span, brief, cell, column_width, muted, rule
from doorward_tui.console.toolkit.panel import Panel
from doorward_tui.console.toolkit.scrolling import RowList, padded
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text.wording import TIER_TONES

_ADVICE = "Here you run a source's tools yourself, through the same gate. Add a source in 6 Sources."


class WorkbenchRow(NamedTuple):
    heading: str = ""
    tool: WorkbenchTool | None = None
    saved: SavedRequest | None = None

    @property
    def identity(self) -> object:
        return self.saved["id"] if self.saved else self.tool and (self.tool["source"], self.tool["tool"])


class WorkbenchPanel(Panel):
    def __init__(self, console: Console) -> None:
        super().__init__(console)
        self._tools: list[WorkbenchTool] | None = None
        self._saved: list[SavedRequest] = []
        self._rows: RowList[WorkbenchRow] = RowList(lambda entry: entry.identity)
        self._is_loading = False

    def activated(self) -> None:
        if self.display and not self._is_loading:
            self._is_loading = True
            self.restart(self._load)

    def daemon_changed(self, topic: Topic) -> None:
        if topic in ("status", "history") and not self.console.dialogs:  # a client's new draft shows only as a call
            self.activated()

    def refill(self) -> None:
        saved = sorted(self._saved, key=lambda each: (not each["favourite"], -each["saved_at"]))
        sections = {
            "Saved": [
                WorkbenchRow(saved=each) for each in saved if self.matches(each["name"], each["tool"], each["author"])
            ]
        }
        for tool in self._tools or ():
            if self.matches(tool["tool"], tool["source"], tool["tier"]):
                sections.setdefault(f"Tools of {tool['source']}", []).append(WorkbenchRow(tool=tool))
        self._rows.fill(
            [entry for title, found in sections.items() if found for entry in (WorkbenchRow(title), *found)]
        )

    def draw(self, width: int, height: int) -> list[Line]:
        top = self.filter_rows()
        if (entry := self._rows.selected) is None:
            return [] if self._tools is None else [*top, *self.empty("No tools to run.", _ADVICE, width)]
        below = min(height // 4 + 1, 8)
        names = [*(tool["tool"] for tool in self._tools or ()), *(saved["name"] for saved in self._saved)]
        render = partial(_entry_row, name_width=column_width(names, width // 3 + 4) + 1, width=width - 1)
        top += self._rows.window(render, width, height - below - len(top))
        fields = saved_fields(entry.saved) if entry.saved else []
        fields += [text_field("Does", entry.tool["description"])] if entry.tool else []
        details = field_lines([{**field, "text": field["text"][: width * below]} for field in fields[:below]], width)
        return [*padded(top, height - below), rule([], width), *brief(details, below - 1)]

    def key_map(self) -> list[Key]:
        _, tool, saved = self._rows.selected or WorkbenchRow()
        is_own = bool(saved and saved["author"] == OPERATOR)
        return [
            Key(
                "enter",
                "fill in",
                "Fill in this tool's form; ctrl+s there saves it",
                lambda: tool and fill_in(self.console, tool),
                bool(tool),
            ),
            Key(
                "enter", "run", "Run this saved request", lambda: saved and run_saved(self.console, saved), bool(saved)
            ),
            Key("e", "edit", "Edit this saved request", lambda: saved and self._edit(saved), bool(saved)),
            Key("f", "favourite", "Make it a favourite, or a draft again", lambda: saved and self._star(saved), is_own),
            Key("x", "delete", "Delete it", lambda: saved and self._delete(saved), bool(saved)),
            *self.filter_keys(),
            *movement(self._rows.move, self.page),
        ]

    async def _load(self) -> None:
        try:
            tools = await self.console.call(self.api.workbench_tools)
            self._tools, self._saved = tools, await self.console.call(self.api.saved_requests)
        except DoorwardError as error:
            if not self.daemon.is_lost:
                self.console.say(error.message, "error")
        finally:
            self._is_loading = False
        self.refill()
        self.console.redraw()

    async def _edit(self, saved: SavedRequest) -> None:
        for tool in self._tools or ():
            if (tool["source"], tool["tool"]) == (saved["source"], saved["tool"]):
                return await fill_in(self.console, tool, saved)
        raise NotFound(f"{saved['source']} does not offer {saved['tool']} now.")

    async def _star(self, saved: SavedRequest) -> None:
        call = saved["source"], saved["tool"], saved["arguments"]
        await self.console.call(self.api.save_request, saved["name"], *call, not saved["favourite"])
        await self._load()

    async def _delete(self, saved: SavedRequest) -> None:
        await ConfirmDialog(
            self.console, f"Delete {saved['name']}?", partial(field_lines, saved_fields(saved)), "Delete"
        ).ask()
        await self.console.call(self.api.delete_request, saved["id"])
        await self._load()


def _entry_row(entry: WorkbenchRow, name_width: int, width: int) -> Line:
    if saved := entry.saved:
        kind = cell("★ favourite" if saved["favourite"] else "draft", 12, "warn" if saved["favourite"] else "muted")
        author = [] if saved["author"] == OPERATOR else [Span(f"by {saved['author']} ", "warn")]
        return [*cell(saved["name"], name_width), *kind, *author, muted(f"{saved['tool']} on {saved['source']}")]
    if tool := entry.tool:
        return [
            *cell(tool["tool"], name_width),
            *cell(tool["tier"], 12, TIER_TONES[tool["tier"]]),
            muted(tool["description"]),
        ]
    return rule([Span(entry.heading, "bold")], width)
