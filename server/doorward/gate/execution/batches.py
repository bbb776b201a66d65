"""Sends the rows of a confirmed batch in order, each with its own outcome and record."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NoReturn

from doorward.api.messages import JsonObject
from doorward.audit import Step
from doorward.config.model import OPERATOR
from doorward.errors import Refusal
from doorward.gate.approval.pending import challenge_note
from doorward.gate.call import Call, CallState, CheckedCall, RefusedRow, unknown_reply
from doorward.gate.caller import Reply
from doorward.gate.execution.run import Postponed, Run
from doorward.gate.execution.sender import Sender
from doorward.gate.page_size import shown_size
from doorward.gate.refusals import Refusals
from doorward.redaction import TOOL_BOUNDS
from doorward.redaction.limits import fit_bytes, fit_nodes
from doorward.redaction.marks import TRUNCATED_KEY
from doorward.words import phrase

_ROW_OVERHEAD_BYTES = 200
_ROW_OVERHEAD_NODES = 5
_ROW_OVERHEAD_DEPTH = 4
_BATCH_OVERHEAD_CHARS = 300
_SHORTEST_OUTCOME_CHARS = 70
_ESSENTIAL_FIELDS = "error", "executionMayHaveStarted"  # all that is kept of a result for which there is no room


@dataclass
class BatchSender:
    sender: Sender
    refusals: Refusals
    run_row: Callable[[Run], Awaitable[Run]]

    async def send(self, batch: Run) -> None:
        """Ends the batch, unless it raises `Refusal` before its first row, or `Postponed`."""
        await batch.wait_for_turn()
        self._record_start(batch)
        batch.checked.call.move_to(CallState.SENT)
        for position, row in enumerate(batch.checked.rows):
            if position in batch.row_outcomes:  # from before a pause
                continue
            if batch.must_pause:
                _pause(batch)
            if isinstance(row, CheckedCall):
                row.max_result_chars = _share_of_row(batch)
            answered = await self._answer_row(batch, position, row)
            batch.row_outcomes[position] = await self._outcome(batch, row, answered)
            if batch.challenge is not None and position in batch.challenge.pending.parts:
                batch.challenge.pending.parts[position].is_done = True
        self._conclude(batch)

    def _record_start(self, batch: Run) -> None:
        step = Step("running", batch.decided_by)
        if batch.challenge is None or batch.is_from_queue:
            self.sender.recorder.write_if_possible(batch.checked.call, step)
            return
        # Its first step, by which a later start finds it.
        self.sender.recorder.write_if_possible(
            batch.checked.call, step._replace(note=challenge_note(batch.challenge.id))
        )
        self.sender.save_progress(batch.challenge)

    async def _answer_row(self, batch: Run, position: int, row: CheckedCall | RefusedRow) -> Call:
        """Gives the call that holds the row's reply."""
        recorder = self.sender.recorder
        if isinstance(row, RefusedRow):
            self.refusals.refuse(row.call, row.refusal)
        elif position not in batch.deciders:
            unticked = Refusal(phrase("The operator unticked this call."), code="denied")
            recorder.refuse(row.call, unticked, "denied", batch.decided_by or OPERATOR)
        elif batch.interruption:
            recorder.refuse(row.call, batch.interruption, "voided")
        elif row.is_plain_read:
            row.call.move_to(CallState.STARTED)
            await self.sender.send(_run_of_row(batch, position, row))
        else:
            run = await self.run_row(_run_of_row(batch, position, row))
            if run.refusal and run.is_row and (run.must_pause or run.waits_for_source):
                _pause(batch)
            batch.sent += run.sent
            return run.checked.call
        return row.call

    async def _outcome(self, batch: Run, row: CheckedCall | RefusedRow, answered: Call) -> JsonObject:
        assert answered.reply is not None
        result, count = answered.reply.body, len(batch.checked.rows)
        fitted = await self.sender.redactor.run(batch.checked.client, result, lambda: _fit(result, count))
        room = _room_for_row(batch)
        if room is not None and shown_size(fitted) > room:
            fitted = {key: result[key] for key in _ESSENTIAL_FIELDS if key in result} | {TRUNCATED_KEY: True}
        if isinstance(row, CheckedCall) and fitted != result:
            row.action.note_result_cut()
        return {"callId": answered.record_id, "ok": not answered.reply.is_error, "result": fitted}

    def _conclude(self, batch: Run) -> None:
        if batch.interruption:  # the client may no longer see what it read
            refusal = self.sender.recorder.reply_for(batch.interruption).body
            for position, part in batch.checked.parts.items():
                if part.tier == "read":
                    batch.row_outcomes[position] |= {"ok": False, "result": refusal}
        outcomes = [outcome for _, outcome in sorted(batch.row_outcomes.items())]
        ran = sum(outcome["ok"] for outcome in outcomes)
        unknown = sum(not outcome["ok"] and "executionMayHaveStarted" in outcome["result"] for outcome in outcomes)
        note = phrase("{ran} of {count} calls ran.", ran=ran, count=len(outcomes))
        body: JsonObject = {"data": {"ran": ran, "outcomes": outcomes}}
        if unknown:
            note = phrase(
                "{ran} of {count} calls ran, and the outcome of {unknown} is unknown.",
                ran=ran,
                count=len(outcomes),
                unknown=unknown,
            )
            body |= unknown_reply(note).body
        elif not ran:
            body |= {"error": "batch_failed", "message": "No call succeeded; see each outcome."}
        kept = {"ran": ran, "outcomes": [{"callId": each["callId"], "ok": each["ok"]} for each in outcomes]}
        step = Step("ok", batch.decided_by, note=note, result={"data": kept})
        if not ran:
            step = step._replace(outcome="unknown" if unknown else "failed")
        self.sender.recorder.write_if_possible(batch.checked.call, step)
        batch.checked.call.end(Reply(body, is_error=not ran))


