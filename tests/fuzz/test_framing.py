"""JSON-RPC lines from a client and from an upstream."""

import asyncio
import json
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic_core import to_json

from doorward.bridge.conversation import Conversation
from doorward.bridge.stand_in import LISTEN, ClientMessage
from doorward.endpoint.jsonrpc import Rejection, decode
from doorward.errors import DaemonUnavailable
from doorward.mcp_compat.wire import edge_fields
from doorward.sources.upstream.connection import stdio
from doorward.sources.upstream.connection.messages import DECODER, LARGEST_PARSED_AT_ONCE, _PiecewiseParser
from tests.fuzz.mutations import changed_json, fuzzing

META = {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}
REQUESTS = [
    {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18"}},
    {"jsonrpc": "2.0", "id": "a", "method": "tools/call", "params": {"name": "x", "arguments": {"a": [1]}}},
    {"jsonrpc": "2.0", "method": LISTEN, "params": {"notifications": {"toolsListChanged": 1}, "_meta": META}, "id": 3},
    {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 3}},
]
REPLIES = [
    {"jsonrpc": "2.0", "id": 1, "result": {"content": [{"type": "text", "text": 'a "😀"\n'}], "count": 2.5}},
    {"jsonrpc": "2.0", "error": {"code": -32602, "message": "No.", "data": {"a": [1]}}, "id": 2},
    {"jsonrpc": "2.0", "method": "notifications/progress", "params": {"progressToken": 1, "progress": 1}},
    {"jsonrpc": "2.0", "id": 4, "method": "ping"},
]


@fuzzing
@given(changed_json(REQUESTS))
def test_a_request_is_read_rightly_or_rejected(line):
    try:
        message = decode(line)
    except Rejection as rejection:
        assert json.loads(rejection.encode(None, None))["error"]["message"]
    else:
        body = json.loads(line)
        assert message == (body.get("id"), body["method"], body.get("params"))
    assert all(type(value) in (str, int) for value in edge_fields(line, line).values())


@fuzzing
@given(changed_json(REQUESTS))
def test_the_bridge_answers_each_request_once_without_a_daemon(line):
    conversation = Conversation(SimpleNamespace(read=list))
    message = ClientMessage.parse(line)
    answers = conversation.answer_unsent(message, DaemonUnavailable("It is not running."))
    is_notification = message is not None and message.id is None
    assert len(answers) == (0 if is_notification else 1)
    for_daemon, for_client = conversation.resume()
    for written in *answers, *for_daemon, *for_client:
        assert written.count(b"\n") == 1 and json.loads(written)["jsonrpc"] == "2.0"


async def messages_in(output):
    async def write_output(line):
        line.encode()

    reader = asyncio.StreamReader()
    reader.feed_data(output)
    reader.feed_eof()
    transport = stdio.StdioTransport("up", None, SimpleNamespace(write_output=write_output))
    transport._output = stdio._lines(reader, 2 * LARGEST_PARSED_AT_ONCE)
    messages = []
    transport.take_result = lambda id, result: messages.append(SimpleNamespace(id=id, result=result))
    async for item in transport:
        messages.append(item.message)
    return messages


@fuzzing
@given(changed_json(REPLIES), st.sampled_from([0, 0, LARGEST_PARSED_AT_ONCE, 3 * LARGEST_PARSED_AT_ONCE]))
def test_an_upstreams_bad_line_does_not_cost_the_next(line, padding):
    output = line[:1] + b" " * padding + line[1:] + b'\n{"jsonrpc":"2.0","id":77,"result":{}}\n'
    *others, last = asyncio.run(messages_in(output))
    assert (last.id, last.result) == (77, {}) and len(others) <= 1
    for request in (each for each in others if hasattr(each, "method") and hasattr(each, "id")):
        assert to_json(request.id)  # its answer must repeat it


@fuzzing
@given(changed_json(REPLIES), st.integers(8050, 8200))
def test_the_parser_of_large_messages_agrees_with_the_library(line, padding):
    def outcome(parse):
        try:
            return parse()
        except (ValueError, RecursionError):
            return "refused"

    data = b"[%b%b]" % (b" " * padding, line)  # so that the parser's window ends inside the line
    assert outcome(_PiecewiseParser(data).parse) == outcome(lambda: DECODER.decode(data.decode(errors="replace")))


@pytest.mark.parametrize("fields", [b'"id":true,"result":{}', rb'"id":"\ud83d","method":"ping"'])
def test_an_upstreams_line_with_an_unusable_id_is_skipped(fields):
    assert asyncio.run(messages_in(b'{"jsonrpc":"2.0",%b}\n' % fields)) == []
