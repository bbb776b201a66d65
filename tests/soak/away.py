"""A client that asks once and leaves, and an operator who decides its calls from a phone while the daemon is killed."""

import asyncio
import itertools
import re
from collections import Counter, defaultdict
from contextlib import suppress

from tests.endpoint.wire import VERSIONS
from tests.soak.site import PHONE_FRIEND, send_privately
from tests.support.load import Connection
from tests.support.phone import OPERATOR_ACCOUNT, codes_in

# What the operator does with a call. A late one waits for a second card, which a restart brings.
FATES = ("approve", "deny", "approve late", "deny late")
_MOST_STALE_REPLIES = 3  # to one daemon: five wrong codes would pause the approvals
_LOOK_SECONDS = 0.05
_LOOKS_BEFORE_ASKING_FOR_CARDS = 4


class Away:
    def __init__(self, bot, url, token, operator):
        self.done = Counter()
        self.is_leaving = False
        self._bot, self._url, self._token, self._operator = bot, url, token, operator
        self._fates = {}  # by text, as are the next three
        self._call_ids = {}  # of the calls that were said to be queued
        self._calm_spells = {}  # the operator's, when each was asked for
        self._codes = defaultdict(list)
        self._replied, self._approved = set(), set()
        self._stale_replies = 0
        self._last_approval = None
        self._requests_read = 0

    async def keep_asking(self, chance):
        for number in itertools.count():
            if self.is_leaving:
                return
            text, calm_spell = f"away says {number}.", self._operator.calm_spell
            self._fates[text] = chance.choice(FATES)
            with suppress(ConnectionError):
                async with Connection(self._url, self._token, chance.choice(VERSIONS)) as link:
                    answer = await link.call("send_message", send_privately(text, PHONE_FRIEND))
                    # The phone's approval can come while the first answer still waits for the disk.
                    assert answer.fault or text in self._approved, f"{text} ran unasked"
                    if "callId" in answer.body:
                        self._calm_spells[text] = calm_spell
                        self._call_ids[text] = answer.body["callId"]
            await asyncio.sleep(chance.uniform(0, 0.3))

    async def keep_replying(self):
        for look in itertools.count():
            if self.is_leaving:
                return
            if look % _LOOKS_BEFORE_ASKING_FOR_CARDS == 0:
                self.ask_for_cards()
            self.reply()
            await asyncio.sleep(_LOOK_SECONDS)

    def ask_for_cards(self):
        self._say("list")

    def reply(self):
        for text, code in self._new_cards():
            codes, fate = self._codes[text], self._fates[text]
            if code not in codes:
                codes.append(code)
            if fate.endswith("late") and len(codes) == 1 and not self.is_leaving:
                continue
            self._replied.add(text)
            if len(codes) > 1:
                self._approve_with_stale(codes[0])
            if fate.startswith("approve"):
                self._approved.add(text)
                self._last_approval = code
                self._say(f"y {code} {code}")
            else:
                self._say(f"n {code}")
            self._say(f"y {code}")  # it has been used by now, either way
            self.done[fate] += 1

    def check_queue(self, api):
        """Only a change of a switch may take a call out of the queue before the operator has replied."""
        queued = dict(self._call_ids)
        # Not the cards, which are listed only once their bot is back.
        listed = {row["id"] for row in api.history({"client": "away", "outcome": "pending", "limit": 1000})}
        calm_spell = self._operator.calm_spell
        for text, call_id in queued.items():
            if text not in self._replied and calm_spell is not None and self._calm_spells[text] == calm_spell:
                assert call_id in listed, f"a pending call was lost: {api.history_detail(call_id)}"
                self.done["found pending after a kill"] += 1

    def note_restart(self):
        self._stale_replies = 0
        if self._last_approval:
            self._approve_with_stale(self._last_approval)

    def check_outcomes(self, rows, received):
        """Takes the rows of the record by their text."""
        for text in self._fates:
            assert len(rows[text]) <= 1, rows[text]
            assert rows[text] or text not in self._call_ids, f"{text} was queued, and is not on record"
            assert text in self._approved or not received[text], f"{text} ran, and no reply approved it"
            for row in rows[text]:
                if row["outcome"] == "ok":
                    assert received[text] == 1 and row["decided_by"] == "operator:lin", row
                elif row["outcome"] == "denied":
                    assert text in self._replied - self._approved, row
                elif text in self._call_ids:
                    assert row["outcome"] in ("voided", "unknown", "failed"), row
                self.done[f"ended {row['outcome']}"] += 1
        assert self.done["ended ok"] and self.done["ended denied"], self.done

    def _approve_with_stale(self, code):
        if self._stale_replies < _MOST_STALE_REPLIES:
            self._stale_replies += 1
            self._say(f"y {code}")
            self.done["stale codes"] += 1

    def _new_cards(self):
        requests = self._bot.received[self._requests_read :]
        self._requests_read += len(requests)
        for request in requests:
            if request.action == "send_private_msg" and str(request.params["user_id"]) == str(OPERATOR_ACCOUNT):
                for card in request.params["message"][0]["data"]["text"].split("\n\n"):
                    for code in codes_in(card):
                        yield re.search(r"│ (away says \d+\.)", card)[1], code

    def _say(self, text):
        self._bot.say(OPERATOR_ACCOUNT, text)
