"""Checks a queued call again, since the config, the source and the world can change while it waits."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from math import inf

from doorward.errors import DoorwardError, Refusal
from doorward.gate.approval.challenge import LiveChallenge
from doorward.gate.approval.pending import PendingCall
from doorward.gate.approval.preparation import Preparation
from doorward.gate.approval.queue import ChallengeQueue
from doorward.gate.call import Call, CheckedCall, RefusedRow
from doorward.gate.checks import Checker
from doorward.gate.policy.access import Policy, PolicyRefusal
from doorward.gate.policy.catalog import out_of_scope
from doorward.gate.source import Source
from doorward.times import Deadline
from doorward.words import phrase

log = logging.getLogger(__name__)

JUST_REVIEWED_SECONDS = 1
_MOST_AT_ONCE = 4
_LOOK_SECONDS = 15


@dataclass
class Reviewer:
    checker: Checker
    queue: ChallengeQueue
    preparation: Preparation
    sources: Callable[[], Mapping[str, Source]]
    _turns: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_MOST_AT_ONCE))

    async def check_before_running(self, challenge: LiveChallenge) -> None:
        """Every check, made again. Raises `Refusal` if it may not run, or if its source is down."""
        checked = await self.checker.check(challenge.call)
        if self.waits_for_source(challenge):  # a batch's rows were then refused for that reason only
            raise Refusal(phrase("Its source is down."), code="source_down")
        self._adopt(challenge, checked)
        if challenge.is_confirmed_by_replay and checked.is_any_part_asked:
            message = phrase("Not sent: it now needs the operator. Call again without confirm_token.")
            raise Refusal(message, code="needs_operator")
        if time.monotonic() - challenge.reviewed_at > JUST_REVIEWED_SECONDS:
            await self._look_for_changes(challenge)

    def apply_policy(self, challenge: LiveChallenge, policy: Policy) -> None:
        """Voids it at once if the new switches or scopes refuse it. Chats and rules follow in the background."""
        checked = challenge.checked
        refusals: dict[int, Refusal] = {}
        try:
            policy.scope(challenge.client)
            _check_scope_and_switches(policy, checked)
        except Refusal as refusal:
            return self.queue.end(challenge, _permissions_changed(refusal), "voided")
        parts = checked.parts
        for position in challenge.pending.open_parts:
            try:
                _check_scope_and_switches(policy, parts[position])
            except Refusal as refusal:
                refusals[position] = refusal
        if refusals and len(refusals) == len(challenge.pending.open_parts):
            return self.queue.end(challenge, _permissions_changed(refusals.popitem()[1]), "voided")
        lifetime_left = challenge.pending.created_at + self.queue.lifetime_of(challenge.pending) - time.time()
        if not challenge.pending.needs_caller and lifetime_left < challenge.deadline.left - 1:
            challenge.deadline = Deadline(lifetime_left)
            self.queue.save(challenge)
            self.queue.revise(challenge)
        challenge.is_review_due = True
        return None

    def start_due(self) -> None:
        """A call is judged only while its sources are up: a look-up that fails would tell nothing."""
        for challenge in self.queue:
            if challenge.reviewed_at and not self.are_sources_up(challenge):
                challenge.reviewed_at = -inf  # however short an outage is, anything may have changed during it
            is_idle = challenge.reviewing is None or challenge.reviewing.done()
            if challenge.is_review_due and challenge.is_waiting and is_idle and self.are_sources_up(challenge):
                challenge.reviewing = asyncio.create_task(self._review(challenge))

    async def refresh(self, challenges: Iterable[LiveChallenge], *, older_than: float, seconds: float) -> None:
        """Brings cards up to date before they are shown or approved, waiting no longer than `seconds`."""
        listed = list(challenges)
        for challenge in listed:
            has_facts = any(part.facts is not None for part in challenge.pending.open_parts.values())
            if has_facts and time.monotonic() - challenge.reviewed_at > older_than:
                challenge.is_review_due = True
        self.start_due()
        tasks = [each.reviewing for each in listed if each.reviewing is not None and not each.reviewing.done()]
        if tasks:
            await asyncio.wait(tasks, timeout=seconds)

    def waits_for_source(self, challenge: LiveChallenge) -> bool:
        return not challenge.is_confirmed_by_replay and not self.are_sources_up(challenge)

    def are_sources_up(self, challenge: LiveChallenge) -> bool:
        sources = self.sources()
        names = {part.source for part in challenge.pending.open_parts.values()}
        return all(name in sources and sources[name].is_up for name in names)

    def check_stored(self, call: Call, pending: PendingCall) -> CheckedCall:
        """As far as it can be checked before its sources are up. Raises `Refusal`."""
        checked = self.checker.check_with_rows_locally(call)
        self._keep_to_card(pending, checked)
        return checked

    async def _review(self, challenge: LiveChallenge) -> None:
        if challenge.preparing is not None:
            await asyncio.wait([challenge.preparing])  # or its first card would overwrite what is looked up here
        async with self._turns:
            await asyncio.sleep(0)
            while challenge.is_review_due and challenge.is_waiting and self.are_sources_up(challenge):
                challenge.is_review_due = False
                try:
                    await self._review_once(challenge)
                except Refusal as refusal:
                    if not self.are_sources_up(challenge):
                        challenge.is_review_due = True
                    elif challenge.is_waiting and refusal.code not in ("unverifiable", "stopping"):
                        self.queue.end(challenge, _now_refused(refusal), "voided")
                except Exception:
                    log.exception("A pending call could not be reviewed")

    async def _review_once(self, challenge: LiveChallenge) -> None:
        is_first = not challenge.reviewed_at
        checked = await self.checker.check(challenge.call)
        if not challenge.is_waiting:
            return
        if not self.are_sources_up(challenge):
            raise Refusal(phrase("Its source is down."), code="source_down")
        if not any(isinstance(row, RefusedRow) and row.refusal.code == "unverifiable" for row in checked.rows):
            self._adopt(challenge, checked)
        await self._look_for_changes(challenge)
        self.queue.ask_again_if_outdated(challenge)
        if is_first:  # it was stored, and its card was made while its source was still connecting
            await self.preparation.look_up(challenge)

    def _adopt(self, challenge: LiveChallenge, checked: CheckedCall) -> None:
        has_lost_rows = self._keep_to_card(challenge.pending, checked, challenge.checked)
        challenge.checked = checked
        if has_lost_rows:
            self.queue.save(challenge)
            self.queue.revise(challenge, is_warning=True)

    def _keep_to_card(self, pending: PendingCall, checked: CheckedCall, before: CheckedCall | None = None) -> bool:
        """Only what was on the card can run, and only as it was there. Says whether a batch has lost rows."""
        if checked.key != pending.key:
            raise tool_changed()
        if not pending.is_batch:
            if self.queue.binding_of(checked) != pending.parts[0].binding:
                raise tool_changed()
            return False
        for position, row in enumerate(checked.rows):
            part = pending.parts.get(position)
            if isinstance(row, RefusedRow):
                continue
            if part is None:
                checked.rows[position] = RefusedRow(row.call, _earlier_refusal(before, position))
            elif (row.key, self.queue.binding_of(row)) != (part.key, part.binding):
                checked.rows[position] = RefusedRow(row.call, tool_changed())
        lost = [row for at, row in enumerate(checked.rows) if at in pending.open_parts and isinstance(row, RefusedRow)]
        if lost and len(lost) == len(pending.open_parts):
            raise Refusal(lost[0].refusal.message, code=lost[0].refusal.code)
        for position in pending.open_parts.keys() - checked.parts.keys():
            del pending.parts[position]
        return bool(lost)

    async def _look_for_changes(self, challenge: LiveChallenge) -> None:
        checked_parts = challenge.checked.parts
        for position, part in challenge.pending.open_parts.items():
            if part.facts is None:
                continue
            try:
                async with asyncio.timeout(_LOOK_SECONDS):
                    changes = await checked_parts[position].action.changes_since(part.facts)
            except (DoorwardError, TimeoutError):
                if not self.are_sources_up(challenge):
                    raise Refusal(phrase("Its source is down."), code="source_down") from None
                changes = [phrase("Doorward could not check whether anything has changed since it was asked for.")]
            known = challenge.changes.get(position, [])
            if changes != known:
                challenge.changes[position] = changes
                self.queue.revise(challenge, is_warning=not set(changes) <= set(known))
        challenge.reviewed_at = time.monotonic()


def tool_changed() -> Refusal:
    return Refusal(phrase("The tool was withdrawn or changed. Nothing ran."), code="tool_changed")


def _check_scope_and_switches(policy: Policy, checked: CheckedCall) -> None:
    operation = checked.action.operation
    blocked_by = policy.blocked_by(checked.client, checked.source.name, operation, checked.tool.name)
    if blocked_by:
        raise out_of_scope(operation.name, blocked_by)
    policy.check_switches(operation.tier)


def _permissions_changed(refusal: Refusal) -> Refusal:
    return Refusal(
        phrase("The operator changed this client's permissions. {message}", message=refusal.message),
        code="permissions_changed",
    )


def _now_refused(refusal: Refusal) -> Refusal:
    if isinstance(refusal, PolicyRefusal):
        return _permissions_changed(refusal)
    return refusal


def _earlier_refusal(before: CheckedCall | None, position: int) -> DoorwardError:
    if before is not None and isinstance(row := before.rows[position], RefusedRow):
        return row.refusal
    return Refusal(phrase("This call was refused when the batch was queued, so it was not on the card."))
