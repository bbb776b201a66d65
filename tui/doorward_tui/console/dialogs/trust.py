"""Reading an upstream's tool definitions, whole, and choosing which to offer at which tier."""

from functools import partial

from doorward.api.messages import TIERS, CardField, Tier, ToolReview, TrustedTool, UpstreamReview
from doorward.errors import DoorwardError
from doorward.words import _
from doorward_tui.console.cards import field_lines, text_field, warning_lines
from doorward_tui.console.daemon_link import DaemonLink
from doorward_tui.console.dialogs.sign_in import sign_in
from doorward_tui.console.toolkit.dialog import ConfirmDialog, Dialog
from doorward_tui.console.toolkit.document import Document, stack
from doorward_tui.console.toolkit.keys import Key, movement
from doorward_tui.console.toolkit.lines import Line, Span, cell, column_width, muted, rule
from doorward_tui.console.toolkit.scrolling import Pager, RowList
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text.terms import term
from doorward_tui.text.wording import TIER_TONES, listed, sentences

_LONGEST_NAME = 120
_STATE_SIGNS = {"new": ("+", "accent"), "changed": ("▲", "warn"), "trusted": ("✓", "good"), "removed": ("-", "muted")}


def _state(tool: ToolReview) -> Span:
    if tool["problem"] and tool["state"] != "removed":
        return Span("✕ " + _("unusable"), "bad")
    if tool["warnings"] and tool["state"] == "new":
        return Span("▲ " + _("beware"), "bad")
    sign, tone = _STATE_SIGNS[tool["state"]]
    return Span(f"{sign} {term(tool['state'])}", tone)


