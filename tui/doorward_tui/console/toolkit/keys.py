"""Keys as data: one list gives the bindings, the footer, the help and the command palette."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

_SHOWN = {
    "escape": "esc", "up": "↑", "down": "↓", "left": "←", "right": "→", "pageup": "pgup", "pagedown": "pgdn",
    "backspace": "⌫",
}  # fmt: skip


def shown_name(name: str) -> str:
    return _SHOWN.get(name, name)


class Key(NamedTuple):
    names: str  # Textual's names, or characters, with spaces between; none: only in the palette
    hint: str  # for the footer; may be empty
    help: str  # for the help and the palette; may be empty
    run: Callable[[], object]  # may give a coroutine
    when: bool = True
    decides: bool = False  # must come from a hand, not from a paste, and not just as the screen changed

    @property
    def shown(self) -> list[str]:
        return [shown_name(name) for name in self.names.split()]

    @property
    def phone_name(self) -> str:
        """The first of its names that a phone's keyboard has, or "" if it has none."""
        names = self.names.split()
        return next((name for name in names if len(name) == 1 or name in ("enter", "space", "backspace")), "")


FAR = 10**9  # as a step: all the way


def movement(move: Callable[[int], object], page: int) -> list[Key]:
    steps = {"j down": 1, "k up": -1, "g home": -FAR, "G end": FAR, "pagedown ctrl+f J": page, "pageup ctrl+b K": -page}
    return [Key(names, "", "", partial(move, step)) for names, step in steps.items()]
