"""Plays the scenarios over and over, at a pace that a person can follow."""

import asyncio
import logging
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import cycle

from doorward.errors import DoorwardError
from doorward_tui.demo.installation import Demo, demo_installation
from doorward_tui.demo.scenarios import Scenarios

Scenario = Callable[[], Awaitable[object]]

_BREATH_SECONDS = 2
_THINKING_SECONDS = 12  # how long an undecided card has the stage to itself


@contextmanager
def running_demo(pace: float = 1) -> Iterator[Demo]:
    """`pace` scales the pauses between scenarios: at 0.1, a card of each kind is waiting within ten seconds."""
    logging.getLogger().addHandler(quiet := logging.NullHandler())  # or the libraries' warnings land on the console
    with demo_installation() as demo, asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        loop = runner.get_loop()
        playing = loop.create_task(_play(Scenarios(demo), pace))
        thread = threading.Thread(target=runner.run, args=(asyncio.wait([playing]),), name="demo clients")
        thread.start()
        try:
            yield demo
        finally:
            loop.call_soon_threadsafe(playing.cancel)
            thread.join()
            logging.getLogger().removeHandler(quiet)
    if not playing.cancelled():
        playing.result()


async def _play(scenarios: Scenarios, pace: float) -> None:
    order: list[Scenario] = [
        scenarios.look_around,
        scenarios.answer_a_question,
        scenarios.read_a_secret,
        scenarios.overstep,
        scenarios.mute_a_member,
        scenarios.admit_an_applicant,
        scenarios.clear_a_spam_wave,
        scenarios.edit_a_note,
        scenarios.run_a_command,
    ]
    takes: dict[Scenario, asyncio.Task[None]] = {}
    async with asyncio.TaskGroup() as group:
        for scenario in cycle(order):
            if scenario not in takes or takes[scenario].done():
                takes[scenario] = group.create_task(_take(scenario))
                await asyncio.wait([takes[scenario]], timeout=_THINKING_SECONDS * pace)
            await asyncio.sleep(_BREATH_SECONDS * pace)


async def _take(scenario: Scenario) -> None:
    with suppress(DoorwardError):  # the operator may have switched Doorward off, or shut this client out
        await scenario()
