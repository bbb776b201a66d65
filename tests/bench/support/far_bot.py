"""A simulated bot in a process of its own, so that its work does not stall the client that is timed."""

import multiprocessing
import time
from contextlib import contextmanager

from doorward.simulator import Simulator
from tests.support import bot_config

GROUP = 30001
_BURST = 100


def _event(number):
    text = f"第 {number} 条 sample message"
    return {
        "time": int(time.time()),
        "self_id": 10001,
        "post_type": "message",
        "message_type": "group",
        "sub_type": "normal",
        "message_id": number + 1,
        "group_id": GROUP,
        "user_id": 20002,
        "sender": {"user_id": 20002, "nickname": "样例"},
        "message": [{"type": "text", "data": {"text": text}}],
        "raw_message": text,
    }


def _serve(pipe, members):
    with Simulator() as bot:
        bot.add_members(GROUP, members)
        pipe.send(bot_config(bot))
        for total, rate in iter(pipe.recv, None):
            began = time.monotonic()
            for number in range(total):
                if number % _BURST == 0:
                    time.sleep(max(0, began + number / rate - time.monotonic()))
                bot.emit(_event(number))
            pipe.send(total / (time.monotonic() - began))


class FarBot:
    def __init__(self, pipe):
        self.config = pipe.recv()
        self._pipe = pipe

    def emit(self, total, rate):
        """Group messages, `rate` a second. Returns when they are out, with the rate that was reached."""
        self._pipe.send((total, rate))
        return self._pipe.recv()


@contextmanager
def far_bot(members=0):
    pipe, far_end = multiprocessing.Pipe()
    process = multiprocessing.Process(target=_serve, args=(far_end, members), daemon=True)
    process.start()
    far_end.close()
    try:
        yield FarBot(pipe)
    finally:
        process.terminate()
        process.join()
