"""Step 5 of the pipeline: a call runs on an approval, on one given ahead, or on a token-mode replay."""

import asyncio
import hmac
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from math import ceil

from doorward.audit import Step
from doorward.config.model import OPERATOR
from doorward.errors import Refusal
from doorward.gate.approval.challenges import Challenge, Challenges
from doorward.gate.approval.grants import Grant, Grants
from doorward.gate.approval.presence import Presence
from doorward.gate.approval.repeats import BatchOutcomes, Repeats
from doorward.gate.call import Call
from doorward.gate.caller import LiveRequest, Progress, Reply
from doorward.gate.execution.batches import MOST_UNASKED_BATCHES, Batches
from doorward.gate.execution.flights import Flight, Flights
from doorward.gate.execution.limits import busy
from doorward.gate.execution.runner import Runner, Work
from doorward.gate.policy.access import Policy
from doorward.gate.policy.rules import Rule
from doorward.gate.recorder import CallRecorder

Cover = dict[Call, Rule | Grant | None]  # for each part, what approves it ahead; None for a plain read


@dataclass
class Plan:
    """What would become of a call now. At most one of the first four is set; with none, it makes a challenge."""

    flight: Flight | None = None
    outcomes: BatchOutcomes | None = None
    challenge: Challenge | None = None
    cover: Cover | None = None
    needs_operator: bool = True
    doubts: list[str] = field(default_factory=list)


