"""Adding a client, editing its scope, and rotating its token."""

from collections.abc import Callable
from functools import partial
from typing import cast

from doorward.api.messages import TIERS, ClientInfo, ClientScope, IssuedToken, JsonObject
from doorward.errors import DoorwardError, KeyringError
from doorward.times import parse_duration
from doorward.words import _, translate
from doorward_tui.console.dialogs.client_config import ClientConfigDialog
from doorward_tui.console.dialogs.tools import pick_tools
from doorward_tui.console.toolkit.dialog import ConfirmDialog
from doorward_tui.console.toolkit.editor import LineEditor
from doorward_tui.console.toolkit.fields import CheckboxField, ChoiceField, FormField, TextField
from doorward_tui.console.toolkit.form import FormDialog
from doorward_tui.console.toolkit.lines import Line
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text.client_config import app_must_ask_again
from doorward_tui.text.terms import term
from doorward_tui.text.wording import clock, items_of

_EVERY_GROUP = "group:*"


class ChatsField(TextField):
    """A choice between all chats and every group, until something else is typed."""

    def __init__(self, chats: list[str]) -> None:
        hint = _("Choose, or type some: group:30001, private:20002.")
        super().__init__(_("Chats"), ", ".join(chats), hint=hint)
        self._offers = {"": _("all"), _EVERY_GROUP: _("every group, no private chat")}

    @property
    def key_hint(self) -> str:
        return _("choose") if self.editor.text in self._offers else ""

    def draw(self, width: int, active: bool) -> list[Line]:
        if self.editor.text not in self._offers:
            return super().draw(width, active)
        return OfferedChats(self._offers, self.editor.text, self._choose).draw(width, active)

    def typed(self, name: str) -> None:
        if name in ("left", "right") and self.editor.text in self._offers:
            self._choose("" if self.editor.text else _EVERY_GROUP)
        else:
            super().typed(name)

    def _choose(self, chats: str) -> None:
        self.editor = LineEditor(chats)


class OfferedChats(ChoiceField):
    """Draws the choice of a `ChatsField`, and passes a click on to it."""

    def __init__(self, offers: dict[str, str], chosen: str, choose: Callable[[str], None]) -> None:
        super().__init__("", offers, chosen)
        self._choose = choose

    def pick(self, at: int) -> None:
        self._choose(self.options[at])


class ScopeFields:
    def __init__(self, console: Console, scope: ClientScope) -> None:
        names = console.daemon.source_names
        sources = scope.get("sources")
        tiers = scope.get("tiers")
        self.sources = CheckboxField(
            _("Sources"),
            names,
            names if sources is None else sources,
            hint=_("The bots and upstreams that it may use."),
        )
        self.tiers = CheckboxField(
            _("Tiers"),
            {tier: term(tier) for tier in TIERS},
            TIERS if tiers is None else tiers,
            hint=_("The switches still apply on top of this."),
        )
        self._chats = ChatsField(scope.get("chats") or [])
        self._expires = TextField(
            _("Expires"), scope.get("expires") or "", example=_("never"), hint=_("Like 8h, 30d or 2027-01-31.")
        )
        confirmers = {"operator": _("you, here"), "token": _("its own user")}
        self._confirm = ChoiceField(
            _("Approved by"),
            confirmers,
            scope.get("confirm"),
            hint=_("Choose its own user only if the client asks before each call."),
        )
        self._push = ChoiceField(
            _("Push events"),
            {"no": _("no"), "yes": _("yes")},
            "yes" if scope.get("push_events") else "no",
            hint=_("Sends it bot events as notifications."),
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


async def add_client(console: Console, known: ClientInfo | None = None) -> str:
    """Gives its name. With `known`, a revoked or expired client is let in again."""
    hint = _("One client for each app or task, so that each can be revoked alone.")
    name = TextField(_("Name"), known["name"] if known else "", required=True, example=_("like cursor"), hint=hint)
    scope = ScopeFields(console, {**known["scope"], "expires": None} if known else {})
    tools = ChoiceField(
        _("Tools"),
        [_("as before") if known else _("all"), _("only some…")],
        hint=_("With only some, you tick them next."),
    )

    async def submit() -> IssuedToken:
        chosen = scope.changes() if known else scope.whole()
        if tools.at:
            chosen["tools_whitelist"] = await pick_tools(console, scope.sources.values, scope.tiers.values)
        return await _issue(console, partial(console.api.add_client, name.value, chosen))

    title = _("Add a client")
    fields = [name, tools]
    if known:
        title = _("Let {name} in again").format(name=known["name"])
        fields = [tools]
    issued = await FormDialog(console, title, [*fields, *scope.fields], _("Add"), submit).ask()
    await ClientConfigDialog(console, issued, is_new=True).ask()
    return issued["name"]


async def edit_client(console: Console, client: ClientInfo) -> None:
    scope = ScopeFields(console, client["scope"])

    async def submit() -> None:
        changes = scope.changes()
        if changes:
            await console.call(console.api.set_scope, client["name"], changes)
            if changes.get("confirm") == "token":
                console.say(app_must_ask_again(client["name"]))
            else:
                console.say(_("The scope is saved."))

    await FormDialog(console, _("Scope of {name}").format(name=client["name"]), scope.fields, _("Save"), submit).ask()


async def rotate_token(console: Console, client: ClientInfo) -> None:
    used_at = client["tokens"][0]["last_used_at"] if client["tokens"] else None
    intro = _("The present token has not been used.")
    if used_at:
        intro = _("The present token was last used at {time}.").format(time=clock(used_at))
    hint = _("Like 10m or 1d: how long the old token goes on working.")
    overlap = TextField(_("Overlap"), example=_("none: the old token ends now"), hint=hint)

    async def submit() -> IssuedToken:
        seconds = parse_duration(overlap.value) if overlap.value else 0
        return await _issue(console, partial(console.api.rotate, client["name"], overlap_seconds=seconds))

    issued = await FormDialog(
        console,
        _("Rotate the token of {name}").format(name=client["name"]),
        [overlap],
        _("Rotate"),
        submit,
        intro=intro,
    ).ask()
    await ClientConfigDialog(console, issued, is_new=True).ask()


async def _issue(console: Console, request: Callable[..., IssuedToken]) -> IssuedToken:
    try:
        return await console.call(request)
    except DoorwardError as error:
        if error.code != KeyringError.code:
            raise
        await ConfirmDialog(
            console, _("Go ahead without a copy in the keyring?"), translate(error.message), _("Go ahead")
        ).ask()
        return await console.call(request, keyring=False)
