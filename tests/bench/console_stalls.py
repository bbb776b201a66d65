"""The longest that large text holds the console: `python -m tests.bench.console_stalls`.

It is the CPU time of the console's own thread between two turns of its event loop, so other load does not count.
"""

import asyncio
import gc
import tempfile
import time
from pathlib import Path

from doorward.simulator import Simulator
from tests.console import large
from tests.console.person import console
from tests.support import OPEN, Daemon, bot_config


async def longest_stall(steps):
    longest = 0.0
    for step in steps:
        before = time.thread_time()
        step()
        for _turn in range(50):  # Textual paints some turns later
            await asyncio.sleep(0.001)
            now = time.thread_time()
            longest, before = max(longest, now - before), now
    return longest * 1000


async def measure(daemon, size):
    async with console(daemon, size) as person:
        app, screen = person.app, person.app.main_screen

        async def report(name, opening, keys):
            presses = [lambda key=key: screen.press(key) for key in keys.split()]
            stall = await longest_stall([opening, *presses])
            print(f"{size[0]}x{size[1]:<3} {name:<44} {stall:>6.0f} ms   target: 50 ms", flush=True)

        await person.sees("Nothing is waiting")
        gc.freeze()  # as the console does on a terminal
        for name, cards in large.queues().items():
            large.show_cards(app, [])
            await report(name, lambda cards=cards: large.show_cards(app, cards), "space j enter j G b g")
        large.show_cards(app, [])
        await person.press("3")
        await person.sees("OUTCOME")
        await person.press("enter escape")
        row = daemon.api.history({"limit": 1})[0]
        for name, arguments in large.history_arguments().items():
            detail = large.history_detail(row, arguments)
            app.daemon.api.history_detail = lambda id, detail=detail: detail
            await report(f"a history row of {name}", lambda: screen.press("enter"), "")
            await person.sees("more lines below")
            await report("  and reading it", lambda: None, "space G b escape")
        await person.press("4")
        await report("a log of control characters", lambda: screen.active._take(large.log_tail()), "k pageup g G")


def main():
    with tempfile.TemporaryDirectory() as folder, Simulator() as bot:
        daemon = Daemon(Path(folder), bots={"main": bot_config(bot)}, clients={"ai": {}}, policy=OPEN)
        with daemon:
            for size in ((80, 24), (160, 48)):
                asyncio.run(measure(daemon, size))


if __name__ == "__main__":
    main()
