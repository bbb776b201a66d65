"""Memory and open files over a million calls."""

import asyncio
import itertools
import json
import socket
import time
from collections import Counter
from typing import NamedTuple

import psutil
import pytest

from doorward.bridge import SIGNAL
from tests.endpoint.wire import HANDSHAKE, VERSIONS, Http, call, initialize
from tests.soak.secret_files import FILE_TOOLS, SECRET, SecretFile, check_no_secret_is_in
from tests.soak.site import (
    ALLOW_SENDS,
    CAPPED_FRIEND,
    PHONE_FRIEND,
    WITH_PHONE,
    Site,
    capped_rule,
    send,
    send_privately,
    texts_sent,
)
from tests.sources.upstream.rough import Rough
from tests.support import wait_until
from tests.support.load import Connection, run_load
from tests.support.phone import OperatorPhone

pytestmark = [pytest.mark.anyio, pytest.mark.timeout(2400)]

ROUND_CALLS = 2000
VISITS_A_ROUND = 10
CAPPED_A_ROUND = 8
FILES = 20  # each has one secret, and they are edited in turn
MOST_MEGABYTES = 130
MOST_GROWTH_MB = 8  # from the end of the warm-up; over the full run, 11 bytes a call
MOST_MORE_FILES = 4  # the record opens readers as it needs them
_texts = (f"text {number}" for number in itertools.count())


class Sample(NamedTuple):
    megabytes: float
    files: int
    threads: int


def nth_call(number):
    if number % 50 == 0:
        return "send_message", send(next(_texts))
    if number % 10 == 1:
        return "get_group_info", {"group_id": 30001}
    return "up__look", {"value": next(_texts)}


async def visit(site, url, number, counts):
    """A short-lived client that makes a challenge and a subscription, and ends each in one of the possible ways."""

    async def ask(tool, arguments):
        counts["calls"] += 1
        return await link.call(tool, arguments)

    async with Connection(url, site.daemon.token("job"), VERSIONS[number % 2]) as link:
        subscription = {"subscription_id": (await ask("subscribe_events", {})).body["subscriptionId"]}
        site.bot.say(20002, next(_texts), group_id=30001)
        assert (await ask("poll_events", {**subscription, "wait_seconds": 20})).body["events"]
        assert (await ask("unsubscribe_events", subscription)).fault is None

        arguments = send(next(_texts), 30002)
        token = (await ask("send_message", arguments)).body["confirmToken"]
        card = next(card for card in site.api.pending() if card["arguments"]["message"] == arguments["message"])
        if number % 3:  # or it is left pending
            (site.api.approve if number % 3 == 1 else site.api.deny)(card["id"])
            answer = await ask("send_message", {**arguments, "confirm_token": token})
            assert answer.fault == (None if number % 3 == 1 else "denied")
        if number % 4 == 0:
            await link.end_session()
        await ask("subscribe_events", {})  # and abandoned
    counts.update({"sessions": 1, "challenges": 1, "subscriptions": 2})


async def be_refused(site, url, number, counts):
    async with Connection(url, site.daemon.token("job")) as link:
        assert (await link.call(f"no such tool {number}")).fault
    counts["refusals"] += 1


def visit_by_streams(site, counts):
    """Each kind of stream is opened, and dropped without a goodbye."""
    for version in VERSIONS:
        with Http(site.daemon, version, "job") as http:
            http.listen()
    with Http(site.daemon, None, "job") as http:
        stream, address = http.open_sse()
        http.post(call("get_status"), address)
        assert not stream.event()["result"]["isError"]
    with socket.socket(socket.AF_UNIX) as bridge, bridge.makefile("rb") as replies:
        bridge.connect(str(site.paths.bridge_socket))
        for message in {"client": "job", "account": None}, initialize(HANDSHAKE), call("get_status"):
            bridge.sendall(json.dumps(message).encode() + b"\n")
            assert (reply := replies.readline()).startswith(SIGNAL) or "result" in json.loads(reply)
    with site.daemon.operator_present():
        assert site.api.history({"search": "text", "limit": 50})
    counts.update({"calls": 2, "sessions": 4})


async def decide_by_phone(site, link, counts):
    """One call is approved and one denied. Each code is then sent again. Gives the text that must have been sent."""
    phone, approved, denied = OperatorPhone(site.bot), next(_texts), next(_texts)
    for text in approved, denied:
        assert (await link.call("send_message", send_privately(text, PHONE_FRIEND))).body["confirmToken"]

    def has_last_card():
        known = len(phone.messages)
        phone.say("list")  # sooner than the next periodic look, if the cards are complete by now
        wait_until(lambda: len(phone.messages) > known)
        return any(f"│ {denied}\n" in message for message in phone.messages)

    wait_until(has_last_card)
    approving, denying = (phone.code_for(f"│ {text}\n") for text in (approved, denied))
    for reply in f"y {approving}", f"n {denying}", f"y {approving}", f"y {denying}":
        phone.say(reply)
    phone.message_with("Done: ")
    phone.message_with("Denied: ")
    phone.message_with("no longer valid")
    assert (texts_sent(site.bot)[approved], texts_sent(site.bot)[denied]) == (1, 0)
    counts.update({"calls": 2, "challenges": 2, "phone replies": 5})


