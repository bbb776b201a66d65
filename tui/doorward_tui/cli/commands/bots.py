"""`doorward bot`."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import click

from doorward import defaults
from doorward.api.messages import BOT_EXTRAS, BotExtra, BotSetup
from doorward.errors import DoorwardError
from doorward.words import _, translate
from doorward_tui.cli.advice import name_next_step
from doorward_tui.cli.commands.sources import (
    describe_added,
    describe_secret_store,
    list_sources,
    remove_source,
    report_imported,
    require_source,
)
from doorward_tui.cli.connection import any_daemon
from doorward_tui.cli.options import SubcommandGroup, has_terminal
from doorward_tui.cli.output import remark, report, report_table
from doorward_tui.cli.parameters import configured
from doorward_tui.cli.questions import ask_secret, read_secret
from doorward_tui.text.extras import extra_descriptions
from doorward_tui.text.wording import sentences

F = TypeVar("F", bound=Callable[..., None])

_EXTRA = click.Choice(BOT_EXTRAS, case_sensitive=False)
_known_name = click.argument("name", shell_complete=configured("bots"))


def _token_options(command: F) -> F:
    click.option("--no-check", is_flag=True, help="Save it even if the link test fails.")(command)
    click.option("--token", help="The token itself. Other users can see it in the process list.")(command)
    return click.option("--token-stdin", is_flag=True, help="Read the bot's token from stdin, not a prompt.")(command)


@click.group(cls=SubcommandGroup)
def bot() -> None:
    """Connect OneBot 11 and 12 bots, such as NapCat."""


@bot.command()
@click.argument("name")
@click.argument("url", required=False)
@click.option("--listen", type=click.IntRange(1, 65535), metavar="PORT", help="Instead of URL: let the bot dial in.")
@click.option(
    "--protocol", type=click.Choice([11, 12]), default=defaults.PROTOCOL, show_default=True, help="The OneBot version."
)
@click.option("--platform", default=defaults.PLATFORM, show_default=True, help="The chat platform.")
@click.option("--log-file", type=click.Path(), help="The bot's log, or a quoted pattern like 'logs/*.log'.")
@_token_options
def add(
    name: str,
    url: str | None,
    listen: int | None,
    protocol: int,
    platform: str,
    log_file: str | None,
    token_stdin: bool,
    token: str | None,
    no_check: bool,
) -> None:
    """Add a bot, after testing the link to it.

    URL is its WebSocket or HTTP server. Its token goes to the keyring or a 0600 file, never to config.toml.

    \b
    Example:
      doorward bot add main ws://127.0.0.1:3001
    """
    if (url is None) == (listen is None):
        raise click.UsageError(_("Give either the bot's URL, like ws://127.0.0.1:3001, or --listen PORT."))
    setup: BotSetup = {"listen": listen} if listen else {"url": url or ""}
    secret = _token(token, token_stdin, optional=listen is None)
    if secret:
        setup["token"] = secret
    if protocol != defaults.PROTOCOL:
        setup["protocol"] = protocol
    if platform and platform != defaults.PLATFORM:
        setup["platform"] = platform
    if log_file:
        setup["log_file"] = str(Path(log_file).expanduser().absolute())
    with any_daemon() as api:
        try:
            added = api.add_bot(name, setup, check=not no_check)
        except DoorwardError as error:
            if error.code != "bot_down":
                raise
            advice = _("To add it all the same, use --no-check.")
            if not secret and not has_terminal():
                advice = sentences(_("No token was given; see --token-stdin."), advice)
            raise DoorwardError(sentences(error.message, advice)) from None
        report(added, *describe_added(added))
        name_next_step(api, new_sources=[name])


@bot.command("import")
@click.argument("path", type=click.Path(exists=True, resolve_path=True))
def import_bots(path: str) -> None:
    """Add the bots in NapCat's or SnowLuma's config file or folder."""
    with any_daemon() as api:
        name_next_step(api, new_sources=report_imported(api.import_bots(path)))


@bot.command("list")
def list_bots() -> None:
    """List the bots and the state of their links."""
    list_sources("bot")


@bot.command()
@_known_name
@click.option("--on", "turned_on", multiple=True, type=_EXTRA, help="Turn this extra on. May be repeated.")
@click.option("--off", "turned_off", multiple=True, type=_EXTRA, help="Turn this extra off. May be repeated.")
@click.option("--image-folder", metavar="FOLDER", help="The pictures that send_image may send; '' for none.")
def extras(
    name: str, turned_on: tuple[BotExtra, ...], turned_off: tuple[BotExtra, ...], image_folder: str | None
) -> None:
    """Show a bot's everyday extras, or turn them on and off.

    \b
    Example:
      doorward bot extras main --on notices --on images --image-folder ~/posters
    """
    with any_daemon() as api:
        require_source(api, "bot", name)
        current = api.bot_extras(name)
        if turned_on or turned_off or image_folder is not None:
            wanted = [extra for extra in (*current["extras"], *turned_on) if extra not in turned_off]
            folder = current["image_folder"]
            if image_folder is not None:
                folder = image_folder and str(Path(image_folder).expanduser().absolute())
            current = api.set_bot_extras(name, wanted, folder)
    rows = []
    for extra, (_label, description) in extra_descriptions().items():
        state = _("on") if extra in current["extras"] else _("off")
        rows.append([extra, state, description if extra in current["served"] else _("This bot cannot serve it.")])
    report_table(current, [_("EXTRA"), _("STATE"), _("WHAT CLIENTS CAN DO")], rows, empty="")
    if "images" in current["extras"]:
        remark(_("Image folder: {path}").format(path=current["image_folder"] or _("none")))


@bot.command("set-token")
@_known_name
@_token_options
def set_token(name: str, token_stdin: bool, token: str | None, no_check: bool) -> None:
    """Replace a bot's token, after testing the new one."""
    secret = _token(token, token_stdin, optional=False)
    with any_daemon() as api:
        require_source(api, "bot", name)
        changed = api.set_bot_token(name, secret, check=not no_check)
        headline = _("Replaced the token of {name}: {detail}").format(
            name=changed["name"], detail=translate(changed["detail"])
        )
        report(changed, headline, *describe_secret_store(changed))
        name_next_step(api)


@bot.command()
@_known_name
def remove(name: str) -> None:
    """Remove a bot and its stored token."""
    remove_source("bot", name)


def _token(given: str | None, from_stdin: bool, *, optional: bool) -> str:
    if given is not None and from_stdin:
        raise click.UsageError(_("Give either --token or --token-stdin."))
    if given is not None:
        return given.strip()
    if has_terminal():  # also for --token-stdin, which would otherwise echo what is typed
        prompt = _("The bot's token (Enter if it has none)") if optional else _("The bot's token")
        return ask_secret(prompt, optional=optional).strip()
    if from_stdin:
        return read_secret("-").strip()
    if optional:
        return ""
    raise click.UsageError(_("There is no terminal to ask for the bot's token on. Pipe it in, with --token-stdin."))
