"""The steps from a new installation to a first call. The console lists them, and a command names the next one."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from doorward.api.messages import ClientInfo, Status
from doorward.words import _
from doorward_tui.text.wording import listed


class SetupStep(NamedTuple):
    name: Literal["bot", "client", "on", "passphrase", "phone"]
    title: str
    why: str
    advice: str  # how to take the step in a shell
    is_done: bool


def setup_steps(status: Status) -> list[SetupStep]:
    if status["running"]:
        switch_on = _("Doorward is still off. Switch it on with `doorward set enabled true`.")
    else:
        switch_on = _(
            "Doorward is still off. Switch it on with `doorward set enabled true`, then run `doorward start`."
        )
    return [
        SetupStep(
            "bot",
            _("Add a bot"),
            _("with a test of the link"),
            _("add a bot with `doorward bot add NAME URL`, or an MCP server with `doorward upstream add`."),
            is_done=bool(status["sources"]),
        ),
        SetupStep(
            "client",
            _("Add a client"),
            _("and copy its config"),
            _("add a client with `doorward client add NAME`."),
            is_done=status["clients"] > 0,
        ),
        SetupStep(
            "on", _("Turn Doorward on"), _("read-only, until you allow writes"), switch_on, is_done=status["enabled"]
        ),
        SetupStep(
            "passphrase",
            _("Set a passphrase"),
            _("optional: keeps an AI from approving"),
            _("`doorward passphrase set` keeps an AI client that has a shell from approving its own calls."),
            is_done=status["passphrase"],
        ),
        SetupStep(
            "phone",
            _("Add your phone"),
            _("optional: decide calls while you are away"),
            _("`doorward operator add` lets you decide calls from a phone while you are away."),
            is_done=status["operators"] > 0,
        ),
    ]


def setup_step(status: Status, name: str) -> SetupStep:
    return next(step for step in setup_steps(status) if step.name == name)


def next_step(status: Status, clients: Sequence[ClientInfo], new_sources: Sequence[str] = ()) -> str | None:
    """Advice on the first thing that still keeps a client from making a call, if there is one."""
    steps = {step.name: step for step in setup_steps(status)}
    active = [client for client in clients if client["state"] == "active"]
    if not steps["bot"].is_done:
        return steps["bot"].advice
    if not active:
        return steps["client"].advice
    for source in new_sources:
        left_out = [client["name"] for client in active if not _may_use(client, source)]
        if left_out:
            return _(
                "{source} is not in the scope of {clients}."
                " Add it with `doorward client scope {client} --add-source {source}`."
            ).format(source=source, clients=listed(left_out), client=left_out[0])
    if not steps["on"].is_done:
        return steps["on"].advice
    if not status["running"]:
        return _("Doorward is not running. Start it with `doorward start`.")
    return None


def _may_use(client: ClientInfo, source: str) -> bool:
    sources = client["scope"].get("sources")
    return sources is None or source in sources
