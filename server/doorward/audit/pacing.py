"""Keeps the record's threads from slowing the event loop.

A thread that computes keeps Python's global lock for 5 ms after another asks for it. The event loop gives that lock up
at every system call, so beside such a thread one tool call would wait 5 ms a dozen times over.
"""

import time

_TURN_SECONDS = 0.0003

_turn_ends = 0.0


def give_way() -> None:
    """Call this often in any long computation. It costs next to nothing until a turn is over."""
    global _turn_ends
    if time.perf_counter() > _turn_ends:
        time.sleep(1e-6)
        _turn_ends = time.perf_counter() + _TURN_SECONDS
