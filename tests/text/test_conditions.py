import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doorward.errors import InvalidInput
from doorward_tui.text.conditions import condition_text, parse_condition

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)


@pytest.mark.parametrize(
    ("typed", "condition"),
    [
        ("group", "group"),
        ("30001, 30002", [30001, 30002]),
        ("甲，乙", ["甲", "乙"]),
        ("docs/*", {"glob": "docs/*"}),
        ("..600", {"max": 600}),
        ('"a, b*"', "a, b*"),
        ("false", False),
    ],
)
def test_conditions_as_people_type_them(typed, condition):
    assert parse_condition(f" key= {typed} ") == ("key", condition)


@seeded
@given(st.integers() | st.text('a1*?,. "[') | st.lists(st.text("a1,*") | st.integers(), min_size=1))
def test_editing_a_rule_does_not_change_its_conditions(condition):
    assert parse_condition(condition_text("key", condition)) == ("key", condition)


def test_a_condition_needs_a_value():
    with pytest.raises(InvalidInput, match="scene_id = 30001"):
        parse_condition("scene_id")