def _pause(batch: Run) -> NoReturn:
    """A queued batch goes on when it can, after new checks. Its reads are then made again, under the new policy."""
    assert batch.challenge is not None
    for position, row in batch.checked.parts.items():
        if row.tier == "read" and position in batch.row_outcomes:
            del batch.row_outcomes[position]
            batch.challenge.pending.parts[position].is_done = False
    raise Postponed


def _run_of_row(batch: Run, position: int, row: CheckedCall) -> Run:
    return Run(
        row,
        decided_by=batch.deciders[position],
        deciders=batch.deciders,
        challenge=batch.challenge,
        is_from_queue=batch.is_from_queue,
        is_row=True,
        part=batch.challenge.pending.parts[position] if batch.challenge else None,
        known_runs=batch.known_runs,
        note=phrase(
            "Row {number} of batch {record_id}.", number=position + 1, record_id=str(batch.checked.call.record_id)
        ),
    )


def _room_for_row(batch: Run) -> int | None:
    """What the next row's result may take of `max_result_chars`, so that each later row can still show its outcome."""
    if batch.checked.max_result_chars is None:
        return None
    rows_left = len(batch.checked.rows) - len(batch.row_outcomes)
    spent = shown_size(list(batch.row_outcomes.values())) + rows_left * _SHORTEST_OUTCOME_CHARS
    return batch.checked.max_result_chars - _BATCH_OVERHEAD_CHARS - spent


def _share_of_row(batch: Run) -> int | None:
    """The size to which a row that reads a list makes its page."""
    room = _room_for_row(batch)
    if room is None:
        return None
    return max(room // (len(batch.checked.rows) - len(batch.row_outcomes)), 1)


def _fit(result: JsonObject, rows: int) -> JsonObject:
    """Each row gets an equal share of the output cap, so that a long result hides no other row's outcome."""
    most_nodes = TOOL_BOUNDS.max_nodes // rows - _ROW_OVERHEAD_NODES
    most_bytes = TOOL_BOUNDS.max_bytes // rows - _ROW_OVERHEAD_BYTES
    shallow = fit_nodes(result, most_nodes, TOOL_BOUNDS.max_depth - _ROW_OVERHEAD_DEPTH)
    fitted: JsonObject = fit_bytes(shallow, most_bytes, TOOL_BOUNDS.max_text)
    return fitted
