"""How fast a replay goes, and what it adds to the p99 of other calls: `python -m tests.bench.replay [CALLS]`."""

import asyncio
import sys
import tempfile
import time
from statistics import quantiles

import uvloop

from tests.bench.lists import SMALL_CALLS_A_SECOND, paced
from tests.bench.record import CLIENTS, fill
from tests.bench.support.far_bot import far_bot
from tests.bench.support.usage import verdict
from tests.support import OPEN, Daemon

ROUNDS, TARGET_MS = 4, 10
DRAFT = '[[rules]]\ntool = "send_message"\nwhen = { target = "group:30001" }\nthen = "allow"\nlimit = "10/1h"'


async def measure(daemon):
    address = daemon.url, daemon.token("ai")
    quiet, busy, calls, seconds, reports = [], [], 0, 0, 0
    for _ in range(ROUNDS):
        quiet += await paced(address, SMALL_CALLS_A_SECOND, "describe_action", {"action": "get_status"})
        stream, began = daemon.api.replay(DRAFT, 0), time.perf_counter()
        reading = asyncio.create_task(asyncio.to_thread(list, stream))
        busy += await paced(address, SMALL_CALLS_A_SECOND, "describe_action", {"action": "get_status"})
        stream.close()
        progress = await reading
        calls, reports = calls + progress[-1]["calls"], reports + len(progress)
        seconds += time.perf_counter() - began
    alone, beside = (quantiles(waits, n=100)[98] for waits in (quiet, busy))
    print(f"It replays {calls / seconds:,.0f} calls a second, and reports progress {reports / seconds:.1f} times.")
    print(
        f"p99 alone {alone:.1f} ms, beside a replay {beside:.1f} ms: {beside - alone:+.1f} ms "
        f"(target: under {TARGET_MS}){verdict(beside - alone < TARGET_MS)}"
    )


def main():
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    with tempfile.TemporaryDirectory() as folder, far_bot(10) as bot:
        clients = {name: {} for name in ("ai", *CLIENTS)}
        daemon = Daemon(folder, bots={"main": bot.config}, clients=clients, policy=OPEN)
        daemon.command.append("detached")
        fill(daemon.paths.record, count)
        with daemon:
            uvloop.run(measure(daemon.wait_for_sources()))


if __name__ == "__main__":
    main()
