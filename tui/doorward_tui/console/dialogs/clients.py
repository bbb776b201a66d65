"""Adding a client, editing its scope, and rotating its token."""

from collections.abc import Callable
from functools import partial
from typing import cast

from doorward.api.messages import TIERS, ClientInfo, ClientScope, IssuedToken, JsonObject
from doorward.errors import DoorwardError, KeyringError
from doorward.times import parse_duration
from doorward_tui.console.dialogs.client_config import ClientConfigDialog
from doorward_tui.console.dialogs.tools import pick_tools
from doorward_tui.console.toolkit.dialog import ConfirmDialog
from doorward_tui.console.toolkit.fields import CheckboxField, ChoiceField, FormField, TextField
from doorward_tui.console.toolkit.form import FormDialog
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text.wording import clock, items_of

_CONFIRMERS = ["you, here", "its own user"]


class ScopeFields:
    def __init__(self, console: Console, scope: ClientScope) -> None:
        names, sources, tiers = console.daemon.source_names, scope.get("sources"), scope.get("tiers")
        self.sources = CheckboxField(
            "Sources", names, names if sources is None else sources, hint="The bots and upstreams that it may use."
        )
        self.tiers = CheckboxField(
            "Tiers", TIERS, TIERS if tiers is None else tiers, hint="The switches still apply on top of this."
        )
        self._chats = TextField(
            "Chats",
            ", ".join(scope.get("chats") or ()),
            example="all",
            hint="Confine it to some, like group:30001, private:20002.",
        )
        self._expires = TextField(
            "Expires", scope.get("expires") or "", example="never", hint="Like 8h, 30d or 2027-01-31."
        )
        confirmer = _CONFIRMERS[scope.get("confirm") == "token"]
        self._confirm = ChoiceField(
            "Approved by", _CONFIRMERS, confirmer, hint="Choose its own user only if the client asks before each call."
        )
        self._push = ChoiceField(
            "Push events",
            ["no", "yes"],
            "yes" if scope.get("push_events") else "no",
            hint="Sends it bot events as notifications.",
        )
        self.fields: list[FormField] = [
            *([self.sources] if names else []),
            self.tiers,
            self._chats,
            self._expires,
            self._confirm,
            self._push,
        ]
        self._at_first = self._values()

    def changes(self) -> ClientScope:
        """Only what was edited, so that the rest stays in config.toml as it is written."""
        return cast(ClientScope, {key: value for key, value in self._values().items() if value != self._at_first[key]})

    def whole(self) -> ClientScope:
        """All that the form shows, so that nothing else is left over from a revoked client of the same name."""
        return cast(ClientScope, self._values())

    def _values(self) -> JsonObject:
        return {
            "sources": self.sources.values,
            "tiers": None if len(self.tiers.values) == len(TIERS) else self.tiers.values,
            "chats": items_of(self._chats.value) or None,
            "expires": self._expires.value or None,
            "confirm": "token" if self._confirm.at else None,
            "push_events": bool(self._push.at) or None,
        }


async def add_client(console: Console, known: ClientInfo | None = None) -> None:
    """With `known`, a revoked or expired client is let in again."""
    hint = "One client for each app or task, so that each can be revoked alone."
    name = TextField("Name", known["name"] if known else "", required=True, example="like cursor", hint=hint)
    scope = ScopeFields(console, {**known["scope"], "expires": None} if known else {})
    tools = ChoiceField(
        "Tools", ["as before" if known else "all", "only some…"], hint="With only some, you tick them next."
    )

    async def submit() -> IssuedToken:
        chosen = scope.changes() if known else scope.whole()
        if tools.at:
            chosen["tools_whitelist"] = await pick_tools(console, scope.sources.values, scope.tiers.values)
        return await _issue(console, partial(console.api.add_client, name.value, chosen))

    title, fields = (f"Let {name.value} in again", [tools]) if known else ("Add a client", [name, tools])
    issued = await FormDialog(console, title, [*fields, *scope.fields], "Add", submit).ask()
    await ClientConfigDialog(console, issued, is_new=True).ask()


async def edit_client(console: Console, client: ClientInfo) -> None:
    scope = ScopeFields(console, client["scope"])

    async def submit() -> None:
        if changes := scope.changes():
            await console.call(console.api.set_scope, client["name"], changes)
            console.say("The scope is saved.")

    await FormDialog(console, f"Scope of {client['name']}", scope.fields, "Save", submit).ask()


async def rotate_token(console: Console, client: ClientInfo) -> None:
    used_at = client["tokens"][0]["last_used_at"] if client["tokens"] else None
    intro = (
        f"The present token was last used at {clock(used_at)}." if used_at else "The present token has not been used."
    )
    hint = "Like 10m or 1d: how long the old token goes on working."
    overlap = TextField("Overlap", example="none: the old token ends now", hint=hint)

    async def submit() -> IssuedToken:
        seconds = parse_duration(overlap.value) if overlap.value else 0
        return await _issue(console, partial(console.api.rotate, client["name"], overlap_seconds=seconds))

    issued = await FormDialog(
        console, f"Rotate the token of {client['name']}", [overlap], "Rotate", submit, intro=intro
    ).ask()
    await ClientConfigDialog(console, issued, is_new=True).ask()


async def _issue(console: Console, request: Callable[..., IssuedToken]) -> IssuedToken:
    try:
        return await console.call(request)
    except DoorwardError as error:
        if error.code != KeyringError.code:
            raise
        await ConfirmDialog(console, "Go ahead without a copy in the keyring?", error.message, "Go ahead").ask()
        return await console.call(request, keyring=False)
