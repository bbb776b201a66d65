import json
import re
import shlex
import tomllib

import pytest

from doorward.errors import InvalidInput
from doorward.paths import Paths
from doorward_tui.text.apps import APPS
from doorward_tui.text.client_config import TOKEN_PLACEHOLDER, render

URL = "http://127.0.0.1:4000/mcp"
AWKWARD = Paths("""/srv/it's a "数据" $HOME\\folder""")


def entry(app, text):
    """As the app would read it."""
    if app == "codex":
        found = tomllib.loads(text)["mcp_servers"]["doorward"]
        return {**found, "headers": found.get("http_headers")}
    if app == "opencode":
        found = json.loads(text)["mcp"]["doorward"]
        command, *arguments = found.get("command", [None])
        return {**found, "command": command, "args": arguments}
    if app != "claude":
        found = json.loads(text)["mcpServers"]["doorward"]
        return {"url": found.get("httpUrl"), **found}
    words = shlex.split(text)
    first, *rest = words[words.index("doorward") + 1 :]
    if first == "--":
        return {"command": rest[0], "args": rest[1:]}
    return {"url": first, "headers": dict([rest[rest.index("--header") + 1].split(": ")])}


@pytest.mark.parametrize("app", APPS)
@pytest.mark.parametrize(("token", "shown"), [("sample-token", "sample-token"), ("", TOKEN_PLACEHOLDER)])
def test_the_http_form_holds_the_address_and_the_token(app, token, shown):
    snippet = render(app, "http", name="ai", scope={}, url=URL, token=token, paths=AWKWARD)
    assert entry(app, snippet.text).items() >= {"url": URL, "headers": {"Authorization": f"Bearer {shown}"}}.items()
    assert (TOKEN_PLACEHOLDER in snippet.note) == (not token)


@pytest.mark.parametrize("app", [app for app in APPS if app != "astrbot"])
def test_commands_survive_an_awkward_folder_and_hold_no_token(app, monkeypatch):
    monkeypatch.setenv("SSH_CONNECTION", "203.0.113.9 50000 203.0.113.1 2222")
    stdio, ssh = (
        render(app, form, name="ai", scope={}, url=URL, token="sample-token", paths=AWKWARD)
        for form in ("stdio", "ssh")
    )
    local, remote = entry(app, stdio.text), entry(app, ssh.text)
    bridge = [local["command"], *local["args"]]
    assert bridge[-5:] == ["--data-dir", str(AWKWARD.root), "mcp", "--client", "ai"]
    assert shlex.split(remote["args"][-1]) == bridge
    assert re.search(r"-p 2222 \S+@203\.0\.113\.1 ", " ".join(remote["args"]))
    forced = re.search(r'restrict,command="((?:\\"|[^"])*)" ', ssh.note)[1].replace('\\"', '"')  # as sshd reads it
    assert shlex.split(forced) == bridge
    assert "sample-token" not in "".join([*stdio, *ssh])


def snippet_for(app, form="http", **scope):
    return render(app, form, name="ai", scope=scope, url=URL, token="sample-token", paths=AWKWARD)


@pytest.mark.parametrize("form", ["http", "stdio", "ssh"])
@pytest.mark.parametrize(
    ("app", "switch"),
    [("claude", "--allowedTools"), ("codex", "approval_mode"), ("gemini", '"trust": true'), ("qwen", '"trust": true')],
)
def test_the_apps_own_prompt_is_turned_off_only_where_the_operator_confirms(app, switch, form):
    assert switch in "".join(snippet_for(app, form, confirm="operator"))
    assert switch not in "".join(snippet_for(app, form, confirm="token"))


def test_apps_that_do_not_ask_are_made_to_or_named():
    assert json.loads(snippet_for("opencode", confirm="token").text)["permission"] == {"doorward_*": "ask"}
    assert "permission" not in snippet_for("opencode").text
    assert "--auto-approve false" in snippet_for("cline", confirm="token").note
    assert "never asks" in snippet_for("astrbot", confirm="token").note


@pytest.mark.parametrize("form", ["http", "stdio"])
@pytest.mark.parametrize(
    ("app", "key", "per_second"),
    [("codex", "tool_timeout_sec", 1), ("cline", "timeout", 1)]
    + [(app, "timeout", 1000) for app in ("gemini", "qwen", "opencode")],
)
def test_the_apps_time_out_outlasts_the_hold_and_the_call(app, key, per_second, form):
    assert entry(app, snippet_for(app, form).text)[key] / per_second > APPS[app].hold_seconds + 75


def test_a_client_whose_pages_are_too_long_for_the_app_is_told_the_command():
    assert "doorward client scope ai --app cline" in snippet_for("cline", max_result_chars=10_000).note
    assert "client scope" not in snippet_for("cline", **APPS["cline"].limits).note


def test_astrbot_has_only_the_http_form():
    with pytest.raises(InvalidInput, match="http form"):
        snippet_for("astrbot", "stdio")
