"""`doorward mcp`. An AI app waits for this to start, so it loads as little as it can."""

import os

import click

from doorward.bridge import BridgeLogin, run_bridge
from doorward.words import _
from doorward_tui.cli.options import Subcommand, shared_options
from doorward_tui.cli.questions import read_secret

TOKEN_VARIABLE = "DOORWARD_TOKEN"

token_file_option = click.option(
    "--token-file",
    type=click.Path(exists=True, dir_okay=False),
    help="Read the client's token from this file, in place of $DOORWARD_TOKEN.",
)


@click.command(cls=Subcommand)
@click.option("--client", required=True, metavar="NAME", help="The client to act as.")
@click.option("--account", metavar="[PLATFORM/]BOT", help="Offer this bot only.")
@token_file_option
def mcp(client: str, account: str | None, token_file: str | None) -> None:
    """Speak MCP on stdin and stdout, through the running daemon.

    This is the command that an AI app starts, here or over SSH. While a passphrase is set, it needs the client's token.
    """
    if shared_options().passphrase_file == "-":
        raise click.UsageError(_("Standard input carries MCP here. Give --passphrase-file a file."))
    run_bridge(shared_options().paths, login_for(client, token_file)._replace(account=account))


def login_for(client: str, token_file: str | None) -> BridgeLogin:
    """With the proof that the command was given, if any. No option takes a token itself: `ps` would show it."""
    passphrase_file = shared_options().passphrase_file
    if token_file:
        return BridgeLogin(client, token=read_secret(token_file).strip())
    if passphrase_file:
        return BridgeLogin(client, passphrase=read_secret(passphrase_file))
    return BridgeLogin(client, token=os.environ.get(TOKEN_VARIABLE, "").strip() or None)
