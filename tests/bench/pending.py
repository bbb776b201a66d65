"""What a full queue adds to the daemon's start."""

import time
from statistics import median

from tests.bench.support.daemons import quiet_daemon
from tests.bench.support.far_bot import far_bot
from tests.bench.support.usage import verdict
from tests.endpoint.wire import Http
from tests.support import OPEN

CALLS, ROUNDS, TARGET_SECONDS = 256, 7, 0.2


def start_seconds(daemon, calls):
    """Until it lists every card."""
    daemon.stop()
    began = time.perf_counter()
    daemon.start()
    assert len(daemon.api.pending()) == calls
    return time.perf_counter() - began


def main():
    with (
        far_bot(10) as bot,
        quiet_daemon(bots={"main": bot.config}, policy=OPEN) as empty,
        quiet_daemon(bots={"main": bot.config}, policy=OPEN) as full,
    ):
        with Http(full.wait_for_sources()) as http:
            for number in range(CALLS):
                message = f"Notice {number}: " + "明天上午开会。" * 30
                http.call("send_message", {"scene_type": "group", "scene_id": 30001, "message": message}).json()
        rounds = [(start_seconds(empty, 0), start_seconds(full, CALLS)) for _ in range(ROUNDS)]
    added = median(with_queue - without for without, with_queue in rounds)
    print(
        f"Start-up takes {median(without for without, _ in rounds):.2f} s, and {CALLS} pending calls add {added:.2f} s "
        f"(target: under {TARGET_SECONDS}){verdict(added < TARGET_SECONDS)}"
    )


if __name__ == "__main__":
    main()
