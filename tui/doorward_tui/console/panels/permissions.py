"""All that permits a call, in one list: the switches, live grants, rules and scopes."""

from collections.abc import Hashable
from functools import partial
from typing import Any, NamedTuple

from doorward.api.messages import ClientInfo, Grant, Rule, Status, Switch
from doorward.times import parse_duration
from doorward_tui.console.toolkit.dialog import ConfirmDialog
from doorward_tui.console.toolkit.keys import Key, movement
from doorward_tui.console.toolkit.lines import BLANK, Line, Span, cell, column_width, joined, muted, rule, spread
from doorward_tui.console.toolkit.panel import Panel
from doorward_tui.console.toolkit.scrolling import RowList
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text.conditions import rule_text
from doorward_tui.text.wording import as_json, scope_text


class SwitchRow(NamedTuple):
    key: Switch
    loose: bool  # the key's value when this is ticked
    title: str
    tone: str


_TOGGLES = (
    SwitchRow("enabled", True, "Let clients connect", "good"),
    SwitchRow("read_only", False, "Allow writes", "warn"),
    SwitchRow("allow_dangerous", True, "Allow dangerous calls", "bad"),
)
_RULE_TONES = {"deny": "bad", "ask": "warn", "allow": "good"}
_DANGER = "Clients can then ask to kick, ban, delete and run commands. Each such call still waits for you."


class PermissionRow(NamedTuple):
    kind: str  # "heading" and "note" cannot be selected
    identity: Hashable
    item: Any


