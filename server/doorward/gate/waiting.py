"""The callers that happen to wait for a call. They come and go; the call's life does not depend on them."""

import asyncio
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from math import ceil

from doorward.api.messages import JsonObject
from doorward.config.model import OPERATOR
from doorward.errors import CallFailed, Refusal
from doorward.gate.approval.challenge import LiveChallenge
from doorward.gate.approval.outcomes import UnheardOutcomes
from doorward.gate.approval.presence import Presence
from doorward.gate.approval.queue import ChallengeQueue
from doorward.gate.call import Call, CallState, unknown_reply
from doorward.gate.caller import Caller, LiveRequest, Reply
from doorward.gate.checks import Checker
from doorward.gate.execution.executor import Executor
from doorward.gate.execution.limits import MOST_HELD, has_room
from doorward.gate.policy.access import Policy
from doorward.gate.recorder import CallRecorder
from doorward.gate.source import CALL_SECONDS, Batch
from doorward.times import Deadline
from doorward.words import phrase

_PROGRESS_SECONDS = 5
_STILL_RUNNING = "The batch is still running, paced to the bot's budget. Repeat the same call to get its outcomes."


@dataclass
class WaitingCallers:
    policy: Callable[[], Policy]
    queue: ChallengeQueue
    executor: Executor
    outcomes: UnheardOutcomes
    recorder: CallRecorder
    presence: Presence
    checker: Checker

    def join(self, earlier: Call, caller: Caller) -> Call:
        self.recorder.note_joined(earlier, caller)
        return earlier

    async def wait_for_reply(self, call: Call, caller: Caller, request: LiveRequest, *, is_replay: bool) -> Reply:
        challenge = self.queue.challenge_of(call)
        hold = Deadline(self._hold_seconds(challenge, is_replay=is_replay))
        call.waiting.append(request)
        is_answered = False
        try:
            if challenge is not None:
                self.queue.note_caller_came(challenge, is_replay=is_replay, is_held=not hold.passed)
            reply = await self._wait(call, challenge, caller, request, hold)
            is_answered = not request.is_lost
            if call.reply is not None and is_answered:
                self.outcomes.note_heard(call)
            return reply
        except asyncio.CancelledError:
            # When the daemon stops or a token ends, a transport drops requests that their client has not cancelled.
            if call.waiting == [request] and self._may_stay(caller):
                self._cancel(call, challenge)
            raise
        finally:
            call.waiting.remove(request)
            if challenge is not None:
                self.queue.note_caller_left(challenge, is_answered=is_answered)
            self.outcomes.keep_if_unheard(call)

    async def _wait(
        self, call: Call, challenge: LiveChallenge | None, caller: Caller, request: LiveRequest, hold: Deadline
    ) -> Reply:
        while call.reply is None:
            if call.state in (CallState.PENDING, CallState.APPROVED):
                assert challenge is not None
                if challenge.preparing is not None and not challenge.preparing.done():
                    await asyncio.wait([challenge.preparing])  # the client must not speak of a card that is not there
                elif request.is_lost or hold.passed or not self._may_stay(caller):
                    return _challenge_reply(challenge)
                else:
                    await self._hold(challenge, request, hold)
                continue
            call.was_followed = True
            if not await _moves_in_time(call):
                return Reply(unknown_reply("").body | {"message": _STILL_RUNNING}, is_error=True)
        return call.reply

    async def _hold(self, challenge: LiveChallenge, request: LiveRequest, hold: Deadline) -> None:
        """Until the call moves on or the caller is lost, and at most until the next progress report is due."""
        signals = [challenge.call.next_move()]
        if request.lost is not None:
            signals.append(request.lost)
        await request.report_waiting()
        seconds = min(hold.left, challenge.deadline.left, _PROGRESS_SECONDS)
        await asyncio.wait(signals, timeout=max(seconds, 0.001), return_when=asyncio.FIRST_COMPLETED)
        if challenge.deadline.passed:
            self.queue.expire()

    def _may_stay(self, caller: Caller) -> bool:
        return not self.checker.is_stopping and self.checker.identities.is_still_valid(caller)

    def _hold_seconds(self, challenge: LiveChallenge | None, *, is_replay: bool) -> float:
        """A call is held only when a decision may come, or when its client has shown that it wants to wait."""
        if challenge is None or not challenge.needs_operator or challenge.client == OPERATOR:
            return 0
        if not is_replay and not self.presence.may_decide_soon(challenge):
            return 0
        config = self.policy().config
        held: Counter[str] = Counter()
        for each in self.queue.listed():
            held[each.client] += each.waiters
        if not has_room(MOST_HELD, held, challenge.client, config.clients):
            return 0
        return config.hold_seconds(challenge.client)

    def cancel_by_id(self, client: str, call_id: int) -> None:
        """Withdraws one of the client's own calls. Raises `CallFailed` if it is too late."""
        for challenge in self.queue:
            is_sent = challenge.call.state is CallState.SENT and not challenge.pending.is_batch
            if (challenge.client, challenge.call.record_id) == (client, call_id) and not is_sent:
                return self.queue.end(challenge, _cancelled(), "cancelled")
        message = "This client has no queued call with that id. It may have been sent or ended already: see get_call."
        raise CallFailed(message, code="not_found")

    def _cancel(self, call: Call, challenge: LiveChallenge | None) -> None:
        """Its last caller has cancelled it."""
        # Also for one that is with its source: if that sends nothing after all, it must not return to the queue.
        if challenge is not None and not (challenge.pending.is_batch and call.state is CallState.SENT):
            self.queue.end(challenge, _cancelled(), "cancelled")
        self.executor.cancel(call, _cancelled())


