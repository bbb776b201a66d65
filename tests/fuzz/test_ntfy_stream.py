"""What an ntfy server sends on the topic of the replies."""

import asyncio
import json
from types import SimpleNamespace

import httpx2
from hypothesis import example, given
from hypothesis import strategies as st

from doorward.control.phone.commands import read_command
from doorward.control.phone.ntfy import NtfyChannel, NtfyTopics
from tests.fuzz.mutations import changed_json, fuzzing

NOW = 1_800_000_000
OPENED = {"id": "a", "time": NOW, "event": "open", "topic": "replies"}
PRESSED = {"id": "b", "time": NOW, "event": "message", "topic": "replies", "message": "y DWK" + "0A" * 16}
LAST = PRESSED | {"id": "last", "message": "lock"}
EVENTS = [OPENED, PRESSED, {"id": "c", "time": NOW, "event": "keepalive"}]


@fuzzing
@given(st.lists(changed_json(EVENTS), min_size=1, max_size=3), st.sampled_from([1, 7, 1 << 16]))
@example([b"[" * 5000], 1 << 16)
@example([json.dumps(PRESSED | {"time": 10**30}).encode()], 1 << 16)
def test_replies_are_heard_again_after_any_stream(monkeypatch, caplog, lines, chunk_size):
    streams = [[json.dumps(OPENED).encode(), *lines], [json.dumps(each).encode() for each in (OPENED, LAST)]]
    heard, sleep = [], asyncio.sleep

    async def chunks(body):
        for start in range(0, len(body), chunk_size):
            yield body[start : start + chunk_size]

    def serve(request):
        if not streams or not 0 <= int(request.url.params.get("since", 0)) < 2**63:
            return httpx2.Response(400)
        return httpx2.Response(200, content=chunks(b"\n".join(streams.pop(0)) + b"\n"))

    async def client(with_token):
        return httpx2.AsyncClient(transport=httpx2.MockTransport(serve))

    async def listen():
        channel = NtfyChannel(
            NtfyTopics("http://127.0.0.1", "cards", "replies"), None, None, SimpleNamespace(secrets=0)
        )
        channel._client = client
        listening = asyncio.create_task(channel.listen(lambda reply: heard.append(read_command(reply.text))))
        async with asyncio.timeout(10):
            while read_command("lock") not in heard and not listening.done():
                await sleep(0)
        assert listening.cancel(), listening.exception()

    with monkeypatch.context() as patches:
        patches.setattr(asyncio, "sleep", lambda seconds: sleep(0))  # the pause before it connects again
        asyncio.run(listen())
    assert not caplog.records
