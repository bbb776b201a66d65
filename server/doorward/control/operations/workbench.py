"""The operator's own calls, which take the same path as a client's, and the saved requests."""

from doorward.api.messages import TIERS, JsonObject, SavedRequest, WorkbenchResult, WorkbenchTool
from doorward.control.auth import Actor, Needs
from doorward.control.components import Components
from doorward.control.operations.registry import operation
from doorward.errors import InvalidInput
from doorward.gate.caller import WORKBENCH, LiveRequest
from doorward.sources.builtin.composite import prepare_draft
from doorward.words import phrase


@operation(Needs.NOTHING)
async def workbench_tools(daemon: Components, actor: Actor) -> list[WorkbenchTool]:
    return [
        {
            "source": source.name,
            "tool": tool.name,
            "tier": max((each.tier for each in operations), key=TIERS.index),
            "description": tool.definition.get("description", ""),
            "schema": tool.definition["inputSchema"],
        }
        for source, tool, operations in daemon.gate.catalog.all_usable(WORKBENCH)
        if tool.listed and source is not daemon.builtin
    ]


@operation(Needs.PASSPHRASE)
async def run(daemon: Components, actor: Actor, source: str, tool: str, arguments: JsonObject) -> WorkbenchResult:
    """Even a read needs the passphrase: the workbench sees every source, whatever a client's scope is."""
    gate = daemon.gate
    reply = await gate.call(WORKBENCH._replace(only_source=source), tool, arguments, LiveRequest())
    token = reply.body.get("confirmToken") if reply.is_error and not reply.native else None
    challenge = next((challenge for challenge in gate.challenges.pending() if challenge.token == token), None)
    if challenge is None:
        return {"is_error": reply.is_error, "body": reply.body, "card": None}
    return {"is_error": True, "body": {"requireConfirmation": True}, "card": gate.cards.show(challenge)}


@operation(Needs.NOTHING)
async def saved_requests(daemon: Components, actor: Actor) -> list[SavedRequest]:
    return daemon.builtin.parts.saved_requests.requests()


@operation(Needs.PASSPHRASE)
async def save_request(
    daemon: Components, actor: Actor, name: str, source: str, tool: str, arguments: JsonObject, favourite: bool
) -> None:
    """It needs the passphrase, or a program could leave a request that seems to be the operator's own."""
    if not name.strip():
        raise InvalidInput(phrase("A saved request needs a name."))
    parts = daemon.builtin.parts
    draft = prepare_draft(parts, WORKBENCH._replace(only_source=source), tool, arguments)
    parts.saved_requests.save(await parts.gate.checker.check_reach(draft), name.strip(), favourite=favourite)


@operation(Needs.NOTHING)
async def delete_request(daemon: Components, actor: Actor, id: str) -> None:
    daemon.builtin.parts.saved_requests.delete(id)
