import json
import sys
import tomllib

import psutil

from tests.cli.terminal import Terminal
from tests.support.daemon import DOORWARD

NOTES = [sys.executable, "-m", "doorward.simulator.notes"]


def config_of(cli):
    return tomllib.loads(cli.paths.config.read_text())


def test_setting_up_needs_no_daemon_and_names_each_next_step(fresh, bot):
    added = fresh.ok("bot", "add", "main", bot.ws_url, "--token-stdin", input=f"\ufeff{bot.token}\r\n")
    assert "doorward client add" in added.stderr
    assert bot.token not in added.output + fresh.paths.config.read_text()
    issued = fresh.ok("client", "add", "ai", "--json")
    assert "still off" in issued.stderr
    assert "doorward start" in fresh.ok("set", "enabled", "true", "--yes").stderr
    assert not [child for child in psutil.Process().children() if "temporary" in child.cmdline()]
    assert fresh.json("start")["url"] == json.loads(issued.stdout)["url"]


def test_loosening_asks_and_tightening_does_not(cli):
    assert cli.json("set", "read_only", "true")["read_only"] is True
    assert "Add --yes" in cli.fails("set", "read_only", "false", input="y\n")
    assert cli.json("status")["read_only"] is True
    assert "writes allowed for 1" in cli.ok("set", "read_only", "false", "--for", "15m", "--yes").stdout
    assert config_of(cli)["policy"]["read_only"] is True
    assert cli.json("lockdown").items() >= {"enabled": False, "read_only": True, "url": None}.items()


def test_a_clients_life(cli):
    issued = cli.json("client", "add", "helper", "--tiers", "read, write", "--chats", "group:30001", "--expires", "8h")
    assert issued["url"] == cli.json("status")["url"]
    scope = cli.json("client", "scope", "helper", "--chats", "all", "--deny-tools", "delete_message")["scope"]
    assert (scope["tiers"], scope["chats"], scope["tools_blacklist"]) == (["read", "write"], None, ["delete_message"])
    assert scope["expires"]
    assert cli.json("client", "scope", "helper", "--remove-source", "main")["scope"]["sources"] == []
    assert cli.json("client", "rotate", "helper", "--overlap", "1h")["token"] != issued["token"]
    assert "old token" in cli.ok("client", "list").stdout
    assert len(cli.json("client", "end-overlap", "helper")["tokens"]) == 1
    assert "PASTE_THE_TOKEN_HERE" in cli.ok("client", "config", "helper", "--app", "cursor").stdout
    assert cli.json("client", "revoke", "helper")["state"] == "revoked"
    assert "revoked" in cli.fails("client", "config", "helper", "--app", "cursor")
    assert "Did you mean helper?" in cli.fails("client", "scope", "helpr")


def test_sources_all_includes_later_ones(cli):
    cli.ok("client", "add", "wide", "--sources", "all")
    assert "sources" not in config_of(cli)["clients"]["wide"]


def test_a_bot_is_added_only_if_its_link_works(cli, bot):
    cli.ok("client", "scope", "ai", "--sources", "main")
    assert "token" in cli.fails("bot", "add", "second", bot.ws_url, "--token", "not-the-token").lower()
    assert "second" not in config_of(cli)["bots"]
    assert (
        "client scope ai --add-source second" in cli.ok("bot", "add", "second", bot.ws_url, "--token", bot.token).stderr
    )
    assert cli.json("client", "scope", "ai", "--add-source", "second")["scope"]["sources"] == ["main", "second"]
    cli.fails("bot", "set-token", "second", "--token-stdin", input="not-the-token\n")
    cli.ok("bot", "set-token", "second", "--token-stdin", input=bot.token)
    assert [one["state"] for one in cli.json("bot", "list")] == ["online", "online"]
    assert "no upstream second" in cli.fails("upstream", "remove", "second", "--yes")
    cli.ok("bot", "remove", "second", "--yes")
    assert list(config_of(cli)["bots"]) == ["main"]


