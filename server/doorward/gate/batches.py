"""Runs the rows of a confirmed batch in order, each with its own outcome and record."""

import asyncio
from collections.abc import Mapping

from doorward.api.messages import JsonObject
from doorward.audit import Step
from doorward.errors import Refusal
from doorward.gate.call import Call, RefusedRow
from doorward.gate.caller import Line, Reply
from doorward.gate.flights import Flights
from doorward.gate.ledger import Ledger
from doorward.gate.runner import Runner, Work
from doorward.redaction import TOOL_BOUNDS, Bounds

_ROW_OVERHEAD_BYTES = 200


class Batches:
    def __init__(self, ledger: Ledger, runner: Runner, flights: Flights) -> None:
        self._ledger = ledger
        self._runner = runner
        self._flights = flights

    async def run(self, batch: Work, deciders: Mapping[Call, str | None]) -> Reply:
        """`deciders` says who confirmed each row; a row that it lacks was unticked."""
        request, rows = batch.call.request, batch.call.rows
        self._ledger.write_if_possible(request, Step("running", batch.decided_by))
        if batch.after:
            await asyncio.wait(batch.after)
        # Each row gets an equal share of the output cap, so that a long result hides no other row's outcome.
        share = Bounds(
            max_bytes=TOOL_BOUNDS.max_bytes // len(rows) - _ROW_OVERHEAD_BYTES,
            max_nodes=TOOL_BOUNDS.max_nodes // len(rows) - 5,
            max_depth=TOOL_BOUNDS.max_depth - 3,
            max_text=TOOL_BOUNDS.max_text,
        )
        outcomes: list[JsonObject] = []
        for number, row in enumerate(rows, 1):
            reply = await self._run_row(batch, row, deciders, f"Row {number} of batch {request.record_id}.")
            result = self._ledger.redactor.clean(reply.body, share).value
            outcomes.append({"callId": row.request.record_id, "ok": not reply.is_error, "result": result})
        done = sum(outcome["ok"] for outcome in outcomes)
        step = Step("ok" if done else "failed", batch.decided_by, note=f"{done} of {len(rows)} calls ran.")
        self._ledger.write_if_possible(request, step)
        body = {"data": {"ran": done, "outcomes": outcomes}}
        if done:
            return Reply(body)
        return Reply({"error": "batch_failed", "message": "No call succeeded; see each outcome.", **body}, True)

    async def _run_row(
        self, batch: Work, row: Call | RefusedRow, deciders: Mapping[Call, str | None], note: str
    ) -> Reply:
        if isinstance(row, RefusedRow):
            return self._ledger.refuse(row.request, row.refusal)
        if row not in deciders:
            refusal = Refusal("The operator unticked this call.", code="denied")
            return self._ledger.refuse(row.request, refusal, "denied", "operator")
        if batch.interruption:
            return self._ledger.refuse(row.request, batch.interruption, "voided")
        work = Work(row, deciders[row], note, batch.relies_on)
        if row.is_plain_read:
            return await self._runner.run(work)
        flight = self._flights.find(row) or self._flights.launch(work, self._runner.run)
        reply = await self._flights.follow(flight, Line())
        row.request.record_id = flight.work.call.request.record_id
        return reply
