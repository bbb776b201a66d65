"""Random configs and histories against a plain model of who has consented to what."""

import asyncio
import random
import time
from dataclasses import dataclass

import pytest

from doorward import times
from doorward.gate.caller import Caller, LiveRequest
from doorward.gate.explain import explain
from tests.support.bare_gate import TIER_OF, bare_gate

CLIENTS, CHATS, LIFETIME = ["a", "b"], [1, 2], 120


class Clock:
    """Only the wall clock can be set back."""

    def __init__(self):
        self.elapsed = self.offset = 0

    def monotonic(self):
        return self.elapsed

    def time(self):
        return time.time() // 1e6 * 1e6 + self.elapsed + self.offset


def some(draw, items, chance):
    return [item for item in items if draw.random() < chance]


def random_config(draw):
    def client():
        return {
            "confirm": draw.choice(["operator", "token"]),
            "tiers": some(draw, ["read", "write", "dangerous", "exec"], 0.9),
            "tools_blacklist": some(draw, TIER_OF, 0.1),
        }

    def rule():
        parts = {
            "client": draw.choice(CLIENTS),
            "tool": draw.choice(list(TIER_OF)),
            "when": {"chat": draw.choice(CHATS)},
        }
        return {**dict(some(draw, parts.items(), 0.7)), "then": draw.choice(["allow", "allow", "ask", "deny"])}

    return {
        "server": {"enabled": True},
        "policy": {"read_only": False, "allow_dangerous": draw.random() < 0.8, "hold_seconds": 0},
        "clients": {name: client() for name in CLIENTS},
        "rules": [rule() for _ in range(draw.randrange(4))],
    }


@dataclass
class ModelGrant:
    id: str
    like: tuple
    ends: float
    uses: int


class Model:
    def __init__(self, config, clock):
        self.config, self.clock = config, clock
        self.switches = {"read_only": False, "allow_dangerous": config["policy"]["allow_dangerous"]}
        self.unlock_ends = None
        self.approvals, self.grants, self.tokens = {}, [], {}

    def forget_consent(self, *, grants):
        self.approvals, self.tokens = {}, {}
        self.grants = [] if grants else self.grants

    def rules_on(self, client, tool, chat):
        return {
            rule["then"]
            for rule in self.config["rules"]
            if (rule.get("client", client), rule.get("tool", tool), rule.get("when", {"chat": chat}))
            == (client, tool, {"chat": chat})
        }

    def permits(self, client, tool, chat):
        scope, tier = self.config["clients"][client], TIER_OF[tool]
        is_unlocked = self.unlock_ends is not None and self.clock.elapsed < self.unlock_ends
        is_writable = is_unlocked or not self.switches["read_only"]
        is_on = tier == "read" or (is_writable and (tier == "write" or self.switches["allow_dangerous"]))
        in_scope = tier in scope["tiers"] and tool not in scope["tools_blacklist"]
        return is_on and in_scope and "deny" not in self.rules_on(client, tool, chat)

    def spend_consent(self, call, token):
        """What covered a call that ran."""
        client, tool, chat, _ = call
        tier, rules, now = TIER_OF[tool], self.rules_on(client, tool, chat), self.clock.elapsed
        if self.approvals.pop(call, 0) > now:
            return "approval"
        if "ask" in rules:
            return None
        if tier == "read":
            return "read"
        if tier == "write" and "allow" in rules:
            return "rule"
        confirms_itself = self.config["clients"][client]["confirm"] == "token" and tier != "exec"
        if confirms_itself and self.tokens.pop((call, token), 0) > now:
            return "token"
        for grant in self.grants:
            if tier == "write" and grant.like == call[:3] and grant.ends > now and grant.uses:
                grant.uses -= 1
                return "grant"
        return None


async def live_through(draw, gate, settings, arrivals, model):
    clock, seen, issued = model.clock, set(), []

    async def call_once(call, token=None):
        client, tool, chat, text = call
        arguments = {"chat": chat, "text": text}
        foreseen = await explain(gate, settings.file, client, tool, arguments)
        arrivals.clear()
        with_token = {**arguments, "confirm_token": token} if token else arguments
        body = (await gate.call(Caller(client, "http"), tool, with_token, LiveRequest())).body
        if not token:
            verdict = "run" if arrivals else "ask" if "confirmToken" in body else "refuse"
            assert (foreseen["verdict"], foreseen["error"]) == (verdict, body.get("error"))
        if "confirmToken" in body:
            issued.append((call, body["confirmToken"]))
            model.tokens.setdefault(issued[-1], clock.elapsed + LIFETIME)
        if arrivals:
            assert arrivals == [(client, tool, arguments)]
            assert model.permits(client, tool, chat)
            consent = model.spend_consent(call, token)
            assert consent
            seen.add(consent)

    async def decide(challenge):
        call = challenge.checked
        key = call.client, call.call.tool, call.action.arguments["chat"], call.action.arguments["text"]
        if draw.random() < 0.2:
            return gate.decisions.deny(challenge.id)
        can_grant = TIER_OF[key[1]] == "write" and "ask" not in model.rules_on(*key[:3])
        terms = {"uses": draw.randint(1, 4)} if can_grant and draw.random() < 0.5 else None
        grant = (await gate.decisions.approve(challenge.id, terms))["grant"]
        model.approvals[key] = clock.elapsed + LIFETIME
        if grant:
            model.grants.append(ModelGrant(grant["id"], key[:3], clock.elapsed + 300, terms["uses"] - 1))
        return None

    def flip():
        key, value = draw.choice(list(model.switches)), draw.random() < 0.5
        before = gate.policy.config.policy
        if key == "read_only" and not value and draw.random() < 0.5:
            settings.unlock(key, 200, lambda: None)
            model.switches[key], model.unlock_ends = True, clock.elapsed + 200
        else:
            settings.set_switches({key: value}, lambda: None)
            model.switches[key] = value
            model.unlock_ends = None if key == "read_only" else model.unlock_ends
        if getattr(before, key) != value:
            model.forget_consent(grants=value == (key == "read_only"))

    for _ in range(120):
        roll = draw.random()
        call = draw.choice(CLIENTS), draw.choice([*TIER_OF, "post", "post"]), draw.choice(CHATS), draw.choice("xy")
        if roll < 0.45:
            await call_once(call)
        elif roll < 0.7 and issued:
            first, token = draw.choice(issued[-4:])
            await call_once(first if draw.random() < 0.7 else call, token)
        elif roll < 0.88 and (pending := gate.challenges.pending()):
            await decide(draw.choice(pending))
        elif roll < 0.94:
            clock.elapsed += draw.choice([1, 61, 121, 301])
            clock.offset -= draw.choice([0, 0, 1000])
        elif roll < 0.97:
            flip()
        elif grants := gate.grants.live():
            gate.decisions.revoke_grant(grants[0].id)
            model.grants = [grant for grant in model.grants if grant.id != grants[0].id]
    await gate.stop()
    return seen


@pytest.mark.skip(reason="the model does not know queued calls yet")
def test_no_call_runs_without_consent_and_explain_agrees_with_the_gate(tmp_path, monkeypatch):
    seen = set()
    for seed in range(25):
        draw, clock = random.Random(seed), Clock()
        monkeypatch.setattr(times, "time", clock)
        config = random_config(draw)
        (folder := tmp_path / str(seed)).mkdir()
        with bare_gate(folder, config) as parts:
            seen |= asyncio.run(live_through(draw, *parts, Model(config, clock)))
    assert seen == {"read", "approval", "rule", "token", "grant"}
