"""A large message is parsed in pieces, with the same result as whole."""

import asyncio
import json

import pytest

from doorward.sources.upstream.connection.messages import MOST_VALUES, ReplyTooLong, parse_large

TEXT = 'a"\\\n😀读\\u' * 20_000
RESULT = {"text": TEXT, "rows": [{"n": n, "tags": [None, 1.5, {}]} for n in range(2000)], "deep": [[[TEXT]], []]}


def parsed(text):
    return asyncio.run(parse_large("up", text.encode()))


@pytest.mark.parametrize("layout", [{}, {"ensure_ascii": False}, {"indent": 1}])
def test_it_is_read_as_the_library_reads_it(layout):
    assert parsed(json.dumps({"id": 1, "result": RESULT}, **layout)) == {"id": 1, "result": RESULT}


@pytest.mark.parametrize("text", ['{"a": [1, 2', '{"a": "b', '{"a": 1} 2', "[" * 100_000, f'["{"a" * 9000}",]', ""])
def test_malformed_json_is_refused(text):
    with pytest.raises(ValueError):
        parsed(text)


def test_too_many_values_are_refused():
    with pytest.raises(ReplyTooLong):
        parsed(json.dumps([[0] * 1000] * (MOST_VALUES // 1000 + 1)))


def test_only_a_result_keeps_its_bulk():
    assert parsed(json.dumps({"method": "notifications/message", "params": RESULT})) == {
        "method": "notifications/message"
    }
    error = parsed(json.dumps({"error": {"code": 1, "message": TEXT, "data": RESULT}}))["error"]
    assert error["code"] == 1 and error["message"].startswith("[truncated]") and "data" not in error
