"""2,000 events a second to 32 subscribers, half of which never poll: is memory flat, and is each loss counted?"""

import asyncio
import tempfile
import time

import psutil

from doorward.simulator import Simulator
from tests.support import Daemon, bot_config
from tests.support.scene import body

RATE, SECONDS, SUBSCRIBERS = 2000, 30, 32
TOTAL = RATE * SECONDS


def event(number):
    return {
        "time": int(time.time()),
        "self_id": 10001,
        "post_type": "message",
        "message_type": "group",
        "sub_type": "normal",
        "message_id": number + 1,
        "group_id": 30001,
        "user_id": 20002,
        "sender": {"user_id": 20002, "nickname": "样例"},
        "message": [{"type": "text", "data": {"text": f"第 {number} 条 sample message"}}],
        "raw_message": f"第 {number} 条 sample message",
    }


def emit(bot, process):
    """Gives the daemon's RSS in MiB, second by second."""
    started, sizes = time.monotonic(), []
    for number in range(TOTAL):
        if number % 100 == 0:
            time.sleep(max(0, started + number / RATE - time.monotonic()))
        if number % RATE == 0:
            sizes.append(process.memory_info().rss / 2**20)
        bot.emit(event(number))
    return sizes, TOTAL / (time.monotonic() - started)


async def read_all(client, subscription):
    received = dropped = 0
    while received + dropped < TOTAL:
        page = await body(client, "poll_events", subscription_id=subscription, wait_seconds=10)
        if not page["events"]:
            break
        received, dropped = received + len(page["events"]), dropped + page["dropped"]
        await asyncio.sleep(0.1 if len(page["events"]) < 200 else 0)
    return received, dropped


async def measure(daemon, bot):
    process = psutil.Process(daemon.process.pid)
    async with daemon.client() as client:
        ids = [(await body(client, "subscribe_events"))["subscriptionId"] for _ in range(SUBSCRIBERS)]
        cpu = sum(process.cpu_times()[:2])
        readers = [read_all(client, id) for id in ids[: SUBSCRIBERS // 2]]
        (sizes, rate), *live = await asyncio.gather(asyncio.to_thread(emit, bot, process), *readers)
        cpu = sum(process.cpu_times()[:2]) - cpu
        stalled = [await read_all(client, id) for id in ids[SUBSCRIBERS // 2 :]]
    print(f"{TOTAL:,} events at {rate:,.0f} a second; the daemon used {cpu / SECONDS:.0%} of a core")
    print(f"RSS after 5 s {sizes[5]:.1f} MiB, at the end {sizes[-1]:.1f} MiB (target: flat)")
    for kind, counts in ("polling", live), ("stalled", stalled):
        received, dropped = map(sum, zip(*counts, strict=True))
        missing = len(counts) * TOTAL - received - dropped
        print(f"{kind}: {received:,} received, {dropped:,} counted as dropped, {missing} unaccounted for")


def main():
    with (
        Simulator() as bot,
        tempfile.TemporaryDirectory() as folder,
        Daemon(folder, bots={"main": bot_config(bot)}, clients={"ai": {}}) as daemon,
    ):
        asyncio.run(measure(daemon.wait_for_sources(), bot))


if __name__ == "__main__":
    main()
