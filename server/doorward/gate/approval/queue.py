"""The calls that wait for confirmation. Every move of a call to or from PENDING and APPROVED is made here."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from doorward.api.messages import JsonObject, Outcome
from doorward.audit import Step
from doorward.config.model import OPERATOR, BotConfig
from doorward.errors import RecordError, Refusal
from doorward.gate.approval.challenge import Ending, LiveChallenge, with_progress
from doorward.gate.approval.outcomes import BATCH_OUTCOME_SECONDS, UnheardOutcomes
from doorward.gate.approval.pending import (
    GIVEN_BY_REPLAY,
    EarlierRun,
    GivenApproval,
    PendingCall,
    PendingPart,
    SentCall,
    UnheardOutcome,
    challenge_note,
)
from doorward.gate.approval.repeats import Repeats
from doorward.gate.approval.store import QueueStore
from doorward.gate.call import Call, CallState, CheckedCall, digest, encode_arguments, request_digest
from doorward.gate.execution.limits import MOST_CHALLENGES, MOST_QUEUED_BYTES, has_room
from doorward.gate.policy.access import SHORT_CHALLENGE_SECONDS, Policy
from doorward.gate.recorder import CallRecorder
from doorward.gate.refusals import Refusals
from doorward.signals import Signal
from doorward.times import Deadline
from doorward.words import phrase

# A denial answers the same call for a while, or a client that retries would only make the same card again.
_DENIAL_SECONDS = 600


@dataclass
class ChallengeQueue:
    policy: Callable[[], Policy]
    recorder: CallRecorder
    refusals: Refusals
    repeats: Repeats
    outcomes: UnheardOutcomes
    store: QueueStore
    changed: Callable[[], None]
    added: Signal[LiveChallenge] = field(default_factory=Signal)
    may_start: Signal[None] = field(default_factory=Signal)  # an approved call may have become able to run
    must_stop: Signal[LiveChallenge] = field(default_factory=Signal)  # ended while the executor has it
    _by_key: dict[str, LiveChallenge] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.repeats.sent.listen(self._warn_of_repeat)

    def __iter__(self) -> Iterator[LiveChallenge]:
        """Oldest first, in any state. The queue may change meanwhile."""
        return iter(list(self._by_key.values()))

    def listed(self) -> list[LiveChallenge]:
        """Those that have a card, oldest first: the pending ones, and the approved ones that cannot run yet."""
        self.expire()
        return [each for each in self if each.is_waiting and each.described]

    def pending(self) -> list[LiveChallenge]:
        """Those that wait for a decision."""
        return [each for each in self.listed() if each.call.state is CallState.PENDING]

    def find(self, key: str) -> LiveChallenge | None:
        if key in self._by_key and self._by_key[key].deadline.passed:
            self.expire()
        return self._by_key.get(key)

    def challenge_of(self, call: Call) -> LiveChallenge | None:
        return next((each for each in self._by_key.values() if each.call is call), None)

    # Coming in

    def check_room(self, call: Call) -> None:
        client, clients = call.caller.name, self.policy().config.clients
        counts: Counter[str] = Counter()
        sizes: Counter[str] = Counter()
        for each in self._by_key.values():
            counts[each.client] += 1
            sizes[each.client] += each.size
        size = len(encode_arguments(call.arguments))
        fits = has_room(MOST_QUEUED_BYTES, sizes, client, clients, size)
        if not fits or not has_room(MOST_CHALLENGES, counts, client, clients):
            raise _too_many(phrase("Too many calls wait for confirmation. Wait until the operator has decided some."))
        if self.refusals.is_overdrawn(client):
            raise _too_many(phrase("This client has cancelled too many calls. Wait a few minutes."))

    def add(self, checked: CheckedCall, *, needs_operator: bool) -> None:
        """Raises `RecordError`, and then nothing is queued."""
        challenge = self.make_challenge(checked, needs_operator=needs_operator)
        self.recorder.write(checked.call, Step("pending", note=challenge_note(challenge.id)))
        self.enter(challenge)

    def make_challenge(self, checked: CheckedCall, *, needs_operator: bool) -> LiveChallenge:
        call = checked.call
        parts = {
            position: PendingPart(part.key, part.source.name, self.binding_of(part), self.repeats.doubt(part))
            for position, part in checked.parts.items()
        }
        pending = PendingCall(
            call.caller,
            call.tool,
            call.arguments,
            checked.key,
            parts,
            is_batch=bool(checked.rows),
            needs_operator=needs_operator,
            # A command must not run when nobody watches it, and the workbench shows its own result.
            needs_caller=checked.tier == "exec" or checked.client == OPERATOR,
            has_secret=call.has_secret,
        )
        return LiveChallenge(pending, checked, Deadline(self.lifetime_of(pending)))

    def enter(self, challenge: LiveChallenge) -> None:
        """For a new call, or one that was stored before this start."""
        challenge.call.move_to(CallState.PENDING)
        if challenge.pending.approval is not None:
            challenge.call.move_to(CallState.APPROVED)
        self._by_key[challenge.pending.key] = challenge
        self.added.emit(challenge)

    def lifetime_of(self, pending: PendingCall) -> float:
        seconds = self.policy().challenge_seconds(pending.caller.name, by_token=not pending.needs_operator)
        return min(seconds, SHORT_CHALLENGE_SECONDS) if pending.needs_caller else seconds

    def binding_of(self, part: CheckedCall) -> str:
        source = self.policy().config.sources.get(part.source.name)
        place = None
        if source is not None:
            place = source.address if isinstance(source, BotConfig) else source.launch
        return digest(part.tool.definition, part.action.operation.tier, repr(place))

    # While it waits

    def approve(
        self,
        challenge: LiveChallenge,
        decided_by: str,
        *,
        unticked: Sequence[PendingPart] = (),
        note: str | None = None,
        facts: JsonObject | None = None,
    ) -> None:
        """For the card as it now stands. Raises `RecordError`, and then nothing is approved."""
        self.recorder.write(challenge.call, Step("approved", decided_by, note=note, facts=facts))
        for part in unticked:
            part.is_unticked = True
        known_runs = [run.call_id for run in challenge.pending.repeats]
        challenge.pending.approval = GivenApproval(decided_by, known_runs, challenge.open_changes)
        challenge.call.move_to(CallState.APPROVED)
        self.save(challenge)
        self.revise(challenge)

    def note_caller_came(self, challenge: LiveChallenge, *, is_replay: bool, is_held: bool) -> None:
        client = self.policy().config.clients.get(challenge.client)
        if is_held and client is not None and client.cancels_silently:
            self._set_caller_doubt(challenge, "silent_cancel")
        else:
            self._set_caller_doubt(challenge, None)
        if is_replay and not challenge.needs_operator and challenge.call.state is CallState.PENDING:
            self.approve(challenge, GIVEN_BY_REPLAY)
        self._follow_callers(challenge)
        if challenge.call.state is CallState.APPROVED:
            self.may_start.emit(None)

    def note_caller_left(self, challenge: LiveChallenge, *, is_answered: bool) -> None:
        challenge.has_told_client |= is_answered
        if challenge.call.state is not CallState.ENDED:
            if not (challenge.has_told_client or challenge.call.waiting or challenge.needs_caller):
                self._set_caller_doubt(challenge, "left")
            self._follow_callers(challenge)

    def _set_caller_doubt(self, challenge: LiveChallenge, doubt: Literal["left", "silent_cancel"] | None) -> None:
        """Nothing that such an app does later shows whether its user still wants the call."""
        if challenge.pending.caller_doubt not in (doubt, "silent_cancel"):
            challenge.pending.caller_doubt = doubt
            self.save(challenge)

    def take_back(self, challenge: LiveChallenge) -> None:
        """From the executor, which sent nothing, or paused a batch between two rows."""
        call = challenge.call
        call.move_to(CallState.APPROVED)
        if challenge.ending is not None:
            self.end(challenge, *challenge.ending)
            return
        if call.last_step is not None and call.last_step.outcome == "running":
            self.recorder.write_if_possible(
                call, Step("approved", note=phrase("It could not be sent, and waits again."))
            )
        self._note_doubts(challenge)
        self.ask_again_if_outdated(challenge)
        self.save(challenge)
        self.revise(challenge)

    def _note_doubts(self, challenge: LiveChallenge) -> None:
        checked_parts = challenge.checked.parts
        for position, part in challenge.pending.open_parts.items():
            with suppress(RecordError):  # it is then not sent either
                doubt = part.latest_run(self.repeats.doubt(checked_parts[position]))
                if doubt is not None:
                    self._set_earlier_run(challenge, part, doubt)

    def ask_again_if_outdated(self, challenge: LiveChallenge) -> None:
        if challenge.call.state is CallState.APPROVED and not challenge.is_approval_current:
            note = phrase("Something changed after the approval, so it needs a new decision.")
            self.recorder.write_if_possible(challenge.call, Step("pending", note=note))
            challenge.pending.approval = None
            challenge.call.move_to(CallState.PENDING)
            self.save(challenge)
            self.revise(challenge)

    def revise(self, challenge: LiveChallenge, *, is_warning: bool = False) -> None:
        """Its card has changed. With `is_warning`, an approval of an earlier revision no longer counts."""
        challenge.revision += 1
        if is_warning:
            challenge.warned_revision = challenge.revision
        self.changed()

    def save(self, challenge: LiveChallenge) -> None:
        """`challenge.saving` ends when it is on disk."""
        if not challenge.is_stored or challenge.ending is not None or challenge.call.state is CallState.ENDED:
            return
        challenge.pending.record_id = challenge.call.record_id
        challenge.pending.expires_at = challenge.deadline.at

        def note_result(saving: asyncio.Future[bool]) -> None:
            if not saving.cancelled() and not saving.result():
                self.stop_storing(challenge)
                self.revise(challenge)

        challenge.saving = self.store.save_call(challenge.pending)
        challenge.saving.add_done_callback(note_result)

    def stop_storing(self, challenge: LiveChallenge) -> None:
        challenge.is_stored = False
        self.store.erase_call(challenge.id, at_once=True)

    # Going out

    def end(
        self,
        challenge: LiveChallenge,
        cause: Refusal,
        outcome: Outcome,
        decided_by: str | None = None,
        facts: JsonObject | None = None,
    ) -> None:
        """Whatever has not been sent of it never will be."""
        call = challenge.call
        if challenge.is_waiting:
            cause = with_progress(cause, challenge.row_outcomes, challenge.sent)
            # The record first: a start that finds the file learns from it that the call has ended, and how.
            self.recorder.refuse(call, cause, outcome, decided_by, facts)
            self.store.erase_call(challenge.id, at_once=True)
            self.remove(challenge)
            if outcome == "cancelled":
                self.refusals.charge_cancelled(challenge.client, challenge.size)
        elif call.state is not CallState.ENDED and challenge.ending is None:
            ending = Ending(cause, outcome, decided_by, facts)
            if challenge.is_stored and (challenge.pending.is_batch or call.state is CallState.STARTED):
                self._announce(challenge, ending)
            challenge.ending = ending
            self.must_stop.emit(challenge)

    def _announce(self, challenge: LiveChallenge, ending: Ending) -> None:
        """The executor may take a minute to give the call back, and the daemon may be killed before that."""
        call = challenge.call
        so_far: Outcome = "running" if call.state is CallState.SENT else "approved"
        self.recorder.write_waiting_steps()
        try:
            self.recorder.write(
                call, Step(so_far, note=self.recorder.text(ending.cause.message), facts=ending.as_facts())
            )
        except RecordError:
            self.stop_storing(challenge)
        challenge.pending.approval = None  # on disk too, since a power cut can lose that step
        self.save(challenge)

    def drop_calls_with_secrets(self) -> None:
        """When the daemon stops. The next start finds what is stored of them, and tells the client and the operator."""
        for challenge in self:
            if challenge.has_secret:
                self.store.leave_call(challenge.id)
                self.end(challenge, dropped(), "voided")

    def void(self, is_hit: Callable[[LiveChallenge], bool], cause: Refusal) -> None:
        for challenge in self:
            if is_hit(challenge):
                self.end(challenge, cause, "voided")

    def expire(self) -> None:
        for challenge in self:
            if challenge.is_waiting and challenge.deadline.passed:
                self.end(challenge, expired(challenge.pending), "expired")

    def remove(self, challenge: LiveChallenge) -> None:
        """Its call has ended."""
        del self._by_key[challenge.pending.key]
        challenge.cancel_tasks()
        is_stored = challenge.is_stored and not challenge.has_secret
        self.keep_outcome(challenge.call, challenge.pending, challenge.sent, is_stored=is_stored)
        self.store.erase_call(challenge.id, at_once=False)
        self.changed()

    def keep_outcome(self, call: Call, pending: PendingCall, sent: list[SentCall], *, is_stored: bool) -> None:
        ended_as = call.last_step.outcome if call.last_step else None
        is_decided = bool(sent) or ended_as not in ("cancelled", "voided", "expired")
        if not is_decided and (ended_as == "cancelled" or not pending.needs_operator):
            return
        if pending.caller.name == OPERATOR and not sent:
            return
        outcome = UnheardOutcome(
            pending.caller,
            pending.tool,
            pending.key,
            sent,
            challenge_id=pending.id,
            token=pending.token,
            request_digest=request_digest(call),
            is_stored=is_stored and (is_decided or pending.has_secret),
        )
        if is_stored and pending.has_secret:  # it is from before this start, so only its token is known
            outcome.request_digest = None
        if ended_as == "denied":
            outcome.answers_same_call_seconds = _DENIAL_SECONDS
        elif pending.is_batch and sent and call.was_followed:  # its caller timed out, and may never have had the token
            outcome.answers_same_call_seconds = BATCH_OUTCOME_SECONDS
        self.outcomes.add(call, outcome)

    def forget_all(self) -> None:
        """When the daemon stops. What is stored waits for the next start."""
        for challenge in self:
            challenge.cancel_tasks()
        self._by_key.clear()

    def _follow_callers(self, challenge: LiveChallenge) -> None:
        """A call that needs its caller lives while one waits, and a little longer."""
        if challenge.pending.needs_caller:
            seconds = self.lifetime_of(challenge.pending)
            if challenge.call.waiting:
                seconds += self.policy().config.hold_seconds(challenge.client)
            challenge.deadline = Deadline(seconds)
        self.revise(challenge)

    def _warn_of_repeat(self, sent: SentCall) -> None:
        """An identical call was sent by another way, such as a batch, so an open card must now say so."""
        for challenge in self:
            parts = [part for part in challenge.pending.open_parts.values() if part.key == sent.key]
            for part in parts:
                self._set_earlier_run(challenge, part, sent.run)
            if parts and not challenge.needs_operator and challenge.is_waiting:
                self.end(challenge, Refusal(phrase("The same call was sent meanwhile."), code="repeat"), "voided")
            elif parts:
                self.ask_again_if_outdated(challenge)
                self.save(challenge)

    def _set_earlier_run(self, challenge: LiveChallenge, part: PendingPart, run: EarlierRun) -> None:
        if part.earlier_run is None or part.earlier_run.call_id != run.call_id:
            part.earlier_run = run
            self.revise(challenge, is_warning=True)


def expired(pending: PendingCall) -> Refusal:
    if pending.approval is None:
        cause = phrase("nobody decided in time")
    elif pending.needs_caller:
        cause = phrase("the client did not call again in time")
    else:
        cause = phrase("it was approved, but could not be sent in time")
    return Refusal(phrase("The challenge expired: {cause}. Nothing ran.", cause=cause), code="expired")


def dropped() -> Refusal:
    message = phrase(
        "The call held a secret or a mark, so it was kept in memory only, and a restart dropped it. "
        "Call again if it is still wanted; read a file again before you edit it."
    )
    return Refusal(message, code="dropped")


def _too_many(message: str) -> Refusal:
    return Refusal(message, code="too_many_challenges")
