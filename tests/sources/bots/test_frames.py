"""Whatever a bot sends is read or ignored, and whatever a client sends arrives as it was meant."""

import asyncio
import json
from contextlib import suppress
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic_core import to_json

from doorward.config.model import BotConfig
from doorward.errors import CallFailed, OutcomeUnknown
from doorward.redaction import Redactor
from doorward.signals import Signal
from doorward.sources.bots.bot import Bot
from doorward.sources.bots.cache import BotCache
from doorward.sources.bots.catalog.sending import MESSAGE, outgoing_segments
from doorward.sources.bots.connection import BotConnection
from doorward.sources.bots.dialects.replies import data_of
from doorward.sources.bots.events import BotEventReader
from doorward.sources.bots.received import as_words, received_segments
from doorward.sources.bots.requests import OpenRequestStore
from doorward.sources.bots.transports import frames

seeded = settings(derandomize=True, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck))
REDACTOR = Redactor()
KEYS = st.sampled_from(["type", "data", "text", "id", "qq", "url", "user_id", "nickname", "name", "online", "bots"])
WORDS = st.sampled_from(["group", "private", "text", "at", "reply", "forward", "kick", "ok", "[CQ:at,qq=1]", "\ud83d"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=4,
)
FIELDS = "message_type sub_type message message_id sender user_id group_id operator_id duration time flag comment file"
FRAMES = st.fixed_dictionaries(
    {
        "post_type": st.sampled_from(["message", "notice", "request", None]),
        "notice_type": st.sampled_from(["group_ban", "group_decrease", "group_increase", [], None]),
    },
    optional=dict.fromkeys([*FIELDS.split(), "retcode", "status"], VALUES),
)


def read_frame(raw):
    return asyncio.run(frames.read_frame(raw))


@seeded
@given(st.binary(max_size=40), FRAMES, st.integers(0, 400))
def test_any_frame_is_read_or_ignored(tmp_path, junk, frame, cut):
    config, told = BotConfig(url="ws://127.0.0.1:1"), []
    services = SimpleNamespace(events=Signal(), redactor=REDACTOR, recorder=SimpleNamespace(note=lambda *_, **__: None))
    services.events.listen(told.append)
    connection = BotConnection("main", config, told.append, lambda: None)
    events = BotEventReader(
        Bot("main", config, connection, BotCache(REDACTOR), OpenRequestStore(tmp_path / "unused"), tmp_path), services
    )
    whole = json.dumps(frame).encode()
    for raw in junk, whole, whole[:cut] + junk + whole[cut:]:
        if (read := read_frame(raw)) is not None:
            events.read(read)
            with suppress(CallFailed, OutcomeUnknown):
                data_of("get_status", read)
                assert (read["status"], read["retcode"]) in (("ok", 0), ("async", 1))
    assert to_json([event.data for event in told])


@pytest.mark.parametrize("name", [rb"a\ud83d", b"a\xf0\x9f"])
def test_half_an_emoji_costs_only_itself(name):
    assert read_frame(b'{"nickname": "%b", "user_id": 7400000000000000123}' % name)["user_id"] == 7400000000000000123


def test_deep_nesting_is_ignored():
    assert read_frame(b'{"a":' * 100_000) is None


PIECES = st.lists(st.sampled_from(["[", "C", "Q:", "at,qq=1", "]", "&#91;", "&", ",", "好"]), max_size=5).map("".join)
SEGMENTS = st.one_of(
    st.builds(lambda text: {"type": "text", "data": {"text": text}}, PIECES),
    st.builds(lambda user: {"type": "at", "data": {"qq": f"u{user}"}}, PIECES),
)


@seeded
@given(st.lists(SEGMENTS, min_size=1, max_size=4))
def test_a_message_survives_its_canonical_text(segments):
    def atoms(parts):
        return [atom for part in parts for atom in (part["data"]["text"] if part["type"] == "text" else [part])]

    try:
        canonical = MESSAGE.read(segments, BotConfig(protocol=12))
    except ValueError:
        assert not atoms(segments) or "[CQ:" in "".join(atom for atom in atoms(segments) if isinstance(atom, str))
    else:
        assert atoms(outgoing_segments(canonical)) == atoms(segments)


@pytest.mark.parametrize("padding", range(4))
def test_only_values_count_towards_the_limit_and_not_what_people_write(padding):
    text = "x" * padding + '\\",[{' * frames.MOST_VALUES
    assert read_frame(json.dumps({"text": text, "name": "a\ud83d"}).encode()) == {"text": text, "name": "a?"}
    with pytest.raises(frames.TooManyValues):
        read_frame(json.dumps({"text": text, "rows": [0] * frames.MOST_VALUES}).encode())


@pytest.mark.parametrize(
    "content", ["[CQ:at,qq=1]" * 5000, [{"type": "at", "data": {"qq": "1"}}] * 5000], ids=["string", "list"]
)
def test_an_endless_message_is_cut_and_says_so(content):
    assert as_words(received_segments(content)) == "@1 " * 1000 + "[truncated]"
