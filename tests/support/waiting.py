"""Waiting on a condition. Both give the condition's first true value."""

import time

import anyio

PATIENCE_SECONDS = 30
_POLL_SECONDS = 0.01


def wait_until(condition, seconds=PATIENCE_SECONDS):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(_POLL_SECONDS)
    return value


async def eventually(condition, seconds=PATIENCE_SECONDS):
    with anyio.fail_after(seconds):
        while not (value := condition()):
            await anyio.sleep(_POLL_SECONDS)
    return value
