import csv
import json

from doorward_tui.cli.commands import record
from tests.cli.following import following
from tests.support.waiting import wait_until


def look_up(daemon, *user_ids):
    for user_id in user_ids:
        daemon.api.run("main", "get_user_info", {"user_id": user_id})


def test_history_is_oldest_first_and_pages_through_any_limit(cli, daemon, monkeypatch):
    monkeypatch.setattr(record, "_PAGE", 2)
    look_up(daemon, *range(20001, 20008))
    latest = cli.json_lines("history", "--limit", "5", "--tool", "get_user_info")
    assert [row["arguments"]["user_id"] for row in latest] == list(range(20003, 20008))
    assert cli.json_lines("history", "--tool", "get_user_info")[-5:] == latest
    assert cli.json_lines("history", "--until", "1h") == []
    assert cli.json("history", latest[0]["id"])["row"] == latest[0]
    assert '"user_id": 20003' in cli.ok("history", latest[0]["id"]).stdout


def test_the_table_shows_moderation_but_json_only_calls(cli, bot):
    bot.admin_kicks(20001, 20007, 30001)
    wait_until(lambda: "(moderation)" in cli.ok("history", "--target", "20007").stdout)
    assert {row["kind"] for row in cli.json_lines("history")} <= {"call"}
    assert {"moderation", "permission"} <= {row["kind"] for row in cli.json_lines("history", "--all")}


def test_history_follows_until_interrupted(daemon):
    look_up(daemon, 20001)
    with following(daemon, "history", "--limit", "1") as rows:
        assert next(rows)["arguments"] == {"user_id": 20001}
        look_up(daemon, 20002, 20003)
        assert [next(rows)["arguments"]["user_id"] for _ in range(2)] == [20002, 20003]


def test_verify_prints_a_head_and_checks_against_it(cli):
    head = cli.json("audit", "verify")["head"]
    assert "intact" in cli.ok("audit", "verify", "--against", head).stdout
    forged = cli.run("audit", "verify", "--json", "--against", f"{head.partition(':')[0]}:{'0' * 64}")
    assert (forged.exit_code, json.loads(forged.stdout)["ok"]) == (1, False)


def test_export_writes_a_private_file_and_asks_before_replacing_one(cli, daemon, tmp_path):
    look_up(daemon, 20004)
    file = tmp_path / "calls.csv"
    cli.ok("audit", "export", "--output", file, "--tool", "get_user_info")
    assert file.stat().st_mode & 0o777 == 0o600
    *_, last = csv.DictReader(file.read_text("utf-8-sig").splitlines())
    assert json.loads(last["arguments"]) == {"user_id": 20004}
    assert "Replace" in cli.fails("audit", "export", "--output", file)
    assert "Cannot write" in cli.fails("audit", "export", "--output", tmp_path / "missing/calls.csv")
    assert list(tmp_path.iterdir()) == [file]
