"""The operator's own calls: saved requests first, then every tool of every source."""

from functools import partial
from typing import NamedTuple

from doorward.api.messages import SavedRequest, Topic, WorkbenchTool
from doorward.errors import DoorwardError, NotFound
from doorward.words import _
from doorward_tui.console.cards import field_lines, text_field
from doorward_tui.console.daemon_link import in_thread
from doorward_tui.console.dialogs.workbench import OPERATOR, fill_in, run_saved, saved_fields
from doorward_tui.console.toolkit.dialog import ConfirmDialog
from doorward_tui.console.toolkit.document import (
    brief,
)
from doorward_tui.console.toolkit.keys import Key, movement
from doorward_tui.console.toolkit.lines import Line, Span, cell, column_width, muted, rule
from doorward_tui.console.toolkit.panel import Panel
from doorward_tui.console.toolkit.scrolling import RowList, padded
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text.terms import term
from doorward_tui.text.wording import TIER_TONES


class WorkbenchRow(NamedTuple):
    heading: str = ""
    tool: WorkbenchTool | None = None
    saved: SavedRequest | None = None

    @property
    def identity(self) -> object:
        if self.saved:
            return self.saved["id"]
        if self.tool:
            return self.tool["source"], self.tool["tool"]
        return None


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
            _("Saved"): [
                WorkbenchRow(saved=each) for each in saved if self.matches(each["name"], each["tool"], each["author"])
            ]
        }
        for tool in self._tools or ():
            if self.matches(tool["tool"], tool["source"], tool["tier"]):
                sections.setdefault(_("Tools of {source}").format(source=tool["source"]), []).append(
                    WorkbenchRow(tool=tool)
                )
        self._rows.fill(
            [entry for title, found in sections.items() if found for entry in (WorkbenchRow(title), *found)]
        )

    def draw(self, width: int, height: int) -> list[Line]:
        top = self.filter_rows()
        if self._tools is None:  # not loaded yet
            return []
        entry = self._rows.selected
        if entry is None:
            advice = _("Here you run a source's tools yourself, through the same gate. Add a source in 6 Sources.")
            return [*top, *self.empty(_("No tools to run."), advice, width)]
        below = min(height // 4 + 1, 8)
        names = [*(tool["tool"] for tool in self._tools or ()), *(saved["name"] for saved in self._saved)]
        longest = width - 17 if self.is_on_phone else width // 3 + 4
        render = partial(_entry_row, name_width=column_width(names, longest) + 1, width=width - 1)
        top += self._rows.window(render, width, height - below - len(top))
        fields = saved_fields(entry.saved, indent=None) if entry.saved else []
        if entry.tool:
            fields.append(text_field(_("Does"), entry.tool["description"]))
        # Only a glimpse fits here. The form has the rest.
        details = field_lines(
            [text_field(field["label"], field["text"][: width * below]) for field in fields[:below]], width
        )
        return [*padded(top, height - below), rule([], width), *brief(details, below - 1)]

    def key_map(self) -> list[Key]:
        _heading, tool, saved = self._rows.selected or WorkbenchRow()
        is_own = bool(saved and saved["author"] == OPERATOR)
        return [
            Key(
                "enter",
                _("fill in"),
                _("Fill in this tool's form, to run or save it"),
                lambda: tool and fill_in(self.console, tool),
                bool(tool),
            ),
            Key(
                "enter",
                _("run"),
                _("Run this saved request"),
                lambda: saved and run_saved(self.console, saved),
                bool(saved),
            ),
            Key("e", _("edit"), _("Edit this saved request"), lambda: saved and self._edit(saved), bool(saved)),
            Key(
                "f",
                _("favourite"),
                _("Make it a favourite, or a draft again"),
                lambda: saved and self._star(saved),
                is_own,
            ),
            Key("x", _("delete"), _("Delete it"), lambda: saved and self._delete(saved), bool(saved)),
            *self.filter_keys(),
            *movement(self._rows.move, self.page),
        ]

    async def _load(self) -> None:
        try:
            tools = await self.console.call(self.api.workbench_tools)
            self._tools = tools
            self._saved = await self.console.call(self.api.saved_requests)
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
        raise NotFound(_("{source} does not offer {tool} now.").format(source=saved["source"], tool=saved["tool"]))

    async def _star(self, saved: SavedRequest) -> None:
        call = saved["source"], saved["tool"], saved["arguments"]
        await self.console.call(self.api.save_request, saved["name"], *call, not saved["favourite"])
        await self._load()

    async def _delete(self, saved: SavedRequest) -> None:
        fields = await in_thread(partial(saved_fields, saved))
        await ConfirmDialog(
            self.console, _("Delete {name}?").format(name=saved["name"]), partial(field_lines, fields), _("Delete")
        ).ask()
        await self.console.call(self.api.delete_request, saved["id"])
        await self._load()


def _entry_row(entry: WorkbenchRow, name_width: int, width: int) -> Line:
    _heading, tool, saved = entry
    has_notes = width - name_width > 24
    if saved:
        row = cell(saved["name"], name_width)
        kind = Span("★ " + _("favourite"), "warn") if saved["favourite"] else muted(_("draft"))
        if not has_notes:
            return [*row, kind]
        row += cell(kind.text, 12, kind.tone)
        if saved["author"] != OPERATOR:
            row += [Span(_("by {author}").format(author=saved["author"]), "warn"), Span(" ")]
        return [*row, muted(_("{tool} on {source}").format(tool=saved["tool"], source=saved["source"]))]
    if tool:
        row = [*cell(tool["tool"], name_width), *cell(term(tool["tier"]), 9, TIER_TONES[tool["tier"]])]
        return [*row, muted(f"   {tool['description']}")] if has_notes else row
    return rule([Span(entry.heading, "bold")], width)
