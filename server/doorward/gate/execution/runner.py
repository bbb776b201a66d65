"""Steps 6 and 7 of the pipeline: record, run once, redact, bound and record the outcome."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass, field

from doorward.api.messages import JsonObject
from doorward.audit import Step
from doorward.errors import CallFailed, DoorwardError, OutcomeUnknown, RecordError, Refusal
from doorward.gate.approval.repeats import Repeats
from doorward.gate.call import Call, unknown_reply
from doorward.gate.caller import Progress, Reply
from doorward.gate.execution.limits import Budget, Slots
from doorward.gate.recorder import CallRecorder
from doorward.gate.source import Context
from doorward.redaction import Bounds, Cleaned
from doorward.redaction.limits import survey

log = logging.getLogger(__name__)

INTERNAL_ERROR = "Doorward met an internal error; the operator can see it in the log."
_BULKY_NODES = 4096
_BULKY_CHARACTERS = 128 * 1024  # redacting more than this could hold up other calls
_RECORDED_RESULT = Bounds(max_bytes=4096, max_nodes=128, max_depth=8, max_text=1024)


@dataclass(slots=True, eq=False)
class Work:
    """One run of one call."""

    call: Call
    decided_by: str | None = None
    note: str | None = None
    relies_on: frozenset[str] = frozenset()  # who confirmed it or its rows: revoking one of these grants stops it
    progress: Progress | None = None
    after: list[asyncio.Future[None]] = field(default_factory=list)  # earlier calls of its lane
    is_wanted: Callable[[], bool] = lambda: True
    has_slot: bool = False
    is_paid: bool = False
    is_sent: bool = False
    ran: list[Call] = field(default_factory=list)  # the non-reads that took effect: this call, or rows of it
    interruption: Refusal | None = None
    timer: asyncio.Timeout | None = None

    def interrupt(self, cause: Refusal) -> None:
        self.interruption = self.interruption or cause
        if self.timer is not None and not self.timer.expired():
            self.timer.reschedule(0)

    def check_wanted(self) -> None:
        if self.interruption:
            raise self.interruption
        if not self.is_wanted():
            raise Refusal("The caller left before the call was sent.", code="cancelled")


class Runner:
    def __init__(self, recorder: CallRecorder, recall: Repeats, end_lapsed: Callable[[], None]) -> None:
        self.slots = Slots()
        self.budgets: dict[str, Budget] = {}
        self.active: set[Work] = set()
        self._recorder = recorder
        self._recall = recall
        self._end_lapsed = end_lapsed

    def reserve(self, work: Work) -> None:
        """Takes now what `run` would otherwise wait for, so that a burst cannot all pass the same check."""
        call = work.call
        if call.action.occupies:
            self.slots.take(call.source.name)
            work.has_slot = True
        if call.action.operation.tier == "write" and (budget := self.budgets.get(call.source.name)):
            budget.spend(call.action)
            work.is_paid = True

    async def run(self, work: Work) -> Reply:
        self.active.add(work)
        try:
            return self._deliver(work, await self._send(work))
        except asyncio.CancelledError:
            may_have_acted = work.is_sent and work.call.action.operation.tier != "read"
            self._finish(work, Step("unknown" if may_have_acted else "cancelled", note="The call was cancelled."))
            raise
        except Exception as error:
            return self._explain(work, error)
        finally:
            self.active.discard(work)
            if work.has_slot:
                self.slots.give_back(work.call.source.name)

    async def _send(self, work: Work) -> Cleaned:
        call, action = work.call, work.call.action
        try:
            # Waiting for its turn is not part of a call's time, but can be interrupted like the call itself.
            async with asyncio.timeout(None) as work.timer:
                work.check_wanted()
                if work.decided_by or not work.has_slot or not action.is_ready:
                    await self._get_ready(work)
                    self._end_lapsed()
                    work.check_wanted()
                work.timer.reschedule(asyncio.get_running_loop().time() + action.seconds)
                work.is_sent = True
                result = await action.run(Context(call.request.caller, call.chats, work.progress))
        finally:
            work.timer = None
        if action.native and _is_bulky(result):
            return await asyncio.to_thread(action.clean, result, self._recorder.redactor)
        return action.clean(result, self._recorder.redactor)

    async def _get_ready(self, work: Work) -> None:
        call, is_read = work.call, work.call.action.operation.tier == "read"
        if work.after:
            await asyncio.wait(work.after)
        if not is_read and not work.is_paid and (budget := self.budgets.get(call.source.name)):
            await budget.wait_and_spend(call.action)
        if not work.has_slot and call.action.occupies:
            await self.slots.wait_and_take(call.source.name)
            work.has_slot = True
        await call.action.ready()
        if not is_read:
            work.check_wanted()
            self._recorder.write(call.request, Step("running", work.decided_by, note=work.note))
            await self._recorder.record.sync()
            await call.action.ready()  # the source may have changed while the disk was busy

    def _deliver(self, work: Work, result: Cleaned) -> Reply:
        call, action = work.call, work.call.action
        is_read = action.operation.tier == "read"
        if is_read and work.interruption:
            raise work.interruption
        body, masked, cut = result
        failed = action.native and bool(body.get("isError"))
        # What a read returned is not kept: the record would become a copy of every chat.
        kept = None if is_read and not failed else self._recorder.redactor.clean(body, _RECORDED_RESULT).value
        step = Step("failed" if failed else "ok", work.decided_by, "tool_error" if failed else None, result=kept)
        if is_read:
            self._recorder.write(call.request, step)
            if action.native and action.target and not failed:
                self._recall.note_read(call, partial=masked or cut)
        else:
            self._finish(work, step)
        return Reply(body, failed, action.native)

    def _explain(self, work: Work, error: Exception) -> Reply:
        request, is_read = work.call.request, work.call.action.operation.tier == "read"
        if isinstance(error, TimeoutError):
            if work.interruption and (is_read or not work.is_sent):
                error = work.interruption
            else:
                late = f"No answer came within {work.call.action.seconds:g} s."
                error = OutcomeUnknown(work.interruption.message if work.interruption else late)
        elif not isinstance(error, DoorwardError):
            log.error("%s failed unexpectedly", request.tool, exc_info=error)
            kind = OutcomeUnknown if work.is_sent and not is_read else CallFailed
            error = kind(INTERNAL_ERROR, code="internal")
        assert isinstance(error, DoorwardError)
        if isinstance(error, OutcomeUnknown):
            cause = self._recorder.text(error.message)
            self._finish(work, Step("unknown", work.decided_by, error.code, cause))
            return unknown_reply(cause)
        if error.code == "cancelled":
            return self._recorder.refuse(request, error, "cancelled", work.decided_by)
        refused = isinstance(error, Refusal | RecordError)
        return self._recorder.refuse(request, error, "refused" if refused else "failed", work.decided_by)

    def _finish(self, work: Work, step: Step) -> None:
        self._recorder.write_if_possible(work.call.request, step)
        if work.call.action.operation.tier == "read":
            return
        if step.outcome == "unknown":
            self._recall.note_doubt(work.call, "its outcome is unknown")
        elif step.outcome == "ok":
            self._recall.note_run(work.call)
            work.ran.append(work.call)


def _is_bulky(result: JsonObject) -> bool:
    """Not by its size as JSON: until it is cleaned, it may hold half a character or be too deep to encode."""
    _, texts, is_whole = survey(result, _BULKY_NODES)
    return not is_whole or sum(map(len, texts)) > _BULKY_CHARACTERS
