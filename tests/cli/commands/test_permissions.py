def test_loosening_asks_and_tightening_does_not(cli):
    assert cli.json("set", "read_only", "true")["read_only"] is True
    assert "Add --yes" in cli.fails("set", "read_only", "false", input="y\n")
    assert cli.json("status")["read_only"] is True
    assert "writes allowed for 1" in cli.ok("set", "read_only", "false", "--for", "15m", "--yes").stdout
    assert cli.config()["policy"]["read_only"] is True
    assert cli.json("lockdown").items() >= {"enabled": False, "read_only": True, "url": None}.items()


def test_explain_names_the_line_that_decides(cli):
    cli.ok("set", "read_only", "true")
    call = "ai", "send_message", '{"scene_type": "group", "scene_id": 30001, "message": "hello"}'
    line = cli.paths.config.read_text().splitlines().index("read_only = true") + 1
    assert f"policy.read_only (config.toml line {line})" in cli.ok("policy", "explain", *call).stdout
    assert cli.json("policy", "explain", "ai", "get_group_list")["verdict"] == "run"
