"""The live stream. It sends state and not a log of changes, so a stalled console costs the daemon nothing."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress

from doorward.api.messages import Absence, Alert, JsonObject, Kind, Topic
from doorward.control.parts import Desk, Parts
from doorward.control.views import cards_of, permissions_of, status_of
from doorward.errors import RecordError, StorageError
from doorward.paths import write_private

_HISTORY_PAUSE_SECONDS = 0.1
_STATE_TOPICS: tuple[Topic, ...] = ("pending", "status", "permissions", "history")


class Watcher:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._stale = set(_STATE_TOPICS)
        self._alerts: deque[Alert] = deque(maxlen=20)
        self._wake = asyncio.Event()
        self._revisions: dict[str, int] = {}

    def note_change(self, topic: Topic) -> None:
        if topic in self._stale:
            return
        self._stale.update(("pending", "status") if topic == "pending" else (topic,))
        if topic == "history":  # it changes with every call, and a reader needs far fewer reminders
            asyncio.get_running_loop().call_later(_HISTORY_PAUSE_SECONDS, self._wake.set)
        else:
            self._wake.set()

    def note_alert(self, alert: Alert) -> None:
        self._alerts.append(alert)
        self._wake.set()

    async def news(self) -> AsyncGenerator[tuple[Topic, object], None]:
        while not self._parts.stopping.is_set():
            self._wake.clear()
            for topic in _STATE_TOPICS:
                if topic in self._stale:
                    self._stale.remove(topic)
                    yield topic, self._state(topic)
            while self._alerts:
                yield "alert", self._alerts.popleft()
            await self._wake.wait()

    def _state(self, topic: Topic) -> object:
        if topic == "pending":
            return self._changed_cards()
        if topic == "history":
            return self._parts.services.recorder.record.position
        return status_of(self._parts) if topic == "status" else permissions_of(self._parts)

    def _changed_cards(self) -> JsonObject:
        cards, sent = cards_of(self._parts), self._revisions
        self._revisions = {card["id"]: card["revision"] for card in cards}
        return {
            "order": list(self._revisions),
            "cards": [card for card in cards if sent.get(card["id"]) != card["revision"]],
        }


async def watch(desk: Desk, console: bool = False) -> AsyncIterator[tuple[Topic, object]]:
    parts, watcher = desk.parts, Watcher(desk.parts)
    stops = parts.gate.changes.listen(watcher.note_change), parts.alerts.listen(watcher.note_alert)
    parts.gate.presence.consoles += console
    try:
        async with aclosing(watcher.news()) as news:
            async for item in news:
                yield item
    finally:
        for stop in stops:
            stop()
        parts.gate.presence.consoles -= console
        if console:
            _note_visit(parts)


async def touch(desk: Desk) -> None:
    desk.parts.gate.presence.touch()


async def attach(desk: Desk) -> Absence:
    parts, record = desk.parts, desk.parts.services.recorder.record
    absence: Absence = {"since_at": _last_visit(parts), "calls": {}, "expired": [], "events": []}
    _note_visit(parts)

    def fill(since: float) -> None:
        absence["calls"] = record.count_calls(since)
        # A call that was made just before the operator left, and expired after, is news too.
        lifetime = parts.settings.config.policy.challenge_seconds
        expired = record.rows({"outcome": "expired", "since": since - 2 * lifetime, "limit": 20})
        absence["expired"] = expired[: absence["calls"].get("expired", 0)]
        kinds: list[Kind] = ["permission", "token", "auth", "outage", "definition", "request"]
        absence["events"] = record.rows({"kinds": kinds, "since": since, "limit": 20})

    if absence["since_at"] is not None:
        with suppress(RecordError):  # the status says what is wrong with the record
            await asyncio.to_thread(fill, absence["since_at"])
    return absence


def _last_visit(parts: Parts) -> float | None:
    try:
        return float(parts.services.paths.last_visit.read_text())
    except (OSError, ValueError):
        return None


def _note_visit(parts: Parts) -> None:
    with suppress(StorageError):
        write_private(parts.services.paths.last_visit, f"{time.time()}\n")


OPERATIONS = watch, touch, attach
