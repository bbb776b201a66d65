"""Arguments and results that are too large for the event loop get the same verdicts as small ones."""

import json

import pytest

from tests.sources.upstream.rough import Rough, serve, text, tool

pytestmark = pytest.mark.anyio

ROWS = {"type": "array", "items": {"type": "object", "properties": {"n": {"type": "integer"}}}}


async def test_long_arguments_are_checked_before_a_card_or_a_call(daemon, tmp_path):
    schema = {"type": "object", "properties": {"rows": ROWS, "do": {}, "value": {}}}
    rough = Rough(tmp_path / "one", tool("look", inputSchema=schema), tool("change", inputSchema=schema))
    serve(daemon, up=rough.config())
    rows = [{"n": n} for n in range(20_000)]
    async with daemon.client() as client:
        wrong = await client.call_tool("up__change", {"rows": [*rows, {"n": "x"}]})
        assert 'rows.20000.n: the value is not of type "integer"' in wrong.structured_content["message"]
        marked = await client.call_tool("up__change", {"rows": rows, "value": "[truncated]"})
        assert marked.structured_content["error"] == "holds_mark"
        assert not rough.calls
        assert text(await client.call_tool("up__look", {"rows": rows, "do": "say", "value": "fine"})) == "fine"


async def test_a_bad_block_is_found_anywhere_in_a_long_result(daemon, rough):
    serve(daemon, up=rough.config())
    reply = {"content": [*[{"type": "text", "text": "word " * 40}] * 1000, {"type": "image"}]}
    async with daemon.client() as client:
        result = await client.call_tool("up__look", {"do": "reply", "value": json.dumps(reply)})
    assert "not a valid MCP result" in result.structured_content["message"]
