"""Clients and an operator that keep at work while their daemon is killed, and remember all that they were told."""

import asyncio
import itertools
import random
import time
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from doorward.api.messages import SWITCHES
from doorward.errors import DaemonUnavailable, DoorwardError
from doorward.gate.policy.settings import LOOSE
from tests.endpoint.wire import VERSIONS
from tests.soak.secret_files import SECRET, SecretFile
from tests.soak.site import CAPPED_FRIEND, PHONE_FRIEND, capped_rule, send, send_privately
from tests.support.load import Connection

GRANTED_GROUP, APPROVED_GROUP = 30002, 30003
KINDS = {
    "read": lambda text: ("get_group_member_list", {"group_id": 30001, "query": text()}),
    "upstream read": lambda text: ("plain__look", {"value": text()}),
    "allowed": lambda text: ("send_message", send(text())),
    "granted": lambda text: ("send_message", send(text(), GRANTED_GROUP)),
    "approved": lambda text: ("send_message", send(text(), APPROVED_GROUP)),
    "capped": lambda text: ("send_message", send_privately(text(), CAPPED_FRIEND)),
    "upstream write": lambda text: ("plain__change", {"value": text()}),
    "shell write": lambda text: ("shelled__change", {"value": text()}),
    "allowed batch": lambda text: _batch(send(text()) for _ in range(4)),
    "approved batch": lambda text: _batch(send(text(), APPROVED_GROUP) for _ in range(4)),
}
FIRST_CAP = 3
_MOST_TRIES = 20


def _batch(sends):
    return "call_batch", {"calls": [{"tool": "send_message", "arguments": arguments} for arguments in sends]}


class Answered(NamedTuple):
    kind: str
    arguments: dict
    ran: bool


class Crowd:
    """Stubborn clients: each repeats its call until it has run or been denied, even when told that it may have run."""

    def __init__(self, url, tokens):
        self.answered = []
        self.repeats = 0
        self.files = []
        self.is_leaving = False
        self._url, self._tokens = url, tokens
        self._numbers = itertools.count()

    async def keep_calling(self, client, kinds, chance):
        while not self.is_leaving:
            kind = chance.choice(kinds)
            tool, arguments = KINDS[kind](lambda: f"{client} says {next(self._numbers)}")
            await self._see_through(client, kind, tool, arguments, chance)

    async def keep_editing(self, folder, chance):
        """Reads a file with a secret, and writes it back with its mark, or now and then without."""
        while not self.is_leaving:
            with suppress(ConnectionError):
                async with Connection(self._url, self._tokens["editor"], chance.choice(VERSIONS)) as link:
                    self.files.append(file := SecretFile(folder, next(self._numbers)))
                    answer = await link.call("plain__look", file.read())
                    assert SECRET not in str(answer)
                    if answer.fault is None and chance.random() < 0.25:
                        # Only once: a later daemon has not shown the file, so there the rule would allow this.
                        assert (await link.call("plain__change", file.drop_secret())).fault
                    elif answer.fault is None:
                        await asyncio.sleep(chance.uniform(0, 0.1))  # a kill now leaves the client with a stale mark
                        if await self._see_through(
                            "editor", "marked write", "plain__change", file.edit(answer), chance
                        ):
                            assert file.is_edited
            await asyncio.sleep(0.05)

    async def _see_through(self, client, kind, tool, arguments, chance):
        """Whether the call is known to have run."""
        tries = 0
        while tries < _MOST_TRIES and not self.is_leaving:
            with suppress(ConnectionError):
                async with Connection(self._url, self._tokens[client], chance.choice(VERSIONS)) as link:
                    self.repeats += tries > 0
                    tries += 1
                    answer = await link.call(tool, arguments)
                    if token := answer.body.get("confirmToken"):
                        self.answered.append(Answered(kind, arguments, False))
                        answer = await link.call(tool, {**arguments, "confirm_token": token})
                    assert SECRET not in str(answer)
                    if "result" in answer.message:
                        self.answered.append(Answered(kind, arguments, answer.fault is None))
                    if answer.fault in (None, "denied", "holds_mark"):
                        return answer.fault is None
            # Some come back only when others have been served for a while, or after a further crash.
            await asyncio.sleep(chance.choice([0.02, 0.05, 0.1, 1]))
        return False


