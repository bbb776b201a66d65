"""The commands with the real Chinese catalog."""

import gettext

import pytest

from doorward import words
from doorward.paths import spare_folder
from doorward_tui.cli.language import switch_language
from doorward_tui.cli.output import width_of
from doorward_tui.cli.root import doorward
from scripts.translations import help_texts


@pytest.fixture(autouse=True)
def chinese(monkeypatch):
    monkeypatch.setenv("LANGUAGE", "")  # so that it is put back
    domain = gettext.textdomain()
    switch_language(words.CHINESE)
    yield
    words.use_language(words.ENGLISH)
    gettext.textdomain(domain)


def test_all_help_fits_80_cells_and_no_line_starts_with_punctuation(fresh):
    for command in {line for line, _text in help_texts(doorward, "doorward")} - {"doorward COMMAND"}:
        shown = fresh.ok(*command.split()[1:], "--help").stdout
        assert shown.startswith("用法")
        prose = [line for line in shown.splitlines() if not line.isascii() and "completion" not in command]
        assert [line for line in prose if width_of(line) > 80 or line.lstrip()[0] in "，。；、）"] == []


def test_a_refusal_is_explained_and_recalled_in_chinese_but_the_client_reads_english(cli, daemon):
    assert "没有工具 nothing。" in cli.run("policy", "explain", "ai", "nothing").output
    assert "There is no tool nothing." in cli.run("call", "nothing", "--client", "ai").output
    row = daemon.api.history({"limit": 1})[0]
    assert "没有工具 nothing。" in cli.ok("history", str(row["id"])).stdout
    assert "There is no tool nothing." in cli.ok("history", str(row["id"]), "--json").stdout


def test_a_search_finds_the_words_of_a_summary_in_either_language(cli, daemon):
    cli.ok("call", "get_group_list")
    assert "查看机器人的群列表" in cli.ok("history", "--limit", "1").stdout
    [row] = cli.json_lines("history", "--limit", "1")
    for wanted in "群列表", "机器人 groups", "bot's groups":
        assert cli.json_lines("history", "--search", wanted, "--limit", "1") == [row]
    assert row not in cli.json_lines("history", "--search", "禁言")
    assert daemon.api.verify()["ok"]


def test_the_faults_that_keep_the_daemon_from_starting_are_in_chinese_unless_json_is_asked_for(fresh):
    fresh.paths.root.mkdir(mode=0o700, exist_ok=True)
    fresh.paths.config.write_text('[server]\nport = 70000\nenabled = "perhaps"\nlanguage = "fr"\n')
    shown = fresh.fails("start")
    assert "server.port：不能大于 65535。" in shown
    assert "server.enabled：应为 true 或 false。" in shown
    assert "server.language：应为 'en' 或 'zh'。" in shown
    assert fresh.run("start", "--json").output.isascii()


def test_a_first_run_in_chinese_sets_the_language_of_phone_messages(fresh):
    fresh.ok("client", "add", "ai")
    assert 'language = "zh"' in fresh.paths.config.read_text()


def test_a_change_that_no_daemon_would_keep_is_not_called_in_force(fresh):
    fresh.paths.root.mkdir(mode=0o700, exist_ok=True)
    fresh.paths.config.write_text("[server]\nenabled = true\n")
    (fresh.paths.root / ".config.toml.new").symlink_to(fresh.paths.root / "missing/draft")
    (fresh.paths.root / ".unsaved-changes.new").mkdir()
    (spare_folder(fresh.paths.root) / ".unsaved-changes.new").mkdir(parents=True)
    assert "无法保存 config.toml：文件或目录不存在。Doorward 未运行，未作任何更改。" in fresh.fails("lockdown")
