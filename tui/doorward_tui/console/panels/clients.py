"""The clients, each with its scope and tokens."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from doorward.api.messages import CardField, ClientInfo, TokenInfo, Topic
from doorward.errors import DoorwardError
from doorward.words import _
from doorward_tui.console.cards import field_lines, text_field
from doorward_tui.console.dialogs.client_config import ClientConfigDialog
from doorward_tui.console.dialogs.clients import add_client, edit_client, rotate_token
from doorward_tui.console.dialogs.reports import tighten_client
from doorward_tui.console.dialogs.tools import edit_tools
from doorward_tui.console.toolkit.dialog import ConfirmDialog
from doorward_tui.console.toolkit.keys import Key, movement
from doorward_tui.console.toolkit.lines import Line, Span, cell, column_width
from doorward_tui.console.toolkit.panel import Panel, column_titles
from doorward_tui.console.toolkit.scrolling import RowList
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text.terms import term
from doorward_tui.text.wording import chat_label, clock, listed, scope_text

_STATE_SIGNS = {"active": ("●", "good"), "expired": ("-", "muted"), "revoked": ("✕", "muted")}


class ClientsPanel(Panel):
    def __init__(self, console: Console) -> None:
        super().__init__(console)
        self._rows: RowList[ClientInfo] = RowList(lambda client: client["name"])
        self._names: dict[str, str] = {}  # of the chats in scopes
        self._named_chats: list[str] = []  # those that were last asked for

    def activated(self) -> None:
        self.restart(self._reread)

    def draw(self, width: int, height: int) -> list[Line]:
        self._rows.fill(
            [client for client in self.daemon.permissions["clients"] if self.matches(client["name"], client["state"])]
        )
        client = self._rows.selected
        if client is None:
            advice = _(
                "A client is one AI app, with a token and scope of its own. Press n to add one and copy its config."
            )
            return [*self.filter_rows(), *self.empty(_("No clients yet."), advice, width)]
        name_width = column_width(self.daemon.client_names, min(20, width - 28), least=6) + 1

        def render(each: ClientInfo) -> Line:
            used_at = each["last_used_at"]
            sign, tone = _STATE_SIGNS[each["state"]]
            return [
                *cell(each["name"], name_width, "bold"),
                *cell(f"{sign} {term(each['state'])}", 10, tone),
                *cell(clock(used_at) if used_at else "-", 11, "muted"),
                Span("" if self.is_on_phone else f" {scope_text(each['scope'])}"),
            ]

        widths = {_("CLIENT"): name_width, _("STATE"): 10, _("LAST USED"): 11}
        titles = column_titles(widths, "" if self.is_on_phone else f" {_('SCOPE')}")
        details = field_lines(self._details(client), width)
        return self.list_over_details(titles, self._rows, render, client["name"], details, width, height)

    def key_map(self) -> list[Key]:
        keys = [Key("n", _("new"), _("Add a client"), self._add)]
        if self._rows.selected:
            keys += self._client_keys(self._rows.selected)
        return [
            *keys,
            *movement(self._rows.move, self.page),
            *self.filter_keys(in_footer=False),
        ]

    async def _add(self) -> None:
        self._rows.select(await add_client(self.console))  # the next key is most likely meant for it

    def _client_keys(self, client: ClientInfo) -> list[Key]:
        is_active = client["state"] == "active"
        has_old_token = len(client["tokens"]) > 1

        def on_it(action: Callable[[Console, ClientInfo], object]) -> Callable[[], object]:
            return partial(action, self.console, client)

        return [
            Key("y", _("config"), _("Copy this client's config"), on_it(_show_config), is_active),
            Key("r", _("rotate"), _("Rotate its token, now or with an overlap"), on_it(rotate_token), is_active),
            Key(
                "r", _("let in again"), _("Let a revoked or expired client in again"), on_it(add_client), not is_active
            ),
            Key("o", _("end old"), _("End its old token now"), on_it(_end_overlap), has_old_token),
            Key("e", _("edit"), _("Edit its sources, tiers, chats and expiry"), on_it(edit_client)),
            Key("enter", _("tools"), _("Choose its tools"), partial(edit_tools, self.console, client["name"])),
            Key("t", _("tighten"), _("Take away what it has not used for 7 days"), on_it(tighten_client), is_active),
            Key("x", _("revoke"), _("Revoke it"), on_it(_revoke), client["state"] != "revoked"),
        ]

    def _details(self, client: ClientInfo) -> list[CardField]:
        scope = client["scope"]
        fields = [self._token_field(token) for token in client["tokens"]]
        if client["tokens"]:
            copy = _("in the keyring") if client["in_keyring"] else _("none: only its hash is kept")
            fields.append(text_field(_("Token copy"), copy))
        elif client["state"] == "active":
            fields.append(text_field(_("Token"), _("none: stdio and SSH need none, and r makes one")))
        fields.append(text_field(_("Scope"), scope_text(scope)))
        lists = {
            _("Only tools"): scope.get("tools_whitelist"),
            _("Closed tools"): scope.get("tools_blacklist"),
            _("Chats"): [chat_label(chat, self._names) for chat in scope.get("chats") or ()],
        }
        fields += [text_field(label, listed(names)) for label, names in lists.items() if names]
        expires = scope.get("expires")
        fields.append(text_field(_("Expires"), clock(expires) if expires else _("never")))
        return fields

    def _token_field(self, token: TokenInfo) -> CardField:
        used = _("not used")
        if token["last_used_at"]:
            used = _("last used {time}").format(time=clock(token["last_used_at"], seconds=True))
        if token["ends_at"]:
            label = _("Old token")
            life = _("ends in {time}").format(time=self.countdown(token["ends_at"]))
        else:
            label = _("Token")
            life = _("made {time}").format(time=clock(token["created_at"]))
        return text_field(label, f"{token['fingerprint']} · {life} · {used}")

    def daemon_changed(self, topic: Topic) -> None:
        if topic == "history" and self.display:  # a token's use shows only as a call
            self.activated()
        super().daemon_changed(topic)

    async def _reread(self) -> None:
        with suppress(DoorwardError):  # the header shows a lost daemon
            self.daemon.permissions = await self.console.call(self.api.permissions)
            self.redraw()
            chats = [
                chat for client in self.daemon.permissions["clients"] for chat in client["scope"].get("chats") or ()
            ]
            if chats != self._named_chats:
                self._names = await self.console.call(self.api.chat_names, chats)
                self._named_chats = chats
                self.redraw()


async def _show_config(console: Console, client: ClientInfo) -> None:
    await ClientConfigDialog(console, await console.call(console.api.connection, client["name"])).ask()


async def _end_overlap(console: Console, client: ClientInfo) -> None:
    await ConfirmDialog(
        console, _("End the old token now?"), _("Whatever still uses it is shut out at once."), _("End it")
    ).ask()
    await console.call(console.api.end_overlap, client["name"])


async def _revoke(console: Console, client: ClientInfo) -> None:
    effect = _("Its tokens, pending calls, grants and streams end at once.")
    await ConfirmDialog(console, _("Revoke {name}?").format(name=client["name"]), effect, _("Revoke"), risky=True).ask()
    await console.call(console.api.revoke, client["name"])
    console.say(_("{name} is revoked.").format(name=client["name"]))
