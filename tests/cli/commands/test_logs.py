import pytest

from doorward_tui.cli.commands.logs import added_lines
from tests.cli.following import following


def look_up(daemon, *user_ids):
    for user_id in user_ids:
        daemon.api.run("main", "get_user_info", {"user_id": user_id})


def test_logs_are_redacted_and_followed(cli, daemon, bot):
    assert "Token: [REDACTED]" in cli.ok("logs", "main", "--contains", "WebUi").stdout
    assert "Did you mean main?" in cli.fails("logs", "mian")
    bot.say(20002, "before")
    with following(daemon, "logs", "main", "--lines", "1") as lines:
        assert next(lines)["text"].endswith("before")
        bot.say(20002, "after")
        assert next(lines)["text"].endswith("after")


@pytest.mark.parametrize(
    ("before", "now", "added"),
    [
        ("a b", "a b c", "c"),
        ("a b c", "c d e", "d e"),
        ("a a", "a a a", "a"),
        ("a b", "a bc d", "bc d"),
        ("a", "x", "x"),
    ],
)
def test_only_new_log_lines_are_printed(before, now, added):
    before, now, added = ([{"text": text, "level": ""} for text in words.split()] for words in (before, now, added))
    assert added_lines(before, now) == added
