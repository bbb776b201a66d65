import random
import threading
from collections import Counter

import pytest

from doorward.audit import Step
from doorward.audit.search.index import SearchIndex
from doorward.errors import NotFound, RecordError
from doorward.words import phrase, plural_phrase
from tests.audit.samples import OK, call, edit, ids, wait_for, wait_for_index


def test_a_row_shows_the_last_step_and_who_decided(record):
    call_id = record.add_call(call(arguments={"id": 7400000000000000123}), Step("pending"))
    record.add_step(call_id, Step("approved", decided_by="operator"))
    record.add_step(call_id, Step("running"))
    record.add_step(call_id, Step("failed", error="muted", result={"retcode": 100}))

    detail = record.detail(call_id)
    row = detail["row"]
    assert record.rows({}) == [row]
    assert (row["outcome"], row["error"], row["decided_by"]) == ("failed", "muted", "operator")
    assert (row["position"], row["target"], row["arguments"]) == (4, "group:30001", {"id": 7400000000000000123})
    assert [step["outcome"] for step in detail["steps"]] == ["pending", "approved", "running", "failed"]
    assert detail["steps"][-1]["result"] == {"retcode": 100}


def test_an_event_shows_its_details(record):
    record.add_call(call(), OK)
    record.add_event("token", "Rotated", client="cursor", details={"overlap": 60})
    (row,) = record.rows({"kinds": ["token", "auth"]})
    assert (row["summary"], row["arguments"], row["outcome"]) == ("Rotated", {"overlap": 60}, None)


def test_unknown_ids_are_refused(record):
    record.add_step(record.add_call(call(), Step("running")), OK)
    for unknown in (0, 2, 3, 10**30):
        with pytest.raises(NotFound):
            record.detail(unknown)
    with pytest.raises(RecordError, match="not on the record"):
        record.add_step(2, OK)
    assert record.problem is None


def test_values_that_json_cannot_hold_are_still_recorded(record):
    record.add_call(call(tool="a\ud800\0b", arguments={"x\udc00": [float("nan"), "\ud83d", 10**40]}), OK)
    (row,) = record.rows({"tool": "a\ud800\0b", "search": "\ud800"})
    assert row["arguments"] == {"x?": ["NaN", "?", 10**40]}
    assert record.verify()["ok"]


def test_pages_are_bounded(record):
    for _ in range(1001):
        record.add_call(call(), OK)
    assert ids(record) == list(range(1001, 801, -1))
    assert len(ids(record, limit=5000)) == 1000
    assert ids(record, before=10**30, after=999, since=float("-inf")) == [1000, 1001]


@pytest.mark.parametrize(
    ("search", "found"),
    [
        *[
            (text, True)
            for text in ("开会", "会", "明天下午", "点开 DEPLOY", "depl", "ｄｅｐｌｏｙ", "20002", "3000", "200")
        ],
        *[(text, True) for text in ("🎉", "café", "docs/a.csv", "send_message", "rate lim", '"x"', "3点", "100%")],
        *[(text, False) for text in ("会开", "下午开会", "deploys", "deploy 火锅", "20003", "docs/b", "*", "a OR b")],
        *[(text, False) for text in ("ploy", "0002", "q2")],
    ],
)
@pytest.mark.parametrize(
    "filler", ["", "长" * 990, "".join(map(chr, range(0x20000, 0x23000)))], ids=["short", "long", "varied"]
)
def test_search_finds_the_same_with_and_without_the_index(index_limit, record, search, found, filler):
    index_limit.position = 0
    text = '明天下午3点开会🎉 Deploy qq20002 Café docs/a.csv "x" 100%'
    record.add_step(
        record.add_call(call(arguments={"m": [filler, text]}), Step("running")), Step("failed", error="rate limit")
    )
    assert ids(record, search=search) == ([1] if found else [])
    index_limit.position = 2
    wait_for_index(record)
    assert ids(record, search=search) == ([1] if found else [])


def test_a_search_looks_past_matches_inside_words(record):
    record.add_call(call(arguments={"text": f"b{'a' * 500_000} redeploy x12 deploy x1234567"}), OK)
    assert [ids(record, search=text) for text in ("deploy", "12", "234", "a" * 1000)] == [[1], [1], [], []]


def test_every_word_of_a_very_long_text_is_found(record):
    for number in range(3):
        record.add_call(call(arguments={"text": " ".join(f"w{number}x{n}" for n in range(31_000))}), OK)
    wait_for_index(record)
    assert ids(record, search="w1x30999") == [2]
    assert record.verify()["ok"]


