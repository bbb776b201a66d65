"""What people post, as a client and a card read it."""

import json

import pytest

from doorward.sources.bots.received import as_words, received_segments
from tests.support import wait_until


def part(kind, /, **data):
    return {"type": kind, "data": data}


def forwarded(name, *segments):
    return {"sender": {"nickname": name}, "message": list(segments)}


CARD = {
    "prompt": "[分享]周报",
    "meta": {"news": {"title": "周报", "desc": "第三期", "jumpUrl": "https://example.com/?k=1"}},
}
INNER = part("forward", id="2", content=[forwarded("Bob", part("text", text="inner"))])
CASES = [
    ([part("file", file="周报.pdf", file_id="abc")], "[file 周报.pdf]"),
    ([part("file", file_name="a.txt")], "[file a.txt]"),
    ([part("file", file="/home/sample/a.txt")], "[file]"),
    ([part("markdown", content="**今晚**发布")], "**今晚**发布"),
    ([part("json", data=json.dumps(CARD))], "[card [分享]周报 - 第三期]"),
    ([part("json", data="{")], "[json]"),
    (
        [part("forward", id="1", content=[forwarded("Alice", part("text", text="hi")), forwarded("李华", INNER)])],
        "[forward 1: Alice: hi | 李华: [forward 2: Bob: inner]]",
    ),
    ([part("at", qq="20003"), part("text", text="12点开会")], "@20003 12点开会"),
    ([part("at", qq="20003"), part("text", text=""), part("text", text=" 好")], "@20003 好"),
]


def test_words_reach_events_messages_history_and_recall_cards(rig):
    bot = rig.bot("main")
    rig.apply(clients={"ai": {}})
    ai, expected = rig.client(), [words for _, words in CASES]
    subscription = ai.ask("subscribe_events")["subscriptionId"]
    ids = [bot.say(20002, segments, group_id=30002) for segments, _ in CASES]
    events = ai.events(subscription, len(CASES))
    assert [event["raw_message"] for event in events] == expected
    assert "example.com" not in str(events)
    assert [ai.data("get_message", message_id=each)["text"] for each in ids] == expected
    assert [row["text"] for row in ai.data("get_message_history", scene_type="group", scene_id=30002)[2:]] == expected
    ai.ask("delete_message", message_id=ids[0])
    wait_until(lambda: [field for field in rig.api.pending()[0]["fields"] if field["text"] == expected[0]])


@pytest.mark.parametrize("width", [1, 2000])
def test_endless_forwards_are_cut(width):
    content = [part("text", text="x")]
    for _ in range(50):
        content = [part("forward", id="1", content=[forwarded("A", *content[:3])] * width)] * width
    assert len(as_words(received_segments(content))) < 30_000


def test_segments_written_as_json_in_a_string_are_read_as_segments(rig):
    bot = rig.bot("main")
    rig.apply()
    ai, group = rig.client(), {"scene_type": "group", "scene_id": 30002}
    segments = [part("at", qq="20002"), part("text", text=" 你好")]
    for message in json.dumps(segments), "[1, 2]", "[]":
        ai.data("send_message", **group, message=message)
    as_sent = [message.segments for message in bot.world.history(group_id=30002)[-3:]]
    assert as_sent == [segments, [part("text", text="[1, 2]")], [part("text", text="[]")]]
    picture = json.dumps([part("image", file="/example/a.jpg")])
    assert ai.call("send_message", **group, message=picture)["error"] == "invalid_arguments"
