"""A one-line fix through real file, git and shell servers, with one folder grant and two exact rules."""

import subprocess
import sys

import pytest

from tests.interop.test_upstreams import GIT_SERVER, SERVERS, TOOLS
from tests.sources.upstream.rough import serve
from tests.support import Daemon

pytestmark = pytest.mark.anyio

RUN_TESTS = f"{sys.executable} -B -m unittest -q"
TEST = """import unittest
from shop import total


class Total(unittest.TestCase):
    def test_total(self):
        self.assertEqual(total(2, 3), 5)
"""


async def test_branch_edit_test_twice_and_commit(tmp_path):
    project = tmp_path / "shop"
    project.mkdir()

    def git(*arguments):
        return subprocess.run(["git", "-C", project, *arguments], check=True, capture_output=True, text=True).stdout

    (project / "shop.py").write_text("def total(a, b):\n    return a - b\n")
    (project / "test_shop.py").write_text(TEST)
    git("init")
    git("config", "user.name", "Sample")
    git("config", "user.email", "sample@example.com")
    git("add", ".")
    git("commit", "--message", "Begin")
    git_writes = ["git_create_branch", "git_checkout", "git_add", "git_commit"]
    upstreams = {
        "files": {
            "command": "node",
            "args": [str(SERVERS / "server-filesystem/dist/index.js"), str(project)],
            "tiers": {"read_text_file": "read", "edit_file": "write"},
        },
        "git": {"command": str(GIT_SERVER), "args": ["-r", str(project)], "tiers": dict.fromkeys(git_writes, "write")},
        "shell": {
            "command": str(TOOLS / "interop/node_modules/.bin/mcp-server-commands"),
            "tiers": {"run_command": "exec"},
        },
    }
    tests, status = ({"command": command, "workdir": str(project)} for command in (RUN_TESTS, "git status --short"))
    rules = [{"client": "ai", "tool": "shell__run_command", "when": when, "then": "allow"} for when in (tests, status)]
    repository, file = {"repo_path": str(project)}, {"path": str(project / "shop.py")}
    approved = []

    with Daemon(tmp_path / "data", clients={"ai": {}}) as daemon:
        serve(daemon, rules=rules, **upstreams)
        async with daemon.client() as client:

            async def call(name, arguments):
                """The operator approves what is asked, and grants the folder the first time."""
                result = await client.call_tool(name, arguments)
                token = (result.structured_content or {}).get("confirmToken")
                if token:
                    card = await daemon.card(tool=name)
                    grant = None if approved else {"folder": card["folder"], "any_tool": True, "seconds": 3600}
                    daemon.api.approve(card["id"], grant=grant)
                    approved.append(name)
                    result = await client.call_tool(name, {**arguments, "confirm_token": token})
                return "".join(block.text for block in result.content)

            await call("git__git_create_branch", {**repository, "branch_name": "fix"})
            await call("git__git_checkout", {**repository, "branch_name": "fix"})
            assert "FAILED" in await call("shell__run_command", tests)
            assert "a - b" in await call("files__read_text_file", file)
            await call("files__edit_file", {**file, "edits": [{"oldText": "a - b", "newText": "a + b"}]})
            assert "\nOK" in await call("shell__run_command", tests)
            assert "M shop.py" in await call("shell__run_command", status)
            await call("git__git_add", {**repository, "files": ["shop.py"]})
            await call("git__git_commit", {**repository, "message": "Add, not subtract"})

            for name, arguments in (
                ("git__git_add", {**repository, "files": [".env"]}),
                ("shell__run_command", {**tests, "stdin": "more"}),
            ):
                assert (await client.call_tool(name, arguments)).structured_content["requireConfirmation"]

    assert approved == ["git__git_create_branch", "files__edit_file"]
    assert git("log", "--format=%s", "fix").splitlines() == ["Add, not subtract", "Begin"]
    assert "a + b" in git("show", "fix:shop.py")
