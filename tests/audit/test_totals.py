import random
from collections import Counter

import pytest

from doorward.audit import Step
from doorward.audit.totals.reports import client_reports, summed, timeline
from tests.audit.samples import OK, call, edit, ids, wait_for, wait_for_index

ENDINGS = [
    Step("ok", "operator"),
    Step("ok", "operator:ann"),
    Step("ok", "grant:7"),
    Step("unknown", "rule:1", "timeout"),
    Step("ok", "token"),
    Step("refused", "rule:12", "rule"),
    Step("denied", "operator", "denied"),
    Step("failed", "grant:7", "bot_error"),
    Step("ok", facts={"gave": ["private:5", "group:1"]}),
]


def add_mixed_calls(record, clock):
    """Some stay open across many rollups, and the clock jumps both ways."""
    dice, unfinished = random.Random(4), []
    for _ in range(600):
        clock.now += dice.choice([40] * 30 + [3000, -3000])
        if unfinished and dice.random() < 0.25:
            record.add_step(unfinished.pop(dice.randrange(len(unfinished))), dice.choice(ENDINGS))
            continue
        made = call(
            client=dice.choice("ab"),
            fingerprint=dice.choice(["aa11", "aa22"]),
            operation=dice.choice(["send", "mute"]),
            tier=dice.choice(["read", "write"]),
            targets=dice.choice([(), ("group:1", "user:9"), ("private:6",), ("notes.md",)]),
        )
        if dice.random() < 0.3:
            unfinished.append(record.add_call(made, Step("pending")))
        else:
            record.add_call(made, dice.choice(ENDINGS))


@pytest.mark.parametrize("indexed", [0, 333, 600])
def test_every_figure_is_the_number_of_its_rows(small_blocks, index_limit, open_record, clock, indexed):
    index_limit.position = indexed
    record, start = open_record(), clock.now
    add_mixed_calls(record, clock)
    wait_for(lambda: record.indexed == indexed)
    for period in {"since": 0}, {"since": start + 7000}, {"since": start + 2000, "until": start + 15000}:
        reports = client_reports(record.totals(**period))
        assert {report["client"] for report in reports} == {"a", "b"}
        for report in reports:

            def count(client=report["client"], period=period, **query):
                return len(ids(record, **period, **query, client=client, limit=1000))

            assert report["calls"] == count()
            assert report["outcomes"] == {outcome: count(outcome=outcome) for outcome in report["outcomes"]}
            for kind in "changes", "unattended":
                assert sum(change["count"] for change in report[kind]) == count(**{kind: True}) > 0
                for change in report[kind]:
                    query = {kind: True, "tool": change["tool"]}
                    for target, times in change["targets"]["top"].items():
                        assert times == count(**query, target=target)
            for target, times in (report["chats_read"]["top"] | report["files_read"]["top"]).items():
                assert times == count(tier="read", outcome="ok", target=target)
            for refusal in report["refused"]:
                assert refusal["count"] == count(outcome=refusal["outcome"], error=refusal["error"])
    assert record.verify()["ok"]


@pytest.mark.parametrize("indexed", [0, 333, 600])
def test_filters_agree_with_the_rows_themselves(small_blocks, index_limit, open_record, clock, indexed):
    index_limit.position = indexed
    record = open_record()
    add_mixed_calls(record, clock)
    wait_for(lambda: record.indexed == indexed)

    def has_run(row):
        return row["tier"] == "write" and row["outcome"] in ("ok", "unknown")

    for query, fits in [
        ({"token": "aa2"}, lambda row: row["fingerprint"] == "aa22"),
        ({"search": "aa22"}, lambda row: row["fingerprint"] == "aa22"),
        ({"target": "private:*"}, lambda row: row["target"] == "private:6" or "facts" in row),
        ({"target": "5"}, lambda row: "facts" in row),
        ({"error": "rule"}, lambda row: row["error"] == "rule"),
        ({"decided_by": "rule:1"}, lambda row: row["decided_by"] == "rule:1"),
        ({"decided_by": "operator"}, lambda row: row["decided_by"] in ("operator", "operator:ann")),
        ({"changes": True}, has_run),
        ({"unattended": True}, lambda row: has_run(row) and row["decided_by"] in ("grant:7", "rule:1", "token")),
    ]:
        expected = [row["id"] for row in record.rows({"limit": 1000}) if fits(row)]
        assert expected and ids(record, **query, limit=1000) == expected, query


def test_the_timeline_is_exact_through_rollups(small_blocks, record, clock):
    times = []
    for number in range(600):
        clock.now += 170
        times.append(clock.now)
        record.add_call(call(), Step("refused") if number % 3 == 0 else OK)
    wait_for_index(record)
    since = clock.now - 86400
    found = timeline(record.totals(since), since, clock.now)
    bars = Counter(int(time - found["start_at"]) // 1200 for time in times if time >= since)
    assert found["bar_seconds"] == 1200
    assert found["calls"] == [bars[bar] for bar in range(73)]
    assert sum(found["not_run"]) == sum(time >= since for time in times[::3])


def test_decisions_are_timed_from_the_card_to_the_operators_answer(record, clock):
    for seconds, step in (2, Step("approved", "operator")), (30, Step("denied", "operator:ann")), (99, Step("expired")):
        call_id = record.add_call(call(), Step("pending"))
        clock.now += seconds
        record.add_step(call_id, step)
    (report,) = client_reports(record.totals(0))
    assert report["decisions"] == {"count": 2, "median": 2, "p95": 30, "longest": 30}


def test_too_many_targets_are_still_counted_and_the_report_says_so(small_blocks, record, monkeypatch):
    monkeypatch.setattr("doorward.audit.totals.counting.MOST_ITEMS", 5)
    for number in range(64):
        record.add_call(call(tier="read", targets=(f"file{number % 2 and number}",)), OK)
    wait_for_index(record)
    files = client_reports(record.totals(0))[0]["files_read"]
    assert (files["top"]["file0"], files["exact"]) == (32, False)
    assert summed(record.totals(0), "files_read").total() == 64


def test_pruning_takes_calls_out_of_the_totals_and_their_targets_off_the_disk(small_blocks, open_record, clock, path):
    record = open_record()
    for number in range(200):
        clock.now += 3600
        record.add_call(call(tier="read", targets=("forgotten.md" if number < 100 else "kept.md",)), OK)
    wait_for_index(record)
    record = open_record(retention_days=3)
    wait_for(lambda: record.pruned and record.indexed == record.position)
    assert summed(record.totals(0), "files_read") == {"kept.md": 200 - record.pruned}
    assert record.verify()["ok"]
    record.close()
    assert b"forgotten" not in path.with_name("record.db-index").read_bytes()


def test_verify_finds_an_edited_rollup(small_blocks, record, path):
    for _ in range(40):
        record.add_call(call(), OK)
    wait_for_index(record)
    edit(path.with_name("record.db-index"), "UPDATE rollups SET totals = CAST('[]' AS BLOB) WHERE last = 16")
    assert "search index is wrong from entry 9" in record.verify()["fault"]


def test_a_page_of_large_rows_is_short_unless_it_is_brief(record):
    for _ in range(12):
        record.add_call(call(arguments={"text": "x" * 500_000}), OK)
    rows, is_full = record.page({})
    assert (len(rows), is_full) == (5, True)
    rows, is_full = record.page({"brief": True})
    assert (len(rows), is_full, rows[0]["arguments"]) == (12, False, {})
