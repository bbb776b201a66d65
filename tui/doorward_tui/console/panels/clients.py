"""The clients, each with its scope and tokens."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from doorward.api.messages import CardField, ClientInfo, TokenInfo, Topic
from doorward.errors import DoorwardError
from doorward_tui.console.cards import field_lines, text_field
from doorward_tui.console.dialogs.client_config import ClientConfigDialog
from doorward_tui.console.dialogs.clients import add_client, edit_client, rotate_token
from doorward_tui.console.dialogs.tools import edit_tools
from doorward_tui.console.toolkit.dialog import ConfirmDialog
from doorward_tui.console.toolkit.keys import Key, movement
from doorward_tui.console.toolkit.lines import Line, Span, cell, column_width, muted
from doorward_tui.console.toolkit.panel import Panel
from doorward_tui.console.toolkit.scrolling import RowList
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text.wording import clock, scope_text

_STATES = {"active": ("● active", "good"), "expired": ("- expired", "muted"), "revoked": ("✕ revoked", "muted")}
_LISTS = {"tools_whitelist": "Only tools", "tools_blacklist": "Closed tools", "chats": "Chats"}
_ADVICE = "A client is one AI app, with a token and scope of its own. Press n to add one and copy its config."


class ClientsPanel(Panel):
    def __init__(self, console: Console) -> None:
        super().__init__(console)
        self._rows: RowList[ClientInfo] = RowList(lambda client: client["name"])

    def activated(self) -> None:
        self.restart(self._reread)

    def draw(self, width: int, height: int) -> list[Line]:
        self._rows.fill(
            [client for client in self.daemon.permissions["clients"] if self.matches(client["name"], client["state"])]
        )
        if (client := self._rows.selected) is None:
            return [*self.filter_rows(), *self.empty("No clients yet.", _ADVICE, width)]
        name_width = column_width(self.daemon.client_names, 20, least=6) + 1

        def render(each: ClientInfo) -> Line:
            used_at = each["last_used_at"]
            state, tone = _STATES[each["state"]]
            used = cell(clock(used_at) if used_at else "-", 12, "muted")
            return [
                *cell(each["name"], name_width, "bold"),
                *cell(state, 10, tone),
                *used,
                Span(scope_text(each["scope"])),
            ]

        titles = [*cell("  CLIENT", name_width + 2, "muted"), muted("STATE      LAST USED    SCOPE")]
        details = field_lines(self._details(client), width)
        return self.list_over_details(titles, self._rows, render, client["name"], details, width, height)

    def key_map(self) -> list[Key]:
        client = self._rows.selected
        is_active = bool(client and client["state"] == "active")

        def on_client(action: Callable[[Console, ClientInfo], object]) -> Callable[[], object]:
            return lambda: client and action(self.console, client)

        return [
            Key("n", "new", "Add a client", partial(add_client, self.console)),
            Key("y", "config", "Copy this client's config", on_client(_show_config), is_active),
            Key("r", "rotate", "Rotate its token, now or with an overlap", on_client(rotate_token), is_active),
            Key(
                "r",
                "let in again",
                "Let a revoked or expired client in again",
                on_client(add_client),
                bool(client) and not is_active,
            ),
            Key(
                "o",
                "end old",
                "End its old token now",
                on_client(_end_overlap),
                bool(client and client["tokens"][1:]),
            ),
            Key("e", "edit", "Edit its sources, tiers, chats and expiry", on_client(edit_client), bool(client)),
            Key(
                "enter",
                "tools",
                "Choose its tools",
                on_client(lambda console, each: edit_tools(console, each["name"])),
                bool(client),
            ),
            Key("x", "revoke", "Revoke it", on_client(_revoke), bool(client and client["state"] != "revoked")),
            *movement(self._rows.move, self.page),
            *self.filter_keys(""),
        ]

    def _details(self, client: ClientInfo) -> list[CardField]:
        scope = client["scope"]
        fields = [
            text_field("Old token" if token["ends_at"] else "Token", self._token_text(token))
            for token in client["tokens"]
        ]
        if client["tokens"]:
            fields.append(
                text_field("Copy", "in the keyring" if client["in_keyring"] else "none is kept; only its hash")
            )
        elif client["state"] == "active":
            fields.append(text_field("Token", "none: stdio and SSH need none, and r makes one"))
        fields.append(text_field("Scope", scope_text(scope)))
        fields += [
            text_field(label, ", ".join(names))
            for key, label in _LISTS.items()
            if isinstance(names := scope.get(key), list) and names
        ]
        return [*fields, text_field("Expires", clock(expires) if (expires := scope.get("expires")) else "never")]

    def _token_text(self, token: TokenInfo) -> str:
        used = f"last used {clock(token['last_used_at'], seconds=True)}" if token["last_used_at"] else "not used"
        life = (
            f"ends in {self.countdown(token['ends_at'])}" if token["ends_at"] else f"made {clock(token['created_at'])}"
        )
        return f"{token['fingerprint']} · {life} · {used}"

    def daemon_changed(self, topic: Topic) -> None:
        if topic == "history" and self.display:  # a token's use shows only as a call
            self.activated()
        super().daemon_changed(topic)

    async def _reread(self) -> None:
        with suppress(DoorwardError):  # the header shows a lost daemon
            self.daemon.permissions = await self.console.call(self.api.permissions)
            self.redraw()


async def _show_config(console: Console, client: ClientInfo) -> None:
    await ClientConfigDialog(console, await console.call(console.api.connection, client["name"])).ask()


async def _end_overlap(console: Console, client: ClientInfo) -> None:
    await ConfirmDialog(
        console, "End the old token now?", "Whatever still uses it is shut out at once.", "End it"
    ).ask()
    await console.call(console.api.end_overlap, client["name"])


async def _revoke(console: Console, client: ClientInfo) -> None:
    effect = "Its tokens, pending calls, grants and streams end at once."
    await ConfirmDialog(console, f"Revoke {client['name']}?", effect, "Revoke", risky=True).ask()
    await console.call(console.api.revoke, client["name"])
    console.say(f"{client['name']} is revoked.")
