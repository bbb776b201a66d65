"""Reading an upstream's tool definitions, whole, and choosing which to offer at which tier."""

from functools import partial

from doorward.api.messages import TIERS, CardField, Tier, ToolReview, TrustedTool, UpstreamReview
from doorward_tui.console.cards import field_lines, text_field, warning_lines
from doorward_tui.console.toolkit.dialog import ConfirmDialog, Dialog
from doorward_tui.console.toolkit.keys import Key, movement
from doorward_tui.console.toolkit.lines import Line, Span, cell, column_width, muted, rule
from doorward_tui.console.toolkit.scrolling import Pager, RowList
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text.wording import TIER_TONES

_STATES = {
    "new": ("+ new", "accent"),
    "changed": ("▲ changed", "warn"),
    "trusted": ("✓ trusted", "good"),
    "removed": ("- removed", "muted"),
}


class TrustDialog(Dialog[None]):
    DEFAULT_CLASSES = "full"
    FITS_CONTENT = False

    def __init__(self, console: Console, review: UpstreamReview) -> None:
        super().__init__(console, f"Tools of {review['name']}")
        self._review = review
        self._rows: RowList[ToolReview] = RowList(lambda tool: tool["name"])
        self._rows.fill(sorted(review["tools"], key=lambda tool: tool["state"] != "changed"))
        self._tiers = {tool["name"]: tool["tier"] or tool["suggested_tier"] for tool in review["tools"]}
        # A changed definition starts unticked: trusting it again must be a choice.
        self._ticked = {tool["name"] for tool in review["tools"] if tool["tier"] and tool["state"] == "trusted"}
        self._at_first = self._chosen()
        self._pager = Pager()
        self._body: list[Line] = []
        self._body_of: object = None

    def draw(self, width: int, height: int) -> list[Line]:
        tool = self._rows.selected
        name_width = column_width(self._tiers, max(10, width - 48))
        top = self._rows.window(partial(self._tool_row, name_width=name_width), width, max(2, height // 3))
        if (looks := (tool and tool["name"], width)) != self._body_of:
            self._body, self._body_of, self._pager.top = self._definition(tool, width), looks, 0
        top.append(rule([muted(f"{len(self._ticked)} of {len(self._tiers)} ticked")], width))
        return [*top, *self._pager.window(self._body, width, height - len(top), "f")]

    def key_map(self) -> list[Key]:
        has_tool = self._rows.selected is not None
        return [
            Key("space enter", "tick", "", self._toggle, has_tool),
            Key("right l", "tier", "", partial(self._shift_tier, 1), has_tool),
            Key("left h", "", "", partial(self._shift_tier, -1), has_tool),
            Key("A", "tick all", "", self._tick_all, has_tool),
            Key("s", "save", "", self._save),
            Key("f pagedown", "scroll", "", partial(self._pager.turn, 1)),
            Key("b pageup", "", "", partial(self._pager.turn, -1)),
            Key("escape q ctrl+c", "close", "", self._leave),
            *movement(self._rows.move, self.page),
        ]

    def wheel(self, step: int) -> None:
        self._pager.move(3 * step)

    def _tool_row(self, tool: ToolReview, name_width: int) -> Line:
        is_ticked, tier = tool["name"] in self._ticked, self._tiers[tool["name"]]
        state, tone = (
            ("✕ unusable", "bad") if tool["problem"] and tool["state"] != "removed" else _STATES[tool["state"]]
        )
        return [
            Span("[x] ", "good") if is_ticked else muted("[ ] "),
            *cell(tool["name"], name_width + 1, "bold" if is_ticked else ""),
            *cell(state, 10, tone),
            *cell(tier, 9, TIER_TONES[tier]),
            muted("as suggested" if tier == tool["suggested_tier"] else f"suggested: {tool['suggested_tier']}"),
        ]

    def _definition(self, tool: ToolReview | None, width: int) -> list[Line]:
        if tool is None:
            return [*warning_lines(["It has listed no tools."], width), *field_lines([self._launch()], width)]
        fields: list[CardField] = (
            [{"label": "Changes", "text": tool["difference"], "form": "diff"}] if tool["difference"] else []
        )
        fields += [
            text_field("Says", tool["description"]),
            text_field("Offered as", tool["published_name"]),
            text_field("Definition", tool["definition"]),
        ]
        warnings = [tool["problem"]] if tool["problem"] else []
        if self._review["launch_difference"]:
            warnings.append("How it is started has changed. Saving shows the difference.")
        return [*warning_lines(warnings, width), *field_lines(fields, width)]

    def _launch(self) -> CardField:
        difference = self._review["launch_difference"]
        return {
            "label": "Started by",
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
        self._ticked |= {tool["name"] for tool in self._rows.items if not tool["problem"]}

    def _shift_tier(self, step: int) -> None:
        name = self._rows.items[self._rows.at]["name"]
        self._tiers[name] = TIERS[max(0, min(TIERS.index(self._tiers[name]) + step, len(TIERS) - 1))]

    def _chosen(self) -> dict[str, Tier | None]:
        return {name: tier if name in self._ticked else None for name, tier in self._tiers.items()}

    async def _save(self) -> None:
        tools, chosen = self._review["tools"], self._chosen()
        groups = {f"As {tier}": [name for name in chosen if chosen[name] == tier] for tier in TIERS}
        groups["Withdrawn"] = [tool["name"] for tool in tools if tool["tier"] and not chosen[tool["name"]]]
        fields = [self._launch(), *(text_field(label, ", ".join(names)) for label, names in groups.items() if names)]
        warnings = ["Tools offered as read run without asking you."] if groups["As read"] else []
        warnings += [f"Its {kind} pass through, as reads." for kind in self._review["relays"]]

        def body(width: int) -> list[Line]:
            return [*warning_lines(warnings, width), *field_lines(fields, width)]

        await ConfirmDialog(self.console, f"Trust {self._review['name']}?", body, "Trust").ask()
        pins = {tool["name"]: TrustedTool(tier=chosen[tool["name"]], digest=tool["digest"]) for tool in tools}
        await self.console.call(self.api.trust, self._review["name"], self._review["launch_digest"], pins)
        self.console.say(f"Trusted.{self.daemon.reach_advice(self._review['name'])}", "news")
        self.finish(None)

    async def _leave(self) -> None:
        if self._chosen() != self._at_first:
            await ConfirmDialog(
                self.console, "Close without saving?", "Your choices are not saved; s saves them.", "Close"
            ).ask()
        self.dismiss()


async def review_upstream(console: Console, name: str) -> None:
    console.say(f"Asking {name} for its tools…", "busy")
    review = await console.call(console.api.review, name)
    console.clear_notice()
    await TrustDialog(console, review).ask()
