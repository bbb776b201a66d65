import json
import re
import shlex
import tomllib

import pytest

from doorward.paths import Paths
from doorward_tui.text.client_config import APPS, TOKEN_PLACEHOLDER, render

URL = "http://127.0.0.1:4000/mcp"
AWKWARD = Paths("""/srv/it's a "数据" $HOME\\folder""")


def entry(app, text):
    """As the app would read it."""
    if app == "codex":
        found = tomllib.loads(text)["mcp_servers"]["doorward"]
        return {**found, "headers": found.get("http_headers")}
    if app != "claude":
        return json.loads(text)["mcpServers"]["doorward"]
    words = shlex.split(text)
    first, *rest = words[words.index("doorward") + 1 :]
    if first == "--":
        return {"command": rest[0], "args": rest[1:]}
    return {"url": first, "headers": dict([rest[rest.index("--header") + 1].split(": ")])}


@pytest.mark.parametrize("app", APPS)
@pytest.mark.parametrize(("token", "shown"), [("sample-token", "sample-token"), ("", TOKEN_PLACEHOLDER)])
def test_the_http_form_holds_the_address_and_the_token(app, token, shown):
    snippet = render(app, "http", name="ai", url=URL, token=token, paths=AWKWARD)
    assert entry(app, snippet.text).items() >= {"url": URL, "headers": {"Authorization": f"Bearer {shown}"}}.items()
    assert (TOKEN_PLACEHOLDER in snippet.note) == (not token)


@pytest.mark.parametrize("app", APPS)
def test_commands_survive_an_awkward_folder_and_hold_no_token(app, monkeypatch):
    monkeypatch.setenv("SSH_CONNECTION", "203.0.113.9 50000 203.0.113.1 2222")
    stdio, ssh = (
        render(app, form, name="ai", url=URL, token="sample-token", paths=AWKWARD) for form in ("stdio", "ssh")
    )
    local, remote = entry(app, stdio.text), entry(app, ssh.text)
    bridge = [local["command"], *local["args"]]
    assert bridge[-5:] == ["--data-dir", str(AWKWARD.root), "mcp", "--client", "ai"]
    assert shlex.split(remote["args"][-1]) == bridge
    assert re.search(r"-p 2222 \S+@203\.0\.113\.1 ", " ".join(remote["args"]))
    forced = re.search(r'restrict,command="((?:\\"|[^"])*)" ', ssh.note)[1].replace('\\"', '"')  # as sshd reads it
    assert shlex.split(forced) == bridge
    assert "sample-token" not in "".join([*stdio, *ssh])
