"""Hands the bots' events to subscribers, redacted, through bounded buffers that count each loss."""

import asyncio
import secrets
from collections import Counter, deque
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from pydantic_core import to_json

from doorward.audit import RecordedCall
from doorward.errors import RecordError, Refusal
from doorward.expiring import ExpiringDict
from doorward.gate.caller import AccessLoss, Caller
from doorward.gate.execution.limits import has_room
from doorward.gate.gate import Gate
from doorward.gate.policy.access import Policy
from doorward.gate.policy.chats import ChatScope, is_among
from doorward.gate.recorder import EventRecorder
from doorward.gate.source import Operation
from doorward.redaction import TOOL_BOUNDS, Bounds
from doorward.signals import Signal
from doorward.sources.managed import BotEvent
from doorward.times import Deadline
from doorward.words import phrase

MOST_SUBSCRIPTIONS = 32
IDLE_SECONDS = 600
BUFFERED_EVENTS = 1000
SUBSCRIBE = Operation("subscribe_events", "read", frozenset({"subscribe_events"}))
_PUSH_NOTED_SECONDS = 60
_EVENT_BOUNDS = Bounds(max_bytes=32 * 1024, max_nodes=512, max_depth=16, max_text=TOOL_BOUNDS.max_text)
_ENVELOPE_BYTES, _ENVELOPE_NODES = 128, 8


class MeasuredEvent(NamedTuple):
    """Measured once, for all subscribers. `nodes` errs on the high side."""

    event: BotEvent
    bytes: int
    nodes: int

    @classmethod
    def of(cls, event: BotEvent) -> "MeasuredEvent":
        text = to_json(event.data)
        return cls(event, len(text) + _ENVELOPE_BYTES, sum(map(text.count, (b",", b"{", b"["))) + _ENVELOPE_NODES)


class EventPage(NamedTuple):
    events: list[BotEvent]
    cursor: int
    dropped: int


