"""Servers from npm and PyPI, as they are: every tool can be offered, and a call gives what it gives directly."""

import asyncio
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from tests.sources.upstream.rough import offered, serve, text
from tests.support import Daemon

pytestmark = pytest.mark.anyio

TOOLS = Path(__file__).parents[2] / ".tools"
NPM, PYPI = TOOLS / "interop/node_modules/.bin", TOOLS / "python/bin"
# With these a commit has the same hash each time.
GIT = {f"GIT_{who}_DATE": "1798761600 +0000" for who in ("AUTHOR", "COMMITTER")}
GIT |= {f"GIT_{who}_{what}": "ann" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
BOOK = {"name": "读书会", "entityType": "club", "observations": ["meets on Fridays 📚"]}
THOUGHT = {"thought": "先读书", "nextThoughtNeeded": True, "thoughtNumber": 1, "totalThoughts": 2}

# Each server's command, variables and calls. HERE stands for its folder.
SERVERS = {
    "filesystem": (
        [NPM / "mcp-server-filesystem", "HERE"],
        {},
        [
            ("create_directory", {"path": "HERE/笔记"}),
            ("write_file", {"path": "HERE/笔记/a.md", "content": "# 读书 📚\none\n"}),
            ("edit_file", {"path": "HERE/笔记/a.md", "edits": [{"oldText": "one", "newText": "two"}]}),
            ("move_file", {"source": "HERE/笔记/a.md", "destination": "HERE/b.md"}),
            ("read_text_file", {"path": "HERE/b.md", "head": 1}),
            ("read_multiple_files", {"paths": ["HERE/b.md", "HERE/note.txt"]}),
            ("search_files", {"path": "HERE", "pattern": "*.md"}),
            ("list_directory", {"path": "HERE"}),
        ],
    ),
    "memory": (
        [NPM / "mcp-server-memory"],
        {"MEMORY_FILE_PATH": "HERE/memory.jsonl"},
        [
            ("create_entities", {"entities": [BOOK, BOOK | {"name": "Ann"}]}),
            ("create_relations", {"relations": [{"from": "Ann", "to": "读书会", "relationType": "leads"}]}),
            ("search_nodes", {"query": "读书"}),
            ("delete_entities", {"entityNames": ["Ann"]}),
            ("read_graph", {}),
        ],
    ),
    "thinking": ([NPM / "mcp-server-sequential-thinking"], {}, [("sequentialthinking", THOUGHT)]),
    "commands": ([NPM / "mcp-server-commands"], {}, [("run_command", {"command": "cat note.txt", "workdir": "HERE"})]),
    "git": (
        [PYPI / "mcp-server-git", "--repository", "HERE"],
        GIT,
        [
            ("git_status", {"repo_path": "HERE"}),
            ("git_create_branch", {"repo_path": "HERE", "branch_name": "fix", "base_branch": None}),
            ("git_checkout", {"repo_path": "HERE", "branch_name": "fix"}),
            ("git_add", {"repo_path": "HERE", "files": ["note.txt"]}),
            ("git_diff_staged", {"repo_path": "HERE"}),
            ("git_commit", {"repo_path": "HERE", "message": "加笔记"}),
            ("git_log", {"repo_path": "HERE", "max_count": 1}),
        ],
    ),
    "time": (
        [PYPI / "mcp-server-time", "--local-timezone", "UTC"],
        {},
        [("convert_time", {"source_timezone": "Asia/Shanghai", "time": "12:00", "target_timezone": "Asia/Tokyo"})],
    ),
    # These need the internet, an account or a browser for any call.
    "fetch": ([PYPI / "mcp-server-fetch"], {}, []),
    "notion": ([NPM / "notion-mcp-server"], {}, []),
    "playwright": ([NPM / "playwright-mcp"], {}, []),
}


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("real"), clients={"ai": {}}) as daemon:
        yield daemon


def lay_out(folder):
    folder.mkdir(exist_ok=True)
    for path in folder.iterdir():
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    for command in ["init", "-b", "main"], ["commit", "--allow-empty", "-m", "Begin"]:
        subprocess.run(["git", "-C", folder, *command], env=os.environ | GIT, check=True, capture_output=True)
    (folder / "note.txt").write_text("读书 📚\n")


def is_same_but_for_marks(gated, direct):
    gated, direct = (
        json.dumps(result.model_dump(include={"content", "structured_content", "is_error"}), ensure_ascii=False)
        for result in (gated, direct)
    )
    return re.fullmatch(r'[^\s"]+'.join(map(re.escape, re.split(r"\[REDACTED[\w:]*\]", gated))), direct)


@pytest.mark.parametrize("name", SERVERS)
async def test_every_tool_is_offered_and_results_are_the_servers_own(daemon, tmp_path, name):
    folder = tmp_path / "work"
    described = json.dumps(SERVERS[name], default=str).replace("HERE", str(folder))
    (command, *args), env, calls = json.loads(described)
    lay_out(folder)
    async with Client(StdioServerParameters(command=command, args=args, env=env), mode="legacy") as server:
        listed = (await server.list_tools()).tools
        direct = [await server.call_tool(tool, arguments) for tool, arguments in calls]
    assert not any(result.is_error for result in direct), direct

    lay_out(folder)
    upstream = {"command": command, "args": args, "env": env}
    serve(daemon, [], **{name: upstream})
    review = daemon.api.review(name)["tools"]
    assert [(tool["name"], tool["problem"], tool["warnings"]) for tool in review] == [
        (tool.name, None, []) for tool in listed
    ]
    tiers = {tool["name"]: tool["suggested_tier"] for tool in review}
    assert "read" not in (tiers.get("fetch"), tiers.get("browser_navigate"))
    serve(daemon, **{name: upstream | {"tiers": tiers}})
    with daemon.operator_present():
        async with daemon.client() as client:
            assert len(await offered(client)) == len(listed) > 0
            for (tool, arguments), expected in zip(calls, direct, strict=True):
                call = asyncio.ensure_future(client.call_tool(f"{name}__{tool}", arguments))
                if tiers[tool] != "read":
                    daemon.api.approve((await daemon.card(tool=f"{name}__{tool}"))["id"])
                result = await call
                assert is_same_but_for_marks(result, expected), (tool, text(result), text(expected))


async def test_the_file_server_takes_its_folders_from_the_operators_roots(daemon, tmp_path):
    (tmp_path / "note.txt").write_text("读书")
    tiers = {"read_text_file": "read", "list_allowed_directories": "read"}
    serve(daemon, files={"command": str(NPM / "mcp-server-filesystem"), "roots": [str(tmp_path)], "tiers": tiers})
    async with daemon.client() as client, asyncio.timeout(20):
        while str(tmp_path) not in text(await client.call_tool("files__list_allowed_directories", {})):
            await asyncio.sleep(0.05)  # it asks for them after the handshake
        assert text(await client.call_tool("files__read_text_file", {"path": str(tmp_path / "note.txt")})) == "读书"
