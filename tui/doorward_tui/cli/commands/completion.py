"""`doorward completion`."""

import click
from click.shell_completion import get_completion_class

from doorward_tui.cli.options import Subcommand


@click.command(cls=Subcommand)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print a shell's completion script.

    \b
    bash  add to ~/.bashrc:  eval "$(doorward completion bash)"
    zsh   add to ~/.zshrc:   eval "$(doorward completion zsh)"
    fish  run once:          doorward completion fish > ~/.config/fish/completions/doorward.fish
    """
    kind = get_completion_class(shell)
    assert kind is not None
    click.echo(kind(context.find_root().command, {}, "doorward", "_DOORWARD_COMPLETE").source())