@dataclass(eq=False)
class Subscription:
    caller: Caller
    bot: str | None = None
    kinds: frozenset[str] | None = None
    chats: frozenset[str] | None = None
    is_pushed: bool = False
    id: str = field(default_factory=lambda: f"sub_{secrets.token_hex(8)}")
    idle: Deadline = field(default_factory=lambda: Deadline(IDLE_SECONDS))
    has_ended: bool = False
    count: int = 0  # events ever put in
    delivered: int = 0
    _buffer: deque[MeasuredEvent] = field(default_factory=lambda: deque(maxlen=BUFFERED_EVENTS))
    _arrival: asyncio.Event = field(default_factory=asyncio.Event)

    def wants(self, event: BotEvent) -> bool:
        if self.bot not in (None, event.bot):
            return False
        if event.kind == "gap":  # it stands for events of any kind and chat
            return True
        is_of_its_kinds = self.kinds is None or event.kind in self.kinds
        return is_of_its_kinds and (self.chats is None or is_among(event.chat, self.chats))

    def put(self, event: MeasuredEvent) -> None:
        self._buffer.append(event)
        self.count += 1
        self._arrival.set()

    def clear(self) -> None:
        self._buffer.clear()

    def end(self) -> None:
        self.has_ended = True
        self.clear()
        self._arrival.set()

    async def wait(self, cursor: int, seconds: float | None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self.count <= cursor and not self.has_ended:
                    self._arrival.clear()
                    await self._arrival.wait()

    def take(self, cursor: int) -> EventPage:
        """As many events after `cursor` as fit one reply. They stay, so that a lost reply can be asked for again."""
        self.idle = Deadline(IDLE_SECONDS)
        oldest = self.count - len(self._buffer)
        start = max(cursor, oldest)
        events: list[BotEvent] = []
        room, nodes = TOOL_BOUNDS.max_bytes, TOOL_BOUNDS.max_nodes
        for event, its_bytes, its_nodes in islice(self._buffer, start - oldest, None):
            room, nodes = room - its_bytes, nodes - its_nodes
            if room < _ENVELOPE_BYTES or nodes < _ENVELOPE_NODES:
                break
            events.append(event)
        self.delivered = start + len(events)
        return EventPage(events, self.delivered, start - cursor)

    async def __aiter__(self) -> AsyncIterator[BotEvent]:
        while not self.has_ended:
            await self.wait(self.delivered, None)
            while self._buffer:
                yield self._buffer.popleft().event
            self.delivered = self.count


class EventSubscriptions:
    def __init__(self, gate: Gate, events: Signal[BotEvent], recorder: EventRecorder) -> None:
        self._gate = gate
        self._recorder = recorder
        self._noted_pushes: ExpiringDict[bool] = ExpiringDict(_PUSH_NOTED_SECONDS)
        self._subscriptions: dict[str, Subscription] = {}
        self._policy: Policy | None = None
        self._audiences: dict[str, list[tuple[Subscription, ChatScope | None]]] = {}
        events.listen(self._publish)
        gate.access_losses.listen(self._follow_access_loss)

    def subscribe(self, subscription: Subscription) -> None:
        self.sweep()
        used = Counter(each.caller.name for each in self._subscriptions.values() if not each.is_pushed)
        if not has_room(MOST_SUBSCRIPTIONS, used, subscription.caller.name, self._gate.policy.config.clients):
            raise Refusal(
                "There are too many subscriptions. Reuse one, or unsubscribe first.", code="too_many_subscriptions"
            )
        self._add(subscription)

    def get(self, caller: Caller, id: str) -> Subscription:
        self.sweep()
        found = self._subscriptions.get(id)
        if (
            found is None
            or found.caller.name != caller.name
            or caller.only_source not in (None, found.caller.only_source)
        ):
            raise Refusal(
                f"There is no such subscription. One ends after {IDLE_SECONDS // 60} minutes without a poll, when "
                "permissions tighten and when the daemon restarts. Subscribe again.",
                code="unknown_subscription",
            )
        return found

    def bots_of(self, subscription: Subscription) -> list[str]:
        policy = self._gate.policy
        chosen = [bot for bot in policy.config.bots if subscription.bot in (None, bot)]
        return [bot for bot in chosen if _may_hear(policy, subscription, bot)]

    def end(self, subscription: Subscription) -> None:
        subscription.end()
        self._subscriptions.pop(subscription.id, None)
        self._audiences.clear()

    @contextmanager
    def pushes(self, caller: Caller) -> Iterator[Subscription]:
        """Iterate over it for the events to push. There are none unless the client has `push_events`."""
        subscription = Subscription(caller, is_pushed=True)
        self._add(subscription)
        try:
            yield subscription
        finally:
            self.end(subscription)

    def sweep(self) -> None:
        for subscription in [each for each in self._subscriptions.values() if not each.is_pushed and each.idle.passed]:
            self.end(subscription)

    def _add(self, subscription: Subscription) -> None:
        self._subscriptions[subscription.id] = subscription
        self._audiences.clear()

    def _follow_access_loss(self, loss: AccessLoss) -> None:
        for subscription in [each for each in self._subscriptions.values() if loss.hits(each.caller)]:
            if subscription.is_pushed and not loss.disconnect:
                subscription.clear()  # the connection stays, and each new event is checked against the new policy
            else:
                self.end(subscription)

    def _publish(self, event: BotEvent) -> None:
        receivers = [
            subscription
            for subscription, chats in self._audience(event.bot)
            if subscription.wants(event) and (chats is None or _is_inside(event, chats))
        ]
        if receivers:
            redacted = self._gate.redactor.clean(event.data, _EVENT_BOUNDS).value
            measured = MeasuredEvent.of(event._replace(data=redacted))
            for subscription in receivers:
                if not subscription.is_pushed or self._record_push(subscription.caller, event):
                    subscription.put(measured)

    def _record_push(self, caller: Caller, event: BotEvent) -> bool:
        """A pushed event is a read that no call shows. One row stands for a minute of a chat's events."""
        key = caller, event.bot, event.chat
        if self._noted_pushes.get(key):
            return True
        targets = (event.chat,) if event.chat else ()
        summary = phrase("Get pushed events of {chat}", chat=event.chat or event.bot)
        read = RecordedCall(
            caller.name,
            caller.transport,
            caller.fingerprint,
            event.bot,
            "push_events",
            SUBSCRIBE.name,
            "read",
            targets,
            summary,
            {},
        )
        try:
            self._recorder.note_read(read)
        except RecordError:
            return False  # like any read that the record cannot take
        self._noted_pushes.put(key, True)
        return True

    def _audience(self, bot: str) -> list[tuple[Subscription, ChatScope | None]]:
        """Who may see this bot's events, each with its chat scope."""
        policy = self._gate.policy
        if policy is not self._policy:
            self._policy, self._audiences = policy, {}
        if bot not in self._audiences:
            self._audiences[bot] = [
                (subscription, policy.chat_scope(subscription.caller.name, bot))
                for subscription in self._subscriptions.values()
                if _may_hear(policy, subscription, bot)
            ]
        return self._audiences[bot]


def _is_inside(event: BotEvent, chats: ChatScope) -> bool:
    if event.kind == "gap":
        return True
    # Some bots report their own private message without saying whom it went to, and it could be a card.
    if event.kind == "message" and event.chat is None and chats.operator_chats:
        return False
    return chats.allows(event.chat, event.guild_id)


def _may_hear(policy: Policy, subscription: Subscription, bot: str) -> bool:
    caller = subscription.caller
    try:
        scope = policy.scope(caller.name)
    except Refusal:
        return False
    if subscription.is_pushed and not scope.push_events:
        return False
    return caller.only_source in (None, bot) and not policy.blocked_by(caller.name, bot, SUBSCRIBE, SUBSCRIBE.name)
