"""Adding an upstream, and importing the JSON that other apps keep."""

import json
import tomllib

import psutil
import pytest

from doorward.errors import DoorwardError, InvalidInput
from doorward.sources.upstream.importing import read_entries, setup_of
from tests.sources.upstream.rough import status


def saved(daemon):
    return tomllib.loads(daemon.paths.config.read_text()).get("upstreams", {})


def setups(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content.encode())
    return {entry.name: setup_of(entry) for entry in read_entries(path)}


def test_adding_keeps_secrets_out_of_the_config_and_offers_nothing(daemon, rough):
    secrets = {"GITHUB_TOKEN": "sample-secret-one", "DATABASE": "postgres://app:sample-secret-two@localhost/db"}
    added = daemon.api.add_upstream("up", {**rough.launch(), "env": {**secrets, "NODE_ENV": "production"}})
    assert added["detail"].startswith("It has 2 tools") and added["secret_store"] == str(daemon.paths.secrets)
    env = saved(daemon)["up"]["env"]
    assert env.pop("NODE_ENV") == "production"
    assert {name: (daemon.paths.root / place["file"]).read_text().strip() for name, place in env.items()} == secrets
    assert status(daemon)["state"] == "untrusted"
    with pytest.raises(DoorwardError, match="already a source named up"):
        daemon.api.add_upstream("up", {"command": "other", "env": {"GITHUB_TOKEN": "sample-secret-three"}})
    assert (daemon.paths.root / env["GITHUB_TOKEN"]["file"]).read_text().strip() == "sample-secret-one"
    daemon.api.remove_source("up")
    assert list(daemon.paths.secrets.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "setup", "cause"),
    [
        ("../up", {"command": "a"}, "a name has up to 32"),
        ("doorward", {"command": "a"}, "built-in tools"),
        ("up", {}, "either `command` or `url`"),
        ("up", {"url": "localhost:80"}, "write an address"),
    ],
)
def test_a_faulty_setup_changes_nothing(daemon, name, setup, cause):
    with pytest.raises(DoorwardError, match=cause):
        daemon.api.add_upstream(name, setup)
    assert saved(daemon) == {}


def test_import_adds_what_it_can_and_says_why_not_the_rest(daemon, rough, tmp_path):
    servers = {
        "My Notes": {**rough.launch(), "autoApprove": ["change"]},
        "my notes": rough.launch(),
        "gone": {"command": "no-such-program"},
        "off": {**rough.launch(), "disabled": True},
        "gate": {"command": "ssh", "args": ["host", "/usr/bin/doorward", "mcp", "--client", "ai"]},
        "gate-http": {"url": daemon.url},
        "empty": {},
        "asks": {"command": "a", "env": {"KEY": "${input:key}"}},
    }
    (path := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    imported = daemon.api.import_upstreams(str(path))
    assert saved(daemon) == {"My-Notes": rough.launch(), "gone": {"command": "no-such-program"}}
    assert "Cannot run no-such-program" in imported["added"][1]["detail"]
    causes = ["already a source", "disabled", "Doorward itself", "Doorward itself", "neither", "${input:key}"]
    assert all(cause in skipped for cause, skipped in zip(causes, imported["skipped"], strict=True))


def test_files_are_read_as_people_keep_them(tmp_path, monkeypatch):
    monkeypatch.setenv("SAMPLE_WORD", "hello")
    content = """\ufeff{\r
      // a comment\r
      "mcpServers": {\r
        "a": {"command": "npx -y 'some server'", "args": [8080, "${workspaceFolder}/docs"], "env": {"ON": true},},\r
        "b": {"serverUrl": " https://example.com/mcp ", "headers": {"X": "${env:SAMPLE_WORD} ${UNSET_WORD:-you}"}},\r
        "c": {"command": "/opt/My Tools/run", "args": ["./data"], "env": null},\r
      },\r
      "projects": {"/home/ann/shop": {"mcpServers": {"d": {"command": "node", "cwd": "tools"}}}},\r
    }"""
    assert setups(tmp_path / ".cursor/mcp.json", content) == {
        "a": {"command": "npx", "args": ["-y", "some server", "8080", f"{tmp_path}/docs"], "env": {"ON": "true"}},
        "b": {"url": "https://example.com/mcp", "headers": {"X": "hello you"}},
        "c": {"command": "/opt/My Tools/run", "args": ["./data"], "env": {}, "cwd": str(tmp_path)},
        "d": {"command": "node", "args": [], "env": {}, "cwd": "/home/ann/shop/tools"},
    }


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"mcpServers": {\n"a": }', "not valid JSON.*2"),
        ('{"mcpServers": {"a": {"command": "x"}, "a": {"command": "y"}}}', "a stands twice"),
        ("[]", "no servers under `mcpServers`"),
        ("", "not valid JSON"),
    ],
)
def test_a_file_that_cannot_be_meant_names_the_cause(tmp_path, content, cause):
    with pytest.raises(InvalidInput, match=cause):
        setups(tmp_path / "mcp.json", content)


