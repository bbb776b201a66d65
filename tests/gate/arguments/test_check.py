"""Any schema with any arguments is judged in bounded time, and as the reference validator judges it."""

import jsonschema_rs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doorward.errors import InvalidArguments
from doorward.gate.arguments import ArgumentCheck, CpuDeadline, OutOfTime
from doorward.gate.arguments.evaluation import Evaluation
from doorward.gate.arguments.faults import faults
from doorward.gate.arguments.nodes import read_schema

TEXT = {"type": "string"}
DRAFT_7 = "http://json-schema.org/draft-07/schema#"
FILTER = {"$ref": "#/$defs/filter"}


def having(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def filter_schema(combiner):
    branches = [having(args={"type": "array", "items": FILTER}, op={"const": op}) for op in ("and", "or", "not")]
    return {"properties": {"where": FILTER}, "$defs": {"filter": {combiner: [*branches, having(field=TEXT)]}}}


def nested_filter(depth, leaf):
    for _ in range(depth):
        leaf = {"args": [leaf], "op": "not"}
    return {"where": leaf}


def refusal(schema, arguments, seconds=1):
    with pytest.raises(InvalidArguments) as raised:
        ArgumentCheck(schema)(arguments, deadline=CpuDeadline(seconds))
    return raised.value


@pytest.mark.parametrize("combiner", ["anyOf", "oneOf"])
def test_a_deep_filter_passes_and_its_wrong_leaf_is_named(combiner):
    ArgumentCheck(filter_schema(combiner))(nested_filter(30, {"field": "a"}), deadline=CpuDeadline(1))
    message = refusal(filter_schema(combiner), nested_filter(30, {"field": 1})).message
    assert f'where.{"args.0." * 30}field: the value is not of type "string"' in message


@pytest.mark.parametrize("combiner", ["allOf", "anyOf", "oneOf"])
@pytest.mark.parametrize("beside", [{}, {"unevaluatedProperties": False}])
def test_references_that_fan_out_do_not_multiply(combiner, beside):
    levels = {str(n): {combiner: [{"$ref": f"#/$defs/{n + 1}"} for _ in "ab"], **beside} for n in range(40)}
    schema = {"$ref": "#/$defs/0", "$defs": {**levels, "40": having(a=TEXT)}}
    assert 'a: the value is not of type "string"' in refusal(schema, {"a": 1}).message


def test_a_pattern_that_backtracks_is_stopped():
    assert isinstance(refusal(having(a={"pattern": "(?=a)(a|aa)+$"}), {"a": "a" * 100 + "!"}, 0.01), OutOfTime)


def test_long_lists_and_enums_of_numbers_that_share_a_hash_are_compared_in_linear_time():
    numbers = [(2**61 - 1) * n for n in range(20_000)]
    schema = having(a={"uniqueItems": True, "items": {"enum": numbers}})
    assert "non-unique" in refusal(schema, {"a": [*numbers, 0]}).message


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ({"pattern": "(a{1000}){1000}"}, "repeats too much"),
        ({"pattern": "(" * 30 + "a" + "+)" * 30}, "repeats too much"),
        ({"pattern": "(?x)(a{1000}) {1000}"}, "unknown kind of group"),
        ({"$ref": "http://127.0.0.1:9/schema"}, "never fetched"),
        ({"$ref": "#/nowhere"}, "leads nowhere"),
        ({"type": "text"}, "is not a type"),
        ({"minimum": "one"}, "not of type"),
    ],
)
def test_a_schema_that_cannot_be_used_says_why(form, cause):
    with pytest.raises(ValueError, match=cause):
        ArgumentCheck(having(a=form))


@pytest.mark.parametrize(
    ("form", "good", "bad"),
    [
        ({"pattern": r"^\d+$"}, "12", "12\n"),
        ({"pattern": r"^[\d$[]+$"}, "1$[１", "a"),
        ({"pattern": r"^(?!\.)(?<x>\w)\k<x>[^]\u{1F600}\p{L}$"}, "aa\n😀é", "ab\n😀é"),
        ({"$id": "urn:inner", "$defs": {"t": {"$anchor": "t", **TEXT}}, "$ref": "#t"}, "a", 1),
        ({"$ref": DRAFT_7}, {"items": TEXT}, {"items": {"type": 1}}),
        ({"$ref": "https://json-schema.org/draft/2020-12/schema"}, {"items": TEXT}, {"items": {"minimum": "a"}}),
    ],
)
def test_patterns_and_references_keep_their_meaning(form, good, bad):
    ArgumentCheck(having(a=form))({"a": good}, deadline=CpuDeadline(1))
    assert refusal(having(a=form), {"a": bad}).message.startswith("Invalid arguments: a")


def test_a_value_of_no_allowed_type_is_told_them_all():
    message = refusal(having(a={"anyOf": [TEXT, {"type": "null"}]}), {"a": 1}).message
    assert 'a: the value is not of type "string" or "null"' in message


NAMES = st.sampled_from("ab")
VALUES = st.recursive(
    st.sampled_from([None, True, 0, 1, 1.0, 2.5, "", "a", "ab"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner),
    max_leaves=4,
)
LEAVES = st.sampled_from(
    [
        *({"type": name} for name in ("integer", "number", "string", "object", "array")),
        *({key: 1} for key in ("const", "minimum", "maxLength", "minItems", "maxProperties", "maxContains")),
        *(True, False, {"enum": [[1], {"a": 0}, "a"]}, {"required": ["a"]}, {"uniqueItems": True}, {"pattern": "b"}),
        *({"dependentRequired": {"a": ["b"]}}, {"items": {"$ref": "#"}}, {"properties": {"a": {"$ref": "#"}}}),
    ]
)


def combined(inner):
    one = ["not", "if", "then", "else", "items", "contains", "additionalProperties", "propertyNames"]
    keyword = st.one_of(
        st.tuples(st.sampled_from([*one, "unevaluatedProperties", "unevaluatedItems"]), inner),
        st.tuples(st.sampled_from(["allOf", "anyOf", "oneOf", "prefixItems"]), st.lists(inner, min_size=1, max_size=2)),
        st.tuples(
            st.sampled_from(["properties", "patternProperties", "dependentSchemas"]), st.dictionaries(NAMES, inner)
        ),
    )
    return st.lists(keyword, min_size=1, max_size=3).map(dict)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(combined(st.recursive(LEAVES, combined, max_leaves=4)), st.lists(VALUES, min_size=4, max_size=4))
def test_the_evaluation_agrees_with_the_reference_validator(schema, values):
    root, reference = read_schema(schema, CpuDeadline(1)), jsonschema_rs.validator_for(schema)
    for value in values:
        evaluation = Evaluation(CpuDeadline(1))
        assert evaluation.fits(root, value) == reference.is_valid(value) == (not any(faults(evaluation, root, value)))


def test_older_keywords_keep_their_own_rules():
    both = {"dependencies": {"a": ["b"]}, "dependentRequired": {"a": ["c"]}}
    assert "b is missing; c is missing" in refusal(both, {"a": 1}).message
    leftover = having(a={"contains": TEXT, "unevaluatedItems": False})
    ArgumentCheck(leftover)({"a": ["x"]}, deadline=CpuDeadline(1))
    refusal({**leftover, "$schema": "https://json-schema.org/draft/2019-09/schema"}, {"a": ["x"]})
