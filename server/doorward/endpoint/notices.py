"""What a client is told without asking: that one of its lists has changed, and bot events."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable

from doorward.api.messages import JsonObject
from doorward.errors import Refusal
from doorward.gate.caller import Caller
from doorward.gate.gate import Gate
from doorward.sources.builtin.events import EventSubscriptions

Notify = Callable[[str, JsonObject | None], Awaitable[None]]
Seen = dict[str, object]  # by kind, the list as a client last knew it


class Notices:
    def __init__(self, gate: Gate, subscriptions: EventSubscriptions) -> None:
        # By kind ("tools", "prompts" or "resources"), what a caller would be given now. Compared for equality.
        self.lists: dict[str, Callable[[Caller], object]] = {"tools": gate.list_tools}
        self._gate = gate
        self._subscriptions = subscriptions

    def snapshot(self, caller: Caller, kinds: Iterable[str]) -> Seen:
        try:
            return {kind: self.lists[kind](caller) for kind in kinds}
        except Refusal:  # its streams are being ended
            return {}

    async def announce_changes(self, caller: Caller, seen: Seen, notify: Notify) -> None:
        changed = asyncio.Event()
        stop_listening = self._gate.listings_changed.listen(lambda _: changed.set())
        try:
            while True:
                await self._gate.catalog.prepare_listing(caller)
                for kind, now in self.snapshot(caller, seen).items():
                    before, seen[kind] = seen[kind], now
                    if now != before:
                        await notify(f"notifications/{kind}/list_changed", None)
                await changed.wait()
                changed.clear()
        finally:
            stop_listening()

    async def push_events(self, caller: Caller, notify: Notify) -> None:
        """OneBots' two notifications. The first is also MCP's log message, so it needs `level` and `data`."""
        with self._subscriptions.pushes(caller) as events:
            async for event in events:
                data = {"bot": event.bot, **event.data}
                if event.kind == "message":
                    await notify("notifications/message", {**data, "level": "info", "logger": "events", "data": data})
                else:
                    await notify("notifications/notice", {"notice_type": event.kind, **data})
