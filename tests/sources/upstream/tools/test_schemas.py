"""Schemas are enforced exactly, and published plainly."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doorward.errors import InvalidArguments
from doorward.gate.arguments import ArgumentCheck, CpuDeadline
from doorward.sources.upstream.tools.input_schema import InputSchema

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
TREE = {"type": "object", "properties": {"name": TEXT, "children": {"type": "array", "items": {"$ref": "#/$defs/t"}}}}
DRAFT_4, DRAFT_7 = (f"http://json-schema.org/draft-0{number}/schema#" for number in (4, 7))
EITHER = [{"properties": {"id": NUMBER}, "required": ["id"]}, {"properties": {"name": TEXT}, "required": ["name"]}]
# Each has arguments that pass, and arguments that do not.
CASES = [
    (None, {}, {"a": 1}),
    ({"type": "object", "properties": None, "required": None}, {}, {"a": 1}),
    ({"$schema": DRAFT_4, "properties": {"a": {**NUMBER, "minimum": 0, "exclusiveMinimum": True}}}, {"a": 1}, {"a": 0}),
    ({"type": "object", "oneOf": EITHER}, {"id": 1}, {"id": 1, "name": "a"}),
    ({"allOf": EITHER}, {"id": 1, "name": "a"}, {"id": 1, "name": "a", "debug": True}),
    ({"properties": {"t": {"$ref": "#/$defs/t"}}, "$defs": {"t": TREE}}, {"t": {"children": [{}]}}, {"t": {"name": 1}}),
    ({"$schema": DRAFT_7, "$ref": "#/definitions/a", "definitions": {"a": EITHER[0]}}, {"id": 1}, {"id": 1, "b": 2}),
    ({"properties": {"a": {"type": ["string", "null"]}, "b": {"type": "array"}}}, {"a": None, "b": [1]}, {"a": 1}),
    ({"properties": {"a": {"prefixItems": [TEXT, NUMBER]}, "b": True}}, {"a": ["x", 1], "b": {}}, {"a": [1]}),
    ({"properties": {"a": {"type": "object", "anyOf": EITHER}}}, {"a": {"id": 1}}, {"a": {}}),
    ({"additionalProperties": NUMBER}, {"any": 1}, {"any": "a"}),
    ({"patternProperties": {"^x": NUMBER}}, {"x1": 1}, {"x1": "a"}),
    ({"properties": {"a": {"$ref": "#"}}}, {"a": {"a": {}}}, {"a": {"b": 1}}),
    ({"allOf": [{"properties": {"a": NUMBER}}, {"properties": {"a": {"minimum": 1}}}]}, {"a": 1}, {"a": 0}),
    ({"properties": {"a": {"items": EITHER[0]}}}, {"a": [{"id": 1}]}, {"a": [{"id": 1, "debug": 1}]}),
    ({"properties": {"a": {"allOf": EITHER}}}, {"a": {"id": 1, "name": "a"}}, {"a": {"id": 1, "name": "a", "b": 1}}),
    ({"additionalProperties": EITHER[0]}, {"any": {"id": 1}}, {"any": {"id": 1, "debug": 1}}),
    (
        {"properties": {"t": {"anyOf": [{"$ref": "#/$defs/t"}, {"type": "null"}]}}, "$defs": {"t": TREE}},
        {"t": {"children": [{"name": "a"}]}},
        {"t": {"children": [{"nmae": "a"}]}},
    ),
]


def accepted(schema, arguments):
    schema.check(schema.as_sent(arguments), CpuDeadline(2))
    return schema.as_sent(arguments)


def assert_plain(node):
    assert not node.keys() & {"$ref", "$defs", "allOf", "oneOf"}
    assert ("anyOf" in node) != isinstance(node.get("type"), str)
    assert node.get("type") != "array" or "items" in node
    for child in (*node.get("anyOf", ()), *node.get("properties", {}).values(), *filter(None, [node.get("items")])):
        assert_plain(child)


@pytest.mark.parametrize(("schema", "good", "bad"), CASES)
def test_the_exact_schema_decides_and_the_plain_one_agrees(schema, good, bad):
    checked = InputSchema(schema)
    published = checked.published(str)
    assert accepted(checked, good) == good
    with pytest.raises(InvalidArguments):
        accepted(checked, bad)
    assert published["type"] == "object"
    assert_plain(published)
    ArgumentCheck(published)(good)


def test_a_plain_schema_is_published_as_it_is():
    properties = {"description": {**TEXT, "description": "Why."}, "size": {**NUMBER, "maximum": 7, "default": 1}}
    schema = {"type": "object", "properties": properties, "required": ["size"], "additionalProperties": False}
    assert InputSchema(schema).published(str) == schema


def test_references_that_fan_out_stay_small():
    levels = {str(n): {"properties": dict.fromkeys("abcd", {"$ref": f"#/$defs/{n + 1}"})} for n in range(20)}  # noqa: RUF024
    schema = {"$ref": "#/$defs/0", "$defs": {**levels, "20": TEXT}}
    assert len(json.dumps(InputSchema(schema).published(str))) < 500_000


@pytest.mark.parametrize(
    "form",
    [
        {"type": "object", "properties": {}},
        {**EITHER[0], "additionalProperties": True},
        {**EITHER[0], "patternProperties": {"^o": NUMBER}},
        {**EITHER[0], "if": {"required": ["id"]}, "then": {"properties": {"other": NUMBER}}},
        {**EITHER[0], "dependentRequired": {"id": ["other"]}},
        {"anyOf": [EITHER[0], {"type": "object"}]},
    ],
)
def test_a_nested_object_that_may_take_other_names_stays_open(form):
    arguments = {"a": {"id": 1, "other": 2}}
    assert accepted(InputSchema({"properties": {"a": form}}), arguments) == arguments


def test_alternatives_that_multiply_are_published_less_deep():
    schema = {**TEXT, "description": "word " * 1000}
    for _ in range(30):
        schema = {"properties": {"a": schema, "b": TEXT}, "anyOf": [{"required": ["a"]}, {"required": ["b"]}]}
    checked = InputSchema(schema)
    published = checked.published(str)
    assert_plain(published)
    assert list(published["properties"]) == ["a", "b"] and len(json.dumps(published)) < 500_000
    with pytest.raises(InvalidArguments):
        accepted(checked, {"a": {}})


def keywords(inner):
    several = st.lists(inner, min_size=1, max_size=2)
    named = st.dictionaries(st.sampled_from(["a", "title", "confirm_token"]), inner, max_size=2)
    kinds = st.sampled_from(["object", "array", "string", ["string", "null"]])
    return st.fixed_dictionaries(
        {},
        optional={
            **dict.fromkeys(["anyOf", "oneOf", "allOf", "prefixItems"], several),
            **dict.fromkeys(["items", "additionalProperties", "then"], inner),
            "properties": named,
            "type": kinds,
        },
    )


LEAVES = st.sampled_from([True, False, {}, TEXT, {"enum": [1, "a", None]}, {"$ref": "#"}, {"$ref": "#/$defs/t"}])


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(keywords(st.recursive(LEAVES, keywords, max_leaves=3)))
def test_any_schema_is_published_plainly(schema):
    published = InputSchema({**schema, "type": "object", "$defs": {"t": TREE}}).published(str)
    assert_plain(published)
    assert "confirm_token" not in published["properties"]
    ArgumentCheck(published)


def test_parameters_show_names_types_and_defaults_through_references():
    flag = {"type": "boolean", "default": True}
    schema = InputSchema({"allOf": [{"properties": {"all": {"$ref": "#/$defs/f"}}}, EITHER[0]], "$defs": {"f": flag}})
    assert schema.parameters == {"all": flag, "id": NUMBER}
    assert not schema.takes_undeclared
    assert InputSchema({"properties": {"all": flag}, "additionalProperties": True}).takes_undeclared


DRAFT_2020 = "https://json-schema.org/draft/2020-12/schema"
ABOVE_ZERO = {**NUMBER, "minimum": 0, "exclusiveMinimum": True}
NOWHERE = {"$ref": "#/nowhere"}


@pytest.mark.parametrize(
    ("label", "form", "good", "bad", "unchecked"),
    [
        (None, {**TEXT, "required": True}, "a", 1, ["required"]),
        (None, ABOVE_ZERO, 5, 0, []),
        (DRAFT_2020, ABOVE_ZERO, 5, 0, []),
        (DRAFT_4, {**NUMBER, "exclusiveMinimum": 0}, 5, 0, []),
        ("https://example.org/own-draft", NUMBER, 5, "a", []),
        (None, {"type": "array", "items": [TEXT, NUMBER]}, ["a", 1], [1], []),
        (None, {"type": "object", "properties": {"b": TEXT}, "required": None}, {}, {"b": 1}, []),
        (None, {"properties": {"b": {**TEXT, "default": "x"}, "c": {}}, "required": ["b", "c"]}, {"c": 1}, {}, []),
        (None, {**NOWHERE, "type": "object"}, {"any": 1}, 1, ["$ref"]),
        (None, {"$ref": "http://127.0.0.1:9/schema", "maxLength": 1}, "a", "ab", ["$ref"]),
        (None, {"oneOf": [{**NOWHERE, **TEXT}, TEXT]}, "a", 1, ["oneOf/0/$ref", "oneOf"]),
        (None, {**TEXT, "not": {"pattern": "("}}, "a", 1, ["not/pattern", "not"]),
        (None, {"type": "int", "minimum": "1", "maximum": 5}, 0, 6, ["type", "minimum"]),
        (None, {"type": "object", "properties": {"b": "string"}}, {"b": 1}, {"c": 1}, ["properties/b"]),
        (None, {**TEXT, "pattern": "^[[:alpha:]]+$"}, "abc", 1, ["pattern"]),
        (None, {**TEXT, "nullable": True}, None, 1, []),
        (None, {**TEXT, "x-mcp-header": "no spaces"}, "a", 1, ["x-mcp-header"]),
        (DRAFT_7, {**TEXT, "format": "uri"}, "https://example.org/读书", 1, []),
        (None, {**TEXT, "pattern": r"^\w+$"}, "读书", "a b", []),
        (None, {**TEXT, "pattern": r"^\W+$"}, "读书", "ab", []),
    ],
)
def test_a_fault_in_a_schema_costs_only_its_own_part(label, form, good, bad, unchecked):
    schema = InputSchema({"$schema": label, "type": "object", "properties": {"a": form}})
    assert accepted(schema, {"a": good}) == {"a": good}
    for arguments in {"a": bad}, {"a": good, "other": 1}:
        with pytest.raises(InvalidArguments):
            accepted(schema, arguments)
    assert schema.unchecked == [f"properties/a/{place}" for place in unchecked]
    assert_plain(schema.published(str))


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.recursive(
        st.sampled_from([None, True, -1, 1.5, "", "#/a", "object"]),
        lambda inner: (
            st.lists(inner, max_size=2)
            | st.dictionaries(
                st.sampled_from(["properties", "items", "type", "$ref", "$id", "$schema", "enum", "anyOf", "a"]), inner
            )
        ),
        max_leaves=8,
    )
)
def test_no_json_costs_the_tool(form):
    for schema in form, {"properties": {"a": form}}:
        ArgumentCheck(InputSchema(schema).published(str))
