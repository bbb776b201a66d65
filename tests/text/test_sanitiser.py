import subprocess
import sys
import unicodedata

from hypothesis import given, settings
from hypothesis import strategies as st

from doorward_tui.text.sanitiser import block, one_line

OBEYED = {"Cc", "Cf", "Cs", "Zl", "Zp"}
BLANKS = "\ufe0f\U000e0100\u034f\u3164\u115f\u2800"
texts = st.text(st.characters() | st.characters(categories=OBEYED) | st.sampled_from(f"{BLANKS}\n \\中e\u0301"))
seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)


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
