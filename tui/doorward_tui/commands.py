"""The keys and commands that belong to no one panel. Their dialogs are imported when first asked for."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from doorward_tui.theme import PLAIN
from doorward_tui.widgets.deck import PANELS
from doorward_tui.widgets.keys import Key

if TYPE_CHECKING:
    from doorward_tui.desk import Desk

ALL_OFF = "!"


def general_keys(desk: "Desk") -> list[Key]:
    deck, is_up = desk.deck, not desk.link.is_lost
    all_off = Key(ALL_OFF, "", "Turn everything off, now", partial(_lock_down, desk), decides=True)
    if desk.dialogs:
        return [] if desk.dialogs[-1].TAKES_TEXT else [all_off]

    def opening(module: str, name: str) -> Callable[[], object]:
        return lambda: getattr(import_module(f"doorward_tui.dialogs.{module}"), name)(desk)

    return [
        *(Key(str(at), "", f"Go to {name}", partial(deck.show, name)) for at, name in enumerate(PANELS, 1)),
        Key("tab", "", "Next panel", partial(deck.step, 1)),
        Key("shift+tab", "", "", partial(deck.step, -1)),
        Key("z", "", "Zoom this panel, or show all four", deck.zoom, when=deck.is_wide),
        all_off,
        Key(": ctrl+p", "", "Find a command", opening("palette", "open_palette")),
        Key("? f1", "", "Help", opening("help", "open_help")),
        Key("w", "", "What happened while you were away", opening("absence", "open_absence"), when=is_up),
        Key("P", "", "Set, change or remove the passphrase", opening("passphrase", "change_passphrase"), when=is_up),
        Key("T", "", "Switch between dark and light", partial(_switch_theme, desk), when=desk.app.theme != PLAIN),
        Key("", "", "Add a bot", opening("sources", "add_bot"), when=is_up),
        Key("", "", "Add a client", opening("clients", "add_client"), when=is_up),
        Key("", "", "Reload config.toml", partial(_reload, desk), when=is_up),
        Key("S", "start the daemon", "Start the daemon again", partial(_start_daemon, desk), when=not is_up),
        Key("q ctrl+c ctrl+q", "", "Quit; the daemon keeps running", desk.app.exit),
    ]


async def _lock_down(desk: "Desk") -> None:
    await desk.call(desk.link.api.lock_down)
    desk.say("Everything is off. Turn it on again in 2 Permissions.")


async def _reload(desk: "Desk") -> None:
    await desk.call(desk.link.api.reload)
    desk.say("Reloaded config.toml.")


async def _start_daemon(desk: "Desk") -> None:
    from doorward_tui.launch import start_daemon

    desk.say("Starting the daemon…", "busy")
    await desk.call(start_daemon, desk.link.api.paths)
    desk.say("The daemon is running again.")


def _switch_theme(desk: "Desk") -> None:
    desk.app.theme = "light" if desk.app.theme == "dark" else "dark"
    desk.redraw()
