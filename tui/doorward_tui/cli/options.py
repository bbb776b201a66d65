"""The options that every command takes, before or after its name, and the kinds of command that take them."""

import sys
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import click

from doorward.paths import Paths
from doorward.words import ENGLISH, _
from doorward_tui.cli.language import TranslatedCommand, switch_language


@dataclass
class SharedOptions:
    data_dir: str | None = None
    json: bool = False
    yes: bool = False
    passphrase_file: str | None = None

    @cached_property
    def paths(self) -> Paths:
        return Paths(self.data_dir)


def shared_options() -> SharedOptions:
    """As they were given to the running command."""
    return click.get_current_context().find_root().ensure_object(SharedOptions)


def has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def shared_parameters(*, hidden: bool) -> list[click.Parameter]:
    def option(name: str, **settings: Any) -> click.Option:
        return click.Option([name], hidden=hidden, expose_value=False, is_eager=True, callback=_remember, **settings)

    folder, file = click.Path(file_okay=False), click.Path(dir_okay=False, allow_dash=True)
    return [
        option("--data-dir", type=folder, help="The data folder, in place of $DOORWARD_DATA_DIR or the usual one."),
        option("--json", is_flag=True, help="Print JSON."),
        option("--yes", is_flag=True, help="Answer yes instead of asking."),
        option("--passphrase-file", type=file, help="Read the operator passphrase from this file; - is stdin."),
    ]


def _remember(context: click.Context, option: click.Parameter, value: object) -> None:
    """Keeps the value with the root command, wherever on the line it was given."""
    if value == "":  # an unset shell variable must not fall back to the usual folder
        raise click.BadParameter(_("it is empty."))
    if not value:
        return
    setattr(context.find_root().ensure_object(SharedOptions), str(option.name), value)
    if option.name == "json":
        # A program reads the output. Switching the whole command means that no translated word can slip into it.
        switch_language(ENGLISH)


class Subcommand(TranslatedCommand):
    """Takes the shared options, and leaves describing them to the help of `doorward` itself."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.params += shared_parameters(hidden=True)
        self.epilog = "Also takes --data-dir, --json, --yes and --passphrase-file."


class SubcommandGroup(Subcommand, click.Group):
    command_class = Subcommand

    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order of their definition, where click would sort them."""
        return list(self.commands)
