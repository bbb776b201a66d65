"""A bot that comes and goes, and connections that say nothing or too little."""

import json
import random
import socket
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from http.client import HTTPResponse

import psutil

from tests.soak.site import texts_sent
from tests.support import wait_until

CONNECTIONS = 64


def hang_up_mid_call(bot):
    held = bot.hold("send_group_msg")
    with suppress(TimeoutError):
        held.wait(timeout=0.3)
    bot.drop_connections()
    held.release()


def flap(bot, chance, stopping):
    flaps = 0
    while not stopping.is_set():
        away, back = chance.choice(
            [
                (bot.stop, bot.start),
                (bot.log_out, bot.log_in),
                (bot.drop_connections, bot.start),
                (lambda: hang_up_mid_call(bot), bot.start),
            ]
        )
        for change in away, back:
            change()
            stopping.wait(chance.uniform(0, 0.6))
        flaps += 1
    return flaps


def test_a_flapping_bot(site, short, seed, measured):
    daemon, stopping, answers = psutil.Process(site.daemon.process.pid), threading.Event(), {}
    files = daemon.num_fds()
    with ThreadPoolExecutor(1) as pool:
        flapping = pool.submit(flap, site.bot, random.Random(seed), stopping)
        try:
            end = time.monotonic() + (6 if short else 60)
            while time.monotonic() < end:
                text = f"flap {len(answers)}"
                answers[text] = site.write(text)
                time.sleep(0.02)
            site.revoke_and_turn_off()
        finally:
            stopping.set()
    began = time.monotonic()
    wait_until(lambda: site.bot.listeners)
    measured(f"{flapping.result()} flaps; connected {time.monotonic() - began:.1f} s after the last")
    # NapCat announces no log-in, so without a message that would be learnt from its next heartbeat.
    wait_until(lambda: site.bot.say(20002, "back") and site.api.status()["sources"][0]["state"] == "online")

    sent, outcomes = texts_sent(site.bot), Counter()
    for text, answer in answers.items():
        outcome = "ok" if "data" in answer else "unknown" if answer.get("interrupted") else answer["error"]
        assert sent[text] in {"ok": [1], "unknown": [0, 1], "bot_down": [0]}.get(outcome, [0, 1]), answer
        assert outcome != "internal" and (outcome == "ok" or answer["message"])
        outcomes[outcome] += 1
    measured(f"Writes: {dict(outcomes)}")
    assert outcomes["ok"] and outcomes["bot_down"]
    outages = site.summaries("outage")
    measured(f"{len(outages)} notes on record, the last: {outages[0]}")
    assert len(outages) < 10
    wait_until(lambda: daemon.num_fds() <= files + 4)  # the record's readers are opened on first use
    site.check_recovery()


def connect(site, stack, start=b""):
    line = stack.enter_context(socket.create_connection(("127.0.0.1", site.port), timeout=30))
    line.sendall(start)
    return line


def farewell(line):
    with HTTPResponse(line) as response:
        response.begin()
        return response.status, json.loads(response.read())["error"]["message"]


def slow_start(site):
    headers = {"Host": f"127.0.0.1:{site.port}", **site.http["ai"].headers, "Content-Length": 10_000}
    return "\r\n".join(
        ["POST /mcp HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "", "{"]
    ).encode()


def test_idle_connections_and_slow_bodies_keep_nobody_out(site, measured):
    daemon = psutil.Process(site.daemon.process.pid)
    files = daemon.num_fds()
    with ExitStack() as stack:
        idle = [connect(site, stack) for _ in range(CONNECTIONS)]
        assert "data" in site.write()
        slow, began = [connect(site, stack, slow_start(site)) for _ in range(CONNECTIONS)], time.monotonic()
        assert "data" in site.write()
        measured(f"Idle connections heard: {dict(Counter(map(farewell, idle)))}")

        def drip():
            for line in slow[1:]:
                with suppress(OSError):
                    line.send(b" ")
            time.sleep(0.3)
            return daemon.num_fds() <= files + 4

        wait_until(drip)
        took, heard = time.monotonic() - began, Counter(map(farewell, slow))
        measured(f"Slow bodies heard, within {took:.1f} s: {dict(heard)}")
        assert heard.most_common(1)[0][0] == (408, "The request did not arrive within 10 seconds.") and took < 15

        for number in range(CONNECTIONS):
            connect(site, stack, slow_start(site) if number % 2 else b"")
        site.revoke_and_turn_off()
        wait_until(lambda: daemon.num_fds() <= files + 4, 5)
    site.check_recovery()
