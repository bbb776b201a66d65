"""The calls that wait for confirmation. Every move of a call to or from PENDING and APPROVED is made here."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from doorward.api.messages import Outcome
from doorward.audit import Step
from doorward.config.model import OPERATOR
from doorward.errors import DoorwardError, Refusal
from doorward.gate.approval.cards import Cards
from doorward.gate.approval.challenge import Ending, LiveChallenge
from doorward.gate.approval.outcomes import UnheardOutcome, UnheardOutcomes
from doorward.gate.approval.pending import EarlierRun, GivenApproval, PendingCall, PendingPart
from doorward.gate.approval.repeats import Repeats, SentCall
from doorward.gate.call import Call, CallState, CheckedCall, encode_arguments
from doorward.gate.execution.limits import MOST_CHALLENGES, has_room
from doorward.gate.policy.access import Policy
from doorward.gate.recorder import CallRecorder
from doorward.gate.refusals import Refusals
from doorward.signals import Signal
from doorward.times import Deadline

_WAITING = CallState.PENDING, CallState.APPROVED
# A denial answers the same call for a while, or a client that retries would only make the same card again.
_DENIAL_SECONDS = 600
_BATCH_OUTCOME_SECONDS = 3600


@dataclass
class ChallengeQueue:
    policy: Callable[[], Policy]
    recorder: CallRecorder
    refusals: Refusals
    repeats: Repeats
    outcomes: UnheardOutcomes
    cards: Cards
    changed: Callable[[], None]
    may_start: Signal[None] = field(default_factory=Signal)  # an approved call may have become able to run
    must_stop: Signal[LiveChallenge] = field(default_factory=Signal)  # ended while the executor has it
    _by_key: dict[str, LiveChallenge] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.repeats.sent.listen(self._warn_of_repeat)

    def __iter__(self) -> Iterator[LiveChallenge]:
        """Oldest first, in any state. The queue may change meanwhile."""
        return iter(list(self._by_key.values()))

    def pending(self) -> list[LiveChallenge]:
        """Those that the operator can decide, oldest first."""
        self.expire()
        return [each for each in self if each.call.state is CallState.PENDING and each.described]

    def find(self, key: str) -> LiveChallenge | None:
        if key in self._by_key and self._by_key[key].deadline.passed:
            self.expire()
        return self._by_key.get(key)

    def challenge_of(self, call: Call) -> LiveChallenge | None:
        return next((each for each in self._by_key.values() if each.call is call), None)

    def check_room(self, call: Call) -> None:
        client = call.caller.name
        used = Counter(each.client for each in self._by_key.values())
        if not has_room(MOST_CHALLENGES, used, client, self.policy().config.clients):
            raise _too_many("Too many calls wait for confirmation. Wait until the operator has decided some.")
        if self.refusals.is_overdrawn(client):
            raise _too_many("This client has cancelled too many calls. Wait a few minutes.")

    def add(self, checked: CheckedCall, *, needs_operator: bool) -> None:
        """Raises `RecordError`, and then nothing is queued."""
        call = checked.call
        parts = {
            position: PendingPart(part.key, part.source.name, self.repeats.doubt(part))
            for position, part in checked.parts.items()
        }
        pending = PendingCall(
            call.caller, call.tool, call.arguments, checked.key, checked.tier, parts, needs_operator, needs_caller=True
        )
        self.recorder.write(call, Step("pending", note=f"Challenge {pending.id}."))
        call.move_to(CallState.PENDING)
        deadline = Deadline(self.policy().challenge_seconds(checked.client))
        challenge = LiveChallenge(pending, checked, deadline, len(encode_arguments(call.arguments)))
        self._by_key[pending.key] = challenge
        challenge.preparing = asyncio.create_task(self._make_card(challenge))

    def approve(self, challenge: LiveChallenge, approval: GivenApproval, note: str | None = None) -> None:
        """Raises `RecordError`, and then nothing is approved."""
        self.recorder.write(challenge.call, Step("approved", approval.decided_by, note=note))
        challenge.pending.approval = approval
        challenge.deadline = Deadline(self.policy().challenge_seconds(challenge.client))
        challenge.call.move_to(CallState.APPROVED)
        self._revise(challenge)
        self.may_start.emit(None)

    def note_caller_came(self, challenge: LiveChallenge, *, is_replay: bool) -> None:
        if is_replay and not challenge.needs_operator and challenge.call.state is CallState.PENDING:
            # The client's own user has confirmed it, after a reply that named any possible repeat.
            known = [run.call_id for run in challenge.pending.repeats]
            self.approve(challenge, GivenApproval("token", known_runs=known))
        self._revise(challenge)
        if challenge.call.state is CallState.APPROVED:
            self.may_start.emit(None)

    def note_caller_left(self, challenge: LiveChallenge) -> None:
        self._revise(challenge)

    def take_back(self, challenge: LiveChallenge) -> None:
        """From the executor, which sent nothing, or paused a batch between two rows."""
        challenge.call.move_to(CallState.APPROVED)
        if challenge.ending is not None:
            return self.end(challenge, *challenge.ending)
        for position, part in challenge.checked.parts.items():
            if position in challenge.pending.open_parts and (doubt := self.repeats.doubt(part)):
                self._set_earlier_run(challenge, challenge.pending.parts[position], doubt)
        self._ask_again_if_outdated(challenge)
        return self._revise(challenge)

    def end(self, challenge: LiveChallenge, cause: Refusal, outcome: Outcome, decided_by: str | None = None) -> None:
        """Whatever has not been sent of it never will be."""
        call = challenge.call
        if call.state in _WAITING:
            self.recorder.refuse(call, cause, outcome, decided_by)
            self.remove(challenge, outcome)
            if outcome == "cancelled":
                self.refusals.charge_cancelled(challenge.client, challenge.size)
        elif call.state is not CallState.ENDED and challenge.ending is None:
            challenge.ending = Ending(cause, outcome, decided_by)
            self.must_stop.emit(challenge)

    def void(self, is_hit: Callable[[LiveChallenge], bool], cause: Refusal) -> None:
        for challenge in self:
            if is_hit(challenge):
                self.end(challenge, cause, "voided")

    def expire(self) -> None:
        for challenge in self:
            if challenge.call.state in _WAITING and challenge.deadline.passed:
                late = "nobody decided in time"
                if challenge.call.state is CallState.APPROVED:
                    late = "the client did not call again in time"
                self.end(challenge, Refusal(f"The challenge expired: {late}. Nothing ran.", code="expired"), "expired")

    def remove(self, challenge: LiveChallenge, refused_as: Outcome | None = None) -> None:
        """Its call has ended. `refused_as` is None if the executor ended it."""
        del self._by_key[challenge.pending.key]
        for task in challenge.preparing, challenge.looking_up:
            if task is not None:
                task.cancel()
        self.changed()
        if challenge.client == OPERATOR and refused_as:
            return
        outcome = UnheardOutcome(challenge.call, challenge.pending.key, challenge.token, challenge.sent)
        if refused_as == "denied":
            outcome.answers_same_call_seconds = _DENIAL_SECONDS
        elif refused_as:
            return
        elif challenge.checked.rows:
            outcome.answers_same_call_seconds = _BATCH_OUTCOME_SECONDS
        self.outcomes.add(outcome)

    def _warn_of_repeat(self, sent: SentCall) -> None:
        """An identical call was sent by another way, such as a batch, so an open card must now say so."""
        for challenge in self:
            parts = [part for part in challenge.pending.open_parts.values() if part.key == sent.key]
            if not parts or challenge.call.record_id == sent.run.call_id:
                continue
            for part in parts:
                self._set_earlier_run(challenge, part, sent.run)
            if not challenge.needs_operator:
                cause = Refusal("The same call was sent meanwhile, so this one was not.", code="repeat")
                self.end(challenge, cause, "voided")
            elif challenge.call.state is CallState.APPROVED:
                self._ask_again_if_outdated(challenge)

    def _set_earlier_run(self, challenge: LiveChallenge, part: PendingPart, run: EarlierRun) -> None:
        if part.earlier_run is None or part.earlier_run.call_id != run.call_id:
            part.earlier_run = run
            self._revise(challenge)
            challenge.warned_revision = challenge.revision

    def _ask_again_if_outdated(self, challenge: LiveChallenge) -> None:
        """An approval holds only for what its card said."""
        approval = challenge.pending.approval
        assert approval is not None
        if all(run.call_id in approval.known_runs for run in challenge.pending.repeats):
            return
        note = "The same call was sent after the approval, so this one needs a new decision."
        self.recorder.write_if_possible(challenge.call, Step("pending", note=note))
        challenge.pending.approval = None
        challenge.call.move_to(CallState.PENDING)
        self._revise(challenge)

    def _revise(self, challenge: LiveChallenge) -> None:
        challenge.revision += 1
        self.changed()

    async def _make_card(self, challenge: LiveChallenge) -> None:
        described = {}
        for position, part in challenge.checked.parts.items():
            described[position] = await self.cards.describe(part, part.action.describe())
        challenge.described = described
        self._revise(challenge)
        challenge.looking_up = asyncio.create_task(self._look_up(challenge))

    async def _look_up(self, challenge: LiveChallenge) -> None:
        for position, part in challenge.checked.parts.items():
            try:
                description = await part.action.look_up()
            except DoorwardError:
                continue  # the card stands without names
            challenge.described[position] = await self.cards.describe(part, description)
            self._revise(challenge)


def _too_many(message: str) -> Refusal:
    return Refusal(message, code="too_many_challenges")
