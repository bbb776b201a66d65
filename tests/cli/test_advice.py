import json

import psutil


def test_setting_up_needs_no_daemon_and_names_each_next_step(fresh, bot):
    added = fresh.ok("bot", "add", "main", bot.ws_url, "--token-stdin", input=f"\ufeff{bot.token}\r\n")
    assert "doorward client add" in added.stderr
    assert bot.token not in added.output + fresh.paths.config.read_text()
    issued = fresh.ok("client", "add", "ai", "--json")
    assert "still off" in issued.stderr
    assert "doorward start" in fresh.ok("set", "enabled", "true", "--yes").stderr
    assert not [child for child in psutil.Process().children() if "temporary" in child.cmdline()]
    assert fresh.json("start")["url"] == json.loads(issued.stdout)["url"]
