"""Steps 6 and 7 of the pipeline: record the call, send it once, redact the result and record the outcome."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

from pydantic_core import to_json

from doorward.api.messages import JsonObject
from doorward.audit import Step
from doorward.errors import CallFailed, DoorwardError, OutcomeUnknown, RecordError, Refusal
from doorward.gate.approval.allow_rules import AllowRules
from doorward.gate.approval.challenge import LiveChallenge
from doorward.gate.approval.repeats import Repeats
from doorward.gate.call import CallState, unknown_reply
from doorward.gate.caller import Reply
from doorward.gate.execution.limits import Budgets, Slots
from doorward.gate.execution.run import Postponed, Run
from doorward.gate.recorder import CallRecorder
from doorward.gate.source import Context
from doorward.redaction import Bounds, Cleaned, Redactor
from doorward.words import phrase

log = logging.getLogger(__name__)

INTERNAL_ERROR = phrase("Doorward met an internal error; the operator can see it in the log.")
_RECORDED_RESULT = Bounds(max_bytes=4096, max_nodes=128, max_depth=8, max_text=1024)


@dataclass
class Sender:
    recorder: CallRecorder
    redactor: Redactor
    repeats: Repeats
    slots: Slots
    budgets: Budgets
    allow_rules: AllowRules
    end_lapsed: Callable[[], None]  # applies timed unlocks, tokens and clients that have just run out
    save_progress: Callable[[LiveChallenge], None]
    active: set[Run] = field(default_factory=set)  # what a change of permissions must be able to interrupt

    def reserve(self, run: Run) -> None:
        """Takes now what `send` would otherwise wait for, so that a burst cannot all pass the same check."""
        if run.checked.action.occupies:
            run.has_slot = self.slots.take(run.checked)
        if run.checked.action.operation.tier == "write":
            self.budgets.spend(run.checked)
            run.has_spent_budget = True

    async def send(self, run: Run) -> Reply:
        """Ends the call, unless it raises `Postponed`."""
        self.active.add(run)
        try:
            result = await self._send_once(run)
            if run.is_read:
                return await self._finish_read(run, result)
            return await self._finish_non_read(run, result)
        except asyncio.CancelledError:
            may_have_acted = run.is_with_source and not run.is_read
            self._record_outcome(
                run, Step("unknown" if may_have_acted else "cancelled", note=phrase("The call was cancelled."))
            )
            raise
        except Exception as error:
            return self._fail(run, _name_failure(run, error))
        finally:
            self.active.discard(run)
            self._free_slot(run)

    async def _send_once(self, run: Run) -> Cleaned:
        checked, action = run.checked, run.checked.action
        try:
            # Waiting for its turn is not part of a call's time, but can be interrupted like the call itself.
            async with asyncio.timeout(None) as run.timer:
                run.check_is_wanted()
                if run.decided_by or not run.has_slot or not action.is_ready:
                    await self._get_ready(run)
                run.timer.reschedule(asyncio.get_running_loop().time() + action.seconds)
                checked.call.move_to(CallState.SENT)
                sent_at = time.perf_counter()
                result = await action.run(
                    Context(checked.call.caller, checked.chats, run.progress, checked.max_result_chars)
                )
                run.source_milliseconds = round((time.perf_counter() - sent_at) * 1000, 1)
        finally:
            run.timer = None
        return await self.redactor.run_scans(checked.client, result, lambda: action.clean(result, self.redactor))

    async def _get_ready(self, run: Run) -> None:
        checked = run.checked
        await run.wait_for_turn()
        if not run.is_read and not run.has_spent_budget:
            await self.budgets.wait_and_spend(checked)
        if not run.has_slot and checked.action.occupies:
            await self.slots.wait_and_take(checked)
            run.has_slot = True
        await checked.action.ready()
        facts = {} if run.is_read else await checked.action.facts_for_undo()
        if run.last_check is not None:
            await run.last_check()
        if checked.counted_use is not None:
            await self.allow_rules.check_before_sending(checked)
        if not run.is_read:
            run.check_is_wanted()
            self._check_is_no_repeat(run)
            running = Step("running", run.decided_by, note=run.note, facts=facts | run.facts)
            await self._write(run, running)
            await self._sync(run)
            await checked.action.ready()  # the source may have changed while the disk was busy
        self.end_lapsed()
        run.check_is_wanted()

    async def _sync(self, run: Run) -> None:
        """After a crash, the record tells whether a queued call was sent, and the store which rows of a batch were."""
        if run.part is not None:
            run.part.call_id = run.checked.call.record_id
        if run.is_row and run.challenge is not None:
            self.save_progress(run.challenge)
            if run.challenge.saving is not None:
                await asyncio.wait([run.challenge.saving])
        await self.recorder.record.sync()

    def _check_is_no_repeat(self, run: Run) -> None:
        """Decided here, at the last moment. Identical calls never run side by side, so none can slip in after this."""
        earlier = self.repeats.doubt(run.checked)
        if run.part is not None:
            earlier = run.part.latest_run(earlier)
        if earlier is not None and earlier.call_id not in run.known_runs:
            raise Refusal(phrase("The same call was sent a moment ago, so this one was not."), code="repeat")

    async def _finish_read(self, run: Run, result: Cleaned) -> Reply:
        """What it returned is not kept, or the record would become a copy of every chat. Its facts are kept."""
        checked, action, body = run.checked, run.checked.action, result.value
        has_failed = action.native and bool(body.get("isError"))
        reply = Reply(body, has_failed, action.native, to_json(body, inf_nan_mode="null"))
        facts: JsonObject = {"ms": run.source_milliseconds, "bytes": len(reply.encoded)}
        if result.masked:
            facts["masked"] = True
        facts |= action.origin_of(body)
        if has_failed:
            step = await self._step_with_result(run, reply, facts)
        else:
            step = Step("ok", run.decided_by, facts=facts)
        if not run.interruption:
            await self._write(run, step)
        if run.interruption:  # also one that came while it was recorded: the client may no longer see what it read
            raise run.interruption
        return checked.call.end(reply)

    async def _finish_non_read(self, run: Run, result: Cleaned) -> Reply:
        call, native = run.checked.call, run.checked.action.native
        reply = Reply(result.value, native and bool(result.value.get("isError")), native)
        step = await self._step_with_result(run, reply, {"ms": run.source_milliseconds})
        with suppress(RecordError):  # `_record_outcome` then keeps it for later
            await self._write(run, step)
        self._record_outcome(run, step)
        return call.end(reply)

    async def _step_with_result(self, run: Run, reply: Reply, facts: JsonObject) -> Step:
        kept = await self.redactor.clean_async(run.checked.client, reply.body, _RECORDED_RESULT)
        if reply.is_error:
            return Step("failed", run.decided_by, "tool_error", result=kept.value, facts=facts)
        return Step("ok", run.decided_by, result=kept.value, facts=facts)

    def _fail(self, run: Run, error: DoorwardError) -> Reply:
        call = run.checked.call
        if isinstance(error, Refusal):
            run.refusal = error
            if run.part is not None:
                run.part.call_id = None  # it was not sent after all
            if run.can_wait(error):
                raise Postponed
        if isinstance(error, OutcomeUnknown):
            cause = self.recorder.text(error.message)
            self._record_outcome(run, Step("unknown", run.decided_by, error.code, cause))
            return call.end(unknown_reply(cause))
        if error.code == "cancelled":
            return self.recorder.refuse(call, error, "cancelled", run.decided_by)
        if isinstance(error, Refusal | RecordError):
            return self.recorder.refuse(call, error, "refused", run.decided_by)
        return self.recorder.refuse(call, error, "failed", run.decided_by)

    def _write(self, run: Run, step: Step) -> Awaitable[None]:
        return self.recorder.write_shared(run.checked.call, step, is_alone=len(self.active) == 1)

    def _record_outcome(self, run: Run, step: Step) -> None:
        if run.checked.call.last_step is not step:
            self.recorder.write_if_possible(run.checked.call, step)
        if not run.is_read and step.outcome in ("ok", "unknown"):
            run.sent.append(self.repeats.note_sent(run.checked, is_known=step.outcome == "ok"))

    def _free_slot(self, run: Run) -> None:
        if run.has_slot:
            run.has_slot = False
            self.slots.give_back(run.checked)


def _name_failure(run: Run, error: Exception) -> DoorwardError:
    """Whatever breaks off a non-read that is with its source leaves its outcome unknown."""
    may_have_acted = run.is_with_source and not run.is_read
    if isinstance(error, TimeoutError):
        if run.interruption is None:
            return OutcomeUnknown(phrase("No answer came within {seconds:g} s.", seconds=run.checked.action.seconds))
        return OutcomeUnknown(run.interruption.message) if may_have_acted else run.interruption
    if isinstance(error, DoorwardError):
        return error
    log.error("%s failed unexpectedly", run.checked.call.tool, exc_info=error)
    if may_have_acted:
        return OutcomeUnknown(INTERNAL_ERROR, code="internal")
    return CallFailed(INTERNAL_ERROR, code="internal")
