"""What 1,000 rules add to a call. Every rule concerns the tool called, which is the worst case."""

import asyncio
import tempfile
import time

from doorward.config.model import RuleConfig
from doorward.gate.call import Call
from doorward.gate.caller import Caller
from doorward.gate.policy.rules import CompiledRule, RuleSet
from tests.support.bare_gate import bare_gate

TARGET_MS = 0.1
CONDITIONS = {
    "equals": lambda n: {"chat": 40000 + n},
    "one of": lambda n: {"chat": [40000 + n, 50000 + n, 60000 + n]},
    "glob": lambda n: {"text": {"glob": f"*word {n} here*"}},
    "range": lambda n: {"chat": {"min": 40000 + 10 * n, "max": 40005 + 10 * n}},
}
CONDITIONS["mixed"] = lambda n: list(CONDITIONS.values())[n % 4](n)
LONG_VALUES = {
    "a text of 1 MB": "Word 说 " * 120_000,
    "a list of 25,000 paths": [f"./Docs/{n}" for n in range(25_000)],  # under two keys, the most that a message holds
}


async def check_ms(rules):
    config = {"server": {"enabled": True}, "policy": {"read_only": False}, "clients": {"ai": {}}, "rules": rules}
    arguments = {"chat": 40501, "text": "Good morning, everyone: the meeting has moved to 3 pm. 会议改到下午三点。"}
    with tempfile.TemporaryDirectory() as folder, bare_gate(folder, config) as (gate, _, _):
        rounds = []
        for _ in range(7):
            started = time.process_time()
            for _ in range(1000):
                await gate.checker.check(Call(Caller("ai", "http"), "post", arguments))
            rounds.append(time.process_time() - started)
    return sorted(rounds)[3]


def longest_ms(condition, value):
    configs = [RuleConfig.model_validate({"when": condition(n), "then": ("allow", "ask")[n % 2]}) for n in range(1000)]
    rules = RuleSet([CompiledRule(index, config) for index, config in enumerate(configs)])
    started = time.process_time()
    rules.decide({"chat": value, "text": value})
    return (time.process_time() - started) * 1000


async def main():
    bare = await check_ms([])
    print(f"checks with no rule: {bare:.3f} ms")
    for kind, condition in CONDITIONS.items():
        rules = [{"tool": "post", "when": condition(n), "then": ("allow", "ask")[n % 2]} for n in range(1000)]
        print(f"1,000 {kind} rules add {await check_ms(rules) - bare:.3f} ms (target: under {TARGET_MS})")
    for name, value in LONG_VALUES.items():
        worst = max(longest_ms(condition, value) for condition in CONDITIONS.values())
        print(f"1,000 rules on {name}: at most {worst:.0f} ms (target: under 50)")


if __name__ == "__main__":
    asyncio.run(main())
