"""A large HTTP reply goes past the SDK as a stand-in, and comes out whole."""

import gzip
import json

import httpx2
import pytest
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

from doorward.sources.upstream.connection.large_bodies import LargeResults, ShortenedBody

pytestmark = pytest.mark.anyio

RESULT = {"content": [{"type": "text", "text": "读书\n" * 50_000}]}
REPLY = json.dumps({"jsonrpc": "2.0", "id": 7, "result": RESULT}, indent=1).encode()
EVENT = b": hello\r\n\r\nid: 3\r\ndata: " + REPLY.replace(b"\n", b"\r\ndata: ") + b"\r\n\r\n"


@pytest.mark.parametrize(
    ("headers", "body", "before"),
    [
        ({}, REPLY, b""),
        ({"content-encoding": "gzip"}, gzip.compress(REPLY), b""),
        ({"content-type": "text/event-stream"}, EVENT, b": hello\r\n\r\nid: 3\r\ndata: "),
    ],
    ids=["json", "gzip", "event"],
)
async def test_the_result_is_put_back(headers, body, before):
    async def chunks():
        for start in range(0, len(body), 999):
            yield body[start : start + 999]

    results = LargeResults("up")
    response = httpx2.Response(200, headers=headers, content=chunks())
    short = b"".join([chunk async for chunk in ShortenedBody(response, results)])
    assert short.startswith(before) and len(short) < 200
    item = SessionMessage(jsonrpc_message_adapter.validate_json(short.removeprefix(before)))
    results.put_back(item)
    assert (item.message.id, item.message.result) == (7, RESULT)
