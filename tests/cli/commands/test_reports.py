import shutil
import subprocess
from datetime import datetime

import pytest
from mcp import MCPError

from doorward.errors import DoorwardError
from tests.cli.following import following
from tests.support.daemon import OPEN, bot_config
from tests.support.scene import body, send
from tests.support.waiting import eventually

pytestmark = pytest.mark.anyio

ALLOW = {"client": "ai", "tool": "send_message", "when": {"scene_id": 30002}, "then": "allow"}


async def work(daemon, bot, **scope):
    """A read, a send that the operator approves, one on a rule and a refusal. Gives the time before them."""
    bots = {"main": bot_config(bot, token=bot.token), "spare": bot_config(bot, token=bot.token)}
    daemon.configure(bots=bots, clients={"ai": scope, "idle": {}}, policy=OPEN, rules=[ALLOW])
    daemon.wait_for_sources()
    since = datetime.now().astimezone().isoformat()
    async with daemon.client() as ai:
        await body(ai, "get_group_info", bot="main", group_id=30001)
        await body(ai, "send_message", send(30002), bot="main")
        await body(ai, "send_message", send(), bot="main")
        daemon.api.approve((await daemon.card())["id"])
        with pytest.raises(MCPError):
            await body(ai, "no such\ntool 30001")
    await eventually(lambda: not daemon.api.history({"outcome": "running"}) and not daemon.api.pending())
    return since


async def test_a_report_says_what_changed_what_ran_unattended_and_what_was_refused(cli, daemon, bot):
    since = await work(daemon, bot)
    (report,) = cli.json("report", "--since", since, "--client", "ai")["clients"]
    (change,), (unattended,) = report["changes"], report["unattended"]
    assert (change["tool"], change["targets"]["top"]) == ("send_message", {"group:30001": 1, "group:30002": 1})
    assert (unattended["deciders"], unattended["targets"]["top"]) == ({"rule:1": 1}, {"group:30002": 1})
    assert report["chats_read"]["top"] == {"group:30001": 1}
    assert [refusal["error"] for refusal in report["refused"]] == ["unknown_tool"]
    assert report["decisions"]["count"] == 1
    text = cli.ok("report", "--since", since).stdout
    assert "2  send_message on main" in text and 'group:30001 "' in text and "no such\\ntool" in text
    assert [row["target"] for row in cli.json_lines("history", "--since", since, "--unattended")] == ["group:30002"]
    assert "Did you mean" in cli.fails("report", "--client", "idel")


async def test_tighten_keeps_what_was_used_and_offers_to_revoke_an_idle_client(cli, daemon, bot):
    since = await work(daemon, bot)
    assert "every other chat" in cli.ok("client", "tighten", "ai", "--since", since, "--dry-run").stdout
    assert "--yes" in cli.fails("client", "tighten", "ai", "--since", since)
    assert cli.config()["clients"]["ai"] == {}
    assert cli.json("client", "tighten", "ai", "--since", since, "--yes")["sources"] == ["spare"]
    assert cli.config()["clients"]["ai"] == {
        "sources": ["main"],
        "tools_whitelist": ["get_group_info", "send_message"],
        "chats": ["group:30001", "group:30002"],
    }
    assert 'group:30002 "' in cli.ok("client", "scope", "ai").stdout
    assert "nothing to take away" in cli.ok("client", "tighten", "ai", "--since", since).stdout
    assert cli.json("client", "tighten", "idle", "--yes")["action"] == "revoked"
    assert cli.config()["clients"]["idle"] == {"revoked": True}


async def test_tighten_never_widens_or_empties_a_list(cli, daemon, bot):
    since = await work(daemon, bot, tools_whitelist=["send_group_msg", "leave_group"])
    cli.ok("client", "tighten", "ai", "--since", since, "--yes")
    assert cli.config()["clients"]["ai"]["tools_whitelist"] == ["send_group_msg"]
    for scope in {"tools_whitelist": ["send_message"]}, {"tools_whitelist": []}, {"chats": None}:
        with pytest.raises(DoorwardError, match=r"more than it has|none of them empty"):
            daemon.api.tighten("ai", scope)


