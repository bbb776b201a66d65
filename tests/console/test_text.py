"""Cutting and wrapping, which build on the sanitiser."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from doorward_tui.console.cards import field_lines
from doorward_tui.console.toolkit.document import walk
from doorward_tui.console.toolkit.lines import Span, fit, wrap
from doorward_tui.text.sanitiser import one_line

OBEYED = {"Cc", "Cf", "Cs", "Zl", "Zp"}
BLANKS = "\ufe0f\U000e0100\u034f\u3164\u115f\u2800"
texts = st.text(st.characters() | st.characters(categories=OBEYED) | st.sampled_from(f"{BLANKS}\n \\中e\u0301"))
seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)


def plain(line):
    return "".join(span.text for span in line)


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
    rows = [plain(line) for _place, line in walk(field_lines([{"label": text, "text": text, "form": "text"}], 78))]
    assert all(len(row) + row.count(filler) <= 78 for row in rows)
    assert "".join(rows).count("rest") == 2


def test_a_secret_is_flagged_across_lines():
    field = {"label": "key", "text": "a BEGIN\nxyz\nEND b", "form": "text", "secrets": [(2, 15)]}
    flagged = [span.text for _place, line in walk(field_lines([field], 40)) for span in line if span.tone == "secret"]
    assert flagged == ["BEGIN", "xyz", "END"]
