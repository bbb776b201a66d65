"""The options that every command takes, before or after its name."""

import sys
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import click

from doorward.paths import DATA_DIR_VARIABLE, Paths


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
    return click.get_current_context().find_root().ensure_object(SharedOptions)


def has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def _remember(context: click.Context, option: click.Parameter, value: object) -> None:
    if value == "":  # an unset shell variable must not fall back to the usual folder
        raise click.BadParameter("it is empty.")
    if value:
        setattr(context.find_root().ensure_object(SharedOptions), str(option.name), value)


def shared_parameters(*, hidden: bool) -> list[click.Parameter]:
    def option(name: str, help: str, **more: Any) -> click.Option:
        return click.Option(
            [name], help=help, hidden=hidden, expose_value=False, is_eager=True, callback=_remember, **more
        )

    folder, file = click.Path(file_okay=False), click.Path(dir_okay=False, allow_dash=True)
    return [
        option("--data-dir", f"The data folder, in place of ${DATA_DIR_VARIABLE} or the usual one.", type=folder),
        option("--json", "Print JSON.", is_flag=True),
        option("--yes", "Answer yes instead of asking.", is_flag=True),
        option("--passphrase-file", "Read the operator passphrase from this file; - is stdin.", type=file),
    ]


class Subcommand(click.Command):
    """Takes the shared options, and leaves describing them to the help of `doorward` itself."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.params += shared_parameters(hidden=True)
        self.epilog = "Also takes --data-dir, --json, --yes and --passphrase-file."


class SubcommandGroup(Subcommand, click.Group):
    command_class = Subcommand

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)
