import pytest

from doorward.audit import Step
from doorward.audit.entries import ChainEntry
from doorward.errors import InvalidInput
from tests.audit.samples import OK, call, edit, ids, wait_for_index


@pytest.fixture
def filled(small_blocks, record):
    for _ in range(70):
        record.add_call(call(), OK)
    record.add_call(call(), Step("pending"))
    wait_for_index(record)
    return record


def test_an_edit_of_any_column_is_named(filled, path):
    edit(path, "CREATE TABLE kept AS SELECT * FROM entries WHERE position = 7")
    for column in [*ChainEntry._fields[1:], "hash"]:
        edit(path, f"UPDATE entries SET {column} = 12 WHERE position = 7")
        assert "Entry 7 does not match" in filled.verify()["fault"], column
        assert len(ids(filled, search="send")) >= 70, column
        edit(path, "REPLACE INTO entries SELECT * FROM kept")
    assert filled.verify()["ok"]


@pytest.mark.parametrize(
    ("script", "fault"),
    [
        ("DELETE FROM entries WHERE position = 7", "Entry 7 is missing"),
        ("DELETE FROM entries WHERE position < 4", "Entries 1 to 3 are missing"),
        ("DELETE FROM entries WHERE position > 68; DELETE FROM unfinished", "cut off. Entries 69 to 71"),
        ("UPDATE entries SET summary = CAST(x'ff' AS TEXT) WHERE position = 7", "Entry 7 does not match"),
        (
            "UPDATE entries SET position = -position WHERE position IN (7, 8);"
            "UPDATE entries SET position = 15 + position WHERE position < 0",
            "Entry 7 does not match",
        ),
        ("DELETE FROM unfinished", "wrong about entry 71"),
    ],
)
def test_tampering_is_named(filled, path, script, fault):
    edit(path, script)
    checked = filled.verify()
    assert not checked["ok"]
    assert fault in checked["fault"]


@pytest.mark.parametrize(
    "script",
    [
        "DELETE FROM postings WHERE block = 1 AND key = '=client cursor'",
        "UPDATE postings SET bits = 1 WHERE block = 1 AND key = 'wsend'",
        "INSERT INTO postings VALUES (1, '=client other', 9999, 3)",
        "UPDATE batches SET earliest = 0 WHERE first = 32",
        "DELETE FROM batches WHERE first = 32",
    ],
)
def test_an_edited_index_fails_and_can_be_rebuilt(filled, path, open_record, script):
    index = path.with_name("record.db-index")
    edit(index, script)
    assert "index is wrong from entry 32" in filled.verify()["fault"]
    filled.close()
    index.unlink()
    assert open_record().verify()["ok"]


def test_an_earlier_head_catches_a_cut_tail_and_a_rebuilt_chain(filled, path, open_record):
    head = filled.verify()["head"]
    filled.add_step(71, OK)
    assert filled.verify(f" {head.upper()}\r\n")["ok"]
    filled.close()
    edit(path, "DELETE FROM entries WHERE position > 40")

    record = open_record()
    assert record.verify()["ok"]
    assert "Entries 41 to 71 are missing" in record.verify(head)["fault"]
    for _ in range(40):
        record.add_call(call(client="other"), OK)
    assert "rebuilt" in record.verify(head)["fault"]
    assert ids(record, client="cursor") == list(range(40, 0, -1))


def test_a_malformed_head_is_refused(record):
    with pytest.raises(InvalidInput, match="POSITION:HASH"):
        record.verify("12:abc")
