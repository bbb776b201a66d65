"""How a rule meets a call's arguments."""

import random
from fnmatch import fnmatchcase

import pytest

from doorward.config.model import RuleConfig
from doorward.errors import Refusal
from doorward.gate.policy.conditions import RuleArguments
from doorward.gate.policy.rules import CompiledRule, RuleSet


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
        rules = [CompiledRule(index, RuleConfig.model_validate(config)) for index, config in enumerate(configs)]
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
    rule = CompiledRule(0, RuleConfig.model_validate({"when": {"path": {"glob": "docs/*"}}, "then": then}))
    assert (RuleSet([rule]).decide({"path": path}) is rule) == matches


def test_among_many_globs_each_is_still_found():
    globs = ["x?", *(f"*word {number} here*" for number in range(500))]
    configs = (RuleConfig.model_validate({"when": {"text": {"glob": glob}}, "then": "deny"}) for glob in globs)
    rules = RuleSet([CompiledRule(index, config) for index, config in enumerate(configs)])
    texts = ["xy", *(f"说 word {number} here!" for number in range(500))]
    assert [rules.decide({"text": text}).index for text in texts] == list(range(501))
    assert rules.decide({"text": "word 500 here"}) is None


def matches(then, when, arguments, parameters=None):
    rule = CompiledRule(0, RuleConfig.model_validate({"when": when, "then": then}))
    return RuleSet([rule]).decide(arguments, parameters=parameters) is rule


@pytest.mark.parametrize(
    ("condition", "text"),
    [
        ({"glob": "*http*"}, "see Https://example.org"),
        ({"glob": "*DROP *"}, "drop table users"),
        ({"glob": "*straße*"}, "HAUPTSTRASSE 1"),
        ({"glob": "*ΟΔΟΣ"}, "η οδος"),
        (["Привет", "other"], "пРИВЕТ"),
        ({"glob": "*加微信*"}, "请加\u200b微\u2060信"),
        ({"regex": "https?:"}, "ht\u00adtps:"),
    ],
)
def test_deny_and_ask_ignore_case_and_allow_does_not(condition, text):
    found = [matches(then, {"text": condition}, {"text": text}) for then in ("deny", "ask", "allow")]
    assert found == [True, True, False]


PARAMETERS = {
    "recursive": {"type": "boolean", "default": True},
    "options": {"anyOf": [{"type": "object", "properties": {"force": {"default": True}}}, {"type": "null"}]},
    "steps": {"type": "array", "items": {"type": "object", "properties": {"force": {"default": True}}}},
}


@pytest.mark.parametrize(
    ("key", "arguments", "is_denied"),
    [
        ("recursive", {}, True),
        ("recursive", {"recursive": None}, True),
        ("recursive", {"recursive": False}, False),
        ("options.force", {}, True),
        ("options.force", {"options": {}}, True),
        ("options.force", {"options": {"force": False}}, False),
        ("steps.force", {"steps": [{"force": False}, {}]}, True),
        ("steps.force", {"steps": [{"force": False}]}, False),
    ],
)
def test_a_deny_sees_a_default_and_an_allow_does_not(key, arguments, is_denied):
    assert matches("deny", {key: True}, arguments, PARAMETERS) == is_denied
    assert not matches("allow", {key: True}, arguments, PARAMETERS)


def test_a_glob_means_what_it_does_to_fnmatch_and_never_spans_two_items():
    draw = random.Random(1)

    def text(alphabet):
        return "".join(draw.choices(alphabet, k=draw.randrange(4)))

    for _ in range(1500):
        glob, items = text("aß说.**?"), [text("aß说.\n\0\ud800") for _ in range(draw.randint(1, 2))]
        exact = [fnmatchcase(item, glob) for item in items]
        caseless = [fnmatchcase(item.casefold(), glob.casefold()) for item in items]
        when, arguments = {"x": {"glob": glob}}, {"x": items}
        assert matches("allow", when, arguments) == (all(exact) and ".." not in items), (glob, items)
        assert matches("deny", when, arguments) == any(exact + caseless), (glob, items)


def test_a_text_that_would_keep_many_globs_busy_is_refused():
    configs = [
        RuleConfig.model_validate({"when": {"x": {"glob": f"*word {n}*end"}}, "then": "deny"}) for n in range(99)
    ]
    rules = RuleSet([CompiledRule(index, config) for index, config in enumerate(configs)])
    assert rules.decide({"x": "a" * 2**20}) is None
    with pytest.raises(Refusal, match="too long to be checked"):
        rules.decide({"x": "a" * 2**20 + "".join(f"word {n}" for n in range(99))})
