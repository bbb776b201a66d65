"""Files that are masked and written back, with their marks whole or damaged."""

import asyncio

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from doorward.errors import Refusal
from tests.fuzz.mutations import changed_texts, fuzzing
from tests.sources.upstream.marks.test_properties import ENV, FORMS, MARK, SECRETS, MarkedFiles

FILES = [ENV, *(form.format(SECRETS[0]) for form in FORMS)]
PIECES = ["", " ", "\n", "\r\n", "\0", '"', "'", "\\", "[", "]", ":", "=", "0", "F", "%3A", "\u200b", "：", "好😀"]


@fuzzing
@given(st.sampled_from(FILES).flatmap(lambda text: changed_texts(text, PIECES + FILES)))
def test_a_damaged_file_is_written_back_as_it_was(original):
    async def read_and_write_back():
        server = MarkedFiles({"/a": original})
        await server.call("write", {"path": "/a", "content": await server.call("read", {"path": "/a"})})
        return server.files["/a"]

    assert asyncio.run(read_and_write_back()) == original


@fuzzing
@given(st.data(), st.integers(0, 3))
def test_a_damaged_mark_is_refused(data, which):
    server = MarkedFiles({"/a": ENV})
    shown = asyncio.run(server.call("read", {"path": "/a"}))
    mark = MARK.findall(shown)[which]
    place = data.draw(st.integers(0, len(mark) - 1))
    damaged = mark[:place] + data.draw(st.sampled_from(PIECES)) + mark[place + data.draw(st.integers(0, 1)) :]
    content = shown.replace(mark, damaged)
    assume(mark not in content)
    with pytest.raises(Refusal) as refusal:
        asyncio.run(server.call("write", {"path": "/a", "content": content}))
    assert refusal.value.code == "holds_mark" and server.files["/a"] == ENV


@pytest.mark.parametrize("start", ["[EDACTED:", "[redacted:", "[REDACTED: ", "[REDACTED：", "[已隐藏:"])
def test_a_mark_with_changed_words_is_known_by_its_tag(start):
    server = MarkedFiles({"/a": "HOST=10.0.0.5\n"})
    content = asyncio.run(server.call("read", {"path": "/a"})).replace("[REDACTED:", start)
    with pytest.raises(Refusal, match="a changed mark"):
        asyncio.run(server.call("write", {"path": "/a", "content": content}))


def test_other_hex_digits_are_not_taken_for_a_tag():
    server = MarkedFiles({"/a": ENV})
    content = asyncio.run(server.call("read", {"path": "/a"})) + "[commit:0123456789ab]"
    asyncio.run(server.call("write", {"path": "/a", "content": content}))
    assert server.files["/a"] == ENV + "[commit:0123456789ab]"


def test_a_short_secret_that_is_put_back_leaves_the_result_valid():
    server = MarkedFiles({"/a": "password=t"})
    content = asyncio.run(server.call("read", {"path": "/a"}))
    assert asyncio.run(server.call("write", {"path": "/a", "content": content})).startswith(content)
    assert server.files["/a"] == "password=t" != content
