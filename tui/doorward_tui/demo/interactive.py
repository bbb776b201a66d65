"""The demo for a person at the console: the scenarios repeat, at a pace that can be followed."""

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

_PAUSE_SECONDS = 2
_DECIDING_SECONDS = 12  # how long a card may stay undecided before the next scenario starts beside it


@contextmanager
def running_demo(pace: float = 1) -> Iterator[Demo]:
    """`pace` scales the pauses between scenarios: at 0.1, a card of each kind is waiting within ten seconds."""
    quiet = logging.NullHandler()
    logging.getLogger().addHandler(quiet)  # or the libraries' warnings land on the console
    with demo_installation() as demo, asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        loop = runner.get_loop()
        clients = loop.create_task(_repeat(Scenarios(demo), pace))
        thread = threading.Thread(target=runner.run, args=(asyncio.wait([clients]),), name="demo clients")
        thread.start()
        try:
            yield demo
        finally:
            loop.call_soon_threadsafe(clients.cancel)
            thread.join()
            logging.getLogger().removeHandler(quiet)
    if not clients.cancelled():
        clients.result()


async def _repeat(scenarios: Scenarios, pace: float) -> None:
    order: list[Scenario] = [
        scenarios.read_the_group,
        scenarios.answer_a_question,
        scenarios.leave_a_notice,
        scenarios.read_a_secret,
        scenarios.ask_for_cookies,
        scenarios.mute_a_member,
        scenarios.admit_an_applicant,
        scenarios.clear_a_spam_wave,
        scenarios.edit_a_note,
        scenarios.run_a_command,
    ]
    runs: dict[Scenario, asyncio.Task[None]] = {}
    async with asyncio.TaskGroup() as group:
        for scenario in cycle(order):
            if scenario not in runs or runs[scenario].done():
                runs[scenario] = group.create_task(_run_once(scenario))
                await asyncio.wait([runs[scenario]], timeout=_DECIDING_SECONDS * pace)
            await asyncio.sleep(_PAUSE_SECONDS * pace)


async def _run_once(scenario: Scenario) -> None:
    with suppress(DoorwardError):  # the operator may have switched Doorward off, or shut this client out
        await scenario()
