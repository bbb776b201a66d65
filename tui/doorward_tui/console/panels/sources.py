"""The bots and upstreams, with their health."""

from functools import partial

from doorward.api.messages import SourceStatus
from doorward.words import _, ngettext
from doorward_tui.console.cards import field_lines, text_field, warning_lines
from doorward_tui.console.dialogs.bots import edit_extras, show_requests
from doorward_tui.console.dialogs.sign_in import sign_in
from doorward_tui.console.dialogs.sources import add_bot, add_upstream, import_sources, replace_bot_token
from doorward_tui.console.dialogs.trust import review_upstream
from doorward_tui.console.toolkit.dialog import ConfirmDialog
from doorward_tui.console.toolkit.document import stack
from doorward_tui.console.toolkit.keys import Key, movement
from doorward_tui.console.toolkit.lines import Line, Span, cell, column_width, muted
from doorward_tui.console.toolkit.panel import Panel, column_titles
from doorward_tui.console.toolkit.scrolling import RowList
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text import wording
from doorward_tui.text.terms import term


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
        source = self._rows.selected
        if source is None:
            advice = _(
                "A source is what clients act on. Press n to add a OneBot bot, u to add an MCP server,"
                " or i to import a config."
            )
            return [*self.filter_rows(), *self.empty(_("No sources yet."), advice, width)]
        name_width = column_width(self.daemon.source_names, min(20, width - 30), least=6) + 1
        kind_width = 0 if self.is_on_phone else 9

        def render(each: SourceStatus) -> Line:
            sign = wording.source_sign(each)
            state = cell(f"{sign.text} {wording.source_state(each)}", 16, sign.tone)
            note = muted(each["detail"])
            if each["withheld"]:
                note = Span("▲ " + _("{count} to review").format(count=each["withheld"]), "warn")
            if self.is_on_phone:  # the details below say it
                note = Span("▲" if each["withheld"] else "", "warn")
            return [
                *cell(each["name"], name_width, "bold"),
                *cell(term(each["kind"]), kind_width),
                *state,
                Span(f"{each['tools']:>5}  "),
                note,
            ]

        titles = column_titles({_("SOURCE"): name_width, _("KIND"): kind_width, _("STATE"): 16}, _("TOOLS"))
        warnings = []
        if source["withheld"]:
            withheld = ngettext(
                "{count:,} tool is withheld until you review it. Press Enter.",
                "{count:,} tools are withheld until you review them. Press Enter.",
                source["withheld"],
            )
            warnings.append(withheld.format(count=source["withheld"]))
        state = text_field(wording.source_state(source).capitalize(), source["detail"])
        details = stack(warning_lines(warnings, width), field_lines([state], width))
        return self.list_over_details(titles, self._rows, render, source["name"], details, width, height)

    def key_map(self) -> list[Key]:
        source = self._rows.selected
        console = self.console
        name, kind = (source["name"], source["kind"]) if source else ("", "")
        needs_sign_in = source is not None and source["state"] == "needs_sign_in"
        return [
            Key(
                "enter",
                _("review"),
                _("Review and trust an upstream's tools"),
                partial(review_upstream, console, name),
                kind == "upstream",
            ),
            Key(
                "s",
                _("sign in") if needs_sign_in else "",
                _("Sign in to a hosted upstream"),
                partial(sign_in, console, name),
                kind == "upstream",
            ),
            Key(
                "enter",
                _("requests"),
                _("Accept or refuse a bot's friend and join requests"),
                partial(show_requests, console, name),
                kind == "bot",
            ),
            Key(
                "e",
                _("extras"),
                _("Turn a bot's notices, reactions or images on or off"),
                partial(edit_extras, console, name),
                kind == "bot",
            ),
            Key("n", _("new bot"), _("Add a bot"), partial(add_bot, console)),
            Key("u", _("new upstream"), _("Add an MCP server"), partial(add_upstream, console)),
            Key(
                "i",
                _("import"),
                _("Import from NapCat, SnowLuma, Claude, Cursor or Cline"),
                partial(import_sources, console),
            ),
            Key("r", _("token"), _("Replace a bot's token"), partial(replace_bot_token, console, name), kind == "bot"),
            Key("x", _("remove"), _("Remove this source"), partial(self._remove_source, name), bool(source)),
            *movement(self._rows.move, self.page),
            *self.filter_keys(in_footer=False),
        ]

    async def _remove_source(self, name: str) -> None:
        effect = _("Clients lose its tools at once, and its stored secrets are deleted. The record is kept.")
        await ConfirmDialog(self.console, _("Remove {name}?").format(name=name), effect, _("Remove"), risky=True).ask()
        await self.console.call(self.api.remove_source, name)
        self.console.say(_("{name} is removed.").format(name=name))