async def test_tighten_keeps_the_used_chats_of_a_wildcard(cli, daemon, bot):
    since = await work(daemon, bot, chats=["group:30001", "group:*", "private:20002"])
    cli.ok("client", "tighten", "ai", "--since", since, "--yes")
    assert cli.config()["clients"]["ai"]["chats"] == ["group:30001", "group:30002"]


async def test_tighten_leaves_every_chat_to_a_client_that_reads_a_bots_log(cli, daemon, bot, tmp_path):
    since = await work(daemon, bot)
    (tmp_path / "bot.log").write_text("started\n")
    main = bot_config(bot, token=bot.token, log_file=str(tmp_path / "bot.log"))
    daemon.configure(bots={"main": main}, clients={"ai": {}}, policy=OPEN)
    async with daemon.client() as ai:
        assert "error" not in await body(ai, "read_logs", source="main")
        cli.ok("client", "tighten", "ai", "--since", since, "--yes")
        assert "error" not in await body(ai, "read_logs", source="main")


async def test_history_finds_every_call_of_a_token_and_an_overlap_shows_each_last_use(cli, daemon, bot):
    daemon.configure(clients={})
    await work(daemon, bot)
    old = daemon.token("ai")
    daemon.api.rotate("ai", overlap_seconds=600)
    new_token, old_token = daemon.api.permissions()["clients"][0]["tokens"]
    assert len(cli.json_lines("history", "--token", old_token["fingerprint"][:8].upper())) == 4
    assert len(cli.json_lines("history", "--token", old)) == 4
    assert f"{new_token['fingerprint']}  -" in cli.ok("client", "list").stdout
    assert "fingerprint" in cli.fails("history", "--token", "xyz", status=2)


async def test_a_log_shipper_resumes_with_no_gap_or_repeat(cli, daemon, bot):
    _, start = daemon.api.record_extent()
    with following(daemon, "history", "--all", "--after", str(start)) as rows:
        daemon.api.run("main", "get_user_info", {"user_id": 20001})
        shipped = [next(rows)]
    await work(daemon, bot)
    missed = cli.json_lines("history", "--all", "--after", shipped[-1]["position"])
    with following(daemon, "history", "--all", "--after", str(shipped[-1]["position"])) as rows:
        shipped += [next(rows) for _ in missed]
    everything = [row for row in cli.json_lines("history", "--all") if row["position"] > start]
    assert shipped == sorted(everything, key=lambda row: row["position"])[: len(shipped)] and len(shipped) > 4
    assert "--after 0" in cli.fails("history", "--after", 10**9)


async def test_metrics_count_calls_and_hold_no_chat_or_argument(cli, daemon, bot, tmp_path):
    def samples():
        lines = cli.ok("metrics").stdout.splitlines()
        return {line.rpartition(" ")[0]: float(line.split()[-1]) for line in lines if line[0] != "#"}

    before = samples()
    await work(daemon, bot)
    after = samples()
    sends = 'doorward_calls_total{client="ai",source="main",tool="send_message",tier="write",outcome="ok"}'
    assert after[sends] - before.get(sends, 0) == 2
    assert after["doorward_up"] == after['doorward_source_up{source="main",kind="bot"}'] == 1
    assert not [name for name in after if "3000" in name or "no such" in name]
    file = tmp_path / "doorward.prom"
    assert cli.ok("metrics", "--output", file).stdout == ""
    assert file.stat().st_mode & 0o777 == 0o644
    if shutil.which("promtool"):
        subprocess.run(["promtool", "check", "metrics"], input=file.read_bytes(), check=True)


def test_metrics_say_that_the_daemon_is_down_and_do_not_start_it(fresh):
    assert fresh.ok("metrics").stdout.splitlines()[-1] == "doorward_up 0"
    assert not fresh.paths.config.exists()
