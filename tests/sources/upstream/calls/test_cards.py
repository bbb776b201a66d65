"""A card holds every argument whole."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from doorward.sources.upstream.calls.cards import ReplacedText, argument_fields


def shown(arguments):
    return [(field["label"], field["form"], field["text"]) for field in argument_fields(arguments)]


def test_an_edit_is_a_diff_with_all_its_lines():
    edits = [{"oldText": "a\nb\nc", "newText": "a\nB\nc\n", "all": True}]
    assert shown({"path": "f.txt", "edits": edits}) == [
        ("path", "text", "f.txt"),
        ("edits[0].oldText → newText", "diff", " a\n-b\n+B\n c\n+"),
        ("edits[0].all", "json", "true"),
    ]
    assert shown({"new_string": "", "old_string": "gone"}) == [("old_string → new_string", "diff", "-gone")]


def test_a_large_edit_is_still_whole():
    old, new = ("\n".join(f"{word} {number}" for number in range(5000)) for word in ("old", "new"))
    ((_, _, diff),) = shown({"old_text": old, "new_text": new})
    assert diff.split("\n") == [*(f"-{line}" for line in old.split("\n")), *(f"+{line}" for line in new.split("\n"))]


def test_other_arguments_are_text_or_json():
    assert shown({"content": "x" * 100_000, "empty": "", "list": [], "oldText": "alone"}) == [
        ("content", "text", "x" * 100_000),
        ("empty", "json", '""'),
        ("list", "json", "[]"),
        ("oldText", "text", "alone"),
    ]


def test_very_many_edits_or_arguments_are_whole_in_one_field():
    edits = [{"oldText": "a", "newText": str(number)} for number in range(5000)]
    ((_, _, text),) = shown({"edits": edits})
    assert json.loads(text) == edits
    arguments = {str(number): number for number in range(5000)}
    ((_, _, text),) = shown(arguments)
    assert json.loads(text) == arguments


TEXTS = st.lists(st.sampled_from(["a", "b", "-", "\n", "\n", "same\n" * 12]), min_size=1).map("".join)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(TEXTS, TEXTS, st.sampled_from([0, 60_000]))
def test_a_new_version_is_a_diff_that_holds_both_and_folds_no_change(old, new, steps):
    (field,) = argument_fields({"content": new}, ReplacedText("content", old), steps)
    lines = field["text"].split("\n")
    assert "\n".join(line[1:] for line in lines if line[0] != "+") == old
    assert "\n".join(line[1:] for line in lines if line[0] != "-") == new
    for start, end in field.get("folds", ()):
        assert {line[0] for line in field["text"][start:end].split("\n")} == {" "}
        assert f"\n{field['text']}\n"[start] == f"\n{field['text']}\n"[end + 1] == "\n"
