"""The bots and upstreams, with their health."""

from functools import partial

from doorward.api.messages import SourceStatus
from doorward_tui.desk import Desk
from doorward_tui.dialogs.dialog import Confirm
from doorward_tui.dialogs.sources import add_bot, add_upstream, import_sources, replace_bot_token
from doorward_tui.dialogs.trust import review_upstream
from doorward_tui.panels.panel import Panel
from doorward_tui.text import wording
from doorward_tui.widgets.card import field_lines, text_field, warning_lines
from doorward_tui.widgets.keys import Key, movement
from doorward_tui.widgets.lines import Line, Span, cell, column_width, muted
from doorward_tui.widgets.scrolling import Rows

_ADVICE = (
    "A source is what clients act on. Press n to add a OneBot bot, u to add an MCP server, or i to import a config."
)


class Sources(Panel):
    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self._rows: Rows[SourceStatus] = Rows(lambda source: source["name"])

    def draw(self, width: int, height: int) -> list[Line]:
        if self.link.status is None:
            return []
        self._rows.fill(
            [each for each in self.link.status["sources"] if self.matches(each["name"], each["kind"], each["state"])]
        )
        if (source := self._rows.selected) is None:
            return [*self.filter_rows(), *self.empty("No sources yet.", _ADVICE, width)]
        name_width = column_width(self.link.source_names, 20, least=6) + 1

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
        source, desk = self._rows.selected, self.desk
        name, kind = (source["name"], source["kind"]) if source else ("", "")
        return [
            Key(
                "enter",
                "review",
                "Review and trust an upstream's tools",
                partial(review_upstream, desk, name),
                kind == "upstream",
            ),
            Key("n", "new bot", "Add a bot", partial(add_bot, desk)),
            Key("u", "new upstream", "Add an MCP server", partial(add_upstream, desk)),
            Key("i", "import", "Import from NapCat, Claude, Cursor or Cline", partial(import_sources, desk)),
            Key("r", "token", "Replace a bot's token", partial(replace_bot_token, desk, name), kind == "bot"),
            Key("x", "remove", "Remove this source", partial(self._remove_source, name), bool(source)),
            *movement(self._rows.move, self.page),
            *self.filter_keys(""),
        ]

    async def _remove_source(self, name: str) -> None:
        effect = "Clients lose its tools at once, and its stored secrets are deleted. The record is kept."
        await self.desk.ask(Confirm(self.desk, f"Remove {name}?", effect, "Remove", risky=True))
        await self.desk.call(self.api.remove_source, name)
        self.desk.say(f"{name} is removed.")