class TrustDialog(Dialog[None]):
    DEFAULT_CLASSES = "full"
    FITS_CONTENT = False

    def __init__(self, console: Console, review: UpstreamReview) -> None:
        super().__init__(console, _("Tools of {name}").format(name=review["name"]))
        self._review = review
        self._rows: RowList[ToolReview] = RowList(lambda tool: tool["name"])
        self._rows.fill(
            sorted(
                review["tools"],
                key=lambda tool: (tool["state"] != "changed", tool["has_only_shared_changes"], not tool["warnings"]),
            )
        )
        self._tiers = {tool["name"]: tool["tier"] or tool["suggested_tier"] for tool in review["tools"]}
        # A changed definition starts unticked: trusting it again must be a choice.
        self._ticked = {tool["name"] for tool in review["tools"] if tool["tier"] and tool["state"] == "trusted"}
        self._at_first = self._chosen()
        self._pager = Pager()
        self._name_width = column_width(self._tiers, _LONGEST_NAME)
        self._body: Document = []
        self._body_of: object = None

    def draw(self, width: int, height: int) -> list[Line]:
        tool = self._rows.selected
        name_width = min(self._name_width, width - 29 if self.is_on_phone else max(10, width - 48))
        top = self._rows.window(partial(self._tool_row, name_width=name_width), width, max(2, height // 3))
        made_from = tool and tool["name"], width
        if made_from != self._body_of:
            self._body = self._definition(tool, width)
            self._body_of = made_from
            self._pager.rewind()
        top.append(
            rule([muted(_("{count} of {total} ticked").format(count=len(self._ticked), total=len(self._tiers)))], width)
        )
        return [*top, *self._pager.window(self._body, width, height - len(top), "f")]

    def key_map(self) -> list[Key]:
        has_tool = self._rows.selected is not None
        return [
            Key("space enter", _("tick"), "", self._toggle, has_tool),
            Key("right l", _("tier"), "", partial(self._shift_tier, 1), has_tool),
            Key("left h", "", "", partial(self._shift_tier, -1), has_tool),
            Key("A", _("tick all"), "", self._tick_all, has_tool),
            Key("s", _("save"), "", self._save),
            Key("f pagedown", _("scroll"), "", partial(self._pager.turn, 1)),
            Key("b pageup", "", "", partial(self._pager.turn, -1)),
            Key("escape q ctrl+c", _("close"), "", self._leave),
            *movement(self._rows.move, self.page),
        ]

    def wheel(self, step: int) -> None:
        self._pager.move(3 * step)

    def _tool_row(self, tool: ToolReview, name_width: int) -> Line:
        is_ticked = tool["name"] in self._ticked
        tier = self._tiers[tool["name"]]
        state = _state(tool)
        note = listed(tool["targets"])
        if tier != tool["suggested_tier"]:
            note = _("suggested: {tier}").format(tier=term(tool["suggested_tier"]))
        return [
            Span("[x] ", "good") if is_ticked else muted("[ ] "),
            *cell(tool["name"], name_width + 1, "bold" if is_ticked else ""),
            *cell(state.text, 10, state.tone),
            *cell(term(tier), 9, TIER_TONES[tier]),
            muted("" if self.is_on_phone else note),
        ]

    def _definition(self, tool: ToolReview | None, width: int) -> Document:
        if tool is None:
            return stack(warning_lines([_("It has listed no tools.")], width), field_lines([self._launch()], width))
        fields: list[CardField] = []
        for change in self._review["shared_changes"]:
            if tool["name"] in change["tools"]:
                label = _("Same in {count} tools").format(count=len(change["tools"]))
                fields.append({"label": label, "text": change["difference"], "form": "diff"})
        if tool["difference"] and not tool["has_only_shared_changes"]:
            fields.append({"label": _("Changes"), "text": tool["difference"], "form": "diff"})
        fields += [
            text_field(_("Says"), tool["description"]),
            text_field(_("Offered as"), tool["published_name"]),
        ]
        if tool["targets"]:
            fields.append(text_field(_("Target"), listed(tool["targets"])))
        if tool["unchecked"]:
            fields.append(text_field(_("Not checked"), listed(tool["unchecked"])))
        fields.append(text_field(_("Definition"), tool["definition"]))
        warnings = list(tool["warnings"])
        if tool["problem"]:
            warnings.append(tool["problem"])
        if self._review["launch_difference"]:
            warnings.append(_("How it is started has changed. Saving shows the difference."))
        return stack(warning_lines(warnings, width), field_lines(fields, width))

    def _launch(self) -> CardField:
        difference = self._review["launch_difference"]
        return {
            "label": _("Started by"),
            "text": difference or self._review["launch"],
            "form": "diff" if difference else "text",
        }

    def _toggle(self) -> None:
        tool = self._rows.items[self._rows.at]
        if tool["problem"] and tool["name"] not in self._ticked:
            self.console.say(tool["problem"], "error")
        else:
            self._ticked ^= {tool["name"]}

    def _tick_all(self) -> None:
        self._ticked |= {tool["name"] for tool in self._rows.items if not tool["problem"] and not tool["warnings"]}
        if any(tool["warnings"] and tool["name"] not in self._ticked for tool in self._rows.items):
            self.console.say(_("Tools with a warning are left out. Read each, then tick it."))

    def _shift_tier(self, step: int) -> None:
        name = self._rows.items[self._rows.at]["name"]
        self._tiers[name] = TIERS[max(0, min(TIERS.index(self._tiers[name]) + step, len(TIERS) - 1))]

    def _chosen(self) -> dict[str, Tier | None]:
        return {name: tier if name in self._ticked else None for name, tier in self._tiers.items()}

    async def _save(self) -> None:
        tools = self._review["tools"]
        chosen = self._chosen()
        fields = [self._launch()]
        for tier in TIERS:
            names = [name for name in chosen if chosen[name] == tier]
            if names:
                fields.append(text_field(_("As {tier}").format(tier=term(tier)), listed(names)))
        withdrawn = [tool["name"] for tool in tools if tool["tier"] and not chosen[tool["name"]]]
        if withdrawn:
            fields.append(text_field(_("Withdrawn"), listed(withdrawn)))
        warnings = []
        if "read" in chosen.values():
            warnings.append(_("Tools offered as read run without asking you."))
        warnings += [_("Its {kind} pass through, as reads.").format(kind=term(kind)) for kind in self._review["relays"]]

        def body(width: int) -> Document:
            return stack(warning_lines(warnings, width), field_lines(fields, width))

        await ConfirmDialog(self.console, _("Trust {name}?").format(name=self._review["name"]), body, _("Trust")).ask()
        pins = {tool["name"]: TrustedTool(tier=chosen[tool["name"]], digest=tool["digest"]) for tool in tools}
        await self.console.call(self.api.trust, self._review["name"], self._review["launch_digest"], pins)
        self.console.say(sentences(_("Trusted."), reach_advice(self.daemon, self._review["name"])), "news")
        self.finish(None)

    async def _leave(self) -> None:
        if self._chosen() != self._at_first:
            await ConfirmDialog(
                self.console, _("Close without saving?"), _("Your choices are not saved; s saves them."), _("Close")
            ).ask()
        self.dismiss()


async def review_upstream(console: Console, name: str) -> None:
    console.say(_("Asking {name} for its tools…").format(name=name), "busy")
    try:
        review = await console.call(console.api.review, name)
    except DoorwardError as error:
        if error.code != "needs_sign_in":
            raise
        await sign_in(console, name)
        return
    console.clear_notice()
    await TrustDialog(console, review).ask()


def reach_advice(daemon: DaemonLink, source: str) -> str:
    """A new source is in no client's scope until the operator puts it there."""
    scopes = [client["scope"].get("sources") for client in daemon.permissions["clients"]]
    if scopes and all(sources is not None and source not in sources for sources in scopes):
        return _("No client has this source yet: e in 5 Clients.")
    return ""
