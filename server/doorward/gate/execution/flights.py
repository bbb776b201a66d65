"""Confirmed calls on their way. Each runs in a task of its own, which identical calls join."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any

from doorward.errors import Refusal
from doorward.gate.approval.repeats import Repeats
from doorward.gate.call import Call, unknown_reply
from doorward.gate.caller import LiveRequest, Reply
from doorward.gate.execution.runner import Runner, Work
from doorward.gate.source import CALL_SECONDS

_STILL_RUNNING = unknown_reply("").body | {
    "message": "The batch is still running, paced to the bot's budget. Repeat the same call to get its outcomes."
}


@dataclass(eq=False)
class Flight:
    work: Work
    task: asyncio.Task[Reply]
    token: str | None = None  # of the challenge that it came from
    lines: list[LiveRequest] = field(default_factory=list)
    is_awaited_by_batch: bool = False  # which then answers for its delivery
    is_delivered: bool = False
    has_landed: bool = False

    def has_caller(self) -> bool:
        return self.is_awaited_by_batch or any(not line.is_lost for line in self.lines)


class Flights:
    def __init__(self, runner: Runner, recall: Repeats) -> None:
        self._runner = runner
        self._recall = recall
        self._by_key: dict[str, Flight] = {}

    def find(self, call: Call) -> Flight | None:
        flight = self._by_key.get(call.key)
        return None if flight is None or flight.task.done() else flight

    def launch(self, work: Work, run: Callable[[Work], Coroutine[Any, Any, Reply]], token: str | None = None) -> Flight:
        # Active before its task first runs, so that a change of permissions in between still stops it.
        self._runner.active.add(work)
        flight = self._by_key[work.call.key] = Flight(work, asyncio.create_task(run(work)), token)
        flight.task.add_done_callback(lambda _: self._finish(flight))
        work.is_wanted = flight.has_caller
        return flight

    def count_batches(self, client: str) -> int:
        return sum(
            bool(flight.work.call.rows) and flight.work.call.client == client for flight in self._by_key.values()
        )

    async def follow(self, flight: Flight, line: LiveRequest) -> Reply:
        work, is_batch = flight.work, bool(flight.work.call.rows)
        flight.lines.append(line)
        try:
            await asyncio.wait([flight.task], timeout=CALL_SECONDS if is_batch else None)
            if flight.task.done() and not line.is_lost:
                flight.is_delivered = True
                self._recall.note_delivered(work.ran)
        except asyncio.CancelledError:
            can_stop = not work.is_sent or work.call.action.cancellable
            if len(flight.lines) == 1 and not flight.is_awaited_by_batch and not is_batch and can_stop:
                work.interrupt(Refusal("The client cancelled the call.", code="cancelled"))
            raise
        finally:
            flight.lines.remove(line)
            self._land(flight)
        return flight.task.result() if flight.task.done() else Reply(_STILL_RUNNING, is_error=True)

    async def drain(self) -> None:
        if tasks := [flight.task for flight in self._by_key.values()]:
            await asyncio.wait(tasks)

    def _finish(self, flight: Flight) -> None:
        self._runner.active.discard(flight.work)
        if self._by_key.get(flight.work.call.key) is flight:
            del self._by_key[flight.work.call.key]
        self._land(flight)

    def _land(self, flight: Flight) -> None:
        """Once it has ended and its last caller has left, it is known whether anyone got the answer."""
        is_over = flight.task.done() and not flight.task.cancelled() and not flight.lines
        if is_over and not flight.is_delivered and not flight.is_awaited_by_batch and not flight.has_landed:
            flight.has_landed = True
            self._recall.note_undelivered(flight.work.call, flight.task.result(), flight.work.ran)
