"""The live stream. It sends state and not a log of changes, so a stalled console costs the daemon nothing."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing, suppress
from itertools import chain

from doorward.api.messages import Absence, Alert, Card, JsonObject, Kind, Topic
from doorward.control.auth import Actor, Needs
from doorward.control.components import Components
from doorward.control.operations.registry import operation
from doorward.control.views import cards_of, permissions_of, status_of
from doorward.errors import RecordError, StorageError
from doorward.paths import write_private

_HISTORY_PAUSE_SECONDS = 0.1
_MESSAGE_CHARACTERS = 250_000
_FIELD_CHARACTERS = 50  # what a field takes besides its text
_STATE_TOPICS: tuple[Topic, ...] = ("pending", "status", "permissions", "history")


class LiveFeed:
    """For one reader: which topics have changed since it was last sent them."""

    def __init__(self, daemon: Components) -> None:
        self._daemon = daemon
        self._stale = set(_STATE_TOPICS)
        self._alerts: deque[Alert] = deque(maxlen=20)
        self._wake = asyncio.Event()
        self._revisions: dict[str, int] = {}

    def note_change(self, topic: Topic) -> None:
        if topic in self._stale:
            return
        self._stale.add(topic)
        if topic == "pending":  # the status counts the pending calls
            self._stale.add("status")
        if topic == "history":  # it changes with every call, and a reader needs far fewer reminders
            asyncio.get_running_loop().call_later(_HISTORY_PAUSE_SECONDS, self._wake.set)
        else:
            self._wake.set()

    def note_alert(self, alert: Alert) -> None:
        self._alerts.append(alert)
        self._wake.set()

    async def news(self) -> AsyncGenerator[tuple[Topic, object], None]:
        while not self._daemon.stopping.is_set():
            self._wake.clear()
            for topic in _STATE_TOPICS:
                if topic in self._stale:
                    self._stale.remove(topic)
                    for state in self._states(topic):
                        yield topic, state
            while self._alerts:
                yield "alert", self._alerts.popleft()
            await self._wake.wait()

    def _states(self, topic: Topic) -> Sequence[object]:
        if topic == "pending":
            return self._changed_cards()
        if topic == "history":
            return [self._daemon.services.recorder.record.position]
        if topic == "status":
            return [status_of(self._daemon)]
        return [permissions_of(self._daemon)]

    def _changed_cards(self) -> list[JsonObject]:
        cards = cards_of(self._daemon)
        sent = self._revisions
        self._revisions = {card["id"]: card["revision"] for card in cards}
        changed = [card for card in cards if sent.get(card["id"]) != card["revision"]]
        order = list(self._revisions)
        return [{"order": order, "cards": group} for group in _in_groups(changed)]


def _in_groups(cards: list[Card]) -> list[list[Card]]:
    """Large cards go in several messages, since a console takes no key while it decodes one."""
    groups: list[list[Card]] = [[]]
    characters = 0
    for card in cards:
        if characters > _MESSAGE_CHARACTERS:
            groups.append([])
            characters = 0
        groups[-1].append(card)
        fields = chain(card["fields"], *(row["fields"] for row in card["rows"]))
        characters += sum(len(field["text"]) + _FIELD_CHARACTERS for field in fields)
    return groups


@operation(Needs.NOTHING)
async def watch(daemon: Components, actor: Actor, console: bool = False) -> AsyncIterator[tuple[Topic, object]]:
    feed = LiveFeed(daemon)
    stops = daemon.gate.changes.listen(feed.note_change), daemon.alerts.listen(feed.note_alert)
    daemon.gate.presence.consoles += console
    try:
        async with aclosing(feed.news()) as news:
            async for item in news:
                yield item
    finally:
        for stop in stops:
            stop()
        daemon.gate.presence.consoles -= console
        if console:
            _note_visit(daemon)


@operation(Needs.NOTHING)
async def touch(daemon: Components, actor: Actor) -> None:
    daemon.gate.presence.touch()


@operation(Needs.NOTHING)
async def attach(daemon: Components, actor: Actor) -> Absence:
    record = daemon.services.recorder.record
    absence: Absence = {"since_at": _last_visit(daemon), "calls": {}, "expired": [], "unattended": [], "events": []}
    _note_visit(daemon)

    def fill(since: float) -> None:
        absence["calls"] = record.count_calls(since)
        # A call that was made just before the operator left, and expired after, is news too.
        lifetime = daemon.settings.config.policy.challenge_seconds
        expired = record.rows({"outcome": "expired", "since": since - 2 * lifetime, "limit": 20})
        absence["expired"] = expired[: absence["calls"].get("expired", 0)]
        absence["unattended"] = record.rows({"unattended": True, "since": since, "limit": 100})
        kinds: list[Kind] = ["permission", "token", "auth", "outage", "definition", "request"]
        absence["events"] = record.rows({"kinds": kinds, "since": since, "limit": 20})

    if absence["since_at"] is not None:
        with suppress(RecordError):  # the status says what is wrong with the record
            await asyncio.to_thread(fill, absence["since_at"])
    return absence


def _last_visit(daemon: Components) -> float | None:
    try:
        return float(daemon.services.paths.last_visit.read_text())
    except (OSError, ValueError):
        return None


def _note_visit(daemon: Components) -> None:
    with suppress(StorageError):
        write_private(daemon.services.paths.last_visit, f"{time.time()}\n")
