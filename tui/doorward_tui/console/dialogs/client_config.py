"""A client's ready-made config, to copy. The token is never drawn here."""

from functools import partial

from doorward.api.messages import ClientScope, IssuedToken
from doorward.errors import InvalidInput
from doorward.words import _, translate
from doorward_tui.console import terminal
from doorward_tui.console.cards import warning_lines
from doorward_tui.console.toolkit.dialog import ConfirmDialog, Dialog
from doorward_tui.console.toolkit.document import brief, paragraphs, stack
from doorward_tui.console.toolkit.fields import ChoiceField
from doorward_tui.console.toolkit.keys import Key
from doorward_tui.console.toolkit.lines import BLANK, Line, Span, cell
from doorward_tui.console.toolkit.scrolling import Pager, padded
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text.apps import APPS
from doorward_tui.text.client_config import FORMS, Snippet, render

_MASK = "•" * 12
_TALLEST = 22
_LABEL_WIDTH = 5


class ClientConfigDialog(Dialog[None]):
    def __init__(self, console: Console, issued: IssuedToken, *, is_new: bool = False) -> None:
        super().__init__(console, _("Connect {name}").format(name=issued["name"]))
        self._issued = issued
        guess = next((app for app in APPS if app in issued["name"].lower()), None)
        self._program = ChoiceField(_("App"), {app: profile.title for app, profile in APPS.items()}, guess)
        self._form = ChoiceField(_("Over"), FORMS, "http" if issued["url"] else "stdio")
        self._pager = Pager()
        self._is_only_copy = is_new and not issued["in_keyring"]

    def draw(self, width: int, height: int) -> list[Line]:
        top: list[Line] = []
        for choice in self._program, self._form:
            first, *others = choice.draw(width - _LABEL_WIDTH - 1, False)
            top.append([*cell(choice.label, _LABEL_WIDTH, "muted"), *first])
            top += [[*cell("", _LABEL_WIDTH), *line] for line in others]
        if self._is_only_copy and self._has_token:
            warning = _("Copy it now: this is the only time the token is given.")
            if self._is_token_apart:
                warning = _("Copy the token with t: this is the only time it is given.")
            top += brief(warning_lines([warning], width), 2)
        elif self._form.value == "http" and not self._issued["token"]:
            warning = _("The token is not kept. Fill it in, or close this and rotate with r.")
            top += brief(warning_lines([warning], width), 2)
        try:
            snippet = self._snippet(_MASK if self._issued["token"] else "")
            text = paragraphs(snippet.text, width, "accent", [Span("  ")])
            body = stack(
                paragraphs(snippet.where, width), [BLANK], text, [BLANK], paragraphs(snippet.note, width, "muted")
            )
        except InvalidInput as error:
            body = paragraphs(translate(error.message), width, "bad")
        room = min(height, _TALLEST) - len(top) - 1
        return [*top, BLANK, *padded(self._pager.window(body, width, room), room)]

    def key_map(self) -> list[Key]:
        return [
            Key("y enter", _("copy"), "", self._copy),
            Key("t", _("copy token"), "", self._copy_token, when=self._is_token_apart),
            Key("v", _("reveal"), "", self._reveal),
            Key("right l", _("app"), "", partial(self._choose, self._program, "right")),
            Key("left h", "", "", partial(self._choose, self._program, "left")),
            Key("tab down j", _("transport"), "", partial(self._choose, self._form, "right")),
            Key("shift+tab up k", "", "", partial(self._choose, self._form, "left")),
            Key("space pagedown", "", "", partial(self._pager.turn, 1)),
            Key("b pageup", "", "", partial(self._pager.turn, -1)),
            Key("escape q ctrl+c", _("close"), "", self._leave),
        ]

    def wheel(self, step: int) -> None:
        self._pager.move(step)

    @property
    def _has_token(self) -> bool:
        """Whether the chosen form needs the token, and it is at hand."""
        return bool(self._issued["token"]) and (self._form.value == "http" or self._has_passphrase)

    @property
    def _is_token_apart(self) -> bool:
        """The bridge reads it from a file, so it is not in the config."""
        return self._has_token and self._form.value != "http"

    @property
    def _has_passphrase(self) -> bool:
        return bool(self.daemon.status and self.daemon.status["passphrase"])

    @property
    def _scope(self) -> ClientScope:
        for client in self.daemon.permissions["clients"]:
            if client["name"] == self._issued["name"] and client["state"] == "active":
                return client["scope"]
        return {"confirm": "token"}  # until the daemon has told of a new client, leave the app's own prompt on

    def _choose(self, choice: ChoiceField, direction: str) -> None:
        choice.typed(direction)
        self._pager.rewind()

    def _snippet(self, token: str) -> Snippet:
        return render(
            self._program.value,
            self._form.value,
            name=self._issued["name"],
            scope=self._scope,
            url=self._issued["url"],
            token=token,
            paths=self.api.paths,
            has_passphrase=self._has_passphrase,
        )

    async def _copy(self) -> None:
        await self._send_to_clipboard(self._snippet(self._issued["token"]).text)

    async def _copy_token(self) -> None:
        await self._send_to_clipboard(self._issued["token"])

    async def _send_to_clipboard(self, text: str) -> None:
        await terminal.copy(self.app, text)
        self._is_only_copy &= self._issued["token"] not in text
        self.console.say(_("Sent to your clipboard. If nothing arrived, v reveals it."))

    async def _reveal(self) -> None:
        snippet = self._snippet(self._issued["token"])
        parts = [snippet.where, snippet.text, snippet.note]
        if self._is_token_apart:
            parts.append(self._issued["token"])
        terminal.reveal(self.app, "\n\n".join(parts))
        self._is_only_copy &= not self._has_token

    async def _leave(self) -> None:
        if self._is_only_copy and self._has_token:
            warning = _("The token was not copied, and cannot be shown again. Rotating makes a new one.")
            await ConfirmDialog(self.console, _("Close without the token?"), warning, _("Close")).ask()
        self.finish(None)
