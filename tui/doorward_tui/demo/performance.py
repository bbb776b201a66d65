"""Plays the scenes over and over, at a pace that a person can follow."""

import asyncio
import logging
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import cycle

from doorward.errors import DoorwardError
from doorward_tui.demo.scenes import Scenes
from doorward_tui.demo.stage import Demo, set_stage

Scene = Callable[[], Awaitable[object]]

_BREATH_SECONDS = 2
_THINKING_SECONDS = 12  # how long an undecided card has the stage to itself


@contextmanager
def running_demo(pace: float = 1) -> Iterator[Demo]:
    """`pace` scales the pauses between scenes: at 0.1, a card of each kind is waiting within ten seconds."""
    logging.getLogger().addHandler(quiet := logging.NullHandler())  # or the libraries' warnings land on the console
    with set_stage() as demo, asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        loop = runner.get_loop()
        playing = loop.create_task(_play(Scenes(demo), pace))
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


async def _play(scenes: Scenes, pace: float) -> None:
    order: list[Scene] = [
        scenes.look_around,
        scenes.answer_a_question,
        scenes.read_a_secret,
        scenes.overstep,
        scenes.mute_a_member,
        scenes.admit_an_applicant,
        scenes.clear_a_spam_wave,
        scenes.edit_a_note,
        scenes.run_a_command,
    ]
    takes: dict[Scene, asyncio.Task[None]] = {}
    async with asyncio.TaskGroup() as group:
        for scene in cycle(order):
            if scene not in takes or takes[scene].done():
                takes[scene] = group.create_task(_take(scene))
                await asyncio.wait([takes[scene]], timeout=_THINKING_SECONDS * pace)
            await asyncio.sleep(_BREATH_SECONDS * pace)


async def _take(scene: Scene) -> None:
    with suppress(DoorwardError):  # the operator may have switched Doorward off, or shut this client out
        await scene()
