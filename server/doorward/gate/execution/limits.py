"""How much may happen at once, and how fast."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping
from math import ceil

from doorward.api.messages import LimitUse
from doorward.config.model import BudgetConfig, Config
from doorward.errors import Refusal
from doorward.gate.call import CheckedCall
from doorward.gate.policy.access import PolicyRefusal
from doorward.gate.source import Action
from doorward.times import Deadline
from doorward.words import phrase

MOST_AT_WORK = 16
MOST_ON_ONE_SOURCE = 12
MOST_CHALLENGES = 256
MOST_QUEUED_BYTES = 32 << 20
MOST_HELD = 32
MOST_UNASKED_BATCHES = 4  # of one client at once: each outlives its caller
_BUDGET_WINDOW_SECONDS = 60
_OPERATORS_SHARE = 5  # one write in this many


def has_room(limit: int, used: Mapping[str, int], client: str, clients: Iterable[str], wanted: int = 1) -> bool:
    """Half of a limit is set aside in equal shares, so that one noisy client cannot use it all up."""
    total = sum(used.values()) + wanted
    if total <= limit // 2:
        return True
    others = set(clients) - {client}
    share = max(1, limit // (2 * (len(others) + 1)))
    if not others or used.get(client, 0) + wanted <= share:
        return total <= limit
    set_aside = sum(max(0, share - used.get(other, 0)) for other in others)
    return total + min(set_aside, limit // 2) <= limit


def busy() -> Refusal:
    return Refusal(phrase("Too many calls are at work. Try again in a second."), code="busy", retryAfterSec=1)


class Slots:
    """The calls at work, in all and on each source."""

    def __init__(self, config: Callable[[], Config]) -> None:
        self._config = config
        self._config_read: Config | None = None
        self._clients: list[str] = []  # those for whom that config has slots set aside
        self._users: dict[str, list[str]] = {}  # the same by source
        self._in_all: dict[str, int] = defaultdict(int)  # by client
        self._on_source: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
        self._waiting: list[tuple[CheckedCall, asyncio.Future[None]]] = []

    def take(self, checked: CheckedCall) -> bool:
        """False if only slots that are set aside for other clients are free: it then waits. Raises `Refusal`."""
        if self._is_free(checked):
            self._count(checked, 1)
            return True
        own = [waiting.source.name for waiting, _ in self._waiting if waiting.client == checked.client]
        in_all = sum(self._in_all.values()) + len(own)
        on_source = sum(self._on_source[checked.source.name].values()) + own.count(checked.source.name)
        if in_all >= MOST_AT_WORK or on_source >= MOST_ON_ONE_SOURCE:
            raise busy()
        return False

    async def wait_and_take(self, checked: CheckedCall) -> None:
        if self._is_free(checked):
            return self._count(checked, 1)
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting.append((checked, turn))
        try:
            return await turn
        except asyncio.CancelledError:
            if not turn.cancelled():  # it was handed a slot just before the cancel
                self.give_back(checked)
            raise
        finally:
            self._waiting.remove((checked, turn))

    def give_back(self, checked: CheckedCall) -> None:
        """Hands the slot straight to a waiting call, so that a flood of reads cannot starve an approved write."""
        self._count(checked, -1)
        for waiting, turn in self._waiting:
            if not turn.done() and self._is_free(waiting):
                self._count(waiting, 1)
                turn.set_result(None)

    def _is_free(self, checked: CheckedCall) -> bool:
        source, config = checked.source.name, self._config()
        if config is not self._config_read:
            self._config_read = config
            self._clients = [name for name, scope in config.clients.items() if not scope.revoked]
            self._users = {}
        if source not in self._users:
            self._users[source] = [name for name in self._clients if config.clients[name].may_use(source)]
        if not has_room(MOST_AT_WORK, self._in_all, checked.client, self._clients):
            return False
        return has_room(MOST_ON_ONE_SOURCE, self._on_source[source], checked.client, self._users[source])

    def _count(self, checked: CheckedCall, change: int) -> None:
        self._in_all[checked.client] += change
        self._on_source[checked.source.name][checked.client] += change


class Budget:
    """One bot's recent writes and its last moderation action."""

    def __init__(self, config: BudgetConfig) -> None:
        self.config = config
        self._writes: deque[tuple[Deadline, str | None]] = deque()  # when each leaves the window, and its chat
        self._gap = Deadline(0)
        self.has_operator = False  # then part of `per_minute` is kept for cards and their answers
        self._to_operators: deque[Deadline] = deque()

    @property
    def _reserved(self) -> int:
        return ceil(self.config.per_minute / _OPERATORS_SHARE)

    def spend_on_operator(self) -> None:
        self._to_operators.append(Deadline(_BUDGET_WINDOW_SECONDS))

    def wait_to_tell_operator(self) -> float:
        """They always have their share, and may also use what clients leave."""
        self._forget_old_writes()
        to_operators = len(self._to_operators)
        if to_operators < self._reserved or to_operators + len(self._writes) < self.config.per_minute:
            return 0
        return self._to_operators[0].left

    def _forget_old_writes(self) -> None:
        while self._writes and self._writes[0][0].passed:
            self._writes.popleft()
        while self._to_operators and self._to_operators[0].passed:
            self._to_operators.popleft()

    def spend(self, action: Action) -> None:
        if action.operation.tier == "write":
            self._writes.append((Deadline(_BUDGET_WINDOW_SECONDS), action.target))
        else:
            self._gap = Deadline(self.config.moderation_gap_seconds)

    @property
    def recent_writes(self) -> int:
        return sum(not deadline.passed for deadline, _chat in self._writes)

    def wait_for(self, action: Action) -> tuple[float, str]:
        """The seconds until it may be sent, and the key of the config that says so."""
        if action.operation.tier != "write":
            return self._gap.left, "moderation_gap_seconds"
        self._forget_old_writes()
        waits = [(0.0, "")]
        for_clients = self.config.per_minute
        if self.has_operator:
            for_clients = max(1, for_clients - max(self._reserved, len(self._to_operators)))
        if len(self._writes) >= for_clients:
            waits.append((self._writes[-for_clients][0].left, "per_minute"))
        if len(self._writes) >= self.config.per_chat:
            in_chat = [deadline for deadline, target in self._writes if target == action.target]
            if len(in_chat) >= self.config.per_chat:
                waits.append((in_chat[-self.config.per_chat].left, "per_chat"))
        return max(waits)


