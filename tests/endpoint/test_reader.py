"""Large messages: how much one may hold, and how they share the event loop."""

import asyncio
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doorward.endpoint import jsonrpc
from doorward.endpoint.reader import MessageReader
from doorward.gate.caller import Caller
from tests.endpoint.wire import VERSIONS, Bridge, Http, call, cancel, request

TEXT = st.text('"\\,[]{}a好', max_size=6)
VALUES = st.recursive(st.none() | TEXT, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=30)


def values_within(value):
    if isinstance(value, dict):
        value = list(value.values())
    return sum(1 + values_within(each) for each in value) if isinstance(value, list) else 0


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(VALUES, min_size=2), st.sampled_from([None, 1]))
def test_values_are_counted_as_a_parser_would(value, indent):
    data, count = json.dumps(value, indent=indent).encode(), values_within(value)
    with pytest.MonkeyPatch.context() as patch:
        for limit in count - 1, count:
            patch.setattr(jsonrpc, "_MOST_VALUES", limit)
            assert jsonrpc._has_too_many_values(data) == (count > limit)


@pytest.mark.parametrize("version", VERSIONS)
def test_too_many_values_are_refused_but_not_json_inside_a_text(scene, version):
    many = [[]] * 60_000
    with Http(scene.daemon, version) as http:
        sent = http.call("get_status", {"filter": many}, id=7)
        assert (sent.status, (refusal := sent.json())["id"]) == (413, 7)
        assert "50,000 values" in refusal["error"]["message"]
        result = http.call("get_status", {"filter": json.dumps(many)}).json()["result"]
        assert result["structuredContent"]["error"] == "invalid_arguments"


def test_the_bridge_refuses_too_many_values_and_goes_on(scene):
    with Bridge(scene.daemon) as bridge:
        assert "50,000 values" in bridge.ask(call("get_status", {"filter": [0] * 60_000}))["error"]["message"]
        assert not bridge.ask(call("get_status"))["result"]["isError"]


@pytest.mark.anyio
async def test_large_messages_take_turns_and_a_cancel_does_not_overtake_its_request():
    reader, read = MessageReader(), []

    async def arrive(client, label, message):
        await reader.read(Caller(client, "http"), json.dumps(message).encode())
        read.append(label)

    large = request("ping", {"text": "x" * 100_000})
    await asyncio.gather(
        *(arrive("busy", "large", large) for _ in range(32)),
        arrive("busy", "cancel", cancel(large)),
        arrive("busy", "small", request("ping")),
        arrive("other", "other's", large),
    )
    assert read[0] == "small"
    assert read.index("other's") <= 2
    assert read[-1] == "cancel"
