"""Every command of the present panel and of the console, found by typing part of its name."""

from doorward.words import _
from doorward_tui.console.toolkit.dialog import Dialog
from doorward_tui.console.toolkit.editor import LineEditor
from doorward_tui.console.toolkit.keys import Key
from doorward_tui.console.toolkit.lines import Line, Span, muted, rule, spread
from doorward_tui.console.toolkit.scrolling import RowList, padded
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text.wording import has_words


class CommandPalette(Dialog[Key]):
    TAKES_TEXT = True

    def __init__(self, console: Console, commands: list[Key]) -> None:
        super().__init__(console, _("Commands"))
        self._commands = commands
        self._editor = LineEditor()
        self._rows: RowList[Key] = RowList(lambda key: key.help)
        self._rows.fill(commands)

    def draw(self, width: int, height: int) -> list[Line]:
        room = min(height - 2, 12)
        found = self._rows.window(
            lambda key: spread([Span(key.help)], [muted(" ".join(key.shown[:1]))], width - 4), width, room
        )
        entry = [Span(": ", "accent bold"), *self._editor.draw(width - 2, example=_("Type to find a command"))]
        return [entry, rule([], width), *padded(found or [[muted(_("No command matches."))]], room)]

    def key_map(self) -> list[Key]:
        return [
            Key("enter", _("run"), "", lambda: self.finish(self._rows.items[self._rows.at]), bool(self._rows.items)),
            Key("down tab ctrl+n", _("next"), "", lambda: self._rows.move(1)),
            Key("up shift+tab ctrl+p", "", "", lambda: self._rows.move(-1)),
            self.leave_key(),
            Key("backspace", _("cancel") if self.is_on_phone else "", "", self.dismiss, when=not self._editor.text),
        ]

    def typed(self, name: str) -> None:
        self._editor.typed(name)
        words = self._editor.text.casefold().split()
        found = [key for key in self._commands if has_words(self._editor.text, key.help)]
        self._rows.fill(sorted(found, key=lambda key: key.help.casefold().find(words[0]) if words else 0))
        self._rows.at = 0


async def open_palette(console: Console) -> None:
    # A decision is left to its own key: the palette hides the card, which may change meanwhile.
    deciding = [key.help for key in console.active.key_map() if key.decides]
    commands: dict[str, Key] = {}
    for key in console.key_map():
        if key.help and key.help not in deciding:
            commands.setdefault(key.help, key)  # the panel's own comes first, and can show its key
    chosen = await CommandPalette(console, list(commands.values())).ask()
    console.perform(chosen.run)
