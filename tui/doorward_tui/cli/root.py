"""The top of the command. A subcommand's module is loaded only when it is needed."""

import errno
import gc
from importlib import import_module
from typing import Any, cast

import click

from doorward import __version__
from doorward.errors import DoorwardError, cause_of, suggestion
from doorward.words import _, phrase, translate
from doorward_tui.cli.language import TranslatedCommand
from doorward_tui.cli.options import shared_parameters

# Under each heading of the help: a command, and the module in `commands/` that defines it.
_SECTIONS = {
    phrase("Console"): {"tui": "console", "demo": "console"},
    phrase("Daemon"): {"start": "daemon", "stop": "daemon", "reload": "daemon", "serve": "daemon", "status": "status"},
    phrase("Setting up"): {
        "bot": "bots",
        "upstream": "upstreams",
        "client": "clients",
        "operator": "operators",
        "passphrase": "passphrase",
    },
    phrase("Permissions"): {"set": "permissions", "lockdown": "permissions", "policy": "permissions"},
    phrase("Deciding"): {"pending": "decisions", "approve": "decisions", "deny": "decisions", "grant": "decisions"},
    phrase("The record"): {
        "report": "reports",
        "history": "record",
        "undo": "undo",
        "audit": "record",
        "logs": "logs",
        "redact": "redact",
    },
    phrase("Acting as a client"): {"mcp": "bridge", "call": "call"},
    phrase("This host"): {
        "doctor": "doctor",
        "backup": "backup",
        "restore": "backup",
        "service": "service",
        "metrics": "reports",
        "completion": "completion",
    },
}
_MODULES = {name: module for section in _SECTIONS.values() for name, module in section.items()}
_NOT_UTF8 = phrase("What was typed is not UTF-8. Set the terminal, or the SSH client, to UTF-8.")


class RootCommand(TranslatedCommand, click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            if ctx.resilient_parsing:  # a shell is completing the line
                return None
            unknown = _("No such command {name!r}.").format(name=cmd_name)
            ctx.fail(unknown + translate(suggestion(cmd_name, _MODULES)))
        members = vars(import_module(f"{__package__}.commands.{_MODULES[cmd_name]}")).values()
        return next(member for member in members if isinstance(member, click.Command) and member.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _MODULES))
        for heading, names in _SECTIONS.items():
            commands = (cast(click.Command, self.get_command(ctx, name)) for name in names)
            with formatter.section(translate(heading)):
                formatter.write_dl([(f"{one.name:{width}}", one.get_short_help_str(80)) for one in commands])

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            "".join(args).encode()
        except UnicodeEncodeError:
            ctx.fail(translate(_NOT_UTF8))
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        """Turns each failure that the operator can mend into one message and exit status 1."""
        try:
            return super().invoke(ctx)
        except DoorwardError as error:
            message = error.message
        except UnicodeDecodeError:  # at a prompt
            message = _NOT_UTF8
        except OSError as error:
            if error.errno == errno.EPIPE:
                raise  # click ends quietly
            message = _describe_system_error(error)
        from doorward_tui.text.sanitiser import block  # imported late: the bridge has no other use for it

        raise click.ClickException(block(translate(message)))


def _describe_system_error(error: OSError) -> str:
    if error.filename:
        return phrase("{key}: {cause}.", key=str(error.filename), cause=cause_of(error))
    return phrase("{cause}.", cause=cause_of(error))


@click.group(
    cls=RootCommand,
    params=shared_parameters(hidden=False),
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="doorward %(version)s")
@click.pass_context
def doorward(context: click.Context) -> None:
    """Guards what AI clients do to chat bots and other MCP servers.

    With no command it opens the console. To look around first, run `doorward demo`.
    The first four options work before or after any command.
    """
    if not gc.isenabled():
        gc.freeze()  # what is loaded by now stays until the end, so no collection need look at it, nor the one at exit
        gc.enable()
    if context.invoked_subcommand is None:
        from doorward_tui.cli.commands.console import tui

        context.invoke(tui)