def _cancelled() -> Refusal:
    return Refusal(phrase("The client cancelled the call."), code="cancelled")


async def _moves_in_time(call: Call) -> bool:
    """A single call has its own time limit. A paced batch can take longer than any client waits."""
    if not isinstance(call.action, Batch):
        await asyncio.shield(call.next_move())
        return True
    moved, _ = await asyncio.wait([call.next_move()], timeout=CALL_SECONDS)
    return bool(moved)


def _challenge_reply(challenge: LiveChallenge) -> Reply:
    body: JsonObject = {
        "requireConfirmation": True,
        "confirmToken": challenge.token,
        "callId": challenge.call.record_id,
        "expiresInSec": ceil(challenge.deadline.left),
        "confirmedBy": "operator" if challenge.needs_operator else "token",
        "message": _advice(challenge),
    }
    if challenge.has_secret and challenge.needs_operator:
        body["message"] += " It holds a secret or a mark, so a restart of Doorward would drop it."
    repeats = challenge.pending.repeats
    if repeats:
        first = repeats[0]
        has_run = first.cause in ("ran", "unanswered", "crashed")
        body["possibleRepeat"] = True
        body["firstCall"] = {"callId": first.call_id or None, "outcome": "ok" if has_run else "unknown"}
        if has_run:
            body["message"] += f" An identical call has already run (call {first.call_id}), so this would repeat it."
        else:
            body["message"] += " An identical call may already have taken effect: check that first."
    return Reply(body, is_error=True)


def _advice(challenge: LiveChallenge) -> str:
    replay = "repeat the same call with confirm_token set to confirmToken"
    if not challenge.needs_operator:
        return (
            f"Nothing has run. Ask the user to confirm exactly this action. Only if they agree, {replay}. "
            "It then runs once."
        )
    if challenge.pending.needs_caller:
        return (
            f"Nothing has run. It waits for the operator's approval (id {challenge.id}), and runs only while you wait "
            f"for it. Tell the user so, then {replay}."
        )
    if challenge.pending.approval is not None:
        state = "The call is approved and queued. It runs by itself when its source is back"
    else:
        state = f"The call is queued for the operator (id {challenge.id}). It runs by itself once approved"
    return (
        f"Nothing has run yet. {state}, so you need not repeat it. Tell the user so. "
        f"To wait for its outcome, {replay}. get_call shows it later, and cancel_call withdraws it."
    )
