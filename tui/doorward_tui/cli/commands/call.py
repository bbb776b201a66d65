"""`doorward call`."""

import os
import signal
from functools import cache
from typing import TYPE_CHECKING

import click

from doorward.api.messages import JsonObject
from doorward.bridge import BridgeLogin
from doorward.errors import DoorwardError
from doorward.instructions import WAITING_FOR_OPERATOR
from doorward.words import _
from doorward_tui.cli.commands.bridge import TOKEN_VARIABLE, login_for, token_file_option
from doorward_tui.cli.connection import running_daemon
from doorward_tui.cli.options import Subcommand, has_terminal, shared_options
from doorward_tui.cli.output import print_json, remark, say_block, to_json, warn
from doorward_tui.cli.parameters import JSON_OBJECT, configured
from doorward_tui.cli.questions import ask_passphrase, confirm, read_secret
from doorward_tui.text.wording import listed

if TYPE_CHECKING:
    from doorward.client import Challenge, Outcome


@click.command(cls=Subcommand)
@click.argument("tool")
@click.argument("arguments", metavar="[JSON]", type=JSON_OBJECT, default="{}")
@click.option("--client", metavar="NAME", shell_complete=configured("clients"), help="Needed if there are several.")
@click.option("--url", help="Instead, call this endpoint with the token in $DOORWARD_TOKEN.")
@token_file_option
def call(tool: str, arguments: JsonObject, client: str | None, url: str | None, token_file: str | None) -> None:
    """Call a tool as a client, and wait for its outcome.

    It passes the same gate as any client's call, so a write waits for the operator. --yes answers only for a client
    with confirm = "token". A JSON of - is read from stdin. While a passphrase is set, it needs that or the client's
    token.

    \b
    Example:
      doorward call get_group_info '{"group_id": 30001}'
    """
    if client and url:
        raise click.UsageError(_("With --url the token says who is calling. Leave out --client."))
    if url:
        login = BridgeLogin("", token=_token_for_url(token_file))
    else:
        login = _with_passphrase_if_needed(login_for(client or _only_client(), token_file))

    import asyncio  # imported late, like the MCP client: `doorward --help` loads this module too

    _print_outcome(asyncio.run(_call(tool, arguments, login, url)))


async def _call(tool: str, arguments: JsonObject, login: BridgeLogin, url: str | None) -> "Outcome":
    from doorward.client import connect_http, connect_stdio

    if url:
        connection = connect_http(url, login.token or "", _ask)
    else:
        connection = connect_stdio(
            login.client, shared_options().paths.root, confirm=_ask, token=login.token, passphrase=login.passphrase
        )

    @cache
    def say_once_that_it_waits() -> None:
        remark(_("Waiting for the operator's decision."))

    async def note_progress(progress: float, total: float | None, message: str | None) -> None:
        if message == WAITING_FOR_OPERATOR:  # the daemon holds the call, so no challenge comes back
            say_once_that_it_waits()

    async with connection as doorward:
        return await doorward.call(
            tool, arguments, lambda _challenge: say_once_that_it_waits(), on_progress=note_progress
        )


def _token_for_url(token_file: str | None) -> str:
    if token_file:
        return read_secret(token_file)
    if not os.environ.get(TOKEN_VARIABLE):
        raise click.UsageError(_("--url needs the client's token in the environment variable DOORWARD_TOKEN."))
    return os.environ[TOKEN_VARIABLE]


def _with_passphrase_if_needed(login: BridgeLogin) -> BridgeLogin:
    """A person is asked before connecting, since an attempt without it goes on record as a failure."""
    if login.token or login.passphrase or not has_terminal():
        return login
    with running_daemon() as api:
        if not api.status()["passphrase"]:
            return login
    return login._replace(passphrase=ask_passphrase())


def _only_client() -> str:
    with running_daemon() as api:
        names = [client["name"] for client in api.permissions()["clients"] if client["state"] == "active"]
    if not names:
        raise DoorwardError(_("There is no client to call as. Add one with `doorward client add NAME`."))
    if len(names) > 1:
        raise click.UsageError(_("Say which client is calling, with --client: {names}.").format(names=listed(names)))
    return names[0]


def _ask(challenge: "Challenge") -> bool:
    if challenge.possible_repeat:
        warn(_("The same call may already have taken effect."))
    # asyncio's own handler would leave the prompt waiting after Ctrl-C.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        confirm(_("Run {tool} with {arguments}?").format(tool=challenge.tool, arguments=to_json(challenge.arguments)))
    finally:
        signal.signal(signal.SIGINT, handler)
    return True


def _print_outcome(outcome: "Outcome") -> None:
    if shared_options().json:
        print_json(outcome.body or outcome.result.model_dump(mode="json", by_alias=True, exclude_none=True))
    elif outcome.body and (outcome.ok or "data" in outcome.body):
        print_json(outcome.body, indent=2)
    elif outcome.ok:
        say_block(outcome.text)
        others = [block.type for block in outcome.result.content if block.type != "text"]
        if others:
            remark(_("The result also holds: {kinds}. --json prints all of it.").format(kinds=listed(others)))
    if not outcome.ok:
        raise DoorwardError(f"{outcome.message} ({outcome.error})")
