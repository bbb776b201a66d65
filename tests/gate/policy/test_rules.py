"""How a rule meets a call's arguments."""

import random

import pytest

from doorward.config.model import RuleConfig
from doorward.gate.policy.conditions import RuleArguments
from doorward.gate.policy.rules import Rule, RuleSet


def some(draw, items, chance):
    return [item for item in items if draw.random() < chance]


def test_the_index_of_rules_finds_what_trying_each_would():
    draw = random.Random(0)
    conditions = [
        1,
        "2",
        [1, 3],
        True,
        {"glob": "a*"},
        {"glob": "*b?"},
        {"glob": "*"},
        {"min": 2},
        {"min": 1, "max": 2},
    ]
    values = [1, 2.0, "3", True, "ab", "abc", "a/../b", [1, 2], []]
    for _ in range(500):
        configs = [
            {
                "when": {key: draw.choice(conditions) for key in some(draw, "xy", 0.7)},
                "then": draw.choice(["allow", "ask", "deny"]),
            }
            for _ in range(5)
        ]
        rules = [Rule(index, RuleConfig.model_validate(config)) for index, config in enumerate(configs)]
        arguments = {key: draw.choice(values) for key in some(draw, "xy", 0.9)}
        matching = [rule for rule in rules if rule.matches(RuleArguments(arguments))]
        assert RuleSet(rules).decide(arguments) is min(
            matching, key=lambda rule: ["deny", "ask", "allow"].index(rule.then), default=None
        )


@pytest.mark.parametrize(
    ("then", "path", "matches"),
    [
        ("allow", "docs/a.md", True),
        ("allow", "docs/../secret", False),
        ("allow", ["docs/a.md", "secret"], False),
        ("deny", "./docs/a.md", True),
        ("deny", "docs//a.md", True),
        ("deny", "other/../docs/a.md", True),
        ("deny", ["other", "docs/a.md"], True),
        ("deny", "other/a.md", False),
    ],
)
def test_a_respelt_path_gains_nothing(then, path, matches):
    rule = Rule(0, RuleConfig.model_validate({"when": {"path": {"glob": "docs/*"}}, "then": then}))
    assert (RuleSet([rule]).decide({"path": path}) is rule) == matches


def test_among_many_globs_each_is_still_found():
    globs = ["x?", *(f"*word {number} here*" for number in range(500))]
    configs = (RuleConfig.model_validate({"when": {"text": {"glob": glob}}, "then": "deny"}) for glob in globs)
    rules = RuleSet([Rule(index, config) for index, config in enumerate(configs)])
    texts = ["xy", *(f"说 word {number} here!" for number in range(500))]
    assert [rules.decide({"text": text}).index for text in texts] == list(range(501))
    assert rules.decide({"text": "word 500 here"}) is None
