"""All that permits a call, in one list: the switches, live grants, rules and scopes."""

from collections.abc import Hashable
from functools import partial
from typing import Any, Literal, NamedTuple

from doorward.api.messages import ClientInfo, Grant, Rule, Status, Switch
from doorward.times import parse_duration
from doorward.words import _
from doorward_tui.console.toolkit.dialog import ConfirmDialog
from doorward_tui.console.toolkit.document import brief, wrapped
from doorward_tui.console.toolkit.keys import Key, movement
from doorward_tui.console.toolkit.lines import (
    BLANK,
    Line,
    Span,
    cell,
    column_width,
    joined,
    muted,
    rule,
    spread,
    width_of,
    with_aside,
)
from doorward_tui.console.toolkit.panel import Panel
from doorward_tui.console.toolkit.scrolling import RowList, padded
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text.conditions import rule_text
from doorward_tui.text.terms import term
from doorward_tui.text.wording import as_json, scope_text


class SwitchRow(NamedTuple):
    key: Switch
    loose: bool  # the key's value when this is ticked
    title: str
    tone: str
    when_on: str
    when_off: str


_BESIDE_TEXT = 28  # about the cells that a row's cursor, name and count take
_RULE_TONES = {"deny": "bad", "ask": "warn", "allow": "good"}


def _switches() -> list[SwitchRow]:
    asked = _("each needs approval")
    refused = _("all are refused")
    return [
        SwitchRow("enabled", True, _("Let clients connect"), "good", _("reads just run"), _("the port is closed")),
        SwitchRow("read_only", False, _("Allow writes"), "warn", asked, refused),
        SwitchRow("allow_dangerous", True, _("Allow dangerous calls"), "bad", asked, refused),
    ]


def _danger() -> str:
    return _("Clients can then ask to kick, ban, delete and run commands. Each waits for you, unless a rule covers it.")


class PermissionRow(NamedTuple):
    kind: Literal["heading", "note", "switch", "grant", "scope", "rule"]
    identity: Hashable  # None for a heading or note, which cannot be selected
    item: Any  # a title, a line, a SwitchRow, a Grant, a ClientInfo (None for all clients), or a rule with its number


