"""The bots and upstreams, with their health."""

from functools import partial

from doorward.api.messages import SourceStatus
from doorward_tui.console.cards import field_lines, text_field, warning_lines
from doorward_tui.console.dialogs.sources import add_bot, add_upstream, import_sources, replace_bot_token
from doorward_tui.console.dialogs.trust import review_upstream
from doorward_tui.console.toolkit.dialog import ConfirmDialog
from doorward_tui.console.toolkit.keys import Key, movement
from doorward_tui.console.toolkit.lines import Line, Span, cell, column_width, muted
from doorward_tui.console.toolkit.panel import Panel
from doorward_tui.console.toolkit.scrolling import RowList
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text import wording

_ADVICE = (
    "A source is what clients act on. Press n to add a OneBot bot, u to add an MCP server, or i to import a config."
)


class SourcesPanel(Panel):
    def __init__(self, console: Console) -> None:
        super().__init__(console)
        self._rows: RowList[SourceStatus] = RowList(lambda source: source["name"])

    def draw(self, width: int, height: int) -> list[Line]:
        if self.daemon.status is None:
            return []
        self._rows.fill(
            [each for each in self.daemon.status["sources"] if self.matches(each["name"], each["kind"], each["state"])]
        )
        if (source := self._rows.selected) is None:
            return [*self.filter_rows(), *self.empty("No sources yet.", _ADVICE, width)]
        name_width = column_width(self.daemon.source_names, 20, least=6) + 1

        def render(each: SourceStatus) -> Line:
            sign = wording.source_sign(each)
            state = cell(f"{sign.text} {wording.source_state(each)}", 13, sign.tone)
            note = Span(f"▲ {each['withheld']} to review", "warn") if each["withheld"] else muted(each["detail"])
            return [
                *cell(each["name"], name_width, "bold"),
                *cell(each["kind"], 9),
                *state,
                Span(f"{each['tools']:>5}  "),
                note,
            ]

        titles = [*cell("  SOURCE", name_width + 2, "muted"), muted("KIND      STATE         TOOLS")]
        withheld = [f"Withheld until you review them: {wording.counted(source['withheld'], 'tool')}. Press Enter."]
        details = warning_lines(withheld if source["withheld"] else [], width)
        details += field_lines([text_field(wording.source_state(source).capitalize(), source["detail"])], width)
        return self.list_over_details(titles, self._rows, render, source["name"], details, width, height)

    def key_map(self) -> list[Key]:
        source, console = self._rows.selected, self.console
        name, kind = (source["name"], source["kind"]) if source else ("", "")
        return [
            Key(
                "enter",
                "review",
                "Review and trust an upstream's tools",
                partial(review_upstream, console, name),
                kind == "upstream",
            ),
            Key("n", "new bot", "Add a bot", partial(add_bot, console)),
            Key("u", "new upstream", "Add an MCP server", partial(add_upstream, console)),
            Key("i", "import", "Import from NapCat, Claude, Cursor or Cline", partial(import_sources, console)),
            Key("r", "token", "Replace a bot's token", partial(replace_bot_token, console, name), kind == "bot"),
            Key("x", "remove", "Remove this source", partial(self._remove_source, name), bool(source)),
            *movement(self._rows.move, self.page),
            *self.filter_keys(""),
        ]

    async def _remove_source(self, name: str) -> None:
        effect = "Clients lose its tools at once, and its stored secrets are deleted. The record is kept."
        await ConfirmDialog(self.console, f"Remove {name}?", effect, "Remove", risky=True).ask()
        await self.console.call(self.api.remove_source, name)
        self.console.say(f"{name} is removed.")
