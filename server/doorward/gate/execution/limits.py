"""How much may happen at once, and how fast."""

import asyncio
from collections import Counter, deque
from collections.abc import Iterable, Mapping
from math import ceil

from doorward.config.model import BudgetConfig
from doorward.errors import Refusal
from doorward.gate.policy.access import PolicyRefusal
from doorward.gate.source import Action
from doorward.times import Deadline

MOST_AT_WORK = 16
MOST_ON_ONE_SOURCE = 12
MOST_CHALLENGES = 256
MOST_HELD = 32
_BUDGET_WINDOW_SECONDS = 60


def has_room(limit: int, used: Mapping[str, int], client: str, clients: Iterable[str]) -> bool:
    """Half of a limit is set aside in equal shares, so that one noisy client cannot use it all up."""
    others = [other for other in clients if other != client]
    share = max(1, limit // (2 * (len(others) + 1)))
    kept = 0 if used.get(client, 0) < share else sum(max(0, share - used.get(other, 0)) for other in others)
    return sum(used.values()) + kept < limit


def busy() -> Refusal:
    return Refusal("Too many calls are at work. Try again in a second.", code="busy", retryAfterSec=1)


class Slots:
    def __init__(self) -> None:
        self._total = 0
        self._taken: Counter[str] = Counter()
        self._queue: list[tuple[str, asyncio.Future[None]]] = []

    def is_free(self, source: str) -> bool:
        return self._total < MOST_AT_WORK and self._taken[source] < MOST_ON_ONE_SOURCE

    def take(self, source: str) -> None:
        if not self.is_free(source):
            raise busy()
        self._total += 1
        self._taken[source] += 1

    async def wait_and_take(self, source: str) -> None:
        if self.is_free(source):
            return self.take(source)
        place = source, asyncio.get_running_loop().create_future()
        self._queue.append(place)
        try:
            await place[1]
        except asyncio.CancelledError:
            if not place[1].cancelled():
                self.give_back(source)
            raise
        finally:
            self._queue.remove(place)

    def give_back(self, source: str) -> None:
        """Hands the slot straight to a waiting call, so that a flood of reads cannot starve an approved write."""
        self._total -= 1
        self._taken[source] -= 1
        for waiting, turn in self._queue:
            if not turn.done() and self.is_free(waiting):
                self.take(waiting)
                turn.set_result(None)


class Budget:
    """One bot's recent writes and its last moderation action."""

    def __init__(self, source: str, config: BudgetConfig) -> None:
        self.config = config
        self._source = source
        self._writes: deque[tuple[Deadline, str | None]] = deque()
        self._gap = Deadline(0)

    def check(self, action: Action) -> None:
        """A moderation action is only ever delayed: its gap is short, and a person has just approved it."""
        seconds, key = self._wait(action)
        if seconds > 0 and action.operation.tier == "write":
            raise PolicyRefusal(
                f"The bot's send budget is used up, which protects its account. Try again in {ceil(seconds)} s.",
                code="over_budget",
                key=("bots", self._source, "budget", key),
                retryAfterSec=ceil(seconds),
            )

    def spend(self, action: Action) -> None:
        if action.operation.tier == "write":
            self._writes.append((Deadline(_BUDGET_WINDOW_SECONDS), action.target))
        else:
            self._gap = Deadline(self.config.moderation_gap_seconds)

    async def wait_and_spend(self, action: Action) -> None:
        while (seconds := self._wait(action)[0]) > 0:
            await asyncio.sleep(seconds)
        self.spend(action)

    def _wait(self, action: Action) -> tuple[float, str]:
        if action.operation.tier != "write":
            return self._gap.left, "moderation_gap_seconds"
        while self._writes and self._writes[0][0].passed:
            self._writes.popleft()
        waits = [(0.0, "")]
        if len(self._writes) >= self.config.per_minute:
            waits.append((self._writes[-self.config.per_minute][0].left, "per_minute"))
        if len(self._writes) >= self.config.per_chat:
            in_chat = [deadline for deadline, target in self._writes if target == action.target]
            if len(in_chat) >= self.config.per_chat:
                waits.append((in_chat[-self.config.per_chat].left, "per_chat"))
        return max(waits)
