"""Steps 2 to 4 of the pipeline: source and scope, switches, arguments, chat scope and rules. They send nothing."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from doorward.api.messages import TIERS
from doorward.errors import DoorwardError, InvalidArguments, Refusal
from doorward.expiring import ExpiringDict
from doorward.gate.call import Call, CheckedCall, RefusedRow
from doorward.gate.caller import Caller
from doorward.gate.identities import Identities
from doorward.gate.policy.catalog import ToolCatalog, out_of_scope
from doorward.gate.policy.reach import check_chats_and_rules
from doorward.gate.recorder import CallRecorder
from doorward.gate.source import Batch
from doorward.redaction import Redactor
from doorward.turns import Turns
from doorward.words import joined, phrase

_SLOW_CHECK_SECONDS = 0.002
_TAKING_TURNS_SECONDS = 1.5  # longer than the delay of a refusal


@dataclass
class Checker:
    catalog: Callable[[], ToolCatalog]
    identities: Identities
    redactor: Redactor
    recorder: CallRecorder
    is_stopping: bool = False
    _slow_clients: ExpiringDict[Turns] = field(default_factory=lambda: ExpiringDict(_TAKING_TURNS_SECONDS))

    def check_caller(self, caller: Caller) -> None:
        """Raises `Refusal` unless this caller may call at all."""
        self.catalog().policy.scope(caller.name)
        self.identities.check_still_valid(caller)

    async def check(self, call: Call) -> CheckedCall:
        """Every check before confirmation, under the policy in force when it returns. Raises `Refusal`."""
        while True:
            catalog = self.catalog()
            checked = await self._check_in_turn(call)
            await self.check_reach(checked)
            checked.action.check_source()
            if isinstance(checked.action, Batch):
                await self._check_rows(checked, checked.action)
            elif not checked.is_plain_read:
                await self.recorder.mask_arguments(call)
            if self.is_stopping:
                raise stopping()
            if self.catalog() is catalog:  # or else the policy changed during a look-up
                return checked

    def check_locally(self, call: Call, *, is_draft: bool = False) -> CheckedCall:
        """The checks that need no look-up. A draft will not run now, so the switches do not concern it."""
        catalog = self.catalog()
        caller, policy = call.caller, catalog.policy
        if not is_draft:
            policy.check_is_on()
        scope = policy.known(caller.name)
        (source, tool, operations), arguments = catalog.choose(caller, call.tool, call.arguments)
        call.source = source.name
        mildest = operations[0]
        if len(operations) == 1:
            call.operation = mildest
        else:
            mildest = min(operations, key=lambda each: TIERS.index(each.tier))
        if not is_draft:  # before the arguments, so that a model is not led to correct a call that cannot run
            policy.check_switches(mildest.tier)
        if self.redactor.holds_own_secret(arguments):
            raise Refusal(
                phrase("The arguments hold one of Doorward's own secrets. Leave it out."), code="holds_secret"
            )
        action = source.prepare(tool.name, arguments, caller)
        call.action, call.operation = action, action.operation
        blocked_by = policy.blocked_by(caller.name, source.name, action.operation, tool.name)
        if blocked_by:
            raise out_of_scope(action.operation.name, blocked_by)
        # Again: a tool such as call_action has a tier only once its arguments are read.
        if not is_draft and action.operation is not mildest:
            policy.check_switches(action.operation.tier)
        chats = policy.chat_scope(caller.name, source.name)
        return CheckedCall(call, source, tool, action, chats, scope.max_result_chars)

    def check_with_rows_locally(self, call: Call) -> CheckedCall:
        checked = self.check_locally(call)
        if isinstance(checked.action, Batch):
            for tool, arguments in checked.action.calls:
                row = Call(call.caller, tool, arguments)
                try:
                    checked.rows.append(self.check_locally(row))
                except DoorwardError as refusal:
                    checked.rows.append(RefusedRow(row, refusal))
            checked.action.summary = _batch_summary(checked)
        return checked

    async def check_reach(self, checked: CheckedCall) -> CheckedCall:
        """The chat scope and the rules, which may have to ask the source what a call refers to."""
        checked.ruling = await check_chats_and_rules(
            self.catalog(), checked.client, checked.source, checked.tool, checked.action
        )
        return checked

    async def _check_rows(self, checked: CheckedCall, batch: Batch) -> None:
        for tool, arguments in batch.calls:
            checked.rows.append(await self._check_row(Call(checked.call.caller, tool, arguments)))
            await asyncio.sleep(0)  # fifty rows in one go would hold up other clients
        batch.summary = _batch_summary(checked)
        if checked.is_asked or not all(part.is_plain_read for part in checked.parts.values()):
            await self.recorder.mask_arguments(checked.call)

    async def _check_in_turn(self, call: Call) -> CheckedCall:
        """After a slow check, a client's next ones take turns, or its 32 connections would add up to a long stall."""
        client = call.caller.name
        turns = self._slow_clients.get(client) if self._slow_clients else None
        if turns is not None:
            await turns.take()
        began = time.thread_time()  # by the clock, a busy machine would make every check slow
        try:
            return self.check_locally(call)
        finally:
            if time.thread_time() - began > _SLOW_CHECK_SECONDS:
                self._slow_clients.put(client, turns or Turns())

    async def _check_row(self, call: Call) -> CheckedCall | RefusedRow:
        try:
            row = await self._check_in_turn(call)
            action = row.action
            if row.tier == "exec" or isinstance(action, Batch) or not row.tool.listed or not action.occupies:
                raise InvalidArguments(f"{row.tool.name} cannot be part of a batch. Call it alone.")
            await self.check_reach(row)
            action.check_source()
        except DoorwardError as refusal:
            return RefusedRow(call, refusal)
        if not row.is_plain_read:
            await self.recorder.mask_arguments(call)
        return row


def stopping() -> Refusal:
    return Refusal(phrase("The daemon is stopping."), code="stopping")


def _batch_summary(batch: CheckedCall) -> str:
    """Only checked rows are named: a refused one's tool is the client's own text."""
    tally = Counter(part.action.operation.name for part in batch.parts.values())
    if not tally:
        return phrase("Run a batch: no valid call")
    kinds = joined(", ", (f"{count} × {name}" for name, count in tally.most_common()))
    return phrase("Run a batch: {calls}", calls=kinds)