class PermissionsPanel(Panel):
    def __init__(self, console: Console) -> None:
        super().__init__(console)
        self._rows: RowList[PermissionRow] = RowList(lambda entry: entry.identity)

    def draw(self, width: int, height: int) -> list[Line]:
        if (status := self.daemon.status) is None:
            return []
        self._rows.fill(self._entries())
        lines = self.filter_rows()
        render = partial(self._entry_row, status=status, width=width - 3)
        found = self._rows.window(render, width, height - len(lines), active=self.is_current)
        return [*lines, *(found or self.empty("", "", width))]

    def key_map(self) -> list[Key]:
        kind, _, item = self._rows.selected or PermissionRow("", None, None)
        return [
            Key("space", "toggle", "Flip a switch", partial(self._flip, item), kind == "switch", decides=True),
            Key("t", "for a time", "Turn a switch on for a time", partial(self._unlock, item), kind == "switch"),
            Key("x", "revoke", "Revoke a grant", partial(self._revoke, item), kind == "grant", decides=True),
            Key("enter", "tools", "Choose the tools of a scope", partial(self._choose_tools, item), kind == "scope"),
            Key("e", "edit", "Edit a client's scope", partial(self._edit_scope, item), kind == "scope" and bool(item)),
            Key("e enter", "edit", "Edit a rule", partial(self._edit_rule, item), kind == "rule"),
            Key("x", "remove", "Remove a rule", partial(self._remove_rule, item), kind == "rule"),
            Key("n", "new rule", "Add a rule", partial(self._edit_rule, None)),
            Key("c", "check", "Check what would happen to a call", self._explain, bool(self.daemon.client_names)),
            *movement(self._rows.move, self.page),
            *self.filter_keys(""),
        ]

    def _entries(self) -> list[PermissionRow]:
        known = self.daemon.permissions
        clients = [client for client in known["clients"] if client["state"] == "active"]
        sections = {
            "Switches": [PermissionRow("switch", toggle.key, toggle) for toggle in _TOGGLES],
            "Grants": [PermissionRow("grant", ("grant", grant["id"]), grant) for grant in known["grants"]],
            "Scopes": [
                PermissionRow("scope", "policy", None),
                *(PermissionRow("scope", ("scope", each["name"]), each) for each in clients),
            ],
            "Rules": [
                PermissionRow("rule", (number, each["then"]), (number, each))
                for number, each in enumerate(known["rules"], 1)
            ],
        }
        notes = {"Grants": "None. On a card, t grants calls like it for a time.", "Rules": "None. n adds one."}
        entries = []
        for title, found in sections.items():
            if self.filter:
                found = [entry for entry in found if self.matches(title, as_json(entry.item))]
            elif not found:
                found = [PermissionRow("note", None, [muted(f"  {notes[title]}")])]
            if found:
                entries += [PermissionRow("note", None, BLANK), PermissionRow("heading", None, title), *found]
        return entries[1:]

    def _entry_row(self, entry: PermissionRow, status: Status, width: int) -> Line:
        kind, _, item = entry
        if kind == "heading":
            return rule([Span(item, "bold")], width + 2)
        if kind == "switch":
            return self._switch_row(item, status, width)
        if kind == "grant":
            return self._grant_row(item, width)
        if kind == "rule":
            effect = cell(item[1]["then"], 5, _RULE_TONES[item[1]["then"]])
            return [muted(f"{item[0]} "), *effect, Span(rule_text(item[1]))]
        if kind == "scope":
            name = self._client_cell(item["name"] if item else "All clients")
            return [*name, muted(scope_text(item["scope"]) if item else "tools closed here are closed to all")]
        return list(item)

    def _client_cell(self, name: str) -> Line:
        return cell(name, column_width(self.daemon.client_names, 20, least=11) + 1)

    def _switch_row(self, toggle: SwitchRow, status: Status, width: int) -> Line:
        is_on = status[toggle.key] == toggle.loose
        state = [Span("[x] on ", f"{toggle.tone} bold") if is_on else muted("[ ] off"), Span(f"  {toggle.title}")]
        if toggle.key in status["unlocks"]:
            return spread(state, [Span(f"{self.countdown(status['unlocks'][toggle.key])} left", "warn bold")], width)
        if is_on and toggle.key == "allow_dangerous" and status["read_only"]:
            return spread(state, [Span("needs writes too", "warn")], width)
        return spread(state, [muted(f"{toggle.key} = {as_json(status[toggle.key])}")], width)

    def _grant_row(self, grant: Grant, width: int) -> Line:
        uses = f"used {grant['used']}" + (
            "" if grant["uses_left"] is None else f"/{grant['used'] + grant['uses_left']}"
        )
        target = muted(grant["target"]) if grant["target"] else Span("any target", "warn")
        what = [
            *self._client_cell(grant["client"]),
            *joined([[muted(grant["tool"])], [target], [muted(grant["source"])]]),
        ]
        return spread(what, [muted(f"{uses} · "), Span(f"{self.countdown(grant['expires_at'])} left", "warn")], width)

    async def _flip(self, toggle: SwitchRow) -> None:
        if self.daemon.status is None:
            return
        value = not self.daemon.status[toggle.key]
        if value and toggle.key == "allow_dangerous":
            await ConfirmDialog(self.console, "Allow dangerous calls?", _DANGER, "Allow", risky=True).ask()
        await self.console.call(self.api.set_switch, toggle.key, value)

    async def _unlock(self, toggle: SwitchRow) -> None:
        from doorward_tui.console.toolkit.fields import TextField
        from doorward_tui.console.toolkit.form import FormDialog

        length = TextField("For", "15m", required=True, hint="Like 90s, 15m or 2h. Then it turns itself off.")

        async def submit() -> None:
            await self.console.call(self.api.set_switch, toggle.key, toggle.loose, parse_duration(length.value))

        intro = _DANGER if toggle.key == "allow_dangerous" else ""
        await FormDialog(self.console, f"{toggle.title} for a time", [length], "Turn on", submit, intro=intro).ask()

    async def _revoke(self, grant: Grant) -> None:
        await self.console.call(self.api.revoke_grant, grant["id"])
        self.console.say("The grant is revoked.")

    async def _choose_tools(self, client: ClientInfo | None) -> None:
        from doorward_tui.console.dialogs.tools import edit_tools

        await edit_tools(self.console, client["name"] if client else None)

    async def _edit_scope(self, client: ClientInfo) -> None:
        from doorward_tui.console.dialogs.clients import edit_client

        await edit_client(self.console, client)

    async def _edit_rule(self, numbered: tuple[int, Rule] | None) -> None:
        from doorward_tui.console.dialogs.rules import edit_rule

        await edit_rule(self.console, numbered[1] if numbered else None, is_new=numbered is None)

    async def _remove_rule(self, numbered: tuple[int, Rule]) -> None:
        number, chosen = numbered
        await ConfirmDialog(
            self.console, f"Remove rule {number}?", f"{chosen['then']} {rule_text(chosen)}", "Remove"
        ).ask()
        await self.console.call(self.api.remove_rule, chosen)

    async def _explain(self) -> None:
        from doorward_tui.console.dialogs.rules import explain_call

        await explain_call(self.console)
