"""The keys and commands that belong to no one panel.

Their dialogs are imported on first use, so that the first frame does not wait for them.
"""

from functools import partial

from doorward.words import CHINESE, ENGLISH, _, current_language, use_language
from doorward_tui.console.panel_area import PanelArea
from doorward_tui.console.toolkit.keys import Key
from doorward_tui.console.toolkit.theme import PLAIN
from doorward_tui.console.toolkit.view import Console

ALL_OFF = "!"


def general_keys(console: Console, panels: PanelArea) -> list[Key]:
    all_off = Key(ALL_OFF, "", _("Turn everything off, now"), partial(_lock_down, console), decides=True)
    if console.dialogs:
        return [] if console.dialogs[-1].TAKES_TEXT else [all_off]
    is_up = not console.daemon.is_lost
    has_colour = console.app.theme != PLAIN
    numbers = [
        Key(str(number), "", _("Go to {panel}").format(panel=entry.title), partial(panels.show, entry.name))
        for number, entry in enumerate(console.panel_entries(), 1)
    ]
    return [
        *numbers,
        Key("tab", "", _("Next panel"), partial(panels.step, 1)),
        Key("shift+tab", "", "", partial(panels.step, -1)),
        Key("z", "", _("Zoom this panel, or show all four"), panels.zoom, when=panels.is_wide),
        all_off,
        Key(": ctrl+p", "", _("Find a command"), partial(_find_command, console)),
        Key("? f1", "", _("Help"), partial(_show_help, console, panels)),
        Key("w", "", _("What happened while you were away"), partial(_show_away_summary, console), when=is_up),
        Key("P", "", _("Set, change or remove the passphrase"), partial(_change_passphrase, console), when=is_up),
        Key("O", "", _("Operators: decide from a phone"), partial(_manage_operators, console), when=is_up),
        Key("T", "", _("Switch between dark and light"), partial(_switch_theme, console), when=has_colour),
        Key("L", "", _("Language: switch to 中文"), partial(_switch_language, console, panels)),
        *(
            Key("", "", text, partial(_press_in_panel, console, *place), when=is_up)
            for text, place in _commands_of_panels().items()
        ),
        Key("", "", _("Reload config.toml"), partial(_reload, console), when=is_up),
        Key("S", _("start the daemon"), _("Start the daemon again"), partial(_start_daemon, console), when=not is_up),
        Key("q ctrl+c ctrl+q", "", _("Quit; the daemon keeps running"), console.app.exit),
    ]


def _commands_of_panels() -> dict[str, tuple[str, str]]:
    """Those that need no row under the cursor, with their panel and key. The palette offers them everywhere."""
    return {
        _("Add a rule"): ("permissions", "n"),
        _("Check what would happen to a call"): ("permissions", "c"),
        _("Try a draft config on the recorded calls"): ("permissions", "p"),
        _("Search the text of all calls"): ("history", "/"),
        _("Export what matches, as JSON Lines or CSV"): ("history", "e"),
        _("Verify the record's hash chain"): ("history", "v"),
        _("Back up the config, the record and the secrets"): ("history", "B"),
        _("Add a client"): ("clients", "n"),
        _("Add a bot"): ("sources", "n"),
        _("Add an MCP server"): ("sources", "u"),
        _("Import from NapCat, SnowLuma, Claude, Cursor or Cline"): ("sources", "i"),
    }


def _press_in_panel(console: Console, panel: str, key: str) -> None:
    console.show_panel(panel)
    console.press(key)


async def _lock_down(console: Console) -> None:
    await console.call(console.api.lock_down)
    console.say(_("Everything is off. Turn it on again in 2 Permissions."))


async def _reload(console: Console) -> None:
    await console.call(console.api.reload)
    console.say(_("Reloaded config.toml."))


async def _start_daemon(console: Console) -> None:
    from doorward_tui.launch import start_daemon

    console.say(_("Starting the daemon…"), "busy")
    await console.call(start_daemon, console.api.paths)
    console.say(_("The daemon is running again."))


def _switch_theme(console: Console) -> None:
    console.app.theme = "light" if console.app.theme == "dark" else "dark"
    console.redraw()


def _switch_language(console: Console, panels: PanelArea) -> None:
    use_language(CHINESE if current_language() == ENGLISH else ENGLISH)
    # What the daemon has said was translated as it arrived, so it is all asked for again.
    console.daemon.watch_afresh()
    panels.rebuild()
    console.redraw()


async def _show_help(console: Console, panels: PanelArea) -> None:
    from doorward_tui.console.dialogs.help import open_help

    await open_help(console, general_keys(console, panels))


async def _find_command(console: Console) -> None:
    from doorward_tui.console.dialogs.palette import open_palette

    await open_palette(console)


async def _show_away_summary(console: Console) -> None:
    from doorward_tui.console.dialogs.away import show_away_summary

    await show_away_summary(console)


async def _change_passphrase(console: Console) -> None:
    from doorward_tui.console.dialogs.passphrase import change_passphrase

    await change_passphrase(console)


async def _manage_operators(console: Console) -> None:
    from doorward_tui.console.dialogs.operators import manage_operators

    await manage_operators(console)
