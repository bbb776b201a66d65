"""Random configs and histories, with batches, unknown outcomes, later grants, outages and restarts."""

import asyncio
import random
import time
from collections import Counter

from doorward.errors import DoorwardError
from doorward.gate.call import CallState
from doorward.gate.caller import Caller, LiveRequest
from doorward.gate.explain import explain
from tests.gate.consent_model import Model, ModelGrant, Yes
from tests.support.bare_gate import TIER_OF, bare_gate

CLIENTS, CHATS, LIFETIME, SHORT_LIFETIME = ["a", "b"], [1, 2], 600, 120
SEEDS = 40


class Clocks:
    """Both can jump ahead. Only the wall clock can be set back."""

    def __init__(self, monkeypatch):
        self.ahead = self.set_back = 0
        wall, monotonic = time.time, time.monotonic
        monkeypatch.setattr(time, "time", lambda: wall() + self.ahead - self.set_back)
        monkeypatch.setattr(time, "monotonic", lambda: monotonic() + self.ahead)


def some(draw, items, chance):
    return [item for item in items if draw.random() < chance]


def random_config(draw):
    def client():
        return {
            "confirm": draw.choice(["operator", "operator", "token"]),
            "tiers": ["read", *some(draw, ["write", "dangerous", "exec"], 0.9)],
            "tools_blacklist": some(draw, TIER_OF, 0.1),
        }

    def rule():
        parts = {"client": draw.choice(CLIENTS), "when": {"chat": draw.choice(CHATS)}}
        then = draw.choice(["allow", "allow", "ask", "deny"])
        tool = draw.choice(["post", "rename"] if then == "allow" else list(TIER_OF))
        return {**dict(some(draw, parts.items(), 0.7)), "tool": tool, "then": then}

    switches = {"read_only": False, "allow_dangerous": draw.random() < 0.8}
    return {
        "server": {"enabled": True},
        "policy": {**switches, "hold_seconds": 0, "challenge_seconds": LIFETIME},
        "clients": {name: client() for name in CLIENTS},
        "rules": [rule() for _ in range(draw.randrange(4))],
    }


def calls_in(client, tool, arguments):
    rows = arguments.get("calls", [{"tool": tool, "arguments": arguments}])
    return [(client, row["tool"], row["arguments"]["chat"], row["arguments"]["text"]) for row in rows]