@dataclass
class Confirmation:
    policy: Callable[[], Policy]
    recorder: CallRecorder
    runner: Runner
    flights: Flights
    batches: Batches
    challenges: Challenges
    grants: Grants
    recall: Repeats
    presence: Presence

    def plan(self, call: Call) -> Plan:
        """Changes nothing, so that `policy explain` can use it. Raises `Refusal`."""
        if flight := self.flights.find(call):
            return Plan(flight=flight)
        if call.rows and (outcomes := self.recall.outcomes(call)):
            return Plan(outcomes=outcomes)
        if challenge := self.challenges.find(call):
            return Plan(challenge=challenge)
        if call.action.operation.tier != "read" and (budget := self.runner.budgets.get(call.source.name)):
            budget.check(call.action)
        doubts = [doubt for part in call.parts if (doubt := self.recall.doubt(part))]
        if not doubts and not (call.rows and call.is_asked) and (cover := self._cover(call)) is not None:
            return Plan(cover=cover)
        policy = self.policy()
        self.challenges.check_room(call.client, policy.config.clients)
        is_asked = any(each.is_asked for each in (call, *call.parts))
        needs_operator = policy.known(call.client).confirm == "operator" or call.tier == "exec" or is_asked
        return Plan(needs_operator=needs_operator, doubts=doubts)

    async def see_through(
        self, call: Call, token: str | None, line: LiveRequest, ahead: list[asyncio.Future[None]]
    ) -> Reply:
        """Must be awaited straight after the checks, with no pause in which the policy could change."""
        after = [turn for turn in ahead if not turn.done()]
        plan = self.plan(call) if token is None else self._plan_replay(call, token)
        if plan.flight:
            self._note_repeat(plan.flight.work.call, call, Step("running"))
            return await self.flights.follow(plan.flight, line)
        if plan.outcomes:
            self.recorder.write(
                call.request, Step("ok", note="Given the outcomes of the same batch, which had finished.")
            )
            return self.recall.hand_over(call, plan.outcomes)
        if plan.cover is not None:
            return await self.flights.follow(self._launch_covered(call, plan.cover, line, after), line)
        challenge = plan.challenge or self._open(call, plan)
        if plan.challenge and challenge.state == "pending":
            self._note_repeat(challenge.call, call, Step("pending"))
        if not challenge.waiters:  # a later caller's place in its lane may be behind the first one's
            challenge.after = after
        reports = await self._wait_for_decision(challenge, line, is_replay=token is not None)
        first = challenge.call.request
        call.request.record_id, call.request.record_edition = first.record_id, first.record_edition
        if challenge.state == "approved" and not line.is_lost:
            self._launch_approved(challenge, call, _continued(line.progress, reports))
        if challenge.flight:
            return await self.flights.follow(challenge.flight, line)
        if challenge.reply:
            if not line.is_lost:
                self.challenges.forget(challenge)
            return challenge.reply
        return _challenge_reply(challenge)

    def _plan_replay(self, call: Call, token: str) -> Plan:
        flight, challenge = self.flights.find(call), self.challenges.find(call)
        if flight and _same(flight.token, token):
            return Plan(flight=flight)
        if challenge and _same(challenge.token, token):
            # The same call can be running as a row of a batch.
            return Plan(flight=flight) if flight else Plan(challenge=challenge)
        if call.rows and (outcomes := self.recall.outcomes(call)):
            return Plan(outcomes=outcomes)
        raise Refusal(
            "This confirm_token is not valid for this call: it was used, has expired, was voided by a change of "
            "permissions, or belongs to other arguments. Check list_call_history, then call again without it.",
            code="invalid_confirm_token",
        )

    def _cover(self, call: Call) -> Cover | None:
        cover: Cover = {}
        promised: Counter[Grant] = Counter()
        for part in call.parts:
            if part.is_plain_read:
                cover[part] = None
            elif part.rule is not None and part.rule.then == "allow":
                cover[part] = part.rule
            elif grant := self.grants.find(part, promised):
                cover[part] = grant
                promised[grant] += 1
            else:
                return None
        return cover

    def _open(self, call: Call, plan: Plan) -> Challenge:
        warnings = {part: self.recall.warnings(part) for part in call.parts}
        seconds = self.policy().challenge_seconds(call.client)
        return self.challenges.open(
            call, seconds, warnings, needs_operator=plan.needs_operator, in_doubt=bool(plan.doubts)
        )

    async def _wait_for_decision(self, challenge: Challenge, line: LiveRequest, *, is_replay: bool) -> int:
        policy, client = self.policy(), challenge.call.client
        if challenge.state != "pending" or client == OPERATOR:
            return 0
        if not challenge.needs_operator:
            if is_replay:
                self.challenges.approve(challenge, "token", policy.challenge_seconds(client))
            return 0
        if (is_replay or self.presence.in_use) and self.challenges.can_hold(client, policy.config.clients):
            return await self.challenges.hold(challenge, line, policy.config.policy.hold_seconds)
        return 0

    def _launch_covered(self, call: Call, cover: Cover, line: LiveRequest, after: list[asyncio.Future[None]]) -> Flight:
        deciders = {part: by.name if by else None for part, by in cover.items()}
        work = Work(call, deciders.get(call), progress=line.progress, after=after)
        if call.rows and self.flights.count_batches(call.client) >= MOST_UNASKED_BATCHES:
            raise busy()
        if not after and not call.rows:
            self.runner.reserve(work)
        for by in cover.values():
            if isinstance(by, Grant):
                self.grants.use(by)
        return self._launch(work, deciders)

    def _launch_approved(self, challenge: Challenge, call: Call, progress: Progress | None) -> None:
        call.rows = challenge.call.rows  # only the rows that were on the card
        ticked = [part for at, part in enumerate(call.parts) if at not in challenge.skipped_rows]
        work = Work(call, challenge.decided_by, progress=progress, after=challenge.after)
        if flight := self.flights.find(call):
            self.recorder.write_if_possible(
                call.request, Step("voided", note="It joined the same call, already running.")
            )
        else:
            flight = self._launch(work, dict.fromkeys(ticked, challenge.decided_by), challenge.token)
        self.challenges.use(challenge, flight)

    def _launch(self, work: Work, deciders: Mapping[Call, str | None], token: str | None = None) -> Flight:
        work.relies_on = frozenset(filter(None, deciders.values()))
        run = partial(self.batches.run, deciders=deciders) if work.call.rows else self.runner.run
        return self.flights.launch(work, run, token)

    def _note_repeat(self, first: Call, repeat: Call, step: Step) -> None:
        caller = repeat.request.caller
        note = (
            f"The same call came again over {caller.transport}, with token {caller.fingerprint or 'none'}, and joined."
        )
        self.recorder.write_if_possible(first.request, step._replace(note=note))


def _same(expected: str | None, given: str) -> bool:
    return expected is not None and hmac.compare_digest(expected.encode(), given.encode(errors="replace"))


def _continued(progress: Progress | None, reports: int) -> Progress | None:
    """Progress must keep rising, so a source's own continues from that of the hold."""
    if progress is None or not reports:
        return progress
    return lambda done, total, message: progress(done + reports + 1, total and total + reports + 1, message)


def _challenge_reply(challenge: Challenge) -> Reply:
    if challenge.needs_operator:
        first = f"It waits for the operator's approval (id {challenge.id}). Tell the user so, then"
        last = "That call waits for the decision, and runs once if it is approved."
    else:
        first, last = "Ask the user to confirm exactly this action. Only if they agree,", "It then runs once."
    body = {
        "requireConfirmation": True,
        "confirmToken": challenge.token,
        "expiresInSec": ceil(challenge.deadline.left),
        "confirmedBy": "operator" if challenge.needs_operator else "token",
        "message": f"Nothing has run. {first} repeat the same call with confirm_token set to confirmToken. {last}",
    }
    if challenge.in_doubt:
        body["possibleRepeat"] = True
        body["message"] = f"{body['message']} An identical call may already have taken effect: check that first."
    return Reply(body, is_error=True)
