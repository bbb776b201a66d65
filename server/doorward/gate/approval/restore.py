"""Brings the stored queue back at a start. The record says how far each call had come."""

import time
from contextlib import suppress
from dataclasses import dataclass

from doorward.api.messages import HistoryStep, JsonObject
from doorward.audit import UNFINISHED, Step
from doorward.errors import NotFound, RecordError, Refusal
from doorward.gate.approval.challenge import Ending, LiveChallenge, with_progress
from doorward.gate.approval.outcomes import find_on_record, reply_from_steps
from doorward.gate.approval.pending import EarlierRun, PendingCall, SentCall, challenge_note
from doorward.gate.approval.queue import ChallengeQueue, dropped, expired
from doorward.gate.approval.review import Reviewer
from doorward.gate.call import Call, unknown_reply
from doorward.gate.recorder import CallRecorder, EventRecorder
from doorward.times import Deadline
from doorward.words import phrase


@dataclass
class QueueRestorer:
    queue: ChallengeQueue
    reviewer: Reviewer
    recorder: CallRecorder
    events: EventRecorder

    async def restore(self) -> None:
        self.queue.outcomes.restore()
        for pending in self.queue.store.calls():
            await self._restore(pending)

    async def _restore(self, pending: PendingCall) -> None:
        call = Call(pending.caller, pending.tool, pending.arguments)
        steps: list[HistoryStep] = []
        with suppress(RecordError):
            steps = find_on_record(self.recorder, call, pending.record_id, pending.id)
        if steps and steps[-1]["outcome"] not in UNFINISHED:
            return self._finish_ended(call, pending, steps)
        ending = Ending.announced_in(steps)
        if ending is not None:
            return self._end(call, pending, ending)
        if pending.has_secret and steps:
            return self._end(call, pending, Ending(dropped(), "voided"))
        if pending.has_secret:  # nobody can tell whether it was sent
            return self.queue.store.erase_call(pending.id, at_once=False)
        await self.recorder.mask_arguments(call)
        if not steps:
            self._start_new_row(call, pending)
        elif steps[-1]["outcome"] == "pending":
            pending.approval = None
        elif pending.approval is None:  # the approval reached the record, but not the store
            self.recorder.write_if_possible(
                call, Step("pending", note=phrase("Doorward stopped before the approval was saved."))
            )
        row_outcomes, sent = self._read_sent_rows(pending)
        stored_parts = len(pending.parts)
        try:
            checked = self.reviewer.check_stored(call, pending)
            seconds = min(pending.expires_at - time.time(), self.queue.lifetime_of(pending))
            if seconds <= 0:
                raise expired(pending)
            if self.queue.find(pending.key):
                raise Refusal(phrase("The same call was queued twice."), code="repeat")
        except Refusal as refusal:
            cause = with_progress(refusal, row_outcomes, sent)
            self.recorder.refuse(call, cause, "expired" if refusal.code == "expired" else "voided")
            return self._remove(call, pending, sent)
        challenge = LiveChallenge(pending, checked, Deadline(seconds), None, row_outcomes, sent, is_stored=True)
        challenge.is_review_due = True
        # An operator may still be looking at a card from before this start, so revisions go on above any of those.
        challenge.revision = time.time_ns() // 1_000_000
        if pending.repeats or len(pending.open_parts) < stored_parts:  # that card may not have said so
            challenge.warned_revision = challenge.revision
        self.queue.enter(challenge)
        return None if steps else self.queue.save(challenge)

    def _end(self, call: Call, pending: PendingCall, ending: Ending) -> None:
        row_outcomes, sent = self._read_sent_rows(pending)
        cause = with_progress(ending.cause, row_outcomes, sent)
        self.recorder.refuse(call, cause, ending.outcome, ending.decided_by, ending.facts)
        self._remove(call, pending, sent)

    def _finish_ended(self, call: Call, pending: PendingCall, steps: list[HistoryStep]) -> None:
        """It ended, or was in flight, when the daemon was killed."""
        sent = self._read_sent_rows(pending)[1]
        if not pending.is_batch and call.record_id is not None:
            sent = self._sent_call(pending, pending.key, call.record_id, steps)
        self._remove(call, pending, sent)

    def _remove(self, call: Call, pending: PendingCall, sent: list[SentCall]) -> None:
        if self.queue.outcomes.for_token(pending.caller.name, pending.token) is None:
            self.queue.keep_outcome(call, pending, sent, is_stored=True)
            if call.last_step is not None and call.last_step.error == dropped().code:
                summary = phrase(
                    "A restart dropped call {id} of {client}, which held a secret. The client must ask again",
                    id=str(call.record_id),
                    client=pending.caller.name,
                )
                details = {"call": call.record_id}
                self.events.note("outage", summary, client=pending.caller.name, details=details, alarming=True)
        self.queue.store.erase_call(pending.id, at_once=False)

    def _start_new_row(self, call: Call, pending: PendingCall) -> None:
        """Without its row nobody can tell whether it was sent, so it needs a new decision, with that warning."""
        pending.approval = None
        for part in pending.open_parts.values():
            part.earlier_run = EarlierRun(0, "unrecorded")
        self.recorder.write_if_possible(call, Step("pending", note=challenge_note(pending.id)))

    def _read_sent_rows(self, pending: PendingCall) -> tuple[dict[int, JsonObject], list[SentCall]]:
        """The outcomes of a batch's rows that were sent before the stop. The one in flight is unknown."""
        outcomes: dict[int, JsonObject] = {}
        sent: list[SentCall] = []
        for position, part in pending.parts.items() if pending.is_batch else ():
            if part.call_id is None:
                part.is_done = False  # it was refused or only read, so it is simply taken again
                continue
            reply = unknown_reply(phrase("The record no longer has this call."))
            with suppress(NotFound, RecordError):
                steps = self.recorder.record.detail(part.call_id)["steps"]
                if steps:
                    reply = reply_from_steps(steps)
                    sent += self._sent_call(pending, part.key, part.call_id, steps, is_news=not part.is_done)
            part.is_done = True
            outcomes[position] = {"callId": part.call_id, "ok": not reply.is_error, "result": reply.body}
        return outcomes, sent

    def _sent_call(
        self, pending: PendingCall, key: str, call_id: int, steps: list[HistoryStep], *, is_news: bool = True
    ) -> list[SentCall]:
        outcome = steps[-1]["outcome"]
        if outcome == "unknown" and is_news:
            summary = phrase(
                "Doorward stopped while call {id} of {client} was being sent. It may have taken effect",
                id=call_id,
                client=pending.caller.name,
            )
            self.events.note("outage", summary, client=pending.caller.name, details={"call": call_id}, alarming=True)
        if outcome not in ("ok", "unknown"):
            return []
        return [SentCall(key, EarlierRun(call_id, "ran" if outcome == "ok" else "unknown"))]