async def use_capped_rule(site, link, cap, counts):
    for text in itertools.islice(_texts, CAPPED_A_ROUND):
        has_room = counts["under the cap"] < cap
        answer = await link.call("send_message", send_privately(text, CAPPED_FRIEND))
        assert (answer.fault is None, texts_sent(site.bot)[text]) == (has_room, int(has_room))
        if has_room:
            counts.update(["calls", "under the cap"])
        else:
            assert answer.body["confirmToken"]
            counts.update(["calls", "challenges", "past the cap"])


async def edit_with_marks(site, link, file, counts):
    """A write that drops the secret is denied, and one that keeps its mark is approved."""
    shown = await link.call("up__look", file.read())
    answers = [shown]
    for arguments, decide in (file.drop_secret(), site.api.deny), (file.edit(shown), site.api.approve):
        assert file.is_untouched
        queued = (await link.call("up__change", arguments)).body
        decide(next(card["id"] for card in site.api.pending() if card["call_id"] == queued["callId"]))
        answers.append(await link.call("up__change", {**arguments, "confirm_token": queued["confirmToken"]}))
    assert [answer.fault for answer in answers] == [None, "denied", None]
    assert file.is_edited and SECRET not in str(answers)
    counts.update({"calls": 5, "challenges": 2, "secrets put back": 1})


async def one_round(site, url, number, cap, counts):
    version, visitors = VERSIONS[number % 2], range(number * VISITS_A_ROUND, (number + 1) * VISITS_A_ROUND)
    # Beside the rest, since a client that keeps being refused waits a second for each answer.
    refusals = asyncio.gather(*(be_refused(site, url, visitor, counts) for visitor in visitors))
    report = await run_load(url, site.daemon.token("ai"), nth_call, calls=ROUND_CALLS, version=version)
    assert not report.faults
    counts["calls"] += ROUND_CALLS
    for visitor in visitors:
        await visit(site, url, visitor, counts)
    visit_by_streams(site, counts)
    async with Connection(url, site.daemon.token("away"), version) as link:
        await decide_by_phone(site, link, counts)
    async with Connection(url, site.daemon.token("job"), version) as link:
        await use_capped_rule(site, link, cap, counts)
        await edit_with_marks(site, link, SecretFile(site.paths.root.parent, number % FILES, number), counts)
    assert max(texts_sent(site.bot).values()) == 1 and SECRET not in str(site.bot.received)
    # A tightening is what ends the challenges and subscriptions that were left behind.
    for allowed in False, True:
        site.api.set_tool_access("job", "send_message", allowed)
    site.bot.received.clear()
    await refusals
    return report


async def test_memory_and_open_files_stay_flat(tmp_path, short, measured):
    calls, counts, samples = 20_000 if short else 1_000_000, Counter(), []
    rough = Rough(tmp_path / "up", *FILE_TOOLS)
    cap = calls // ROUND_CALLS * CAPPED_A_ROUND // 2  # it is used up halfway through
    tables = {
        "clients": {"ai": {}, "job": {}, "away": {"hold_seconds": 0}},
        "upstreams": {"up": rough.config()},
        "rules": [ALLOW_SENDS, capped_rule(cap), {"source": "up", "then": "allow"}],
    }
    with Site(tmp_path / "data", **WITH_PHONE, **tables) as site:
        daemon, url, began = psutil.Process(site.daemon.process.pid), site.daemon.url, time.monotonic()
        while counts["calls"] < calls:
            report = await one_round(site, url, len(samples), cap, counts)
            (rough.folder / "received").unlink()
            samples.append(Sample(daemon.memory_info().rss / 1e6, daemon.num_fds(), daemon.num_threads()))
        seconds, cpu = time.monotonic() - began, sum(daemon.cpu_times()[:2])
        measured(f"{dict(counts)} in {seconds:.0f} s, at {1000 * cpu / counts['calls']:.2f} ms of CPU a call")
        measured(f"The last round: {report}")
        shown = samples[len(samples) // 10 - 1 :: len(samples) // 10]
        measured(f"MB at each tenth: {' '.join(f'{sample.megabytes:.1f}' for sample in shown)}")
        measured(f"Open files: {' '.join(str(sample.files) for sample in shown)}")
        measured(f"Threads: {' '.join(str(sample.threads) for sample in shown)}")
        sizes = {file.name: round(file.stat().st_size / 1e6) for file in site.paths.root.glob("record.db*")}
        measured(f"MB on disk: {sizes}")

        most = max(sample.megabytes for sample in samples)
        measured(f"At most {most:.1f} MB")
        assert most < MOST_MEGABYTES
        assert counts["under the cap"] == cap and counts["past the cap"]

        # Warm once the bounded tables and caches are full, which in the short form takes half of the run.
        warm = samples[: len(samples) // (2 if short else 4)]
        assert samples[-1].megabytes - max(sample.megabytes for sample in warm) < MOST_GROWTH_MB
        wait_until(lambda: daemon.num_fds() <= warm[-1].files + MOST_MORE_FILES)
        verification = await asyncio.to_thread(site.api.verify)
        assert verification["fault"] is None and verification["entries"] > counts["calls"]
        assert "[error]" not in site.paths.daemon_log.read_text()
    check_no_secret_is_in(site.paths.root)
