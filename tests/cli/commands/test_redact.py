from pathlib import Path

from tests.support.daemon import OPEN

R = "[REDACTED]"


def test_a_file_is_masked_by_the_saved_config_without_a_daemon(fresh, tmp_path):
    file = tmp_path / "notes.txt"
    file.write_bytes("\ufeffhost 10.0.0.5\r\n密码：abc123 corp-12 \x1b[2J\r\n".encode())
    assert fresh.ok("redact", file).stdout.startswith(f"host {R}\n密码：{R} corp-12 ")
    fresh.paths.root.mkdir(exist_ok=True)
    fresh.paths.config.write_text("[redaction]\npatterns = 'corp-\\d+'\nexceptions = ['abc123']")
    shown = fresh.ok("redact", "--code", file).stdout
    assert shown.startswith(f"host 10.0.0.5\n密码：abc123 {R} ") and "\x1b" not in shown
    assert fresh.json("redact", "-", input=file.read_bytes())["masked"] == [
        {"line": 1, "column": 6, "length": 8, "kind": "address"},
        {"line": 2, "column": 11, "length": 7, "kind": "secret"},
    ]
    fresh.paths.config.write_text("[redaction]\npatterns = ['(']")
    assert "redaction.patterns[1]" in fresh.fails("redact", file)


def test_the_daemon_follows_the_patterns_after_a_reload(cli, daemon, shared):
    def last_line():
        return cli.ok("logs", "main", "-n", 1).stdout

    with Path(shared[2]["log_file"]).open("a") as log:
        log.write("badge corp-12\n")
    assert "corp-12" in last_line()
    daemon.configure(bots={"main": shared[2]}, clients={"ai": {}}, policy=OPEN, redaction={"patterns": [r"corp-\d+"]})
    assert f"badge {R}" in last_line()
