"""`doorward call`."""

import os
import signal
from typing import TYPE_CHECKING

import click

from doorward.api.messages import JsonObject
from doorward.errors import DoorwardError
from doorward_tui.cli.connection import running_daemon
from doorward_tui.cli.options import Subcommand, shared_options
from doorward_tui.cli.output import print_json, remark, say_block, to_json, warn
from doorward_tui.cli.parameters import JSON_OBJECT, configured
from doorward_tui.cli.questions import confirm

if TYPE_CHECKING:
    from doorward.client import Challenge, Outcome

_TOKEN_VARIABLE = "DOORWARD_TOKEN"


@click.command(cls=Subcommand)
@click.argument("tool")
@click.argument("arguments", metavar="[JSON]", type=JSON_OBJECT, default="{}")
@click.option("--client", metavar="NAME", shell_complete=configured("clients"), help="Needed if there are several.")
@click.option("--url", help=f"Instead, call this endpoint with the token in ${_TOKEN_VARIABLE}.")
def call(tool: str, arguments: JsonObject, client: str | None, url: str | None) -> None:
    """Call a tool as a client, and wait for its outcome.

    It passes the same gate as any client's call, so a write waits for the operator. --yes answers only for a client
    with confirm = "token". A JSON of - is read from stdin.

    \b
    Example:
      doorward call get_group_info '{"group_id": 30001}'
    """
    if client and url:
        raise click.UsageError("With --url the token says who is calling. Leave out --client.")
    if url and not os.environ.get(_TOKEN_VARIABLE):
        raise click.UsageError(f"--url needs the client's token in the environment variable {_TOKEN_VARIABLE}.")
    name = "" if url else client or _only_client()

    import asyncio

    from doorward.client import connect_http, connect_stdio

    async def see_through() -> "Outcome":
        async with (
            connect_http(url, os.environ[_TOKEN_VARIABLE], _ask)
            if url
            else connect_stdio(name, shared_options().paths.root, confirm=_ask)
        ) as doorward:
            return await doorward.call(tool, arguments, lambda _: remark("Waiting for the operator's decision."))

    _print_outcome(asyncio.run(see_through()))


def _only_client() -> str:
    with running_daemon() as api:
        names = [client["name"] for client in api.permissions()["clients"] if client["state"] == "active"]
    if not names:
        raise DoorwardError("There is no client to call as. Add one with `doorward client add NAME`.")
    if len(names) > 1:
        raise click.UsageError(f"Say which client is calling, with --client: {', '.join(names)}.")
    return names[0]


def _ask(challenge: "Challenge") -> bool:
    if challenge.possible_repeat:
        warn("The same call may already have taken effect.")
    # asyncio's own handler would leave the prompt waiting after Ctrl-C.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        confirm(f"Run {challenge.tool} with {to_json(challenge.arguments)}?")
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
        if others := [block.type for block in outcome.result.content if block.type != "text"]:
            remark(f"The result also holds: {', '.join(others)}. --json prints all of it.")
    if not outcome.ok:
        raise DoorwardError(f"{outcome.message} ({outcome.error})")