class Budgets:
    """The send budget of each source that has one."""

    def __init__(self) -> None:
        self._by_source: dict[str, Budget] = {}

    def follow(self, config: Config) -> None:
        old, self._by_source = self._by_source, {}
        for name, bot in config.bots.items():
            self._by_source[name] = old.get(name) or Budget(bot.budget)
            self._by_source[name].config = bot.budget
            self._by_source[name].has_operator = any(each.bot == name for each in config.operators.values())

    def wait_to_tell_operator(self, bot: str) -> float:
        return self._by_source[bot].wait_to_tell_operator() if bot in self._by_source else 0

    def spend_on_operator(self, bot: str) -> None:
        if bot in self._by_source:
            self._by_source[bot].spend_on_operator()

    def uses(self) -> list[LimitUse]:
        return [
            LimitUse(
                kind="budget",
                name=name,
                used=each.recent_writes,
                most=each.config.per_minute,
                seconds=_BUDGET_WINDOW_SECONDS,
            )
            for name, each in self._by_source.items()
        ]

    def check(self, checked: CheckedCall) -> None:
        """A moderation action is only ever delayed, since its gap is short."""
        budget = self._by_source.get(checked.source.name)
        if budget is None or checked.action.operation.tier != "write":
            return
        seconds, key = budget.wait_for(checked.action)
        if seconds > 0:
            raise PolicyRefusal(
                phrase(
                    "The bot's send budget is used up, which protects its account. Try again in {seconds} s.",
                    seconds=ceil(seconds),
                ),
                code="over_budget",
                key=("bots", checked.source.name, "budget", key),
                retryAfterSec=ceil(seconds),
            )

    def spend(self, checked: CheckedCall) -> None:
        if checked.source.name in self._by_source:
            self._by_source[checked.source.name].spend(checked.action)

    async def wait_and_spend(self, checked: CheckedCall) -> None:
        while checked.source.name in self._by_source:
            seconds, _ = self._by_source[checked.source.name].wait_for(checked.action)
            if seconds <= 0:
                break
            await asyncio.sleep(seconds)
        self.spend(checked)