class Operator:
    """Decides cards and changes permissions. A change that a crash cut short may have been saved or not."""

    def __init__(self, api, tokens, seed):
        self.done = Counter()
        self.tokens = tokens
        self.ended_tokens = []
        self.may_be = {key: {LOOSE[key]} for key in SWITCHES}
        self.may_be_revoked = {False}
        self.unsure_of = None  # the client whose token was being replaced
        self.cap = FIRST_CAP  # the highest limit that the capped rule may have
        self.calm_spell = 0  # numbers the times in which every switch stays open; None between them
        self._calm_spells = itertools.count(1)
        self._api, self._chance = api, random.Random(seed)

    def work_until_the_crash(self):
        changes = [self._rotate, self._revoke, self._raise_cap]
        if self._chance.random() < 0.6:  # a switch voids the whole queue, so some daemons are spared that
            changes += [self._flip, self._flip, self._unlock] * 2
        with suppress(DaemonUnavailable):
            while True:
                self.open_up()
                self._decide_for(self._chance.uniform(0.1, 0.7))
                self._chance.choice(changes)()
                self._decide_for(self._chance.uniform(0, 0.15))

    def open_up(self):
        for key in SWITCHES:
            if self.may_be[key] != {LOOSE[key]}:
                self._set(key, LOOSE[key])
        if self.calm_spell is None:
            self.calm_spell = next(self._calm_spells)
        if self.may_be_revoked == {True}:
            self.may_be_revoked, self.unsure_of = {True, False}, "job"
            self.tokens["job"] = self._api.add_client("job")["token"]
            self.may_be_revoked, self.unsure_of = {False}, None
        if self.unsure_of:
            self._rotate(self.unsure_of)

    def _decide_for(self, seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            for card in self._api.pending():
                try:
                    self._decide(card)
                except DoorwardError as error:
                    if error.code not in ("not_found", "card_changed"):
                        raise
            time.sleep(0.01)

    def _decide(self, card):
        warnings = [warning for part in (card, *card["rows"]) for warning in part["warnings"]]
        if card["target"] == f"private:{PHONE_FRIEND}":
            return  # it is decided from the phone
        if card["target"] == f"private:{CAPPED_FRIEND}":
            self._api.deny(card["id"])  # so that whatever arrives there ran under the rule
            self.done["denied past the cap"] += 1
        elif SecretFile.is_dropping(card["arguments"]):
            self._api.deny(card["id"])
            self.done["dropped secrets denied"] += 1
        elif any(warning.startswith("Possible repeat") for warning in warnings):
            self._api.deny(card["id"])
            self.done["possible repeats denied"] += 1
        elif card["target"] == f"group:{GRANTED_GROUP}":
            self._api.approve(card["id"], grant={})
            self.done["grants"] += 1
        else:
            self._api.approve(card["id"])
            self.done["approvals"] += 1

    def _set(self, key, value):
        self.may_be[key].add(value)
        self._api.set_switch(key, value)
        self.may_be[key] = {value}

    def _raise_cap(self):
        """By so little that kills fall both while the rule has room and while it has none."""
        (rule,) = (rule for rule in self._api.permissions()["rules"] if "limit" in rule)
        self.cap += 4
        self._api.add_rule(capped_rule(self.cap), replacing=rule)
        self.done["caps raised"] += 1

    def _flip(self):
        self.calm_spell = None
        key = self._chance.choice(SWITCHES)
        self._set(key, not LOOSE[key])
        self.done["switches flipped"] += 1

    def _unlock(self):
        self.calm_spell = None
        key = self._chance.choice(SWITCHES)
        self.may_be[key].add(not LOOSE[key])
        self._api.set_switch(key, LOOSE[key], self._chance.choice([0.05, 3600]))
        self.may_be[key] = {not LOOSE[key]}
        self.done["timed unlocks"] += 1

    def _rotate(self, client=None):
        self.unsure_of = client = client or self._chance.choice(["ai", "job"])
        token = self._api.rotate(client)["token"]
        self.ended_tokens.append(self.tokens[client])
        self.tokens[client], self.unsure_of = token, None
        self.done["rotations"] += 1

    def _revoke(self):
        self.may_be_revoked, self.unsure_of = {True, False}, "job"
        self._api.revoke("job")
        self.ended_tokens.append(self.tokens["job"])
        self.may_be_revoked = {True}
        self.done["revocations"] += 1
