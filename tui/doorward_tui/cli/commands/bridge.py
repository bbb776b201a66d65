"""`doorward mcp`. An AI app waits for this to start, so it loads as little as it can."""

import click

from doorward_tui.cli.options import Subcommand, shared_options


@click.command(cls=Subcommand)
@click.option("--client", required=True, metavar="NAME", help="The client to act as.")
@click.option("--account", metavar="[PLATFORM/]BOT", help="Offer this bot only.")
def mcp(client: str, account: str | None) -> None:
    """Speak MCP on stdin and stdout, through the running daemon.

    This is the command that an AI app starts, here or over SSH. It needs no token.
    """
    from doorward.bridge import run_bridge

    run_bridge(shared_options().paths, client, account)
