"""Laying text out in pieces loses and repeats nothing."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doorward_tui.console.cards import field_lines
from doorward_tui.console.toolkit.document import paragraphs, stack, walk, wrapped
from doorward_tui.console.toolkit.lines import Span, wrap
from doorward_tui.console.toolkit.scrolling import Pager
from doorward_tui.text.sanitiser import one_line

runs = st.tuples(st.sampled_from(["a", "\n", "b ", "长", "\x1b", "+c\n"]), st.sampled_from([1, 2, 511, 512, 700]))
long_texts = st.lists(runs, max_size=6).map(lambda found: "".join(piece * times for piece, times in found))
seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)


def plain(line):
    return "".join(span.text for span in line)


def rows_of(document):
    return [plain(line) for _place, line in walk(document)]


@seeded
@given(long_texts)
def test_a_diff_reads_back_whole_with_every_newline_in_its_place(text):
    rows = rows_of(field_lines([{"label": "d", "text": text, "form": "diff"}], 100))
    after_bar = [row.partition("│")[2] for row in rows if "│" in row]
    read_back = "".join(row[1:] if row[0] == "↳" else "\n" + row[1:] for row in after_bar)
    assert read_back[1:] == "\n".join(map(one_line, text.split("\n")))


@seeded
@given(long_texts)
def test_walking_backwards_gives_the_same_lines(text):
    document = stack([], wrapped(text, 40, "", []), stack())
    assert "".join(rows_of(document)) == one_line(text)
    assert list(walk(document, backwards=True)) == list(walk(document))[::-1]


def test_a_secret_is_flagged_across_pieces():
    field = {"label": "key", "text": "a" * 500 + "S" * 2000 + "b" * 500, "form": "text", "secrets": [(500, 2500)]}
    spans = [span for _place, line in walk(field_lines([field], 40)) for span in line]
    assert "".join(span.text for span in spans if span.tone == "secret") == "S" * 2000


@pytest.mark.parametrize("count", [11, 12, 500])
def test_turning_the_pages_shows_every_line(count):
    document, pager = paragraphs("\n".join(map(str, range(count))), 60), Pager()
    seen = set()
    for _page in range(count):
        *rows, status = map(plain, pager.window(document, 60, 10))
        seen.update(rows)
        left = count - 1 - int(rows[-1])
        assert status.startswith(f" ▼ {'over 100' if left > 100 else left} more" if left else "End")
        pager.turn(1)
    assert seen == set(map(str, range(count)))


def test_chinese_fills_its_lines_and_keeps_names_and_punctuation_whole():
    def rows(text):
        return ["".join(span.text for span in line) for line in wrap([Span(text)], 20)]

    assert rows("执行命令的 AI 客户端可以批准") == ["执行命令的 AI 客户端", "可以批准"]
    assert rows("get_group_list、get_status") == ["get_group_list、", "get_status"]
    assert rows("一二三四五六七八九十。完") == ["一二三四五六七八九", "十。完"]
