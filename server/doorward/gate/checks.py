"""Steps 2 to 4 of the pipeline: source and scope, switches, arguments, chat scope and rules. They change nothing."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, cast

from doorward.api.messages import TIERS, JsonObject
from doorward.errors import DoorwardError, InvalidArguments, Refusal
from doorward.gate.call import Call, RefusedRow, Request
from doorward.gate.policy.catalog import ToolCatalog, out_of_scope
from doorward.gate.policy.reach import check_chats_and_rules
from doorward.gate.source import Action, Context
from doorward.redaction import Redactor

MOST_BATCH_ROWS = 50


@dataclass(eq=False, kw_only=True)
class Batch(Action):
    """Several calls on one card. The gate checks and runs each as if it came alone."""

    calls: list[tuple[str, JsonObject]]

    async def run(self, context: Context) -> JsonObject:
        raise Refusal("A batch cannot hold a batch.")


def prepare(request: Request, offers: ToolCatalog, redactor: Redactor, *, draft: bool = False) -> Call:
    """The checks that need no look-up. A `draft` will not run now, so the switches do not concern it."""
    caller, policy = request.caller, offers.policy
    if draft:
        policy.known(caller.name)
    else:
        policy.scope(caller.name)
    (source, tool, operations), arguments = offers.choose(caller, request.tool, request.arguments)
    request.source = source.name
    if len(operations) == 1:
        request.operation = operations[0]
    if not draft:
        policy.check_switches(min((each.tier for each in operations), key=TIERS.index))
    if redactor.holds_own_secret(arguments):
        raise Refusal("The arguments hold one of Doorward's own secrets. Leave it out.", code="holds_secret")
    request.action = action = source.prepare(tool.name, arguments, caller)
    request.operation = operation = action.operation
    if blocked_by := policy.blocked_by(caller.name, source.name, operation, tool.name):
        raise out_of_scope(operation.name, blocked_by)
    if not draft:
        policy.check_switches(operation.tier)
    return Call(request, source, tool, action, cast(Any, policy.chat_scope(caller.name, source.name)))


async def check(request: Request, offers: ToolCatalog, redactor: Redactor) -> Call:
    """Raises `Refusal`."""
    call = await check_reach(prepare(request, offers, redactor), offers)
    call.action.check_source()
    if isinstance(call.action, Batch):
        call.rows = [await _check_row(Request(request.caller, *row), offers, redactor) for row in call.action.calls]
        # Only checked rows are named: a refused one's tool is the client's own text.
        tally = Counter(part.action.operation.name for part in call.parts)
        kinds = ", ".join(f"{count} × {name}" for name, count in tally.most_common())
        call.action.summary = f"Run a batch: {kinds or 'no valid call'}"
    return call


async def check_reach(call: Call, offers: ToolCatalog) -> Call:
    """The chat scope and the rules, which may have to ask the source what a call refers to."""
    call.rule = await check_chats_and_rules(offers, call.client, call.source, call.tool, call.action)
    return call


async def _check_row(request: Request, offers: ToolCatalog, redactor: Redactor) -> Call | RefusedRow:
    try:
        row = prepare(request, offers, redactor)
        action = row.action
        if action.operation.tier == "exec" or isinstance(action, Batch) or not row.tool.listed or not action.occupies:
            raise InvalidArguments(f"{row.tool.name} cannot be part of a batch. Call it alone.")
        await check_reach(row, offers)
        action.check_source()
        return row
    except DoorwardError as refusal:
        return RefusedRow(request, refusal)
