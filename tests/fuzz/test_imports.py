"""Other programs' config files, up to the point where a source is checked. Nothing is started or dialled."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from doorward.config.parse import parse_config
from doorward.errors import ConfigError, InvalidInput
from doorward.sources.bots.dialects.config_files import read_bot_configs
from doorward.sources.bots.transports.address import split_token
from doorward.sources.upstream.importing import read_entries, setup_of, source_name
from tests.fuzz.mutations import changed_bytes, changed_json, fuzzing

APPS = [
    {"mcpServers": {"a": {"command": "npx -y a", "args": ["./b", "${NONE:-c}"], "env": {"A": "b"}, "cwd": "~"}}},
    {"servers": {"a": {"url": "http://127.0.0.1:1/mcp", "headers": {"A": "b"}}}},
    {"mcp": {"a": {"command": ["uvx", "a"], "environment": {"A": "{env:PATH}"}, "enabled": True}}},
    {"projects": {"/p": {"mcpServers": {"a": {"command": "a", "env_vars": ["PATH"]}}}}},
]
CODEX = b'[mcp_servers.a]\ncommand = "a"\nargs = ["b", 1]\n[mcp_servers.b]\nurl = "http://127.0.0.1:1"\n'
SERVER = {"enable": True, "host": "::1", "port": 3001, "token": "t", "path": "/a"}
BOTS = [
    {"network": {"websocketServers": [SERVER]}},
    {"network": {"websocketClients": [{"enable": True, "url": "ws://127.0.0.1:1/a"}]}},
    {"networks": {"httpServers": [{"name": "a", "host": "0.0.0.0", "port": 3000, "accessToken": "t"}]}},
    {"ws": SERVER, "token": "t", "reverseWs": {"enable": True, "urls": ["ws://127.0.0.1:1"]}},
]


@fuzzing
@given(changed_json(APPS) | changed_bytes(CODEX))
def test_an_apps_server_is_imported_or_its_fault_is_named(tmp_path, content):
    file = tmp_path / "mcp.json"
    file.write_bytes(content)
    try:
        for entry in read_entries(file):
            table = {key: value for key, value in setup_of(entry).items() if value}
            parse_config({"upstreams": {source_name(entry.name): table}})
            assert json.dumps(table, ensure_ascii=False).encode()  # or it could not be saved
    except (InvalidInput, ConfigError) as error:
        assert error.message


@fuzzing
@given(changed_json(BOTS), st.sampled_from(["onebot11_1.json", "onebot_1.json"]))
def test_a_bots_account_is_imported_or_its_fault_is_named(tmp_path, content, file_name):
    file = tmp_path / file_name
    file.write_bytes(content)
    try:
        found, skipped = read_bot_configs(file)
        assert len(found) + len(skipped) == 1
        for name, setup in found.items():
            url, _ = split_token(setup["url"])
            parse_config({"bots": {name: {"url": url, "token": setup["token"] or "t"}}})
    except (InvalidInput, ConfigError) as error:
        assert error.message


@pytest.mark.parametrize("odd", [{"args": ["\ud83d"]}, {"env": {"\ud83d": "a"}}, {"cwd": "~\0"}])
def test_a_server_with_a_broken_character_is_skipped(tmp_path, odd):
    file = tmp_path / "mcp.json"
    file.write_text(json.dumps({"mcpServers": {"a": {"command": "a", **odd}}}))
    with pytest.raises(InvalidInput, match="a zero byte or half of a character"):
        setup_of(read_entries(file)[0])
