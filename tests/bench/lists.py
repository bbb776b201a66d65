"""What serving four 1 MB member lists a second adds to the p99 of small calls."""

import asyncio
import time
from statistics import quantiles

import uvloop

from tests.bench.support.daemons import quiet_daemon
from tests.bench.support.far_bot import GROUP, far_bot
from tests.bench.support.usage import cpu_seconds, rss_megabytes, verdict
from tests.support.load import Connection

MEMBERS = 3200  # a reply of 1 MB from the bot
LISTS_A_SECOND, SMALL_CALLS_A_SECOND, ROUNDS, ROUND_SECONDS = 4, 200, 5, 2
TARGET_MS = 25


async def paced(address, rate, tool, arguments):
    """Milliseconds from when each call was due, so that a stall counts for every call that it holds up."""
    waits = []
    async with Connection(*address) as link:
        began = time.perf_counter()
        for number in range(ROUND_SECONDS * rate):
            due = began + number / rate
            await asyncio.sleep(due - time.perf_counter())
            due = min(due, time.perf_counter())  # a timer may fire early
            answer = await link.call(tool, arguments)
            waits.append((time.perf_counter() - due) * 1000)
            assert not answer.fault and answer.body.get("total", MEMBERS) >= MEMBERS, answer
    return waits


async def measure(daemon):
    address = daemon.url, daemon.token("ai")

    def small_calls():
        """Answered by the daemon alone, so that the simulator's own stalls do not count."""
        return paced(address, SMALL_CALLS_A_SECOND, "describe_action", {"action": "get_status"})

    def lists():
        return paced(address, LISTS_A_SECOND, "get_group_member_list", {"group_id": GROUP, "limit": 1000})

    quiet, busy = [], []
    for _ in range(ROUNDS):
        quiet += await small_calls()
        busy += (await asyncio.gather(small_calls(), lists()))[0]
    alone, beside = (quantiles(waits, n=100)[98] for waits in (quiet, busy))
    print(
        f"p99 alone {alone:.1f} ms, beside the lists {beside:.1f} ms: {beside - alone:+.1f} ms "
        f"(target: under {TARGET_MS}){verdict(beside - alone < TARGET_MS)}"
    )
    before = cpu_seconds(daemon.process)
    count = len(await lists())
    each = (cpu_seconds(daemon.process) - before) * 1000 / count
    print(f"One list takes {each:.0f} ms of the daemon's CPU. RSS at the end: {rss_megabytes(daemon.process):.0f} MB")


def main():
    with far_bot(MEMBERS) as bot, quiet_daemon(bots={"main": bot.config}) as daemon:
        uvloop.run(measure(daemon.wait_for_sources()))


if __name__ == "__main__":
    main()
