"""From an operator's `y CODE` in the chat to the bot receiving the approved call, with the record synced between."""

import statistics
import time

from doorward.simulator import Simulator
from tests.bench.support.daemons import quiet_daemon
from tests.bench.support.usage import verdict
from tests.support import OPEN, bot_config, wait_until
from tests.support.phone import AT_ONCE, LIN, OperatorPhone, ask, codes_in
from tests.support.scene import send

REPLIES, TARGET_MILLISECONDS = 50, 100
POLL_SECONDS, PATIENCE_SECONDS = 0.0002, 10


def milliseconds_to_action(bot, phone, code):
    before = len(bot.calls("send_group_msg"))
    began = time.perf_counter()
    phone.say(f"y {code}")
    while len(bot.calls("send_group_msg")) == before:
        assert time.perf_counter() - began < PATIENCE_SECONDS, "the call never ran"
        time.sleep(POLL_SECONDS)
    return 1000 * (time.perf_counter() - began)


def measure(daemon, bot, also_waiting):
    phone = OperatorPhone(bot)
    for _ in range(REPLIES + also_waiting):
        ask(daemon, "send_message", send())

    def codes():
        return [code for text in phone.messages for code in codes_in(text)]

    wait_until(lambda: len(codes()) == REPLIES + also_waiting)
    times = [milliseconds_to_action(bot, phone, code) for code in codes()[:REPLIES]]
    print(
        f"{REPLIES} replies, {also_waiting} other calls waiting: median {statistics.median(times):.1f} ms,"
        f" slowest {max(times):.1f} ms (target: {TARGET_MILLISECONDS} ms){verdict(max(times) < TARGET_MILLISECONDS)}"
    )


def main():
    tables = {"operators": {"lin": LIN}, "alerts": AT_ONCE, "policy": OPEN | {"hold_seconds": 0}}
    with Simulator() as bot, quiet_daemon(bots={"main": bot_config(bot)}, **tables) as daemon:
        for also_waiting in 0, 200:
            measure(daemon.wait_for_sources(), bot, also_waiting)


if __name__ == "__main__":
    main()
