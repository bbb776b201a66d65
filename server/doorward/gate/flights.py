"""Confirmed calls on their way. Each runs in a task of its own, which identical calls join."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any

from doorward.errors import Refusal
from doorward.gate.call import Call, unknown_reply
from doorward.gate.caller import Line, Reply
from doorward.gate.recall import Recall
from doorward.gate.runner import Runner, Work
from doorward.gate.source import CALL_SECONDS

_STILL_RUNNING = unknown_reply("").body | {
    "message": "The batch is still running, paced to the bot's budget. Repeat the same call to get its outcomes."
}


@dataclass(eq=False)
class Flight:
    work: Work
    task: asyncio.Task[Reply]
    token: str | None = None  # of the challenge that it came from
    lines: list[Line] = field(default_factory=list)

    def has_caller(self) -> bool:
        return any(not line.is_lost for line in self.lines)


class Flights:
    def __init__(self, runner: Runner, recall: Recall) -> None:
        self._runner = runner
        self._recall = recall
        self._by_key: dict[str, Flight] = {}

    def find(self, call: Call) -> Flight | None:
        flight = self._by_key.get(call.key)
        return None if flight is None or flight.task.done() else flight

    def launch(self, work: Work, run: Callable[[Work], Coroutine[Any, Any, Reply]], token: str | None = None) -> Flight:
        # Active before its task first runs, so that a change of permissions in between still stops it.
        self._runner.active.add(work)
        flight = self._by_key[work.call.key] = Flight(work, asyncio.create_task(self._fly(work, run)), token)
        work.is_wanted = flight.has_caller
        return flight

    async def follow(self, flight: Flight, line: Line) -> Reply:
        is_batch = bool(flight.work.call.rows)
        flight.lines.append(line)
        try:
            await asyncio.wait([flight.task], timeout=CALL_SECONDS if is_batch else None)
        except asyncio.CancelledError:
            work, others = flight.work, len(flight.lines) > 1
            if flight.task.done() and not others:
                self._note_undelivered(work.call, flight.task.result())
            elif not others and not is_batch and (not work.is_sent or work.call.action.cancellable):
                work.interrupt(Refusal("The client cancelled the call.", code="cancelled"))
            raise
        finally:
            flight.lines.remove(line)
        return flight.task.result() if flight.task.done() else Reply(_STILL_RUNNING, is_error=True)

    async def drain(self) -> None:
        if tasks := [flight.task for flight in self._by_key.values()]:
            await asyncio.wait(tasks)

    async def _fly(self, work: Work, run: Callable[[Work], Coroutine[Any, Any, Reply]]) -> Reply:
        try:
            reply = await run(work)
        finally:
            self._runner.active.discard(work)
            flight = self._by_key.pop(work.call.key)
        if not flight.has_caller():
            self._note_undelivered(work.call, reply)
        return reply

    def _note_undelivered(self, call: Call, reply: Reply) -> None:
        if call.rows:
            self._recall.undelivered_batches.put(call.key, reply)
        elif not reply.is_error:
            self._recall.note_doubt(call, "it ran, but the client never got the answer")
