"""The slow work on a call that enters the queue: making its card, storing it, and looking up names and facts."""

import asyncio
import logging
import time
from dataclasses import dataclass

from doorward.config.model import OPERATOR
from doorward.errors import DoorwardError, Refusal
from doorward.gate.approval.cards import Cards
from doorward.gate.approval.challenge import LiveChallenge
from doorward.gate.approval.queue import ChallengeQueue
from doorward.gate.approval.recent_reads import RecentReadFinder
from doorward.gate.call import CheckedCall, request_digest
from doorward.words import phrase

log = logging.getLogger(__name__)


@dataclass
class Preparation:
    queue: ChallengeQueue
    cards: Cards
    read_finder: RecentReadFinder

    def start(self, challenge: LiveChallenge) -> None:
        challenge.preparing = asyncio.create_task(self._prepare(challenge))
        if challenge.client != OPERATOR:
            challenge.finding_reads = asyncio.create_task(self._find_reads(challenge))

    async def _find_reads(self, challenge: LiveChallenge) -> None:
        challenge.recent_reads = await self.read_finder.find(challenge)
        if challenge.recent_reads is not None:
            self.queue.revise(challenge)

    async def _prepare(self, challenge: LiveChallenge) -> None:
        request_digest(challenge.call)  # now, or a lockdown would have to hash the whole queue at once
        is_new = not challenge.is_stored
        try:
            challenge.described = {
                position: await self.cards.describe(part, part.action.describe())
                for position, part in challenge.checked.parts.items()
            }
        except Exception:  # without a card, nobody could ever decide it
            log.exception("A card could not be made")
            cause = Refusal(phrase("Its card could not be made; the operator can see why in the log."), code="internal")
            self.queue.end(challenge, cause, "voided")
            return
        # A token-mode challenge and the workbench's own call are over within minutes.
        if is_new and challenge.needs_operator and challenge.client != OPERATOR:
            challenge.is_stored = True
            self.queue.save(challenge)
        self.queue.revise(challenge)
        if is_new:
            challenge.reviewed_at = time.monotonic()
            challenge.looking_up = asyncio.create_task(self._look_up_new(challenge))
        if challenge.saving is not None:
            await asyncio.wait([challenge.saving])

    async def look_up(self, challenge: LiveChallenge) -> None:
        for position, part in challenge.checked.parts.items():
            await self._look_up_names(challenge, position, part)

    async def _look_up_new(self, challenge: LiveChallenge) -> None:
        has_facts = False
        for position, part in challenge.checked.parts.items():
            await self._look_up_names(challenge, position, part)
            try:
                facts = await part.action.note_facts()
            except DoorwardError:
                continue
            if facts is not None and position in challenge.pending.parts:
                challenge.pending.parts[position].facts = facts
                has_facts = True
        if has_facts:
            self.queue.save(challenge)

    async def _look_up_names(self, challenge: LiveChallenge, position: int, part: CheckedCall) -> None:
        try:
            description = await part.action.look_up()
        except DoorwardError:
            return  # the card stands without names
        challenge.described[position] = await self.cards.describe(part, description)
        self.queue.revise(challenge)
