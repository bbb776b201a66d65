import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from doorward.errors import InvalidInput
from tests.audit.samples import OK, call

OBEYED = "\x1b\x00\x7f\x85\x9b\u202e\u2066\u200f\u2028"


def test_every_match_comes_oldest_first_in_pieces_from_any_thread(record):
    for number in range(1100):
        record.add_call(call(client="other" if number == 5 else "cursor"), OK)
    pieces, exported = [], record.export({"client": "cursor"}, "jsonl")
    while not pieces or pieces[-1]:
        with ThreadPoolExecutor(1) as thread:
            pieces.append(thread.submit(next, exported, "").result())
    assert max(map(len, pieces)) < 70_000
    assert [json.loads(line)["id"] for line in "".join(pieces).splitlines()] == [n for n in range(1, 1101) if n != 6]
    assert "".join(record.export({"limit": 3}, "jsonl")).count("\n") == 3


def test_a_cell_stays_text(record):
    risky = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "＝1", "7400000000000000123", "007", "1e5", "1-2", "TRUE", "Mar 1"]
    for summary in [*risky, '开会, "now"']:
        record.add_call(call(summary=summary), OK)
    text = "".join(record.export({}, "csv"))
    assert text.startswith("\ufeffid,")
    cells = [row["summary"] for row in csv.DictReader(io.StringIO(text[1:]))]
    assert cells == [*(f"'{summary}" for summary in risky), '开会, "now"']


@pytest.mark.parametrize("form", ["jsonl", "csv"])
def test_a_terminal_has_nothing_to_obey(record, form):
    record.add_call(call(summary=f"\t=a\r\n{OBEYED}", arguments={OBEYED: OBEYED}), OK)
    text = "".join(record.export({}, form))
    assert not set(text) & set(f"\t{OBEYED}")
    if form == "jsonl":
        assert json.loads(text) == record.rows({})[0]
    else:
        assert json.loads(next(csv.DictReader(text.splitlines()))["arguments"]) == {OBEYED: OBEYED}


def test_an_unknown_form_is_refused(record):
    with pytest.raises(InvalidInput, match="jsonl or csv"):
        record.export({}, "xlsx")