class History:
    """Clients and an operator who act at random."""

    def __init__(self, draw, model, clocks):
        self.draw, self.model, self.clocks = draw, model, clocks
        self.gate = self.settings = None
        self.issued = []  # each token, with its request
        self.asked = {}  # when each card was made, by its id
        self.token_yeses = {}

    async def step(self):
        acts = [self.call, self.replay, self.decide, self.pass_time, self.flip, self.revoke, self.toggle_source]
        await self.draw.choices(acts, [40, 20, 26, 4, 3, 3, 4 if self.model.is_up else 16])[0]()
        await self.settle()
        assert self.model.faults == []

    async def settle(self):
        self.gate.sweep()
        while True:
            tasks = [each.reviewing for each in self.gate.challenges if each.reviewing and not each.reviewing.done()]
            tasks += [each.preparing for each in self.gate.challenges if not each.preparing.done()]
            tasks += [each.call.next_move() for each in self.gate.challenges if not each.is_waiting]
            if not tasks:
                return
            await asyncio.wait(tasks)

    def random_call(self, tools):
        arguments = {"chat": self.draw.choice(CHATS), "text": self.draw.choice("xxy")}
        return {"tool": self.draw.choice([*tools, *["post"] * 5]), "arguments": arguments}

    async def call(self):
        client, single = self.draw.choice(CLIENTS), self.random_call(TIER_OF)
        if self.draw.random() < 0.3:
            rows = [self.random_call(["look", "kick"]) for _ in range(self.draw.randint(1, 3))]
            return await self.send(client, "call_batch", {"calls": rows})
        foreseen = await explain(self.gate, self.settings.file, client, *single.values())
        body = await self.send(client, *single.values())
        if foreseen["verdict"] == "refuse":
            assert (self.model.arrivals, body.get("error")) == ([], foreseen["error"])
        else:
            assert (foreseen["verdict"] == "run") == bool(self.model.arrivals), (foreseen, body)
        return None

    async def replay(self):
        if self.issued:
            token, own_request = self.draw.choice(self.issued[-5:])
            request = self.draw.choice(self.issued)[1] if self.draw.random() < 0.2 else own_request
            if request == own_request:
                self.model.yeses += self.token_yeses.pop(token, [])
            await self.send(*request, token)

    async def send(self, client, tool, arguments, token=None):
        model, calls = self.model, calls_in(client, tool, arguments)
        model.arrivals.clear()
        with_token = {**arguments, "confirm_token": token} if token else arguments
        body = (await self.gate.call(Caller(client, "http"), tool, with_token, LiveRequest())).body
        for challenge in self.gate.challenges:
            self.asked.setdefault(challenge.id, next(model.moments))
        if "confirmToken" in body:
            self.issued.append((body["confirmToken"], (client, tool, arguments)))
        if body.get("confirmedBy") == "token":
            moment, ends = next(model.moments), time.monotonic() + SHORT_LIFETIME
            yeses = [Yes("token", call, "", moment, moment, "possibleRepeat" in body, ends) for call in calls]
            self.token_yeses.setdefault(body["confirmToken"], yeses)
        outcomes = body["data"]["outcomes"] if "data" in body and tool == "call_batch" else [{"ok": "data" in body}]
        for call, outcome in zip(calls, outcomes, strict=False):
            if call in model.last_arrival and outcome["ok"]:
                model.last_arrival[call].is_heard = True
        return body

    async def decide(self):
        listed = self.gate.challenges.listed()
        if not listed:
            return
        model, challenge = self.model, self.draw.choice(listed)
        card = self.gate.cards.show(challenge)
        if self.draw.random() < (0.4 if card["approved_by"] else 0.15):
            self.gate.decisions.deny(card["id"])
            model.yeses = [yes for yes in model.yeses if yes.card != card["id"]]
            return
        if challenge.call.state is not CallState.PENDING:
            return
        rows = card["rows"] or [card]
        skipped = some(self.draw, range(1, len(card["rows"])), 0.3)
        calls = calls_in(card["client"], card["tool"], card["arguments"])
        model.yeses = [yes for yes in model.yeses if yes.card != card["id"]]
        for row, position in enumerate(challenge.pending.open_parts):
            said_repeat = any("Possible repeat" in warning for warning in rows[row]["warnings"])
            moments, ends = (self.asked[card["id"]], next(model.moments)), time.monotonic() + LIFETIME
            if row not in skipped:
                model.yeses.append(Yes("approval", calls[position], card["id"], *moments, said_repeat, ends))
        terms = {"uses": self.draw.randint(1, 4)} if card["grantable"] and self.draw.random() < 0.4 else None
        grant = ModelGrant("", calls[0][:3], time.monotonic() + 301, terms["uses"] - 1 if terms else 0)
        model.grants.append(grant)
        approval = await self.gate.decisions.approve(card["id"], terms, skipped, revision=card["revision"])
        grant.id = approval["grant"] and approval["grant"]["id"]
        model.seen["settled by a later grant"] += approval["settled"]

    async def pass_time(self):
        self.clocks.ahead += self.draw.choice([1, 61, 121, 301, 601, 3601])
        self.clocks.set_back += self.draw.choice([0, 0, 1000])
        self.gate.sweep()

    async def flip(self):
        model, key = self.model, self.draw.choice(list(self.model.switches))
        value = self.draw.random() < (0.3 if key == "read_only" else 0.6)
        before = getattr(self.gate.policy.config.policy, key)
        if key == "read_only" and not value and self.draw.random() < 0.5:
            self.settings.unlock(key, 200, lambda: None)
            model.switches[key], model.unlock_ends = True, time.monotonic() + 200
        else:
            self.settings.set_switches({key: value}, lambda: None)
            model.switches[key] = value
            model.unlock_ends = 0 if key == "read_only" else model.unlock_ends
        if before != value:
            self.token_yeses.clear()
            model.void_refused()
            model.grants = [] if value == (key == "read_only") else model.grants

    async def revoke(self):
        for grant in self.gate.grants.live()[:1]:
            self.gate.decisions.revoke_grant(grant.id)
            self.model.grants = [each for each in self.model.grants if each.id != grant.id]

    async def toggle_source(self):
        self.model.is_up = not self.model.is_up

    async def run_one_daemon(self, folder, config):
        with bare_gate(folder, config, self.model) as (self.gate, self.settings, _):
            await self.gate.restore_queue()
            await self.settle()
            restored = {each.id for each in self.gate.challenges}
            for _ in range(50):
                await self.step()
            queued = {each.id for each in self.gate.challenges if each.needs_operator}
            await self.gate.stop()
        self.model.unlock_ends, self.model.grants = 0, []
        return restored, queued


async def live_through(folder, draw, clocks):
    config = random_config(draw)
    model = Model(config, draw, {key: config["policy"][key] for key in ("read_only", "allow_dangerous")})
    history = History(draw, model, clocks)
    _, queued = await history.run_one_daemon(folder, config)
    model.void_refused()
    restored, _ = await history.run_one_daemon(folder, None)
    assert restored <= queued
    model.seen["restored"] += len(restored)
    return +model.seen


def test_no_call_runs_without_consent_or_twice_unless_its_card_said_so(tmp_path, monkeypatch):
    seen, clocks = Counter(), Clocks(monkeypatch)
    for seed in range(SEEDS):
        (folder := tmp_path / str(seed)).mkdir()
        try:
            seen += asyncio.run(live_through(folder, random.Random(seed), clocks))
        except (AssertionError, DoorwardError) as error:
            error.add_note(f"seed {seed}")
            raise
    kinds = "read", "rule", "grant", "approval", "token", "settled by a later grant", "restored"
    assert seen.keys() == {*kinds, "approval of a repeat", "token of a repeat"}
