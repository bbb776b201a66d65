"""A card holds every argument whole."""

import json

from doorward.sources.upstream.calls.cards import argument_fields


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
