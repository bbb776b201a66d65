"""How calls ended while nobody was waiting for them, kept until their client asks."""

import time
from collections import defaultdict
from contextlib import suppress

from doorward.api.messages import HistoryStep
from doorward.audit import Step
from doorward.errors import NotFound
from doorward.gate.approval.pending import SentCall, UnheardOutcome, challenge_note, is_same_token
from doorward.gate.approval.repeats import UNDELIVERED, UNHEARD_SECONDS, Repeats
from doorward.gate.approval.store import QueueStore
from doorward.gate.call import Call, CheckedCall, error_reply, unknown_reply
from doorward.gate.caller import Reply
from doorward.gate.recorder import CallRecorder
from doorward.words import phrase

BATCH_OUTCOME_SECONDS = 3600  # for how long a repeat of a batch whose caller left gets its outcomes
_MOST_KEPT = 256  # for each client
_MOST_WHOLE_REPLIES = 16  # for each client; an older outcome is told from the record, which cuts long results


class UnheardOutcomes:
    def __init__(self, recorder: CallRecorder, repeats: Repeats, store: QueueStore) -> None:
        self._recorder = recorder
        self._repeats = repeats
        self._store = store
        self._just_ended: dict[Call, UnheardOutcome] = {}  # until their callers have woken
        self._kept: dict[str, list[UnheardOutcome]] = defaultdict(list)  # by client, oldest first
        self._ended_calls: dict[UnheardOutcome, Call] = {}  # those of which the whole reply is kept
        repeats.sent.listen(self._forget_earlier_runs)

    def restore(self) -> None:
        for outcome in self._store.take_outcomes():
            self._keep(outcome)

    def add(self, call: Call, outcome: UnheardOutcome) -> None:
        """For a call that has just ended."""
        outcome.record_id = call.record_id
        self._just_ended[call] = outcome
        self.keep_if_unheard(call)

    def note_heard(self, call: Call) -> None:
        outcome = self._just_ended.pop(call, None)
        if outcome is not None:
            self._note_told(call, outcome)

    def keep_if_unheard(self, call: Call) -> None:
        """Once it has ended and its last caller has left, it is known that nobody got the answer."""
        if call.waiting or call not in self._just_ended:
            return
        outcome = self._just_ended.pop(call)
        if outcome.is_stored:
            self._store.save_outcome(outcome)
        else:
            self._note_undelivered(call, outcome, phrase("The caller had left."))
        if outcome.token or outcome.answers_same_call_seconds:
            if call.reply is not None:
                self._ended_calls[outcome] = call.without_arguments()
            self._keep(outcome)

    def for_token(self, client: str, token: str) -> UnheardOutcome | None:
        return next((each for each in self._kept[client] if is_same_token(each.token, token)), None)

    def for_same_call(self, checked: CheckedCall) -> UnheardOutcome | None:
        for outcome in self._kept[checked.client]:
            age = time.time() - outcome.ended_at  # below zero if the clock was set back
            if outcome.key == checked.key and 0 <= age < outcome.answers_same_call_seconds:
                return outcome
        return None

    def reply_of(self, outcome: UnheardOutcome) -> Reply:
        """Raises `RecordError`."""
        reply = self._call_of(outcome).reply
        assert reply is not None
        return reply

    def collect(self, outcome: UnheardOutcome) -> Reply:
        """An outcome is given once. Raises `RecordError`."""
        call = self._call_of(outcome)
        assert call.reply is not None
        self._forget(outcome)
        self._note_told(call, outcome)
        self._recorder.note_collected(call)
        return call.reply

    def note_looked_up(self, client: str, call_id: int) -> None:
        """The client has read the call's row, so the same call is no longer a sign that it missed the answer."""
        for outcome in self._kept[client]:
            if outcome.record_id == call_id and outcome.sent:
                self._repeats.note_heard(outcome.caller.name, outcome.sent)
                self._set_sent(outcome, [sent for sent in outcome.sent if sent.run.cause != "ran"])

    def forget_results(self, client: str) -> None:
        """They may hold what the client can no longer read. What ran stays in doubt, so a repeat asks."""
        for outcome in list(self._kept[client]):
            self._forget_reply(outcome)

    def sweep(self) -> None:
        for kept in self._kept.values():
            while kept and kept[0].ended_at + UNHEARD_SECONDS < time.time():
                self._forget(kept[0])

    def _forget_earlier_runs(self, latest: SentCall) -> None:
        """Whether the same call is in doubt now depends on its latest run, also after a restart."""
        for kept in self._kept.values():
            for outcome in kept:
                if any(sent.key == latest.key for sent in outcome.sent):
                    self._set_sent(outcome, [sent for sent in outcome.sent if sent.key != latest.key])

    def _set_sent(self, outcome: UnheardOutcome, sent: list[SentCall]) -> None:
        outcome.sent = sent
        if outcome.is_stored:
            self._store.save_outcome(outcome)

    def _keep(self, outcome: UnheardOutcome) -> None:
        kept = self._kept[outcome.caller.name]
        kept.append(outcome)
        if outcome.token:
            self._repeats.note_unheard(outcome.caller.name, outcome.sent)
        if len(kept) > _MOST_KEPT:
            self._forget(kept[0])
        whole = [each for each in kept if each in self._ended_calls]
        if len(whole) > _MOST_WHOLE_REPLIES:
            self._forget_reply(whole[0])

    def _forget(self, outcome: UnheardOutcome) -> None:
        self._kept[outcome.caller.name].remove(outcome)
        self._ended_calls.pop(outcome, None)
        if outcome.is_stored:
            self._store.erase_outcome(outcome)

    def _forget_reply(self, outcome: UnheardOutcome) -> None:
        self._ended_calls.pop(outcome, None)
        if outcome.token is None:  # nothing else could ask for it
            self._forget(outcome)

    def _note_told(self, call: Call, outcome: UnheardOutcome) -> None:
        """A batch that ended early is answered with an error, which invites a repeat. So its rows stay in doubt."""
        if call.reply is not None and call.reply.is_error:
            self._note_undelivered(call, outcome, phrase("Its batch ended early."))
        else:
            self._repeats.note_heard(outcome.caller.name, outcome.sent)

    def _note_undelivered(self, call: Call, outcome: UnheardOutcome, note: str) -> None:
        """The record then carries the doubt across a restart."""
        for _, run in outcome.sent:
            if run.cause == "ran":
                step = Step("ok", error=UNDELIVERED, note=note)
                self._recorder.add_step(run.call_id, call.record_edition, step)

    def _call_of(self, outcome: UnheardOutcome) -> Call:
        if outcome in self._ended_calls:
            return self._ended_calls[outcome]
        call = Call(outcome.caller, outcome.tool, {})
        steps = find_on_record(self._recorder, call, outcome.record_id, outcome.challenge_id)
        if steps:
            call.end(reply_from_steps(steps))
        else:
            call.end(unknown_reply("The call has left the queue, and the record no longer has it."))
        return call


