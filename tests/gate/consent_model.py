"""A plain model of who has consented to what. It judges each call at the moment that it reaches the source."""

import time
from collections import Counter
from dataclasses import dataclass, field
from itertools import count

from doorward.errors import OutcomeUnknown
from tests.support.bare_gate import TIER_OF, NotingSource

DOUBT_SECONDS = 3600


@dataclass(eq=False)
class Yes:
    """A person's yes to one call: the operator's on a card, or a user's to a token-mode challenge."""

    kind: str
    call: tuple  # client, tool, chat and text
    card: str
    asked: int  # moments in the order of events
    given: int
    said_repeat: bool
    ends: float


@dataclass
class ModelGrant:
    id: str
    like: tuple
    ends: float
    uses: int


@dataclass
class Arrival:
    moment: int
    at: float
    is_unknown: bool
    is_heard: bool = False


@dataclass(eq=False)
class Model(NotingSource):
    config: dict
    draw: object
    switches: dict
    unlock_ends: float = 0
    yeses: list = field(default_factory=list)
    grants: list = field(default_factory=list)
    last_arrival: dict = field(default_factory=dict)
    arrivals: list = field(default_factory=list)
    faults: list = field(default_factory=list)
    seen: Counter = field(default_factory=Counter)
    moments: count = field(default_factory=count)

    def receive(self, client, tool, arguments):
        call = client, tool, arguments["chat"], arguments["text"]
        self.arrivals.append(call)
        consent = self.spend_consent(call)
        if not self.permits(*call[:3]) or consent is None:
            self.faults.append((call, consent))  # raising here would only fail the call
        self.seen[consent] += 1
        if TIER_OF[tool] != "read":
            self.last_arrival[call] = Arrival(next(self.moments), time.monotonic(), self.draw.random() < 0.25)
            if self.last_arrival[call].is_unknown:
                raise OutcomeUnknown("No answer came.")

    def rules_on(self, client, tool, chat):
        return {
            rule["then"]
            for rule in self.config["rules"]
            if (rule.get("client", client), rule.get("tool", tool), rule.get("when", {"chat": chat}))
            == (client, tool, {"chat": chat})
        }

    def permits(self, client, tool, chat):
        scope, tier = self.config["clients"][client], TIER_OF[tool]
        is_writable = time.monotonic() < self.unlock_ends or not self.switches["read_only"]
        is_on = tier == "read" or (is_writable and (tier == "write" or self.switches["allow_dangerous"]))
        in_scope = tier in scope["tiers"] and tool not in scope["tools_blacklist"]
        return is_on and in_scope and "deny" not in self.rules_on(client, tool, chat)

    def void_refused(self):
        self.yeses = [yes for yes in self.yeses if self.permits(*yes.call[:3]) and yes.kind != "token"]

    def spend_consent(self, call):
        """What covers a call that is arriving."""
        client, tool, chat, _ = call
        tier, rules, now = TIER_OF[tool], self.rules_on(client, tool, chat), time.monotonic()
        if tier == "read" and "ask" not in rules:
            return "read"
        last = self.last_arrival.get(call)
        in_doubt = last is not None and (last.is_unknown or not last.is_heard) and now < last.at + DOUBT_SECONDS - 5
        for yes in self.yeses:
            is_repeat = last is not None and (in_doubt or last.moment > yes.asked)
            was_told = is_repeat and yes.said_repeat and yes.given > last.moment
            if yes.call == call and yes.ends > now and (was_told or not is_repeat):
                self.yeses.remove(yes)
                return f"{yes.kind} of a repeat" if is_repeat else yes.kind
        if in_doubt or "ask" in rules or tier != "write":
            return None
        if "allow" in rules:
            return "rule"
        for grant in self.grants:
            if grant.like == call[:3] and grant.ends > now and grant.uses:
                grant.uses -= 1
                return "grant"
        return None
