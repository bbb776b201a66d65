import sys

from tests.cli.terminal import Terminal
from tests.support.daemon import DOORWARD

NOTES = [sys.executable, "-m", "doorward.simulator.notes"]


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
    assert cli.config()["upstreams"]["notes"]["tiers"] == {"read_note": "read", "write_note": "write"}
    cli.ok("upstream", "trust", "notes", "--tier", "write_note=none", "--yes")
    assert [tool["tool"] for tool in cli.json("policy", "tools", "ai") if tool["source"] == "notes"] == [
        "notes__read_note"
    ]


def test_an_upstream_keeps_the_folder_that_its_relative_paths_mean(cli, tmp_path, monkeypatch):
    (tmp_path / "server.sh").write_text("exit 1")
    monkeypatch.chdir(tmp_path)
    cli.ok("upstream", "add", "near", "--", "sh", "server.sh")
    cli.ok("upstream", "add", "anywhere", "--", "sh", "-c", "exit 1")
    upstreams = cli.config()["upstreams"]
    assert (upstreams["near"]["cwd"], upstreams["anywhere"].get("cwd")) == (str(tmp_path.resolve()), None)
