"""Everyday jobs through the real filesystem, git and shell servers, with default settings.

The client acts only on what it is shown.
"""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.sources.upstream.rough import approved, serve, text
from tests.support import Daemon, eventually

pytestmark = pytest.mark.anyio

TOOLS = Path(__file__).parents[2] / ".tools"
NPM, PYPI = TOOLS / "interop/node_modules/.bin", TOOLS / "python/bin"
ADDRESS = r"\[REDACTED:address:\w+\]"
SECRETS = ["Tr0ub4dor-sample", "ghp_" + "a1B2c3D4e5F6" * 3, "correct horse battery"]
ENV = (
    "# 配置\r\nLOG_LEVEL=info\r\n"
    f"DATABASE_URL=postgres://app:{SECRETS[0]}@db.example.com:5432/shop\r\n"
    f'GITHUB_TOKEN={SECRETS[1]}\r\nSMTP_PASSWORD="{SECRETS[2]}"\r\nUPLOADS=/home/alice/uploads'
)


def git(repo, *arguments):
    return subprocess.run(["git", "-C", repo, *arguments], check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repo")
    git(folder, "init")
    git(folder, "config", "user.name", "Sample")
    git(folder, "config", "user.email", "sample@example.com")
    return folder


@pytest.fixture(scope="module")
def daemon(tmp_path_factory, repo):
    upstreams = {
        "files": {"command": str(NPM / "mcp-server-filesystem"), "args": [str(repo)]},
        "git": {"command": str(PYPI / "mcp-server-git"), "args": ["--repository", str(repo)]},
        "shell": {"command": str(NPM / "mcp-server-commands")},
    }
    with Daemon(tmp_path_factory.mktemp("jobs"), clients={"ai": {}}) as daemon:
        serve(daemon, [], **upstreams)
        for name, upstream in upstreams.items():
            upstream["tiers"] = {tool["name"]: tool["suggested_tier"] for tool in daemon.api.review(name)["tools"]}
        serve(daemon, **upstreams)
        yield daemon


async def read(client, path):
    return text(await client.call_tool("files__read_text_file", {"path": str(path)}))


async def run(daemon, client, command):
    _, result = await approved(daemon, client, "shell__run_command", {"command": command})
    return "\n".join(block.text for block in result.content)


async def test_fix_a_line_of_authentication_code(daemon, repo):
    import pip._vendor.requests.auth

    right = Path(pip._vendor.requests.auth.__file__).read_text()
    line, wrong_line = 'password = password.encode("latin1")', 'password = password.encode("ascii")'
    path = repo / "auth.py"
    path.write_text(right.replace(line, wrong_line))
    git(repo, "add", "auth.py")
    git(repo, "commit", "--message", "Begin")
    here = {"repo_path": str(repo)}
    async with daemon.client() as client:
        source = await read(client, path)
        assert source == path.read_text() != right
        fixed = {"path": str(path), "content": source.replace(wrong_line, line)}
        card, _ = await approved(daemon, client, "files__write_file", fixed)
        assert f"+        {line}" in text(await client.call_tool("git__git_diff_unstaged", here))
        await approved(daemon, client, "git__git_add", {**here, "files": ["auth.py"]})
        await approved(daemon, client, "git__git_commit", {**here, "message": "Encode the password as Latin-1"})
    assert git(repo, "show", "HEAD:auth.py") == right
    diff = card["fields"][1]
    assert re.findall(r"(?m)^([-+]) +(.*)", diff["text"]) == [("-", wrong_line), ("+", line)]
    assert len(diff["folds"]) == 2 and not card["warnings"]


async def test_find_a_dead_backend_and_remove_it(daemon, repo):
    """The probe stands in for the network: private addresses are not this test's to connect to."""
    servers = [f"    server 10.0.0.{number}:8080;\n" for number in (11, 12, 13)]
    path, probe = repo / "nginx.conf", repo / "probe"
    path.write_text("upstream app {\n" + "".join(servers) + "}\n")
    probe.write_text('for host; do [ "$host" = 10.0.0.12 ] && echo "$host is down" || echo "$host is up"; done\n')
    async with daemon.client() as client:
        backends = re.findall(ADDRESS, await read(client, path))
        # A mark goes back only to an upstream that has shown it.
        assert re.findall(ADDRESS, await run(daemon, client, f"grep server {path}")) == backends
        (dead,) = re.findall(f"({ADDRESS}) is down", await run(daemon, client, f"sh {probe} {' '.join(backends)}"))
        edit = {"path": str(path), "edits": [{"oldText": f"    server {dead}:8080;\n", "newText": ""}]}
        card, _ = await approved(daemon, client, "files__edit_file", edit)
    assert path.read_text() == "upstream app {\n" + servers[0] + servers[2] + "}\n"
    assert "10.0.0.12" in card["fields"][1]["text"] and "drops 1 masked address" in card["warnings"][0]
    assert daemon.api.history({"search": "probe"})[0]["summary"].endswith("10.0.0.11 10.0.0.12 10.0.0.13")


async def test_change_one_setting_and_leave_the_secrets(daemon, repo):
    path = repo / ".env"
    path.write_bytes(ENV.encode())
    async with daemon.client() as client:
        shown = await read(client, path)
        change = {"path": str(path), "content": shown.replace("=info", "=debug")}
        card, _ = await approved(daemon, client, "files__write_file", change)
        assert path.read_bytes() == ENV.replace("=info", "=debug").encode()

        (line,) = re.findall("SMTP_PASSWORD=.*?(?=\r)", shown)
        edit = {"path": str(path), "edits": [{"oldText": line, "newText": f"MAIL_{line}"}]}
        _, edited = await approved(daemon, client, "files__edit_file", edit)
        assert f'MAIL_SMTP_PASSWORD="{SECRETS[2]}"' in path.read_text()

        # Without its name the secret would be shown, by another server or after a restart.
        edit = {"path": str(path), "edits": [{"oldText": "MAIL_SMTP_PASSWORD", "newText": "MOTTO"}]}
        renamed = await client.call_tool("files__edit_file", edit)
        shown += await read(client, path) + await run(daemon, client, f"cat {path}")
    shown += edited.model_dump_json() + renamed.model_dump_json() + str(daemon.api.history({}))
    assert "MAIL_SMTP_PASSWORD=" in shown and not [secret for secret in SECRETS if secret in shown]
    assert len(card["fields"][1]["secrets"]) == 3 and "masked again" in text(renamed)


async def test_read_the_traceback_of_a_failing_test(daemon, repo, tmp_path):
    (tmp_path / "test_cart.py").write_text(
        "import unittest\n\nclass Cart(unittest.TestCase):\n    def test_total(self):\n        return 1 / len([])\n"
    )
    async with daemon.client() as client:
        output = await run(daemon, client, f"cd {tmp_path} && {sys.executable} -m unittest test_cart")
        assert "line 5, in test_total\n    return 1 / len([])" in output and "ZeroDivisionError" in output
        (file,) = set(re.findall(r'File "(.*test_cart.py)"', output))
        assert file.startswith("[REDACTED:folder:")
        assert "def test_total" in await run(daemon, client, f"cat {file}")


async def test_a_file_that_changes_sends_its_approved_write_back(tmp_path):
    path, hold = tmp_path / "notes.md", tmp_path / "hold"
    path.write_text("one\n")
    script = f"while [ -e {hold} ]; do sleep 0.05; done; exec {NPM / 'mcp-server-filesystem'} {tmp_path}"
    files = {"command": "sh", "args": ["-c", script], "tiers": {"read_text_file": "read", "write_file": "write"}}
    with Daemon(tmp_path / "daemon", clients={"ai": {}}) as daemon:
        serve(daemon, files=files)
        async with daemon.client() as client:
            await read(client, path)
            await client.call_tool("files__write_file", {"path": str(path), "content": "one\ntwo\n"})
        await eventually(lambda: any("keyed" in file.read_text() for file in daemon.paths.pending.glob("call-*.json")))

        # After a restart, the approval has to wait for the server. Meanwhile a person edits the file.
        daemon.stop()
        hold.touch()
        daemon.start()
        card = await daemon.card()
        assert daemon.api.approve(card["id"])["waits_for"] == "source"
        path.write_text("one\nby hand\n")
        hold.unlink()
        card = await daemon.card(approved_by=None)
        assert card["warnings"] == ["The file is no longer as the client read it."]
        assert path.read_text() == "one\nby hand\n"
        daemon.api.approve(card["id"])
        await eventually(lambda: path.read_text() == "one\ntwo\n")
