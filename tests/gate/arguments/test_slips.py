"""Slips that lose nothing are read as meant. Everything else is left for the check to refuse."""

import pytest

from doorward.errors import InvalidArguments
from doorward.gate.arguments import ArgumentCheck

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
ROW = {"type": "object", "properties": {"id": NUMBER, "note": TEXT}, "required": ["id"]}
CHECK = ArgumentCheck(
    {
        "properties": {
            "count": NUMBER,
            "ratio": {"type": "number"},
            "all": {"type": "boolean"},
            "text": TEXT,
            "either": {"type": ["string", "integer", "null"]},
            "anything": {},
            "tags": {"type": "array", "items": TEXT},
            "rows": {"anyOf": [{"type": "array", "items": ROW}, {"type": "null"}]},
            "labels": {"type": "object", "additionalProperties": TEXT},
        },
        "additionalProperties": False,
    }
)
UNTOUCHED = {"text": "42", "either": "42", "anything": None}


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ({"count": None}, {}),
        ({"count": "42", "ratio": "0.10", "all": "false"}, {"count": 42, "ratio": 0.1, "all": False}),
        ({"tags": '["a", "\\u8bfb"]'}, {"tags": ["a", "读"]}),
        ({"rows": '[{"id": "1", "note": null}]'}, {"rows": [{"id": 1}]}),
        ({"rows": None, "tags": None}, {"rows": None}),
    ],
)
def test_a_slip_is_read_as_meant_and_what_fits_is_left_alone(given, meant):
    arguments = given | UNTOUCHED
    assert CHECK.as_meant(arguments) == meant | UNTOUCHED
    assert arguments == given | UNTOUCHED


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("count", text) for text in ("three", "007", "4.5", "", "null", "9007199254740993", "true")),
        *(("ratio", text) for text in ("NaN", "1e400", "0.12345678901234567890123")),
        *(("tags", text) for text in ("a", '["\\ud83d"]', '["\\u0061"]', '["\\u002b"]', "[" * 5000, "[1]")),
        ("tags", [None]),
        ("text", 42),
        ("rows", [{"id": None}]),
        ("labels", {"a": None}),
        ("labels", '{"a": "1", "a": "2"}'),
        ("other", None),
    ],
    ids=lambda value: str(value)[:20],
)
def test_anything_else_is_refused_by_name(name, value):
    with pytest.raises(InvalidArguments, match=f"Invalid arguments: {name}"):
        CHECK(CHECK.as_meant({name: value}))


def test_a_slip_is_read_even_if_the_rest_is_too_long_to_look_through():
    tags = ["a"] * 200_000
    assert CHECK.as_meant({"count": "1", "tags": tags}) == {"count": 1, "tags": tags}
