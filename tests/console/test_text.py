"""The sanitiser, and the cutting and wrapping that build on it."""

import subprocess
import sys
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from doorward.errors import InvalidInput
from doorward_tui.console.cards import field_lines
from doorward_tui.console.toolkit.lines import Span, fit, wrap
from doorward_tui.text.conditions import condition_text, parse_condition
from doorward_tui.text.sanitiser import block, one_line

OBEYED = {"Cc", "Cf", "Cs", "Zl", "Zp"}
BLANKS = "\ufe0f\U000e0100\u034f\u3164\u115f\u2800"
texts = st.text(st.characters() | st.characters(categories=OBEYED) | st.sampled_from(f"{BLANKS}\n \\中e\u0301"))
seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)


def plain(line):
    return "".join(span.text for span in line)


def test_every_control_and_format_character_is_escaped():
    everything = "".join(map(chr, range(sys.maxunicode + 1)))
    assert not OBEYED & set(map(unicodedata.category, one_line(everything)))


@seeded
@given(texts)
def test_only_what_is_hidden_changes(text):
    clean = one_line(text)
    assert not set(clean) & set(BLANKS)
    assert one_line(clean) == clean
    assert block(text).split("\n") == [one_line(line) for line in text.split("\n")]
    # Read back as escapes, it is the same text: nothing was dropped.
    readable = one_line(text.replace("\\", "/")).encode("raw_unicode_escape").decode("unicode_escape")
    assert readable == text.replace("\\", "/")


def test_ordinary_text_stays():
    text = "你好\u3000世界 🌸 [b]café[/] C:\\new"
    assert one_line(text) == text
    assert one_line("a\x1b]2;x\x07\u202e\n") == r"a\x1b]2;x\x07\u202e\n"


def test_the_sanitiser_loads_no_terminal_library():
    check = "import sys, doorward_tui.text.sanitiser; sys.exit(bool({'rich', 'textual'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


@seeded
@given(st.lists(texts, max_size=3), st.integers(6, 40))
def test_wrapping_keeps_every_character_and_cutting_says_so(parts, width):
    spans, whole = [Span(part) for part in parts], one_line("".join(parts))
    lines = wrap(spans, width, [Span("│ ")], [Span("  │ ")])
    assert "".join(plain(line).partition("│ ")[2] for line in lines) == whole
    assert all(plain(fit(line, width)).startswith(plain(line)) for line in lines)
    cut = plain(fit(spans, width))
    assert cell_len(cut) == width
    assert cut.startswith(whole) or cut.rstrip(" ").endswith("…")


@pytest.mark.parametrize("filler", ["\U0001f3fb", "\u302e", "\u093f", "\u3248"])
def test_characters_that_terminals_draw_wider_push_nothing_off_a_card(filler):
    text = f"hi {filler * 40} the rest"
    rows = [plain(line) for line in field_lines([{"label": text, "text": text, "form": "text"}], 78)]
    assert all(len(row) + row.count(filler) <= 78 for row in rows)
    assert "".join(rows).count("rest") == 2


def test_a_secret_is_flagged_across_lines():
    field = {"label": "key", "text": "a BEGIN\nxyz\nEND b", "form": "text", "secrets": [(2, 15)]}
    flagged = [span.text for line in field_lines([field], 40) for span in line if span.tone == "secret"]
    assert flagged == ["BEGIN", "xyz", "END"]


@pytest.mark.parametrize(
    ("typed", "condition"),
    [
        ("group", "group"),
        ("30001, 30002", [30001, 30002]),
        ("甲，乙", ["甲", "乙"]),
        ("docs/*", {"glob": "docs/*"}),
        ("..600", {"max": 600}),
        ('"a, b*"', "a, b*"),
        ("false", False),
    ],
)
def test_conditions_as_people_type_them(typed, condition):
    assert parse_condition(f" key= {typed} ") == ("key", condition)


@seeded
@given(st.integers() | st.text('a1*?,. "[') | st.lists(st.text("a1,*") | st.integers(), min_size=1))
def test_editing_a_rule_does_not_change_its_conditions(condition):
    assert parse_condition(condition_text("key", condition)) == ("key", condition)


def test_a_condition_needs_a_value():
    with pytest.raises(InvalidInput, match="scene_id = 30001"):
        parse_condition("scene_id")
