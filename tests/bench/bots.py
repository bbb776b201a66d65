"""What four 1 MB member lists a second add to the p99 of other calls, and what an event costs the daemon."""

import asyncio
import multiprocessing
import tempfile
import time
from statistics import quantiles

import psutil

from doorward.simulator import Simulator
from tests.bench.events import event
from tests.support import Daemon, bot_config

MEMBERS, LISTS_A_SECOND, ROUNDS, ROUND_SECONDS, EVENTS = 3200, 4, 5, 2, 20_000


def serve_bot(pipe):
    """In a process of its own, so that making a list does not stall the client that is timed."""
    with Simulator() as bot:
        bot.add_members(30001, MEMBERS)
        pipe.send(bot_config(bot))
        pipe.recv()
        for number in range(EVENTS):
            bot.emit(event(number))
        bot.request_friend(20009)
        pipe.recv()


async def other_calls(client):
    waits, end = [], time.monotonic() + ROUND_SECONDS
    while (began := time.monotonic()) < end:
        await client.call_tool("describe_action", {"action": "get_status"})
        waits.append((time.monotonic() - began) * 1000)
    return waits


async def lists(client):
    began = time.monotonic()
    for number in range(ROUND_SECONDS * LISTS_A_SECOND):
        await asyncio.sleep(began + number / LISTS_A_SECOND - time.monotonic())
        reply = await client.call_tool("get_group_member_list", {"group_id": 30001})
        assert reply.structured_content["total"] > MEMBERS


async def measure(daemon, pipe):
    process = psutil.Process(daemon.process.pid)

    def cpu_seconds():
        return sum(process.cpu_times()[:2])

    async with daemon.client() as client, daemon.client() as reader:
        quiet, busy = [], []
        for _ in range(ROUNDS):
            quiet += await other_calls(client)
            busy += (await asyncio.gather(other_calls(client), lists(reader)))[0]
        alone, beside = (quantiles(waits, n=100)[98] for waits in (quiet, busy))
        print(
            f"p99 alone {alone:.1f} ms, beside the lists {beside:.1f} ms: {beside - alone:+.1f} ms (target: under 25)"
        )

        before = cpu_seconds()
        await lists(reader)
        print(
            f"one list: {(cpu_seconds() - before) / ROUND_SECONDS / LISTS_A_SECOND * 1000:.0f} ms of the daemon's CPU"
        )

        before = cpu_seconds()
        pipe.send("events")
        while not (await client.call_tool("list_requests", {})).structured_content["data"]:
            await asyncio.sleep(0.2)
        each = (cpu_seconds() - before) / EVENTS
        print(f"one event, with no subscriber: {each * 1e6:.0f} µs; 2,000 a second take {each * 2000:.0%} of a core")


def main():
    pipe, far_end = multiprocessing.Pipe()
    bot = multiprocessing.Process(target=serve_bot, args=(far_end,), daemon=True)
    bot.start()
    with (
        tempfile.TemporaryDirectory() as folder,
        Daemon(folder, bots={"main": pipe.recv()}, clients={"ai": {}}) as daemon,
    ):
        asyncio.run(measure(daemon.wait_for_sources(), pipe))
    pipe.send("stop")
    bot.join()


if __name__ == "__main__":
    main()
