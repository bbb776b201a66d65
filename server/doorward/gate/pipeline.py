"""The one path that every call takes, on every transport and to every source."""

import logging
import time
from dataclasses import dataclass

from doorward.api.messages import JsonObject
from doorward.errors import CallFailed, DoorwardError
from doorward.gate.approval.outcomes import UnheardOutcomes
from doorward.gate.approval.queue import ChallengeQueue
from doorward.gate.call import CONFIRM_TOKEN, Call
from doorward.gate.caller import Caller, LiveRequest, Reply
from doorward.gate.checks import Checker
from doorward.gate.consent import AskFirst, CollectOutcome, Consent, JoinEarlier, NextStep, RunCovered
from doorward.gate.execution.executor import Executor
from doorward.gate.execution.sender import INTERNAL_ERROR
from doorward.gate.refusals import Refusals
from doorward.gate.waiting import WaitingCallers

log = logging.getLogger(__name__)


@dataclass
class Pipeline:
    checker: Checker
    consent: Consent
    queue: ChallengeQueue
    executor: Executor
    callers: WaitingCallers
    outcomes: UnheardOutcomes
    refusals: Refusals

    async def call(self, caller: Caller, tool: str, arguments: JsonObject, request: LiveRequest) -> Reply:
        """Raises nothing but a cancellation. Step 1, who is calling, is done: the transport asked `Identities`."""
        token = arguments.get(CONFIRM_TOKEN)
        if CONFIRM_TOKEN in arguments:
            arguments = {name: value for name, value in arguments.items() if name != CONFIRM_TOKEN}
        call = Call(caller, tool, arguments)
        request.take_place()  # now, because a check may pause for a look-up, and later calls must not overtake it
        try:
            next_step: NextStep | None = self.consent.find_replayed(call, token) if token else None
            if next_step is not None:
                self.checker.check_caller(caller)
                return await self._go_on(call, next_step, token, request)
            # Steps 2 to 4: the scope, the switches, the arguments, the chats and the rules.
            self.checker.identities.last_calls[caller.name] = time.time()
            self.refusals.check_disk_share(caller.name)
            checked = await self.checker.check(call)
            self.checker.identities.check_still_valid(caller)
            if checked.is_plain_read:
                request.leave_place()
                return await self.executor.run_read(checked, request.progress)
            # Step 5: confirmation. Nothing pauses between the checks and here, so the policy cannot have changed.
            return await self._go_on(call, self.consent.plan(checked, token), token, request)
        except DoorwardError as error:
            refusal = error
        except Exception:
            log.exception("A call failed unexpectedly")
            refusal = CallFailed(INTERNAL_ERROR, code="internal")
        finally:
            request.leave_place()
        return await self.refusals.answer(call, refusal)

    async def _go_on(self, call: Call, next_step: NextStep, token: object, request: LiveRequest) -> Reply:
        awaited = call
        match next_step:
            case RunCovered(checked, cover):
                self.executor.start_covered(checked, cover, request)
            case AskFirst(checked, needs_operator):
                self.queue.add(checked, needs_operator=needs_operator)
            case JoinEarlier(earlier):
                awaited = self.callers.join(earlier, call.caller)
            case CollectOutcome(outcome):
                return self.outcomes.collect(outcome)

        # Steps 6 and 7 are the executor's, once the call is confirmed: record, send, redact and record the outcome.
        # This request only waits for that. If no decision comes in time, its reply says that the call is queued.
        return await self.callers.wait_for_reply(awaited, call.caller, request, is_replay=bool(token))
