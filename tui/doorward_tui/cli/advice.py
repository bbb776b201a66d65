"""What the operator should do next."""

from collections.abc import Sequence

from doorward.api.client import OperatorApi
from doorward_tui.cli.output import remark

_SECRET_STORES = {
    "keyring": "Secrets go to the system keyring.",
    "none": "No system keyring works here, so client tokens are shown once and other secrets go to 0600 files.",
}


def welcome(api: OperatorApi) -> None:
    """Said once, by whichever command makes the data folder's first config."""
    remark(f"First run: the settings are in {api.paths.config}.")
    remark(_SECRET_STORES[api.status()["secrets"]])
    remark("`doorward passphrase set` keeps an AI client that has a shell from approving its own calls.\n")


def name_next_step(api: OperatorApi, *, new_sources: Sequence[str] = ()) -> None:
    """Names the first thing that still keeps a client from making a call, if there is one."""
    if step := _next_step(api, new_sources):
        remark(f"Next: {step}")


def _next_step(api: OperatorApi, new_sources: Sequence[str]) -> str | None:
    status = api.status()
    clients = [client for client in api.permissions()["clients"] if client["state"] == "active"]
    if not status["sources"]:
        return "add a bot with `doorward bot add NAME URL`, or an MCP server with `doorward upstream add`."
    if not clients:
        return "add a client with `doorward client add NAME`."
    for source in new_sources:
        scopes = {client["name"]: client["scope"].get("sources") for client in clients}
        if without := [name for name, sources in scopes.items() if sources is not None and source not in sources]:
            return (
                f"{source} is not in the scope of {', '.join(without)}."
                f" Add it with `doorward client scope {without[0]} --add-source {source}`."
            )
    if not status["enabled"]:
        then = "" if status["running"] else ", then run `doorward start`"
        return f"Doorward is still off. Switch it on with `doorward set enabled true`{then}."
    return None if status["running"] else "Doorward is not running. Start it with `doorward start`."
