"""Starts confirmed calls. Each runs in a task of its own, so it does not depend on any caller."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from doorward.config.model import OPERATOR
from doorward.errors import CallFailed, DoorwardError, Refusal, StorageError
from doorward.gate.approval.challenge import LiveChallenge, with_progress
from doorward.gate.approval.grants import Cover, Grants, LiveGrant
from doorward.gate.approval.outcomes import BATCH_OUTCOME_SECONDS, UnheardOutcomes
from doorward.gate.approval.pending import GIVEN_AHEAD, GivenApproval, UnheardOutcome
from doorward.gate.approval.queue import ChallengeQueue
from doorward.gate.approval.review import Reviewer
from doorward.gate.approval.rule_counts import CountedUse
from doorward.gate.call import Call, CallState, CheckedCall, unknown_reply
from doorward.gate.caller import LiveRequest, Progress, Reply
from doorward.gate.execution.batches import BatchSender
from doorward.gate.execution.limits import MOST_UNASKED_BATCHES, busy
from doorward.gate.execution.run import Postponed, Run
from doorward.gate.execution.sender import INTERNAL_ERROR, Sender
from doorward.gate.policy.rules import CompiledRule
from doorward.gate.refusals import Refusals

log = logging.getLogger(__name__)

_GOING_ON_SECONDS = 900


@dataclass
class Executor:
    sender: Sender
    queue: ChallengeQueue
    reviewer: Reviewer
    grants: Grants
    outcomes: UnheardOutcomes
    refusals: Refusals
    is_stopped: bool = False  # approved calls then stay in the queue
    _by_key: dict[str, Run] = field(default_factory=dict)  # identical calls never run side by side

    def __post_init__(self) -> None:
        self._batches = BatchSender(self.sender, self.refusals, self._run_row)
        self.queue.may_start.listen(lambda _: self.start_approved())
        self.queue.must_stop.listen(self._stop)

    def find(self, key: str) -> Call | None:
        run = self._by_key.get(key)
        return None if run is None else run.checked.call

    def run_read(self, checked: CheckedCall, progress: Progress | None) -> Awaitable[Reply]:
        """A plain read needs no task: it ends with its caller."""
        run = Run(checked, progress)
        self.sender.reserve(run)
        checked.call.move_to(CallState.STARTED)
        return self.sender.send(run)

    async def run_undo(self, run: Run) -> Reply:
        """The operator's own act, which no policy governs. It is recorded, paced and sent once like any call."""
        if run.checked.key in self._by_key:
            raise busy()
        # An undo has its own guard against a second run. The same arguments before were the undo of another call.
        earlier = self.sender.repeats.doubt(run.checked)
        run.known_runs = [earlier.call_id] if earlier else []
        await asyncio.wait([self._start(run, self._send(run))])
        self.sender.repeats.note_heard(run.checked.client, run.sent)
        assert run.checked.call.reply is not None
        return run.checked.call.reply

    def start_covered(self, checked: CheckedCall, cover: Cover, request: LiveRequest) -> None:
        """For a call that grants and rules approve ahead. Raises `Refusal`."""
        after = [turn for turn in request.ahead if not turn.done()]
        deciders = {position: by.name if by else None for position, by in cover.items()}
        run = Run(checked, request.progress, deciders=deciders, after=after, needs_caller=True)
        if checked.rows:
            self._check_room_for_batch(checked.client)
            run.challenge = self._make_storable(checked, cover)
        else:
            run.decided_by = deciders[0]
            if not after:
                self.sender.reserve(run)
        for position, by in cover.items():
            if isinstance(by, LiveGrant):
                self.grants.use(by)
            elif by is not None:
                self.sender.allow_rules.use(by, checked.parts[position])
        self._start(run, self._send_covered(run))

    def start_approved(self) -> None:
        """Starts each approved call of the queue that can run now."""
        last_for: dict[tuple[str, str | None], asyncio.Task[None]] = {}  # by client and target
        for challenge in self.queue:
            if challenge.call.state is not CallState.APPROVED:
                continue
            self._drop_approval_of_ended_grant(challenge)
            if self._can_start(challenge):
                run, place = _run_of(challenge), (challenge.client, challenge.checked.action.target)
                # Its connection may have it wait for a later call of the queue, which must then not wait for it.
                can_be_followed = not run.after
                if place in last_for:  # calls that waited together keep their order
                    run.after = [*run.after, last_for[place]]
                task = self._start(run, self._send_approved(run, challenge))
                if can_be_followed:
                    last_for[place] = task

    def cancel(self, call: Call, cause: Refusal) -> None:
        """A batch goes on. So does a call that is with its source, to learn its outcome, unless the source can stop."""
        for run in self._by_key.values():
            can_stop = not run.is_with_source or run.checked.action.cancellable
            if run.checked.call is call and not run.checked.rows and can_stop:
                run.interrupt(cause)

    def interrupt(self, is_hit: Callable[[Run], bool], cause: Refusal) -> None:
        for run in self.sender.active:
            if is_hit(run):
                run.interrupt(cause)
                if run.challenge is not None and not run.must_pause:  # a crash must not bring its unsent rows back
                    self.queue.stop_storing(run.challenge)

    def stop_runs_of(self, decider: str, cause: Refusal) -> None:
        self.interrupt(lambda run: decider in run.deciders.values() and not run.is_with_source, cause)

    async def stop(self, cause: Refusal) -> None:
        self.is_stopped = True
        self.interrupt(lambda _: True, cause)
        tasks = [run.task for run in self._by_key.values() if run.task]
        if tasks:
            await asyncio.wait(tasks)

    def _can_start(self, challenge: LiveChallenge) -> bool:
        if self.is_stopped or challenge.deadline.passed or challenge.pending.approval is None:
            return False
        if challenge.pending.key in self._by_key or self.reviewer.waits_for_source(challenge):
            return False
        return challenge.call.has_caller or not challenge.needs_caller

    def _drop_approval_of_ended_grant(self, challenge: LiveChallenge) -> None:
        approval = challenge.pending.approval
        if approval and approval.is_by_grant and not self.grants.is_in_force(approval.decided_by):
            challenge.pending.approval = None
            self.queue.ask_again_if_outdated(challenge)

    def _start(self, run: Run, sending: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        run.checked.call.move_to(CallState.STARTED)
        self._by_key[run.checked.key] = run
        self.sender.active.add(run)  # before its task first runs, so that a change of permissions in between stops it
        run.task = asyncio.create_task(sending)
        return run.task

    async def _send_covered(self, run: Run) -> None:
        call = run.checked.call
        if run.challenge is not None:
            with suppress(StorageError):  # each row that needs the counts is then refused
                await self.sender.allow_rules.counts.save()
        try:
            await self._send(run)
        except Postponed:
            assert run.challenge is not None
            self.queue.save(run.challenge)
            call.end(unknown_reply("The daemon is stopping, and the rest of the batch goes on when it starts again."))
            return
        if run.challenge is not None:
            self.queue.store.erase_call(run.challenge.id, at_once=False)
        self.sender.allow_rules.take_back_unsent(run.checked)
        outcome = UnheardOutcome(call.caller, call.tool, run.checked.key, run.sent)
        if run.checked.rows:
            outcome.answers_same_call_seconds = BATCH_OUTCOME_SECONDS
        self.outcomes.add(call, outcome)

    async def _send_approved(self, run: Run, challenge: LiveChallenge) -> None:
        try:
            await self._send(run)
        except Postponed:
            self.queue.take_back(challenge)
            if run.interruption:  # permissions changed, and it may still be allowed
                self.start_approved()
        else:
            self.queue.remove(challenge)

    async def _send(self, run: Run) -> None:
        """Ends the call, unless it raises `Postponed`."""
        key = run.checked.key
        try:
            if run.challenge is not None and run.is_from_queue and not run.is_row:
                await self._check_again(run, run.challenge)
            if run.checked.rows:
                await self._batches.send(run)
            else:
                await self.sender.send(run)
        except Postponed:
            raise
        except Refusal as refusal:
            if run.can_wait(refusal):
                raise Postponed from None
            cause = with_progress(refusal, run.row_outcomes, run.sent)
            self.sender.recorder.refuse(run.checked.call, cause, "cancelled" if cause.code == "cancelled" else "voided")
        except DoorwardError as error:
            self.sender.recorder.refuse(run.checked.call, error, "voided")
        except Exception:
            log.exception("A call failed unexpectedly")
            self.sender.recorder.refuse(run.checked.call, CallFailed(INTERNAL_ERROR, code="internal"), "failed")
        finally:
            self.sender.active.discard(run)
            del self._by_key[key]

    async def _check_again(self, run: Run, challenge: LiveChallenge) -> None:
        """Time has passed since the card was made, so every check is made again."""
        run.check_is_wanted()
        await self.reviewer.check_before_running(challenge)
        run.checked = challenge.checked
        if run.decided_by == GIVEN_AHEAD:
            self._find_rules_again(run, challenge)
        if not challenge.is_approval_current:
            raise Postponed

    def _make_storable(self, batch: CheckedCall, cover: Cover) -> LiveChallenge | None:
        """So that its unsent rows go on after a restart, as those of a batch with a card do."""
        if batch.tier == "read" or batch.client == OPERATOR or batch.call.has_secret:
            return None
        challenge = self.queue.make_challenge(batch, needs_operator=True)
        challenge.is_stored = True
        challenge.pending.approval = GivenApproval(GIVEN_AHEAD)
        for position, by in cover.items():
            if isinstance(by, CompiledRule):
                challenge.pending.parts[position].rule = by.count_key
        return challenge

    def _find_rules_again(self, run: Run, challenge: LiveChallenge) -> None:
        """Its uses were counted when it began, so it goes on only soon after that. Otherwise the rest gets a card."""
        pending, rows = challenge.pending, run.checked.parts
        is_recent = 0 <= time.time() - pending.created_at < _GOING_ON_SECONDS
        run.decided_by = None
        for position, part in pending.open_parts.items():
            row = rows[position]
            rule = next((each for each in row.ruling.allowing if each.count_key == part.rule), None)
            if row.is_plain_read:
                run.deciders[position] = None
            elif rule is None or row.is_asked or not is_recent:
                pending.approval = None
            else:
                run.deciders[position] = rule.name
                if rule.config.limit is not None:
                    row.counted_use = CountedUse(rule.count_key, 0)

    async def _run_row(self, row: Run) -> Run:
        """Gives the run that answered the row: its own, or that of an identical call which was already running."""
        run = self._by_key.get(row.checked.key)
        if run is None:
            run = row
            self._start(row, self._send(row))
        run.stop_waiting_for_turn()  # it has the row's turn now, and may have been waiting for this very batch
        call, batch = run.checked.call, LiveRequest()
        call.waiting.append(batch)  # so that no other caller's cancel stops it
        assert run.task is not None
        await asyncio.wait([run.task])
        call.waiting.remove(batch)
        self.outcomes.keep_if_unheard(call)
        if call.reply is None:  # the identical call went back to the queue
            return await self._run_row(row)
        return run

    def _stop(self, challenge: LiveChallenge) -> None:
        if challenge.ending is not None:
            self.interrupt(lambda run: run.challenge is challenge and not run.is_with_source, challenge.ending.cause)

    def _check_room_for_batch(self, client: str) -> None:
        batches = [run for run in self._by_key.values() if run.checked.rows and run.checked.client == client]
        if len(batches) >= MOST_UNASKED_BATCHES:
            raise busy()


def _run_of(challenge: LiveChallenge) -> Run:
    pending, approval = challenge.pending, challenge.pending.approval
    assert approval is not None
    run = Run(
        challenge.checked,
        decided_by=approval.decided_by,
        deciders=dict.fromkeys(pending.open_parts, approval.decided_by),
        challenge=challenge,
        is_from_queue=True,
        known_runs=approval.known_runs,
        needs_caller=challenge.needs_caller,
        sent=challenge.sent,
        row_outcomes=challenge.row_outcomes,
    )
    if not challenge.checked.rows:
        run.part = pending.parts[0]
    if challenge.call.waiting:
        # The first caller's: a later one's place in its connection may be behind this very call.
        first = challenge.call.waiting[0]
        run.after = [turn for turn in first.ahead if not turn.done()]
        run.progress = first.source_progress()
    return run