def test_bots_are_imported_from_a_relative_path(cli, bot, tmp_path, monkeypatch):
    server = {"enable": True, "host": "127.0.0.1", "port": int(bot.ws_url.rpartition(":")[2]), "token": bot.token}
    (tmp_path / "onebot11_10001.json").write_text(json.dumps({"network": {"websocketServers": [server]}}))
    cli.ok("bot", "remove", "main", "--yes")
    monkeypatch.chdir(tmp_path)
    [added] = cli.json("bot", "import", ".")["added"]
    assert list(config_of(cli)["bots"]) == [added["name"]]


def test_trust_shows_whole_definitions_and_pins_only_what_was_chosen(cli, daemon):
    cli.ok("upstream", "add", "notes", "--env", "API_TOKEN", "--", *NOTES, input="sample-upstream-secret\n")
    assert "sample-upstream-secret" not in cli.paths.config.read_text()
    assert "--tier" in cli.fails("upstream", "trust", "notes", "--yes")
    assert "Did you mean read_note?" in cli.fails("upstream", "trust", "notes", "--tier", "read_nots=read")
    assert "Add --yes" in cli.fails("upstream", "trust", "notes", "--tier", "read_note=read")
    shown = cli.ok("upstream", "trust", "notes", "--tier", "read_note=read", "--yes").stdout
    assert "Read one note." in shown
    assert '"inputSchema"' in shown
    with Terminal([DOORWARD, "upstream", "trust", "notes"], daemon.env) as terminal:
        terminal.answer("Offer write_note as", "write")
        terminal.answer("Offer run_command as", "")
        terminal.answer("[y/N]", "y")
        assert terminal.finish() == 0
    assert config_of(cli)["upstreams"]["notes"]["tiers"] == {"read_note": "read", "write_note": "write"}
    cli.ok("upstream", "trust", "notes", "--tier", "write_note=none", "--yes")
    assert [tool["tool"] for tool in cli.json("policy", "tools", "ai") if tool["source"] == "notes"] == [
        "notes__read_note"
    ]


def test_an_upstream_keeps_the_folder_that_its_relative_paths_mean(cli, tmp_path, monkeypatch):
    (tmp_path / "server.sh").write_text("exit 1")
    monkeypatch.chdir(tmp_path)
    cli.ok("upstream", "add", "near", "--", "sh", "server.sh")
    cli.ok("upstream", "add", "anywhere", "--", "sh", "-c", "exit 1")
    upstreams = config_of(cli)["upstreams"]
    assert (upstreams["near"]["cwd"], upstreams["anywhere"].get("cwd")) == (str(tmp_path.resolve()), None)


def test_the_passphrase_comes_from_a_prompt_or_a_file_and_only_for_loosening(cli, daemon, tmp_path):
    file = tmp_path / "passphrase"
    file.write_text("sample passphrase \r\n")
    cli.ok("passphrase", "set", "--new-file", file)
    try:
        cli.ok("set", "read_only", "true")
        loosen = "set", "read_only", "false", "--yes"
        assert "--passphrase-file" in cli.fails(*loosen)
        assert "not the passphrase" in cli.fails(*loosen, "--passphrase-file", "-", input="another passphrase\n")
        with Terminal([DOORWARD, *loosen], daemon.env) as terminal:
            terminal.answer("Operator passphrase: ", "sample passphrase")
            assert terminal.finish() == 0
        assert "sample passphrase" not in terminal.screen
        assert cli.json("status")["read_only"] is False
    finally:
        cli.ok("passphrase", "remove", "--passphrase-file", file)
    assert cli.json("status")["passphrase"] is False


def test_explain_names_the_line_that_decides(cli):
    cli.ok("set", "read_only", "true")
    call = "ai", "send_message", '{"scene_type": "group", "scene_id": 30001, "message": "hello"}'
    line = cli.paths.config.read_text().splitlines().index("read_only = true") + 1
    assert f"policy.read_only (config.toml line {line})" in cli.ok("policy", "explain", *call).stdout
    assert cli.json("policy", "explain", "ai", "get_group_list")["verdict"] == "run"
