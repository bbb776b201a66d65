"""2,000 events a second to 32 subscribers, half of which never poll: is memory flat, and is each loss counted?"""

import asyncio

import uvloop

from tests.bench.support.daemons import quiet_daemon
from tests.bench.support.far_bot import far_bot
from tests.bench.support.usage import cpu_seconds, rss_megabytes, verdict
from tests.support.load import Connection

RATE, SECONDS, SUBSCRIBERS, UNHEARD_SECONDS = 2000, 60, 32, 5
TOTAL = RATE * SECONDS
SETTLED_SECONDS, FLAT_MEGABYTES = 30, 3  # SQLite's page caches take that long to fill with the polls
POLL_PAUSE_SECONDS = 0.1


async def read_all(address, subscription):
    """Pauses after each page that leaves nothing waiting."""
    received = dropped = 0
    async with Connection(*address) as link:
        while received + dropped < TOTAL:
            page = (await link.call("poll_events", {"subscription_id": subscription, "wait_seconds": 10})).body
            if not page["events"]:
                break
            received, dropped = received + len(page["events"]), dropped + page["dropped"]
            await asyncio.sleep(POLL_PAUSE_SECONDS if len(page["events"]) < 200 else 0)
    return received, dropped


async def settled_size(process):
    await asyncio.sleep(SETTLED_SECONDS)
    return rss_megabytes(process)


async def measure(daemon, bot):
    process, address = daemon.process, (daemon.url, daemon.token("ai"))
    before = cpu_seconds(process)
    bot.emit(RATE * UNHEARD_SECONDS, RATE)
    print(f"With no subscriber the daemon uses {(cpu_seconds(process) - before) / UNHEARD_SECONDS:.0%} of a core")

    async with Connection(*address) as link:
        await link.call("get_status")  # its reply follows the last of those events
        ids = [(await link.call("subscribe_events")).body["subscriptionId"] for _ in range(SUBSCRIBERS)]
    before = cpu_seconds(process)
    readers = [read_all(address, id) for id in ids[: SUBSCRIBERS // 2]]
    rate, early, *live = await asyncio.gather(asyncio.to_thread(bot.emit, TOTAL, RATE), settled_size(process), *readers)
    cpu, late = cpu_seconds(process) - before, rss_megabytes(process)
    stalled = [await read_all(address, id) for id in ids[SUBSCRIBERS // 2 :]]
    print(f"{TOTAL:,} events at {rate:,.0f} a second; the daemon used {cpu / SECONDS:.0%} of a core")
    is_flat = late - early < FLAT_MEGABYTES
    print(f"RSS after {SETTLED_SECONDS} s {early:.0f} MB, at the end {late:.0f} MB (target: flat){verdict(is_flat)}")
    for kind, counts in ("polling", live), ("stalled", stalled):
        received, dropped = map(sum, zip(*counts, strict=True))
        lost = len(counts) * TOTAL - received - dropped
        print(f"{kind}: {received:,} received, {dropped:,} counted as dropped, {lost} uncounted{verdict(not lost)}")


def main():
    with far_bot() as bot, quiet_daemon(bots={"main": bot.config}) as daemon:
        uvloop.run(measure(daemon.wait_for_sources(), bot))


if __name__ == "__main__":
    main()