def find_on_record(
    recorder: CallRecorder, call: Call, record_id: int | None, challenge_id: str | None
) -> list[HistoryStep]:
    """Ties `call` to its row, and gives its steps. None are found if the record was replaced. Raises `RecordError`."""
    edition = recorder.record.edition()
    if record_id is not None and challenge_id is not None:
        with suppress(NotFound):
            steps = recorder.record.detail(record_id)["steps"]
            if steps and steps[0]["note"] == challenge_note(challenge_id):
                call.record_id, call.record_edition = record_id, edition
                call.last_step = Step(steps[-1]["outcome"], error=steps[-1]["error"])
                return steps
    return []


def reply_from_steps(steps: list[HistoryStep]) -> Reply:
    """The reply of a call that has ended, as far as the record knows it."""
    outcome = steps[-1]["outcome"]
    step = next(step for step in steps if step["outcome"] == outcome)  # later ones only note who heard of it
    result = step["result"]
    if outcome == "ok" and result is None:
        return error_reply("result_not_kept", "The read ran, but its result is no longer kept. Call again.", {})
    if outcome == "ok":
        return Reply(result if "data" in result else {"data": result})
    if outcome in ("unknown", "running"):
        return unknown_reply(step["note"] or "The daemon stopped while this call was running.")
    details = {} if result is None else {"result": result}
    return error_reply(step["error"] or outcome, step["note"] or f"The call's outcome is: {outcome}.", details)
