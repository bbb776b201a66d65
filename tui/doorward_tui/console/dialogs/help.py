"""The keys of the present panel, then those that work everywhere."""

from collections.abc import Iterable

from doorward.words import _
from doorward_tui.console.toolkit.dialog import PageDialog
from doorward_tui.console.toolkit.keys import Key, shown_name
from doorward_tui.console.toolkit.lines import BLANK, Line, Span, cell, wrap
from doorward_tui.console.toolkit.view import Console


async def open_help(console: Console, general_keys: list[Key]) -> None:
    general = [key for key in general_keys if not key.names.isdigit()]
    titles = {entry.name: entry.title for entry in console.panel_entries()}
    sections = {
        titles[console.current_panel]: _described(console.active.key_map()),
        _("Everywhere"): [
            (_("1 to {last}").format(last=len(titles)), _("Go to a panel")),
            ("j k ↓ ↑", _("Down, up")),
            ("g G", _("Top, bottom")),
            ("J K", _("Page down, up (also pgdn, pgup)")),
            ("esc ⌫", _("Go back")),
            *_described(general),
        ],
        _("Signs"): [
            ("│ ┃", _("Text after these bars came from outside: from a client, a chat or an upstream")),
            ("\\u202e", _("Underlined: an invisible or control character, made visible")),
            ("▲ ◆", _("A warning; a call that waits for you")),
            ("!", _("Before a call in a narrow list: it is dangerous, or runs a command")),
        ],
    }

    def body(width: int) -> list[Line]:
        lines: list[Line] = []
        for title, entries in sections.items():
            lines += [BLANK, [Span(title, "bold")]]
            for names, meaning in entries:
                lines += wrap([Span(meaning)], width, cell(f"  {names}", 11, "accent bold"), cell("", 11))
        return lines[1:]

    await PageDialog(console, _("Help"), body).ask()


def _described(keys: Iterable[Key]) -> list[tuple[str, str]]:
    return list(dict.fromkeys((_names(key), key.help) for key in keys if key.names and key.help))


def _names(key: Key) -> str:
    """Its first name, and beside that one that a phone has."""
    first = key.names.split()[0]
    on_phone = "backspace" if first == "escape" else key.phone_name
    return " ".join(shown_name(name) for name in dict.fromkeys([first, on_phone]) if name)
