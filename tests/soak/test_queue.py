"""`kill -9` at random moments while calls are queued, approved, denied, cancelled and voided."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from itertools import count

import pytest

from doorward.errors import DaemonUnavailable, DoorwardError
from tests.soak.forked_daemon import ForkedDaemon
from tests.soak.site import Site, send, texts_sent
from tests.support import wait_until

pytestmark = pytest.mark.timeout(2400)

GROUPS = {"ai": 30001, "job": 30002}
UNFINISHED = ("pending", "approved", "running")
ENDED_UNSENT = ("denied", "cancelled", "voided")


class Night:
    """Clients that ask once and an operator who decides, with what each of them was told."""

    def __init__(self, site, seed):
        self.site, self.chance, self.numbers = site, random.Random(seed), count()
        self.queued = {}  # the texts of each call whose client was told that it is queued, by call id
        self.may_run = set()  # texts of which an approval was at least begun
        self.may_end = set()  # calls of which a denial, a cancel or a voiding was at least begun
        self.ended = set()  # calls that the operator or the client was told had ended unsent
        self.done = Counter()

    def work_until_the_crash(self):
        acts = [self.ask, self.ask_for_batch, self.approve, self.deny, self.cancel, self.void]
        try:
            while True:
                self.chance.choices(acts, [30, 15, 38, 8, 6, 1])[0]()
        except (DaemonUnavailable, OSError, HTTPException):
            return

    def ask(self, rows=0):
        client = self.chance.choice(list(GROUPS))
        messages = [send(f"message {next(self.numbers)}", GROUPS[client]) for _ in range(rows or 1)]
        batch = {"calls": [{"tool": "send_message", "arguments": message} for message in messages]}
        reply = (
            self.site.call("call_batch", batch, client) if rows else self.site.call("send_message", *messages, client)
        )
        if "callId" in reply:
            self.queued[reply["callId"]] = [message["message"] for message in messages]

    def ask_for_batch(self):
        self.ask(rows=self.chance.randint(2, 8))

    def pick(self):
        cards = [card for card in self.site.api.pending() if not card["approved_by"]]
        return self.chance.choice(cards) if cards else None

    def approve(self):
        if card := self.pick():
            self.approve_card(card)

    def approve_card(self, card):
        rows = card["arguments"].get("calls", [card])
        self.may_run.update(row["arguments"]["message"] for row in rows)
        try:
            self.site.api.approve(card["id"])
            self.done["approved"] += 1
        except DoorwardError as error:
            if error.code != "card_changed":
                raise

    def deny(self):
        if card := self.pick():
            self.may_end.add(card["call_id"])
            self.site.api.deny(card["id"])
            self.note_ended("denied", [card])

    def cancel(self):
        if card := self.pick():
            self.may_end.add(card["call_id"])
            if self.site.call("cancel_call", {"id": card["call_id"]}, card["client"]).get("ok"):
                self.note_ended("cancelled", [card])

    def void(self):
        """The tool is opened again at once, so only the voiding itself keeps these calls from running."""
        cards = [card for card in self.site.api.pending() if card["client"] == "job" and not card["approved_by"]]
        self.may_end.update(self.open_calls_of_job())
        self.site.api.set_tool_access("job", "send_message", False)
        self.note_ended("voided", cards)
        self.site.api.set_tool_access("job", "send_message", True)

    def open_calls_of_job(self):
        """Also those that are approved or running. In the order that a call passes through, so that none is missed."""
        for outcome in UNFINISHED:
            yield from (row["id"] for row in self.site.api.history({"client": "job", "outcome": outcome, "limit": 500}))

    def note_ended(self, how, cards):
        self.ended.update(card["call_id"] for card in cards)
        self.done[how] += len(cards)


def is_drained(night):
    assert night.ended.isdisjoint(card["call_id"] for card in night.site.api.pending()), "an ended call came back"
    while card := night.pick():
        night.approve_card(card)
    return not any(night.site.api.history({"outcome": outcome}) for outcome in UNFINISHED)


def test_through_crashes_no_pending_call_is_lost_runs_twice_or_runs_after_it_was_ended(tmp_path, short, seed, measured):
    kills, chance = 6 if short else 200, random.Random(seed)
    with Site(tmp_path, daemon_class=ForkedDaemon, rules=[]) as site, ThreadPoolExecutor(1) as pool:
        night = Night(site, seed)
        for _ in range(kills):
            working = pool.submit(night.work_until_the_crash)
            time.sleep(chance.uniform(0.05, 0.6))
            site.daemon.kill()
            working.result()
            site.daemon.start()
            site.api.set_tool_access("job", "send_message", True)
            assert night.ended.isdisjoint(card["call_id"] for card in site.api.pending()), "an ended call came back"
        site.daemon.wait_for_sources()
        wait_until(lambda: is_drained(night))

        sent = texts_sent(site.bot)
        rows = site.rows("call")
        by_id = {row["id"]: row for row in rows}
        unknown = {row["arguments"].get("message") for row in rows if row["outcome"] == "unknown"}
        arrived_or_unknown = sent.keys() | unknown
        assert [text for text, times in sent.items() if times > 1 or text not in night.may_run] == []
        for call_id, texts in night.queued.items():
            outcome = by_id[call_id]["outcome"]
            if call_id in night.ended:
                assert not sent.keys() & set(texts), f"call {call_id} ran after it was ended"
                assert outcome in ENDED_UNSENT, site.api.history_detail(call_id)
            elif not set(texts) <= arrived_or_unknown:
                is_ended = call_id in night.may_end and outcome in ENDED_UNSENT
                assert is_ended, f"a call that nobody ended was lost: {site.api.history_detail(call_id)}"
        measured(f"{kills} kills with seed {seed}: {len(night.queued):,} calls queued; {dict(night.done)}")
        measured(f"{len(sent):,} messages arrived, each once; {len(unknown - {None})} were in flight and read unknown")
        assert site.api.verify()["ok"] and "unexpectedly" not in site.paths.daemon_log.read_text()
        wait_until(lambda: not list(site.paths.pending.glob("call-*")))