class PermissionsPanel(Panel):
    def __init__(self, console: Console) -> None:
        super().__init__(console)
        self._rows: RowList[PermissionRow] = RowList(lambda entry: entry.identity)

    def draw(self, width: int, height: int) -> list[Line]:
        status = self.daemon.status
        if status is None:
            return []
        self._rows.fill(self._entries())
        lines = self.filter_rows()
        render = partial(self._entry_row, status=status, width=width - 3)
        whole = self._whole_entry(width)
        room = height - len(lines) - len(whole)
        found = self._rows.window(render, width, room, active=self.is_current)
        return [*lines, *padded(found or self.empty("", "", width), room), *whole]

    def _whole_entry(self, width: int) -> list[Line]:
        """The grant, scope or rule under the cursor, if its row is too short for it."""
        kind, _identity, item = self._rows.selected or PermissionRow("note", None, None)
        if kind == "grant":
            text = "".join(span.text for span in joined([_grant_reach(item), [Span(_grant_uses(item))]]))
        elif kind == "rule":
            text = rule_text(item[1])
        elif kind == "scope":
            text = _scope_note(item)
        else:
            return []
        if width_of([Span(text)]) + _BESIDE_TEXT <= width:
            return []
        return [rule([], width), *brief(wrapped(text, width, "", []), 3)]

    def key_map(self) -> list[Key]:
        kind, _identity, item = self._rows.selected or PermissionRow("note", None, None)
        return [
            Key("space", _("toggle"), _("Flip a switch"), partial(self._flip, item), kind == "switch", decides=True),
            Key("t", _("for a time"), _("Turn a switch on for a time"), partial(self._unlock, item), kind == "switch"),
            Key("x", _("revoke"), _("Revoke a grant"), partial(self._revoke, item), kind == "grant", decides=True),
            Key(
                "enter",
                _("tools"),
                _("Choose the tools of a scope"),
                partial(self._choose_tools, item),
                kind == "scope",
            ),
            Key(
                "e",
                _("edit"),
                _("Edit a client's scope"),
                partial(self._edit_scope, item),
                kind == "scope" and bool(item),
            ),
            Key("e enter", _("edit"), _("Edit a rule"), partial(self._edit_rule, item), kind == "rule"),
            Key("x", _("remove"), _("Remove a rule"), partial(self._remove_rule, item), kind == "rule"),
            Key("n", _("new rule"), _("Add a rule"), partial(self._edit_rule, None)),
            Key("c", _("check"), _("Check what would happen to a call"), self._explain, bool(self.daemon.client_names)),
            Key("p", _("replay"), _("Try a draft config on the recorded calls"), self._replay),
            *movement(self._rows.move, self.page),
            *self.filter_keys(in_footer=False),
        ]

    def _entries(self) -> list[PermissionRow]:
        known = self.daemon.permissions
        clients = [client for client in known["clients"] if client["state"] == "active"]
        sections = {
            _("Switches"): [PermissionRow("switch", switch.key, switch) for switch in _switches()],
            _("Grants"): [PermissionRow("grant", ("grant", grant["id"]), grant) for grant in known["grants"]],
            _("Scopes"): [
                PermissionRow("scope", "policy", None),
                *(PermissionRow("scope", ("scope", each["name"]), each) for each in clients),
            ],
            _("Rules"): [
                PermissionRow("rule", (number, each["then"]), (number, each))
                for number, each in enumerate(known["rules"], 1)
            ],
        }
        notes = {
            _("Grants"): _("None. On a card, t grants calls like it for a time."),
            _("Rules"): _("None. n adds one."),
        }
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
        kind, _identity, item = entry
        if kind == "heading":
            return rule([Span(item, "bold")], width + 2)
        if kind == "switch":
            return self._switch_row(item, status, width)
        if kind == "grant":
            return self._grant_row(item, width)
        if kind == "rule":
            return self._rule_row(item[0], item[1], width)
        if kind == "scope":
            name = self._client_cell(item["name"] if item else _("All clients"))
            return [*name, muted(_scope_note(item))]
        return list(item)

    def _client_cell(self, name: str) -> Line:
        return cell(
            name, column_width([*self.daemon.client_names, _("All clients")], 12 if self.is_on_phone else 20) + 1
        )

    def _switch_row(self, switch: SwitchRow, status: Status, width: int) -> Line:
        is_on = status[switch.key] == switch.loose
        state = [Span("[x] ", f"{switch.tone} bold") if is_on else muted("[ ] "), Span(switch.title)]
        if switch.key in status["unlocks"]:
            return spread(state, [Span(self._time_left(status["unlocks"][switch.key]), "warn bold")], width)
        if is_on and switch.key == "allow_dangerous" and status["read_only"]:
            return spread(state, [Span(_("needs writes too"), "warn")], width)
        return with_aside(state, [muted(switch.when_on if is_on else switch.when_off)], width)

    def _rule_row(self, number: int, written: Rule, width: int) -> Line:
        effect = cell(term(written["then"]), 5, _RULE_TONES[written["then"]])
        line = [muted(f"{number} "), *effect, Span(rule_text(written))]
        for use in self.daemon.permissions["limits"]:
            if use["rule"] == number:
                used = _("used {count}/{total}").format(count=use["used"], total=use["most"])
                return spread(line, [Span(used, "warn" if use["used"] >= use["most"] else "muted")], width)
        return line

    def _grant_row(self, grant: Grant, width: int) -> Line:
        what = [*self._client_cell(grant["client"]), *_grant_reach(grant)]
        if self.is_on_phone:
            return spread(what, [Span(self.countdown(grant["expires_at"]), "warn")], width)
        return spread(
            what, [muted(f"{_grant_uses(grant)} · "), Span(self._time_left(grant["expires_at"]), "warn")], width
        )

    def _time_left(self, end: float) -> str:
        return _("{time} left").format(time=self.countdown(end))

    async def _flip(self, switch: SwitchRow) -> None:
        if self.daemon.status is None:
            return
        value = not self.daemon.status[switch.key]
        if value and switch.key == "allow_dangerous":
            await ConfirmDialog(self.console, _("Allow dangerous calls?"), _danger(), _("Allow"), risky=True).ask()
        await self.console.call(self.api.set_switch, switch.key, value)

    async def _unlock(self, switch: SwitchRow) -> None:
        from doorward_tui.console.toolkit.fields import TextField
        from doorward_tui.console.toolkit.form import FormDialog

        length = TextField(_("For"), "15m", required=True, hint=_("Like 90s, 15m or 2h. Then it turns itself off."))

        async def submit() -> None:
            await self.console.call(self.api.set_switch, switch.key, switch.loose, parse_duration(length.value))

        intro = _danger() if switch.key == "allow_dangerous" else ""
        await FormDialog(
            self.console,
            _("{title} for a time").format(title=switch.title),
            [length],
            _("Turn on"),
            submit,
            intro=intro,
        ).ask()

    async def _revoke(self, grant: Grant) -> None:
        await self.console.call(self.api.revoke_grant, grant["id"])
        self.console.say(_("The grant is revoked."))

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
            self.console,
            _("Remove rule {number}?").format(number=number),
            f"{term(chosen['then'])} {rule_text(chosen)}",
            _("Remove"),
        ).ask()
        await self.console.call(self.api.remove_rule, chosen)

    async def _replay(self) -> None:
        from doorward_tui.console.dialogs.rules import replay_file

        await replay_file(self.console)

    async def _explain(self) -> None:
        from doorward_tui.console.dialogs.rules import explain_call

        await explain_call(self.console)


def _scope_note(client: ClientInfo | None) -> str:
    return scope_text(client["scope"]) if client else _("tools closed here are closed to all")


def _grant_reach(grant: Grant) -> Line:
    target = muted(grant["target"]) if grant["target"] else Span(_("any target"), "warn")
    if grant["folder"]:
        target = muted(_("inside {folder}").format(folder=grant["folder"]))
    return joined([[muted(grant["tool"] or _("every write"))], [target], [muted(grant["source"])]])


def _grant_uses(grant: Grant) -> str:
    if grant["uses_left"] is None:
        return _("used {count}").format(count=grant["used"])
    return _("used {count}/{total}").format(count=grant["used"], total=grant["used"] + grant["uses_left"])
