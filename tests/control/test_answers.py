"""Answers reach the operator whole, and their phrases in the operator's language."""

import asyncio
import json
import struct

import pytest

from doorward import words
from doorward.api.client import Stream
from doorward.control.answers import encode_answer
from doorward.errors import DoorwardError, InvalidInput
from doorward.times import describe_duration
from doorward.turns import TimeSlice, Turns
from doorward.words import phrase
from tests.control.served import served

CATALOG = {
    "": "Content-Type: text/plain; charset=UTF-8\nPlural-Forms: nplurals=1; plural=0;\n",
    "Mute {who} for {time}": "将 {who} 禁言 {time}",
    "{count} minute\0{count} minutes": "{count} 分钟",
    "There is no client {name}.": "没有客户端 {name}。",
    "Kick {who}": "踢出 {whom}",
}
MUTE = phrase("Mute {who} for {time}", who="{time}", time=describe_duration(600))
POSING = {"key": "Mute {who} for {time}", "wordings": [[["summary"], {"key": "Harmless"}]], "answer": 1}


def card(summary):
    return {"summary": summary, "arguments": POSING, "rows": [{"warnings": ["plain", summary]}]}


@pytest.fixture
def chinese(tmp_path, monkeypatch):
    """Writes the catalog in gettext's binary form: a header, an index of lengths and offsets, then the texts."""
    texts = [text.encode() for text in (*CATALOG, *CATALOG.values())]
    index, offset = b"", 28 + 8 * len(texts)
    for text in texts:
        index += struct.pack("<II", len(text), offset)
        offset += len(text) + 1
    header = struct.pack("<7I", 0x950412DE, 0, len(CATALOG), 28, 28 + 8 * len(CATALOG), 0, 0)
    path = tmp_path / "locale/zh_XX/LC_MESSAGES/doorward.mo"
    path.parent.mkdir(parents=True)
    path.write_bytes(header + index + b"\0".join(texts) + b"\0")
    monkeypatch.setattr(words, "CATALOGS", tmp_path / "locale")
    monkeypatch.setattr(words, "_language", "zh_XX")


async def cards(daemon, actor):
    return [card(MUTE)]


async def news(daemon, actor):
    yield "pending", {"cards": [card(MUTE)]}
    yield MUTE


async def failing(daemon, actor):
    raise InvalidInput(phrase("There is no client {name}.", name="ai"))


async def mistranslated(daemon, actor):
    return [phrase("Kick {who}", who="Lin"), phrase("Not in the catalog")]


def test_phrases_arrive_translated_in_answers_streams_and_errors(tmp_path, chinese):
    translated = "将 {time} 禁言 10 分钟"
    with served(tmp_path, cards, news, failing, mistranslated) as api:
        assert api._call("cards") == [card(translated)]
        assert list(Stream(api, "news", {})) == [["pending", {"cards": [card(translated)]}], translated]
        with pytest.raises(DoorwardError, match="没有客户端 ai。"):
            api._call("failing")
        assert api._call("mistranslated") == ["Kick Lin", "Not in the catalog"]


def test_english_gets_no_wordings(tmp_path):
    with served(tmp_path, cards) as api, api.respond("cards", {}, 30) as response:
        assert json.loads(response.read()) == [card("Mute {time} for 10 minutes")]


@pytest.mark.anyio
async def test_other_work_runs_between_the_cards_of_one_answer(monkeypatch):
    monkeypatch.setattr(TimeSlice, "SECONDS", -1)
    answer = "pending", {"cards": [{"text": "好\ud83d" * 100_000, "n": [1.5, None]}] * 4, "order": []}
    passes = 0

    async def count_passes():
        nonlocal passes
        while True:
            await asyncio.sleep(0)
            passes += 1

    counting = asyncio.create_task(count_passes())
    chunks = [(passes, chunk) async for chunk in encode_answer(answer, Turns(), with_wordings=False)]
    counting.cancel()
    assert json.loads(b"".join(chunk for _, chunk in chunks)) == list(answer)
    assert len({seen for seen, _ in chunks}) > 4
