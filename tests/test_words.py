import json

from doorward.times import describe_duration
from doorward.words import joined, phrase, plural_phrase, render


def test_a_phrase_is_its_english_text_and_can_be_made_again_from_its_wording():
    rows = joined(", ", [plural_phrase("{count} row", "{count} rows", count) for count in (1, 2)])
    made = phrase("Mute {who} for {time} ({rows})", who="Dave", time=describe_duration(5400), rows=rows)
    assert made == "Mute Dave for 1 hour 30 minutes (1 row, 2 rows)"
    assert render(json.loads(json.dumps(made.wording))) == made


def test_outside_text_is_never_read_as_a_template():
    made = phrase("Kick {who}", who="{who.__class__} {0}")
    assert render(made.wording) == made == "Kick {who.__class__} {0}"
