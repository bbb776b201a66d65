import json

import pytest
from mcp import Client, StdioServerParameters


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


def test_an_app_sets_the_hold_and_page_size_and_token_mode_keeps_its_prompt(cli):
    assert json.loads(cli.ok("client", "add", "qwen", "--app", "qwen").stdout.split("/mcp\n", 1)[1])["mcpServers"]
    assert cli.config()["clients"]["qwen"].items() >= {"hold_seconds": 600, "max_result_chars": 16_000}.items()
    assert '"trust": true' in cli.ok("client", "config", "qwen", "--app", "qwen").stdout
    assert "Replace its entry" in cli.ok("client", "scope", "qwen", "--confirm", "token", "--app", "cursor").stderr
    assert "trust" not in cli.ok("client", "config", "qwen", "--app", "qwen").stdout
    assert cli.config()["clients"]["qwen"]["hold_seconds"] == 45
    assert "max_result_chars" not in cli.config()["clients"]["qwen"]


def test_sources_all_includes_later_ones(cli):
    cli.ok("client", "add", "wide", "--sources", "all")
    assert "sources" not in cli.config()["clients"]["wide"]


@pytest.mark.anyio
async def test_the_printed_stdio_form_connects(cli):
    printed = cli.ok("client", "config", "ai", "--app", "cursor", "--form", "stdio").stdout
    found = json.loads(printed)["mcpServers"]["doorward"]
    async with Client(StdioServerParameters(command=found["command"], args=found["args"])) as client:
        assert not (await client.call_tool("get_group_list", {})).is_error