@pytest.mark.parametrize("indexed", [0, 210, 490, 500])
def test_queries_agree_with_a_plain_scan(small_blocks, index_limit, open_record, clock, indexed):
    """With calls that stay open across batches, and a clock that jumps both ways, however far the index has come."""
    index_limit.position = indexed
    dice, record, start = random.Random(3), open_record(), clock.now
    words = ["开会", "公告", "alpha", "alps", *(str(17000 + 7 * n) for n in range(60))]
    rows, unfinished = {}, []
    for _ in range(500):
        clock.now += dice.choice([1] * 30 + [200, -200])
        outcome, error = dice.choice(["ok", "ok", "failed", "pending", "running"]), dice.choice([None, "timeout"])
        if unfinished and dice.random() < 0.3:
            row = rows[unfinished.pop(dice.randrange(len(unfinished)))]
            record.add_step(row["id"], Step(outcome, error=error))
        else:
            row = {"client": dice.choice("ab"), "tier": dice.choice(["read", "write"]), "source": dice.choice("xy")}
            user, text = dice.randrange(5), dice.sample(words, 3)
            made = call(**row, targets=("group:9", f"user:{user}"), summary=" ".join(text))
            if dice.random() < 0.1:
                made = made._replace(arguments={"long": "filler " * 200})
            row |= {"id": record.add_call(made, Step(outcome, error=error)), "user": user, "words": text}
            rows[row["id"]] = row
            row["at"] = clock.now
        row |= {"outcome": outcome, "position": record.position, "changed_at": clock.now}
        row["words"] += [error] if error else []
        unfinished += [row["id"]] if outcome in ("pending", "running") else []
    wait_for(lambda: record.indexed == indexed)

    filters = {
        "client": (["a", "nobody"], lambda row, value: row["client"] == value),
        "source": (["x"], lambda row, value: row["source"] == value),
        "tier": (["read"], lambda row, value: row["tier"] == value),
        "tool": (["call_action", "send_message"], lambda row, value: True),
        "outcome": (["ok", "failed", "pending", "running"], lambda row, value: row["outcome"] == value),
        "target": (["user:1", "2"], lambda row, value: str(row["user"]) == value[-1]),
        "search": (
            ["开会", "alp", "17", "171", "17007", "timeo"],
            lambda row, value: any(word.startswith(value) for word in row["words"]),
        ),
        "since": ([start + 100, start + 300], lambda row, value: row["at"] >= value),
        "until": ([start + 250], lambda row, value: row["at"] <= value),
        "before": ([64, 333], lambda row, value: row["id"] < value),
        "after": ([31, 200], lambda row, value: row["id"] > value),
        "changed_after": ([0, 400], lambda row, value: row["position"] > value),
    }
    for _ in range(150):
        query = {name: dice.choice(filters[name][0]) for name in dice.sample(list(filters), dice.randint(1, 3))}
        expected = [row for row in rows.values() if all(filters[name][1](row, query[name]) for name in query)]
        if "changed_after" in query:
            expected.sort(key=lambda row: row["position"])
        elif "after" not in query:
            expected.reverse()
        assert ids(record, **query, limit=40) == [row["id"] for row in expected[:40]], query
    for since in (0, start + 200):
        assert record.count_calls(since) == Counter(r["outcome"] for r in rows.values() if r["changed_at"] >= since)
    assert record.verify()["ok"]


def test_reads_stay_right_while_calls_are_added(small_blocks, record):
    def write():
        for _ in range(300):
            record.add_step(record.add_call(call(), Step("running")), OK)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        while writer.is_alive():
            calls = (record.position + 1) // 2
            assert len(ids(record, search="send", limit=1000)) >= calls
            assert record.verify()["fault"] is None
    finally:
        writer.join()
    assert record.count_calls(0) == {"ok": 300}


def test_facts_stay_with_their_step_and_add_up_in_the_row(record):
    call_id = record.add_call(call(facts={"digest": "ab"}), Step("running", facts={"size": 0}))
    record.add_step(call_id, Step("ok", facts={"size": 12}))
    record.add_call(call(), OK)
    plain, row = record.rows({})
    assert row["facts"] == {"digest": "ab", "size": 12} and "facts" not in plain
    assert [step["facts"] for step in record.detail(call_id)["steps"]] == [{"digest": "ab", "size": 0}, {"size": 12}]
    assert record.verify()["ok"]


def test_a_summary_keeps_its_wording(record):
    summary = phrase("Mute {who} for {time}", who="{小明}", time=plural_phrase("{count} day", "{count} days", 2))
    record.add_call(call(summary=summary), OK)
    record.add_event("token", summary)
    assert [(row["summary"], row["summary"].wording) for row in record.rows({})] == [(summary, summary.wording)] * 2


def test_no_query_waits_for_an_index_that_is_being_written(small_blocks, record, monkeypatch):
    saving, may_end, save = threading.Event(), threading.Event(), SearchIndex._save

    def slow_save(*arguments):
        save(*arguments)
        saving.set()
        assert may_end.wait(30)

    monkeypatch.setattr(SearchIndex, "_save", slow_save)
    try:
        for number in range(1, 101):
            record.add_call(call(summary=f"note{number}x"), OK)
        assert saving.wait(30)
        assert ids(record, kinds=["call"], limit=2) == [100, 99]
        assert (ids(record, search="note7x"), ids(record, search="note70x", target="30001")) == ([7], [70])
        assert record.count_calls(0) == {"ok": 100}
        assert record.indexed < 100
    finally:
        may_end.set()


def test_long_texts_come_back_whole_and_add_little_to_the_index(small_blocks, record, path):
    dice, characters = random.Random(5), [chr(0x4E00 + number) for number in range(3000)]
    texts = ["".join(dice.choices(characters, k=20_000)) for _ in range(33)]
    for text in texts:
        record.add_call(call(arguments={"text": text}), Step("ok", result=text, facts={"before": text}))
    wait_for_index(record)
    (row,) = record.rows({"search": texts[4][1020:1030]})
    assert row["arguments"]["text"] == row["facts"]["before"] == record.detail(5)["steps"][0]["result"] == texts[4]
    record.close()
    assert path.with_name("record.db-index").stat().st_size < 200_000


def test_an_edited_wording_is_not_shown(record, path):
    record.add_event("token", phrase("Revoked {client}", client="cursor"))
    for extra in ('[{"key":"Kept {client}","params":{"client":"cursor"}}]', '[{"key":"{a}"}]', "[7,7]", "{}", "["):
        edit(path, f"UPDATE entries SET extra = '{extra}'")
        summary = record.rows({})[0]["summary"]
        assert (summary, type(summary)) == ("Revoked cursor", str)