def test_secrets_in_arguments_are_kept_out_of_the_config_and_still_reach_the_server(daemon, rough, tmp_path):
    given = ["--api-key", "sample-secret-one", "postgres://app:sample-secret-two@localhost/db", "--token=sample-three"]
    (path := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"up": rough.launch(*given, "plain")}}))
    daemon.api.import_upstreams(str(path))
    assert "sample-" not in daemon.paths.config.read_text() + daemon.api.review("up")["launch"]
    assert psutil.Process(rough.pids[-1]).cmdline()[-5:] == [*given, "plain"]
    daemon.api.remove_source("up")
    assert list(daemon.paths.secrets.iterdir()) == []


def test_codex_is_imported_and_what_an_app_would_ask_for_is_named(daemon, tmp_path):
    (codex := tmp_path / "config.toml").write_text(
        '[mcp_servers.notes]\ncommand = "no-such-program"\n[mcp_servers.old]\ncommand = "a"\nenabled = false\n'
    )
    assert daemon.api.import_upstreams(str(codex))["skipped"] == ["old was skipped: it is disabled."]
    (code := tmp_path / "mcp.json").write_text(
        json.dumps({"servers": {"asks": {"command": "a", "env": {"KEY": "${input:notes-key}"}}}})
    )
    assert "asks you for ${input:notes-key}" in daemon.api.import_upstreams(str(code))["skipped"][0]
    code.write_text(json.dumps({"mcp": {"reads": {"command": ["a"], "environment": {"KEY": "{file:~/key}"}}}}))
    assert "no value for {file:~/key}" in daemon.api.import_upstreams(str(code))["skipped"][0]
    assert saved(daemon) == {"notes": {"command": "no-such-program"}}


@pytest.mark.parametrize(
    ("file", "content", "setup"),
    [
        (
            "config.toml",
            '[mcp_servers.a]\nurl = "https://example.org"\nbearer_token_env_var = "WORD"\nenv_http_headers.X = "WORD"',
            {"url": "https://example.org", "headers": {"Authorization": "Bearer hi", "X": "hi"}},
        ),
        ("config.toml", '[mcp_servers.a]\ncommand = "run"\nenv_vars = ["WORD"]', {"env": {"WORD": "hi"}}),
        (
            "opencode.json",
            '{"mcp": {"a": {"command": ["run", "x"], "environment": {"A": "{env:WORD}"}}}}',
            {"args": ["x"], "env": {"A": "hi"}},
        ),
        (
            ".gemini/settings.json",
            '{"mcpServers": {"a": {"command": "run", "env": {"A": "$WORD"}}}}',
            {"env": {"A": "hi"}, "cwd": "here"},
        ),
        ("settings.json", '{"mcp": {"servers": {"a": {"command": "run", "args": ["$WORD"]}}}}', {"args": ["$WORD"]}),
        (".vscode/mcp.json", '{"servers": {"a": {"command": "run"}}}', {"cwd": "here"}),
        ("a.json", '{"servers": {"a": {"command": "run", "args": ["a.json"]}}}', {"args": ["a.json"], "cwd": "here"}),
    ],
)
def test_an_entry_starts_as_in_its_own_app(tmp_path, monkeypatch, file, content, setup):
    monkeypatch.setenv("WORD", "hi")
    if "url" not in setup:
        setup = {"command": "run", "args": [], "env": {}} | setup
    if "cwd" in setup:
        setup["cwd"] = str(tmp_path)
    assert setups(tmp_path / file, content) == {"a": setup}
