"""The keys of the present panel, then those that work everywhere."""

from collections.abc import Iterable

from doorward_tui.commands import general_keys
from doorward_tui.desk import Desk
from doorward_tui.dialogs.dialog import Page
from doorward_tui.widgets.keys import MOVEMENT, Key
from doorward_tui.widgets.lines import BLANK, Line, Span, cell, wrap

_SIGNS = [
    ("│ ┃", "Text after these bars came from outside: from a client, a chat or an upstream"),
    ("\\u202e", "Underlined: an invisible or control character, made visible"),
    ("▲ ◆", "A warning; a call that waits for you"),
]


async def open_help(desk: Desk) -> None:
    general = [key for key in general_keys(desk) if not key.names.isdigit()]
    sections = {
        desk.deck.current_name: _described(desk.active.key_map()),
        "Everywhere": [("1 to 7", "Go to a panel"), *MOVEMENT, *_described(general)],
        "Signs": _SIGNS,
    }

    def body(width: int) -> list[Line]:
        lines: list[Line] = []
        for title, entries in sections.items():
            lines += [BLANK, [Span(title, "bold")]]
            for names, meaning in entries:
                lines += wrap([Span(meaning)], width, cell(f"  {names}", 13, "accent bold"), cell("", 13))
        return lines[1:]

    await desk.ask(Page(desk, "Help", body))


def _described(keys: Iterable[Key]) -> list[tuple[str, str]]:
    return list(dict.fromkeys((" ".join(key.shown[:2]), key.help) for key in keys if key.names and key.help))
