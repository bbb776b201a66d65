"""Runs the rows of a confirmed batch in order, each with its own outcome and record."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass

from doorward.api.messages import JsonObject
from doorward.audit import Step
from doorward.errors import Refusal
from doorward.gate.approval.repeats import Repeats
from doorward.gate.call import Call, RefusedRow, unknown_reply
from doorward.gate.caller import Reply
from doorward.gate.execution.flights import Flights
from doorward.gate.execution.runner import Runner, Work
from doorward.gate.recorder import CallRecorder
from doorward.redaction import TOOL_BOUNDS
from doorward.redaction.limits import fit_bytes, fit_nodes

MOST_UNASKED_BATCHES = 4  # of one client at once: each outlives its caller
_ROW_OVERHEAD_BYTES, _ROW_OVERHEAD_NODES = 200, 5
_UNTICKED = Refusal("The operator unticked this call.", code="denied")
_REPEAT = Refusal("The same call was sent a moment ago, so this one was not.", code="repeat")


@dataclass
class Batches:
    recorder: CallRecorder
    runner: Runner
    flights: Flights
    recall: Repeats

    async def run(self, batch: Work, deciders: Mapping[Call, str | None]) -> Reply:
        """`deciders` says who confirmed each row; a row that it lacks was unticked."""
        request, rows = batch.call.request, batch.call.rows
        confirmed_as_repeats = {row for row in deciders if self.recall.doubt(row)}
        if batch.after:
            await asyncio.wait(batch.after)
        try:
            batch.check_wanted()
        except Refusal as refusal:
            return self.recorder.refuse(request, refusal, "cancelled" if refusal.code == "cancelled" else "voided")
        self.recorder.write_if_possible(request, Step("running", batch.decided_by))
        replies = []
        for number, row in enumerate(rows, 1):
            if isinstance(row, RefusedRow):
                reply = self.recorder.refuse(row.request, row.refusal)
            elif row not in deciders:
                reply = self.recorder.refuse(row.request, _UNTICKED, "denied", "operator")
            elif batch.interruption:
                reply = self.recorder.refuse(row.request, batch.interruption, "voided")
            elif row not in confirmed_as_repeats and self.recall.doubt(row):
                reply = self.recorder.refuse(row.request, _REPEAT)
            else:
                work = Work(row, deciders[row], f"Row {number} of batch {request.record_id}.", batch.relies_on)
                reply = await self._run_row(batch, work)
            replies.append(reply)
        return self._conclude(batch, [self._outcome(batch, *pair) for pair in zip(rows, replies, strict=True)])

    async def _run_row(self, batch: Work, work: Work) -> Reply:
        row = work.call
        if row.is_plain_read:
            return await self.runner.run(work)
        flight = self.flights.find(row) or self.flights.launch(work, self.runner.run)
        flight.is_awaited_by_batch = True
        await asyncio.wait([flight.task])
        row.request.record_id = flight.work.call.request.record_id
        batch.ran += flight.work.ran
        return flight.task.result()

    def _outcome(self, batch: Work, row: Call | RefusedRow, reply: Reply) -> JsonObject:
        result, count = reply.body, len(batch.call.rows)
        is_read = isinstance(row, Call) and row.action.operation.tier == "read"
        if is_read and batch.interruption:  # the client may no longer see what it read
            reply = self.recorder.reply_for(batch.interruption)
            result = reply.body
        # Each row gets an equal share of the output cap, so that a long result hides no other row's outcome.
        fitted = fit_nodes(result, TOOL_BOUNDS.max_nodes // count - _ROW_OVERHEAD_NODES, TOOL_BOUNDS.max_depth - 4)
        fitted = fit_bytes(fitted, TOOL_BOUNDS.max_bytes // count - _ROW_OVERHEAD_BYTES, TOOL_BOUNDS.max_text)
        if isinstance(row, Call) and is_read and row.action.native and fitted != result:
            self.recall.note_read(row, partial=True)
        return {"callId": row.request.record_id, "ok": not reply.is_error, "result": fitted}

    def _conclude(self, batch: Work, outcomes: list[JsonObject]) -> Reply:
        done = sum(outcome["ok"] for outcome in outcomes)
        unknown = sum(not outcome["ok"] and "executionMayHaveStarted" in outcome["result"] for outcome in outcomes)
        note = f"{done} of {len(outcomes)} calls ran" + (
            f", and the outcome of {unknown} is unknown." if unknown else "."
        )
        step = Step("ok" if done else "unknown" if unknown else "failed", batch.decided_by, note=note)
        self.recorder.write_if_possible(batch.call.request, step)
        body: JsonObject = {"data": {"ran": done, "outcomes": outcomes}}
        if unknown:
            body |= unknown_reply(note).body
        elif not done:
            body |= {"error": "batch_failed", "message": "No call succeeded; see each outcome."}
        return Reply(body, is_error=not done)
