"""Events, replies and CQ codes from OneBot 11 and 12."""

import asyncio
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic_core import to_json

from doorward.config.model import BotConfig
from doorward.errors import DoorwardError
from doorward.redaction import Redactor
from doorward.signals import Signal
from doorward.sources.bots.bot import Bot
from doorward.sources.bots.cache import BotCache
from doorward.sources.bots.connection import BotConnection
from doorward.sources.bots.dialects import dialects_of
from doorward.sources.bots.events import BotEventReader
from doorward.sources.bots.messages import Chat, escape_cq, segment
from doorward.sources.bots.received import as_words, received_segments
from doorward.sources.bots.requests import OpenRequestStore
from doorward.sources.bots.transports.frames import read_frame
from tests.fuzz.mutations import changed_json, changed_texts, fuzzing

REDACTOR = Redactor()
CQ_TEXT = '[CQ:reply,id=5][CQ:at,qq=1] a&amp;b[CQ:file,file=a.txt][CQ:json,data={"prompt":"p"&#44;"meta":{}}]'
NODE = {"type": "node", "data": {"nickname": "Bo", "content": [segment("text", text="hi")]}}
SEGMENTS = [segment("image", url="http://a/b"), segment("json", data='{"prompt":"p"}')]
SEGMENTS += [{"type": "forward", "data": {"id": "f", "content": [NODE]}}]
IN_GROUP = {"time": 1, "self_id": 1, "group_id": 3, "user_id": 2}
SELF = {"platform": "qq", "user_id": "1"}
IN_CHANNEL = {"id": "e", "time": 1.5, "self": SELF, "guild_id": "g", "channel_id": "c", "user_id": "2"}
SEGMENTS_12 = [segment("mention", user_id="1"), segment("reply", message_id="4"), segment("text", text="hi")]
EVENTS = {
    11: [
        {"post_type": "message", "message_type": "group", "message_id": 5, "message": SEGMENTS, **IN_GROUP},
        {"post_type": "message", "message_type": "private", "message": CQ_TEXT, "sender": {"nickname": "A"}},
        {"post_type": "notice", "notice_type": "group_ban", "duration": 60, "operator_id": 4, **IN_GROUP},
        {"post_type": "request", "request_type": "group", "sub_type": "add", "flag": "f", "comment": "c", **IN_GROUP},
        {"post_type": "meta_event", "meta_event_type": "heartbeat", "interval": 5000, "status": {"online": True}},
    ],
    12: [
        {"type": "message", "detail_type": "channel", "message_id": "5", "message": SEGMENTS_12, **IN_CHANNEL},
        {"type": "notice", "detail_type": "channel_message_delete", "sub_type": "delete", **IN_CHANNEL},
        {"type": "meta", "detail_type": "heartbeat", "interval": 5000},
        {"type": "meta", "detail_type": "status_update", "status": {"bots": [{"self": SELF, "online": True}]}},
    ],
}
REQUEST = {"request_id": 1_700_000_000_000_000, "checked": False, "requester_uin": 2, "group_id": 3, "flag": "1:3:u"}
DATA = [
    {"messages": [{"message_id": 1, "message_seq": 7, "real_seq": "7", "time": 1}, {"message_seq": "8"}]},
    {"join_requests": [REQUEST]},
    [REQUEST],
    [{"uin": "2", "nick": "A", "shutUpTime": "60", "shut_up_time": 60}],
]
REPLIES = [{"status": "ok", "retcode": 0, "data": data} for data in DATA]
REPLIES.append({"status": "failed", "retcode": 200, "wording": "timeout"})


@pytest.mark.parametrize("protocol", EVENTS)
@fuzzing
@given(st.data())
def test_an_event_is_read_or_ignored(tmp_path, protocol, data):
    async def hear(frame):
        config, told = BotConfig(url="ws://127.0.0.1:1", protocol=protocol), []
        recorder = SimpleNamespace(note=lambda *summary, **fields: told.append((summary, fields)))
        services = SimpleNamespace(events=Signal(), redactor=REDACTOR, recorder=recorder)
        services.events.listen(lambda event: told.append(event.data))
        connection = BotConnection("main", config, lambda event: reader.read(event), lambda: None)
        connection._session = object()  # OneBot 12's events wait for a link
        bot = Bot("main", config, connection, BotCache(REDACTOR), OpenRequestStore(tmp_path / "unused"), tmp_path)
        reader = BotEventReader(bot, services)
        event = await read_frame(frame)
        if event is not None:
            connection._on_event(event)
        return told

    assert to_json(asyncio.run(hear(data.draw(changed_json(EVENTS[protocol])))))


@fuzzing
@given(changed_json(REPLIES), st.sampled_from(dialects_of(11)))
def test_a_reply_is_read_or_its_fault_is_named(frame, dialect):
    async def read_in_every_way():
        reply = await read_frame(frame) or {}

        async def send(action, params):
            return dialect.read_reply(action, reply)

        for reading in (
            lambda: dialect.fetch_history(send, Chat("group", "3"), None, 20),
            lambda: dialect.check_requests(send, []),
            lambda: dialect.fetch_mutes(send, "3"),
        ):
            try:
                assert await reading() is not None
            except DoorwardError as error:
                assert error.message.encode()

    asyncio.run(read_in_every_way())


@fuzzing
@given(changed_texts(CQ_TEXT, ["", "[", "]", ",", "=", "&", "&#91;", "&amp;", "[CQ:", "[CQ:forward,content=", "\n"]))
def test_any_cq_string_is_read_and_an_escaped_one_stays_text(text):
    assert to_json(as_words(received_segments(text)))
    assert received_segments(f"a{escape_cq(text)}") == [segment("text", text=f"a{text}")]
    assert as_words(received_segments(f"[CQ:at,qq={escape_cq(text)}]")) == f"@{text}"


def test_an_endless_sequence_number_leaves_history_in_order_of_time():
    older, newer = {"time": 1, "real_seq": "9" * 5000}, {"time": 2, "real_seq": "8"}

    async def send(action, params):
        return {"messages": [newer, older]}

    assert asyncio.run(dialects_of(11)[0].fetch_history(send, Chat("group", "3"), None, 20)) == [older, newer]
